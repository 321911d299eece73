//! Cuts objects out of a frame.
//!
//! RANSAC finds the table's plane, and a mixture of Gaussians its colour. Each cell of the picture
//! is restated relative to both, a small network weighs those cues, and the cells that it marks are
//! grouped into objects.

mod color;
mod cues;
mod field;
mod group;
mod network;
mod object;
mod ransac;
mod rejoin;
mod rest;
mod support;

use rayon::prelude::*;

pub use cues::{CUES, cell_size};
pub use group::MAX_OBJECTS;
pub use object::Object;
pub use support::Support;

use crate::frame::Frame;
use crate::geometry::{Vec3, transform};
use crate::image::{Image, Mask, Region};

/// How far beyond the visible table an object may stand, in metres; it may hide the table it is on.
const OVERHANG: f32 = 0.08;

/// Why nothing can be seen in a frame.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Blind {
    #[error("the frame has no depth: the camera may be covered or too close, or the depth unit wrong")]
    NoDepth,
    #[error("no table is in view: no large flat surface was found")]
    NoTable,
    #[error("nothing with depth lies within the configured workspace")]
    EmptyWorkspace,
}

/// A box that confines the search, in the robot's frame where that is known and else the camera's.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workspace {
    pub min: [f32; 3],
    pub max: [f32; 3],
}

impl Workspace {
    fn contains(&self, point: Vec3, frame: &Frame) -> bool {
        let point = frame.base_from_camera.map_or(point, |base_from_camera| transform(&base_from_camera, point));
        (0..3).all(|axis| (self.min[axis]..=self.max[axis]).contains(&point[axis]))
    }
}

/// What is on the table in one frame.
#[derive(Clone, Debug)]
pub struct Segmentation {
    pub support: Support,
    pub objects: Vec<Object>,
    /// Arms that reach in from outside the picture. They are not objects, but they hide some.
    pub arms: Vec<Mask>,
    /// Whether there are more than [`MAX_OBJECTS`], so that the smallest are left out.
    pub too_many: bool,
}

/// Segments frame after frame, reusing its buffers.
#[derive(Default)]
pub struct Segmenter {
    pub workspace: Option<Workspace>,
    /// Never look at colour.
    pub depth_only: bool,
    grid: cues::Grid,
    network: network::Network,
    rest: rest::Rest,
}

impl Segmenter {
    /// Segments a frame by itself.
    pub fn segment(&mut self, frame: &Frame) -> Result<Segmentation, Blind> {
        let table = self.load(frame)?;
        Ok(self.cut_out(frame, table))
    }

    /// Segments the next frame of a video. The choice of table stays steady, and while nothing
    /// changes the last result is reused.
    pub fn follow(&mut self, frame: &Frame) -> Result<Segmentation, Blind> {
        let (workspace, previous) = (self.workspace, self.rest.last.as_ref().map(|last| last.support.plane));
        let find = || support::find(frame, workspace.as_ref(), previous.as_ref());
        let workspace = workspace.map(|workspace| (workspace, frame.base_from_camera));
        let setting = rest::Setting {
            size: frame.size(),
            intrinsics: *frame.intrinsics(),
            workspace,
            depth_only: self.depth_only,
        };
        // Where the table is sure to be needed, it is looked for meanwhile.
        let is_needed = !self.rest.may_reuse();
        let (table, reused) = rayon::join(
            || is_needed.then(find),
            || {
                self.grid.load(frame, !self.depth_only);
                self.rest.reuse(&self.grid, setting)
            },
        );
        if let Some(found) = reused {
            return Ok(found);
        }
        let found = table.unwrap_or_else(find).map(|table| self.cut_out(frame, table));
        self.rest.remember(&mut self.grid, found.as_ref().ok());
        found
    }

    fn cut_out(&mut self, frame: &Frame, (support, points): (Support, Vec<Vec3>)) -> Segmentation {
        self.write_cues(frame, &support, &points);
        let groups = group::Groups::new(self.network.run());
        let measure = |group| {
            Some((Object::measure(groups.mask(group, cell_size(frame.size()))?, frame, &support), groups.arm(group)))
        };
        let (objects, arms) = set_arms_apart(groups.groups.par_iter().filter_map(measure).collect(), frame.size());
        let mut objects = rejoin::rejoin(objects, frame, &support);
        let camera_from_table = support.table_from_camera.inverse();
        objects.retain(|object| {
            let on_table =
                support.outline.clearance(object.footprint.centre) > -OVERHANG - object.footprint.size.x / 2.0;
            on_table
                && self
                    .workspace
                    .is_none_or(|workspace| workspace.contains(transform(&camera_from_table, object.centroid), frame))
        });
        Segmentation { support, objects, arms, too_many: groups.too_many }
    }

    /// Fills the grid, and finds the table and a sample of its points.
    fn load(&mut self, frame: &Frame) -> Result<(Support, Vec<Vec3>), Blind> {
        rayon::join(|| support::find(frame, self.workspace.as_ref(), None), || self.grid.load(frame, !self.depth_only))
            .0
    }

    fn write_cues(&mut self, frame: &Frame, support: &Support, points: &[Vec3]) {
        let camera = frame.intrinsics().binned(cell_size(frame.size()) as f32);
        let backdrop = cues::Backdrop::fit(&self.grid, camera, support, points, !self.depth_only);
        backdrop.write_cues(&self.grid, self.network.input(self.grid.depth.size()));
    }

    /// The table of a frame and what the network is shown of it, for training the network.
    pub fn cues(&mut self, frame: &Frame) -> Result<(Support, Image<[f32; CUES]>), Blind> {
        let (support, points) = self.load(frame)?;
        self.write_cues(frame, &support, &points);
        let (width, height) = self.grid.depth.size();
        let input = self.network.input((width, height));
        Ok((
            support,
            Image::from_fn(width, height, |x, y| {
                input.row(y).as_chunks().0[x].map(|cue| f32::from(cue) / network::UNIT)
            }),
        ))
    }
}

/// Splits objects, each with the probability that it is an arm, into objects and arms. An arm comes
/// from the picture's edge, or is a part of one that does.
fn set_arms_apart(found: Vec<(Object, f32)>, size: (usize, usize)) -> (Vec<Object>, Vec<Mask>) {
    // Depth cameras leave a border blank, so an arm may seem to start a little inside the picture.
    let margin = size.0 / 16;
    let at_edge =
        |region: Region| region.grown(margin, size).area() < (region.width + 2 * margin) * (region.height + 2 * margin);
    let (arms, rest): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(object, arm)| at_edge(object.mask.region()) && (*arm > 0.5 || object.hovers));
    let near_arm = |object: &Object| arms.iter().any(|(arm, _)| arm.mask.is_near(&object.mask, margin / 2));
    let (parts, objects): (Vec<_>, Vec<_>) = rest.into_iter().partition(|(object, arm)| *arm > 0.5 && near_arm(object));
    (
        objects.into_iter().map(|(object, _)| object).collect(),
        arms.into_iter().chain(parts).map(|(arm, _)| arm.mask).collect(),
    )
}
