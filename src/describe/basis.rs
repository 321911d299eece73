//! Kernel principal components of a set of basis vectors, and of Kronecker products of such sets.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis};

/// Position kernels are sampled on a grid with this many points a side.
pub(super) const GRID: usize = 5;

/// `count` points from 0 to 1, as a column.
pub(super) fn line(count: usize) -> Array2<f32> {
    let points = if count == 1 { Array1::from_elem(1, 0.5) } else { Array1::linspace(0.0, 1.0, count) };
    points.insert_axis(Axis(1))
}

pub(super) fn squared_distances(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    let [a_squared, b_squared] = [a.pow2(), b.pow2()].map(|squares| squares.sum_axis(Axis(1)));
    (a.dot(&b.t()) * -2.0 + a_squared.insert_axis(Axis(1)) + b_squared).mapv_into(|distance| distance.max(0.0))
}

/// `exp(−γ‖a − b‖²)` between the rows of two matrices.
pub(super) fn kernel(a: ArrayView2<f32>, b: ArrayView2<f32>, gamma: f32) -> Array2<f32> {
    // The floor keeps subnormal numbers, which are slow, out of the eigensolver.
    squared_distances(a, b).mapv_into(|distance| (-gamma * distance).max(-30.0).exp())
}

/// The eigenvalues of a kernel matrix, greatest first, and its unit eigenvectors as columns.
pub(super) struct Components {
    pub values: Vec<f32>,
    pub vectors: Array2<f32>,
}

impl Components {
    pub fn of(basis: ArrayView2<f32>, gamma: f32) -> Self {
        Self::of_matrix(kernel(basis, basis, gamma).view())
    }

    /// Of any positive semi-definite matrix.
    pub fn of_matrix(gram: ArrayView2<f32>) -> Self {
        let size = gram.nrows();
        let eigen = DMatrix::from_fn(size, size, |row, column| f64::from(gram[[row, column]])).symmetric_eigen();
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        Self {
            values: order.iter().map(|&index| eigen.eigenvalues[index].max(0.0) as f32).collect(),
            vectors: Array2::from_shape_fn((size, size), |(row, column)| {
                eigen.eigenvectors[(row, order[column])] as f32
            }),
        }
    }
}

/// The eigenvalues of a Kronecker product, greatest first, each with its index in every factor.
///
/// The eigenvectors of `A ⊗ B` are the products of those of `A` and `B` (equation 9 of the paper),
/// so the joint kernel matrix is never formed.
pub(super) fn kronecker(factors: [&[f32]; 3]) -> Vec<(f32, [usize; 3])> {
    let [a, b, c] = factors;
    let mut products: Vec<_> = ndarray::indices((a.len(), b.len(), c.len()))
        .into_iter()
        .map(|(i, j, k)| (a[i] * (b[j] * c[k]), [i, j, k]))
        .collect();
    products.sort_by(|a, b| b.0.total_cmp(&a.0));
    products
}

/// How many components of `factor` a selection uses.
pub(super) fn used(selection: &[[usize; 3]], factor: usize) -> usize {
    selection.iter().map(|indices| indices[factor] + 1).max().unwrap_or(0)
}
