//! How pixels relate to rays: the pinhole model, lenses, and the files that describe them.

mod calibration;
mod file;

pub use calibration::{Calibration, DepthCamera, Lens};

use crate::geometry::{Vec2, Vec3};

/// A pinhole camera. Axes follow REP 103's optical frame: x right, y down, z forward.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Intrinsics {
    pub fx: f32,
    pub fy: f32,
    pub cx: f32,
    pub cy: f32,
}

impl Intrinsics {
    /// Square pixels around the centre of a picture of `size`.
    pub fn centred(focal_length: f32, (width, height): (usize, usize)) -> Self {
        Self { fx: focal_length, fy: focal_length, cx: (width as f32 - 1.0) / 2.0, cy: (height as f32 - 1.0) / 2.0 }
    }

    /// The ray through a pixel, scaled to a depth of 1.
    #[inline]
    pub fn ray(&self, x: f32, y: f32) -> Vec3 {
        Vec3::new((x - self.cx) / self.fx, (y - self.cy) / self.fy, 1.0)
    }

    #[inline]
    pub fn project(&self, point: Vec3) -> Vec2 {
        Vec2::new(point.x / point.z * self.fx + self.cx, point.y / point.z * self.fy + self.cy)
    }

    /// The same camera with blocks of `step` by `step` pixels taken as one.
    pub fn binned(&self, step: f32) -> Self {
        let centre = |c: f32| (c + 0.5) / step - 0.5;
        Self { fx: self.fx / step, fy: self.fy / step, cx: centre(self.cx), cy: centre(self.cy) }
    }

    /// The same camera for a crop whose first pixel is `(x, y)`.
    pub fn cropped(&self, x: f32, y: f32) -> Self {
        Self { cx: self.cx - x, cy: self.cy - y, ..*self }
    }

    /// Whether a real camera with pictures of `size` could have these values.
    pub fn is_plausible(&self, (width, height): (usize, usize)) -> bool {
        let focal = |f: f32| (0.1 * width.max(height) as f32..1e5).contains(&f);
        focal(self.fx)
            && focal(self.fy)
            && (0.0..=width as f32).contains(&self.cx)
            && (0.0..=height as f32).contains(&self.cy)
    }
}
