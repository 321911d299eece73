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
mod support;

use rayon::prelude::*;

pub use cues::{CUES, cell_size};
pub use group::MAX_OBJECTS;
pub use object::Object;
pub use support::Support;

use crate::frame::Frame;
use crate::geometry::{Plane, Vec3, transform};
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
}

/// Segments frame after frame, reusing its buffers.
#[derive(Default)]
pub struct Segmenter {
    pub workspace: Option<Workspace>,
    /// Never look at colour.
    pub depth_only: bool,
    grid: cues::Grid,
    network: network::Network,
}

impl Segmenter {
    /// Uses other weights than the built-in ones, as `training/segmenter.py` writes them.
    pub fn with_weights(bytes: &[u8]) -> Result<Self, crate::weights::Error> {
        Ok(Self { network: network::Network::with_weights(bytes)?, ..Self::default() })
    }

    /// `previous`, the table of the frame before, keeps the choice of table steady.
    pub fn segment(&mut self, frame: &Frame, previous: Option<&Plane>) -> Result<Segmentation, Blind> {
        let support = self.prepare(frame, previous)?;
        let groups = group::Groups::new(self.network.run());
        let measure = |group| {
            Some((
                Object::measure(groups.mask(group, cell_size(frame.size()), frame.size())?, frame, &support),
                groups.arm(group),
            ))
        };
        let (mut objects, arms) = set_arms_apart(groups.groups.par_iter().filter_map(measure).collect(), frame.size());
        let camera_from_table = support.table_from_camera.inverse();
        objects.retain(|object| {
            let on_table =
                support.outline.clearance(object.footprint.centre) > -OVERHANG - object.footprint.size.x / 2.0;
            on_table
                && self
                    .workspace
                    .is_none_or(|workspace| workspace.contains(transform(&camera_from_table, object.centroid), frame))
        });
        Ok(Segmentation { support, objects, arms })
    }

    /// Finds the table and writes the network's input.
    fn prepare(&mut self, frame: &Frame, previous: Option<&Plane>) -> Result<Support, Blind> {
        let step = cell_size(frame.size());
        let (found, ()) =
            rayon::join(|| support::find(frame, 4 * step, self.workspace.as_ref(), previous), || self.grid.load(frame));
        let (support, points) = found?;
        let backdrop = cues::Backdrop::fit(
            &self.grid,
            frame.intrinsics().binned(step as f32),
            &support,
            &points,
            !self.depth_only,
        );
        backdrop.write_cues(&self.grid, self.network.input(self.grid.depth.size()));
        Ok(support)
    }

    /// The table of a frame and what the network is shown of it, for training the network.
    pub fn cues(&mut self, frame: &Frame) -> Result<(Support, Image<[f32; CUES]>), Blind> {
        let support = self.prepare(frame, None)?;
        let (width, height) = self.grid.depth.size();
        let input = self.network.input((width, height));
        Ok((support, Image::from_fn(width, height, |x, y| input.row(y).as_chunks().0[x])))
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
