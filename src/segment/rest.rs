//! Notices that nothing in a video is changing, so that its last segmentation still holds.

use std::f32::consts::LOG2_E;

use rayon::prelude::*;

use super::cues::Grid;
use super::ransac::tolerance;
use super::{Segmentation, Workspace};
use crate::camera::Intrinsics;
use crate::geometry::{Pose, span};
use crate::image::Region;
use crate::simd::vectorized;

/// Frames are compared in blocks of this many cells a side.
const BLOCK: usize = 4;

/// A block has changed if its mean colour moves by this many powers of two (about 6%) and this many
/// levels of 255, which matter in the dark; or if this many of its cells change depth.
const COLOR_CHANGE: f32 = 0.09;
const COLOR_NOISE: f32 = 3.0;
const DEPTH_CHANGES: usize = 8;
/// A result is reused once this many frames running gave as many objects, so that a glitch is
/// never prolonged, and then for at most this many frames.
const AGREEMENTS: u32 = 3;
const MAX_REUSES: u32 = 14;

/// All that a result depends on, besides the pictures.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Setting {
    pub size: (usize, usize),
    pub intrinsics: Intrinsics,
    /// With where the camera is, which then matters.
    pub workspace: Option<(Workspace, Option<Pose>)>,
    pub depth_only: bool,
}

#[derive(Default)]
pub(super) struct Rest {
    /// The last frame that was segmented, and its result.
    grid: Grid,
    setting: Option<Setting>,
    pub last: Option<Segmentation>,
    agreements: u32,
    reuses: u32,
}

impl Rest {
    /// Whether the last result will be reused if nothing has changed.
    pub fn may_reuse(&self) -> bool {
        self.agreements >= AGREEMENTS && self.reuses < MAX_REUSES
    }

    /// The last result, if it still holds for `grid`.
    pub fn reuse(&mut self, grid: &Grid, setting: Setting) -> Option<Segmentation> {
        let is_same =
            self.setting.replace(setting) == Some(setting) && self.last.is_some() && !differ(&self.grid, grid);
        self.agreements *= u32::from(is_same);
        let reused = self.last.as_ref().filter(|_| self.may_reuse()).cloned();
        self.reuses += 1;
        reused
    }

    /// Keeps a fresh result. `grid` is taken, and a spare buffer is left in its place.
    pub fn remember(&mut self, grid: &mut Grid, found: Option<&Segmentation>) {
        let count = |found: &Segmentation| (found.objects.len(), found.arms.len());
        self.agreements = if self.last.as_ref().map(count) == found.map(count) { self.agreements + 1 } else { 0 };
        (self.last, self.reuses) = (found.cloned(), 0);
        std::mem::swap(&mut self.grid, grid);
    }
}

/// Whether depth `z` is unlike any that was around a cell. The edges of a resting object wander by a cell.
fn has_moved(old: &Grid, z: f32, (x, y): (usize, usize)) -> bool {
    let around = Region { x, y, width: 1, height: 1 }.grown(1, old.depth.size());
    let (near, far) = span(around.pixels().map(|cell| old.depth[cell]).filter(|&z| z > 0.0));
    z > 0.0 && near <= far && !(near - tolerance(z)..=far + tolerance(z)).contains(&z)
}

fn differ(old: &Grid, new: &Grid) -> bool {
    let band_differs = |band: usize| {
        let (mut color, mut depth) = (vec![0.0f32; old.color.width()], vec![0.0f32; old.depth.width()]);
        vectorized(
            #[inline(always)]
            || {
                for y in band * BLOCK..((band + 1) * BLOCK).min(old.depth.height()) {
                    for ((sum, old), new) in color.iter_mut().zip(old.color.row(y)).zip(new.color.row(y)) {
                        *sum += new - old;
                    }
                    for ((count, old), new) in depth.iter_mut().zip(old.depth.row(y)).zip(new.depth.row(y)) {
                        *count += f32::from(u8::from((old * new > 0.0) & ((new - old).abs() > tolerance(*old))));
                    }
                }
            },
        );
        // Those sums are quick, and rule out nearly every block.
        let blocks = |columns: &[f32]| -> Vec<f32> {
            columns.chunks(BLOCK).map(|block| block.iter().sum::<f32>().abs()).collect()
        };
        let (width, height) = old.depth.size();
        let block = |index: usize| {
            let (x, y) = (index * BLOCK, band * BLOCK);
            Region { x, y, width: BLOCK.min(width - x), height: BLOCK.min(height - y) }
        };
        let color_differs = |(index, change): (usize, f32)| {
            let (cells, mean) = (block(index), change / (BLOCK * BLOCK) as f32);
            mean > COLOR_CHANGE && mean > COLOR_CHANGE + COLOR_NOISE * LOG2_E / old.color[(cells.x, cells.y)].exp2()
        };
        let depth_differs = |(index, count): (usize, f32)| {
            count >= DEPTH_CHANGES as f32
                && block(index).pixels().filter(|&cell| has_moved(old, new.depth[cell], cell)).count() >= DEPTH_CHANGES
        };
        color.chunks(width).any(|channel| blocks(channel).into_iter().enumerate().any(color_differs))
            || blocks(&depth).into_iter().enumerate().any(depth_differs)
    };
    // A covered camera changes no known depth into another.
    let known = |grid: &Grid| grid.depth.pixels().iter().filter(|&&z| z > 0.0).count();
    (0..old.depth.height().div_ceil(BLOCK)).into_par_iter().with_min_len(16).any(band_differs)
        || known(old).abs_diff(known(new)) > old.depth.pixels().len() / 100
}
