//! Feature vectors at a byte a value: how examples are kept for training and in a model.

use crate::simd::{self, vectorized};

/// A vector of unit length, or zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Compact {
    values: Vec<i8>,
    scale: f32,
}

impl Compact {
    /// Keeps the direction of `vector`.
    pub fn new(vector: &[f32]) -> Self {
        let step = vector.iter().fold(1e-20f32, |most, value| most.max(value.abs())) / 127.0;
        Self::from_values(vector.iter().map(|value| (value / step + 0.5f32.copysign(*value)) as i8).collect())
    }

    pub fn from_values(values: Vec<i8>) -> Self {
        let squares: u64 = values.iter().map(|&value| u64::from(value.unsigned_abs()).pow(2)).sum();
        Self { values, scale: (squares.max(1) as f32).sqrt().recip() }
    }

    /// The direction of these parts of the vector, joined.
    pub fn select(&self, parts: &[std::ops::Range<usize>]) -> Self {
        Self::from_values(parts.iter().map(|part| &self.values[part.clone()]).collect::<Vec<_>>().concat())
    }

    pub fn values(&self) -> &[i8] {
        &self.values
    }

    pub fn to_vec(&self) -> Vec<f32> {
        self.values.iter().map(|&value| f32::from(value) * self.scale).collect()
    }

    pub fn dot(&self, other: &[f32]) -> f32 {
        self.scale * simd::dot(&self.values, other)
    }

    /// Adds `factor` times this vector, from its element `start` on, to `sum`.
    pub fn add_to(&self, sum: &mut [f32], factor: f32, start: usize) {
        let factor = factor * self.scale;
        vectorized(
            #[inline(always)]
            || {
                sum.iter_mut()
                    .zip(&self.values[start..])
                    .for_each(move |(sum, &value)| *sum += factor * f32::from(value))
            },
        );
    }
}
