//! The thread that turns the newest frame into the latest result.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Engine, Message, STALE, Snapshot, SourceState, lock};
use crate::pipeline::Pipeline;

/// The rate is measured over this many frames.
const RATE_WINDOW: usize = 30;

pub(super) fn run(engine: &Engine, pool: &rayon::ThreadPool) {
    let mut pipeline = Pipeline::new(engine.setup.pipeline);
    let mut recent: VecDeque<Instant> = VecDeque::new();
    while !engine.is_over() {
        engine.heartbeats.fetch_add(1, Ordering::Relaxed);
        match engine.slot.1.recv_timeout(Duration::from_millis(100)) {
            Ok(Message::Frame(frame, sequence)) => {
                let observation = pool.install(|| pipeline.process(&frame, &engine.model()));
                engine.metrics.record(&observation);
                let made = Instant::now();
                recent.push_back(made);
                recent.drain(..recent.len().saturating_sub(RATE_WINDOW));
                let frames_per_second = (recent.len() - 1) as f32 / (made - recent[0]).as_secs_f32().max(1e-3);
                let events_end = lock(&engine.events).append(&observation.events);
                let snapshot =
                    Arc::new(Snapshot { frame: *frame, observation, sequence, made, frames_per_second, events_end });
                engine.publish(SourceState::Streaming, Some(snapshot.clone()));
                engine.setup.observer.iter().for_each(|observer| observer(&snapshot));
            }
            Ok(Message::State(state)) => {
                recent.clear();
                engine.set_state(state);
            }
            // A driver may hang without ever reporting it.
            Err(_) if recent.back().is_some_and(|last| last.elapsed() > STALE) => {
                recent.clear();
                engine.set_state(SourceState::Unavailable(format!(
                    "the source has stalled: no frame for {} s",
                    STALE.as_secs()
                )));
            }
            Err(_) => {}
        }
    }
}
