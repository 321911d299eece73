//! Learns a model from labelled views, through the same describer that serves.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::compact::Compact;
use crate::dataset::{Labels, Sample};
use crate::describe::{Describer, Settings, Variation};
use crate::files::FileError;
use crate::model::{Calibration, Classifier, Label, Model, SOLVER, Trial};
use crate::view::View;

/// Words are learned from at most this many views.
const WORD_VIEWS: usize = 2000;

/// Each class's views are varied until it has about this many vectors.
const VECTORS_PER_CLASS: usize = 240;
const MAX_VARIATIONS: usize = 48;

const FOLDS: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("training needs at least two different labels, and the data has {0}; to learn one object, teach it")]
    TooFewLabels(usize),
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
}

pub fn train(samples: &[Sample], options: &Options, progress: &dyn Progress) -> Result<Model, Error> {
    let labels: BTreeSet<&Label> = samples.iter().map(|sample| sample.label(options.labels)).collect();
    if labels.len() < 2 {
        return Err(Error::TooFewLabels(labels.len()));
    }
    progress.begin("learning words", 1);
    let describer = learn_words(samples, options)?;
    progress.begin("describing views", samples.len());
    let vectors = describe(samples, &describer, options, progress)?;
    progress.begin("fitting and calibrating", 1 + FOLDS);
    let examples: Vec<Example> = samples
        .iter()
        .zip(&vectors)
        .map(|(sample, vectors)| Example { label: sample.label(options.labels), group: sample.group, vectors })
        .collect();
    let mut classifier = fit(examples.iter());
    progress.step();
    classifier.calibration = Calibration::fit(&trials(&examples, &labels, &describer, progress));
    Ok(Model::new(describer, classifier))
}

/// A model with words but no labels. There is at least one sample.
pub fn blank(samples: &[Sample], options: &Options) -> Result<Model, FileError> {
    let describer = learn_words(samples, options)?;
    let vector = |(index, sample): (usize, &Sample)| {
        Ok(Compact::new(&describer.describe(&*sample.view()?, &Variation::nth(index % 2, index as u64))))
    };
    let vectors: Vec<Compact> = samples
        .par_iter()
        .enumerate()
        .step_by(samples.len().div_ceil(WORD_VIEWS))
        .map(vector)
        .collect::<Result<_, FileError>>()?;
    Ok(Model::new(describer, Classifier::blank(&vectors)))
}

/// Learns a describer from a sample of the views.
pub fn learn_words(samples: &[Sample], options: &Options) -> Result<Describer, FileError> {
    let chosen: Vec<&Sample> = samples.sample(&mut crate::random::seeded(options.seed), WORD_VIEWS).collect();
    // Views that are already in memory are not copied.
    let views: Vec<std::borrow::Cow<View>> = chosen.into_par_iter().map(Sample::view).collect::<Result<_, _>>()?;
    Ok(Describer::learn(options.settings.clone(), &views.iter().map(AsRef::as_ref).collect::<Vec<_>>(), options.seed))
}

/// For each sample, the vector of its view, then those of its variations.
pub fn describe(
    samples: &[Sample],
    describer: &Describer,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Vec<Vec<Compact>>, FileError> {
    let mut sizes: BTreeMap<&Label, usize> = BTreeMap::new();
    samples.iter().for_each(|sample| *sizes.entry(sample.label(options.labels)).or_default() += 1);
    let vectors = |(index, sample): (usize, &Sample)| {
        let (view, count) = (
            sample.view()?,
            (VECTORS_PER_CLASS / sizes[sample.label(options.labels)] / 2 * 2).clamp(2, MAX_VARIATIONS),
        );
        let vectors = (0..count)
            .map(|nth| {
                Compact::new(&describer.describe(&view, &Variation::nth(nth, options.seed << 24 ^ index as u64)))
            })
            .collect();
        progress.step();
        Ok(vectors)
    };
    samples.par_iter().enumerate().map(vectors).collect()
}

/// A described sample.
pub struct Example<'a> {
    pub label: &'a Label,
    pub group: usize,
    /// Of the view itself, then of its variations.
    pub vectors: &'a [Compact],
}

pub fn fit<'a>(examples: impl Iterator<Item = &'a Example<'a>>) -> Classifier {
    let pairs: Vec<_> =
        examples.flat_map(|example| example.vectors.iter().map(|vector| (vector, example.label))).collect();
    Classifier::fit(&pairs, SOLVER)
}

/// Cross-validation in which each fold leaves out some groups of views, and a quarter of the labels
/// altogether. The views of those labels play the unknown objects.
fn trials(
    examples: &[Example],
    labels: &BTreeSet<&Label>,
    describer: &Describer,
    progress: &dyn Progress,
) -> Vec<Trial> {
    let ranks: BTreeMap<&Label, usize> = labels.iter().copied().zip(0..).collect();
    let mut trials = Vec::new();
    for fold in 0..FOLDS {
        let (tested, seen): (Vec<&Example>, Vec<&Example>) =
            examples.iter().partition(|example| example.group % FOLDS == fold);
        let classifier =
            fit(seen.into_iter().filter(|example| labels.len() < 2 * FOLDS || ranks[example.label] % FOLDS != fold));
        if classifier.classes().len() >= 2 {
            for tested in tested.chunks(256) {
                let vectors: Vec<Vec<f32>> = tested.iter().map(|example| example.vectors[0].to_vec()).collect();
                trials.extend(classifier.candidates(&vectors, describer.palette()).into_iter().zip(tested).map(
                    |(candidates, example)| Trial {
                        truth: candidates.iter().position(|(label, _)| *label == example.label),
                        candidates: candidates.into_iter().map(|(_, evidence)| evidence).collect(),
                    },
                ));
            }
        }
        progress.step();
    }
    trials
}
