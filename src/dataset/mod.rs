//! Labelled views, in the layouts that people keep them in.

mod cifar;
pub mod coco;
pub mod lessons;
mod objects;
mod photographs;
mod scenes;
pub mod simulated;
mod stl;
mod taught;

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::describe::MAX_SIDE;
use crate::files::{self, FileError, InFile};
use crate::image::file::{decode_photograph, grey_square};
use crate::model::{Label, Lesson};
use crate::view::View;

/// Which of a sample's two names is its label.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Labels {
    /// This very object, such as `can_coke`.
    #[default]
    Instance,
    /// Its kind, such as `soda_can`.
    Category,
}

/// A view, or where to read it: large sets do not fit in memory.
#[derive(Clone)]
enum Origin {
    Loaded(Arc<View>),
    Photograph(PathBuf),
    Crop(objects::Crop),
    /// A photograph, turned grey and resized to a square with this side.
    Grey(Box<Sample>, usize),
}

#[derive(Clone)]
pub struct Sample {
    pub instance: Label,
    pub category: Label,
    /// Samples of one group may be nearly identical, so cross-validation keeps them together.
    pub group: usize,
    origin: Origin,
}

impl Sample {
    pub fn new(view: View, label: Label, group: usize) -> Self {
        Self { instance: label.clone(), category: label, group, origin: Origin::Loaded(Arc::new(view)) }
    }

    /// The same photograph in grey, and resized to a square.
    pub fn in_grey(self, side: usize) -> Self {
        Self { origin: Origin::Grey(Box::new(self.clone()), side), ..self }
    }

    pub fn label(&self, labels: Labels) -> &Label {
        match labels {
            Labels::Instance => &self.instance,
            Labels::Category => &self.category,
        }
    }

    /// How many of colour and depth it has.
    pub fn pictures(&self) -> usize {
        match &self.origin {
            Origin::Loaded(view) => usize::from(view.color.is_some()) + usize::from(view.depth.is_some()),
            Origin::Photograph(_) | Origin::Grey(..) => 1,
            Origin::Crop(crop) => crop.color.iter().chain(&crop.depth).count(),
        }
    }

    /// Feeds `hasher` what tells this sample from any other, without decoding a picture.
    pub fn fingerprint(&self, hasher: &mut impl Hasher) {
        (&self.instance, &self.category).hash(hasher);
        let paths = match &self.origin {
            Origin::Loaded(view) => {
                let depth = view.depth.as_ref().map(|depth| bytemuck::cast_slice::<f32, u8>(depth.pixels()));
                return (
                    view.color.as_ref().map(|color| color.pixels().as_flattened()),
                    depth,
                    view.mask.run_lengths(),
                )
                    .hash(hasher);
            }
            Origin::Photograph(path) => vec![path],
            Origin::Grey(sample, side) => {
                side.hash(hasher);
                return sample.fingerprint(hasher);
            }
            Origin::Crop(crop) => {
                format!("{:?}", crop.intrinsics).hash(hasher);
                [&crop.color, &crop.depth, &crop.mask, &crop.location].into_iter().flatten().collect()
            }
        };
        for path in paths {
            (path.file_name(), path.metadata().ok().map(|file| (file.len(), file.modified().ok()))).hash(hasher);
        }
    }

    pub fn view(&self) -> Result<Cow<'_, View>, FileError> {
        Ok(match &self.origin {
            Origin::Loaded(view) => Cow::Borrowed(view),
            Origin::Photograph(path) => Cow::Owned(
                View::photograph(files::read(path, |bytes| decode_photograph(bytes, MAX_SIDE))?)
                    .ok_or("the picture is empty")
                    .in_file(path)?,
            ),
            Origin::Crop(crop) => Cow::Owned(crop.read()?),
            Origin::Grey(sample, side) => {
                let view = sample.view()?;
                view.color
                    .as_ref()
                    .and_then(|color| View::photograph(grey_square(color, *side)))
                    .map_or(view, Cow::Owned)
            }
        })
    }
}

/// Which part of a data set that comes divided. One that does not is read whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Training,
    Testing,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Training => "train",
            Self::Testing => "test",
        }
    }
}

/// Reads a scene folder with annotations, an object folder, an image folder, the binary files
/// of CIFAR-10 or STL-10, or a state directory.
pub fn read(folder: &Path, part: Part) -> Result<Vec<Sample>, FileError> {
    files::list(folder)?;
    let samples = if let Some(batches) = cifar::find(folder) {
        cifar::read(&batches, part)?
    } else if let Some(binary) = stl::find(folder) {
        stl::read(&binary, part)?
    } else if let Some(own) = photographs::part_of(folder, part) {
        read(&own, part)?
    } else if files::find(folder, "color").is_some() && files::find(folder, "depth").is_some() {
        scenes::read(folder)?
    } else if lessons::is_state_directory(folder) {
        taught::read(folder)?
    } else {
        let objects = objects::read(folder)?;
        if objects.is_empty() { photographs::read(folder)? } else { objects }
    };
    let expected = "no labelled views: expected a scene folder with annotations.json, CATEGORY/INSTANCE/NAME_crop.png, CLASS/NAME.jpg, the binary files of CIFAR-10 or STL-10, or a state directory";
    if samples.is_empty() { Err(FileError::new(folder, expected)) } else { Ok(samples) }
}

/// Whether [`read`] gives different samples for training and for testing.
pub fn is_divided(folder: &Path) -> bool {
    cifar::find(folder).or_else(|| stl::find(folder)).or_else(|| photographs::part_of(folder, Part::Training)).is_some()
}

/// One lesson for each label, in the order of the labels.
pub fn lessons_of(samples: &[Sample], labels: Labels) -> Result<Vec<Lesson>, FileError> {
    let mut views = std::collections::BTreeMap::<&Label, Vec<View>>::new();
    for sample in samples {
        views.entry(sample.label(labels)).or_default().push(sample.view()?.into_owned());
    }
    Ok(views.into_iter().map(|(label, views)| Lesson { label: label.clone(), views }).collect())
}

fn subfolders(folder: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>, FileError> {
    Ok(files::list(folder)?.into_iter().filter(|entry| entry.is_dir() && files::name(entry) != "__MACOSX"))
}

fn label_of(folder: &Path) -> Result<Label, FileError> {
    Label::new(&files::name(folder)).in_file(folder)
}
