//! A plane seen by the camera.

use nalgebra::{Matrix3, Rotation3};

use super::{Pose, Rotation, Vec3};

/// The points where `normal · p + offset = 0`. The normal has unit length and faces the camera,
/// so `offset` is the camera's height above the plane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plane {
    pub normal: Vec3,
    pub offset: f32,
}

impl Plane {
    /// The plane through `point` across `normal`, unless that has no direction.
    pub fn new(point: Vec3, normal: Vec3) -> Option<Self> {
        let normal = normal.try_normalize(1e-9).filter(|normal| normal.sum().is_finite())?;
        let normal = if normal.dot(&point) > 0.0 { -normal } else { normal };
        Some(Self { normal, offset: -normal.dot(&point) })
    }

    /// The plane of least squared distance to `points`.
    pub fn fit(points: impl Iterator<Item = Vec3>) -> Option<Self> {
        let (mut count, mut sum, mut products) = (0.0, nalgebra::Vector3::<f64>::zeros(), Matrix3::<f64>::zeros());
        for point in points.map(|point| point.cast::<f64>()) {
            count += 1.0;
            sum += point;
            products += point * point.transpose();
        }
        if count < 3.0 {
            return None;
        }
        let mean = sum / count;
        let eigen = (products / count - mean * mean.transpose()).try_symmetric_eigen(1e-12, 100)?;
        Self::new(mean.cast(), eigen.eigenvectors.column(eigen.eigenvalues.imin()).into_owned().cast())
    }

    #[inline]
    pub fn height(&self, point: Vec3) -> f32 {
        self.normal.dot(&point) + self.offset
    }

    /// Where a ray from the camera meets the plane. A ray that misses gives a distant point.
    #[inline]
    pub fn hit(&self, ray: Vec3) -> Vec3 {
        ray * (self.offset / (-self.normal.dot(&ray)).max(0.02))
    }

    /// The table frame: its origin is on the plane below the camera, z is up and x is to the
    /// camera's right.
    pub fn table_from_camera(&self) -> Pose {
        let right = if self.normal.x.abs() < 0.95 { Vec3::x() } else { Vec3::y() };
        let y = self.normal.cross(&right).normalize();
        let rows = Matrix3::from_columns(&[y.cross(&self.normal), y, self.normal]).transpose();
        let rotation = Rotation::from_rotation_matrix(&Rotation3::from_matrix_unchecked(rows));
        Pose::from_parts(Vec3::new(0.0, 0.0, self.offset).into(), rotation)
    }
}
