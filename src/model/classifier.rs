//! One-vs-rest linear SVMs that can learn another class at any time.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2, aview1};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::calibration::probabilities;
use super::exemplars::{Exemplars, condense};
use super::{Calibration, Evidence, Label};
use crate::compact::Compact;
use crate::simd::{self, Finish, LANES, Packed, Pair, Rows, Target};
use crate::svm::{Hyperplane, Solver};
use crate::weights::rounded;

/// How many classes are scored for each object.
const CANDIDATES: usize = 5;
/// The most exemplars that training or one lesson adds to a class, and that a class ever holds.
const NEW_EXEMPLARS: usize = 32;
const MAX_EXEMPLARS: usize = 128;

const BLANK_EXEMPLARS: usize = 256;

/// A lesson is fitted against this many of the classes most like it, and this many exemplars of the rest.
const NEIGHBOURS: usize = 64;
const DISTANT_EXEMPLARS: usize = 512;
/// Another class's exemplar that is this like a taught view is the same view, now corrected.
pub const SAME_VIEW: f32 = 0.9;

pub const SOLVER: Solver = Solver { cost: 3.0, tolerance: 0.1 };

#[derive(Clone, Debug)]
pub struct Class {
    pub label: Label,
    /// A hidden class is never reported. It still teaches the others what they are not.
    pub hidden: bool,
    /// Whether it began as a lesson, and not in training.
    pub taught: bool,
    pub plane: Hyperplane,
    pub exemplars: Arc<Exemplars>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    pub label: Label,
    /// The probability that the label is right.
    pub score: f32,
}

#[derive(Clone, Debug)]
pub struct Classifier {
    classes: Vec<Class>,
    pub calibration: Calibration,
    /// The visible classes, and their planes as one matrix.
    packed: OnceLock<(Vec<usize>, Packed<Pair>)>,
}

impl Classifier {
    pub fn new(classes: Vec<Class>, calibration: Calibration) -> Self {
        Self { classes, calibration, packed: OnceLock::new() }
    }

    /// Trains a class for each label, in the order of the labels.
    pub fn fit(examples: &[(&Compact, &Label)], solver: Solver) -> Self {
        let class = |(label, plane): (&Label, Hyperplane)| {
            let own = examples.iter().filter(|(_, other)| *other == label).map(|(vector, _)| *vector);
            let plane =
                Hyperplane { weights: plane.weights.into_iter().map(rounded).collect(), bias: rounded(plane.bias) };
            Class {
                label: label.clone(),
                hidden: false,
                taught: false,
                plane,
                exemplars: Arc::new(condense(own, NEW_EXEMPLARS).into_iter().collect()),
            }
        };
        Self::new(solver.one_vs_rest(examples).into_par_iter().map(class).collect(), Calibration::default())
    }

    /// Knows no label. `vectors` stand for the things that a taught object is not.
    pub fn blank(vectors: &[Compact]) -> Self {
        let exemplars = Arc::new(vectors.iter().step_by(vectors.len().div_ceil(BLANK_EXEMPLARS)).cloned().collect());
        let (label, plane) =
            (Label::new("(anything else)").expect("that is a label"), Hyperplane::zero(vectors[0].values().len()));
        Self::new(vec![Class { label, hidden: true, taught: false, plane, exemplars }], Calibration::default())
    }

    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    /// The labels that can be reported.
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.classes.iter().filter(|class| !class.hidden).map(|class| &class.label)
    }

    pub(super) fn hide(&mut self, label: &Label) {
        self.classes.iter_mut().for_each(|class| class.hidden |= class.label == *label);
        self.packed.take();
    }

    /// Learns that `vectors` are of `label`, in about the same time however much is known.
    ///
    /// The label's own plane is fitted against the others' exemplars. Each nearby plane moves as little as
    /// keeps its own exemplars in and the new vectors out, and so keeps what it learned from data
    /// that is no longer at hand.
    pub fn teach(&mut self, label: &Label, vectors: &[Compact]) {
        let Some(first) = vectors.first() else { return };
        self.packed.take();
        // A hidden class of this name is replaced: the user's object need not be anything like it.
        self.classes.retain(|class| !(class.hidden && class.label == *label));
        let known = self.classes.iter().position(|class| class.label == *label);
        let blank = || Class {
            label: label.clone(),
            hidden: false,
            taught: true,
            plane: Hyperplane::zero(first.values().len()),
            exemplars: Arc::default(),
        };
        let mut taught = known.map_or_else(blank, |index| self.classes.remove(index));

        let plain: Vec<Vec<f32>> = vectors.iter().map(Compact::to_vec).collect();
        let (mut near, distant) = nearest(&mut self.classes, &plain);
        near.par_iter_mut().for_each(|class| {
            let worst = vectors.iter().map(|vector| class.plane.margin(vector)).fold(f32::MIN, f32::max);
            if worst > 0.0 {
                class.exemplars = Arc::new(
                    class
                        .exemplars
                        .iter()
                        .filter(|exemplar| plain.iter().all(|new| exemplar.dot(new) < SAME_VIEW))
                        .cloned()
                        .collect(),
                );
            }
            if worst > SOLVER.tolerance - 1.0 && !class.hidden {
                let examples: Vec<_> = marked(&class.exemplars, true).chain(marked(vectors, false)).collect();
                class.plane = SOLVER.fit(&examples, class.plane.clone());
            }
        });

        let distant: Vec<_> = distant.iter().flat_map(|class| marked(&class.exemplars, false)).collect();
        let others = near.iter().flat_map(|class| marked(&class.exemplars, false));
        let others = others.chain(distant.sample(&mut crate::random::seeded(0), DISTANT_EXEMPLARS).copied());
        let examples: Vec<_> = marked(vectors, true).chain(marked(&taught.exemplars, true)).chain(others).collect();
        taught.plane = SOLVER.fit(&examples, taught.plane);
        let added = condense(vectors, NEW_EXEMPLARS);
        let kept = condense(taught.exemplars.iter(), MAX_EXEMPLARS - added.len());
        taught.exemplars = Arc::new(kept.into_iter().chain(added).collect());
        self.classes.push(taught);
    }

    /// Does now what the first classification would otherwise have to.
    pub fn prepare(&self) {
        self.packed();
        self.classes.par_iter().filter(|class| !class.hidden).for_each(|class| _ = class.exemplars.inverse());
    }

    /// For each vector, the visible classes with the greatest margins, and what speaks for each.
    /// `palette` is where a vector describes colour.
    pub fn candidates(&self, vectors: &[Vec<f32>], palette: Range<usize>) -> Vec<Vec<(&Class, Evidence)>> {
        let (visible, packed) = self.packed();
        let (Some(first), false) = (vectors.first(), visible.is_empty()) else {
            return vec![Vec::new(); vectors.len()];
        };
        let (panels, mut pairs) = (packed.panels(), Vec::new());
        let (rows, step) = simd::narrow(Rows::dense(&vectors.concat(), first.len()), &mut pairs);
        let mut margins = vec![[0.0; LANES]; vectors.len() * panels.count];
        simd::product(rows, panels.scaled(step), Finish::Linear, Target::rows(&mut margins, panels.count));
        let weigh = |(vector, margins): (&Vec<f32>, &mut [simd::Lanes])| {
            let margins = &mut margins.as_flattened_mut()[..visible.len()];
            let take_best = |_| {
                let best = simd::argmax(margins);
                (&self.classes[visible[best]], std::mem::replace(&mut margins[best], f32::MIN))
            };
            let best: Vec<(&Class, f32)> = (0..CANDIDATES.min(visible.len())).map(take_best).collect();
            let evidence = best.iter().enumerate().map(|(rank, &(class, margin))| {
                let rival = best.get(usize::from(rank == 0)).map_or(-1.0, |(_, margin)| margin.max(-1.0));
                let (likeness, color) = class.exemplars.likeness(vector, palette.clone());
                (class, Evidence { margin, rival, likeness, color })
            });
            evidence.collect()
        };
        vectors.par_iter().zip(margins.par_chunks_mut(panels.count)).map(weigh).collect()
    }

    /// For each vector, its likeliest labels, best first.
    pub fn classify(&self, vectors: &[Vec<f32>], palette: Range<usize>) -> Vec<Vec<Hypothesis>> {
        let rank = |candidates: Vec<(&Class, Evidence)>| {
            let odds = |(class, evidence): &(&Class, Evidence)| {
                if class.taught { Calibration::TAUGHT } else { self.calibration }.odds(evidence)
            };
            let scored = candidates.iter().zip(probabilities(candidates.iter().map(odds).collect()));
            let mut ranked: Vec<_> =
                scored.map(|((class, _), score)| Hypothesis { label: class.label.clone(), score }).collect();
            ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
            ranked
        };
        self.candidates(vectors, palette).into_iter().map(rank).collect()
    }

    fn packed(&self) -> &(Vec<usize>, Packed<Pair>) {
        self.packed.get_or_init(|| self.pack())
    }

    fn pack(&self) -> (Vec<usize>, Packed<Pair>) {
        let visible: Vec<usize> = (0..self.classes.len()).filter(|&index| !self.classes[index].hidden).collect();
        let planes: Vec<&Hyperplane> = visible.iter().map(|&index| &self.classes[index].plane).collect();
        let matrix = Array2::from_shape_fn(
            (planes.len(), planes.first().map_or(0, |plane| plane.weights.len())),
            |(class, dimension)| planes[class].weights[dimension],
        );
        let packed = Packed::new(matrix.t(), &planes.iter().map(|plane| plane.bias).collect::<Vec<_>>());
        (visible, packed)
    }
}

/// Divides classes into the neighbours of `vectors` and the rest, each in their own order.
fn nearest<'a>(classes: &'a mut [Class], vectors: &[Vec<f32>]) -> (Vec<&'a mut Class>, Vec<&'a mut Class>) {
    let sum: Array1<f32> = vectors.iter().fold(Array1::zeros(vectors[0].len()), |sum, vector| sum + aview1(vector));
    let mean = (sum / vectors.len() as f32).to_vec();
    let margin = |class: &Class| simd::dot(&class.plane.weights, &mean) + class.plane.bias;
    let mut margins: Vec<f32> = classes.iter().map(margin).collect();
    margins.sort_by(|a, b| b.total_cmp(a));
    let least = margins.get(NEIGHBOURS - 1).copied().unwrap_or(f32::MIN);
    classes.iter_mut().partition(|class| margin(class) >= least)
}

fn marked(vectors: &[Compact], positive: bool) -> impl Iterator<Item = (&Compact, bool)> {
    vectors.iter().map(move |vector| (vector, positive))
}
