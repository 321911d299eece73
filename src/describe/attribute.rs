//! What the first layer sees in a pixel: an attribute, coded in bytes, and a weight.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use ndarray::{Array2, Axis};

use super::Kind;
use super::basis::{Components, kernel, kronecker, line};
use super::canvas::Canvas;
use crate::image::Image;
use crate::simd::vectorized;

/// The size, in metres, at which area-normalised depth reaches the end of its range.
const LARGEST_SIZE: f32 = 0.5;

/// A picture of attributes. Colour has three codes a pixel; the others use only the first.
#[derive(Default)]
pub(super) struct Pixels {
    pub codes: [Vec<u8>; 3],
    pub weights: Image<f32>,
    padded: Vec<f32>,
}

/// An attribute's kernel.
pub(super) struct AttributeKernel {
    /// The attribute that each of the 256 codes stands for.
    pub values: Array2<f32>,
    pub basis: Array2<f32>,
    pub gamma: f32,
    /// How many codes a pixel has. The kernel is the product of theirs.
    pub factors: usize,
    /// Added to a patch's sum of squared weights, so that a blank patch's noise stays small.
    pub epsilon: f32,
}

impl AttributeKernel {
    pub fn of(kind: Kind) -> Self {
        let circle = |count: usize| {
            Array2::from_shape_fn((count, 2), |(i, axis)| {
                (TAU * i as f32 / count as f32 - FRAC_PI_2 * axis as f32).cos()
            })
        };
        let patterns = || Array2::from_shape_fn((256, 8), |(pattern, bit)| (pattern >> bit & 1) as f32);
        match kind {
            Kind::Gradient | Kind::DepthGradient => {
                Self { values: circle(256), basis: circle(25), gamma: 5.0, factors: 1, epsilon: 0.8 }
            }
            Kind::Shape | Kind::DepthShape => {
                Self { values: patterns(), basis: patterns(), gamma: 1.0, factors: 1, epsilon: 0.2 }
            }
            Kind::Color => Self { values: line(256), basis: line(5), gamma: 4.0, factors: 3, epsilon: 1.0 },
            _ => Self { values: line(256), basis: line(25), gamma: 30.0, factors: 1, epsilon: 1.0 },
        }
    }

    /// The eigenvalues of the first `count` kernel principal components, and a table of each code's
    /// factor in them: 256 rows for each of a pixel's codes.
    pub fn components(&self, count: usize) -> (Vec<f32>, Array2<f32>) {
        let single = Components::of(self.basis.view(), self.gamma);
        let projected = kernel(self.values.view(), self.basis.view(), self.gamma).dot(&single.vectors);
        let mut joint =
            kronecker(std::array::from_fn(|factor| if factor < self.factors { &single.values[..] } else { &[1.0] }));
        joint.truncate(count);
        let mut table = Array2::zeros((0, joint.len()));
        for factor in 0..self.factors {
            let columns: Vec<usize> = joint.iter().map(|(_, indices)| indices[factor]).collect();
            table.append(Axis(0), projected.select(Axis(1), &columns).view()).expect("the widths agree");
        }
        (joint.into_iter().map(|(value, _)| value).collect(), table)
    }
}

/// Rounds a number from 0 to 2²² and keeps its low byte, in a form that vectorises.
#[inline(always)]
fn low_byte(value: f32) -> u8 {
    (value + 8_388_608.0).to_bits() as u8
}

/// The angle of `(x, y)` in 256ths of a turn, to within a quarter of one before rounding.
#[inline(always)]
fn angle_code(x: f32, y: f32) -> u8 {
    let steep = y.abs() > x.abs();
    let ratio = if steep { x.abs() / y.abs() } else { y.abs() / (x.abs() + 1e-20) };
    let angle = ratio * (PI / 4.0 + 0.273 * (1.0 - ratio));
    let angle = if steep { FRAC_PI_2 - angle } else { angle };
    let angle = if x < 0.0 { PI - angle } else { angle };
    low_byte(256.0 + angle.copysign(y) * (256.0 / TAU))
}

impl Pixels {
    pub fn read(&mut self, kind: Kind, canvas: &Canvas) {
        let (width, height) = canvas.cover.size();
        self.weights.reshape(width, height);
        self.codes.iter_mut().for_each(|codes| codes.resize(width * height, 0));
        match kind {
            Kind::Gradient => self.read_windows(&canvas.grey, gradient),
            Kind::DepthGradient => self.read_windows(&canvas.relief, gradient),
            Kind::Shape => self.read_windows(&canvas.grey, binary_pattern),
            Kind::DepthShape => self.read_windows(&canvas.relief, binary_pattern),
            Kind::Color => {
                self.weights.pixels_mut().copy_from_slice(canvas.cover.pixels());
                for (codes, channel) in self.codes.iter_mut().zip(&canvas.color) {
                    codes.iter_mut().zip(channel.pixels()).for_each(|(code, value)| *code = low_byte(255.0 * value));
                }
            }
            _ => {
                self.weights.pixels_mut().copy_from_slice(canvas.cover.pixels());
                let scale = canvas.angular_size / LARGEST_SIZE;
                self.codes[0]
                    .iter_mut()
                    .zip(canvas.depth.pixels())
                    .for_each(|(code, depth)| *code = low_byte(255.0 * (depth * scale).clamp(0.0, 1.0).sqrt()));
            }
        }
    }

    /// Applies `attribute` to the 3 by 3 window around each pixel. The border extends outwards.
    fn read_windows(&mut self, picture: &Image<f32>, attribute: impl Fn([f32; 9]) -> (u8, f32)) {
        let (width, height) = picture.size();
        self.padded.clear();
        for y in 0..height + 2 {
            let row = picture.row(y.clamp(1, height) - 1);
            self.padded.push(row[0]);
            self.padded.extend_from_slice(row);
            self.padded.push(row[width - 1]);
        }
        vectorized(
            #[inline(always)]
            || {
                for (y, codes) in self.codes[0].chunks_exact_mut(width).enumerate() {
                    let (codes, weights) = (&mut codes[..width], &mut self.weights.row_mut(y)[..width]);
                    let shifted = |i: usize| &self.padded[(y + i / 3) * (width + 2) + i % 3..][..width];
                    let w = [
                        shifted(0),
                        shifted(1),
                        shifted(2),
                        shifted(3),
                        shifted(4),
                        shifted(5),
                        shifted(6),
                        shifted(7),
                        shifted(8),
                    ];
                    for x in 0..width {
                        (codes[x], weights[x]) = attribute([
                            w[0][x], w[1][x], w[2][x], w[3][x], w[4][x], w[5][x], w[6][x], w[7][x], w[8][x],
                        ]);
                    }
                }
            },
        );
    }
}

/// The orientation and magnitude of the gradient, by the mask `[-1, 0, 1]`.
#[inline(always)]
fn gradient(window: [f32; 9]) -> (u8, f32) {
    let (x, y) = (window[5] - window[3], window[7] - window[1]);
    (angle_code(x, y), (x * x + y * y).sqrt())
}

/// Which neighbours are at least as bright as the centre, and the window's standard deviation.
#[inline(always)]
fn binary_pattern(window: [f32; 9]) -> (u8, f32) {
    let (mut pattern, mut sum, mut squares) = (0u32, 0.0, 0.0);
    for bit in 0..8 {
        let difference = window[bit + bit / 4] - window[4];
        pattern |= u32::from(difference >= 0.0) << bit;
        sum += difference;
        squares += difference * difference;
    }
    (pattern as u8, ((squares - sum * sum * (1.0 / 9.0)) * (1.0 / 9.0)).abs().sqrt())
}
