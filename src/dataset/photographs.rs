//! Image folders: `CLASS/NAME.jpg`, perhaps within `train/` and `test/`.

use std::path::{Path, PathBuf};

use super::{Origin, Part, Sample, label_of, subfolders};
use crate::files::{self, FileError};

/// The folder of one part, if `folder` is divided into `train/CLASS/` and `test/CLASS/`.
pub(super) fn part_of(folder: &Path, part: Part) -> Option<PathBuf> {
    let has_classes = |part: &PathBuf| subfolders(part).is_ok_and(|mut classes| classes.next().is_some());
    let find = |part: Part| files::find(folder, part.name()).filter(has_classes);
    find(Part::Training).and(find(Part::Testing)).and(find(part))
}

/// A sample's group is the number that its file is named by or, failing that, its place in its class.
pub(super) fn read(folder: &Path) -> Result<Vec<Sample>, FileError> {
    let mut samples = Vec::new();
    for class in subfolders(folder)? {
        let label = label_of(&class)?;
        let sample = |(place, path): (usize, PathBuf)| Sample {
            instance: label.clone(),
            category: label.clone(),
            group: files::stem(&path).parse().unwrap_or(place),
            origin: Origin::Photograph(path),
        };
        samples.extend(files::pictures(&class)?.into_iter().enumerate().map(sample));
    }
    Ok(samples)
}
