//! Joins pieces of one object: a handle and its body, and two ends that something in front cuts apart.
//!
//! Two ends are one object if nothing but nearer things shows between them, their tops are level,
//! and together they fill one rectangle as wide as each. Round things fail the last test, so two
//! cans stay two; two equal boxes in line, with the gap between them hidden, do not.

use super::{Object, Support};
use crate::frame::Frame;
use crate::geometry::{Outline, Rectangle, Vec2, transform, width_along};

/// In metres: how far tops and sides may differ, and the longest stretch that may be hidden.
const TOLERANCE: f32 = 0.009;
const MAX_HIDDEN: f32 = 0.2;

pub(super) fn rejoin(mut objects: Vec<Object>, frame: &Frame, support: &Support) -> Vec<Object> {
    let mut first = 0;
    while first < objects.len() {
        if let Some(second) =
            (first + 1..objects.len()).find(|&second| are_one(&objects[first], &objects[second], frame, support))
        {
            let second = objects.remove(second);
            objects[first] = Object::measure(objects[first].mask.union(&second.mask), frame, support);
        }
        first += 1;
    }
    objects
}

fn are_one(a: &Object, b: &Object, frame: &Frame, support: &Support) -> bool {
    let apart = (a.footprint.centre - b.footprint.centre).norm() - (a.footprint.size.x + b.footprint.size.x) / 2.0;
    let are_level = a.measured && b.measured && (a.height - b.height).abs() < TOLERANCE;
    let are_ends = || are_level && gap_is_hidden(a, b, frame, support) && fill_one_rectangle(a, b);
    apart < MAX_HIDDEN && (hangs_on(a, b) || hangs_on(b, a) || are_ends())
}

/// Whether `handle` is small, slim and well off the table, right beside `body` and no higher than it.
fn hangs_on(handle: &Object, body: &Object) -> bool {
    let is_slight = handle.footprint.size.y < 0.025 && 8 * handle.mask.area() < body.mask.area();
    let is_beside =
        || handle.ground.iter().step_by(4).any(|own| body.ground.iter().any(|other| (own - other).norm() < TOLERANCE));
    is_slight
        && handle.bottom > 0.03
        && handle.height < body.height
        && body.mask.is_near(&handle.mask, 3)
        && is_beside()
}

/// Looks along the line between the middles of the two tops.
fn gap_is_hidden(a: &Object, b: &Object, frame: &Frame, support: &Support) -> bool {
    const STEPS: usize = 40;
    let camera_from_table = support.table_from_camera.inverse();
    let (mut hidden, mut open) = (0, 0);
    for step in 0..=STEPS {
        let point = transform(&camera_from_table, a.centroid.lerp(&b.centroid, step as f32 / STEPS as f32));
        let pixel = frame.intrinsics().project(point);
        let (x, y) = (pixel.x as usize, pixel.y as usize);
        match frame.depth().nearest(pixel.x, pixel.y) {
            Some(z) if z == 0.0 || a.mask.contains(x, y) || b.mask.contains(x, y) => {}
            Some(z) if z < point.z - 2.0 * TOLERANCE => hidden += 1,
            _ => open += 1,
        }
    }
    hidden >= STEPS / 8 && open <= 1
}

fn fill_one_rectangle(a: &Object, b: &Object) -> bool {
    let points = [&a.ground[..], &b.ground].concat();
    let outline = Outline::around(&points);
    let whole = Rectangle::along(outline.tightest_axis(), &points, 0.0);
    let sides = [whole.axis, Vec2::new(-whole.axis.y, whole.axis.x)];
    let across = usize::from((a.centroid - b.centroid).xy().normalize().dot(&sides[0]).abs() > 0.7);
    let is_filled = |(x, y): (f32, f32)| {
        let corner = whole.centre + sides[0] * x * whole.size.x + sides[1] * y * whole.size.y;
        outline.clearance(corner) > -(0.13 * whole.size.y).min(1.5 * TOLERANCE)
    };
    let corners =
        [(-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5)].into_iter().filter(|&corner| is_filled(corner)).count();
    corners >= 3
        && [a, b]
            .into_iter()
            .all(|piece| width_along(&piece.ground, sides[across]) > whole.size[across] - 2.0 * TOLERANCE)
}
