//! CIFAR-10's official binary files: for each picture a class byte, then its red, green and blue planes.

use std::path::{Path, PathBuf};

use super::{Part, Sample};
use crate::files::{self, FileError};
use crate::image::Image;
use crate::model::Label;
use crate::view::View;

const CLASSES: [&str; 10] = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];
const SIDE: usize = 32;
const RECORD: usize = 1 + 3 * SIDE * SIDE;
const TEST_BATCH: &str = "test_batch.bin";

/// The folder with the batches: this one, or the one that the official archive unpacks to.
pub(super) fn find(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join("cifar-10-batches-bin")]
        .into_iter()
        .find(|folder| files::find(folder, TEST_BATCH).is_some())
}

pub(super) fn read(folder: &Path, part: Part) -> Result<Vec<Sample>, FileError> {
    let names = match part {
        Part::Training => (1..=5).map(|batch| format!("data_batch_{batch}.bin")).collect(),
        Part::Testing => vec![TEST_BATCH.to_owned()],
    };
    let mut samples = Vec::new();
    for name in names {
        files::read(&files::expect(folder, &name), |bytes| {
            let (records, []) = bytes.as_chunks::<RECORD>() else {
                return Err("the file is truncated, or is not a CIFAR-10 batch");
            };
            for [class, planes @ ..] in records {
                let label = CLASSES
                    .get(usize::from(*class))
                    .and_then(|name| Label::new(name).ok())
                    .ok_or("a picture's class is not from 0 to 9")?;
                let picture = Image::from_fn(SIDE, SIDE, |x, y| {
                    std::array::from_fn(|channel| planes[(channel * SIDE + y) * SIDE + x])
                });
                samples.extend(View::photograph(picture).map(|view| Sample::new(view, label, samples.len())));
            }
            Ok(())
        })?;
    }
    Ok(samples)
}
