//! Finds the large planes in a frame, by RANSAC on a coarse lattice of points.

use rand::RngExt;

use crate::frame::Frame;
use crate::geometry::{Plane, Vec3};
use crate::image::Image;
use crate::simd::vectorized;

const MAX_PLANES: usize = 6;
const TRIALS: usize = 40;

/// A plane holds at least this share of the lattice.
const MIN_SHARE: f32 = 0.015;

/// The cosine of the largest angle between a plane and the surface at one of its points.
const MIN_ALIGNMENT: f32 = 0.8;

/// A point and the surface's unit normal there. Both are zero where depth is unknown.
#[derive(Clone, Copy, Default)]
pub(super) struct Surfel {
    pub point: Vec3,
    pub normal: Vec3,
}

/// How far from a plane its points may be at depth `z`, in metres. Triangulated depth errs with the
/// square of the distance.
#[inline]
pub(super) fn tolerance(z: f32) -> f32 {
    0.004 + 0.004 * z * z
}

impl Surfel {
    #[inline]
    pub fn lies_on(&self, plane: &Plane) -> bool {
        (plane.height(self.point).abs() < tolerance(self.point.z)) & (plane.normal.dot(&self.normal) > MIN_ALIGNMENT)
    }
}

/// Every `step`th point of the frame that `admits` accepts.
pub(super) fn lattice(frame: &Frame, step: usize, admits: impl Fn(Vec3) -> bool) -> Image<Surfel> {
    let (width, height) = frame.size();
    let points = Image::from_fn(width / step, height / step, |x, y| {
        frame.point(x * step + step / 2, y * step + step / 2).filter(|&point| admits(point))
    });
    Image::from_fn(points.width(), points.height(), |x, y| {
        let Some(point) = points[(x, y)] else { return Surfel::default() };
        let at = |x: usize, y: usize| points[(x.min(points.width() - 1), y.min(points.height() - 1))].unwrap_or(point);
        let (across, down) = (at(x + 1, y) - at(x.saturating_sub(1), y), at(x, y + 1) - at(x, y.saturating_sub(1)));
        Surfel { point, normal: down.cross(&across).try_normalize(1e-12).unwrap_or_default() }
    })
}

/// The planes of a lattice, largest first.
pub(super) fn planes(lattice: &Image<Surfel>) -> Vec<Plane> {
    let mut rng = crate::random::seeded(0);
    let least = (lattice.pixels().len() as f32 * MIN_SHARE).max(20.0) as usize;
    let mut free: Vec<Surfel> =
        lattice.pixels().iter().copied().filter(|surfel| surfel.normal != Vec3::zeros()).collect();
    let mut planes = Vec::new();
    while planes.len() < MAX_PLANES && free.len() >= least {
        let jury: Vec<Surfel> = free.iter().copied().step_by(free.len().div_ceil(400)).collect();
        let trials = (0..TRIALS).filter_map(|_| {
            // Companions that agree roughly with the first point make most trials good ones.
            let first = free[rng.random_range(0..free.len())];
            let agrees = |other: &Surfel| {
                other.normal.dot(&first.normal) > 0.9
                    && (other.point - first.point).normalize().dot(&first.normal).abs() < 0.25
            };
            let mut others = (0..30)
                .map(|_| free[rng.random_range(0..free.len())])
                .filter(agrees)
                .map(|other| other.point - first.point);
            Plane::new(first.point, others.next()?.cross(&others.next()?))
        });
        let votes = |plane: &Plane| {
            vectorized(
                #[inline(always)]
                || jury.iter().filter(|surfel| surfel.lies_on(plane)).count(),
            )
        };
        let refit =
            |plane: Plane| Plane::fit(free.iter().filter(|surfel| surfel.lies_on(&plane)).map(|surfel| surfel.point));
        let Some(plane) = trials.max_by_key(votes).and_then(refit).and_then(refit).and_then(refit) else { break };
        if free.iter().filter(|surfel| surfel.lies_on(&plane)).count() < least {
            break;
        }
        // Twice the tolerance, so that the bent rim of a surface does not come back as another plane.
        free.retain(|surfel| plane.height(surfel.point).abs() > 2.0 * tolerance(surfel.point.z));
        planes.push(plane);
    }
    planes
}
