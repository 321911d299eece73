//! Learns a model from labelled views, through the same describer that serves.

pub mod search;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rand::seq::IndexedRandom;
use rayon::prelude::*;

pub use search::Example;

use crate::compact::Compact;
use crate::dataset::{Labels, Sample};
use crate::describe::{Describer, Labelled, Settings, Variation};
use crate::files::FileError;
use crate::model::{Calibration, Classifier, Label, Model, SOLVER, Trial};
use crate::svm::Solver;
use crate::view::View;

/// Words are learned from at most this many views.
const WORD_VIEWS: usize = 2000;

/// Each class's views are varied until it has about this many vectors.
const VECTORS_PER_CLASS: usize = 240;
const MIN_VARIATIONS: usize = 6;
/// A class with more views than this has variety enough, and is only turned.
const MANY_VIEWS: usize = 400;
const MAX_VARIATIONS: usize = 48;

const FOLDS: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("training needs at least two different labels, and the data has {0}; to learn one object, teach it")]
    TooFewLabels(usize),
    #[error("none of the chosen descriptors can use this data, which has no {0}")]
    NoDescriptor(&'static str),
    #[error("kernel descriptors need at least two layers, and the discriminative weight must be from 0 to 1000")]
    Settings,
}

/// Hears how far a long job has come.
pub trait Progress: Sync {
    /// A stage of `steps` steps begins.
    fn begin(&self, _stage: &str, _steps: usize) {}
    fn step(&self) {}
}

/// Ignores progress.
impl Progress for () {}

#[derive(Clone, Debug)]
pub struct Options {
    pub settings: Settings,
    pub labels: Labels,
    pub seed: u64,
    /// Whether kernel widths and C are chosen by cross-validation, instead of being the preset's.
    pub search: bool,
}

impl Options {
    /// With only the descriptors that the samples have pictures for. The first sample speaks for
    /// all, unless a later one has more.
    pub fn suited_to(&self, samples: &[Sample]) -> Result<Self, Error> {
        let fullest =
            samples.iter().rev().max_by_key(|sample| sample.pictures()).ok_or(Error::TooFewLabels(0))?.view()?;
        let settings = self.settings.clone().suited_to(&fullest);
        if settings.descriptors.is_empty() {
            return Err(Error::NoDescriptor(if fullest.color.is_some() { "depth" } else { "colour" }));
        }
        if settings.is_valid() { Ok(Self { settings, ..self.clone() }) } else { Err(Error::Settings) }
    }
}

pub fn train(samples: &[Sample], options: &Options, progress: &dyn Progress) -> Result<Model, Error> {
    let labels: BTreeSet<&Label> = samples.iter().map(|sample| sample.label(options.labels)).collect();
    if labels.len() < 2 {
        return Err(Error::TooFewLabels(labels.len()));
    }
    let options = options.suited_to(samples)?;
    let options = if options.search { search::widths(samples, &options, progress)? } else { options };
    progress.begin("learning words", 1);
    let describer = learn_words(samples, &options)?;
    progress.begin("describing views", samples.len());
    let vectors = describe(samples, &describer, &options, progress)?;
    let examples = Example::all(samples, &vectors, &options);
    let solver = if options.search { Solver { cost: search::cost(&examples, progress), ..SOLVER } } else { SOLVER };
    progress.begin("fitting and calibrating", 1 + FOLDS);
    let mut classifier = Classifier::fit(&Example::pairs(&examples), solver);
    progress.step();
    classifier.calibration = Calibration::fit(&trials(&examples, &labels, describer.palette(), solver, progress));
    Ok(Model::new(describer, classifier))
}

/// A model with words but no labels.
pub fn blank(samples: &[Sample], options: &Options) -> Result<Model, Error> {
    let options = options.suited_to(samples)?;
    let describer = learn_words(samples, &options)?;
    let vector = |(index, (view, _)): (usize, &(Cow<View>, usize))| {
        Compact::new(&describer.describe(view, &Variation::nth(index % 2, index as u64)))
    };
    let vectors: Vec<Compact> = word_views(samples, &options)?.par_iter().enumerate().map(vector).collect();
    Ok(Model::new(describer, Classifier::blank(&vectors)))
}

/// A sample of the views, each with a number for its label.
fn word_views<'a>(samples: &'a [Sample], options: &Options) -> Result<Vec<(Cow<'a, View>, usize)>, FileError> {
    let chosen: Vec<&Sample> = samples.sample(&mut crate::random::seeded(options.seed), WORD_VIEWS).collect();
    let labels: BTreeSet<&Label> = chosen.iter().map(|sample| sample.label(options.labels)).collect();
    let classes: BTreeMap<&Label, usize> = labels.into_iter().zip(0..).collect();
    chosen.into_par_iter().map(|sample| Ok((sample.view()?, classes[sample.label(options.labels)]))).collect()
}

fn labelled<'a>(views: &'a [(Cow<View>, usize)]) -> Vec<Labelled<'a>> {
    views.iter().map(|(view, class)| Labelled { view, class: *class }).collect()
}

/// Learns a describer from a sample of the views.
pub fn learn_words(samples: &[Sample], options: &Options) -> Result<Describer, FileError> {
    Ok(Describer::learn(options.settings.clone(), &labelled(&word_views(samples, options)?), options.seed))
}

/// How many vectors each sample gets: the rarer its label, the more.
pub fn variation_counts(samples: &[Sample], options: &Options) -> Vec<usize> {
    let mut sizes: BTreeMap<&Label, usize> = BTreeMap::new();
    samples.iter().for_each(|sample| *sizes.entry(sample.label(options.labels)).or_default() += 1);
    // An even number, for as many half turns as not.
    let count = |sample: &Sample| match sizes[sample.label(options.labels)] {
        MANY_VIEWS.. => 2,
        size => (VECTORS_PER_CLASS / size / 2 * 2).clamp(MIN_VARIATIONS, MAX_VARIATIONS),
    };
    samples.iter().map(|sample| if options.settings.vary { count(sample) } else { 1 }).collect()
}

/// The vector of a sample's view, then those of its variations: `count` in all.
pub fn vectors_of(
    sample: &Sample,
    describer: &Describer,
    count: usize,
    series: u64,
) -> Result<Vec<Compact>, FileError> {
    let view = sample.view()?;
    Ok((0..count).map(|nth| Compact::new(&describer.describe(&view, &Variation::nth(nth, series)))).collect())
}

fn describe(
    samples: &[Sample],
    describer: &Describer,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Vec<Vec<Compact>>, FileError> {
    let vectors = |(index, (sample, count))| vectors_of(sample, describer, count, options.seed << 24 ^ index as u64);
    samples
        .par_iter()
        .zip(variation_counts(samples, options))
        .enumerate()
        .map(vectors)
        .inspect(|_| progress.step())
        .collect()
}

/// Cross-validation in which each fold leaves out some groups of views, and a quarter of the labels
/// altogether. The views of those labels play the unknown objects.
fn trials(
    examples: &[Example],
    labels: &BTreeSet<&Label>,
    palette: Range<usize>,
    solver: Solver,
    progress: &dyn Progress,
) -> Vec<Trial> {
    let ranks: BTreeMap<&Label, usize> = labels.iter().copied().zip(0..).collect();
    let mut trials = Vec::new();
    for fold in 0..FOLDS {
        let (tested, mut training) = Example::fold(examples, fold, FOLDS);
        training.retain(|example| !tested.is_empty() && (labels.len() <= 2 || ranks[example.label] % FOLDS != fold));
        let classifier = Classifier::fit(&Example::pairs(&training), solver);
        for tested in tested.chunks(256).filter(|_| classifier.classes().len() >= 2) {
            let vectors: Vec<Vec<f32>> = tested.iter().map(|example| example.vectors[0].to_vec()).collect();
            trials.extend(classifier.candidates(&vectors, palette.clone()).into_iter().zip(tested).map(
                |(candidates, example)| Trial {
                    truth: candidates.iter().position(|(class, _)| class.label == *example.label),
                    candidates: candidates.into_iter().map(|(_, evidence)| evidence).collect(),
                },
            ));
        }
        progress.step();
    }
    trials
}
