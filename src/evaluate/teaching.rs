//! The `teaching` protocol: how well objects are learned from few views, and how well unknown
//! ones are told from known ones.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use serde::Serialize;

use super::{percent, test, vectors};
use crate::dataset::{Sample, lessons_of};
use crate::model::{DEFAULT_MIN_SCORE, Label, Model};
use crate::random::seeded;
use crate::train::{self, Options, Progress};

const DRAWS: u64 = 5;
const QUARTERS: usize = 4;

/// In percent, but for the AUROC.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TeachingReport {
    /// With all views.
    pub accuracy: f32,
    /// With at most 1, 3 and 5 views of each object; the mean of five draws.
    pub few_views: [(usize, f32); 3],
    /// The rest are means over leaving out each quarter of the objects in turn.
    pub auroc: f32,
    pub unknown_labelled: f32,
    pub known_named_rightly: f32,
}

/// Learns from `training` and scores on `testing`. With a `base` model, objects are taught to it
/// one by one, as a daemon would; without one, each model is trained afresh, words and all.
pub fn teaching(
    training: &[Sample],
    testing: &[Sample],
    base: Option<&Model>,
    options: &Options,
    progress: &dyn Progress,
) -> Result<TeachingReport, train::Error> {
    progress.begin("learning and scoring", 1 + 3 * DRAWS as usize + QUARTERS);
    let learn = |samples: &[Sample]| {
        let model = base.cloned().map_or_else(
            || train::train(samples, options, &()),
            |mut model| {
                model.teach_all(&lessons_of(samples, options.labels)?);
                Ok(model)
            },
        );
        model.inspect(|_| progress.step())
    };
    let accuracy_from =
        |samples: &[Sample]| Ok::<_, train::Error>(test(&learn(samples)?, testing, options.labels, &())?.accuracy());
    let mut report = TeachingReport {
        accuracy: accuracy_from(training)?,
        few_views: [1, 3, 5].map(|views| (views, 0.0)),
        auroc: 0.0,
        unknown_labelled: 0.0,
        known_named_rightly: 0.0,
    };

    let labels: BTreeSet<&Label> = training.iter().map(|sample| sample.label(options.labels)).collect();
    for draw in 0..DRAWS {
        let mut shuffled: Vec<&Sample> = training.iter().collect();
        shuffled.shuffle(&mut seeded(options.seed + draw));
        for (views, mean) in &mut report.few_views {
            let few = labels.iter().flat_map(|&label| {
                shuffled.iter().filter(move |sample| sample.label(options.labels) == label).take(*views)
            });
            *mean += accuracy_from(&few.map(|&sample| sample.clone()).collect::<Vec<_>>())? / DRAWS as f32;
        }
    }

    let mut order: Vec<&Label> = labels.into_iter().collect();
    order.shuffle(&mut seeded(options.seed));
    for quarter in 0..QUARTERS {
        let kept: BTreeSet<&Label> = order
            .iter()
            .enumerate()
            .filter(|(index, _)| index % QUARTERS != quarter)
            .map(|(_, label)| *label)
            .collect();
        let model = learn(
            &training.iter().filter(|sample| kept.contains(sample.label(options.labels))).cloned().collect::<Vec<_>>(),
        )?;
        let (mut known, mut unknown, mut right) = (Vec::new(), Vec::new(), 0);
        for (sample, hypotheses) in testing.iter().zip(model.classify(&vectors(&model.describer, testing, &())?)) {
            let (truth, Some(best)) = (sample.label(options.labels), hypotheses.first()) else { continue };
            if kept.contains(truth) { &mut known } else { &mut unknown }.push(best.score);
            right += usize::from(best.label == *truth && best.score >= DEFAULT_MIN_SCORE);
        }
        report.auroc += auroc(&known, &unknown) / QUARTERS as f32;
        report.unknown_labelled +=
            percent(unknown.iter().filter(|&&score| score >= DEFAULT_MIN_SCORE).count(), unknown.len())
                / QUARTERS as f32;
        report.known_named_rightly += percent(right, known.len()) / QUARTERS as f32;
    }
    Ok(report)
}

/// The chance that a known object scores above an unknown one, ties counting half.
fn auroc(known: &[f32], unknown: &[f32]) -> f32 {
    let mut sorted = unknown.to_vec();
    sorted.sort_by(f32::total_cmp);
    let twice_wins: usize = known
        .iter()
        .map(|score| sorted.partition_point(|other| other < score) + sorted.partition_point(|other| other <= score))
        .sum();
    twice_wins as f32 / (2 * known.len() * unknown.len()).max(1) as f32
}

#[cfg(test)]
mod tests {
    #[test]
    fn auroc_counts_wins_and_half_of_ties() {
        assert_eq!(super::auroc(&[0.9, 0.5], &[0.1, 0.5, 0.7, 0.95]), (3.0 + 1.5) / 8.0);
    }
}
