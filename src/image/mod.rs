//! Pictures, rectangles in them, and masks.

pub mod file;
mod mask;

use std::ops::{Index, IndexMut};

pub use mask::{Mask, Region};

pub type Rgb = [u8; 3];

/// Row-major pixels, indexed by `(x, y)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image<T> {
    width: usize,
    height: usize,
    pixels: Vec<T>,
}

impl<T: Copy> Image<T> {
    /// Returns `None` unless there are exactly `width * height` pixels.
    pub fn from_pixels(width: usize, height: usize, pixels: Vec<T>) -> Option<Self> {
        (width.checked_mul(height) == Some(pixels.len())).then_some(Self { width, height, pixels })
    }

    /// Converts pixels of `N` bytes, in rows that start `stride` bytes apart. Returns `None` if
    /// there are too few bytes.
    pub fn from_rows<const N: usize>(
        width: usize,
        height: usize,
        bytes: &[u8],
        stride: usize,
        convert: impl Fn([u8; N]) -> T,
    ) -> Option<Self> {
        let mut pixels = Vec::with_capacity((width * height).min(bytes.len()));
        for y in 0..height {
            let row = bytes.get(y * stride..y * stride + width * N).filter(|_| stride >= width * N)?;
            pixels.extend(row.as_chunks().0.iter().map(|&pixel| convert(pixel)));
        }
        Some(Self { width, height, pixels })
    }

    pub fn filled(width: usize, height: usize, value: T) -> Self {
        Self { width, height, pixels: vec![value; width * height] }
    }

    pub fn from_fn(width: usize, height: usize, mut pixel: impl FnMut(usize, usize) -> T) -> Self {
        let mut pixels = Vec::with_capacity(width * height);
        for y in 0..height {
            pixels.extend((0..width).map(|x| pixel(x, y)));
        }
        Self { width, height, pixels }
    }

    /// Makes this a buffer of the given size for the caller to overwrite, keeping its allocation.
    pub fn reshape(&mut self, width: usize, height: usize)
    where
        T: Default,
    {
        (self.width, self.height) = (width, height);
        self.pixels.resize(width * height, T::default());
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }

    pub fn pixels(&self) -> &[T] {
        &self.pixels
    }

    pub fn pixels_mut(&mut self) -> &mut [T] {
        &mut self.pixels
    }

    pub fn row(&self, y: usize) -> &[T] {
        &self.pixels[y * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        &mut self.pixels[y * self.width..][..self.width]
    }

    /// The pixel whose centre is nearest to `(x, y)`, if that is inside the picture.
    pub fn nearest(&self, x: f32, y: f32) -> Option<T> {
        let (x, y) = (x + 0.5, y + 0.5);
        (x >= 0.0 && y >= 0.0 && x < self.width as f32 && y < self.height as f32)
            .then(|| self[(x as usize, y as usize)])
    }

    /// The four pixels around `(x, y)` with their bilinear weights. The border extends outwards.
    #[inline]
    pub fn around(&self, x: f32, y: f32) -> [(T, f32); 4] {
        let (x, y) = (x.max(0.0), y.max(0.0));
        let (left, top) = ((x as u32 as usize).min(self.width - 1), (y as u32 as usize).min(self.height - 1));
        let (right, bottom) = ((left + 1).min(self.width - 1), (top + 1).min(self.height - 1));
        let (u, v) = ((x - left as f32).min(1.0), (y - top as f32).min(1.0));
        [
            (self[(left, top)], (1.0 - u) * (1.0 - v)),
            (self[(right, top)], u * (1.0 - v)),
            (self[(left, bottom)], (1.0 - u) * v),
            (self[(right, bottom)], u * v),
        ]
    }

    pub fn map<U>(&self, convert: impl FnMut(T) -> U) -> Image<U> {
        Image { width: self.width, height: self.height, pixels: self.pixels.iter().copied().map(convert).collect() }
    }

    pub fn crop(&self, region: Region) -> Self {
        let mut pixels = Vec::with_capacity(region.area());
        for y in region.rows() {
            pixels.extend_from_slice(&self.row(y)[region.columns()]);
        }
        Self { width: region.width, height: region.height, pixels }
    }

    /// The pixels that share a side with `(x, y)`.
    pub fn neighbours(&self, (x, y): (usize, usize)) -> impl Iterator<Item = (usize, usize)> + use<T> {
        let (width, height) = self.size();
        [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)]
            .into_iter()
            .filter(move |&(x, y)| x < width && y < height)
    }

    /// Numbers the 4-connected groups of pixels that satisfy `inside`, from 1; other pixels get 0.
    /// Also returns how many groups there are.
    pub fn components(&self, inside: impl Fn(T) -> bool) -> (Image<u32>, usize) {
        let mut free = self.map(inside);
        let (mut labels, mut count, mut pending) = (self.map(|_| 0u32), 0, Vec::new());
        for start in 0..self.pixels.len() {
            if !free.pixels[start] {
                continue;
            }
            count += 1;
            pending.push((start % self.width, start / self.width));
            while let Some((x, y)) = pending.pop() {
                let row = free.row_mut(y);
                if !row[x] {
                    continue;
                }
                let left = row[..x].iter().rposition(|&free| !free).map_or(0, |last| last + 1);
                let right = row[x..].iter().position(|&free| !free).map_or(self.width, |length| x + length);
                row[left..right].fill(false);
                labels.row_mut(y)[left..right].fill(count);
                // The first pixel of each run that this one touches.
                for y in [y.wrapping_sub(1), y + 1].into_iter().filter(|&y| y < self.height) {
                    let row = free.row(y);
                    pending.extend((left..right).filter(|&x| row[x] && (x == left || !row[x - 1])).map(|x| (x, y)));
                }
            }
        }
        (labels, count as usize)
    }
}

impl Image<f32> {
    #[inline]
    pub fn interpolate(&self, x: f32, y: f32) -> f32 {
        self.around(x, y).iter().map(|(value, weight)| value * weight).sum()
    }
}

impl Image<Rgb> {
    /// The colour at `(x, y)`, from 0 to 255.
    #[inline]
    pub fn interpolate(&self, x: f32, y: f32) -> [f32; 3] {
        let around = self.around(x, y);
        std::array::from_fn(|c| around.iter().map(|(pixel, weight)| f32::from(pixel[c]) * weight).sum())
    }
}

impl<T> Index<(usize, usize)> for Image<T> {
    type Output = T;

    fn index(&self, (x, y): (usize, usize)) -> &T {
        &self.pixels[y * self.width + x]
    }
}

impl<T> IndexMut<(usize, usize)> for Image<T> {
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut T {
        &mut self.pixels[y * self.width + x]
    }
}
