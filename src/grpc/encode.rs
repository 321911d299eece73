//! From observations to messages.

use std::time::Duration;

use super::proto;
use crate::engine::{Engine, Snapshot, SourceState};
use crate::frame::Frame;
use crate::geometry::{Pose, Vec3, transform};
use crate::observation::{Detection, Event, Observation, Table, Timings};
use crate::track::Change;

/// About the most points of one detection.
const MAX_POINTS: usize = 4000;

/// What a message says beyond its observation.
pub struct Context<'a> {
    pub run_id: &'a str,
    pub sequence: u64,
    pub events: &'a [Event],
    pub selection: &'a proto::Selection,
}

pub fn detection_frame(frame: &Frame, observation: &Observation, context: Context) -> proto::DetectionFrame {
    let selection = context.selection;
    let is_selected = |detection: &&Detection| {
        let named = selection.labels.is_empty()
            || detection
                .label
                .as_ref()
                .is_some_and(|label| selection.labels.iter().any(|wanted| wanted == label.as_str()));
        named && detection.hypotheses.first().map_or(0.0, |best| best.score) >= selection.min_score
    };
    let detections: Vec<_> =
        observation.detections.iter().filter(is_selected).map(|seen| detection(seen, frame, selection)).collect();
    let filtered = || detections.is_empty().then(|| "no object matches the request's selection".into());
    proto::DetectionFrame {
        frame_name: frame.name.clone(),
        capture_time: Some(timestamp(frame.time)),
        sequence: context.sequence,
        run_id: context.run_id.into(),
        coordinate_frame: if frame.base_from_camera.is_some() { "base" } else { "camera" }.into(),
        model_id: observation.model_id.clone(),
        support_plane: observation.table.as_ref().ok().map(Into::into),
        events: context.events.iter().map(Into::into).collect(),
        timings: Some(observation.timings.into()),
        empty_reason: empty_reason(observation).or_else(filtered).unwrap_or_default(),
        detections,
        too_many_objects: observation.too_many_objects,
        image_width: frame.size().0 as u32,
        image_height: frame.size().1 as u32,
    }
}

impl Snapshot {
    pub(crate) fn message(
        &self,
        engine: &Engine,
        events: &[Event],
        selection: &proto::Selection,
    ) -> proto::DetectionFrame {
        detection_frame(
            &self.frame,
            &self.observation,
            Context { run_id: &engine.run_id, sequence: self.sequence, events, selection },
        )
    }
}

fn empty_reason(observation: &Observation) -> Option<String> {
    match &observation.table {
        Err(blind) => Some(blind.to_string()),
        Ok(_) => observation.detections.is_empty().then(|| "the table is empty".into()),
    }
}

pub(super) fn status(engine: &Engine) -> proto::GetStatusResponse {
    let latest = engine.watch().borrow().clone();
    let (model, snapshot) = (engine.model(), latest.snapshot.as_deref());
    let state = match latest.state {
        SourceState::Starting => proto::SourceState::Starting,
        SourceState::Streaming => proto::SourceState::Streaming,
        SourceState::Ended => proto::SourceState::Ended,
        SourceState::Unavailable(_) | SourceState::Failed(_) | SourceState::Stopping => proto::SourceState::Unavailable,
    };
    let mut labels: Vec<String> = model.classifier.labels().map(ToString::to_string).collect();
    labels.sort();
    proto::GetStatusResponse {
        source: engine.setup.source.to_string(),
        state: state.into(),
        reason: latest
            .state
            .reason()
            .map(str::to_owned)
            .or_else(|| empty_reason(&snapshot?.observation))
            .unwrap_or_default(),
        frame_age_ms: snapshot.map(|snapshot| milliseconds(snapshot.made.elapsed())),
        frames_per_second: snapshot
            .filter(|_| latest.state == SourceState::Streaming)
            .map_or(0.0, |snapshot| snapshot.frames_per_second),
        frames_processed: engine.metrics.processed.get(),
        frames_dropped: engine.metrics.dropped.get(),
        timings: snapshot.map(|snapshot| snapshot.observation.timings.into()),
        labels,
        model_id: model.id.clone(),
        run_id: engine.run_id.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
    }
}

fn detection(detection: &Detection, frame: &Frame, selection: &proto::Selection) -> proto::Detection {
    let (region, output_from_camera) = (detection.mask.region(), frame.base_from_camera.unwrap_or_default());
    let points = || {
        detection
            .mask
            .sample(MAX_POINTS)
            .filter_map(|(x, y)| frame.point(x, y))
            .flat_map(|point| <[f32; 3]>::from(transform(&output_from_camera, point)))
            .collect()
    };
    proto::Detection {
        track_id: detection.track_id,
        label: detection.label.as_ref().map(ToString::to_string),
        hypotheses: detection
            .hypotheses
            .iter()
            .map(|hypothesis| proto::Hypothesis { label: hypothesis.label.to_string(), score: hypothesis.score })
            .collect(),
        r#box: Some(proto::OrientedBox {
            pose: Some(detection.bounds.pose.into()),
            size: Some(detection.bounds.size.into()),
        }),
        centroid: Some(detection.centroid.into()),
        region: Some(proto::Region {
            x: region.x as u32,
            y: region.y as u32,
            width: region.width as u32,
            height: region.height as u32,
        }),
        truncated: detection.truncated,
        mask: selection.masks.then(|| proto::Mask { run_lengths: detection.mask.run_lengths() }),
        points: if selection.points { points() } else { Vec::new() },
        inferred: !detection.measured,
        handled: detection.handled,
    }
}

fn milliseconds(duration: Duration) -> f32 {
    duration.as_micros() as f32 / 1000.0
}

fn timestamp(time: Duration) -> pbjson_types::Timestamp {
    // The end of the year 9999, the last that a Timestamp may hold.
    pbjson_types::Timestamp { seconds: time.as_secs().min(253_402_300_799) as i64, nanos: time.subsec_nanos() as i32 }
}

impl From<Vec3> for proto::Vector3 {
    fn from(vector: Vec3) -> Self {
        Self { x: vector.x, y: vector.y, z: vector.z }
    }
}

impl From<Pose> for proto::Pose {
    fn from(pose: Pose) -> Self {
        let [x, y, z, w] = pose.rotation.coords.into();
        Self { position: Some(pose.translation.vector.into()), orientation: Some(proto::Quaternion { x, y, z, w }) }
    }
}

impl From<&Table> for proto::SupportPlane {
    fn from(table: &Table) -> Self {
        let normal = table.pose.rotation * Vec3::z();
        Self {
            normal: Some(normal.into()),
            offset: -normal.dot(&table.pose.translation.vector),
            outline: table.outline.iter().map(|&corner| corner.into()).collect(),
        }
    }
}

impl From<&Event> for proto::Event {
    fn from(event: &Event) -> Self {
        let kind = match event.change {
            Change::Appeared => proto::EventKind::Appeared,
            Change::Moved => proto::EventKind::Moved,
            Change::Removed => proto::EventKind::Removed,
        };
        Self {
            kind: kind.into(),
            track_id: event.track_id,
            label: event.label.as_ref().map(ToString::to_string),
            position: Some(event.position.into()),
            time: Some(timestamp(event.time)),
        }
    }
}

impl From<Timings> for proto::Timings {
    fn from(timings: Timings) -> Self {
        let [total_ms, segment_ms, track_ms, describe_ms, classify_ms] =
            [timings.total, timings.segment, timings.track, timings.describe, timings.classify].map(milliseconds);
        Self { total_ms, segment_ms, track_ms, describe_ms, classify_ms }
    }
}
