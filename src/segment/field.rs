//! A quantity that varies slowly over the picture, such as the light on the table.

use nalgebra::{SMatrix, SVector};

use crate::geometry::{Vec2, quantile};

/// `N` quadratics in the x and y of a pixel's ray.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field<const N: usize>(SMatrix<f32, 6, N>);

fn terms(at: Vec2) -> SVector<f32, 6> {
    [1.0, at.x, at.y, at.x * at.x, at.x * at.y, at.y * at.y].into()
}

impl<const N: usize> Field<N> {
    /// Fits by iteratively reweighted least squares from the median, so that up to half of the
    /// samples may be outliers. Residuals well under `noise` count fully.
    pub fn fit(samples: &[(Vec2, SVector<f32, N>)], noise: f32) -> Self {
        let mut field = Self(SMatrix::zeros());
        for n in 0..N {
            field.0[(0, n)] = quantile(&mut samples.iter().map(|(_, value)| value[n]).collect::<Vec<_>>(), 0.5);
        }
        for widening in [4.0, 2.0, 1.0] {
            let (mut normal, mut right) = (SMatrix::<f32, 6, 6>::zeros(), SMatrix::<f32, 6, N>::zeros());
            for &(at, value) in samples {
                let weight = (1.0 + (value - field.at(at)).norm_squared() / (noise * widening).powi(2)).recip();
                let terms = terms(at);
                normal += terms * weight * terms.transpose();
                right += terms * weight * value.transpose();
            }
            // Keeps the field of a small table from running wild beyond it.
            let ridge = 1e-4 * normal[(0, 0)];
            (1..6).for_each(|term| normal[(term, term)] += ridge);
            field = normal.cholesky().map_or(field, |normal| Self(normal.solve(&right)));
        }
        field
    }

    #[inline]
    pub fn at(&self, at: Vec2) -> SVector<f32, N> {
        self.0.tr_mul(&terms(at))
    }

    /// Quantity `n` along the row at `y`, as a function of x.
    #[inline(always)]
    pub fn along(&self, n: usize, y: f32) -> impl Fn(f32) -> f32 + use<N> {
        let c = self.0.column(n);
        let (constant, linear, square) = (c[0] + y * (c[2] + y * c[5]), c[1] + y * c[4], c[3]);
        move |x| constant + x * (linear + x * square)
    }
}
