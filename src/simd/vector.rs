//! Loops over one or two vectors.

use std::slice::ChunksExactMut;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{LANES, LEVEL, Pair, Rows};

/// The inner product of two slices of one length.
pub fn dot<T: Copy + Into<f32>>(a: &[T], b: &[f32]) -> f32 {
    dispatch!(*LEVEL, simd => dot_with(simd, a, b))
}

#[inline(always)]
fn dot_with<S: Simd, T: Copy + Into<f32>>(simd: S, a: &[T], b: &[f32]) -> f32 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let (mut sum, mut other) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        let a = f32x16::from_fn(simd, |lane| a[lane].into());
        // Two sums in turn hide the latency of the addition.
        (sum, other) = (other, a.mul_add(f32x16::load_array_ref(simd, b), sum));
    }
    (sum + other).reduce_sum() + a_tail.iter().zip(b_tail).map(|(&a, b)| a.into() * b).sum::<f32>()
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

/// The shares of [`split`] in every bin of a short histogram.
#[inline]
pub fn tent<const BINS: usize>(place: f32) -> [f32; BINS] {
    std::array::from_fn(|bin| (1.0 - (place - bin as f32).abs()).max(0.0))
}

/// Scales `vector` to unit length, unless it is zero.
pub fn normalize(vector: &mut [f32]) {
    let scale = dot(vector, vector).sqrt().max(1e-12).recip();
    vector.iter_mut().for_each(|value| *value *= scale);
}

/// Rounds a number within the range of the result, in a form that vectorises.
#[inline(always)]
pub fn to_fixed(value: f32) -> i16 {
    (value + 12_582_912.0).to_bits() as i16
}

/// Rounds rows of one piece to fixed point, in `pairs`. Also returns the value of one step.
///
/// No row is then longer than 2¹⁵ steps, so its product with another such cannot overflow.
pub fn narrow<'a>(rows: Rows, pairs: &'a mut Vec<Pair>) -> (Rows<'a, Pair>, f32) {
    let (width, rows) =
        (rows.piece_len.div_ceil(2), rows.data.chunks_exact(rows.stride).map(|row| &row[..rows.piece_len]));
    pairs.clear();
    pairs.resize(rows.len() * width, [0; 2]);
    let step = dispatch!(*LEVEL, simd => narrow_with(simd, rows, pairs.chunks_exact_mut(width)));
    (Rows::dense(pairs, width), step)
}

#[inline(always)]
fn narrow_with<'a, S: Simd>(
    simd: S,
    rows: impl Iterator<Item = &'a [f32]> + Clone,
    targets: ChunksExactMut<Pair>,
) -> f32 {
    let mut longest = 1e-20f32;
    for row in rows.clone() {
        longest = longest.max(dot_with(simd, row, row));
    }
    let scale = 32_700.0 / longest.sqrt();
    for (row, pairs) in rows.zip(targets) {
        for (fixed, value) in pairs.as_flattened_mut().iter_mut().zip(row) {
            *fixed = to_fixed(value * scale);
        }
    }
    scale.recip()
}
