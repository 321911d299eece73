//! Samples a view's masked pixels along an affine map, four taps to a pixel.
//!
//! Only fetching the taps is done pixel by pixel; placing and summing them are loops that vectorise.

use nalgebra::Matrix2;

use crate::geometry::Vec2;
use crate::image::Region;
use crate::simd::vectorized;
use crate::view::View;

/// For each pixel, sums over its taps that lie in the mask, each times its weight.
#[derive(Default)]
pub(super) struct Sums {
    pub cover: Vec<f32>,
    pub color: [Vec<f32>; 3],
    pub depth: Vec<f32>,
    /// Of the taps that have depth.
    pub known: Vec<f32>,
}

#[derive(Default)]
pub(super) struct Resampler {
    sums: Sums,
    /// The x and y of each pixel in the view.
    places: [Vec<f32>; 2],
    /// One tap of each pixel: its weight, its index in the pictures and in the mask, and what is there.
    weights: Vec<f32>,
    indices: [Vec<u32>; 2],
    colors: Vec<[u8; 4]>,
    depths: Vec<f32>,
}

fn reset<T: Clone + Default>(buffer: &mut Vec<T>, count: usize) {
    buffer.clear();
    buffer.resize(count, T::default());
}

/// Rounds a whole number from 0 to 2²³, in a form that vectorises.
#[inline(always)]
fn whole(value: f32) -> u32 {
    (value + 8_388_608.0).to_bits() & 0x007f_ffff
}

impl Resampler {
    /// Pixel `p` of a picture of `size` lies at `origin + matrix · p` in the view. The mask is read `slip` further on.
    pub fn run(&mut self, view: &View, size: (usize, usize), matrix: Matrix2<f32>, origin: Vec2, slip: Vec2) -> &Sums {
        let (count, Sums { cover, color, depth, known }) = (size.0 * size.1, &mut self.sums);
        let floats = [cover, depth, known, &mut self.weights, &mut self.depths].into_iter().chain(color);
        floats.for_each(|buffer| reset(buffer, count));
        self.indices.iter_mut().for_each(|buffer| reset(buffer, count));
        reset(&mut self.colors, count);
        for (axis, places) in self.places.iter_mut().enumerate() {
            places.clear();
            for y in 0..size.1 as u16 {
                let (start, step) = (origin[axis] + matrix[(axis, 1)] * f32::from(y), matrix[(axis, 0)]);
                places.extend((0..size.0 as u16).map(|x| start + step * f32::from(x)));
            }
        }
        // When shrinking, the taps are spread over the pixel; otherwise they interpolate.
        let shrinks = matrix.determinant().abs() > 3.0;
        for corner in [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)].map(|(x, y)| Vec2::new(x, y)) {
            let offset = if shrinks { (matrix * (corner / 2.0).add_scalar(-0.25)).add_scalar(0.5) } else { corner };
            vectorized(
                #[inline(always)]
                || {
                    self.place(view, offset, !shrinks, slip.map(f32::round));
                    self.fetch(view);
                    self.add();
                },
            );
        }
        &self.sums
    }

    /// A tap outside the pictures or the mask's region gets no weight.
    #[inline(always)]
    fn place(&mut self, view: &View, offset: Vec2, interpolates: bool, slip: Vec2) {
        let (Region { x: left, y: top, width: mask_width, height: mask_height }, (width, height)) =
            (view.mask.region(), view.size());
        let (left, top, offset_x, offset_y) = (left as f32 - slip.x, top as f32 - slip.y, offset.x, offset.y);
        let (min_x, max_x) = (left.max(0.0), (left + mask_width as f32).min(width as f32));
        let (min_y, max_y) = (top.max(0.0), (top + mask_height as f32).min(height as f32));
        let [in_picture, in_mask] = &mut self.indices;
        let taps = self.weights.iter_mut().zip(in_picture).zip(in_mask);
        for (((weight, in_picture), in_mask), (&u, &v)) in taps.zip(self.places[0].iter().zip(&self.places[1])) {
            let (x, y) = ((u + offset_x).floor(), (v + offset_y).floor());
            let share = if interpolates { (1.0 - (u - x).abs()) * (1.0 - (v - y).abs()) } else { 0.25 };
            let inside = (x >= min_x) & (x < max_x) & (y >= min_y) & (y < max_y);
            let index = |x: f32, y: f32, width: usize| whole(y).wrapping_mul(width as u32).wrapping_add(whole(x));
            *weight = if inside { share.max(0.0) } else { 0.0 };
            *in_picture = if inside { index(x, y, width) } else { 0 };
            *in_mask = if inside { index(x - left, y - top, mask_width) } else { 0 };
        }
    }

    /// The last byte of a colour says whether the tap is in the mask.
    #[inline(always)]
    fn fetch(&mut self, view: &View) {
        let ([in_picture, in_mask], inside) = (&self.indices, view.mask.inside().pixels());
        let colors = view.color.as_ref().map_or(&[][..], |picture| picture.pixels());
        let depths = view.depth.as_ref().map_or(&[][..], |picture| picture.pixels());
        let taps = self.colors.iter_mut().zip(&mut self.depths);
        for ((color, depth), (&pixel, &in_mask)) in taps.zip(in_picture.iter().zip(in_mask)) {
            let [red, green, blue] = colors.get(pixel as usize).copied().unwrap_or_default();
            *color = [red, green, blue, inside[in_mask as usize].into()];
            *depth = depths.get(pixel as usize).copied().unwrap_or_default();
        }
    }

    #[inline(always)]
    fn add(&mut self) {
        let byte = |color: &[u8; 4], index: usize| (i32::from_le_bytes(*color) >> (8 * index) & 255) as f32;
        for ((cover, weight), color) in self.sums.cover.iter_mut().zip(&mut self.weights).zip(&self.colors) {
            *weight *= byte(color, 3);
            *cover += *weight;
        }
        for (channel, sums) in self.sums.color.iter_mut().enumerate() {
            for ((sum, weight), color) in sums.iter_mut().zip(&self.weights).zip(&self.colors) {
                *sum += weight * byte(color, channel);
            }
        }
        let sums = self.sums.depth.iter_mut().zip(&mut self.sums.known);
        for ((depth, known), (&weight, &z)) in sums.zip(self.weights.iter().zip(&self.depths)) {
            (*depth, *known) = (*depth + weight * z, *known + if z > 0.0 { weight } else { 0.0 });
        }
    }
}
