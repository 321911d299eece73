//! How the published benchmarks divide their data into training and test.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rand::seq::{IteratorRandom, SliceRandom};

use crate::dataset::{self, Labels, Part, Sample};
use crate::describe::{Kind, Settings};
use crate::files::{self, FileError};
use crate::model::Label;

/// The official splits of the Washington category benchmark, and how many there are.
const SPLIT_FILE: &str = "testinstance_ids.txt";
const SPLITS: u64 = 10;

/// Caltech-101's pictures are resized to this side, and so many of each class train and test.
const CALTECH_SIDE: usize = 150;
const CALTECH_COUNTS: [usize; 2] = [30, 50];
const STL_SIDE: usize = 96;

#[derive(Default)]
pub struct Split {
    pub training: Vec<Sample>,
    pub testing: Vec<Sample>,
}

#[derive(Clone, Copy, PartialEq)]
enum Pictures {
    Objects,
    Photographs,
    GreyPhotographs,
}

/// A benchmark's splits. Each is made when it is asked for, since it copies the list of samples.
pub struct Benchmark {
    pub labels: Labels,
    /// Whether accuracy is the mean over classes, instead of over views.
    pub by_class: bool,
    pictures: Pictures,
    pub splits: Box<dyn ExactSizeIterator<Item = Split>>,
}

impl Benchmark {
    fn new(pictures: Pictures, splits: impl ExactSizeIterator<Item = Split> + 'static) -> Self {
        Self { labels: Labels::Instance, by_class: false, pictures, splits: Box::new(splits) }
    }

    /// Photographs are learned without augmentation, and grey ones without features of colour.
    pub fn restrict(&self, settings: &mut Settings) {
        settings.vary &= self.pictures == Pictures::Objects;
        settings.descriptors.retain(|part| self.pictures != Pictures::GreyPhotographs || part.kind != Kind::ColorRica);
    }
}

fn single(pictures: Pictures, training: Vec<Sample>, testing: Vec<Sample>) -> Benchmark {
    Benchmark::new(pictures, [Split { training, testing }].into_iter())
}

/// Ten seeded draws of 30 pictures a class against up to 50 others, in grey at 150 by 150. The
/// background class is left out.
pub fn caltech101(folder: &Path, seed: u64) -> Result<Benchmark, FileError> {
    let folder = &files::find(folder, "101_ObjectCategories").unwrap_or_else(|| folder.into());
    let mut classes: BTreeMap<Label, Vec<Sample>> = BTreeMap::new();
    for sample in dataset::read(folder, Part::Training)? {
        classes.entry(sample.instance.clone()).or_default().push(sample.in_grey(CALTECH_SIDE));
    }
    classes.retain(|label, _| !label.as_str().eq_ignore_ascii_case("BACKGROUND_Google"));
    let [trained, tested] = CALTECH_COUNTS;
    if let Some((label, few)) = classes.iter().find(|(_, samples)| samples.len() <= trained) {
        let cause = format!("the class {:?} has {} pictures, and needs more than {trained}", label.as_str(), few.len());
        return Err(FileError::new(folder, cause));
    }
    let draw = move |number: usize| {
        let (mut rng, mut split) = (crate::random::seeded(seed.wrapping_add(number as u64)), Split::default());
        for mut samples in classes.values().cloned() {
            samples.shuffle(&mut rng);
            split.testing.extend(samples.drain(trained..).take(tested));
            split.training.extend(samples);
        }
        split
    };
    Ok(Benchmark { by_class: true, ..Benchmark::new(Pictures::GreyPhotographs, (0..SPLITS as usize).map(draw)) })
}

/// Each official fold of the labelled training pictures against all test pictures, in grey.
pub fn stl10(folder: &Path) -> Result<Benchmark, FileError> {
    let folder = &files::find(folder, "stl10_binary").unwrap_or_else(|| folder.into());
    if !dataset::is_divided(folder) {
        return Err(FileError::new(
            folder,
            "expected STL-10's binary files, or train/CLASS/INDEX.jpg and test/CLASS/INDEX.jpg",
        ));
    }
    let read =
        |part| dataset::read(folder, part).map(|samples| samples.into_iter().map(|sample| sample.in_grey(STL_SIDE)));
    let training: BTreeMap<usize, Sample> = read(Part::Training)?.map(|sample| (sample.group, sample)).collect();
    let testing: Vec<Sample> = read(Part::Testing)?.collect();
    let picture = |index: &str| {
        let found = index.parse().ok().and_then(|index| training.get(&index));
        found.cloned().ok_or_else(|| format!("{index:?} is not the index of a training picture"))
    };
    let folds: Vec<Vec<Sample>> = files::read_text(&files::expect(folder, "fold_indices.txt"), |text| {
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| line.split_whitespace().map(picture).collect())
            .collect()
    })?;
    Ok(Benchmark::new(
        Pictures::GreyPhotographs,
        folds.into_iter().map(move |training| Split { training, testing: testing.clone() }),
    ))
}

/// The five training batches against the test batch.
pub fn cifar10(folder: &Path) -> Result<Benchmark, FileError> {
    if !dataset::is_divided(folder) {
        return Err(FileError::new(folder, "expected CIFAR-10's binary files, data_batch_1.bin to test_batch.bin"));
    }
    Ok(single(Pictures::Photographs, dataset::read(folder, Part::Training)?, dataset::read(folder, Part::Testing)?))
}

/// The videos from 30 and 60 degrees (1 and 4) against the one from 45 degrees (2).
pub fn washington_instance(folder: &Path) -> Result<Benchmark, FileError> {
    let (testing, mut training): (Vec<_>, Vec<_>) =
        dataset::read(folder, Part::Training)?.into_iter().partition(|sample| sample.group == 2);
    training.retain(|sample| [1, 4].contains(&sample.group));
    if training.is_empty() || testing.is_empty() {
        return Err(FileError::new(
            folder,
            "expected views named INSTANCE_VIDEO_FRAME_crop.png, from video 2 and from video 1 or 4",
        ));
    }
    Ok(single(Pictures::Objects, training, testing))
}

/// One instance of each category against all the others, ten times: as the official file lists them
/// or, without that file, at random.
pub fn washington_category(folder: &Path, seed: u64) -> Result<Benchmark, FileError> {
    let mut samples = dataset::read(folder, Part::Training)?;
    let mut instances: BTreeMap<Label, BTreeSet<Label>> = BTreeMap::new();
    samples
        .iter()
        .for_each(|sample| _ = instances.entry(sample.category.clone()).or_default().insert(sample.instance.clone()));
    // Validation has to meet new instances, as the test does.
    samples.iter_mut().for_each(|sample| sample.group = instances[&sample.category].range(..&sample.instance).count());

    let draw = |split| {
        let mut rng = crate::random::seeded(seed.wrapping_add(split));
        instances.values().filter(|own| own.len() > 1).filter_map(|own| own.iter().choose(&mut rng).cloned()).collect()
    };
    let held_out = files::find(folder, SPLIT_FILE)
        .map_or_else(|| Ok((0..SPLITS).map(draw).collect()), |path| files::read_text(&path, official_splits))?;
    let divides = |held: &BTreeSet<Label>| {
        [true, false].iter().all(|&side| samples.iter().any(|sample| held.contains(&sample.instance) == side))
    };
    if held_out.is_empty() || !held_out.iter().all(divides) {
        return Err(FileError::new(
            folder,
            "a split has nothing to train or to test on: expected CATEGORY/INSTANCE folders, several to a category",
        ));
    }
    let split = move |held: BTreeSet<Label>| {
        let (testing, training) = samples.iter().cloned().partition(|sample| held.contains(&sample.instance));
        Split { training, testing }
    };
    Ok(Benchmark { labels: Labels::Category, ..Benchmark::new(Pictures::Objects, held_out.into_iter().map(split)) })
}

/// A line of asterisks opens each trial, and each of its other lines names a test instance.
fn official_splits(text: &str) -> Result<Vec<BTreeSet<Label>>, String> {
    let mut splits: Vec<BTreeSet<Label>> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match splits.last_mut() {
            _ if line.starts_with('*') => splits.push(BTreeSet::new()),
            Some(split) => _ = split.insert(Label::new(line).map_err(|cause| cause.to_string())?),
            None => return Err("expected a first line like `****** trial 1 ******`".into()),
        }
    }
    Ok(splits)
}
