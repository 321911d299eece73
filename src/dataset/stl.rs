//! STL-10's official binary files: pictures as red, green and blue planes, each column by column,
//! and beside them a class byte for each.

use std::path::{Path, PathBuf};

use super::{Part, Sample};
use crate::files::{self, FileError};
use crate::image::Image;
use crate::model::Label;
use crate::view::View;

const CLASSES: [&str; 10] = ["airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck"];
const SIDE: usize = 96;

/// The folder with the files: this one, or the one that the official archive unpacks to.
pub(super) fn find(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join("stl10_binary")]
        .into_iter()
        .find(|folder| files::find(folder, "train_X.bin").is_some())
}

/// A sample's group is its index in the file.
pub(super) fn read(folder: &Path, part: Part) -> Result<Vec<Sample>, FileError> {
    let path = |kind: &str| files::expect(folder, &format!("{}_{kind}.bin", part.name()));
    let label = |class: &u8| Label::new(CLASSES.get(usize::from(*class).checked_sub(1)?)?).ok();
    let labels: Vec<Label> = files::read(&path("y"), |bytes| {
        bytes.iter().map(label).collect::<Option<_>>().ok_or("a class is not from 1 to 10")
    })?;
    files::read(&path("X"), |bytes| {
        let (pictures, rest) = bytes.as_chunks::<{ 3 * SIDE * SIDE }>();
        if !rest.is_empty() || pictures.len() != labels.len() {
            return Err(format!("the file is truncated: it should hold {} pictures of {SIDE}x{SIDE}", labels.len()));
        }
        let sample = |(index, (planes, label)): (usize, (&[u8; _], Label))| {
            let picture = Image::from_fn(SIDE, SIDE, |x, y| {
                std::array::from_fn(|channel| planes[(channel * SIDE + x) * SIDE + y])
            });
            Some(Sample::new(View::photograph(picture)?, label, index))
        };
        Ok(pictures.iter().zip(labels).enumerate().filter_map(sample).collect())
    })
}
