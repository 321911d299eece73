//! Measures a mask: where the object is on the table, and how large.

use super::Support;
use super::ransac::tolerance;
use crate::frame::Frame;
use crate::geometry::{Outline, Rectangle, Vec2, Vec3, quantile, span, transform};
use crate::image::Mask;

/// About how many of an object's pixels are measured.
const SAMPLES: usize = 900;

/// The share of points left outside each side of a box, against noise.
const TRIM: f32 = 0.004;

/// With depth on a smaller share of its pixels, an object is placed from its mask alone.
const MIN_DEPTH_SHARE: f32 = 0.2;

/// The least height of a box, in metres: about what depth can resolve.
const MIN_HEIGHT: f32 = 0.003;

/// Something on the table, in the table's frame.
#[derive(Clone, Debug)]
pub struct Object {
    pub mask: Mask,
    /// The mean of its visible surface.
    pub centroid: Vec3,
    pub footprint: Rectangle,
    /// Of its top, above the table.
    pub height: f32,
    /// Whether it has depth of its own; if not, its place and size are inferred from its mask.
    pub measured: bool,
    /// Whether the picture's edge cuts it.
    pub truncated: bool,
    /// Whether it is held above the table: long and low with the table showing beneath it, or as
    /// flat and narrow as a hand and high up.
    pub(super) hovers: bool,
    /// Of its lowest visible part, above the table.
    pub(super) bottom: f32,
    /// The points that the footprint holds.
    pub(super) ground: Vec<Vec2>,
}

impl Object {
    /// Its footprint with a side along `axis`, if that fits nearly as tightly as the best. Round
    /// things fit any axis, and would otherwise spin with the noise.
    pub fn footprint_near(&self, axis: Vec2) -> Rectangle {
        let along = Rectangle::along(axis, &self.ground, TRIM);
        if self.measured && along.size.product() < 1.08 * self.footprint.size.product() {
            along
        } else {
            self.footprint
        }
    }

    pub(super) fn measure(mask: Mask, frame: &Frame, support: &Support) -> Self {
        let (region, (width, height)) = (mask.region(), frame.size());
        let truncated =
            region.x < 2 || region.y < 2 || region.columns().end + 2 > width || region.rows().end + 2 > height;
        let Some(points) = surface(&mask, frame, support) else {
            let (footprint, height) = infer(&mask, frame, support);
            return Self {
                mask,
                centroid: footprint.centre.push(height / 2.0),
                footprint,
                height,
                measured: false,
                truncated,
                hovers: false,
                bottom: 0.0,
                ground: Vec::new(),
            };
        };
        let ground: Vec<Vec2> = points.iter().map(|point| point.xy()).collect();
        let footprint = Rectangle::along(Outline::around(&ground).tightest_axis(), &ground, TRIM);
        let mut heights: Vec<f32> = points.iter().map(|point| point.z).collect();
        let (bottom, top) = (quantile(&mut heights, 0.03), quantile(&mut heights, 0.985).max(MIN_HEIGHT));
        let is_hand = truncated && bottom > 0.06 && top - bottom < 0.05 && footprint.size.y < 0.13;
        let is_long = bottom > 0.03 && footprint.size.x > 1.5 * (top - bottom).max(footprint.size.y);
        let hovers = is_hand || is_long && share_above_free_space(&points, frame, support) > 0.5;
        Self {
            mask,
            centroid: points.iter().sum::<Vec3>() / points.len() as f32,
            footprint,
            height: top,
            measured: true,
            truncated,
            hovers,
            bottom,
            ground,
        }
    }
}

/// A sample of the object's own points, unless it has too few.
fn surface(mask: &Mask, frame: &Frame, support: &Support) -> Option<Vec<Vec3>> {
    let (depth, (width, height), camera) = (frame.depth(), frame.size(), frame.intrinsics());
    let (rotation, translation) =
        (support.table_from_camera.rotation.to_rotation_matrix(), support.table_from_camera.translation.vector);
    let (mut points, mut sampled) = (Vec::with_capacity(SAMPLES), 0);
    mask.sample(SAMPLES).for_each(|(x, y)| {
        sampled += 1;
        let Some(point) = frame.point(x, y) else { return };
        // A flying pixel lies between two surfaces, and so agrees with neither side.
        let reach = tolerance(point.z) / 2.0 + 4.0 * point.z / camera.fx;
        let agrees = |x: usize, y: usize| x < width && y < height && (depth[(x, y)] - point.z).abs() < reach;
        if (agrees(x.wrapping_sub(2), y) || agrees(x + 2, y)) && (agrees(x, y.wrapping_sub(2)) || agrees(x, y + 2)) {
            points.push(rotation * point + translation);
        }
    });
    // Where the mask spills over, it takes in the table or what is beyond it.
    let median = quantile(&mut points.iter().map(|point| point.z).collect::<Vec<_>>(), 0.5);
    let floor = if median > 0.012 { (0.4 * median).min(0.01) } else { -0.02 };
    points.retain(|point| point.z > floor);
    drop_strays(&mut points);
    (points.len() >= 4 && points.len() as f32 >= MIN_DEPTH_SHARE * sampled as f32).then_some(points)
}

/// Drops a few points that lie, across a gap, before or behind the rest.
fn drop_strays(points: &mut Vec<Vec3>) {
    const GAP: f32 = 0.015;
    // A gap leaves a whole band of half its width empty, which most objects have not.
    let (near, far) = span(points.iter().map(|point| point.y));
    let mut bands = vec![false; (2.0 * (far - near) / GAP).clamp(0.0, 1e4) as usize + 1];
    let last = bands.len() - 1;
    points.iter().for_each(|point| bands[((2.0 * (point.y - near) / GAP) as u32 as usize).min(last)] = true);
    if !bands.contains(&false) {
        return;
    }
    points.sort_unstable_by(|a, b| a.y.total_cmp(&b.y));
    let (count, few) = (points.len(), points.len() / 12);
    let is_gap = |index: &usize| points[*index].y - points[index - 1].y > GAP;
    let (start, end) = ((1..=few).rev().find(is_gap).unwrap_or(0), (count - few..count).find(is_gap).unwrap_or(count));
    points.truncate(end);
    points.drain(..start);
}

/// The share of `points` beneath which the camera sees the table, or something lying on it.
fn share_above_free_space(points: &[Vec3], frame: &Frame, support: &Support) -> f32 {
    let camera_from_table = support.table_from_camera.inverse();
    let is_free = |point: &&Vec3| {
        let foot = transform(&camera_from_table, point.xy().push(0.0));
        let pixel = frame.intrinsics().project(foot);
        frame.depth().nearest(pixel.x, pixel.y).is_some_and(|z| z > foot.z - 0.02)
    };
    points.iter().filter(is_free).count() as f32 / points.len() as f32
}

/// The footprint and height of an object without depth.
///
/// Its mask, cast on the table, is its footprint stretched away from the camera by its height. One
/// picture cannot tell the two apart, so it is taken to be no deeper than it is wide, like a glass.
fn infer(mask: &Mask, frame: &Frame, support: &Support) -> (Rectangle, f32) {
    let cast = |(x, y): (usize, usize)| {
        transform(&support.table_from_camera, support.plane.hit(frame.intrinsics().ray(x as f32, y as f32))).xy()
    };
    let shadow: Vec<Vec2> = mask.row_ends().map(cast).collect();
    let away = shadow.iter().sum::<Vec2>().try_normalize(1e-6).unwrap_or(Vec2::y());
    let (near, far) = span(shadow.iter().map(|point| point.dot(&away)));
    let (right, left) = span(shadow.iter().map(|point| away.perp(point)));
    // The top's shadow is magnified as much as it is displaced, so its width tells the object's.
    let share = (near / (far - (left - right)).max(1e-3)).clamp(0.0, 1.0);
    let height = support.plane.offset * (1.0 - share);
    if near <= 0.0 || height < 0.02 {
        return (Rectangle::along(Outline::around(&shadow).tightest_axis(), &shadow, 0.0), MIN_HEIGHT);
    }
    let side = (left - right) * share;
    let centre = away * (near + side / 2.0) + Vec2::new(-away.y, away.x) * (left + right) / 2.0 * share;
    (Rectangle { centre, axis: Vec2::x(), size: Vec2::repeat(side) }, height)
}
