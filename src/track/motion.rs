//! How the camera moved over the table between two frames.
//!
//! The table's frame follows the camera's height and tilt by itself. What is left is a shift and a
//! turn in the plane, and the objects are the landmarks that tell them.

use nalgebra::Isometry2;

use crate::frame::Frame;
use crate::geometry::{Pose, Vec2};
use crate::image::Image;
use crate::segment::Segmentation;

/// Maps places in the last frame's table coordinates to this frame's.
pub(super) type Motion = Isometry2<f32>;

/// How far a landmark may be from where a motion puts it, in metres.
const SCATTER: f32 = 0.03;

/// The most pairs that propose a motion.
const MAX_PROPOSALS: usize = 24;

/// An object, and a track that looks like it.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub object: usize,
    pub before: Vec2,
    pub now: Vec2,
    pub weight: f32,
}

pub(super) fn apply(motion: &Motion, place: Vec2) -> Vec2 {
    motion.rotation * place + motion.translation.vector
}

/// The part of a motion in space that lies in the table's plane.
pub(super) fn flatten(pose: Pose) -> Motion {
    let along = pose.rotation * nalgebra::Vector3::x();
    Motion::new(pose.translation.vector.xy(), along.y.atan2(along.x))
}

/// For each object, its pair that `motion` explains best, weighted by how well.
fn explained(motion: &Motion, pairs: &[Pair]) -> Vec<Pair> {
    let weigh = |pair: &Pair| Pair {
        weight: pair.weight / (1.0 + (apply(motion, pair.before) - pair.now).norm_squared() / SCATTER.powi(2)).powi(2),
        ..*pair
    };
    pairs
        .chunk_by(|a, b| a.object == b.object)
        .filter_map(|own| own.iter().map(weigh).max_by(|a, b| a.weight.total_cmp(&b.weight)))
        .collect()
}

/// The motion of least weighted squared error. Landmarks that are close together leave the turn at `turn`.
fn fit(pairs: &[Pair], turn: f32) -> Option<Motion> {
    let total = Some(pairs.iter().map(|pair| pair.weight).sum::<f32>()).filter(|&total| total > 0.05)?;
    let before = pairs.iter().map(|pair| pair.before * pair.weight).sum::<Vec2>() / total;
    let now = pairs.iter().map(|pair| pair.now * pair.weight).sum::<Vec2>() / total;
    let moments = pairs.iter().map(|pair| {
        Vec2::new((pair.before - before).dot(&(pair.now - now)), (pair.before - before).perp(&(pair.now - now)))
            * pair.weight
    });
    let direction = moments.sum::<Vec2>() + Vec2::new(turn.cos(), turn.sin()) * SCATTER.powi(2);
    let angle = direction.y.atan2(direction.x);
    Some(Motion::new(now - nalgebra::Rotation2::new(angle) * before, angle))
}

/// The motion that explains the most objects. `pairs` are sorted by object; `last` is the motion before.
pub(super) fn estimate(pairs: &[Pair], last: Motion) -> Motion {
    if pairs.is_empty() {
        return Motion::identity();
    }
    let mut best = pairs.to_vec();
    best.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    best.truncate(MAX_PROPOSALS);
    let turn = last.rotation.angle();
    let singles = best.iter().filter_map(|&pair| fit(&[pair], turn));
    let is_rigid = |a: &Pair, b: &Pair| {
        a.object != b.object && ((a.before - b.before).norm() - (a.now - b.now).norm()).abs() < SCATTER
    };
    let doubles = best
        .iter()
        .enumerate()
        .flat_map(|(index, a)| best[..index].iter().filter(|b| is_rigid(a, b)).filter_map(|b| fit(&[*a, *b], turn)));
    // A jump needs more evidence than carrying on, or stopping.
    let jump = |motion: &Motion| {
        (motion.translation.vector - last.translation.vector).norm() + (motion.rotation.angle() - turn).abs()
    };
    let support = |motion: Motion| {
        (explained(&motion, pairs).iter().map(|pair| pair.weight).sum::<f32>() - jump(&motion).min(0.6), motion)
    };
    let chosen = [last, Motion::identity()]
        .into_iter()
        .chain(singles)
        .chain(doubles)
        .map(support)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(last, |(_, motion)| motion);
    (0..2).try_fold(chosen, |motion, _| fit(&explained(&motion, pairs), motion.rotation.angle())).unwrap_or(chosen)
}

/// Whether three or more objects have moved together by `motion`, and none has stayed behind.
pub(super) fn is_unanimous(motion: &Motion, pairs: &[Pair]) -> bool {
    let shift = |pair: &Pair| (pair.now - pair.before).norm();
    let error = |pair: &Pair| (apply(motion, pair.before) - pair.now).norm();
    let stays = |pair: &Pair| pair.weight > 0.7 && error(pair) > 0.004 + 3.0 * shift(pair);
    let follows = |pair: &&Pair| shift(pair) > 0.004 && error(pair) < 0.5 * shift(pair);
    let best = explained(motion, pairs);
    best.iter().filter(follows).count() >= 3.max(2 * best.len() / 3)
        && !explained(&Motion::identity(), pairs).iter().any(stays)
}

/// A thumbnail of everything but the objects, which tells whether the camera has moved at all.
#[derive(Default)]
pub(super) struct Scenery(Image<Option<(f32, f32)>>);

impl Scenery {
    /// Whether the view is still that of the last time it changed.
    pub fn is_still(&mut self, frame: &Frame, found: &Segmentation, with_color: bool) -> bool {
        let step = (frame.size().0 / 40).max(1);
        let mut thumbnail = Image::from_fn(frame.size().0 / step, frame.size().1 / step, |x, y| {
            let pixel = (x * step + step / 2, y * step + step / 2);
            Some((frame.depth()[pixel], if with_color { f32::from(frame.color()[pixel][1]) } else { 0.0 }))
        });
        for mask in found.objects.iter().map(|object| &object.mask).chain(&found.arms) {
            let region = mask.region().grown(step, (thumbnail.width() * step, thumbnail.height() * step));
            region
                .rows()
                .step_by(step)
                .for_each(|y| region.columns().step_by(step).for_each(|x| thumbnail[(x / step, y / step)] = None));
        }
        let (mut compared, mut moved, mut relit) = (0, 0, 0);
        for ((z, grey), (old_z, old_grey)) in
            thumbnail.pixels().iter().zip(self.0.pixels()).filter_map(|(new, old)| new.zip(*old))
        {
            compared += 1;
            moved += usize::from(z * old_z > 0.0 && (z - old_z).abs() > 0.004 + 0.008 * z * z);
            relit += usize::from((grey - old_grey).abs() > 14.0);
        }
        // Shadows change the light on part of the table, so colour has to change more widely.
        let still = thumbnail.size() == self.0.size() && moved * 25 < compared && relit * 4 < compared;
        if !still {
            self.0 = thumbnail;
        }
        still
    }
}
