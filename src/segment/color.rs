//! The table's colour: a smooth field for the light, and a mixture of Gaussians for what is left.

use super::field::Field;
use crate::geometry::{Vec2, Vec3, quantile};

const COMPONENTS: usize = 3;

/// A Gaussian with a smaller share of the table describes something lying on it.
const MIN_WEIGHT: f32 = 0.12;

/// The least standard deviation of each channel: about a camera's noise.
const NOISE: Vec3 = Vec3::new(0.03, 0.02, 0.03);

/// Brightness, red against green, and blue against yellow, all in powers of two. A change of
/// light shifts these by the same amount on any surface.
#[inline(always)]
pub(super) fn log_opponent([red, green, blue]: [f32; 3]) -> [f32; 3] {
    // The offset keeps the noise of dark pixels from being magnified.
    let (red, green, blue) = (log2(red + 16.0), log2(green + 16.0), log2(blue + 16.0));
    [(red + green + blue) * (1.0 / 3.0), red - green, blue - (red + green) * 0.5]
}

/// Within 0.005 of the true logarithm, and open to vectorisation.
#[inline(always)]
fn log2(value: f32) -> f32 {
    let bits = value.to_bits();
    let mantissa = f32::from_bits(bits & 0x007f_ffff | 0x3f80_0000);
    (bits >> 23) as i32 as f32 - 128.674_87 + mantissa * (2.024_658 - 0.344_848 * mantissa)
}

#[derive(Clone, Copy)]
pub(super) struct Gaussian {
    pub mean: Vec3,
    /// The reciprocal of each channel's variance.
    pub precision: Vec3,
    pub weight: f32,
}

pub(super) struct TableColor {
    pub field: Field<3>,
    /// Over what the field leaves unexplained.
    pub mixture: Vec<Gaussian>,
    /// From 1 on a plain table towards 0 on a boldly patterned one, where colour says little.
    pub trust: f32,
}

impl TableColor {
    /// Learns from the [`log_opponent`] colours of pixels on the plane, each with its ray's x and y.
    pub fn fit(samples: &[(Vec2, Vec3)]) -> Self {
        let field = Field::fit(samples, 0.12);
        let residuals: Vec<Vec3> = samples.iter().map(|&(at, color)| color - field.at(at)).collect();
        let spread = quantile(&mut residuals.iter().map(Vec3::norm).collect::<Vec<_>>(), 0.7);
        let mut mixture = expectation_maximization(&residuals, spread);
        mixture.retain(|gaussian| gaussian.weight >= MIN_WEIGHT);
        Self { field, mixture, trust: (1.0 + (spread / 0.35).powi(2)).sqrt().recip() }
    }
}

fn expectation_maximization(samples: &[Vec3], spread: f32) -> Vec<Gaussian> {
    let mut brightness: Vec<f32> = samples.iter().map(|sample| sample.x).collect();
    let mut mixture: [Gaussian; COMPONENTS] = [0.15, 0.5, 0.85].map(|share| Gaussian {
        mean: Vec3::x() * quantile(&mut brightness, share),
        precision: NOISE.map(|noise| (noise + spread / 2.0).powi(-2)),
        weight: 1.0 / COMPONENTS as f32,
    });
    for _ in 0..4 {
        let peaks = mixture.map(|gaussian| gaussian.weight * gaussian.precision.product().sqrt());
        let mut moments = [(1e-6, Vec3::zeros(), Vec3::zeros()); COMPONENTS];
        for sample in samples {
            let densities: [f32; COMPONENTS] = std::array::from_fn(|k| {
                let offset = sample - mixture[k].mean;
                peaks[k] * (-0.5 * offset.component_mul(&offset).dot(&mixture[k].precision)).max(-40.0).exp()
            });
            // A faint uniform density takes the outliers, which would otherwise widen a Gaussian.
            let total = densities.iter().sum::<f32>() + 0.5;
            for ((mass, sum, squares), density) in moments.iter_mut().zip(densities) {
                *mass += density / total;
                *sum += sample * (density / total);
                *squares += sample.component_mul(sample) * (density / total);
            }
        }
        mixture = moments.map(|(mass, sum, squares)| {
            let mean = sum / mass;
            let variance = (squares / mass - mean.component_mul(&mean)).abs() + NOISE.component_mul(&NOISE);
            Gaussian { mean, precision: variance.map(f32::recip), weight: mass / samples.len() as f32 }
        });
    }
    mixture.into()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    fn table(color: impl Fn(Vec2, f32) -> f32) -> TableColor {
        let mut rng = crate::random::seeded(5);
        let mut sample = || {
            let at = Vec2::new(rng.random_range(-0.5..0.5), rng.random_range(-0.4..0.4));
            (at, Vec3::new(color(at, rng.random()) + rng.random_range(-0.02..0.02), 0.3, -0.2))
        };
        TableColor::fit(&(0..800).map(|_| sample()).collect::<Vec<_>>())
    }

    #[test]
    fn uneven_light_is_explained_and_a_dark_book_is_not() {
        let light = |at: Vec2| 7.0 + at.x - 2.0 * at.y * at.y;
        let color = table(|at, chance| if chance < 0.08 { 5.0 } else { light(at) });
        let corner = Vec2::new(0.4, -0.3);
        assert!((color.field.at(corner).x - light(corner)).abs() < 0.03);
        assert!(color.mixture.iter().all(|gaussian| gaussian.mean.norm() < 0.1));
        assert!(color.trust > 0.95);
    }

    #[test]
    fn a_chequered_table_gets_a_gaussian_for_each_colour_and_little_trust() {
        let color = table(|_, chance| if chance < 0.5 { 5.5 } else { 7.5 });
        for level in [5.5, 7.5] {
            assert!(
                color
                    .mixture
                    .iter()
                    .any(|gaussian| (gaussian.mean.x + color.field.at(Vec2::zeros()).x - level).abs() < 0.25)
            );
        }
        assert!(color.trust < 0.4);
    }
}
