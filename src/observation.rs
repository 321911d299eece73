//! What was seen in one frame. Places are in metres, in the robot's frame where the frame says
//! where the camera is, and otherwise in the camera's.

use std::time::Duration;

use crate::frame::Frame;
use crate::geometry::{OrientedBox, Pose, Vec3, transform};
use crate::image::Mask;
use crate::model::{Hypothesis, Label};
use crate::segment::{Blind, Object, Support};
use crate::track::{Change, Sighting, State};

#[derive(Clone, Debug)]
pub struct Observation {
    /// The table, or why none was found.
    pub table: Result<Table, Blind>,
    pub detections: Vec<Detection>,
    /// Whether the smallest objects are left out, past the limit on their number.
    pub too_many_objects: bool,
    pub events: Vec<Event>,
    pub model_id: String,
    pub timings: Timings,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// Of a frame on the table, below the camera, whose z axis is the table's normal.
    pub pose: Pose,
    /// The corners of its visible part, counter-clockwise from above.
    pub outline: Vec<Vec3>,
}

#[derive(Clone, Debug)]
pub struct Detection {
    pub track_id: u64,
    /// `None` when the object is unknown.
    pub label: Option<Label>,
    pub hypotheses: Vec<Hypothesis>,
    pub bounds: OrientedBox,
    pub centroid: Vec3,
    pub mask: Mask,
    /// Whether the picture's edge cuts it.
    pub truncated: bool,
    /// Whether it has depth of its own.
    pub measured: bool,
    /// Whether an arm touches it in the picture.
    pub handled: bool,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub change: Change,
    pub track_id: u64,
    pub label: Option<Label>,
    /// The centre of the object's box.
    pub position: Vec3,
    /// The capture time of the frame that showed it.
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Timings {
    pub segment: Duration,
    pub track: Duration,
    pub describe: Duration,
    pub classify: Duration,
    pub total: Duration,
}

impl Table {
    pub(crate) fn new(support: &Support, frame: &Frame) -> Self {
        let pose = frame.base_from_camera.unwrap_or_default() * support.table_from_camera.inverse();
        Self {
            outline: support.outline.corners().iter().map(|corner| transform(&pose, corner.push(0.0))).collect(),
            pose,
        }
    }

    fn bounds(&self, state: &State) -> OrientedBox {
        let (footprint, height) = (state.footprint, state.height);
        let on_table =
            Pose::new(footprint.centre.push(height / 2.0), Vec3::z() * footprint.axis.y.atan2(footprint.axis.x));
        OrientedBox { pose: self.pose * on_table, size: footprint.size.push(height) }
    }

    pub(crate) fn detection(&self, object: Object, sighting: Sighting, state: State) -> Detection {
        Detection {
            track_id: sighting.id,
            label: state.label.cloned(),
            hypotheses: state.hypotheses.to_vec(),
            bounds: self.bounds(&state),
            centroid: transform(&self.pose, object.centroid),
            mask: object.mask,
            truncated: object.truncated,
            measured: object.measured,
            handled: sighting.handled,
        }
    }

    pub(crate) fn event(&self, track_id: u64, change: Change, state: State, time: Duration) -> Event {
        Event { change, track_id, label: state.label.cloned(), position: self.bounds(&state).centre(), time }
    }
}
