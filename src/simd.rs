//! The inner loops, written once and dispatched at run time over AVX-512, AVX2, SSE and NEON.
//!
//! One matrix product serves the convolutions, the pooling, the kernels and the classifier.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::ArrayView2;

/// Columns in a panel, the unit in which products read their right side and write their result.
pub const LANES: usize = 16;

/// One row of a panel.
pub type Lanes = [f32; LANES];

static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

/// Runs `work` compiled for the widest instruction set of this processor.
///
/// Only inlined code is affected, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(*LEVEL, _simd => work())
}

/// The left side of a product. A row may be gathered from evenly spaced pieces, so that a
/// convolution reads its windows in place.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub data: &'a [f32],
    pub count: usize,
    pub stride: usize,
    pub pieces: usize,
    pub piece_len: usize,
    pub piece_stride: usize,
}

impl<'a> Rows<'a> {
    /// A row-major matrix with `width` columns.
    pub fn dense(data: &'a [f32], width: usize) -> Self {
        Self::padded(data, width, width)
    }

    /// The first `width` columns of a row-major matrix with `stride` columns.
    pub fn padded(data: &'a [f32], width: usize, stride: usize) -> Self {
        Self { data, count: data.len() / stride, stride, pieces: 1, piece_len: width, piece_stride: 0 }
    }
}

/// The right side of a product: `count` panels of [`LANES`] columns, `stride` rows apart.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    pub data: &'a [Lanes],
    pub count: usize,
    pub stride: usize,
    /// Added to every row of the result; empty for none.
    pub bias: &'a [Lanes],
}

/// Where a product writes. By the choice of strides the result is row-major, or is itself the
/// [`Panels`] of the next product.
pub struct Target<'a> {
    data: &'a mut [Lanes],
    row_stride: usize,
    panel_stride: usize,
}

impl<'a> Target<'a> {
    /// Row-major, with `panels` panels in a row.
    pub fn rows(data: &'a mut [Lanes], panels: usize) -> Self {
        Self { data, row_stride: panels, panel_stride: 1 }
    }

    /// Panel after panel, each of `rows` rows.
    pub fn panels(data: &'a mut [Lanes], rows: usize) -> Self {
        Self { data, row_stride: 1, panel_stride: rows }
    }
}

/// What a product applies to each element of its result.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Linear,
    Relu,
    /// `2^min(x, 0)`, the last step of a Gaussian kernel.
    Exp2,
}

/// A matrix and a bias, laid out once for many products.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    data: Vec<Lanes>,
    bias: Vec<Lanes>,
    rows: usize,
}

impl Packed {
    /// Packs `matrix`, padding its columns with zeros. Missing elements of `bias` are zero.
    pub fn new(matrix: ArrayView2<f32>, bias: &[f32]) -> Self {
        let (rows, panels) = (matrix.nrows(), matrix.ncols().div_ceil(LANES));
        let mut packed = Self { data: vec![[0.0; LANES]; rows * panels], bias: vec![[0.0; LANES]; panels], rows };
        for (c, column) in matrix.columns().into_iter().enumerate() {
            for (lanes, &value) in packed.data[c / LANES * rows..].iter_mut().zip(column) {
                lanes[c % LANES] = value;
            }
        }
        packed.bias.as_flattened_mut()[..bias.len()].copy_from_slice(bias);
        packed
    }

    pub fn panels(&self) -> Panels<'_> {
        Panels { data: &self.data, count: self.bias.len(), stride: self.rows, bias: &self.bias }
    }
}

/// `target = finish(rows × panels + bias)`.
pub fn product(rows: Rows, panels: Panels, finish: Finish, mut target: Target) {
    dispatch!(*LEVEL, simd => product_with(simd, rows, panels, finish, &mut target));
}

#[inline(always)]
fn product_with<S: Simd>(simd: S, rows: Rows, panels: Panels, finish: Finish, target: &mut Target) {
    for panel in 0..panels.count {
        // Six rows of sixteen sums fill twelve of AVX2's sixteen registers.
        for first in (0..rows.count).step_by(6) {
            if rows.count - first > 3 {
                tile::<S, 6>(simd, rows, first, panels, panel, finish, target);
            } else {
                tile::<S, 3>(simd, rows, first, panels, panel, finish, target);
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const R: usize>(
    simd: S,
    rows: Rows,
    first: usize,
    panels: Panels,
    panel: usize,
    finish: Finish,
    target: &mut Target,
) {
    let len = rows.piece_len;
    let bias = panels.bias.get(panel).unwrap_or(&[0.0; LANES]);
    let mut sums = [f32x16::load_array_ref(simd, bias); R];
    for piece in 0..rows.pieces {
        let right = &panels.data[panel * panels.stride + piece * len..][..len];
        let mut left = [&rows.data[..len]; R];
        for (r, row) in left.iter_mut().enumerate() {
            // A tile that overhangs the matrix repeats its last row.
            *row = &rows.data[(first + r).min(rows.count - 1) * rows.stride + piece * rows.piece_stride..][..len];
        }
        for k in 0..len {
            let weights = f32x16::load_array_ref(simd, &right[k]);
            for r in 0..R {
                sums[r] = weights.mul_add(left[r][k], sums[r]);
            }
        }
    }
    for (r, sum) in sums.into_iter().enumerate() {
        if first + r < rows.count {
            let value = match finish {
                Finish::Linear => sum,
                Finish::Relu => sum.max(0.0),
                Finish::Exp2 => exp2(simd, sum),
            };
            value.store_array(&mut target.data[(first + r) * target.row_stride + panel * target.panel_stride]);
        }
    }
}

/// `2^x` for `x <= 0`, to a relative error of 1e-5. It bottoms out well above the subnormal
/// numbers, which are slow to multiply.
#[inline(always)]
fn exp2<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    // Adding this leaves the nearest integer, plus the exponent's bias, in the low mantissa bits.
    const ROUND: f32 = 12_582_912.0 + 127.0;
    let x = x.max(-60.0).min(0.0);
    let shifted = x + ROUND;
    let fraction = x - (shifted - ROUND);
    let mut series = f32x16::splat(simd, 0.001_333_36);
    for coefficient in [0.009_618_13, 0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0] {
        series = series.mul_add(fraction, coefficient);
    }
    series * f32x16::from_bits(shifted.to_bits() << 23)
}

/// The inner product of two slices of one length.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    dispatch!(*LEVEL, simd => dot_with(simd, a, b))
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let (mut sum, mut other) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        // Two sums in turn hide the latency of the addition.
        (sum, other) = (other, f32x16::load_array_ref(simd, a).mul_add(f32x16::load_array_ref(simd, b), sum));
    }
    (sum + other).to_array().iter().sum::<f32>() + a_tail.iter().zip(b_tail).map(|(a, b)| a * b).sum::<f32>()
}

/// The index of the greatest value, the first one among equals.
pub fn argmax(values: &[f32]) -> usize {
    let greater = |a: f32, b: f32| if b > a { b } else { a };
    let (chunks, tail) = values.as_chunks::<LANES>();
    let lanes = chunks
        .iter()
        .fold([f32::MIN; LANES], |most, chunk| std::array::from_fn(|lane| greater(most[lane], chunk[lane])));
    let most = lanes.iter().chain(tail).copied().fold(f32::MIN, greater);
    values.iter().position(|&value| value == most).unwrap_or(0)
}

/// The two bins of a histogram around a place from 0 to `bins - 1`, with their shares.
#[inline]
pub fn split(place: f32, bins: usize) -> [(usize, f32); 2] {
    let low = (place as u32 as usize).min(bins - 2);
    let share = (place - low as f32).min(1.0);
    [(low, 1.0 - share), (low + 1, share)]
}

/// Scales `vector` to unit length, unless it is zero.
pub fn normalize(vector: &mut [f32]) {
    let scale = dot(vector, vector).sqrt().max(1e-12).recip();
    vector.iter_mut().for_each(|value| *value *= scale);
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::RngExt;

    use super::*;

    #[test]
    fn products_of_any_shape_match_the_definition() {
        let mut rng = crate::random::seeded(1);
        for _ in 0..100 {
            let [m, k, n] = [(); 3].map(|()| rng.random_range(1..40));
            let a = Array2::from_shape_simple_fn((m, k), || rng.random_range(-1.0..1.0f32));
            let b = Array2::from_shape_simple_fn((k, n), || rng.random_range(-1.0..1.0f32));
            let packed = Packed::new(b.view(), &vec![-2.0; n]);
            let panels = packed.panels();
            let mut result = vec![[0.0; LANES]; m * panels.count];
            for finish in [Finish::Linear, Finish::Relu, Finish::Exp2] {
                product(Rows::dense(a.as_slice().unwrap(), k), panels, finish, Target::rows(&mut result, panels.count));
                for (i, j) in ndarray::indices((m, n)) {
                    let sum = (0..k).map(|t| a[[i, t]] * b[[t, j]]).sum::<f32>() - 2.0;
                    let expected = match finish {
                        Finish::Linear => sum,
                        Finish::Relu => sum.max(0.0),
                        Finish::Exp2 => sum.min(0.0).exp2(),
                    };
                    assert!((result[i * panels.count + j / LANES][j % LANES] - expected).abs() < 2e-5);
                }
            }
            let column = b.column(0).to_vec();
            assert!((dot(a.row(0).as_slice().unwrap(), &column) - a.row(0).dot(&b.column(0))).abs() < 1e-5);
        }
    }
}
