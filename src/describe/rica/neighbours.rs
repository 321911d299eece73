//! The patch-to-class distance: each patch's nearest neighbour in its own class, and in the others.

use std::collections::BTreeMap;

use ndarray::{ArrayView2, Axis};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::kmeans::Nearest;
use crate::random::seeded;

/// The most patches of a positive pool, and how many times larger a negative pool is.
const POSITIVES: usize = 3000;
const NEGATIVES: usize = 10;

/// The rows of a patch, of its nearest positive and of its nearest negative.
pub(super) type Triple = [usize; 3];

/// Where a patch was cut from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub class: usize,
    /// Which half of its class's pictures. A positive comes from the other half, since in the
    /// patch's own picture it would be the patch itself, a pixel further on.
    pub half: bool,
}

/// The triples of the rows in `chosen`, by exact search. A patch that lacks either kind of
/// neighbour stands for both itself, which leaves it out of the discriminative term.
pub(super) fn find(features: ArrayView2<f32>, origins: &[Origin], chosen: &[usize], seed: u64) -> Vec<Triple> {
    let mut queries: BTreeMap<(usize, bool), Vec<usize>> = BTreeMap::new();
    chosen.iter().for_each(|&row| queries.entry((origins[row].class, origins[row].half)).or_default().push(row));
    let search = |((class, half), rows): ((usize, bool), Vec<usize>)| {
        let mut rng = seeded(seed ^ (2 * class as u64 + u64::from(half)) << 16);
        let mut pool = |size: usize, admits: &dyn Fn(&Origin) -> bool| {
            let all: Vec<usize> = (0..origins.len()).filter(|&row| admits(&origins[row])).collect();
            all.sample(&mut rng, size).copied().collect::<Vec<_>>()
        };
        let positives = pool(POSITIVES, &|origin| origin.class == class && origin.half != half);
        let negatives = pool(NEGATIVES * positives.len(), &|origin| origin.class != class);
        if negatives.is_empty() {
            return rows.into_iter().map(|row| [row; 3]).collect();
        }
        let own = features.select(Axis(0), &rows);
        let nearest = |pool: &[usize]| Nearest::new(features.select(Axis(0), pool).view()).find(own.view());
        let found = nearest(&positives).into_iter().zip(nearest(&negatives));
        rows.into_iter().zip(found).map(|(row, (near, far))| [row, positives[near], negatives[far]]).collect::<Vec<_>>()
    };
    Vec::from_iter(queries).into_par_iter().flat_map_iter(search).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::RngExt;

    use super::*;

    #[test]
    fn neighbours_are_the_nearest_in_the_other_half_and_in_the_other_classes() {
        let mut rng = seeded(22);
        let features = Array2::from_shape_simple_fn((91, 7), || rng.random::<f32>());
        // The last patch is alone in its class.
        let origins: Vec<Origin> = (0..91).map(|row| Origin { class: row / 30, half: row % 2 == 0 }).collect();
        let mut triples = find(features.view(), &origins, &Vec::from_iter(0..91), 0);
        assert_eq!(triples.pop(), Some([90; 3]));
        for [row, positive, negative] in triples {
            let distance = |other: &usize| (&features.row(row) - &features.row(*other)).pow2().sum();
            let nearest = |admits: &dyn Fn(&usize) -> bool| {
                (0..91).filter(admits).min_by(|a, b| distance(a).total_cmp(&distance(b)))
            };
            assert_eq!(Some(positive), nearest(&|other| other / 30 == row / 30 && other % 2 != row % 2));
            assert_eq!(Some(negative), nearest(&|other| other / 30 != row / 30));
        }
    }
}
