//! The learned rule that turns a cell's cues, and those around it, into three log-odds: that it is
//! part of an object, that it is where two objects meet, and that it is part of an arm.
//!
//! It is a U-Net of fourteen small convolutions; `training/segmenter.py` trains the same layers.

use std::sync::LazyLock;

use ndarray::s;
use rayon::prelude::*;

use super::cues::CUES;
use crate::image::Image;
use crate::simd::{self, Finish, LANES, Packed, Rows, Target};
use crate::weights;

#[cfg(feature = "pretrained")]
const WEIGHTS: &[u8] = include_bytes!("../../models/segmenter.safetensors");
#[cfg(not(feature = "pretrained"))]
const WEIGHTS: &[u8] = include_bytes!("../../models/segmenter-simulated.safetensors");

/// A layer: the side of its window, and the earlier layer whose output is added to its input.
/// A window of 2 halves the resolution; an addition doubles it.
const LAYERS: [(usize, Option<usize>); 14] = [
    (2, None),
    (3, None),
    (2, None),
    (3, None),
    (2, None),
    (3, None),
    (3, None),
    (2, None),
    (3, None),
    (3, None),
    (3, Some(6)),
    (3, Some(3)),
    (3, Some(1)),
    (1, None),
];

/// The input's sides are padded to a multiple of this, since they are halved four times.
const ALIGNMENT: usize = 16;

/// Cells of `channels` values, row by row, within a border of one zero cell.
#[derive(Default)]
pub(super) struct Tensor {
    width: usize,
    height: usize,
    channels: usize,
    data: Vec<f32>,
}

impl Tensor {
    fn reshape(&mut self, width: usize, height: usize, channels: usize) {
        if (self.width, self.height, self.channels) != (width, height, channels) {
            *self = Self { width, height, channels, data: vec![0.0; (width + 2) * (height + 2) * channels] };
        }
    }

    fn stride(&self) -> usize {
        (self.width + 2) * self.channels
    }

    pub fn row(&self, y: usize) -> &[f32] {
        &self.data[(y + 1) * self.stride() + self.channels..][..self.width * self.channels]
    }

    pub fn rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [f32]> {
        let (stride, inner) = (self.stride(), self.channels..(self.width + 1) * self.channels);
        self.data[stride..].par_chunks_mut(stride).take(self.height).map(move |row| &mut row[inner.clone()])
    }

    /// Adds a tensor of half the resolution.
    fn add_enlarged(&mut self, coarse: &Self) {
        let channels = self.channels;
        self.rows_mut().enumerate().with_min_len(16).for_each(|(y, row)| {
            simd::vectorized(
                #[inline(always)]
                || {
                    for (pair, term) in row.chunks_exact_mut(2 * channels).zip(coarse.row(y / 2).chunks_exact(channels))
                    {
                        let (left, right) = pair.split_at_mut(channels);
                        for half in [left, right] {
                            for (sum, term) in
                                half.as_chunks_mut::<LANES>().0.iter_mut().zip(term.as_chunks::<LANES>().0)
                            {
                                *sum = std::array::from_fn(|lane| sum[lane] + term[lane]);
                            }
                        }
                    }
                },
            );
        });
    }

    fn convolve(&self, window: usize, weights: &Packed, finish: Finish, output: &mut Self) {
        let (step, first) = (if window == 2 { 2 } else { 1 }, usize::from(window != 3));
        let (panels, count) = (weights.panels(), self.width / step);
        output.reshape(count, self.height / step, panels.count * LANES);
        output.rows_mut().enumerate().with_min_len(2).for_each(|(y, row)| {
            let data = &self.data[(y * step + first) * self.stride() + first * self.channels..];
            let windows = Rows {
                data,
                count,
                stride: step * self.channels,
                pieces: window,
                piece_len: window * self.channels,
                piece_stride: self.stride(),
            };
            simd::product(windows, panels, finish, Target::rows(row.as_chunks_mut().0, panels.count));
        });
    }
}

/// Each layer's matrix has a row for each value of a window, then a row of biases.
fn load(bytes: &[u8]) -> Result<Vec<Packed>, weights::Error> {
    let file = weights::Reader::unchecked(bytes)?;
    let layer = |index: usize| {
        file.matrix(&format!("layer{index}"))
            .map(|matrix| Packed::new(matrix.slice(s![..-1, ..]), &matrix.slice(s![-1, ..]).to_vec()))
    };
    (0..LAYERS.len()).map(layer).collect()
}

static BUILT_IN: LazyLock<Vec<Packed>> = LazyLock::new(|| load(WEIGHTS).expect("the built-in weights are whole"));

/// Log-odds for each cell.
#[derive(Default)]
pub(super) struct Odds {
    pub object: Image<f32>,
    pub contact: Image<f32>,
    pub arm: Image<f32>,
}

/// The network's buffers, kept from frame to frame.
#[derive(Default)]
pub(super) struct Network {
    size: (usize, usize),
    input: Tensor,
    outputs: [Tensor; LAYERS.len()],
    odds: Odds,
}

impl Network {
    /// Where to write the cues of a grid of `size`.
    pub fn input(&mut self, size: (usize, usize)) -> &mut Tensor {
        if self.size != size {
            (self.size, self.input) = (size, Tensor::default());
            self.input.reshape(size.0.next_multiple_of(ALIGNMENT), size.1.next_multiple_of(ALIGNMENT), CUES);
        }
        &mut self.input
    }

    pub fn run(&mut self) -> &Odds {
        for (index, &(window, skip)) in LAYERS.iter().enumerate() {
            let (done, rest) = self.outputs.split_at_mut(index);
            let input = match (done.split_last_mut(), skip) {
                (None, _) => &self.input,
                (Some((last, _)), None) => &*last,
                (Some((last, earlier)), Some(skip)) => {
                    earlier[skip].add_enlarged(last);
                    &earlier[skip]
                }
            };
            input.convolve(
                window,
                &BUILT_IN[index],
                if window == 1 { Finish::Linear } else { Finish::Relu },
                &mut rest[0],
            );
        }
        // The last layer works at half resolution and gives each kind of odds for 2 by 2 cells.
        let last = &self.outputs[LAYERS.len() - 1];
        [&mut self.odds.object, &mut self.odds.contact, &mut self.odds.arm].into_par_iter().enumerate().for_each(
            |(kind, map)| {
                map.reshape(self.size.0, self.size.1);
                for y in 0..self.size.1 {
                    let (first, cells) = (4 * kind + 2 * (y % 2), last.row(y / 2).as_chunks::<LANES>().0);
                    let (pairs, odd) = map.row_mut(y).as_chunks_mut::<2>();
                    pairs.iter_mut().zip(cells).for_each(|(pair, cell)| *pair = [cell[first], cell[first + 1]]);
                    odd.iter_mut().for_each(|last| *last = cells[pairs.len()][first]);
                }
            },
        );
        &self.odds
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn a_convolution_is_the_sum_over_its_window() {
        let mut rng = crate::random::seeded(17);
        let (mut input, mut output) = (Tensor::default(), Tensor::default());
        input.reshape(14, 6, 5);
        for row in input.rows_mut().collect::<Vec<_>>() {
            row.fill_with(|| rng.random_range(-1.0..1.0));
        }
        let at = |x: usize, y: usize, channel: usize| if x < 14 && y < 6 { input.row(y)[5 * x + channel] } else { 0.0 };
        for (window, step, padding) in [(1, 1, 0), (2, 2, 0), (3, 1, 1)] {
            let weights =
                ndarray::Array2::from_shape_simple_fn((window * window * 5, LANES), || rng.random_range(-1.0..1.0f32));
            input.convolve(window, &Packed::new(weights.view(), &[0.5; LANES]), Finish::Linear, &mut output);
            for (y, x, out) in ndarray::indices((6 / step, 14 / step, LANES)) {
                let term = |(row, (v, u, channel)): (usize, (usize, usize, usize))| {
                    weights[[row, out]]
                        * at((x * step + u).wrapping_sub(padding), (y * step + v).wrapping_sub(padding), channel)
                };
                let expected =
                    0.5 + ndarray::indices((window, window, 5)).into_iter().enumerate().map(term).sum::<f32>();
                assert!((output.row(y)[x * LANES + out] - expected).abs() < 1e-4);
            }
        }
    }
}
