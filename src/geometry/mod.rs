//! Planes, outlines and boxes, in metres.

mod outline;
mod plane;
mod rigid;

pub use outline::{Outline, Rectangle};
pub use plane::Plane;
pub use rigid::fit_rigid;

pub type Vec2 = nalgebra::Vector2<f32>;
pub type Vec3 = nalgebra::Vector3<f32>;
pub type Rotation = nalgebra::UnitQuaternion<f32>;

/// A rigid transform. Variables are named `to_from_from`, as in `base_from_camera`.
pub type Pose = nalgebra::Isometry3<f32>;

/// Applies `pose` to a point.
#[inline]
pub fn transform(pose: &Pose, point: Vec3) -> Vec3 {
    pose.rotation * point + pose.translation.vector
}

/// Builds a pose from a translation and an `[x, y, z, w]` quaternion of about unit length.
pub fn checked_pose(translation: [f32; 3], [x, y, z, w]: [f32; 4]) -> Option<Pose> {
    let quaternion = nalgebra::Quaternion::new(w, x, y, z);
    let sane = (quaternion.norm() - 1.0).abs() < 0.02 && translation.iter().all(|metres| metres.abs() < 1e4);
    sane.then(|| Pose::from_parts(Vec3::from(translation).into(), Rotation::from_quaternion(quaternion)))
}

/// A box standing on the table: its z axis is the table's normal and its x axis its longer side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OrientedBox {
    /// The pose of its centre.
    pub pose: Pose,
    pub size: Vec3,
}

impl OrientedBox {
    pub fn centre(&self) -> Vec3 {
        self.pose.translation.vector
    }

    /// Bits 0, 1 and 2 of a corner's index say whether it is at the far end of x, y and z.
    pub fn corners(&self) -> [Vec3; 8] {
        std::array::from_fn(|i| {
            transform(&self.pose, Vec3::from_fn(|axis, _| ((i >> axis & 1) as f32 - 0.5) * self.size[axis]))
        })
    }
}

/// The least and the greatest of `values`.
#[inline]
pub fn span(values: impl IntoIterator<Item = f32>) -> (f32, f32) {
    let widen = |(low, high): (f32, f32), value: f32| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    };
    values.into_iter().fold((f32::MAX, f32::MIN), widen)
}

/// How far `points` stretch along a unit vector.
pub fn width_along(points: &[Vec2], direction: Vec2) -> f32 {
    let (low, high) = span(points.iter().map(|point| point.dot(&direction)));
    high - low
}

/// The value below which `share` of `values` lie, or 0 if there are none. Reorders `values`.
pub fn quantile(values: &mut [f32], share: f32) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = ((values.len() - 1) as f32 * share).round() as usize;
    // Floats order as these integers do, which compare faster. The map is its own inverse.
    let (keys, key) = (bytemuck::cast_slice_mut::<f32, i32>(values), |bits: i32| bits ^ (bits >> 31 & i32::MAX));
    keys.iter_mut().for_each(|bits| *bits = key(*bits));
    keys.select_nth_unstable(rank);
    keys.iter_mut().for_each(|bits| *bits = key(*bits));
    values[rank]
}
