//! A cheap sketch of an object's looks, enough to tell it from its neighbours in the next frame.

use crate::frame::Frame;
use crate::segment::Object;
use crate::simd::{split, tent};

/// Bins along each of two axes of colour, and of brightness.
const BINS: usize = 7;
const LEVELS: usize = 3;

#[derive(Clone, Debug)]
pub(super) struct Signature {
    /// The roots of a histogram of colours, so that a dot product compares two of them.
    colors: [f32; BINS * BINS * LEVELS],
    /// The footprint's length and the height, in metres.
    size: [f32; 2],
    /// Whether those are of the whole object.
    complete: bool,
}

impl Signature {
    pub fn of(object: &Object, frame: &Frame, with_color: bool, hidden: bool) -> Self {
        let mut colors = [0.0; BINS * BINS * LEVELS];
        for pixel in object.mask.sample(300) {
            let [red, green, blue] = if with_color { frame.color()[pixel].map(f32::from) } else { [0.0; 3] };
            let total = red + green + blue + 40.0;
            // Finer near grey, where most things are.
            let tint = |difference: f32| 0.5 + 0.62 * difference / (difference.abs() + 0.15 * total);
            let bins = |difference: f32| split(tint(difference).max(0.0) * (BINS - 1) as f32, BINS);
            let levels = tent::<LEVELS>((total / 805.0).sqrt() * (LEVELS - 1) as f32);
            for (i, a) in bins(red - green) {
                for (j, b) in bins(blue - (red + green) / 2.0) {
                    let bin = &mut colors.as_chunks_mut::<LEVELS>().0[i * BINS + j];
                    *bin = std::array::from_fn(|level| bin[level] + a * b * levels[level]);
                }
            }
        }
        colors = colors.map(f32::sqrt);
        crate::simd::normalize(&mut colors);
        Self {
            colors,
            size: [object.footprint.size.x, object.height],
            complete: object.measured && !object.truncated && !hidden,
        }
    }

    /// 1 for the same looks, and near 0 for different ones.
    pub fn likeness(&self, other: &Self) -> f32 {
        let color = crate::simd::dot(&self.colors, &other.colors).powi(2);
        let mismatch = |(own, others): (&f32, f32)| {
            let excess = ((own + 0.02) / (others + 0.02)).ln();
            // A part of something may be smaller than the whole, but not larger.
            let is_excused = if excess > 0.0 { !other.complete } else { !self.complete };
            excess * excess * if is_excused { 0.2 } else { 1.5 }
        };
        color * (-self.size.iter().zip(other.size).map(mismatch).sum::<f32>()).exp()
    }

    /// Moves towards a new sighting, unless that shows only a part of what was seen whole.
    pub fn absorb(&mut self, new: &Self) {
        // Slowly, so that a frame in which it is merged with a neighbour does not make it the neighbour.
        let rate = if self.complete && !new.complete { 0.03 } else { 0.15 };
        self.colors.iter_mut().zip(new.colors).for_each(|(own, new)| *own += rate * (new - *own));
        crate::simd::normalize(&mut self.colors);
        if !self.complete {
            (self.size, self.complete) = (new.size, new.complete);
        }
        self.size.iter_mut().zip(new.size).for_each(|(own, new)| *own += rate * (new - *own));
    }
}
