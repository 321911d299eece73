//! Runs the pipeline live: a capture thread, a slot for the newest frame, a worker, and the latest result.
//!
//! A newer frame replaces one that is waiting, so latency never builds up, and readers only ever
//! look at finished results, so no client can hold up the camera.

mod capture;
mod events;
mod metrics;
mod teaching;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TrySendError};
use tokio::sync::watch;

pub use events::Lagged;
pub use metrics::Metrics;
pub use teaching::{MAX_TEACHING_TIME, TeachError};

use crate::frame::Frame;
use crate::knowledge::Knowledge;
use crate::model::Model;
use crate::observation::{Event, Observation};
use crate::pipeline;
use crate::source::{self, Source};

/// A result older than this is never served.
const STALE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub enum SourceState {
    Starting,
    Streaming,
    /// Frames have stopped, for this reason; they may come again.
    Unavailable(String),
    Ended,
    /// The source cannot go on, for this reason.
    Failed(String),
    Stopping,
}

impl SourceState {
    /// Why there is no current result, unless there is one.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Streaming => None,
            Self::Starting => Some("waiting for the first frame"),
            Self::Unavailable(why) | Self::Failed(why) => Some(why),
            Self::Ended => Some("the recording has ended; --loop plays it again and again"),
            Self::Stopping => Some("the daemon is shutting down"),
        }
    }
}

/// A processed frame.
pub struct Snapshot {
    pub frame: Frame,
    pub observation: Observation,
    pub sequence: u64,
    pub made: Instant,
    pub frames_per_second: f32,
    /// How many events the run has had, this frame's included.
    events_end: u64,
}

#[derive(Clone)]
pub struct Latest {
    pub state: SourceState,
    pub snapshot: Option<Arc<Snapshot>>,
}

enum Message {
    Frame(Box<Frame>, u64),
    State(SourceState),
}

/// Sees every result, on the worker's thread, so it must not wait.
pub type Observer = Box<dyn Fn(&Snapshot) + Send + Sync>;

pub struct Setup {
    pub source: Source,
    pub options: source::Options,
    /// Whether a recording starts again at its end.
    pub repeat: bool,
    pub pipeline: pipeline::Options,
    pub observer: Option<Observer>,
}

pub struct Engine {
    pub setup: Setup,
    pub run_id: String,
    pub metrics: Metrics,
    latest: watch::Sender<Latest>,
    slot: (Sender<Message>, Receiver<Message>),
    captured: AtomicU64,
    /// Counts the worker's rounds, idle ones too.
    heartbeats: AtomicU64,
    capturing: AtomicBool,
    events: Mutex<events::Log>,
    /// Held while teaching, which takes a while; the worker reads `model` instead.
    knowledge: Mutex<Knowledge>,
    model: Mutex<Arc<Model>>,
}

/// Every value behind a lock here is whole between statements, so a panic elsewhere does not spoil it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Engine {
    /// Starts the threads. They run until [`Self::stop`].
    pub fn start(setup: Setup, knowledge: Knowledge) -> std::io::Result<Arc<Self>> {
        let engine = Arc::new(Self {
            capturing: AtomicBool::new(setup.source != Source::Push),
            setup,
            run_id: uuid::Uuid::new_v4().to_string(),
            metrics: Metrics::default(),
            latest: watch::Sender::new(Latest { state: SourceState::Starting, snapshot: None }),
            slot: crossbeam_channel::bounded(1),
            captured: AtomicU64::new(0),
            heartbeats: AtomicU64::new(0),
            events: Mutex::default(),
            model: Mutex::new(knowledge.model()),
            knowledge: Mutex::new(knowledge),
        });
        // A pool of its own, so that teaching and Recognize never queue ahead of a live frame.
        let pool = rayon::ThreadPoolBuilder::new()
            .thread_name(|index| format!("live-{index}"))
            .build()
            .map_err(std::io::Error::other)?;
        engine.spawn("worker", move |engine| worker::run(engine, &pool))?;
        if engine.setup.source != Source::Push {
            engine.spawn("capture", capture::run)?;
        }
        Ok(engine)
    }

    fn spawn(self: &Arc<Self>, name: &'static str, body: impl FnOnce(&Self) + Send + 'static) -> std::io::Result<()> {
        let engine = self.clone();
        let guarded = move || {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(&engine))).is_err() {
                engine.set_state(SourceState::Failed(format!("the {name} thread panicked")));
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(guarded).map(drop)
    }

    /// Hands a frame to the worker, in place of any that is waiting.
    pub fn offer(&self, frame: Frame) {
        let mut message = Message::Frame(Box::new(frame), self.captured.fetch_add(1, Ordering::Relaxed) + 1);
        while let Err(TrySendError::Full(refused)) = self.slot.0.try_send(message) {
            message = refused;
            if let Ok(Message::Frame(..)) = self.slot.1.try_recv() {
                self.metrics.dropped.inc();
            }
        }
    }

    /// Reports that frames have stopped, once the last of them is processed.
    pub fn report(&self, state: SourceState) {
        if let Err(refused) = self.slot.0.send_timeout(Message::State(state), STALE)
            && let Message::State(state) = refused.into_inner()
        {
            self.set_state(state);
        }
    }

    /// Logs each change once. A daemon that has failed or is stopping stays so.
    fn set_state(&self, state: SourceState) {
        self.publish(state, None);
    }

    fn publish(&self, state: SourceState, snapshot: Option<Arc<Snapshot>>) {
        self.latest.send_if_modified(|latest| {
            if matches!(latest.state, SourceState::Failed(_) | SourceState::Stopping)
                || latest.state == state && snapshot.is_none()
            {
                return false;
            }
            match &state {
                SourceState::Streaming if latest.state != state => {
                    tracing::info!("frames are coming from {}", self.setup.source)
                }
                SourceState::Unavailable(_) | SourceState::Ended => {
                    tracing::warn!("{}", state.reason().unwrap_or_default())
                }
                _ => {}
            }
            self.metrics.streaming.set((state == SourceState::Streaming).into());
            *latest = Latest { state, snapshot: snapshot.or(latest.snapshot.take()) };
            true
        });
    }

    /// Ends the threads, and waits a moment for the camera to be closed.
    pub async fn stop(&self) {
        self.set_state(SourceState::Stopping);
        let deadline = Instant::now() + Duration::from_millis(700);
        while self.setup.source != Source::Push && self.capturing.load(Ordering::Acquire) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn is_over(&self) -> bool {
        matches!(self.latest.borrow().state, SourceState::Failed(_) | SourceState::Stopping)
    }

    pub fn watch(&self) -> watch::Receiver<Latest> {
        self.latest.subscribe()
    }

    /// The current result, once there is one that `wanted` accepts; or why there is none.
    pub async fn current(&self, wanted: impl Fn(&Snapshot) -> bool) -> Result<Arc<Snapshot>, String> {
        let seen = self.latest.borrow().snapshot.as_ref().map_or(0, |snapshot| snapshot.sequence);
        self.wait(seen, wanted).await
    }

    /// The result after `previous`, skipping to the newest.
    pub async fn next(&self, previous: Option<&Mark>) -> Result<Arc<Snapshot>, String> {
        match previous {
            Some(previous) => self.wait(previous.sequence, |snapshot| snapshot.sequence > previous.sequence).await,
            None => self.current(|_| true).await,
        }
    }

    /// A fresh result after the one numbered `seen` is delivered even if it was the source's last.
    async fn wait(&self, seen: u64, wanted: impl Fn(&Snapshot) -> bool) -> Result<Arc<Snapshot>, String> {
        let mut latest = self.watch();
        loop {
            let Latest { state, snapshot } = latest.borrow_and_update().clone();
            let is_current = |snapshot: &Snapshot| {
                (state == SourceState::Streaming || snapshot.sequence > seen) && snapshot.made.elapsed() < STALE
            };
            match (snapshot.filter(|snapshot| is_current(snapshot) && wanted(snapshot)), &state) {
                (Some(snapshot), _) => return Ok(snapshot),
                (None, SourceState::Streaming | SourceState::Starting) => {
                    latest.changed().await.map_err(|cause| cause.to_string())?
                }
                (None, _) => return Err(state.reason().unwrap_or_default().into()),
            }
        }
    }

    /// The events after `previous`, up to those of `snapshot`.
    pub fn events(&self, previous: Option<&Mark>, snapshot: &Snapshot) -> Result<Vec<Event>, Lagged> {
        previous.map_or_else(
            || Ok(snapshot.observation.events.clone()),
            |previous| lock(&self.events).range(previous.events_end..snapshot.events_end),
        )
    }

    /// The model that serves now.
    pub fn model(&self) -> Arc<Model> {
        lock(&self.model).clone()
    }

    /// Looks at or changes what is known; a change serves from the next frame. This blocks.
    pub fn with_knowledge<T>(&self, change: impl FnOnce(&mut Knowledge) -> T) -> T {
        let mut knowledge = lock(&self.knowledge);
        let result = change(&mut knowledge);
        *lock(&self.model) = knowledge.model();
        result
    }

    /// Grows for as long as the worker is not stuck.
    pub fn heartbeats(&self) -> u64 {
        self.heartbeats.load(Ordering::Relaxed)
    }
}

/// How far a reader has come. Unlike a snapshot, it holds no pictures.
#[derive(Clone, Copy)]
pub struct Mark {
    sequence: u64,
    events_end: u64,
}

impl Snapshot {
    pub fn mark(&self) -> Mark {
        Mark { sequence: self.sequence, events_end: self.events_end }
    }
}
