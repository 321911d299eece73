//! What a structured-light or stereo camera does to a perfect picture.

use rayon::prelude::*;

use super::Shot;
use super::paint::{hash, noise};
use super::render::Sample;
use crate::camera::Intrinsics;
use crate::frame::Frame;
use crate::geometry::Vec2;
use crate::image::{Image, Rgb};

/// A camera's faults. The defaults resemble a Kinect v1.
#[derive(Clone, Debug)]
pub struct Sensor {
    /// The spread of colour noise, on a scale of 0 to 1.
    pub grain: f32,
    /// The share of a pixel's colour that comes from its neighbours.
    pub blur: f32,
    /// The standard deviation of depth at 1 m, in metres. It grows with the square of the distance.
    pub depth_noise: f32,
    /// The size of the blotches of that noise, in pixels.
    pub blotch: f32,
    /// How far a flat surface bends over the picture, as a share of its distance.
    pub warp: f32,
    /// How far depth edges wander, in pixels.
    pub jitter: f32,
    /// How far depth is out of register with colour, in pixels.
    pub offset: Vec2,
    /// From the projector to the camera, in metres; it leaves a band without depth beside each object.
    pub baseline: f32,
    /// How readily depth is lost on surfaces that return it well, from 0 to 1.
    pub holes: f32,
    /// The share of pixels on depth edges that land between the two surfaces.
    pub flying: f32,
    /// The width of the picture's border without depth, in pixels.
    pub border: usize,
}

impl Default for Sensor {
    fn default() -> Self {
        Self {
            grain: 0.015,
            blur: 0.4,
            depth_noise: 0.0014,
            blotch: 4.0,
            warp: 0.002,
            jitter: 1.2,
            offset: Vec2::zeros(),
            baseline: 0.04,
            holes: 0.03,
            flying: 0.1,
            border: 0,
        }
    }
}

impl Sensor {
    /// A camera without faults.
    pub fn perfect() -> Self {
        Self {
            grain: 0.0,
            blur: 0.0,
            depth_noise: 0.0,
            warp: 0.0,
            jitter: 0.0,
            baseline: 0.0,
            holes: 0.0,
            flying: 0.0,
            ..Self::default()
        }
    }

    pub(super) fn observe(&self, ideal: &Image<Sample>, intrinsics: Intrinsics, seed: u64) -> Shot {
        let ((width, height), seed) = (ideal.size(), (seed as u32).wrapping_mul(8));
        let (mut color, mut depth) = (Image::filled(width, height, [0; 3]), Image::filled(width, height, 0.0));
        let rows = color.pixels_mut().par_chunks_mut(width).zip(depth.pixels_mut().par_chunks_mut(width));
        rows.enumerate().for_each(|(y, (colors, depths))| {
            for x in 0..width {
                colors[x] = self.color(ideal, x, y, seed);
                let framed = (self.border..width.saturating_sub(self.border)).contains(&x) && y >= self.border / 2;
                depths[x] = if framed { self.depth(ideal, x as f32, y as f32, seed).unwrap_or(0.0) } else { 0.0 };
            }
            self.cast_projector_shadows(depths, intrinsics.fx);
        });
        let frame = Frame::new(color, depth, intrinsics).expect("a scene's camera is a plausible one");
        Shot { frame, bodies: ideal.map(|sample| sample.body) }
    }

    fn color(&self, ideal: &Image<Sample>, x: usize, y: usize, seed: u32) -> Rgb {
        let beside = [
            (x.saturating_sub(1), y),
            ((x + 1).min(ideal.width() - 1), y),
            (x, y.saturating_sub(1)),
            (x, (y + 1).min(ideal.height() - 1)),
        ];
        let blurred = ideal[(x, y)].color * (1.0 - self.blur)
            + beside.iter().map(|&at| ideal[at].color).sum::<super::Color>() * self.blur / 4.0;
        std::array::from_fn(|c| {
            (255.0 * (blurred[c] + 2.0 * self.grain * (hash((3 * x + c) as i32, y as i32, seed) - 0.5))) as u8
        })
    }

    fn depth(&self, ideal: &Image<Sample>, x: f32, y: f32, seed: u32) -> Option<f32> {
        let blotch = |size: f32, salt: u32| noise(x / size, y / size, seed + salt) * 2.0 - 1.0;
        let (u, v) =
            (x + self.offset.x + self.jitter * blotch(4.0, 1), y + self.offset.y + self.jitter * blotch(4.0, 2));
        let sample = ideal.nearest(u, v)?;
        if sample.echo * (1.0 - self.holes) < 0.5 + 0.5 * blotch(9.0, 3) - 0.04
            && (self.holes > 0.0 || sample.echo < 0.2)
        {
            return None;
        }
        let chance = hash(x as i32, y as i32, seed + 4);
        let z = match ideal.nearest(u + 1.0, v + 1.0) {
            Some(next) if chance < self.flying && next.depth > 0.0 => {
                sample.depth + (next.depth - sample.depth) * chance / self.flying
            }
            _ => sample.depth,
        };
        let bend = self.warp * (noise(x / 260.0, y / 260.0, self.warp.to_bits()) * 2.0 - 1.0);
        // Interpolated uniform noise has a standard deviation of about 0.4.
        let noisy = z * (1.0 + bend) + z * z * self.depth_noise * blotch(self.blotch, 5) / 0.4;
        // Disparity is measured in steps, of about twice the noise.
        let step = (2.0 * self.depth_noise).max(1e-5);
        let measured = (step * (1.0 / (noisy * step) + 0.5) as i32 as f32).recip();
        Some((measured * 1000.0 + 0.5) as i32 as f32 / 1000.0).filter(|&z| z < 8.0)
    }

    /// Clears the depth of pixels that something nearer hides from the projector, which is to the right.
    fn cast_projector_shadows(&self, depths: &mut [f32], focal_length: f32) {
        let mut leftmost = f32::MAX;
        for (x, z) in depths.iter_mut().enumerate().rev().filter(|(_, z)| **z > 0.0) {
            let seen_at = x as f32 - self.baseline * focal_length / *z;
            if seen_at > leftmost + 0.5 {
                *z = 0.0;
            }
            leftmost = leftmost.min(seen_at);
        }
    }
}
