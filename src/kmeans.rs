//! K-means clustering, for visual words and for a class's exemplars.

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::random::Rng;
use crate::simd::{self, Finish, LANES, Lanes, Packed, Rows, Target};

/// Points in one product.
const BATCH: usize = 60;

/// Finds the nearest of a set of centres.
pub struct Nearest {
    packed: Packed,
    count: usize,
}

impl Nearest {
    pub fn new(centres: ArrayView2<f32>) -> Self {
        // The nearest centre c to x has the greatest x·c − ‖c‖²/2.
        let bias: Vec<f32> = centres.rows().into_iter().map(|centre| -0.5 * centre.dot(&centre)).collect();
        Self { packed: Packed::new(centres.t(), &bias), count: centres.nrows() }
    }

    /// For each row, the index of its nearest centre.
    pub fn find(&self, points: ArrayView2<f32>) -> Vec<usize> {
        let (points, panels) = (points.as_standard_layout(), self.packed.panels());
        let batches = points.as_slice().expect("the layout is standard").par_chunks(BATCH * points.ncols());
        let find = |scores: &mut Vec<Lanes>, batch| {
            let rows = Rows::dense(batch, points.ncols());
            scores.resize(rows.count * panels.count, [0.0; LANES]);
            simd::product(rows, panels, Finish::Linear, Target::rows(scores, panels.count));
            scores.chunks(panels.count).map(|row| simd::argmax(&row.as_flattened()[..self.count])).collect::<Vec<_>>()
        };
        batches.map_init(Vec::new, find).flatten_iter().collect()
    }
}

/// At most `count` centres, by Lloyd's algorithm from randomly chosen points.
pub fn cluster(points: ArrayView2<f32>, count: usize, iterations: usize, rng: &mut Rng) -> Array2<f32> {
    let first = rand::seq::index::sample(rng, points.nrows(), count.min(points.nrows())).into_vec();
    let mut centres = points.select(Axis(0), &first);
    for _ in 0..iterations {
        let owners = Nearest::new(centres.view()).find(points);
        let (mut sums, mut sizes) = (Array2::<f32>::zeros(centres.dim()), vec![0.0; centres.nrows()]);
        for (point, &owner) in points.rows().into_iter().zip(&owners) {
            sums.row_mut(owner).scaled_add(1.0, &point);
            sizes[owner] += 1.0;
        }
        for (index, size) in sizes.into_iter().enumerate() {
            // A centre that lost all its points starts again elsewhere.
            let centre = if size > 0.0 {
                &sums.row(index) / size
            } else {
                points.row(rand::RngExt::random_range(rng, 0..points.nrows())).to_owned()
            };
            centres.row_mut(index).assign(&centre);
        }
    }
    centres
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn each_centre_is_the_mean_of_the_points_nearest_to_it() {
        let mut rng = crate::random::seeded(7);
        let points = Array2::from_shape_fn((300, 5), |(row, column)| {
            rng.random::<f32>() + if row % 5 == column { 4.0 } else { 0.0 }
        });
        let centres = cluster(points.view(), 7, 50, &mut rng);
        let distance = |point: usize, centre: usize| (&points.row(point) - &centres.row(centre)).pow2().sum();
        for centre in 0..7 {
            let own: Vec<usize> = (0..300)
                .filter(|&point| (0..7).all(|other| distance(point, centre) <= distance(point, other)))
                .collect();
            assert!(
                (points.select(Axis(0), &own).mean_axis(Axis(0)).unwrap() - centres.row(centre)).abs().sum() < 1e-3
            );
        }
    }
}
