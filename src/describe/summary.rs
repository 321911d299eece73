//! Two descriptors of a whole object that go beyond the paper: its exact colours, and its size in
//! metres. They tell apart objects of one kind, which patches see as alike.

use nalgebra::Matrix3;

use super::canvas::Canvas;
use crate::geometry::Vec3;
use crate::simd::{split, tent};
use crate::view::View;

/// Bins of hue, saturation and brightness.
const HUES: usize = 24;
const SATURATIONS: usize = 6;
const BRIGHTNESSES: usize = 4;
pub(super) const PALETTE: usize = HUES * SATURATIONS * BRIGHTNESSES;

/// Added to brightness, so that the noise of dark pixels does not pass for colour.
const DARK: f32 = 0.05;

/// Sizes are coded on a logarithmic scale between these, in metres.
const SMALLEST: f32 = 0.005;
const LARGEST: f32 = 0.6;
const SIZES: usize = 16;
pub(super) const EXTENT: usize = 3 * SIZES * SIZES;

/// A histogram of the object's colours, each spread over its neighbouring bins.
pub(super) fn palette(canvas: &Canvas, histogram: &mut [f32]) {
    histogram.fill(0.0);
    let [red, green, blue] = canvas.color.each_ref().map(|channel| channel.pixels());
    let bins = histogram.as_chunks_mut::<BRIGHTNESSES>().0;
    for (pixel, &cover) in canvas.cover.pixels().iter().enumerate().step_by(2).filter(|(_, cover)| **cover > 0.0) {
        let (red, green, blue) = (red[pixel], green[pixel], blue[pixel]);
        let (high, low) = (red.max(green).max(blue), red.min(green).min(blue));
        let chroma = high - low + 1e-6;
        let (start, lean) = if high == red {
            (6.0, green - blue)
        } else if high == green {
            (2.0, blue - red)
        } else {
            (4.0, red - green)
        };
        let saturation = chroma / (high + DARK) * (1.0 + DARK);
        let brightness = tent::<BRIGHTNESSES>(high * (BRIGHTNESSES - 1) as f32);
        for (hue, a) in split((start + lean / chroma) * (HUES / 6) as f32, 2 * HUES) {
            for (saturation, b) in split(saturation * (SATURATIONS - 1) as f32, SATURATIONS) {
                // Grey has no hue.
                let bin = &mut bins[saturation * HUES + if saturation == 0 { 0 } else { hue % HUES }];
                *bin = std::array::from_fn(|level| bin[level] + cover * a * b * brightness[level]);
            }
        }
    }
}

/// Gaussian kernels on pairs of the object's spreads along its principal axes, and its area.
pub(super) fn extent(view: &View, canvas: &Canvas, code: &mut [f32]) {
    code.fill(0.0);
    let (Some(depth), distance @ 1e-6..) = (&view.depth, canvas.distance) else { return };
    // A pixel far from the rest in depth belongs to something else, whatever the mask says.
    let reach = 0.02 + canvas.angular_size * distance;
    let point = |(x, y): (usize, usize)| {
        let z = depth[(x, y)];
        view.intrinsics.ray(x as f32, y as f32) * if (z - distance).abs() < reach && z > 0.0 { z } else { distance }
    };
    let points: Vec<Vec3> = view.mask.sample(400).map(point).collect();
    let mean = points.iter().sum::<Vec3>() / points.len() as f32;
    let covariance = points.iter().map(|point| (point - mean) * (point - mean).transpose()).sum::<Matrix3<f32>>()
        / points.len() as f32;
    let Some(eigen) = covariance.try_symmetric_eigen(1e-6, 100) else { return };
    // A uniform rod is √12 standard deviations long.
    let mut sides: [f32; 3] =
        eigen.eigenvalues.map(|variance| canvas.growth * (12.0 * variance.max(0.0)).sqrt()).into();
    sides.sort_by(f32::total_cmp);
    let [thickness, width, length] = sides;

    let kernels = |size: f32| -> [f32; SIZES] {
        let place = ((size + SMALLEST) / SMALLEST).ln() / (LARGEST / SMALLEST).ln() * (SIZES - 1) as f32;
        std::array::from_fn(|bin| (-2.0 * (place.min((SIZES - 1) as f32) - bin as f32).powi(2)).max(-20.0).exp())
    };
    let pairs = [(length, width), (length, thickness), (length, canvas.angular_size * distance)];
    for (block, (first, second)) in code.chunks_exact_mut(SIZES * SIZES).zip(pairs) {
        let (first, second) = (kernels(first), kernels(second));
        block.iter_mut().enumerate().for_each(|(bin, value)| *value = first[bin / SIZES] * second[bin % SIZES]);
    }
}
