//! Runs a benchmark: for each split, everything is learned and chosen on its training part alone.

use std::ops::Range;
use std::path::Path;

use serde::Serialize;

use super::Confusion;
use super::cache::Cache;
use super::protocol::Split;
use crate::describe::{Describer, Part};
use crate::train::{self, Example, Options, Progress, search};

/// A row of the paper's tables: one descriptor, or a combination.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub dimensions: usize,
    /// In percent, for each split.
    pub accuracies: Vec<f32>,
}

impl Row {
    pub fn mean(&self) -> f32 {
        self.accuracies.iter().sum::<f32>() / self.accuracies.len() as f32
    }

    /// The sample standard deviation over splits, if there are several.
    pub fn deviation(&self) -> Option<f32> {
        (self.accuracies.len() > 1).then(|| ndarray::aview1(&self.accuracies).std(1.0))
    }
}

/// What cross-validation chose for one split.
#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    pub cost: f32,
    pub descriptors: Vec<Part>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Whether an accuracy is the mean over classes, instead of over views.
    pub by_class: bool,
    /// The last row combines all descriptors.
    pub rows: Vec<Row>,
    pub choices: Vec<Choice>,
    /// Of the last row, over all splits.
    pub confusion: Confusion,
}

/// Each descriptor, then the colour ones and the depth ones together where there are both, then all.
fn rows_of(describer: &Describer) -> Vec<(String, Vec<Range<usize>>)> {
    let mut rows = Vec::new();
    for (with_color, name) in [(true, "colour descriptors"), (false, "depth descriptors")] {
        let own: Vec<_> = describer.blocks().filter(|(kind, _)| kind.needs_color() == with_color).collect();
        for (kind, part) in &own {
            let first_layer = describer.first_layer(*kind).map(|length| part.start..part.start + length);
            rows.extend(first_layer.map(|first| (format!("{kind}, first layer"), vec![first])));
            rows.push((kind.to_string(), vec![part.clone()]));
        }
        if (2..describer.blocks().count()).contains(&own.len()) {
            rows.push((name.into(), own.into_iter().map(|(_, part)| part).collect()));
        }
    }
    if describer.blocks().count() > 1 {
        rows.push(("all descriptors".into(), describer.blocks().map(|(_, part)| part).collect()));
    }
    rows
}

impl Report {
    /// Trains and scores one split. With a `cache` folder, an interrupted run carries on where it was.
    pub fn add(
        &mut self,
        split: &Split,
        options: &Options,
        cache: Option<&Path>,
        progress: &dyn Progress,
    ) -> Result<(), train::Error> {
        let options = options.suited_to(&split.training)?;
        let cache = Cache::open(cache, split, &options)?;
        let words = cache.describer(|| {
            let options =
                if options.search { search::widths(&split.training, &options, progress)? } else { options.clone() };
            progress.begin("learning words", 1);
            train::learn_words(&split.training, &options)
        })?;
        let training = cache.vectors(
            "training",
            &split.training,
            &train::variation_counts(&split.training, &options),
            &words,
            progress,
        )?;
        let testing = cache.vectors("test", &split.testing, &vec![1; split.testing.len()], &words, progress)?;
        let (training, testing) =
            (Example::all(&split.training, &training, &options), Example::all(&split.testing, &testing, &options));
        let cost = if options.search { search::cost(&training, progress) } else { crate::model::SOLVER.cost };
        self.choices.push(Choice { cost, descriptors: words.describer.settings().descriptors.clone() });

        let rows = rows_of(&words.describer);
        progress.begin("fitting and scoring", rows.len());
        for (index, (name, parts)) in rows.iter().enumerate() {
            let mut confusion = Confusion::default();
            for (answer, example) in search::predict(&training, &testing, parts, cost).into_iter().zip(&testing) {
                confusion.add(example.label, answer);
                if index + 1 == rows.len() {
                    self.confusion.add(example.label, answer);
                }
            }
            if index == self.rows.len() {
                self.rows.push(Row {
                    name: name.clone(),
                    dimensions: parts.iter().map(Range::len).sum(),
                    accuracies: Vec::new(),
                });
            }
            self.rows[index].accuracies.push(if self.by_class {
                confusion.class_accuracy()
            } else {
                confusion.accuracy()
            });
            progress.step();
        }
        Ok(())
    }
}
