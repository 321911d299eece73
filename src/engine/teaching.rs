//! Gathers views of a track from the live stream.

use std::sync::Arc;
use std::time::Duration;

use super::{Engine, Snapshot};
use crate::describe::Variation;
use crate::observation::Detection;
use crate::simd::dot;
use crate::track::Change;
use crate::view::View;

pub const MAX_TEACHING_TIME: Duration = Duration::from_secs(60);

/// The most views of one lesson.
const MAX_VIEWS: usize = 24;

/// A view whose cosine to one already taken is above this adds nothing.
const SAME_VIEW: f32 = 0.9;

/// Turning an object can change its looks enough to start a new track, within this many metres.
const SAME_PLACE: f32 = 0.06;

#[derive(Debug, thiserror::Error)]
pub enum TeachError {
    #[error("{0}")]
    Unavailable(String),
    #[error("no object with track id {0} is in view")]
    NoTrack(u64),
    #[error("a hand was on the object the whole time; let go of it between turns")]
    AlwaysHandled,
    #[error("that frame has gone, and with --stills a track id holds for one frame only")]
    FrameGone,
}

impl Engine {
    /// The track's present view or, over `duration`, its distinct views without a hand on it.
    /// `sequence` is the frame in which the id was read, or 0.
    pub async fn gather(&self, mut track: u64, sequence: u64, duration: Duration) -> Result<Vec<View>, TeachError> {
        if self.latest.borrow().snapshot.is_none() {
            return Err(TeachError::Unavailable("no frame has come yet".into()));
        }
        let mut snapshot = self.current(|_| true).await.map_err(TeachError::Unavailable)?;
        if self.setup.pipeline.stills && ![0, snapshot.sequence].contains(&sequence) {
            return Err(TeachError::FrameGone);
        }
        let (model, deadline) = (self.model(), tokio::time::Instant::now() + duration);
        let cut = |snapshot: &Snapshot, seen: &Detection| {
            View::cut(&snapshot.frame, &seen.mask, model.describer.settings().needs_color())
        };
        let first = snapshot
            .observation
            .detections
            .iter()
            .find(|seen| seen.track_id == track)
            .ok_or(TeachError::NoTrack(track))?;
        // Stills have no tracks to follow.
        if duration.is_zero() || self.setup.pipeline.stills {
            return Ok(vec![cut(&snapshot, first)]);
        }

        let mut place = first.bounds.centre();
        let others: Vec<u64> =
            snapshot.observation.detections.iter().map(|seen| seen.track_id).filter(|&id| id != track).collect();
        let mut views: Vec<(View, Vec<f32>)> = Vec::new();
        loop {
            let detections = || snapshot.observation.detections.iter();
            let is_successor = |seen: &&Detection| {
                !others.contains(&seen.track_id) && (seen.bounds.centre() - place).norm() < SAME_PLACE
            };
            if let Some(seen) =
                detections().find(|seen| seen.track_id == track).or_else(|| detections().find(is_successor))
            {
                (track, place) = (seen.track_id, seen.bounds.centre());
                if !seen.handled {
                    let (view, describer) = (cut(&snapshot, seen), Arc::clone(&model.describer));
                    let described =
                        tokio::task::spawn_blocking(move || (describer.describe(&view, &Variation::NONE), view)).await;
                    described.into_iter().for_each(|(vector, view)| keep_if_distinct(&mut views, view, vector));
                }
            }
            match tokio::time::timeout_at(deadline, self.next(Some(&snapshot.mark()))).await {
                Ok(Ok(next)) if tokio::time::Instant::now() < deadline => {
                    // Whatever is put down after the object was taken away is something else.
                    let events = self.events(Some(&snapshot.mark()), &next).unwrap_or_default();
                    if events.iter().any(|event| event.track_id == track && event.change == Change::Removed) {
                        break;
                    }
                    snapshot = next;
                }
                Ok(Err(reason)) if views.is_empty() => return Err(TeachError::Unavailable(reason)),
                _ => break,
            }
        }
        if views.is_empty() {
            Err(TeachError::AlwaysHandled)
        } else {
            Ok(views.into_iter().map(|(view, _)| view).collect())
        }
    }
}

/// When there are too many, the later of the two most alike goes.
fn keep_if_distinct(views: &mut Vec<(View, Vec<f32>)>, view: View, vector: Vec<f32>) {
    if views.iter().all(|(_, kept)| dot(kept, &vector) < SAME_VIEW) {
        views.push((view, vector));
    }
    if views.len() > MAX_VIEWS {
        let redundancy = |later: usize| {
            views[..later].iter().map(|(_, earlier)| dot(earlier, &views[later].1)).fold(f32::MIN, f32::max)
        };
        views.remove(crate::simd::argmax(&(0..views.len()).map(redundancy).collect::<Vec<_>>()));
    }
}
