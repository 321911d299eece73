//! The learned rule that turns a cell's cues, and those around it, into three log-odds: that it is
//! part of an object, that it is where two objects meet, and that it is part of an arm.
//!
//! It is a U-Net of fourteen small convolutions; `training/segmenter.py` trains the same layers.

use std::sync::LazyLock;

use ndarray::s;
use rayon::prelude::*;

use super::cues::CUES;
use crate::image::Image;
use crate::simd::{self, Finish, LANES, Output, Packed, Pair, Rows, Target};
use crate::weights;

#[cfg(feature = "pretrained")]
const WEIGHTS: &[u8] = include_bytes!("../../models/segmenter.safetensors");
#[cfg(not(feature = "pretrained"))]
const WEIGHTS: &[u8] = include_bytes!("../../models/segmenter-simulated.safetensors");

/// A layer: the side of its window, and the earlier layer whose output is added to its input.
/// A window of 2 halves the resolution; an addition doubles it. A last layer with a window of 1 gives the odds.
const LAYERS: [(usize, Option<usize>); 13] = [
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
];

/// The input's sides are padded to a multiple of this, since they are halved four times.
const ALIGNMENT: usize = 16;

/// Values are in 16-bit fixed point, with this many steps to 1. That is twice as fast as floats.
pub(super) const UNIT: f32 = 256.0;

/// Cells of `channels` values, row by row, within a border of one zero cell.
#[derive(Default)]
pub(super) struct Tensor {
    width: usize,
    height: usize,
    channels: usize,
    data: Vec<i16>,
}

impl Tensor {
    fn reshape(&mut self, width: usize, height: usize, channels: usize) {
        if (self.width, self.height, self.channels) != (width, height, channels) {
            *self = Self { width, height, channels, data: vec![0; (width + 2) * (height + 2) * channels] };
        }
    }

    fn stride(&self) -> usize {
        (self.width + 2) * self.channels
    }

    pub fn row(&self, y: usize) -> &[i16] {
        &self.data[(y + 1) * self.stride() + self.channels..][..self.width * self.channels]
    }

    pub fn rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [i16]> {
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
                                *sum = std::array::from_fn(|lane| sum[lane].saturating_add(term[lane]));
                            }
                        }
                    }
                },
            );
        });
    }

    /// Row `y` of a convolution. A window of 2 moves by two cells, and the others by one.
    fn convolve_row<O: Output>(&self, y: usize, window: usize, weights: &Packed<Pair>, finish: Finish, row: &mut [O]) {
        let (step, first) = (if window == 2 { 2 } else { 1 }, usize::from(window != 3));
        let (panels, pairs, stride) = (weights.panels(), self.channels / 2, self.stride() / 2);
        let windows = Rows {
            data: &self.data.as_chunks().0[(y * step + first) * stride + first * pairs..],
            count: self.width / step,
            stride: step * pairs,
            pieces: window,
            piece_len: window * pairs,
            piece_stride: stride,
        };
        simd::product(windows, panels, finish, Target::rows(row.as_chunks_mut().0, panels.count));
    }

    fn convolve(&self, window: usize, weights: &Packed<Pair>, output: &mut Self) {
        let step = if window == 2 { 2 } else { 1 };
        output.reshape(self.width / step, self.height / step, weights.panels().count * LANES);
        let rows = output.rows_mut().enumerate().with_max_len(2);
        rows.for_each(|(y, row)| self.convolve_row(y, window, weights, Finish::Relu, row));
    }
}

/// Each layer's matrix has a row for each value of a window, then a row of biases.
fn load(bytes: &[u8]) -> Result<Vec<Packed<Pair>>, weights::Error> {
    let file = weights::Reader::unchecked(bytes)?;
    let layer = |index: usize| {
        file.matrix(&format!("layer{index}"))
            .map(|matrix| Packed::new(matrix.slice(s![..-1, ..]), &(&matrix.slice(s![-1, ..]) * UNIT).to_vec()))
    };
    (0..=LAYERS.len()).map(layer).collect()
}

static BUILT_IN: LazyLock<Vec<Packed<Pair>>> = LazyLock::new(|| load(WEIGHTS).expect("the built-in weights are whole"));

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
            input.convolve(window, &BUILT_IN[index], &mut rest[0]);
        }
        self.read_odds();
        &self.odds
    }

    /// The last layer works at half resolution and gives each kind of odds for 2 by 2 cells.
    fn read_odds(&mut self) {
        let (last, (width, height)) = (&self.outputs[LAYERS.len() - 1], self.size);
        let [object, contact, arm] = [&mut self.odds.object, &mut self.odds.contact, &mut self.odds.arm].map(|map| {
            map.reshape(width, height);
            map.pixels_mut().par_chunks_mut(2 * width)
        });
        let buffer = || vec![[0.0f32; LANES]; last.width];
        (object, contact, arm).into_par_iter().enumerate().for_each_init(buffer, |cells, (y, maps)| {
            last.convolve_row(y, 1, &BUILT_IN[LAYERS.len()], Finish::Linear, cells.as_flattened_mut());
            for (kind, rows) in <[_; 3]>::from(maps).into_iter().enumerate() {
                for (row, first) in rows.chunks_exact_mut(width).zip([4 * kind, 4 * kind + 2]) {
                    let (pairs, odd) = row.as_chunks_mut::<2>();
                    let pair = |cell: &[f32; LANES]| [cell[first] / UNIT, cell[first + 1] / UNIT];
                    pairs.iter_mut().zip(&*cells).for_each(|(place, cell)| *place = pair(cell));
                    odd.iter_mut().for_each(|place| *place = pair(&cells[pairs.len()])[0]);
                }
            }
        });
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
        input.reshape(14, 6, 6);
        for row in input.rows_mut().collect::<Vec<_>>() {
            row.fill_with(|| rng.random_range(-256..256));
        }
        let at = |x: usize, y: usize, channel: usize| {
            if x < 14 && y < 6 { f32::from(input.row(y)[6 * x + channel]) } else { 0.0 }
        };
        for (window, step, padding) in [(1, 1, 0), (2, 2, 0), (3, 1, 1)] {
            let weights =
                ndarray::Array2::from_shape_simple_fn((window * window * 6, LANES), || rng.random_range(-1.0..1.0f32));
            input.convolve(window, &Packed::new(weights.view(), &[100.0; LANES]), &mut output);
            for (y, x, out) in ndarray::indices((6 / step, 14 / step, LANES)) {
                let term = |(row, (v, u, channel)): (usize, (usize, usize, usize))| {
                    weights[[row, out]]
                        * at((x * step + u).wrapping_sub(padding), (y * step + v).wrapping_sub(padding), channel)
                };
                let expected =
                    100.0 + ndarray::indices((window, window, 6)).into_iter().enumerate().map(term).sum::<f32>();
                assert!((f32::from(output.row(y)[x * LANES + out]) - expected.max(0.0)).abs() < 0.7);
            }
        }
    }
}
