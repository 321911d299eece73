//! What is known about a camera's optics.

use super::Intrinsics;
use crate::geometry::{Pose, Vec2};

/// One imager.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    pub intrinsics: Intrinsics,
    /// The size of the pictures that it was calibrated at, where that is known.
    pub size: Option<(usize, usize)>,
    /// OpenCV's k1, k2, p1, p2, k3, k4, k5, k6.
    pub distortion: [f32; 8],
}

/// A depth imager whose pictures are not yet registered to colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DepthCamera {
    pub lens: Lens,
    pub color_from_depth: Pose,
    /// Added to every depth, in metres.
    pub shift: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calibration {
    pub color: Lens,
    pub depth: Option<DepthCamera>,
    /// Metres in a step of 16-bit depth, where the calibration says.
    pub depth_unit: Option<f32>,
}

impl From<Lens> for Calibration {
    fn from(color: Lens) -> Self {
        Self { color, depth: None, depth_unit: None }
    }
}

impl Lens {
    pub fn pinhole(intrinsics: Intrinsics) -> Self {
        Self { intrinsics, size: None, distortion: [0.0; 8] }
    }

    /// From a row-major camera matrix, and distortion in one of ROS's models.
    pub fn new(
        matrix: &[f32],
        size: Option<(usize, usize)>,
        model: &str,
        coefficients: &[f32],
    ) -> Result<Self, String> {
        let &[fx, _, cx, 0.0, fy, cy, 0.0, 0.0, 1.0] = matrix else {
            return Err(format!("the camera matrix {matrix:?} is not of the form [fx, 0, cx, 0, fy, cy, 0, 0, 1]"));
        };
        let known = ["", "plumb_bob", "rational_polynomial"].iter().any(|known| model.eq_ignore_ascii_case(known));
        let used = coefficients.iter().rposition(|&coefficient| coefficient != 0.0).map_or(0, |last| last + 1);
        if used > 8 || used > 0 && !known || coefficients.iter().any(|coefficient| !coefficient.is_finite()) {
            return Err(format!(
                "the distortion {model:?} {coefficients:?} is not supported; plumb_bob and rational_polynomial are"
            ));
        }
        let distortion = std::array::from_fn(|index| coefficients.get(index).copied().unwrap_or(0.0));
        Ok(Self { intrinsics: Intrinsics { fx, fy, cx, cy }, size, distortion })
    }

    pub fn is_distorted(&self) -> bool {
        self.distortion != [0.0; 8]
    }

    /// Where the lens bends a ray, both as x and y at a depth of 1.
    pub fn distort(&self, ray: Vec2) -> Vec2 {
        let ([k1, k2, p1, p2, k3, k4, k5, k6], r2) = (self.distortion, ray.norm_squared());
        let radial = (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
        let cross = 2.0 * ray.x * ray.y;
        ray * radial
            + Vec2::new(p1 * cross + p2 * (r2 + 2.0 * ray.x * ray.x), p1 * (r2 + 2.0 * ray.y * ray.y) + p2 * cross)
    }

    /// The inverse of [`Self::distort`], by fixed-point iteration.
    pub fn undistort(&self, bent: Vec2) -> Vec2 {
        (0..10).fold(bent, |ray, _| ray + bent - self.distort(ray))
    }
}
