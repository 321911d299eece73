//! Set scenes: the demo's, and one for timing.

use super::{Body, Paint, Pattern, Scene};
use crate::camera::Intrinsics;
use crate::geometry::Vec2;

impl Scene {
    /// The demo's table, `seconds` after the start. Some objects glide about, and the one without
    /// a name is left for the user to teach.
    pub fn demo(seconds: f32) -> Self {
        let mut scene = Self::table(Paint::wood());
        scene.look_at(Vec2::new(0.0, 0.02), 0.95, 48f32.to_radians(), 0.0);
        let (sway, drift) = ((0.7 * seconds).sin(), (0.45 * seconds).sin());
        let print = |first, second, scale| Paint::new(Pattern::Print, first, second, scale);
        let rubber = Paint::plain([0.98, 0.82, 0.1]);
        let head = Body::ellipsoid([0.05; 3], rubber).at(0.03, 0.0, 0.0).raised(0.045);
        let beak =
            Body::ellipsoid([0.035, 0.026, 0.012], Paint::plain([0.95, 0.4, 0.08])).at(0.058, 0.0, 0.0).raised(0.06);
        scene.bodies.extend([
            Body::cuboid([0.16, 0.06, 0.21], print([0.85, 0.16, 0.14], [0.98, 0.9, 0.6], 0.05)).named("cereal_box").at(
                -0.27,
                0.19,
                0.4 + 0.3 * drift,
            ),
            Body::bottle(0.07, 0.22, Paint::plain([0.12, 0.55, 0.3]), Paint::plain([0.92; 3]))
                .named("bottle")
                .at(0.3, 0.2, 0.0),
            Body::mug(0.085, 0.095, Paint::plain([0.16, 0.36, 0.8])).named("mug").at(
                0.02 + 0.07 * drift,
                0.18,
                0.5 * seconds,
            ),
            Body::vessel(0.16, 0.06, 0.45, 0.1, Paint::plain([0.93, 0.94, 0.96])).named("bowl").at(0.27, -0.05, 0.0),
            Body::ellipsoid([0.075; 3], Paint::new(Pattern::Speckle, [1.0, 0.5, 0.05], [0.92, 0.42, 0.04], 0.004))
                .named("orange")
                .at(0.05 + 0.08 * sway, -0.19, 0.0),
            Body::cuboid([0.19, 0.13, 0.02], print([0.32, 0.18, 0.5], [0.8, 0.75, 0.9], 0.06))
                .named("book")
                .at(-0.24, -0.1, -0.35),
            Body::ellipsoid([0.1, 0.07, 0.06], rubber).with(head).with(beak).at(0.02, -0.02, -0.6),
        ]);
        scene
    }

    /// `count` of the demo's things in rows, before a camera with pictures of `size`.
    pub fn laid_out(size: (usize, usize), count: usize) -> Self {
        let mut scene = Self::demo(0.0);
        let things = scene.bodies.split_off(2);
        let columns = (1.3 * count as f32).sqrt().ceil() as usize;
        let (length, width) = (0.24 * columns as f32, 0.27 * count.div_ceil(columns) as f32);
        scene.bodies[0] = Body::cuboid([length + 0.4, width + 0.4, 0.03], Paint::wood()).scenery().raised(-0.03);
        for (index, thing) in things.into_iter().cycle().take(count).enumerate() {
            let (column, row) = ((index % columns) as f32 + 0.5, (index / columns) as f32 + 0.5);
            scene.add(thing.at(0.24 * column - length / 2.0, 0.27 * row - width / 2.0, 0.4));
        }
        (scene.size, scene.intrinsics) = (size, Intrinsics::centred(1.15 * size.1 as f32, size));
        scene.look_at(Vec2::zeros(), 0.4 + 0.95 * width, 1.05, 0.0);
        scene
    }
}
