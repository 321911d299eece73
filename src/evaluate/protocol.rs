//! How the published benchmarks divide their data into training and test.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rand::seq::IteratorRandom;

use crate::dataset::{self, Labels, Part, Sample};
use crate::files::{self, FileError};
use crate::model::Label;

/// The official splits of the Washington category benchmark, and how many there are.
const SPLIT_FILE: &str = "testinstance_ids.txt";
const SPLITS: u64 = 10;

pub struct Split {
    pub training: Vec<Sample>,
    pub testing: Vec<Sample>,
}

/// A benchmark's splits. Each is made when it is asked for, since it copies the list of samples.
pub struct Benchmark {
    pub labels: Labels,
    pub splits: Box<dyn ExactSizeIterator<Item = Split>>,
}

fn single(labels: Labels, training: Vec<Sample>, testing: Vec<Sample>) -> Benchmark {
    Benchmark { labels, splits: Box::new([Split { training, testing }].into_iter()) }
}

/// The five training batches against the test batch.
pub fn cifar10(folder: &Path) -> Result<Benchmark, FileError> {
    if !dataset::is_divided(folder) {
        return Err(FileError::new(folder, "expected CIFAR-10's binary files, data_batch_1.bin to test_batch.bin"));
    }
    Ok(single(Labels::Instance, dataset::read(folder, Part::Training)?, dataset::read(folder, Part::Testing)?))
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
    Ok(single(Labels::Instance, training, testing))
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
    Ok(Benchmark { labels: Labels::Category, splits: Box::new(held_out.into_iter().map(split)) })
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
