//! Learns the layers one after the other, and then each one's words.

use ndarray::{Array1, Array2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;

use super::bag::Bag;
use super::layers::{self, COMPONENTS, FIRST_FEATURES, PATCH, Second, WINDOW, WINDOW_VALUES};
use super::linear::{Linear, Principal, moments, normalize_rows};
use super::neighbours::{self, Origin, Triple};
use super::objective::{Objective, pool};
use super::{Rica, picture};
use crate::describe::canvas::Canvas;
use crate::describe::{Kind, Labelled, Learned, Settings, Variation};
use crate::image::{Image, Region};
use crate::random::seeded;
use crate::simd::Finish;

/// A patch whose grey levels have a smaller standard deviation is left out.
const MIN_CONTRAST: f32 = 0.02;
/// The principal components of a patch that are kept; the rest are mostly noise.
const PATCH_COMPONENTS: usize = 144;
/// The damping of each layer's whitening.
const DAMPING: [f32; 2] = [0.2, 3.0];
/// The first layer's pools hold this many times its training patches.
const POOL: usize = 5;
/// A few views are varied until there are this many pictures. None gives more than so many patches.
const MIN_PICTURES: usize = 400;
const MAX_PATCHES_EACH: usize = 120;
/// γ, for patches whose values have a mean square of 1.
const SPARSITY: f32 = 1.5;
/// Evaluations of the objective without the discriminative term, and then for each set of neighbours.
const PLAIN_EVALUATIONS: usize = 70;
const RENEWALS: [usize; 2] = [15, 15];

struct Picture {
    levels: Image<f32>,
    origin: Origin,
}

fn pictures(kind: Kind, settings: &Settings, views: &[Labelled]) -> Vec<Picture> {
    let mut counts = vec![0; views.iter().map(|labelled| labelled.class + 1).max().unwrap_or(0)];
    let origin = |labelled: &Labelled| {
        counts[labelled.class] += 1;
        Origin { class: labelled.class, half: counts[labelled.class] % 2 == 0 }
    };
    let origins: Vec<Origin> = views.iter().map(origin).collect();
    let rounds = if settings.vary { MIN_PICTURES.div_ceil(views.len()).min(16) } else { 1 };
    let draw = |canvas: &mut Canvas, index: usize| {
        let (view, round) = (index / rounds, index % rounds);
        canvas.draw(views[view].view, settings, &Variation::for_words(settings, view, round));
        // Each scale in turn, as far as the canvas is large enough for it.
        let scales = super::shrinkings(canvas, settings).collect::<Vec<_>>();
        Picture { levels: picture(kind, canvas, scales[index % scales.len()]), origin: origins[view] }
    };
    (0..views.len() * rounds).into_par_iter().map_init(Canvas::default, draw).collect()
}

impl Picture {
    /// A square's grey levels less their mean.
    fn patch(&self, (x, y): (usize, usize), side: usize) -> Array1<f32> {
        let levels = Array1::from(self.levels.crop(Region { x, y, width: side, height: side }).pixels().to_vec());
        &levels - levels.mean().unwrap_or(0.0)
    }

    /// The even corners of up to `count` random squares with contrast, and of one at least.
    fn corners(&self, side: usize, count: usize, seed: u64) -> Vec<(usize, usize)> {
        let (mut rng, (width, height)) = (seeded(seed), self.levels.size());
        let mut place = |length: usize| 2 * rng.random_range(0..=(length - side) / 2);
        let corners = std::iter::repeat_with(|| (place(width), place(height))).take(count.clamp(1, MAX_PATCHES_EACH));
        let has_contrast = |corner| self.patch(corner, side).pow2().mean() > Some(MIN_CONTRAST.powi(2));
        corners
            .enumerate()
            .filter(|&(nth, corner)| nth == 0 || has_contrast(corner))
            .map(|(_, corner)| corner)
            .collect()
    }
}

/// Stacks the rows that `cut` takes of each picture, and says where each came from.
fn gather(
    pictures: &[Picture],
    width: usize,
    cut: impl Fn(u64, &Picture) -> Vec<f32> + Sync,
) -> (Array2<f32>, Vec<Origin>) {
    let each: Vec<Vec<f32>> =
        pictures.par_iter().enumerate().map(|(index, picture)| cut(index as u64, picture)).collect();
    let origins: Vec<Origin> =
        pictures.iter().zip(&each).flat_map(|(picture, rows)| vec![picture.origin; rows.len() / width]).collect();
    (Array2::from_shape_vec((origins.len(), width), each.concat()).expect("rows have one length"), origins)
}

/// `count` filters for a pool of whitened patches, as columns. They are scaled for features of about unit length.
fn filters(whitened: Array2<f32>, origins: &[Origin], count: usize, learned: &Learned, seed: u64) -> Array2<f32> {
    let (width, mut rng) = (whitened.ncols(), seeded(seed));
    // Contrast says little of a class, and would let a few patches decide everything.
    let patches = normalize_rows(whitened, 0.05) * (width as f32).sqrt();
    let chosen = rand::seq::index::sample(&mut rng, origins.len(), learned.patches.min(origins.len())).into_vec();
    let moments = moments(patches.select(Axis(0), &chosen).view(), &Array1::zeros(width));
    let alone: Vec<Triple> = chosen.iter().map(|&row| [row; 3]).collect();
    // A little under the length at which so many filters would rebuild a patch exactly.
    let length = 0.8 * (width as f32 / count as f32).sqrt();
    let plain = Objective {
        patches: patches.view(),
        moments: moments.view(),
        triples: &alone,
        length,
        sparsity: SPARSITY,
        discrimination: 0.0,
    };
    let mut filters =
        plain.minimize(Array2::from_shape_simple_fn((count, width), || rng.random::<f32>() - 0.5), PLAIN_EVALUATIONS);
    for evaluations in RENEWALS.into_iter().filter(|_| learned.discrimination > 0.0) {
        let features = |batch: ndarray::ArrayView2<f32>| pool(&batch.dot(&filters.t())).into_iter();
        let features: Vec<f32> =
            patches.axis_chunks_iter(Axis(0), 1000).into_par_iter().flat_map_iter(features).collect();
        let features =
            Array2::from_shape_vec((origins.len(), count / 2), features).expect("a patch has a feature for each pair");
        let triples = neighbours::find(features.view(), origins, &chosen, seed);
        filters = Objective { triples: &triples, discrimination: learned.discrimination, ..plain }
            .minimize(filters, evaluations);
    }
    filters.reversed_axes() / 0.8
}

fn first_layer(pictures: &[Picture], learned: &Learned, seed: u64) -> Linear {
    let count = (POOL * learned.patches).div_ceil(pictures.len());
    let (patches, origins) = gather(pictures, PATCH * PATCH, |index, picture| {
        picture
            .corners(PATCH, count, seed ^ index << 20)
            .into_iter()
            .flat_map(|corner| picture.patch(corner, PATCH))
            .collect()
    });
    let sample = patches.slice(s![..;POOL, ..]);
    let principal = Principal::of(normalize_rows(sample.to_owned(), 0.3).view(), PATCH_COMPONENTS);
    let whitening = &principal.axes * principal.whitening(DAMPING[0]);
    // Exactly blind to a patch's mean, and scaled for the usual patch.
    let whitening = &whitening - whitening.mean_axis(Axis(0)).expect("a patch has pixels");
    let usual = crate::geometry::quantile(&mut sample.dot(&whitening).pow2().sum_axis(Axis(1)).to_vec(), 0.5).sqrt();
    let whitening = whitening / usual.max(0.05);
    let filters = filters(patches.dot(&whitening), &origins, 2 * FIRST_FEATURES, learned, seed);
    Linear::new(whitening.dot(&filters), &Array1::zeros(PATCH * PATCH))
}

/// The layer, and the principal components of the windows that it learned from.
fn second_layer(windows: Array2<f32>, origins: &[Origin], learned: &Learned, seed: u64) -> (Second, Array2<f32>) {
    let principal = Principal::of(windows.slice(s![..;2, ..]), COMPONENTS);
    let length = (principal.variances.sum() + 1e-3).sqrt();
    let components = Linear::new(&principal.axes / length, &principal.mean);
    let (reduced, scales) =
        (components.apply(windows.view(), Finish::Linear), principal.whitening(DAMPING[1]) * length);
    let filters = filters(&reduced * &scales, origins, COMPONENTS, learned, seed) * scales.insert_axis(Axis(1));
    (Second { components, filters: Linear::new(filters, &Array1::zeros(COMPONENTS)) }, reduced)
}

impl Rica {
    pub fn learn(kind: Kind, settings: &Settings, views: &[Labelled], seed: u64) -> Self {
        let (pictures, learned) = (pictures(kind, settings, views), &settings.learned);
        let first = first_layer(&pictures, learned, seed);
        // Each row is a window, then the first layer's features of some place.
        let count = learned.patches.div_ceil(pictures.len());
        let (rows, origins) = gather(&pictures, WINDOW_VALUES + FIRST_FEATURES, |index, picture| {
            let energies = layers::convolve(&picture.levels, &first);
            let (blocks, mut rng) = (layers::blocks(energies.view(), 2), seeded(seed ^ index << 21));
            let map = layers::features(energies);
            let mut rows = Vec::new();
            for (left, top) in picture.corners(WINDOW, count, seed ^ index << 22) {
                let [y, x] = [0, 1].map(|axis| rng.random_range(0..blocks.len_of(Axis(axis))));
                rows.extend(layers::windows(map.view(), top / 2, &[left / 2]).iter().chain(blocks.slice(s![y, x, ..])));
            }
            rows
        });
        let bag = Bag::learn(rows.slice(s![.., WINDOW_VALUES..]), learned.words, seed);
        let second = (settings.layers > 1).then(|| {
            let (second, reduced) = second_layer(rows.slice_move(s![.., ..WINDOW_VALUES]), &origins, learned, seed);
            let bag = Bag::learn(second.join(reduced.view()).view(), learned.words, seed);
            (second, bag)
        });
        Self { first: (first, bag), second }
    }
}
