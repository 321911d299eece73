//! A checked pair of colour and depth, aligned pixel for pixel.

use std::time::Duration;

use crate::camera::Intrinsics;
use crate::geometry::{Pose, Vec3};
use crate::image::{Image, Rgb, file::MAX_SIDE};

/// Depths outside this range, in metres, count as unknown.
pub const DEPTH_RANGE: std::ops::RangeInclusive<f32> = 0.05..=30.0;

/// The plausible numbers of metres in one step of 16-bit depth.
pub const DEPTH_UNITS: std::ops::RangeInclusive<f32> = 1e-5..=0.1;

/// Metres in one unit of the usual 16-bit depth picture.
pub const MILLIMETRE: f32 = 0.001;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("colour is {}x{} but depth is {}x{}; register depth to colour, or give a calibration with extrinsics", color.0, color.1, depth.0, depth.1)]
    SizesDiffer { color: (usize, usize), depth: (usize, usize) },
    #[error("a frame of {0}x{1} is outside the limits of 1 to {MAX_SIDE} pixels a side")]
    Size(usize, usize),
    #[error("no camera has fx = {}, fy = {}, cx = {}, cy = {} at {}x{}", intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy, size.0, size.1)]
    Intrinsics { intrinsics: Intrinsics, size: (usize, usize) },
}

#[derive(Clone, Debug)]
pub struct Frame {
    color: Image<Rgb>,
    depth: Image<f32>,
    intrinsics: Intrinsics,
    /// The stem of its file, where it has one.
    pub name: String,
    /// When it was captured: since the Unix epoch, or since the start of a recording without a clock.
    pub time: Duration,
    /// Where the camera was in the robot's frame, if that is known.
    pub base_from_camera: Option<Pose>,
}

impl Frame {
    /// Takes depth in metres. Values that are not a plausible distance become 0, for unknown.
    pub fn new(color: Image<Rgb>, mut depth: Image<f32>, intrinsics: Intrinsics) -> Result<Self, Error> {
        let size = color.size();
        check_size(size)?;
        if size != depth.size() {
            return Err(Error::SizesDiffer { color: size, depth: depth.size() });
        }
        if !intrinsics.is_plausible(size) {
            return Err(Error::Intrinsics { intrinsics, size });
        }
        for z in depth.pixels_mut() {
            *z = if (*z >= *DEPTH_RANGE.start()) & (*z <= *DEPTH_RANGE.end()) { *z } else { 0.0 };
        }
        Ok(Self { color, depth, intrinsics, name: String::new(), time: Duration::ZERO, base_from_camera: None })
    }

    pub fn color(&self) -> &Image<Rgb> {
        &self.color
    }

    /// Metres along the optical axis; 0 where unknown.
    pub fn depth(&self) -> &Image<f32> {
        &self.depth
    }

    pub fn intrinsics(&self) -> &Intrinsics {
        &self.intrinsics
    }

    pub fn size(&self) -> (usize, usize) {
        self.color.size()
    }

    /// The point that a pixel sees, in the camera's frame, if its depth is known.
    #[inline]
    pub fn point(&self, x: usize, y: usize) -> Option<Vec3> {
        let z = self.depth[(x, y)];
        (z > 0.0).then(|| self.intrinsics.ray(x as f32, y as f32) * z)
    }
}

/// Refuses a picture that is empty or past [`MAX_SIDE`].
pub fn check_size((width, height): (usize, usize)) -> Result<(), Error> {
    if [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
        Ok(())
    } else {
        Err(Error::Size(width, height))
    }
}

/// Converts raw depth, at `unit` metres a step, to metres.
pub fn to_metres(depth: &Image<u16>, unit: f32) -> Image<f32> {
    // In double precision a distance comes out the same whatever unit it was recorded in.
    let steps_per_metre = f64::from(unit.recip()).round();
    let exact = (steps_per_metre * f64::from(unit) - 1.0).abs() < 1e-6;
    let unit = if exact { steps_per_metre.recip() } else { f64::from(unit) };
    depth.map(|steps| (f64::from(steps) * unit) as f32)
}

pub fn to_millimetres(depth: &Image<f32>) -> Image<u16> {
    depth.map(|metres| (metres * 1000.0 + 0.5) as u16)
}
