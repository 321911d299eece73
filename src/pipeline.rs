//! From a frame to detections: segment, track, describe, classify.

use std::time::Instant;

use rayon::prelude::*;

use crate::describe::Variation;
use crate::frame::Frame;
use crate::model::{DEFAULT_MIN_SCORE, Model};
use crate::observation::{Observation, Table, Timings};
use crate::segment::{Segmenter, Workspace};
use crate::track::Tracker;
use crate::view::View;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Treat frames as unrelated pictures.
    pub stills: bool,
    /// The least score at which an object is given a label.
    pub min_score: f32,
    pub workspace: Option<Workspace>,
}

impl Default for Options {
    fn default() -> Self {
        Self { stills: false, min_score: DEFAULT_MIN_SCORE, workspace: None }
    }
}

/// Holds what is carried from frame to frame. It opens no file and reads no clock but to time
/// itself, so the same frames give the same observations.
#[derive(Default)]
pub struct Pipeline {
    options: Options,
    segmenter: Segmenter,
    tracker: Tracker,
    model_id: String,
}

impl Pipeline {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn process(&mut self, frame: &Frame, model: &Model) -> Observation {
        // Entering the thread pool once spares each parallel step a hand-over.
        rayon::scope(|_| self.run(frame, model))
    }

    fn run(&mut self, frame: &Frame, model: &Model) -> Observation {
        let (start, mut timings) = (Instant::now(), Timings::default());
        let with_color = self.prepare(model);

        let segment = if self.options.stills { Segmenter::segment } else { Segmenter::follow };
        let found = timed(&mut timings.segment, || segment(&mut self.segmenter, frame));
        let (mut detections, mut events) = (Vec::new(), Vec::new());
        let too_many_objects = found.as_ref().is_ok_and(|found| found.too_many);
        let table = found.map(|found| {
            let (sightings, changes) = timed(&mut timings.track, || self.tracker.update(frame, &found, with_color));

            let due: Vec<_> = found.objects.iter().zip(&sightings).filter(|(_, sighting)| sighting.due).collect();
            let describe = |mask| model.describer.describe(&View::cut(frame, mask, with_color), &Variation::NONE);
            let vectors: Vec<_> = timed(&mut timings.describe, || {
                due.par_iter().with_max_len(1).map(|(object, _)| describe(&object.mask)).collect()
            });

            let answers = timed(&mut timings.classify, || model.classify(&vectors));
            for ((_, sighting), answer) in due.into_iter().zip(answers) {
                self.tracker.name(sighting.id, answer, self.options.min_score);
            }

            let table = Table::new(&found.support, frame);
            detections.extend(
                found
                    .objects
                    .into_iter()
                    .zip(sightings)
                    .map(|(object, seen)| table.detection(object, seen, self.tracker.state(seen.id))),
            );
            events.extend(
                changes.into_iter().map(|(id, change)| table.event(id, change, self.tracker.state(id), frame.time)),
            );
            table
        });
        timings.total = start.elapsed();
        Observation { table, detections, too_many_objects, events, model_id: model.id.clone(), timings }
    }

    /// Drops what does not carry over to this frame and model. Returns whether colour may be used.
    fn prepare(&mut self, model: &Model) -> bool {
        if self.options.stills {
            self.tracker = Tracker::default();
        }
        if self.model_id != model.id {
            self.model_id.clone_from(&model.id);
            self.tracker.clear_names();
        }
        self.segmenter.workspace = self.options.workspace;
        self.segmenter.depth_only = !model.describer.settings().needs_color();
        !self.segmenter.depth_only
    }
}

fn timed<T>(duration: &mut std::time::Duration, stage: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = stage();
    *duration = start.elapsed();
    result
}
