//! Chooses kernel widths and the SVM's C by cross-validation on training data.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::{Options, Progress, describe, labelled, word_views};
use crate::compact::Compact;
use crate::dataset::Sample;
use crate::describe::{Describer, Part};
use crate::files::FileError;
use crate::model::{Label, SOLVER};
use crate::svm::{Hyperplane, Solver};

/// Widths are compared on at most this many views, and C on this many.
const WIDTH_VIEWS: usize = 5000;
const COST_VIEWS: usize = 15_000;
const FOLDS: usize = 3;

const COSTS: [f32; 4] = [0.3, 1.0, 3.0, 10.0];

/// What a preset's γ_F and γ_C are multiplied by. Each is varied with the other at the preset's value.
const FACTORS: [f32; 2] = [0.5, 2.0];

/// A value replaces the usual one only if it gains this share of the views, and more than one view.
const MIN_GAIN: f32 = 0.005;

/// A described sample.
#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub label: &'a Label,
    pub group: usize,
    /// Of the view itself, then of its variations.
    pub vectors: &'a [Compact],
}

impl<'a> Example<'a> {
    pub fn all(samples: &'a [Sample], vectors: &'a [Vec<Compact>], options: &Options) -> Vec<Self> {
        samples
            .iter()
            .zip(vectors)
            .map(|(sample, vectors)| Self { label: sample.label(options.labels), group: sample.group, vectors })
            .collect()
    }

    /// Every vector of these examples, with its label.
    pub fn pairs(examples: &[Self]) -> Vec<(&'a Compact, &'a Label)> {
        examples.iter().flat_map(|example| example.vectors.iter().map(|vector| (vector, example.label))).collect()
    }

    /// Divides examples into those that are tested in one of `folds` folds and those that train.
    /// A group is never divided.
    pub fn fold(examples: &[Self], fold: usize, folds: usize) -> (Vec<Self>, Vec<Self>) {
        let mut ranks: BTreeMap<usize, usize> = examples.iter().map(|example| (example.group, 0)).collect();
        ranks.values_mut().zip(0..).for_each(|(slot, rank)| *slot = rank);
        examples.iter().partition(|example| ranks[&example.group] % folds == fold)
    }
}

/// Trains plain one-vs-rest SVMs on some parts of the vectors, and names each tested example.
pub fn predict<'a>(training: &[Example<'a>], tested: &[Example], parts: &[Range<usize>], cost: f32) -> Vec<&'a Label> {
    let mut pairs = Example::pairs(training);
    let is_whole =
        pairs.first().is_none_or(|(vector, _)| parts.iter().map(Range::len).sum::<usize>() == vector.values().len());
    let selected: Vec<Compact> =
        if is_whole { Vec::new() } else { pairs.par_iter().map(|(vector, _)| vector.select(parts)).collect() };
    pairs.iter_mut().zip(&selected).for_each(|(pair, selected)| pair.0 = selected);
    let planes: Vec<(&Label, Hyperplane)> = Solver { cost, ..SOLVER }.one_vs_rest(&pairs);
    let name = |example: &Example| {
        let vector = example.vectors[0].select(parts);
        planes
            .iter()
            .map(|(label, plane)| (plane.margin(&vector), *label))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, label)| label)
    };
    tested.par_iter().filter_map(name).collect()
}

/// How many examples cross-validation names rightly.
fn validate(examples: &[Example], parts: &[Range<usize>], cost: f32) -> usize {
    let right_in = |fold| {
        let (tested, training) = Example::fold(examples, fold, FOLDS);
        if tested.is_empty() {
            0
        } else {
            predict(&training, &tested, parts, cost)
                .into_iter()
                .zip(&tested)
                .filter(|(answer, example)| *answer == example.label)
                .count()
        }
    };
    (0..FOLDS).map(right_in).sum()
}

fn min_gain(views: usize) -> usize {
    (MIN_GAIN * views as f32).max(1.0) as usize
}

/// The best C. The least wins a tie.
pub fn cost(examples: &[Example], progress: &dyn Progress) -> f32 {
    progress.begin("choosing C", COSTS.len());
    let subset: Vec<Example> = examples.sample(&mut crate::random::seeded(0), COST_VIEWS).copied().collect();
    let whole = 0..examples[0].vectors[0].values().len();
    let merit = |&cost: &f32| {
        let right = validate(&subset, std::slice::from_ref(&whole), cost);
        progress.step();
        if cost == SOLVER.cost { (right + min_gain(subset.len()), true) } else { (right, false) }
    };
    COSTS.into_iter().rev().max_by_key(merit).unwrap_or(SOLVER.cost)
}

/// The options with each descriptor's best widths for its later layers.
pub fn widths(samples: &[Sample], options: &Options, progress: &dyn Progress) -> Result<Options, FileError> {
    let mut chosen = options.clone();
    let mut options = options.clone();
    options.settings.descriptors.retain(|part| part.kind.has_kernels());
    if options.settings.descriptors.is_empty() {
        return Ok(chosen);
    }
    progress.begin("choosing kernel widths", 1 + 2 * FACTORS.len());
    let subset: Vec<Sample> = samples.sample(&mut crate::random::seeded(options.seed), WIDTH_VIEWS).cloned().collect();
    let views = word_views(&subset, &options)?;
    let learned = Describer::learn(options.settings.clone(), &labelled(&views), options.seed);
    // C is chosen first: one that is too large overfits the narrower kernels, which have more dimensions.
    let mut best_cost = None;
    let mut scores = |describer: &Describer| {
        let vectors = describe(&subset, describer, &options, &())?;
        let examples = Example::all(&subset, &vectors, &options);
        let cost = *best_cost.get_or_insert_with(|| cost(&examples, &()));
        let scores: Vec<usize> = describer.blocks().map(|(_, part)| validate(&examples, &[part], cost)).collect();
        progress.step();
        Ok::<_, FileError>(scores)
    };
    let usual = scores(&learned)?;
    let fields: [fn(&mut Part) -> &mut f32; 2] = [|part| &mut part.word_gamma, |part| &mut part.position_gamma];
    for field in fields {
        let mut best: Vec<usize> = usual.iter().map(|right| right + min_gain(subset.len())).collect();
        for factor in FACTORS {
            let mut parts = options.settings.descriptors.clone();
            parts.iter_mut().for_each(|part| *field(part) *= factor);
            let tried = scores(&learned.with_widths(&parts, &labelled(&views)))?;
            let own = chosen.settings.descriptors.iter_mut().filter(|part| part.kind.has_kernels());
            for (((right, best), own), part) in tried.into_iter().zip(&mut best).zip(own).zip(&mut parts) {
                if right > *best {
                    (*best, *field(own)) = (right, *field(part));
                }
            }
        }
    }
    Ok(chosen)
}
