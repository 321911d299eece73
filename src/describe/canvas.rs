//! Redraws a view at a standard size and angle, on a blank ground.

use nalgebra::{Matrix2, Rotation2};
use rand::RngExt;

use super::Settings;
use super::resample::Resampler;
use crate::geometry::{Vec2, Vec3};
use crate::image::{Image, Mask};
use crate::view::View;

/// An object this many times longer than wide has an axis to be turned to.
const LONG: f32 = 1.6;

/// Longer objects are widened to this aspect, so that a pen is more than one patch across.
const MAX_ASPECT: f32 = 3.0;

/// The longest side of a canvas.
pub const MAX_SIDE: usize = 300;

/// Relief is drawn with this many grey levels, of 1, to the metre, within this range of the
/// object's median depth; the ground is this far behind it.
const RELIEF_GAIN: f32 = 10.0;
const RELIEF_RANGE: f32 = 0.25;
const GROUND_DEPTH: f32 = 0.03;

/// A change to a view that leaves the object the same: what training adds to what it was shown.
#[derive(Clone, Copy, Debug)]
pub struct Variation {
    /// Turns the canvas by this angle, after any turn to the object's axis.
    turn: f32,
    /// Distorts the picture, as another viewpoint would.
    warp: Matrix2<f32>,
    /// Multiplies red, green and blue.
    light: Vec3,
    /// Moves the mask over the picture, in pixels.
    slip: Vec2,
    /// Multiplies the object's size in metres.
    growth: f32,
}

impl Variation {
    pub const NONE: Self = Self {
        turn: 0.0,
        warp: Matrix2::new(1.0, 0.0, 0.0, 1.0),
        light: Vec3::new(1.0, 1.0, 1.0),
        slip: Vec2::new(0.0, 0.0),
        growth: 1.0,
    };

    /// How a view is seen in one of several rounds of learning words. Every second view starts half turned.
    pub(super) fn for_words(settings: &Settings, view: usize, round: usize) -> Self {
        if settings.vary { Self::nth(view % 2 + round, view as u64) } else { Self::NONE }
    }

    /// The `index`th variation of a series. The first changes nothing, and every second one is a half turn.
    pub fn nth(index: usize, series: u64) -> Self {
        if index == 0 {
            return Self::NONE;
        }
        let mut rng = crate::random::seeded(series << 16 | index as u64);
        let mut within = |reach: f32| rng.random_range(-1.0..1.0) * reach;
        let roll = Rotation2::new(within(0.5));
        Self {
            turn: (index % 2) as f32 * std::f32::consts::PI + within(0.08),
            warp: roll * (Matrix2::identity() + Matrix2::from_fn(|_, _| within(0.12))),
            light: Vec3::from_fn(|_, _| within(0.03).exp()) * within(0.45).exp(),
            slip: Vec2::new(within(1.5), within(1.5)),
            growth: within(0.1).exp(),
        }
    }
}

#[derive(Default)]
pub(super) struct Canvas {
    /// How much of each pixel the object covers.
    pub cover: Image<f32>,
    /// Red, green and blue, from 0 to 1. They are not blended with the ground; the grey is.
    pub color: [Image<f32>; 3],
    pub grey: Image<f32>,
    /// In metres, with holes filled; all 0 if the view has no depth.
    pub depth: Image<f32>,
    /// Depth as a grey picture, relative to the object's median.
    pub relief: Image<f32>,
    /// The root of the mask's area over the focal length: times a depth, it is a size in metres.
    pub angular_size: f32,
    pub growth: f32,
    /// The median depth of the view, or 0.
    pub distance: f32,
    resampler: Resampler,
}

/// The direction of a mask's longer axis after `warp`, if it is long.
fn long_axis(mask: &Mask, warp: &Matrix2<f32>) -> Option<f32> {
    let points: Vec<Vec2> = mask.sample(600).map(|(x, y)| warp * Vec2::new(x as f32, y as f32)).collect();
    let mean = points.iter().sum::<Vec2>() / points.len() as f32;
    let moments: Matrix2<f32> = points.iter().map(|point| (point - mean) * (point - mean).transpose()).sum();
    let (middle, lean) = (moments.trace() / 2.0, Vec2::new((moments.m11 - moments.m22) / 2.0, moments.m12));
    // The half turn is cut at a diagonal, so that upright things all fall to the same side.
    let angle = (lean.y.atan2(lean.x) / 2.0 + std::f32::consts::FRAC_PI_4).rem_euclid(std::f32::consts::PI)
        - std::f32::consts::FRAC_PI_4;
    (middle + lean.norm() > LONG.powi(2) * (middle - lean.norm())).then_some(angle)
}

/// The canvas's size, and the map from its pixels to the view's as a matrix and an origin.
fn framing(mask: &Mask, settings: &Settings, variation: &Variation) -> ((usize, usize), Matrix2<f32>, Vec2) {
    let axis = if settings.vary { long_axis(mask, &variation.warp) } else { None };
    let turned = Rotation2::new(variation.turn - axis.unwrap_or(0.0)) * variation.warp;
    let (mut low, mut high) = (Vec2::repeat(f32::MAX), Vec2::repeat(f32::MIN));
    for (x, y) in mask.row_ends() {
        let point = turned * Vec2::new(x as f32, y as f32);
        (low, high) = (low.inf(&point), high.sup(&point));
    }
    let span = (high - low).add_scalar(1.0);
    let (wanted, padding) = match settings.side {
        Some(side) => {
            let aspect = (span.x / span.y).clamp(MAX_ASPECT.recip(), MAX_ASPECT).sqrt();
            // Whole strides, so that the patches reach both edges, and a rim of ground for the silhouette.
            (
                Vec2::new(aspect, aspect.recip()).map(|share| {
                    ((share * side as f32 - settings.patch as f32) / settings.stride as f32).round()
                        * settings.stride as f32
                        + settings.patch as f32
                }),
                2.0,
            )
        }
        None => (span * (MAX_SIDE as f32 / span.max()).min(1.0), 0.0),
    };
    let size = wanted.map(|side| side.round().clamp(settings.least_side() as f32, MAX_SIDE as f32));
    let scale = span.component_div(&size.map(|side| (side - 2.0 * padding).max(1.0)));
    let back = turned.try_inverse().unwrap_or_else(Matrix2::identity);
    let matrix = back * Matrix2::from_diagonal(&scale);
    ((size.x as usize, size.y as usize), matrix, back * (low + high) / 2.0 - matrix * size.add_scalar(-1.0) / 2.0)
}

impl Canvas {
    pub fn draw(&mut self, view: &View, settings: &Settings, variation: &Variation) {
        let ((width, height), matrix, origin) = framing(&view.mask, settings, variation);
        let [red, green, blue] = &mut self.color;
        let mut pictures = [&mut self.cover, red, green, blue, &mut self.depth, &mut self.grey, &mut self.relief];
        pictures.iter_mut().for_each(|picture| picture.reshape(width, height));
        self.growth = variation.growth;
        self.angular_size =
            variation.growth * (view.mask.area() as f32 / (view.intrinsics.fx * view.intrinsics.fy)).sqrt();
        self.distance = view.distance().unwrap_or(0.0);
        let (distance, light, count) = (self.distance, variation.light / 255.0, width * height);
        let sums = self.resampler.run(view, (width, height), matrix, origin, variation.slip);
        let [cover, red, green, blue, depth, grey, relief] = pictures.map(|picture| &mut picture.pixels_mut()[..count]);
        crate::simd::vectorized(
            #[inline(always)]
            || {
                cover.copy_from_slice(&sums.cover);
                for ((channel, sums), &light) in [&mut *red, green, blue].into_iter().zip(&sums.color).zip(&light) {
                    for ((value, sum), cover) in channel.iter_mut().zip(sums).zip(&*cover) {
                        *value = (sum * light / cover.max(1e-6)).min(1.0);
                    }
                }
                for ((((grey, cover), red), green), blue) in
                    grey.iter_mut().zip(&*cover).zip(&*red).zip(&*green).zip(&*blue)
                {
                    *grey = 0.5 + cover * (0.299 * red + 0.587 * green + 0.114 * blue - 0.5);
                }
                for ((depth, sum), &known) in depth.iter_mut().zip(&sums.depth).zip(&sums.known) {
                    let mean = (sum / known).max(distance - RELIEF_RANGE).min(distance + RELIEF_RANGE);
                    *depth = if known > 1e-3 { mean } else { distance };
                }
                for ((relief, cover), depth) in relief.iter_mut().zip(&*cover).zip(&*depth) {
                    *relief = RELIEF_GAIN * cover * (depth - distance - GROUND_DEPTH);
                }
            },
        );
    }
}
