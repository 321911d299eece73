//! The two layers, applied all over a picture. A map has a row, a column and a feature axis.

use std::f32::consts::PI;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, s};

use super::linear::{Linear, normalize_rows};
use super::objective::pool;
use crate::image::Image;
use crate::simd::{Finish, Rows, to_fixed, vectorized};

/// The side of the first layer's patches and of the second's, in pixels.
pub(super) const PATCH: usize = 16;
pub const WINDOW: usize = 32;
/// First-layer features a side in a window, at a stride of 2.
const PLACES: usize = (WINDOW - PATCH) / 2 + 1;
/// How many cosines a side stand for those places. Neighbouring places see nearly the same pixels,
/// so the principal components lie within the slow cosines, and cost a fifth as much there.
const COSINES: usize = 4;
/// The features of each layer, and the principal components between them.
pub(super) const FIRST_FEATURES: usize = 128;
pub(super) const WINDOW_VALUES: usize = COSINES * COSINES * FIRST_FEATURES;
pub(super) const COMPONENTS: usize = 300;
/// Features with a squared length well below this, where 1 is usual, are left faint.
const FAINT: f32 = 0.15;
/// What the second layer's features are multiplied by, beside components of about unit length.
const SECOND_WEIGHT: f32 = 0.5;
/// Steps of fixed point in a grey level of 1.
const UNIT: f32 = 1024.0;

/// Evens out the contrast of pooled responses, and takes roots so that the strongest do not decide everything.
fn even_out(energies: Array2<f32>) -> Array2<f32> {
    normalize_rows(energies, FAINT).mapv_into(f32::sqrt)
}

/// The same for a whole map.
pub(super) fn features(energies: Array3<f32>) -> Array3<f32> {
    let (height, width, length) = energies.dim();
    let rows = energies.into_shape_clone((height * width, length)).expect("the sizes agree");
    even_out(rows).into_shape_clone((height, width, length)).expect("the sizes agree")
}

/// The first layer's pooled responses to every second patch, across and down.
pub(super) fn convolve(picture: &Image<f32>, filters: &Linear) -> Array3<f32> {
    let (width, height) = (picture.width() / 2, picture.height());
    let pairs = (0..height).flat_map(|y| picture.row(y).as_chunks::<2>().0);
    let fixed: Vec<_> = pairs.map(|pair| pair.map(|level| to_fixed(level * UNIT))).collect();
    let mut map = Array3::zeros(((height - PATCH) / 2 + 1, width - PATCH / 2 + 1, FIRST_FEATURES));
    for (y, mut row) in map.outer_iter_mut().enumerate() {
        let (data, count) = (&fixed[2 * y * width..], row.nrows());
        let patches = Rows { data, count, stride: 1, pieces: PATCH, piece_len: PATCH / 2, piece_stride: width };
        row.assign(&pool(&filters.apply_fixed(patches, UNIT.recip(), Finish::Linear)));
    }
    map
}

/// The features of every `step`th block of 3 by 3 places. The words of the first layer are of
/// these, which depend less on where exactly an edge falls.
pub(super) fn blocks(energies: ArrayView3<f32>, step: usize) -> Array3<f32> {
    let (height, width, _) = energies.dim();
    let shifted = |(y, x): (usize, usize)| energies.slice(s![y..height - 2 + y;step, x..width - 2 + x;step, ..]);
    features(
        ndarray::indices((3, 3)).into_iter().skip(1).fold(shifted((0, 0)).to_owned(), |sum, at| sum + shifted(at))
            / 9.0,
    )
}

/// How many windows a side a map of first-layer features has.
pub(super) fn window_count(places: usize) -> usize {
    (places + 1).saturating_sub(PLACES)
}

/// For the windows in row `top` at `columns`, the cosine transform of their first-layer features.
pub(super) fn windows(map: ArrayView3<f32>, top: usize, columns: &[usize]) -> Array2<f32> {
    let cosines = normalize_rows(
        Array2::from_shape_fn((COSINES, PLACES), |(waves, place)| {
            (PI * waves as f32 * (place as f32 + 0.5) / PLACES as f32).cos()
        }),
        0.0,
    );
    let transform = |places: &[f32], length: usize, sums: &mut [f32]| {
        vectorized(
            #[inline(always)]
            || {
                for (sums, cosine) in sums.chunks_exact_mut(length).zip(cosines.rows()) {
                    for (values, &weight) in places.chunks_exact(length).zip(cosine) {
                        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                    }
                }
            },
        );
    };
    let (length, rows) = (map.len_of(Axis(1)) * FIRST_FEATURES, map.slice(s![top..top + PLACES, .., ..]));
    let (mut down, mut windows) = (vec![0.0; COSINES * length], Array2::zeros((columns.len(), WINDOW_VALUES)));
    transform(rows.as_slice().expect("the layout is standard"), length, &mut down);
    for (window, left) in windows.rows_mut().into_iter().zip(columns) {
        let parts = window.into_slice().expect("the layout is standard").chunks_exact_mut(COSINES * FIRST_FEATURES);
        for (sums, row) in parts.zip(down.chunks_exact(length)) {
            transform(&row[left * FIRST_FEATURES..], FIRST_FEATURES, sums);
        }
    }
    windows
}

#[derive(Clone)]
pub(super) struct Second {
    /// From a window to its principal components.
    pub components: Linear,
    /// Whitens those, and filters them.
    pub filters: Linear,
}

impl Second {
    pub const FEATURES: usize = COMPONENTS + COMPONENTS / 2;

    /// Both layers' features of each window: the first's as their principal components, then the second's.
    pub fn join(&self, components: ArrayView2<f32>) -> Array2<f32> {
        let mut joined = Array2::zeros((components.nrows(), Self::FEATURES));
        joined.slice_mut(s![.., ..COMPONENTS]).assign(&components);
        joined
            .slice_mut(s![.., COMPONENTS..])
            .assign(&(even_out(pool(&self.filters.apply(components, Finish::Linear))) * SECOND_WEIGHT));
        joined
    }

    /// Of every `step`th window of a map of first-layer features.
    pub fn apply(&self, map: ArrayView3<f32>, step: usize) -> Array3<f32> {
        let [rows, columns] =
            [0, 1].map(|axis| Vec::from_iter((0..window_count(map.len_of(Axis(axis)))).step_by(step)));
        let mut joined = Array3::zeros((rows.len(), columns.len(), Self::FEATURES));
        for (mut row, top) in joined.outer_iter_mut().zip(rows) {
            row.assign(&self.join(self.components.apply(windows(map, top, &columns).view(), Finish::Linear).view()));
        }
        joined
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_convolution_filters_each_second_patch_and_a_window_transforms_81_of_them() {
        let mut rng = crate::random::seeded(25);
        let picture = Image::from_fn(41, 36, |_, _| rng.random::<f32>());
        let matrix = Array2::from_shape_simple_fn((PATCH * PATCH, 2 * FIRST_FEATURES), || rng.random_range(-0.1..0.1));
        let filters = Linear::new(matrix, &Array1::zeros(PATCH * PATCH));
        let map = convolve(&picture, &filters);
        assert_eq!(map.dim(), (11, 13, 128));
        for (y, x) in ndarray::indices((11, 13)) {
            let patch = Array2::from_shape_fn((1, 256), |(_, pixel)| picture[(2 * x + pixel % 16, 2 * y + pixel / 16)]);
            let naive = pool(&patch.dot(&filters.matrix.slice(s![..-1, ..])));
            assert!((&naive.row(0) - &map.slice(s![y, x, ..])).iter().all(|error| error.abs() < 0.005));
        }
        let window = windows(map.view(), 2, &[4]).into_shape_with_order((4, 4, 128)).unwrap();
        let cosine = |waves: usize, place: usize| {
            (PI * waves as f32 * (place as f32 + 0.5) / 9.0).cos()
                * (if waves == 0 { 1.0f32 } else { 2.0 } / 9.0).sqrt()
        };
        for ((down, across, feature), value) in window.indexed_iter() {
            let term = |(y, x)| cosine(down, y) * cosine(across, x) * map[[2 + y, 4 + x, feature]];
            assert!((value - ndarray::indices((9, 9)).into_iter().map(term).sum::<f32>()).abs() < 1e-4);
        }
    }
}
