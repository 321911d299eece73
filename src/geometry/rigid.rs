//! The rigid transform between two sets of points.

use nalgebra::{Matrix3, Rotation3};

use super::{Pose, Rotation, Vec3};

/// The `to_from_from` of least squared error over `(from, to)` pairs, by Kabsch's method.
///
/// Returns `None` if the points lie within about a centimetre of one line, since any turn about
/// that line would fit as well.
pub fn fit_rigid(pairs: &[(Vec3, Vec3)]) -> Option<Pose> {
    let count = pairs.len() as f32;
    let from = pairs.iter().map(|pair| pair.0).sum::<Vec3>() / count;
    let to = pairs.iter().map(|pair| pair.1).sum::<Vec3>() / count;
    let covariance = pairs.iter().map(|(a, b)| (b - to) * (a - from).transpose()).sum::<Matrix3<f32>>() / count;
    let svd = covariance.iter().all(|value| value.is_finite()).then(|| covariance.try_svd(true, true, 1e-7, 200))??;
    if svd.singular_values[1] < 0.01f32.powi(2) {
        return None;
    }
    let (u, v_t) = (svd.u?, svd.v_t?);
    let proper = Matrix3::from_diagonal(&Vec3::new(1.0, 1.0, (u * v_t).determinant().signum()));
    let rotation = Rotation::from_rotation_matrix(&Rotation3::from_matrix_unchecked(u * proper * v_t));
    Some(Pose::from_parts((to - rotation * from).into(), rotation))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::geometry::transform;

    #[test]
    fn recovers_any_pose_from_points_on_a_plane_but_not_on_a_line() {
        let mut rng = crate::random::seeded(4);
        let mut vector = || Vec3::from_fn(|_, _| rng.random_range(-1.5..1.5));
        for _ in 0..50 {
            let truth = Pose::new(vector(), vector());
            let pairs = |points: [(f32, f32); 3]| {
                points.map(|(x, y)| Vec3::new(x, y, 1.0)).map(|point| (point, transform(&truth, point)))
            };
            let fitted = fit_rigid(&pairs([(0.0, 0.0), (0.3, 0.0), (0.1, 0.2)])).unwrap();
            assert!((fitted.to_homogeneous() - truth.to_homogeneous()).norm() < 1e-3);
            assert!(fit_rigid(&pairs([(0.0, 0.0), (0.3, 0.0), (0.1, 0.001)])).is_none());
        }
    }
}
