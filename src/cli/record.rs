//! `record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::flags::SourceFlags;
use crate::frame::Frame;
use crate::source::{Recorder, Source};

/// Frames that may wait for the disk: two seconds of a camera's.
const QUEUE: usize = 60;

#[derive(clap::Args)]
pub struct Record {
    /// `kinect`, `realsense`, `simulator`, or the path of a recording to convert
    #[arg(long)]
    source: Option<PathBuf>,
    /// The new scene folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Stop after this many frames [default: at the source's end, or Ctrl-C]
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    /// Stop after this many seconds of the source's time
    #[arg(long)]
    seconds: Option<f32>,
    #[command(flatten)]
    source_flags: SourceFlags,
}

impl Record {
    pub fn run(self) -> Result<()> {
        let config = self.source_flags.config()?;
        let source = Source::from(
            self.source
                .or(config.source.clone())
                .context("give a source: --source kinect, realsense, or the path of a recording")?,
        );
        let length = self.seconds.map_or(Ok(Duration::MAX), Duration::try_from_secs_f32).context("--seconds")?;
        let frames = source.open(&config.source_options()?)?;
        let mut recorder = Recorder::create(&self.out)?;
        tracing::info!("recording {source} to {}", self.out.display());

        let (queue, waiting) = crossbeam_channel::bounded::<Frame>(QUEUE);
        let writer = std::thread::spawn(move || {
            (waiting.into_iter().try_for_each(|frame| recorder.save(&frame)), recorder.count())
        });
        let (mut first, mut captured) = (None, Ok(()));
        for frame in frames.take(self.frames.unwrap_or(usize::MAX)) {
            let Ok(frame) = frame.map_err(|cause| captured = Err(cause)) else { break };
            if frame.time.saturating_sub(*first.get_or_insert(frame.time)) >= length || queue.send(frame).is_err() {
                break;
            }
        }
        drop(queue);
        let (saved, count) = writer.join().map_err(|_| anyhow::anyhow!("the writer panicked"))?;
        let outcome = format!("{count} frames are saved in {}", self.out.display());
        saved.map_err(Into::into).and(captured).with_context(|| format!("the recording stopped; {outcome}"))?;
        super::print::line(&outcome)
    }
}
