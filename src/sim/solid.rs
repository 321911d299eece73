//! The shapes that bodies are made of, and where rays meet them.

use nalgebra::Matrix3;

use super::Paint;
use crate::geometry::{Pose, Vec2, Vec3, transform};

/// A shape within the cube from -1 to 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Cube,
    /// The surface `x² + y² = a + b z + c z²`, closed below, and above if it has a lid.
    Round {
        profile: [f32; 3],
        lid: bool,
    },
}

impl Shape {
    pub const BALL: Self = Self::Round { profile: [1.0, 0.0, -1.0], lid: true };
    pub const CYLINDER: Self = Self::Round { profile: [1.0, 0.0, 0.0], lid: true };
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Solid {
    pub shape: Shape,
    pub size: Vec3,
    pub body_from_solid: Pose,
    pub paint: Paint,
}

/// A solid in the world, ready for rays.
pub(super) struct Placed {
    pub solid: Solid,
    pub body: u16,
    pub corners: [Vec3; 8],
    centre: Vec3,
    unit_from_world: Matrix3<f32>,
}

impl Placed {
    pub fn new(solid: Solid, world_from_body: &Pose, body: u16) -> Self {
        let pose = world_from_body * solid.body_from_solid;
        let shrink = Matrix3::from_diagonal(&solid.size.map(|side| 2.0 / side));
        let corners = crate::geometry::OrientedBox { pose, size: solid.size }.corners();
        Self {
            solid,
            body,
            corners,
            centre: transform(&pose, Vec3::zeros()),
            unit_from_world: shrink * pose.rotation.inverse().to_rotation_matrix().matrix(),
        }
    }

    /// The least positive `t` at which `origin + t * direction` is on the surface.
    #[inline]
    pub fn hit(&self, origin: Vec3, direction: Vec3) -> Option<f32> {
        let (o, d) = (self.unit_from_world * (origin - self.centre), self.unit_from_world * direction);
        let Shape::Round { profile: [p0, p1, p2], lid } = self.solid.shape else {
            let (mut near, mut far) = (0.0f32, f32::INFINITY);
            for axis in 0..3 {
                let inverse = d[axis].recip();
                let (middle, half) = (-o[axis] * inverse, inverse.abs());
                (near, far) = (near.max(middle - half), far.min(middle + half));
            }
            return (near > 0.0 && near < far && far.is_finite()).then_some(near);
        };
        let a = d.x * d.x + d.y * d.y - p2 * d.z * d.z;
        let b = o.x * d.x + o.y * d.y - p2 * o.z * d.z - p1 * d.z / 2.0;
        let c = o.x * o.x + o.y * o.y - p0 - p1 * o.z - p2 * o.z * o.z;
        let root = (b * b - a * c).sqrt();
        let wall = [(-b - root) / a, (-b + root) / a].into_iter().filter(|t| (o.z + t * d.z).abs() <= 1.0);
        let ends = [-1.0, 1.0].into_iter().filter(|&z| z < 0.0 || lid).filter_map(|z| {
            let t = (z - o.z) / d.z;
            ((o + d * t).xy().norm_squared() <= p0 + p1 * z + p2).then_some(t)
        });
        wall.chain(ends).filter(|&t| t > 0.0).reduce(f32::min)
    }

    /// The unit normal and the colour at a point of the surface.
    pub fn surface(&self, point: Vec3) -> (Vec3, Vec3) {
        let unit = self.unit_from_world * (point - self.centre);
        let metres = unit.component_mul(&self.solid.size) / 2.0;
        let (normal, place, face) = match self.solid.shape {
            Shape::Round { profile: [_, p1, p2], .. } if unit.z.abs() < 0.999 => {
                let around = unit.y.atan2(unit.x) * self.solid.size.x / 2.0;
                (Vec3::new(unit.x, unit.y, -p1 / 2.0 - p2 * unit.z), Vec2::new(around, metres.z), 0)
            }
            Shape::Round { .. } => (Vec3::z(), metres.xy(), 2),
            Shape::Cube => {
                let axis = unit.iamax();
                (Vec3::ith(axis, 1.0), [metres.yz(), metres.xz(), metres.xy()][axis], axis as u32)
            }
        };
        (self.unit_from_world.tr_mul(&normal).normalize(), self.solid.paint.at(place, face))
    }
}
