//! A bag of words over a spatial pyramid.
//!
//! Each local feature is shared out softly among the words, and a cell keeps each word's greatest share.

use std::f32::consts::LOG2_E;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut2, Axis, s};

use super::linear::{Linear, Principal, normalize_rows};
use crate::simd::{Finish, vectorized};
use crate::weights;

/// Features are compared with words in this many principal components.
const DIMENSIONS: usize = 128;
const DAMPING: f32 = 2.0;
/// A word's share is proportional to the exponential of this times its cosine.
const SHARPNESS: f32 = 24.0;
const KMEANS_ITERATIONS: usize = 8;

#[derive(Clone)]
pub(super) struct Bag {
    reduction: Linear,
    /// Gives the base-2 logarithm of each word's share, but for a constant.
    words: Linear,
}

/// The cells of a pyramid whose levels have 1, 2, 4… cells a side.
pub(super) fn cells(levels: usize) -> usize {
    (0..levels).map(|level| 1 << (2 * level)).sum()
}

impl Bag {
    pub fn learn(sample: ArrayView2<f32>, words: usize, seed: u64) -> Self {
        let principal = Principal::of(sample, DIMENSIONS.min(sample.ncols() / 2));
        let reduction = Linear::new(&principal.axes * principal.whitening(DAMPING), &principal.mean);
        let points = normalize_rows(reduction.apply(sample, Finish::Linear), 1e-9);
        let centres = crate::kmeans::cluster(points.view(), words, KMEANS_ITERATIONS, &mut crate::random::seeded(seed));
        let mut matrix = Array2::ones((points.ncols() + 1, centres.nrows())) * -1.0;
        matrix.slice_mut(s![..-1, ..]).assign(&normalize_rows(centres, 1e-9).t());
        Self {
            reduction,
            words: Linear::assemble(matrix.mapv(|value: f32| weights::rounded(value * SHARPNESS * LOG2_E))),
        }
    }

    pub fn words(&self) -> usize {
        self.words.outputs()
    }

    /// Raises `pyramid`, which has a row for each cell, to the shares in a map of features.
    pub fn add(&self, map: ArrayView3<f32>, levels: usize, mut pyramid: ArrayViewMut2<f32>) {
        let ((height, width, _), side) = (map.dim(), 1 << (levels - 1));
        // A place on the border of two cells is in both, so that no cell of a small map is empty.
        let holding = |place: usize, count: usize| place * side / count..((place + 1) * side).div_ceil(count);
        let mut finest = Array3::<f32>::zeros((side, side, self.words()));
        for (y, features) in map.outer_iter().enumerate() {
            let points = normalize_rows(self.reduction.apply(features, Finish::Linear), 1e-9);
            for (x, odds) in self.words.apply(points.view(), Finish::Exp2).rows().into_iter().enumerate() {
                let (scale, odds) = (odds.sum().recip(), odds.to_slice().expect("a row is in one piece"));
                for (row, column) in
                    holding(y, height).flat_map(|row| holding(x, width).map(move |column| (row, column)))
                {
                    let cell = finest.slice_mut(s![row, column, ..]).into_slice().expect("a cell is in one piece");
                    vectorized(
                        #[inline(always)]
                        || cell.iter_mut().zip(odds).for_each(move |(most, odds)| *most = most.max(odds * scale)),
                    );
                }
            }
        }
        for (level, row, column) in ndarray::indices((levels, side, side)) {
            let coarser = levels - 1 - level;
            let mut cell =
                pyramid.index_axis_mut(Axis(0), cells(level) + (row >> coarser << level) + (column >> coarser));
            cell.zip_mut_with(&finest.slice(s![row, column, ..]), |most, share| *most = most.max(*share));
        }
    }

    pub fn write(&self, name: &str, file: &mut weights::Writer) {
        file.matrix(format!("{name}.reduction"), self.reduction.matrix.view());
        file.matrix(format!("{name}.words"), self.words.matrix.view());
    }

    pub fn read(inputs: usize, name: &str, file: &weights::Reader) -> Result<Self, weights::Error> {
        let reduction = Linear::read(file, &format!("{name}.reduction"), inputs, None)?;
        Ok(Self { words: Linear::read(file, &format!("{name}.words"), reduction.outputs(), None)?, reduction })
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn a_cell_holds_each_words_greatest_share_within_it() {
        let mut rng = crate::random::seeded(24);
        let map = Array3::from_shape_simple_fn((8, 12, 10), || rng.random::<f32>());
        let bag = Bag::learn(map.to_shape((96, 10)).unwrap().view(), 7, 0);
        let mut pyramid = Array2::zeros((cells(3), 7));
        bag.add(map.view(), 3, pyramid.view_mut());
        let affine = |linear: &Linear, row: ndarray::ArrayView1<f32>| -> ndarray::Array1<f32> {
            row.dot(&linear.matrix.slice(s![..-1, ..])) + linear.matrix.slice(s![-1, ..])
        };
        let share = |y: usize, x: usize, word: usize| {
            let point: ndarray::Array1<f32> = affine(&bag.reduction, map.slice(s![y, x, ..]));
            let odds = affine(&bag.words, (&point / point.dot(&point).sqrt()).view()).mapv(f32::exp2);
            odds[word] / odds.sum()
        };
        let places =
            [1, 2, 4].into_iter().flat_map(|side| ndarray::indices((side, side)).into_iter().map(move |at| (side, at)));
        for ((side, (row, column)), cell) in places.zip(pyramid.rows()) {
            for (word, &greatest) in cell.iter().enumerate() {
                let inside = ndarray::indices((8 / side, 12 / side)).into_iter();
                let naive =
                    inside.map(|(y, x)| share(row * 8 / side + y, column * 12 / side + x, word)).fold(0.0, f32::max);
                assert!((greatest - naive).abs() < 0.01);
            }
        }
    }
}
