//! Convex shapes on the table.

use super::{Vec2, width_along};

/// A convex polygon, counter-clockwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    corners: Vec<Vec2>,
}

/// A rectangle whose first side is the longer one and lies along `axis`.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub centre: Vec2,
    pub axis: Vec2,
    pub size: Vec2,
}

impl Outline {
    /// The convex hull.
    pub fn around(points: &[Vec2]) -> Self {
        // Most points lie within the hull of the outermost in eight directions, and need not be sorted.
        let mut outermost = [(f32::MIN, Vec2::zeros()); 8];
        for &point in points {
            let reaches = [point.x, point.y, point.x + point.y, point.x - point.y];
            for (best, reach) in outermost.iter_mut().zip(reaches.into_iter().chain(reaches.map(|reach| -reach))) {
                if reach > best.0 {
                    *best = (reach, point);
                }
            }
        }
        let inner = Self::chain(outermost.map(|(_, point)| point).into());
        let mut clearances = vec![if inner.corners.len() > 2 { f32::MAX } else { 0.0 }; points.len()];
        for (inward, offset) in inner.sides() {
            for (least, point) in clearances.iter_mut().zip(points) {
                *least = least.min(inward.x * point.x + inward.y * point.y + offset);
            }
        }
        Self::chain(
            points
                .iter()
                .zip(clearances)
                .filter(|(_, clearance)| *clearance <= 1e-6)
                .map(|(point, _)| *point)
                .collect(),
        )
    }

    /// Andrew's monotone chain.
    fn chain(mut points: Vec<Vec2>) -> Self {
        points.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
        let mut corners: Vec<Vec2> = Vec::new();
        for _ in 0..2 {
            let start = corners.len();
            for &point in &points {
                while matches!(corners[start..], [.., a, b] if (b - a).perp(&(point - a)) <= 0.0) {
                    corners.pop();
                }
                corners.push(point);
            }
            corners.pop();
            points.reverse();
        }
        Self { corners }
    }

    /// Drops the corners that add the least area, until at most `limit` are left.
    pub fn simplified(mut self, limit: usize) -> Self {
        while self.corners.len() > limit {
            let corner = |i: usize| self.corners[i % self.corners.len()];
            let area = |&i: &usize| (corner(i + 1) - corner(i)).perp(&(corner(i + 2) - corner(i)));
            let least = (0..self.corners.len()).min_by(|a, b| area(a).total_cmp(&area(b))).unwrap_or(0);
            self.corners.remove((least + 1) % self.corners.len());
        }
        self
    }

    pub fn corners(&self) -> &[Vec2] {
        &self.corners
    }

    fn edges(&self) -> impl Iterator<Item = (Vec2, Vec2)> {
        self.corners.iter().copied().zip(self.corners.iter().copied().cycle().skip(1))
    }

    pub fn area(&self) -> f32 {
        self.edges().map(|(a, b)| a.perp(&b)).sum::<f32>() / 2.0
    }

    /// Each side as `(inward, offset)`: a point lies `inward · p + offset` inside it.
    pub fn sides(&self) -> impl Iterator<Item = (Vec2, f32)> {
        self.edges().filter_map(|(a, b)| {
            let inward = Vec2::new(a.y - b.y, b.x - a.x).try_normalize(1e-9)?;
            Some((inward, -inward.dot(&a)))
        })
    }

    /// How far `point` is inside the outline; negative outside.
    pub fn clearance(&self, point: Vec2) -> f32 {
        self.sides().map(|(inward, offset)| inward.dot(&point) + offset).fold(f32::INFINITY, f32::min)
    }

    /// The direction of a side of the rectangle of least area around the outline.
    pub fn tightest_axis(&self) -> Vec2 {
        let area =
            |axis: &Vec2| width_along(&self.corners, *axis) * width_along(&self.corners, Vec2::new(-axis.y, axis.x));
        self.sides()
            .map(|(axis, _)| (area(&axis), axis))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(Vec2::x(), |(_, axis)| axis)
    }
}

impl Rectangle {
    /// The rectangle with a side along `axis` that holds `points`, but for a share `trim` of them
    /// beyond each side.
    pub fn along(axis: Vec2, points: &[Vec2], trim: f32) -> Self {
        let across = Vec2::new(-axis.y, axis.x);
        let [(a, length), (b, width)] = [axis, across].map(|direction| {
            let mut reach: Vec<f32> = points.iter().map(|point| point.dot(&direction)).collect();
            let (low, high) = (super::quantile(&mut reach, trim), super::quantile(&mut reach, 1.0 - trim));
            ((low + high) / 2.0, high - low)
        });
        let long = if length >= width { axis } else { across };
        Self {
            centre: axis * a + across * b,
            axis: long * long.x.signum(),
            size: Vec2::new(length.max(width), length.min(width)),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_tightest_rectangle_of_a_turned_rectangle_is_itself() {
        let mut rng = crate::random::seeded(3);
        for _ in 0..50 {
            let turn = nalgebra::Rotation2::new(rng.random_range(-1.5..1.5));
            let mut points: Vec<Vec2> =
                (0..100).map(|_| Vec2::new(rng.random_range(-2.0..2.0), rng.random_range(-1.0..1.0))).collect();
            points.extend([(2.0, 1.0), (-2.0, 1.0), (2.0, -1.0), (-2.0, -1.0)].map(|(x, y)| Vec2::new(x, y)));
            points.iter_mut().for_each(|point| *point = turn * *point + Vec2::new(3.0, 1.0));
            let outline = Outline::around(&points);
            assert!(points.iter().all(|&point| outline.clearance(point) > -1e-5));
            assert!((outline.area() - 8.0).abs() < 1e-3);
            let rectangle = Rectangle::along(outline.tightest_axis(), &points, 0.0);
            assert!((rectangle.size - Vec2::new(4.0, 2.0)).norm() < 1e-3);
            assert!((rectangle.centre - Vec2::new(3.0, 1.0)).norm() < 1e-3);
            assert!((rectangle.axis - turn * Vec2::x()).norm() < 1e-3);
        }
    }
}
