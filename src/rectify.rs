//! Makes a frame of a camera's raw pictures: undoes lens distortion and registers depth to colour.

use rayon::prelude::*;

use crate::camera::{Calibration, DepthCamera, Lens};
use crate::frame::{self, Frame};
use crate::geometry::{Vec2, Vec3};
use crate::image::{Image, Region, Rgb};

#[derive(Debug, thiserror::Error)]
pub enum RectifyError {
    #[error("the calibration is for {}x{} pictures, but these are {}x{}", calibrated.0, calibrated.1, actual.0, actual.1)]
    Resolution { calibrated: (usize, usize), actual: (usize, usize) },
    #[error("the calibration is for another resolution: its principal point ({cx}, {cy}) is far from the middle of a {}x{} picture", actual.0, actual.1)]
    Centre { cx: f32, cy: f32, actual: (usize, usize) },
    #[error(transparent)]
    Frame(#[from] frame::Error),
}

/// A table for each pixel, kept for as long as the lens and the picture's size stay the same.
#[derive(Default)]
struct Table(Option<(Lens, Image<Vec2>)>);

impl Table {
    fn get(&mut self, lens: &Lens, size: (usize, usize), entry: impl Fn(Vec2) -> Vec2) -> &Image<Vec2> {
        self.0.take_if(|(cached, table)| cached != lens || table.size() != size);
        &self
            .0
            .get_or_insert_with(|| {
                (*lens, Image::from_fn(size.0, size.1, |x, y| entry(lens.intrinsics.ray(x as f32, y as f32).xy())))
            })
            .1
    }
}

#[derive(Default)]
pub struct Rectifier {
    /// For each pixel of the frame, where it is in the raw colour picture.
    origins: Table,
    /// For each raw depth pixel, its ray.
    rays: Table,
}

impl Lens {
    /// Refuses pictures of another size than this lens was calibrated at.
    pub fn check(&self, actual: (usize, usize)) -> Result<(), RectifyError> {
        frame::check_size(actual)?;
        let (cx, cy) = (self.intrinsics.cx, self.intrinsics.cy);
        let is_central = |centre: f32, side: usize| (centre / side as f32 - 0.5).abs() < 0.15;
        match self.size {
            Some(calibrated) if calibrated != actual => Err(RectifyError::Resolution { calibrated, actual }),
            None if !is_central(cx, actual.0) || !is_central(cy, actual.1) => {
                Err(RectifyError::Centre { cx, cy, actual })
            }
            _ if !self.intrinsics.is_plausible(actual) => {
                Err(frame::Error::Intrinsics { intrinsics: self.intrinsics, size: actual }.into())
            }
            _ => Ok(()),
        }
    }
}

impl Rectifier {
    /// Takes depth in metres. The frame has the colour camera's intrinsics, without distortion.
    pub fn apply(
        &mut self,
        mut color: Image<Rgb>,
        mut depth: Image<f32>,
        calibration: &Calibration,
    ) -> Result<Frame, RectifyError> {
        let (lens, size) = (&calibration.color, color.size());
        lens.check(size)?;
        if let Some(camera) = &calibration.depth {
            camera.lens.check(depth.size())?;
            depth = register(
                &depth,
                self.rays.get(&camera.lens, depth.size(), |bent| camera.lens.undistort(bent)),
                camera,
                lens,
                size,
            );
        }
        if lens.is_distorted() && depth.size() == size {
            let origins = self.origins.get(lens, size, |ray| lens.intrinsics.project(lens.distort(ray).push(1.0)));
            color = remap(origins, |at| color.interpolate(at.x, at.y).map(|value| (value + 0.5) as u8));
            if calibration.depth.is_none() {
                // Interpolated depth would lie between surfaces.
                depth = remap(origins, |at| depth.nearest(at.x, at.y).unwrap_or(0.0));
            }
        }
        Ok(Frame::new(color, depth, lens.intrinsics)?)
    }
}

fn remap<T: Copy + Send>(origins: &Image<Vec2>, sample: impl Fn(&Vec2) -> T + Sync + Send) -> Image<T> {
    Image::from_pixels(origins.width(), origins.height(), origins.pixels().par_iter().map(sample).collect())
        .expect("there is a pixel for each origin")
}

/// Draws each depth pixel as a square in the undistorted colour picture, the nearest on top.
fn register(
    depth: &Image<f32>,
    rays: &Image<Vec2>,
    camera: &DepthCamera,
    color: &Lens,
    size: (usize, usize),
) -> Image<f32> {
    let mut registered = Image::filled(size.0, size.1, 0.0);
    let (rotation, translation) =
        (camera.color_from_depth.rotation.to_rotation_matrix(), camera.color_from_depth.translation.vector);
    // A little over half a depth pixel, so that squares leave no cracks between them.
    let reach = (0.55 * color.intrinsics.fx / camera.lens.intrinsics.fx).min(8.0);
    for (&z, ray) in depth.pixels().iter().zip(rays.pixels()).filter(|(z, _)| frame::DEPTH_RANGE.contains(*z)) {
        let point: Vec3 = rotation * (ray.push(1.0) * (z + camera.shift)) + translation;
        let centre = color.intrinsics.project(point);
        let [x, right] = [-reach, reach].map(|side| ((centre.x + side + 1.0) as usize).min(size.0));
        let [y, bottom] = [-reach, reach].map(|side| ((centre.y + side + 1.0) as usize).min(size.1));
        for pixel in (Region { x, y, width: right - x, height: bottom - y }).pixels() {
            if point.z > 0.0 && (registered[pixel] == 0.0 || point.z < registered[pixel]) {
                registered[pixel] = point.z;
            }
        }
    }
    registered
}
