//! Which pixels of a picture belong to one object.

use std::ops::Range;

use super::Image;

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Region {
    /// All of a picture.
    pub fn whole((width, height): (usize, usize)) -> Self {
        Self { x: 0, y: 0, width, height }
    }

    /// The smallest region that holds `pixels`, if there are any.
    pub fn enclosing(pixels: impl Iterator<Item = (usize, usize)>) -> Option<Self> {
        let (left, top, right, bottom) = pixels
            .fold((usize::MAX, usize::MAX, 0, 0), |(left, top, right, bottom), (x, y)| {
                (left.min(x), top.min(y), right.max(x + 1), bottom.max(y + 1))
            });
        (right > 0).then(|| Self { x: left, y: top, width: right - left, height: bottom - top })
    }

    pub fn area(&self) -> usize {
        self.width * self.height
    }

    pub fn columns(&self) -> Range<usize> {
        self.x..self.x + self.width
    }

    pub fn rows(&self) -> Range<usize> {
        self.y..self.y + self.height
    }

    pub fn pixels(self) -> impl Iterator<Item = (usize, usize)> {
        self.rows().flat_map(move |y| self.columns().map(move |x| (x, y)))
    }

    /// Widened by `margin` on each side, as far as a picture of `size` allows.
    pub fn grown(&self, margin: usize, size: (usize, usize)) -> Self {
        let (x, y) = (self.x.saturating_sub(margin), self.y.saturating_sub(margin));
        Self {
            x,
            y,
            width: (self.columns().end + margin).min(size.0) - x,
            height: (self.rows().end + margin).min(size.1) - y,
        }
    }

    /// The number of pixels in both regions over the number in either.
    pub fn iou(&self, other: &Self) -> f32 {
        self.overlap(other) as f32 / (self.area() + other.area() - self.overlap(other)).max(1) as f32
    }

    /// The number of pixels in both regions.
    pub fn overlap(&self, other: &Self) -> usize {
        let common = |a: Range<usize>, b: Range<usize>| a.end.min(b.end).saturating_sub(a.start.max(b.start));
        common(self.columns(), other.columns()) * common(self.rows(), other.rows())
    }
}

/// A set of pixels that is never empty, stored within its bounding rectangle.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    region: Region,
    inside: Image<bool>,
    area: usize,
}

fn row_ends(inside: &Image<bool>) -> impl Iterator<Item = (usize, usize)> {
    (0..inside.height()).flat_map(|y| {
        let row = inside.row(y).iter();
        [row.clone().position(|&set| set), row.clone().rposition(|&set| set)].into_iter().flatten().map(move |x| (x, y))
    })
}

impl Mask {
    /// The pixels of `region` that satisfy `inside`, if there are any.
    pub fn from_fn(region: Region, mut inside: impl FnMut(usize, usize) -> bool) -> Option<Self> {
        let loose = Image::from_fn(region.width, region.height, |x, y| inside(region.x + x, region.y + y));
        Self::from_image(region.x, region.y, &loose)
    }

    /// The set pixels of a picture whose first pixel is at `(left, top)`, if there are any.
    pub fn from_image(left: usize, top: usize, picture: &Image<bool>) -> Option<Self> {
        let tight = Region::enclosing(row_ends(picture))?;
        let inside = picture.crop(tight);
        let area = inside.pixels().iter().filter(|&&set| set).count();
        Some(Self { region: Region { x: left + tight.x, y: top + tight.y, ..tight }, inside, area })
    }

    pub fn union(&self, other: &Self) -> Self {
        let region = Region::enclosing(self.row_ends().chain(other.row_ends()));
        region
            .and_then(|region| Self::from_fn(region, |x, y| self.contains(x, y) || other.contains(x, y)))
            .expect("neither mask is empty")
    }

    /// The same mask in the coordinates of a crop that holds it.
    pub fn within(mut self, crop: Region) -> Self {
        (self.region.x, self.region.y) = (self.region.x - crop.x, self.region.y - crop.y);
        self
    }

    pub fn region(&self) -> Region {
        self.region
    }

    /// The mask as a picture of its region.
    pub fn inside(&self) -> &Image<bool> {
        &self.inside
    }

    pub fn area(&self) -> usize {
        self.area
    }

    pub fn contains(&self, x: usize, y: usize) -> bool {
        let (x, y) = (x.wrapping_sub(self.region.x), y.wrapping_sub(self.region.y));
        x < self.region.width && y < self.region.height && self.inside[(x, y)]
    }

    /// Whether `other` comes within about `reach` pixels of this mask.
    pub fn is_near(&self, other: &Self, reach: usize) -> bool {
        let steps = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
            .map(|(x, y)| (x * reach as isize, y * reach as isize));
        let reaches = |(x, y): (usize, usize)| {
            steps.iter().any(|&(dx, dy)| self.contains(x.wrapping_add_signed(dx), y.wrapping_add_signed(dy)))
        };
        self.region.grown(reach, (usize::MAX, usize::MAX)).overlap(&other.region) > 0 && other.sample(400).any(reaches)
    }

    pub fn pixels(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sample(usize::MAX)
    }

    /// The first and last pixel of each row, which span the mask's convex hull.
    pub fn row_ends(&self) -> impl Iterator<Item = (usize, usize)> {
        row_ends(&self.inside).map(|(x, y)| (self.region.x + x, self.region.y + y))
    }

    /// Pixels on a square lattice chosen to give roughly `count` or fewer, and at least one.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = (usize, usize)> {
        let step = (self.area as f32 / count as f32).sqrt().ceil().max(1.0) as usize;
        let Region { x: left, y: top, width, height } = self.region;
        let first = self.inside.row(0).iter().position(|&set| set).unwrap_or(0) % step;
        (0..height).step_by(step).flat_map(move |y| {
            let row = self.inside.row(y);
            (first..width).step_by(step).filter(move |&x| row[x]).map(move |x| (left + x, top + y))
        })
    }

    /// The number of pixels in both masks over the number in either.
    pub fn iou(&self, other: &Self) -> f32 {
        let common = self.pixels().filter(|&(x, y)| other.contains(x, y)).count();
        common as f32 / (self.area + other.area - common) as f32
    }

    /// Row-major run lengths within the region, background first.
    pub fn run_lengths(&self) -> Vec<u32> {
        let pixels = self.inside.pixels();
        let runs = pixels.chunk_by(|a, b| a == b).map(|run| run.len() as u32);
        pixels[0].then_some(0).into_iter().chain(runs).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn run_lengths_rebuild_any_mask() {
        let mut rng = crate::random::seeded(2);
        for _ in 0..200 {
            let picture = Image::from_fn(9, 7, |_, _| rng.random_bool(0.3));
            let mask = Mask::from_fn(Region::whole((9, 7)), |x, y| picture[(x, y)]).unwrap();
            let runs = mask.run_lengths();
            let flat: Vec<bool> =
                runs.iter().enumerate().flat_map(|(i, &run)| vec![i % 2 == 1; run as usize]).collect();
            assert_eq!(flat, picture.crop(mask.region()).pixels());
            assert_eq!(mask.area(), picture.pixels().iter().filter(|&&set| set).count());
            assert!(mask.sample(1).count() >= 1);
        }
    }
}
