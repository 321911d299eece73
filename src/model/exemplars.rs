//! The typical vectors of a class, kept for refitting and for rejection.

use std::ops::{Deref, Range};
use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};
use ndarray::Array2;
use rand::seq::IndexedRandom;

use crate::compact::Compact;
use crate::simd::{dot, normalize};

/// The ridge penalty on rebuilding a vector from exemplars.
const RIDGE: f32 = 0.3;

#[derive(Debug, Default)]
pub struct Exemplars {
    vectors: Vec<Compact>,
    /// `(G + RIDGE · I)⁻¹`, for their Gram matrix G.
    inverse: OnceLock<DMatrix<f32>>,
}

impl FromIterator<Compact> for Exemplars {
    fn from_iter<I: IntoIterator<Item = Compact>>(vectors: I) -> Self {
        Self { vectors: vectors.into_iter().collect(), inverse: OnceLock::new() }
    }
}

impl Deref for Exemplars {
    type Target = [Compact];

    fn deref(&self) -> &[Compact] {
        &self.vectors
    }
}

impl Exemplars {
    pub(super) fn inverse(&self) -> &DMatrix<f32> {
        self.inverse.get_or_init(|| {
            let mut gram = DMatrix::identity(self.len(), self.len()) * RIDGE;
            for (column, vector) in self.iter().map(Compact::to_vec).enumerate() {
                (column..self.len()).for_each(|row| gram[(row, column)] += self[row].dot(&vector));
            }
            gram.cholesky().expect("a Gram matrix with a ridge is positive definite").inverse()
        })
    }

    /// Rebuilds `vector` as a blend of the exemplars, which covers views between them too. Returns
    /// how much of it that explains, and the cosine between the two within `part`.
    pub(super) fn likeness(&self, vector: &[f32], part: Range<usize>) -> (f32, f32) {
        let cosines = DVector::from_iterator(self.len(), self.iter().map(|exemplar| exemplar.dot(vector)));
        let blend = self.inverse() * &cosines;
        let (mut own, mut rebuilt) = (vector[part.clone()].to_vec(), vec![0.0; part.len()]);
        self.iter().zip(&blend).for_each(|(exemplar, &share)| exemplar.add_to(&mut rebuilt, share, part.start));
        normalize(&mut own);
        normalize(&mut rebuilt);
        (blend.dot(&cosines).max(0.0).sqrt(), dot(&own, &rebuilt))
    }
}

/// At most `limit` vectors that stand for all of `vectors`: their k-means centres.
pub(super) fn condense<'a>(vectors: impl IntoIterator<Item = &'a Compact>, limit: usize) -> Vec<Compact> {
    let vectors: Vec<&Compact> = vectors.into_iter().collect();
    if vectors.len() <= limit {
        return vectors.into_iter().cloned().collect();
    }
    let mut rng = crate::random::seeded(0);
    let sample: Vec<Vec<f32>> = vectors.sample(&mut rng, 16 * limit).map(|vector| vector.to_vec()).collect();
    let points =
        Array2::from_shape_vec((sample.len(), sample[0].len()), sample.concat()).expect("vectors have one length");
    crate::kmeans::cluster(points.view(), limit, 4, &mut rng)
        .rows()
        .into_iter()
        .map(|centre| Compact::new(&centre.to_vec()))
        .collect()
}
