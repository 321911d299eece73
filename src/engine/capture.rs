//! The thread that pulls frames from the source, and opens a lost camera again.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Engine, SourceState};
use crate::source::{self, Error, Source};

/// The waits between attempts to open a camera double from the first to the last.
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_millis(640);

/// A longer pause in a recording is shortened to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) fn run(engine: &Engine) {
    let (mut retry, mut pace) = (FIRST_RETRY, Pace { due: Instant::now(), last: None });
    loop {
        let before = engine.captured.load(Ordering::Relaxed);
        let result = play(engine, &mut pace);
        let delivered = engine.captured.load(Ordering::Relaxed) > before;
        match result {
            _ if engine.is_over() => break,
            Ok(()) if engine.setup.repeat && delivered => {}
            Ok(()) => break engine.report(SourceState::Ended),
            Err(Error::Camera(why)) => {
                engine.report(SourceState::Unavailable(why));
                engine.metrics.source_errors.inc();
                retry = if delivered { FIRST_RETRY } else { (2 * retry).min(LAST_RETRY) };
                std::thread::sleep(retry);
            }
            Err(fatal) => break engine.set_state(SourceState::Failed(fatal.to_string())),
        }
    }
    engine.capturing.store(false, Ordering::Release);
}

fn play(engine: &Engine, pace: &mut Pace) -> Result<(), Error> {
    let is_live = matches!(engine.setup.source, Source::Kinect | Source::RealSense);
    for frame in engine.setup.source.open(&engine.setup.options)?.take_while(|_| !engine.is_over()) {
        let mut frame = frame?;
        if !is_live {
            pace.wait_for(frame.time);
            frame.time = source::now();
        }
        engine.offer(frame);
    }
    pace.last = None;
    Ok(())
}

/// Plays a recording at its own speed.
struct Pace {
    due: Instant,
    last: Option<Duration>,
}

impl Pace {
    fn wait_for(&mut self, time: Duration) {
        let pause = self.last.replace(time).map_or(source::PERIOD, |last| time.saturating_sub(last).min(LONGEST_PAUSE));
        // After a slow read it carries on from now, instead of hurrying to catch up.
        self.due = (self.due + pause).max(Instant::now());
        std::thread::sleep(self.due.saturating_duration_since(Instant::now()));
    }
}
