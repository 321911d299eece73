//! A later layer: kernel descriptors over kernel descriptors (equation 10 of the paper).
//!
//! Three matrix products do it: descriptors against words, the kernel values against positions, and
//! the result against the words' principal components.

use std::f32::consts::LOG2_E;
use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2, Axis, s};

use super::basis::{Components, GRID, kernel, kronecker, line, squared_distances, used};
use super::canvas::MAX_SIDE;
use super::patches::Map;
use super::{Part, Settings, selection};
use crate::geometry::quantile;
use crate::random::Rng;
use crate::simd::{self, Finish, LANES, Lanes, Packed, Pair, Panels, Rows, Target};
use crate::weights::{self, rounded};

/// ε_h, which keeps the patch weights of a blank picture small.
pub(super) const EPSILON: f32 = 1e-4;

/// A layer that is not the last pools this many descriptors a side, at every second one.
const WINDOW: usize = 3;
const WINDOW_STRIDE: usize = 2;

const KMEANS_ITERATIONS: usize = 12;

#[derive(Default)]
pub(super) struct Buffers {
    narrow: Vec<Pair>,
    similarities: Vec<Lanes>,
    positions: Vec<f32>,
    pooled: Vec<Lanes>,
    projected: Vec<Lanes>,
}

#[derive(Clone)]
pub(super) struct WordLayer {
    pub words: Array2<f32>,
    /// γ_F and γ_C.
    pub gammas: [f32; 2],
    /// A column for each principal component of the words, and of the position grid's side.
    pub projection: Array2<f32>,
    pub position: Array2<f32>,
    /// Each dimension's word component and its position components across and down.
    pub selection: Vec<[usize; 3]>,
    is_last: bool,
    kernel: Packed<Pair>,
    packed_projection: Packed<Pair>,
    /// The pairs of position components in use, most used first, and each dimension's pair.
    pairs: Vec<[usize; 2]>,
    pair_of: Vec<usize>,
    /// For each panel of word components, how many pairs it is needed with.
    pairs_needed: Vec<usize>,
    /// [`Self::positions`] for each count.
    positions: Vec<OnceLock<Array2<f32>>>,
}

impl WordLayer {
    /// Learns words from a sample of the descriptors below, and their kernel principal components.
    pub fn learn(sample: ArrayView2<f32>, part: &Part, settings: &Settings, is_last: bool, rng: &mut Rng) -> Self {
        Self::of_words(
            crate::kmeans::cluster(sample, settings.words, KMEANS_ITERATIONS, rng).mapv(rounded),
            part,
            settings,
            is_last,
        )
    }

    pub fn of_words(words: Array2<f32>, part: &Part, settings: &Settings, is_last: bool) -> Self {
        let mut distances: Vec<f32> =
            squared_distances(words.view(), words.view()).into_iter().filter(|&distance| distance > 1e-6).collect();
        let gammas = [part.word_gamma / quantile(&mut distances, 0.5).max(1e-3), part.position_gamma].map(rounded);
        let (word, position) = (Components::of(words.view(), gammas[0]), Components::of(line(GRID).view(), gammas[1]));

        let joint = kronecker([&word.values, &position.values, &position.values]);
        let mut wanted = settings.energy * joint.iter().map(|(value, _)| value).sum::<f32>();
        let within_energy = joint.into_iter().take_while(|(value, _)| {
            wanted -= value;
            wanted + value > 0.0
        });
        let selection: Vec<_> = within_energy
            .take(if is_last { settings.dimensions } else { settings.patch_dimensions })
            .map(|(_, indices)| indices)
            .collect();
        let whiten = |components: Components| {
            let scales = ndarray::Array1::from_iter(
                components.values.iter().map(|value| value.max(1e-4).powf(-settings.whitening)),
            );
            (components.vectors * scales).mapv(rounded)
        };
        let projection = whiten(word).slice(s![.., ..used(&selection, 0)]).to_owned();
        Self::assemble(words, gammas, projection, whiten(position), selection, is_last)
    }

    fn assemble(
        words: Array2<f32>,
        gammas: [f32; 2],
        projection: Array2<f32>,
        position: Array2<f32>,
        selection: Vec<[usize; 3]>,
        is_last: bool,
    ) -> Self {
        // −γ‖f − y‖² = 2γ f·y − γ‖f‖² − γ‖y‖², and a descriptor comes with its ‖f‖².
        let gamma = gammas[0] * LOG2_E;
        let mut matrix = Array2::from_elem((words.ncols() + 1, words.nrows()), -gamma);
        matrix.slice_mut(s![..-1, ..]).assign(&(&words.t() * (2.0 * gamma)));
        let kernel = Packed::new(matrix.view(), &(words.pow2().sum_axis(Axis(1)) * -gamma).to_vec());

        let (mut pairs, mut pair_of) = (Vec::new(), Vec::new());
        let mut pairs_needed = vec![1; projection.ncols().div_ceil(LANES)];
        for &[component, across, down] in &selection {
            let pair = pairs.iter().position(|&pair| pair == [across, down]).unwrap_or_else(|| {
                pairs.push([across, down]);
                pairs.len() - 1
            });
            pair_of.push(pair);
            pairs_needed[component / LANES] = pairs_needed[component / LANES].max(pair + 1);
        }
        let packed_projection = Packed::new(projection.view(), &[]);
        Self {
            words,
            gammas,
            projection,
            position,
            selection,
            is_last,
            kernel,
            packed_projection,
            pairs,
            pair_of,
            pairs_needed,
            positions: vec![OnceLock::new(); MAX_SIDE + 1],
        }
    }

    pub fn write(&self, name: &str, file: &mut weights::Writer) {
        file.matrix(format!("{name}.words"), self.words.view());
        file.matrix(format!("{name}.gammas"), ndarray::aview2(&[self.gammas]));
        file.matrix(format!("{name}.projection"), self.projection.view());
        file.matrix(format!("{name}.position"), self.position.view());
        selection::write(&self.selection, name, file);
    }

    /// `inputs` is the number of dimensions of the layer below.
    pub fn read(inputs: usize, is_last: bool, name: &str, file: &weights::Reader) -> Result<Self, weights::Error> {
        let words = file.shaped(&format!("{name}.words"), None, Some(inputs))?;
        let gammas = file.shaped(&format!("{name}.gammas"), Some(1), Some(2))?;
        let projection = file.shaped(&format!("{name}.projection"), Some(words.nrows()), None)?;
        let position = file.shaped(&format!("{name}.position"), Some(GRID), Some(GRID))?;
        let selection = selection::read(name, projection.ncols(), file)?;
        Ok(Self::assemble(words, [gammas[[0, 0]], gammas[[0, 1]]], projection, position, selection, is_last))
    }

    /// A row for each position component: its value at each of `count` evenly spaced places.
    fn positions(&self, count: usize) -> &[f32] {
        let compute = || self.position.t().dot(&kernel(line(GRID).view(), line(count).view(), self.gammas[1]));
        let standard = || compute().as_standard_layout().into_owned();
        self.positions[count].get_or_init(standard).as_slice().expect("the layout is standard")
    }

    pub fn apply(&self, below: &Map, buffers: &mut Buffers, map: &mut Map) {
        let Buffers { narrow, similarities, positions, pooled, projected } = buffers;
        let (count, words, projection) = (below.weights.len(), self.kernel.panels(), self.packed_projection.panels());
        similarities.resize(count * words.count, [0.0; LANES]);
        pooled.resize(self.pairs.len() * words.count, [0.0; LANES]);
        projected.resize(self.pairs.len() * projection.count, [0.0; LANES]);
        let (descriptors, step) = simd::narrow(Rows::dense(&below.values, below.width()), narrow);
        simd::product(descriptors, words.scaled(step), Finish::Exp2, Target::panels(similarities, count));

        let [width, height] =
            [below.columns, below.rows].map(|side| if self.is_last { side } else { side.min(WINDOW) });
        let (across, down) = (self.positions(width), self.positions(height));
        map.reshape(
            (below.columns - width) / WINDOW_STRIDE + 1,
            (below.rows - height) / WINDOW_STRIDE + 1,
            self.selection.len(),
        );
        for (window, descriptor) in map.values.chunks_exact_mut(self.selection.len() + 1).enumerate() {
            // The window's descriptors lie within one run of those below; the rest of the run weighs nothing.
            let first = WINDOW_STRIDE * (window / map.columns * below.columns + window % map.columns);
            let run = (height - 1) * below.columns + width;
            let weights = || below.weights[first..][..run].chunks(below.columns).map(|row| &row[..width]);
            let scale = (weights().flatten().map(|weight| weight * weight).sum::<f32>() + EPSILON).sqrt().recip();
            map.weights[window] = weights().flatten().sum::<f32>() / (width * height) as f32;
            positions.clear();
            positions.resize(self.pairs.len() * run, 0.0);
            for (pair, &[i, j]) in positions.chunks_exact_mut(run).zip(&self.pairs) {
                for ((row, weights), down) in pair.chunks_mut(below.columns).zip(weights()).zip(&down[j * height..]) {
                    for ((value, weight), across) in row.iter_mut().zip(weights).zip(&across[i * width..]) {
                        *value = scale * down * weight * across;
                    }
                }
            }
            let similarities = Panels::new(&similarities[first..], words.count, count);
            simd::product(Rows::dense(positions, run), similarities, Finish::Linear, Target::rows(pooled, words.count));

            let (pooled, step) =
                simd::narrow(Rows::padded(pooled.as_flattened(), self.words.nrows(), words.count * LANES), narrow);
            for (panel, &count) in self.pairs_needed.iter().enumerate() {
                let one =
                    Panels { data: &projection.data[panel * projection.stride..], count: 1, ..projection.scaled(step) };
                simd::product(
                    Rows { count, ..pooled },
                    one,
                    Finish::Linear,
                    Target::rows(&mut projected[panel..], projection.count),
                );
            }
            for ((value, &[component, ..]), pair) in descriptor.iter_mut().zip(&self.selection).zip(&self.pair_of) {
                *value = projected.as_flattened()[pair * projection.count * LANES + component];
            }
        }
        map.update_lengths();
    }
}
