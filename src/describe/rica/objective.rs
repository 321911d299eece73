//! What a layer's filters minimise: equation 6 of the paper, for each patch, as matrix products.
//!
//! With filters `W` and features `q(x) = √(H(Wx)² + ε)`, where `H` sums neighbouring pairs, it is the mean of
//!
//! ```text
//! ‖x − WᵀWx‖²  +  γ Σ q(x)  +  η (‖q(x) − q(x₊)‖² − ‖q(x) − q(x₋)‖²)
//! ```
//!
//! where `x₊` is the patch's nearest neighbour in its own class, and `x₋` that in the others. Each filter is
//! held at one length, as in Le et al.'s RICA; otherwise sparsity shrinks half of them to nothing.

use std::cell::RefCell;

use argmin::core::{CostFunction, Error, Executor, Gradient, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::linear::normalize_rows;
use super::neighbours::Triple;

/// ε, which gives a feature a gradient at zero.
const SMOOTHING: f32 = 1e-5;
/// Patches in one product.
const BATCH: usize = 500;
/// Steps that L-BFGS remembers.
const MEMORY: usize = 8;

/// Energy pooling: the length of each pair of neighbouring responses.
pub(super) fn pool(responses: &Array2<f32>) -> Array2<f32> {
    let mut features = Array2::zeros((responses.nrows(), responses.ncols() / 2));
    for (features, responses) in features.rows_mut().into_iter().zip(responses.rows()) {
        let pairs = responses.to_slice().expect("a row is in one piece").as_chunks::<2>().0;
        let features = features.into_slice().expect("a row is in one piece");
        features.iter_mut().zip(pairs).for_each(|(feature, [a, b])| *feature = (a * a + b * b + SMOOTHING).sqrt());
    }
    features
}

#[derive(Clone, Copy)]
pub(super) struct Objective<'a> {
    /// A whitened patch in each row.
    pub patches: ArrayView2<'a, f32>,
    /// The mean of `xxᵀ`, which is all that reconstruction depends on.
    pub moments: ArrayView2<'a, f32>,
    pub triples: &'a [Triple],
    /// Of each filter.
    pub length: f32,
    /// γ and η.
    pub sparsity: f32,
    pub discrimination: f32,
}

impl Objective<'_> {
    fn filters(&self, directions: Array2<f32>) -> Array2<f32> {
        normalize_rows(directions, 1e-12) * self.length
    }

    /// The value for the filters along the rows of `directions`, and its gradient by those rows.
    fn evaluate(&self, directions: ArrayView2<f32>) -> (f32, Array2<f32>) {
        let filters = self.filters(directions.to_owned());
        let (value, gradient) = self.by_filters(filters.view());
        // Only the part across a filter turns it, and a longer row turns more slowly.
        let along = (&gradient * &filters).sum_axis(Axis(1)).insert_axis(Axis(1)) / self.length.powi(2);
        let lengths = directions.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1));
        (value, (gradient - filters * along) * (self.length / lengths))
    }

    fn by_filters(&self, filters: ArrayView2<f32>) -> (f32, Array2<f32>) {
        // With R = I − WᵀW and moments C, reconstruction is tr(RCR), and its gradient −2W(CR + RC).
        let residual = Array2::<f32>::eye(filters.ncols()) - filters.t().dot(&filters);
        let weighted = self.moments.dot(&residual);
        let reconstruction = ((&weighted * &residual).sum(), filters.dot(&(&weighted + &weighted.t())) * -2.0);
        // Summed in order, so that the result does not depend on the number of threads.
        let batches: Vec<_> = self.triples.par_chunks(BATCH).map(|batch| self.features_part(filters, batch)).collect();
        let share = (self.triples.len() as f32).recip();
        batches.into_iter().fold(reconstruction, |(value, mut gradient), (more, slope)| {
            gradient.scaled_add(share, &slope);
            (value + share * more, gradient)
        })
    }

    /// The sum of the terms that depend on the features, and its gradient.
    fn features_part(&self, filters: ArrayView2<f32>, batch: &[Triple]) -> (f32, Array2<f32>) {
        let (count, roles) = (batch.len(), if self.discrimination == 0.0 { 1 } else { 3 });
        let rows: Vec<usize> = (0..roles).flat_map(|role| batch.iter().map(move |triple| triple[role])).collect();
        let patches = self.patches.select(Axis(0), &rows);
        let mut responses = patches.dot(&filters.t());
        let features = pool(&responses);
        let own = features.slice(s![..count, ..]);
        // The derivative by each feature, of the patches and of their neighbours.
        let (mut value, mut slopes) = (self.sparsity * own.sum(), Array2::<f32>::zeros(features.dim()));
        slopes.slice_mut(s![..count, ..]).fill(self.sparsity);
        for (role, weight) in (1..roles).zip([self.discrimination, -self.discrimination]) {
            let neighbours = s![role * count..(role + 1) * count, ..];
            let gap = &own - &features.slice(neighbours);
            value += weight * gap.pow2().sum();
            slopes.slice_mut(s![..count, ..]).scaled_add(2.0 * weight, &gap);
            slopes.slice_mut(neighbours).scaled_add(-2.0 * weight, &gap);
        }
        // A feature's derivative by either of its responses is that response over the feature.
        slopes /= &features;
        for first in 0..2 {
            responses.slice_mut(s![.., first..;2]).zip_mut_with(&slopes, |response, slope| *response *= slope);
        }
        (value, responses.t().dot(&patches))
    }

    /// The best filters that L-BFGS finds from `start`, within so many evaluations.
    pub fn minimize(&self, start: Array2<f32>, evaluations: usize) -> Array2<f32> {
        let start = self.filters(start);
        let problem =
            Problem { objective: *self, last: RefCell::new(Evaluation { left: evaluations, ..Evaluation::default() }) };
        let run = Executor::new(problem, LBFGS::new(MoreThuenteLineSearch::new(), MEMORY))
            .configure(|state| state.param(start.iter().copied().collect::<Vec<f32>>()).max_iters(evaluations as u64))
            .run();
        let best =
            run.ok().and_then(|run| Array2::from_shape_vec(start.dim(), run.state.get_best_param()?.clone()).ok());
        self.filters(best.unwrap_or(start))
    }
}

#[derive(Default)]
struct Evaluation {
    at: Vec<f32>,
    value: f32,
    gradient: Vec<f32>,
    left: usize,
}

/// The optimiser asks for the value and the gradient apart, and they come of the same products.
struct Problem<'a> {
    objective: Objective<'a>,
    last: RefCell<Evaluation>,
}

impl Problem<'_> {
    fn at(&self, point: &[f32]) -> Result<std::cell::RefMut<'_, Evaluation>, Error> {
        let (mut last, width) = (self.last.borrow_mut(), self.objective.patches.ncols());
        if last.at != point {
            let left = last.left.checked_sub(1).ok_or_else(|| Error::msg("no evaluation is left"))?;
            let (value, gradient) =
                self.objective.evaluate(ArrayView2::from_shape((point.len() / width, width), point)?);
            *last = Evaluation { at: point.to_vec(), value, gradient: gradient.iter().copied().collect(), left };
        }
        Ok(last)
    }
}

impl CostFunction for Problem<'_> {
    type Param = Vec<f32>;
    type Output = f32;

    fn cost(&self, point: &Vec<f32>) -> Result<f32, Error> {
        Ok(self.at(point)?.value)
    }
}

impl Gradient for Problem<'_> {
    type Param = Vec<f32>;
    type Gradient = Vec<f32>;

    fn gradient(&self, point: &Vec<f32>) -> Result<Vec<f32>, Error> {
        Ok(self.at(point)?.gradient.clone())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;
    use rand::RngExt;

    use super::*;

    /// Equation 6, patch by patch, in double precision.
    fn naive(objective: &Objective, directions: &Array2<f64>) -> f64 {
        let filters =
            directions / directions.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1)) * f64::from(objective.length);
        let patch = |row: usize| objective.patches.row(row).mapv(f64::from);
        let features = |row: usize| -> Array1<f64> {
            let responses = filters.dot(&patch(row)).to_vec();
            responses.chunks(2).map(|pair| (pair[0].powi(2) + pair[1].powi(2) + f64::from(SMOOTHING)).sqrt()).collect()
        };
        let term = |&[own, positive, negative]: &Triple| {
            let distance = |other: usize| (features(own) - features(other)).pow2().sum();
            (patch(own) - filters.t().dot(&filters.dot(&patch(own)))).pow2().sum()
                + f64::from(objective.sparsity) * features(own).sum()
                + f64::from(objective.discrimination) * (distance(positive) - distance(negative))
        };
        objective.triples.iter().map(term).sum::<f64>() / objective.triples.len() as f64
    }

    #[test]
    fn the_value_is_equation_6_and_the_gradient_is_its_numerical_one() {
        let mut rng = crate::random::seeded(21);
        let patches = Array2::from_shape_simple_fn((BATCH + 30, 5), || rng.random_range(-1.0..1.0f32));
        let moments = patches.t().dot(&patches) / patches.nrows() as f32;
        let mut any = || rng.random_range(0..patches.nrows());
        let triples: Vec<Triple> = (0..patches.nrows()).map(|own| [own, any(), any()]).collect();
        for (sparsity, discrimination) in [(0.0, 0.0), (0.7, 0.0), (0.7, 10.0)] {
            let objective = Objective {
                patches: patches.view(),
                moments: moments.view(),
                triples: &triples,
                length: 0.7,
                sparsity,
                discrimination,
            };
            let filters = Array2::from_shape_simple_fn((6, 5), || rng.random_range(-0.7..0.7f32));
            let ((value, gradient), exact) = (objective.evaluate(filters.view()), filters.mapv(f64::from));
            assert!((f64::from(value) - naive(&objective, &exact)).abs() < 1e-3);
            for (index, &slope) in gradient.indexed_iter() {
                let [below, above] = [-1e-5, 1e-5].map(|step| {
                    let mut moved = exact.clone();
                    moved[index] += step;
                    naive(&objective, &moved)
                });
                assert!((f64::from(slope) - (above - below) / 2e-5).abs() < 1e-3, "at {index:?}");
            }
            let best = objective.minimize(filters, 200);
            assert!(objective.evaluate(best.view()).1.abs().sum() < 0.05 * gradient.abs().sum());
        }
    }
}
