//! Things of known size and pose.

use std::f32::consts::{FRAC_PI_2, PI};

use super::solid::{Shape, Solid};
use super::{Paint, Surface};
use crate::geometry::{Pose, Rotation, Vec3, transform};

/// What a body is to the recogniser.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Object,
    Arm,
    /// Tables, walls and whatever else is not to be reported.
    Scenery,
}

/// A rigid thing. Its origin is the middle of its base.
#[derive(Clone, Debug)]
pub struct Body {
    pub name: &'static str,
    pub role: Role,
    /// The sides of its main part's bounding box, in metres.
    pub size: Vec3,
    pub world_from_body: Pose,
    pub(super) solids: Vec<Solid>,
}

impl Body {
    fn single(shape: Shape, size: [f32; 3], paint: Paint) -> Self {
        let solid =
            Solid { shape, size: size.into(), body_from_solid: Pose::translation(0.0, 0.0, size[2] / 2.0), paint };
        Self { name: "", role: Role::Object, size: size.into(), world_from_body: Pose::identity(), solids: vec![solid] }
    }

    pub fn cuboid(size: [f32; 3], paint: Paint) -> Self {
        Self::single(Shape::Cube, size, paint)
    }

    pub fn cylinder(diameter: f32, height: f32, paint: Paint) -> Self {
        Self::single(Shape::CYLINDER, [diameter, diameter, height], paint)
    }

    pub fn ellipsoid(size: [f32; 3], paint: Paint) -> Self {
        Self::single(Shape::BALL, size, paint)
    }

    /// An open cup, bowl or plate, whose foot is `foot` times as wide as its rim.
    pub fn vessel(diameter: f32, height: f32, foot: f32, bulge: f32, paint: Paint) -> Self {
        let profile = [(1.0 + foot * foot) / 2.0 + bulge, (1.0 - foot * foot) / 2.0, -bulge];
        let mut vessel = Self::single(Shape::Round { profile, lid: false }, [diameter, diameter, height], paint);
        vessel.solids[0].body_from_solid.translation.z += 0.003;
        vessel
    }

    pub fn mug(diameter: f32, height: f32, paint: Paint) -> Self {
        let handle = (0..=4)
            .map(|i| i as f32 * PI / 4.0)
            .map(|angle| Vec3::new(diameter / 2.0 + 0.03 * angle.sin(), 0.0, height * (0.5 + 0.3 * angle.cos())));
        Self::vessel(diameter, height, 0.92, 0.0, paint).with_tube(&handle.collect::<Vec<_>>(), 0.012, paint)
    }

    pub fn bottle(diameter: f32, height: f32, paint: Paint, cap: Paint) -> Self {
        let shoulder = Self::ellipsoid([diameter; 3], paint).raised(0.7 * height - diameter / 2.0);
        let bottle = Self::cylinder(diameter, 0.7 * height, paint).with(shoulder).with(Self::cylinder(
            0.4 * diameter,
            height,
            cap,
        ));
        Self { size: Vec3::new(diameter, diameter, height), ..bottle }
    }

    /// An open laptop, whose lid leans back by `lean` from upright.
    pub fn laptop(width: f32, lean: f32, case: Paint, screen: Paint) -> Self {
        let depth = 0.68 * width;
        let lid = Self::cuboid([width, 0.008, depth], screen)
            .at(0.0, depth / 2.0, 0.0)
            .raised(0.012)
            .tilted(Vec3::x() * -lean);
        let keys =
            Self::cuboid([0.9 * width, 0.45 * depth, 0.019], screen.with(Surface::Matte)).at(0.0, 0.15 * depth, 0.0);
        Self::cuboid([width, depth, 0.018], case).with(lid).with(keys)
    }

    /// A forearm from `elbow` to an open hand at `wrist`, in world coordinates.
    pub fn arm(elbow: Vec3, wrist: Vec3, sleeve: Paint, skin: Paint) -> Self {
        let along = (wrist - elbow).normalize();
        let side = along.cross(&Vec3::z()).normalize();
        let mut arm = Self::empty(Role::Arm).with_tube(&[elbow, wrist - along * 0.08], 0.08, sleeve).with_tube(
            &[wrist - along * 0.1, wrist],
            0.055,
            skin,
        );
        for finger in [-2.0, -1.0, 0.0, 1.0, 2.0f32] {
            let knuckle = wrist + along * (0.09 - 0.006 * finger * finger) + side * 0.016 * finger;
            let tip = knuckle + along * 0.06 + side * 0.007 * finger - Vec3::z() * 0.02;
            arm = arm.with_tube(&[wrist + side * 0.006 * finger, knuckle], 0.03, skin).with_tube(
                &[knuckle, tip],
                0.016,
                skin,
            );
        }
        arm
    }

    pub(super) fn empty(role: Role) -> Self {
        Self { name: "", role, size: Vec3::zeros(), world_from_body: Pose::identity(), solids: Vec::new() }
    }

    /// Adds a bent rod through `points`.
    pub(super) fn with_tube(mut self, points: &[Vec3], diameter: f32, paint: Paint) -> Self {
        for pair in points.windows(2) {
            let span = pair[1] - pair[0];
            let rotation = Rotation::rotation_between(&Vec3::z(), &span).unwrap_or_default();
            let body_from_solid = Pose::from_parts((pair[0] + span / 2.0).into(), rotation);
            self.solids.push(Solid {
                shape: Shape::CYLINDER,
                size: Vec3::new(diameter, diameter, span.norm() + 0.3 * diameter),
                body_from_solid,
                paint,
            });
        }
        self
    }

    /// Adds `part`, whose pose is taken to be in this body's frame.
    pub fn with(mut self, part: Self) -> Self {
        self.solids.extend(
            part.solids
                .iter()
                .map(|&solid| Solid { body_from_solid: part.world_from_body * solid.body_from_solid, ..solid }),
        );
        self
    }

    /// Laid on its side, with its former height along x.
    pub fn lying(self) -> Self {
        let size = self.size.zyx();
        let turned = self.at(-size.x / 2.0, 0.0, 0.0).raised(size.z / 2.0).tilted(Vec3::y() * FRAC_PI_2);
        Self { size, ..Self::empty(Role::Object).with(turned) }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn scenery(self) -> Self {
        Self { role: Role::Scenery, ..self }
    }

    /// Stood upright at `(x, y)` and turned by `yaw`, at its present height.
    pub fn at(mut self, x: f32, y: f32, yaw: f32) -> Self {
        self.world_from_body = Pose::new(Vec3::new(x, y, self.world_from_body.translation.z), Vec3::z() * yaw);
        self
    }

    pub fn raised(mut self, height: f32) -> Self {
        self.world_from_body.translation.z += height;
        self
    }

    /// Turned about its own origin, by a rotation vector in its own frame.
    pub fn tilted(mut self, turn: Vec3) -> Self {
        self.world_from_body.rotation *= Rotation::new(turn);
        self
    }

    /// The middle of its bounding box, in the world.
    pub fn centre(&self) -> Vec3 {
        transform(&self.world_from_body, Vec3::z() * self.size.z / 2.0)
    }
}
