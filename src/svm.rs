//! A linear support vector machine, trained by dual coordinate descent.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::compact::Compact;

const MAX_EPOCHS: usize = 1000;

/// Its margin is positive on the side of the class. A margin is not a probability.
#[derive(Clone, Debug, PartialEq)]
pub struct Hyperplane {
    pub weights: Vec<f32>,
    pub bias: f32,
}

impl Hyperplane {
    pub fn zero(dimensions: usize) -> Self {
        Self { weights: vec![0.0; dimensions], bias: 0.0 }
    }

    pub fn margin(&self, example: &Compact) -> f32 {
        example.dot(&self.weights) + self.bias
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Solver {
    /// The penalty C on a violated margin.
    pub cost: f32,
    /// Training stops when the projected gradients span less than this.
    pub tolerance: f32,
}

impl Solver {
    /// Solves `min ½‖w − w₀‖² + C Σ max(0, 1 − yᵢ w·xᵢ)²`, where `w₀` is `start`, `yᵢ` is +1 for an
    /// example marked `true` and −1 otherwise, and the bias is the weight of a constant feature of 1.
    /// From a zero start this is LIBLINEAR's `-s 1 -B 1`; from another it adapts an earlier solution.
    ///
    /// The dual has `w = w₀ + Σ αᵢ yᵢ xᵢ` with `α ≥ 0`, and the gradient `yᵢ w·xᵢ − 1 + αᵢ / 2C`. Each
    /// step minimises it exactly along one `αᵢ`; examples far outside the margin are set aside until
    /// the rest converge. See Hsieh et al., "A Dual Coordinate Descent Method for Large-scale Linear
    /// SVM", ICML 2008.
    pub fn fit(&self, examples: &[(&Compact, bool)], start: Hyperplane) -> Hyperplane {
        let (mut plane, mut rng) = (start, crate::random::seeded(0));
        let ridge = 0.5 / self.cost;
        // An example has unit length, and the constant feature adds 1.
        let curvature = 2.0 + ridge;
        let mut alphas = vec![0.0f32; examples.len()];
        let mut active: Vec<usize> = (0..examples.len()).collect();
        let mut set_aside_above = f32::INFINITY;
        for _ in 0..MAX_EPOCHS {
            let saw_all = active.len() == examples.len();
            let (mut lowest, mut highest) = (0.0f32, 0.0f32);
            active.shuffle(&mut rng);
            active.retain(|&i| {
                let (example, sign) = (examples[i].0, if examples[i].1 { 1.0 } else { -1.0 });
                let gradient = sign * plane.margin(example) - 1.0 + ridge * alphas[i];
                if alphas[i] == 0.0 && gradient >= 0.0 {
                    return gradient <= set_aside_above;
                }
                (lowest, highest) = (lowest.min(gradient), highest.max(gradient));
                let step = (-gradient / curvature).max(-alphas[i]);
                alphas[i] += step;
                example.add_to(&mut plane.weights, step * sign, 0);
                plane.bias += step * sign;
                true
            });
            set_aside_above = highest.max(self.tolerance);
            if highest - lowest <= self.tolerance {
                if saw_all {
                    break;
                }
                active = (0..examples.len()).collect();
            }
        }
        plane
    }

    /// A plane for each label against all the others, in the order of the labels.
    pub fn one_vs_rest<'a, L: Ord + Sync>(&self, examples: &[(&Compact, &'a L)]) -> Vec<(&'a L, Hyperplane)> {
        let labels: BTreeSet<&L> = examples.iter().map(|(_, label)| *label).collect();
        let train = |label| {
            let marked: Vec<_> = examples.iter().map(|&(vector, other)| (vector, other == label)).collect();
            (label, self.fit(&marked, Hyperplane::zero(marked[0].0.values().len())))
        };
        Vec::from_iter(labels).into_par_iter().with_max_len(1).map(train).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_primal_gradient_vanishes_at_the_solution_from_any_start() {
        let mut rng = crate::random::seeded(6);
        for cost in [0.1, 1.0, 10.0] {
            let mut vector = |shift: f32| (0..37).map(|_| rng.random_range(-1.0..1.0) + shift).collect::<Vec<f32>>();
            let start = Hyperplane { weights: vector(0.0), bias: 0.3 };
            let vectors: Vec<Compact> =
                (0..200).map(|i| Compact::new(&vector(if i % 4 == 0 { 0.2 } else { 0.0 }))).collect();
            let examples: Vec<_> = vectors.iter().enumerate().map(|(i, vector)| (vector, i % 4 == 0)).collect();
            let plane = Solver { cost, tolerance: 1e-4 }.fit(&examples, start.clone());

            let mut gradient: Vec<f32> = plane.weights.iter().zip(&start.weights).map(|(w, start)| w - start).collect();
            for (example, positive) in examples {
                let (x, y) = (example.to_vec(), if positive { 1.0 } else { -1.0 });
                let slack =
                    (1.0 - y * (x.iter().zip(&plane.weights).map(|(x, w)| x * w).sum::<f32>() + plane.bias)).max(0.0);
                gradient.iter_mut().zip(x).for_each(|(gradient, x)| *gradient -= 2.0 * cost * slack * y * x);
            }
            assert!(gradient.iter().all(|gradient| gradient.abs() < 0.01), "{gradient:?}");
        }
    }
}
