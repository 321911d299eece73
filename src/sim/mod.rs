//! A simulated tabletop and RGB-D camera, with exact truth.
//!
//! It feeds the demo and the tests, and teaches the segmentation what recordings lack: piles, arms,
//! other tables and other cameras. The world's origin is the middle of the table top, with z up
//! and y away from the camera.

mod body;
mod clutter;
mod demo;
mod paint;
mod render;
mod sensor;
mod shadow;
mod solid;

pub use body::{Body, Role};
pub use paint::{Color, Paint, Pattern, Surface};
pub use sensor::Sensor;

use crate::camera::Intrinsics;
use crate::frame::Frame;
use crate::geometry::{Pose, Rotation, Vec2, Vec3};
use crate::image::{Image, Mask, Region};

#[derive(Clone, Debug)]
pub struct Scene {
    /// The table first, then everything else.
    pub bodies: Vec<Body>,
    pub world_from_camera: Pose,
    pub size: (usize, usize),
    pub intrinsics: Intrinsics,
    pub light: Light,
    pub sensor: Sensor,
}

#[derive(Clone, Debug)]
pub struct Light {
    /// Where the lamp hangs.
    pub lamp: Vec3,
    /// Its colour, times the camera's exposure.
    pub color: Color,
    /// The share of light that comes from all around, and so fills shadows.
    pub ambient: f32,
    /// The width of a shadow's edge, in metres.
    pub softness: f32,
    /// How strongly the table mirrors the lamp and the objects, from 0 to 1.
    pub gloss: f32,
}

/// A rendered frame and what it shows.
pub struct Shot {
    pub frame: Frame,
    /// The index in [`Scene::bodies`] of what each pixel sees.
    pub bodies: Image<Option<u16>>,
}

impl Shot {
    /// The visible pixels of a body.
    pub fn mask(&self, body: usize) -> Option<Mask> {
        Mask::from_fn(Region::whole(self.bodies.size()), |x, y| self.bodies[(x, y)] == Some(body as u16))
    }
}

impl Scene {
    /// An empty table of 1.4 by 0.9 m on a floor, seen by a Kinect from a metre away.
    pub fn table(paint: Paint) -> Self {
        let floor =
            Body::cuboid([12.0, 12.0, 0.1], Paint::new(Pattern::Speckle, [0.3, 0.31, 0.34], [0.24, 0.25, 0.28], 0.02));
        let mut scene = Self {
            bodies: vec![Body::cuboid([1.4, 0.9, 0.03], paint).scenery().raised(-0.03), floor.scenery().raised(-0.85)],
            world_from_camera: Pose::identity(),
            size: (640, 480),
            intrinsics: Intrinsics::centred(525.0, (640, 480)),
            light: Light {
                lamp: Vec3::new(-0.7, -0.5, 1.6),
                color: Vec3::repeat(1.05),
                ambient: 0.55,
                softness: 0.015,
                gloss: 0.05,
            },
            sensor: Sensor::default(),
        };
        scene.look_at(Vec2::zeros(), 1.0, 50f32.to_radians(), 0.0);
        scene
    }

    /// Aims the camera at a point of the table, from `elevation` above it and `azimuth` around it.
    pub fn look_at(&mut self, target: Vec2, distance: f32, elevation: f32, azimuth: f32) {
        let pitch = Rotation::from_axis_angle(&Vec3::x_axis(), -std::f32::consts::FRAC_PI_2 - elevation);
        let rotation = Rotation::from_axis_angle(&Vec3::z_axis(), azimuth) * pitch;
        self.world_from_camera =
            Pose::from_parts((target.push(0.0) - rotation * Vec3::z() * distance).into(), rotation);
    }

    /// Adds a body and returns its index.
    pub fn add(&mut self, body: Body) -> usize {
        self.bodies.push(body);
        self.bodies.len() - 1
    }

    /// Takes a picture. `seed` decides the sensor's noise.
    pub fn shoot(&self, seed: u64) -> Shot {
        self.sensor.observe(&render::render(self), self.intrinsics, seed)
    }
}
