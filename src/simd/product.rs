//! The one matrix product that serves the convolutions, the pooling, the kernels and the classifier.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i16x32, i32x16, prelude::*};
use ndarray::ArrayView2;

use super::{LANES, LEVEL, Lanes, narrow};

/// Rows that meet every panel before the next are read, so that they stay in the cache.
const BAND: usize = 120;

/// Two neighbouring terms of a sum in 16-bit fixed point, which take the room and the time of one float.
pub type Pair = [i16; 2];

/// What a product's two sides are made of.
pub trait Term: Copy + Default {
    type Sum<S: Simd>: Copy;

    /// Converts rows of `width` values. Also returns the value of one step.
    fn convert(values: Vec<f32>, width: usize) -> (Vec<Self>, f32);
    fn zero<S: Simd>(simd: S) -> Self::Sum<S>;
    fn add_product<S: Simd>(simd: S, sum: Self::Sum<S>, left: Self, right: &[Self; LANES]) -> Self::Sum<S>;
    fn to_float<S: Simd>(sum: Self::Sum<S>) -> f32x16<S>;
}

impl Term for f32 {
    type Sum<S: Simd> = f32x16<S>;

    fn convert(values: Vec<f32>, _: usize) -> (Vec<Self>, f32) {
        (values, 1.0)
    }

    #[inline(always)]
    fn zero<S: Simd>(simd: S) -> f32x16<S> {
        f32x16::splat(simd, 0.0)
    }

    #[inline(always)]
    fn add_product<S: Simd>(simd: S, sum: f32x16<S>, left: f32, right: &Lanes) -> f32x16<S> {
        f32x16::load_array_ref(simd, right).mul_add(left, sum)
    }

    #[inline(always)]
    fn to_float<S: Simd>(sum: f32x16<S>) -> f32x16<S> {
        sum
    }
}

impl Term for Pair {
    type Sum<S: Simd> = i32x16<S>;

    fn convert(values: Vec<f32>, width: usize) -> (Vec<Self>, f32) {
        let mut pairs = Vec::new();
        let step = narrow(Rows::dense(&values, width), &mut pairs).1;
        (pairs, step)
    }

    #[inline(always)]
    fn zero<S: Simd>(simd: S) -> i32x16<S> {
        i32x16::splat(simd, 0)
    }

    #[inline(always)]
    fn add_product<S: Simd>(simd: S, sum: i32x16<S>, left: Pair, right: &[Pair; LANES]) -> i32x16<S> {
        let left: i16x32<S> = i32x16::splat(simd, bytemuck::cast(left)).bitcast();
        sum + i16x32::load_array_ref(simd, bytemuck::cast_ref(right)).pairwise_dot_product(left)
    }

    #[inline(always)]
    fn to_float<S: Simd>(sum: i32x16<S>) -> f32x16<S> {
        sum.to_float()
    }
}

/// What a product's result is made of.
pub trait Output: Copy {
    fn store<S: Simd>(value: f32x16<S>, place: &mut [Self; LANES]);
}

impl Output for f32 {
    #[inline(always)]
    fn store<S: Simd>(value: f32x16<S>, place: &mut Lanes) {
        value.store_array(place);
    }
}

/// Rounds what is not negative, and saturates.
impl Output for i16 {
    #[inline(always)]
    fn store<S: Simd>(value: f32x16<S>, place: &mut [i16; LANES]) {
        let (low, high) = (value + 0.5).to_int::<i32x16<S>>().split();
        low.saturating_narrow(high).store_array(place);
    }
}

/// The left side of a product. A row may be gathered from evenly spaced pieces, so that a
/// convolution reads its windows in place.
#[derive(Clone, Copy)]
pub struct Rows<'a, T = f32> {
    pub data: &'a [T],
    pub count: usize,
    pub stride: usize,
    pub pieces: usize,
    pub piece_len: usize,
    pub piece_stride: usize,
}

impl<'a, T> Rows<'a, T> {
    /// A row-major matrix with `width` columns.
    pub fn dense(data: &'a [T], width: usize) -> Self {
        Self::padded(data, width, width)
    }

    /// The first `width` columns of a row-major matrix with `stride` columns.
    pub fn padded(data: &'a [T], width: usize, stride: usize) -> Self {
        Self { data, count: data.len() / stride, stride, pieces: 1, piece_len: width, piece_stride: 0 }
    }
}

/// The right side of a product: `count` panels of [`LANES`] columns, `stride` rows apart.
#[derive(Clone, Copy)]
pub struct Panels<'a, T = f32> {
    pub data: &'a [[T; LANES]],
    pub count: usize,
    pub stride: usize,
    /// What each sum is multiplied by.
    pub scale: f32,
    /// Then added to every row of the result; empty for none.
    pub bias: &'a [Lanes],
}

impl<'a, T> Panels<'a, T> {
    pub fn new(data: &'a [[T; LANES]], count: usize, stride: usize) -> Self {
        Self { data, count, stride, scale: 1.0, bias: &[] }
    }

    pub fn scaled(self, factor: f32) -> Self {
        Self { scale: self.scale * factor, ..self }
    }
}

/// Where a product writes. By the choice of strides the result is row-major, or is itself the
/// [`Panels`] of the next product.
pub struct Target<'a, O = f32> {
    pub data: &'a mut [[O; LANES]],
    pub row_stride: usize,
    pub panel_stride: usize,
}

impl<'a, O> Target<'a, O> {
    /// Row-major, with `panels` panels in a row.
    pub fn rows(data: &'a mut [[O; LANES]], panels: usize) -> Self {
        Self { data, row_stride: panels, panel_stride: 1 }
    }

    /// Panel after panel, each of `rows` rows.
    pub fn panels(data: &'a mut [[O; LANES]], rows: usize) -> Self {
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
pub struct Packed<T = f32> {
    data: Vec<[T; LANES]>,
    bias: Vec<Lanes>,
    rows: usize,
    step: f32,
}

impl<T: Term> Packed<T> {
    /// Packs `matrix`, padding its columns with zeros. Missing elements of `bias` are zero.
    pub fn new(matrix: ArrayView2<f32>, bias: &[f32]) -> Self {
        let columns = matrix.t().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
        let (columns, step) = T::convert(columns, matrix.nrows().max(1));
        let (rows, panels) = (columns.len() / matrix.ncols().max(1), matrix.ncols().div_ceil(LANES));
        let mut packed =
            Self { data: vec![[T::default(); LANES]; rows * panels], bias: vec![[0.0; LANES]; panels], rows, step };
        for (c, column) in columns.chunks_exact(rows.max(1)).enumerate() {
            packed.data[c / LANES * rows..].iter_mut().zip(column).for_each(|(lanes, &term)| lanes[c % LANES] = term);
        }
        packed.bias.as_flattened_mut()[..bias.len()].copy_from_slice(bias);
        packed
    }

    pub fn panels(&self) -> Panels<'_, T> {
        Panels { data: &self.data, count: self.bias.len(), stride: self.rows, scale: self.step, bias: &self.bias }
    }
}

/// `target = finish(scale · rows × panels + bias)`.
pub fn product<T: Term, O: Output>(rows: Rows<T>, panels: Panels<T>, finish: Finish, mut target: Target<O>) {
    if rows.count == 0 || panels.count == 0 {
        return;
    }
    // In 128 bits, so that no size can wrap around and pass.
    let last = |count: usize, stride: usize| count.saturating_sub(1) as u128 * stride as u128;
    let terms = rows.pieces as u128 * rows.piece_len as u128;
    let left = last(rows.count, rows.stride) + last(rows.pieces, rows.piece_stride) + rows.piece_len as u128;
    assert!(left <= rows.data.len() as u128, "the rows reach past their data");
    assert!(last(panels.count, panels.stride) + terms <= panels.data.len() as u128, "the panels reach past their data");
    dispatch!(*LEVEL, simd => product_with(simd, rows, panels, finish, &mut target));
}

#[inline(always)]
fn product_with<S: Simd, T: Term, O: Output>(
    simd: S,
    rows: Rows<T>,
    panels: Panels<T>,
    finish: Finish,
    target: &mut Target<O>,
) {
    let mut first = 0;
    while first < rows.count {
        // Five rows of sixteen sums leave AVX2 the registers for both operands and their product.
        let rest = first..rows.count.min(first + BAND);
        first += match rest.len() {
            1 => band::<S, T, O, 1>(simd, rows, rest, panels, finish, target),
            2 => band::<S, T, O, 2>(simd, rows, rest, panels, finish, target),
            3 => band::<S, T, O, 3>(simd, rows, rest, panels, finish, target),
            4 => band::<S, T, O, 4>(simd, rows, rest, panels, finish, target),
            _ => band::<S, T, O, 5>(simd, rows, rest, panels, finish, target),
        };
    }
}

/// Computes as many of `range`'s rows as make whole tiles of `R`, and returns how many that is.
#[inline(always)]
fn band<S: Simd, T: Term, O: Output, const R: usize>(
    simd: S,
    rows: Rows<T>,
    range: Range<usize>,
    panels: Panels<T>,
    finish: Finish,
    target: &mut Target<O>,
) -> usize {
    let Target { data: result, row_stride, panel_stride } = target;
    let (result, row_stride, panel_stride) = (&mut **result, *row_stride, *panel_stride);
    for panel in 0..panels.count {
        let bias = panels.bias.get(panel).unwrap_or(&[0.0; LANES]);
        for tile in 0..range.len() / R {
            let (first, mut sums) = (range.start + tile * R, [T::zero(simd); R]);
            for piece in 0..rows.pieces {
                let left = first * rows.stride + piece * rows.piece_stride;
                let right = panel * panels.stride + piece * rows.piece_len;
                for k in 0..rows.piece_len {
                    // SAFETY: `product` checked the last term of the last row, and of the last panel. A
                    // check for each piece would cost as much as a short piece does.
                    let right = unsafe { panels.data.get_unchecked(right + k) };
                    for (r, sum) in sums.iter_mut().enumerate() {
                        // SAFETY: as above.
                        let left = unsafe { *rows.data.get_unchecked(left + r * rows.stride + k) };
                        *sum = T::add_product(simd, *sum, left, right);
                    }
                }
            }
            let mut values = [f32x16::load_array_ref(simd, bias); R];
            for (value, sum) in values.iter_mut().zip(sums) {
                *value = T::to_float(sum).mul_add(panels.scale, *value);
            }
            match finish {
                Finish::Linear => {}
                Finish::Relu => {
                    for value in &mut values {
                        *value = value.max(0.0)
                    }
                }
                Finish::Exp2 => {
                    for value in &mut values {
                        *value = exp2(simd, *value)
                    }
                }
            }
            for (r, value) in values.into_iter().enumerate() {
                O::store(value, &mut result[(first + r) * row_stride + panel * panel_stride]);
            }
        }
    }
    range.len() / R * R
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

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::RngExt;

    use super::*;

    fn check<T: Term>(tolerance: f32) {
        let mut rng = crate::random::seeded(1);
        for _ in 0..100 {
            let [m, k, n] = [150, 40, 40].map(|most| rng.random_range(1..most));
            let a = Array2::from_shape_simple_fn((m, k), || rng.random_range(-1.0..1.0f32));
            let b = Array2::from_shape_simple_fn((k, n), || rng.random_range(-1.0..1.0f32));
            let (packed, (left, step)) =
                (Packed::<T>::new(b.view(), &vec![-2.0; n]), T::convert(a.iter().copied().collect(), k));
            let (rows, panels) = (Rows::dense(&left, left.len() / m), packed.panels().scaled(step));
            let (mut result, mut fixed) =
                (vec![[0.0f32; LANES]; m * panels.count], vec![[0i16; LANES]; m * panels.count]);
            for finish in [Finish::Linear, Finish::Relu, Finish::Exp2] {
                product(rows, panels, finish, Target::rows(&mut result, panels.count));
                product(rows, panels, finish, Target::rows(&mut fixed, panels.count));
                for (i, j) in ndarray::indices((m, n)) {
                    let sum = (0..k).map(|t| a[[i, t]] * b[[t, j]]).sum::<f32>() - 2.0;
                    let expected = match finish {
                        Finish::Linear => sum,
                        Finish::Relu => sum.max(0.0),
                        Finish::Exp2 => sum.min(0.0).exp2(),
                    };
                    let place = i * panels.count * LANES + j;
                    assert!((result.as_flattened()[place] - expected).abs() < tolerance);
                    assert!(expected < 0.0 || (f32::from(fixed.as_flattened()[place]) - expected).abs() < 0.501);
                }
            }
            let column = b.column(0).to_vec();
            assert!(
                (crate::simd::dot(a.row(0).as_slice().unwrap(), &column) - a.row(0).dot(&b.column(0))).abs() < 1e-5
            );
        }
    }

    #[test]
    fn products_of_any_shape_match_the_definition() {
        check::<f32>(2e-5);
    }

    #[test]
    fn products_in_fixed_point_match_it_to_three_decimals() {
        check::<Pair>(1e-3);
    }
}
