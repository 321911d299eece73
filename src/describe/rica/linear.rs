//! Affine maps of rows, and the principal components that most of them are made of.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;

use crate::describe::basis::Components;
use crate::simd::{self, Finish, LANES, Packed, Pair, Rows, Target};
use crate::weights::{self, rounded};

/// `x ↦ xM + b`, in fixed point.
#[derive(Clone)]
pub(super) struct Linear {
    /// `M`, with `b` as its last row.
    pub matrix: Array2<f32>,
    packed: Packed<Pair>,
}

impl Linear {
    /// `x ↦ (x − centre) M`.
    pub fn new(matrix: Array2<f32>, centre: &Array1<f32>) -> Self {
        let mut matrix = matrix.mapv_into(rounded);
        matrix.push_row((-centre.dot(&matrix)).mapv(rounded).view()).expect("the widths agree");
        Self::assemble(matrix)
    }

    pub fn assemble(matrix: Array2<f32>) -> Self {
        Self { packed: Packed::new(matrix.slice(s![..-1, ..]), &matrix.slice(s![-1, ..]).to_vec()), matrix }
    }

    pub fn read(
        file: &weights::Reader,
        name: &str,
        inputs: usize,
        outputs: Option<usize>,
    ) -> Result<Self, weights::Error> {
        file.shaped(name, Some(inputs + 1), outputs).map(Self::assemble)
    }

    pub fn outputs(&self) -> usize {
        self.matrix.ncols()
    }

    pub fn apply(&self, inputs: ArrayView2<f32>, finish: Finish) -> Array2<f32> {
        let (inputs, mut pairs) = (inputs.as_standard_layout(), Vec::new());
        let rows = Rows::dense(inputs.as_slice().expect("the layout is standard"), inputs.ncols());
        let (rows, step) = simd::narrow(rows, &mut pairs);
        self.apply_fixed(rows, step, finish)
    }

    /// Takes rows in fixed point, and the value of their step.
    pub fn apply_fixed(&self, rows: Rows<Pair>, step: f32, finish: Finish) -> Array2<f32> {
        let panels = self.packed.panels().scaled(step);
        let mut result = Array2::zeros((rows.count, panels.count * LANES));
        let lanes = result.as_slice_mut().expect("the layout is standard").as_chunks_mut().0;
        simd::product(rows, panels, finish, Target::rows(lanes, panels.count));
        result.slice_move(s![.., ..self.outputs()])
    }
}

/// Divides each row by `√(‖row‖² + softening)`: to unit length, unless it is faint.
pub(super) fn normalize_rows(mut rows: Array2<f32>, softening: f32) -> Array2<f32> {
    for mut row in rows.rows_mut() {
        let scale = (row.dot(&row) + softening).sqrt().recip();
        row *= scale;
    }
    rows
}

/// The mean of `(x − centre)(x − centre)ᵀ` over the rows.
pub(super) fn moments(rows: ArrayView2<f32>, centre: &Array1<f32>) -> Array2<f32> {
    let product = |part: ArrayView2<f32>| {
        let centred = &part - centre;
        centred.t().dot(&centred)
    };
    // Summed in order, so that the result does not depend on the number of threads.
    let parts: Vec<_> = rows.axis_chunks_iter(Axis(0), rows.nrows().div_ceil(8)).into_par_iter().map(product).collect();
    parts.into_iter().fold(Array2::zeros((centre.len(), centre.len())), |sum, part| sum + part) / rows.nrows() as f32
}

/// The leading principal components of some rows.
pub(super) struct Principal {
    pub mean: Array1<f32>,
    pub variances: Array1<f32>,
    /// A column for each.
    pub axes: Array2<f32>,
}

impl Principal {
    /// At most `count`, by subspace iteration.
    pub fn of(rows: ArrayView2<f32>, count: usize) -> Self {
        let mean = rows.mean_axis(Axis(0)).expect("there is a row");
        let (covariance, size, mut rng) = (moments(rows, &mean), rows.ncols(), crate::random::seeded(0));
        // Some to spare make the last ones converge.
        let mut span = Array2::from_shape_simple_fn((size, size.min(count + 32)), || rng.random::<f32>() - 0.5);
        for _ in 0..4 {
            let image = covariance.dot(&span);
            let basis = DMatrix::from_fn(size, span.ncols(), |row, column| image[[row, column]]).qr().q();
            span = Array2::from_shape_fn(span.dim(), |index| basis[index]);
        }
        let (within, count) = (Components::of_matrix(span.t().dot(&covariance.dot(&span)).view()), count.min(size));
        Self {
            mean,
            variances: within.values[..count].to_vec().into(),
            axes: span.dot(&within.vectors.slice(s![.., ..count])),
        }
    }

    /// What whitens each component. `damping` times the mean variance is added to each, so that
    /// the faint ones, which are mostly noise, stay faint. The result has a mean squared length of 1.
    pub fn whitening(&self, damping: f32) -> Array1<f32> {
        let floor = damping * self.variances.mean().unwrap_or(0.0) + 1e-6;
        let scales = self.variances.mapv(|variance| (variance + floor).sqrt().recip());
        &scales / (scales.pow2().dot(&self.variances) + 1e-2).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn principal_components_are_the_covariances_leading_eigenvectors() {
        let mut rng = crate::random::seeded(23);
        let mut random = |shape| Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0f32));
        let rows = (random((400, 90)) * Array1::from_shape_fn(90, |axis| 0.93f32.powi(axis as i32)))
            .dot(&random((90, 90)))
            + 3.0;
        let (principal, centred) = (Principal::of(rows.view(), 10), &rows - rows.mean_axis(Axis(0)).unwrap());
        let exact = Components::of_matrix((centred.t().dot(&centred) / 400.0).view());
        for component in 0..10 {
            assert!((principal.variances[component] / exact.values[component] - 1.0).abs() < 1e-3);
            assert!(principal.axes.column(component).dot(&exact.vectors.column(component)).abs() > 0.999);
        }
        let white =
            Linear::new(&principal.axes * principal.whitening(0.0), &principal.mean).apply(rows.view(), Finish::Linear);
        assert!((white.t().dot(&white) / 40.0 - Array2::<f32>::eye(10)).iter().all(|error| error.abs() < 0.01));
    }
}
