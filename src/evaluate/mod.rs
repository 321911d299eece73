//! Measures classifiers, on annotated masks and through the code that serves.

mod benchmark;
mod cache;
mod picture;
pub mod protocol;
mod teaching;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

pub use benchmark::{Choice, Report, Row};
pub use teaching::{TeachingReport, teaching};

use crate::dataset::{Labels, Sample};
use crate::describe::{Describer, Variation};
use crate::files::FileError;
use crate::model::{Label, Model};
use crate::train::Progress;

/// How often each true label was taken for each label. The choice is forced: nothing is unknown.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Confusion(pub BTreeMap<Label, BTreeMap<Label, usize>>);

impl Confusion {
    pub fn add(&mut self, truth: &Label, answer: &Label) {
        *self.0.entry(truth.clone()).or_default().entry(answer.clone()).or_default() += 1;
    }

    /// Each true label, how many of its views were named rightly, and how many it has.
    pub fn classes(&self) -> impl Iterator<Item = (&Label, usize, usize)> {
        self.0.iter().map(|(truth, answers)| (truth, answers.get(truth).copied().unwrap_or(0), answers.values().sum()))
    }

    pub fn views(&self) -> usize {
        self.classes().map(|(.., views)| views).sum()
    }

    /// The mean of the classes' accuracies, in percent.
    pub fn class_accuracy(&self) -> f32 {
        self.classes().map(|(_, right, views)| percent(right, views)).sum::<f32>() / self.0.len() as f32
    }

    /// In percent.
    pub fn accuracy(&self) -> f32 {
        percent(self.classes().map(|(_, right, _)| right).sum(), self.views())
    }
}

pub fn percent(part: usize, whole: usize) -> f32 {
    100.0 * part as f32 / whole.max(1) as f32
}

/// Whichever kind of label the model knows for more of the samples.
pub fn fitting_labels(model: &Model, samples: &[Sample]) -> Option<Labels> {
    let known: std::collections::BTreeSet<&Label> = model.classifier.labels().collect();
    let count = |labels: Labels| samples.iter().filter(|sample| known.contains(sample.label(labels))).count();
    [Labels::Category, Labels::Instance]
        .into_iter()
        .filter(|&labels| count(labels) > 0)
        .max_by_key(|&labels| count(labels))
}

fn vectors(describer: &Describer, samples: &[Sample], progress: &dyn Progress) -> Result<Vec<Vec<f32>>, FileError> {
    samples
        .par_iter()
        .map(|sample| Ok(describer.describe(&*sample.view()?, &Variation::NONE)))
        .inspect(|_| progress.step())
        .collect()
}

/// A view whose label the model does not know counts as wrong.
pub fn test(
    model: &Model,
    samples: &[Sample],
    labels: Labels,
    progress: &dyn Progress,
) -> Result<Confusion, FileError> {
    progress.begin("classifying views", samples.len());
    let mut confusion = Confusion::default();
    for batch in samples.chunks(512) {
        for (sample, hypotheses) in batch.iter().zip(model.classify(&vectors(&model.describer, batch, progress)?)) {
            hypotheses.first().into_iter().for_each(|best| confusion.add(sample.label(labels), &best.label));
        }
    }
    Ok(confusion)
}
