//! Turns margins into probabilities, with room for "none of these".
//!
//! A margin says which known class fits best, but not whether any fits; the likeness to a class's
//! exemplars does. Each candidate gets log-odds that are linear in its evidence, against 0 for an
//! unknown object, and a softmax makes probabilities of them.

use nalgebra::{Matrix5, Vector5};
use serde::{Deserialize, Serialize};

/// What speaks for one class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub margin: f32,
    /// The greatest margin of any other class.
    pub rival: f32,
    /// How much of the vector the class's exemplars explain, and how well they match its colours.
    pub likeness: f32,
    pub color: f32,
}

impl Evidence {
    fn and(&self, constant: f32) -> Vector5<f32> {
        Vector5::new(self.margin, self.rival, self.likeness, self.color, constant)
    }
}

/// A view that training did not see: its candidates, and which of them is right, if any.
pub struct Trial {
    pub candidates: Vec<Evidence>,
    pub truth: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The log-odds for a unit of each kind of evidence.
    pub weights: Evidence,
    pub offset: f32,
}

/// About what cross-validation finds on real tabletop objects.
impl Default for Calibration {
    fn default() -> Self {
        Self { weights: Evidence { margin: 0.6, rival: -1.3, likeness: 12.0, color: 3.5 }, offset: -11.2 }
    }
}

impl Calibration {
    /// For classes that were taught, whose lessons are too few to fit anything on. It was fitted by
    /// cross-validation on real objects that were taught one by one.
    pub const TAUGHT: Self =
        Self { weights: Evidence { margin: 1.8, rival: -0.5, likeness: 12.0, color: 3.3 }, offset: -12.0 };

    fn coefficients(&self) -> Vector5<f32> {
        self.weights.and(self.offset)
    }

    pub(super) fn odds(&self, evidence: &Evidence) -> f32 {
        self.coefficients().dot(&evidence.and(1.0)).min(40.0).exp()
    }

    pub fn scores(&self, candidates: &[Evidence]) -> Vec<f32> {
        probabilities(candidates.iter().map(|candidate| self.odds(candidate)).collect())
    }

    /// Maximises the trials' likelihood by Newton's method, under a Gaussian prior on the default
    /// that decides where trials are few or too easy.
    pub fn fit(trials: &[Trial]) -> Self {
        const PRIOR: f32 = 1.0;
        let mut fitted = Self::default();
        for _ in 0..40 {
            let mut gradient = (fitted.coefficients() - Self::default().coefficients()) * PRIOR;
            let mut hessian = Matrix5::identity() * PRIOR;
            for trial in trials {
                let weighted = || {
                    trial.candidates.iter().map(|candidate| candidate.and(1.0)).zip(fitted.scores(&trial.candidates))
                };
                let mean: Vector5<f32> = weighted().map(|(inputs, score)| inputs * score).sum();
                gradient += mean - trial.truth.map_or(Vector5::zeros(), |truth| trial.candidates[truth].and(1.0));
                hessian += weighted().map(|(inputs, score)| inputs * inputs.transpose() * score).sum::<Matrix5<f32>>()
                    - mean * mean.transpose();
            }
            let Some(step) = hessian.lu().solve(&gradient) else { break };
            let next = fitted.coefficients() - step.cap_magnitude(1.0);
            fitted = Self {
                weights: Evidence { margin: next[0], rival: next[1], likeness: next[2], color: next[3] },
                offset: next[4],
            };
        }
        fitted
    }
}

/// The probability of each candidate. What is left of 1 is that of an unknown object.
pub(super) fn probabilities(odds: Vec<f32>) -> Vec<f32> {
    let total = 1.0 + odds.iter().sum::<f32>();
    odds.into_iter().map(|odds| odds / total).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn recovers_the_rule_that_drew_the_outcomes() {
        let (truth, mut rng) = (
            Calibration { weights: Evidence { margin: 2.5, rival: -1.0, likeness: 7.0, color: 3.0 }, offset: -7.0 },
            crate::random::seeded(8),
        );
        let mut trial = || {
            let candidates: Vec<_> = (0..3)
                .map(|_| Evidence {
                    margin: rng.random_range(-1.5..1.0),
                    rival: rng.random_range(-1.0..0.0),
                    likeness: rng.random(),
                    color: rng.random(),
                })
                .collect();
            let mut chance: f32 = rng.random();
            let drawn = truth.scores(&candidates).into_iter().position(|score| {
                chance -= score;
                chance < 0.0
            });
            Trial { candidates, truth: drawn }
        };
        let fitted = Calibration::fit(&(0..8000).map(|_| trial()).collect::<Vec<_>>());
        assert!((fitted.coefficients() - truth.coefficients()).norm() < 0.6, "{fitted:?}");
    }
}
