//! `replay`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::flags::{BagFlags, RecognitionFlags, SourceFlags};
use super::print;
use crate::bag::{Bag, Record};
use crate::dataset::lessons::is_state_directory;
use crate::files::{self, InFile};
use crate::grpc::{Context, detection_frame, proto};
use crate::image::file::encode_png;
use crate::knowledge::{Knowledge, Memory};
use crate::pipeline::Pipeline;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Replay {
    /// A scene, TUM or Washington folder, or an .mcap, .pcd or .bag file
    path: PathBuf,
    /// Print each frame as a line of JSON
    #[arg(long)]
    json: bool,
    /// Include masks in the JSON
    #[arg(long)]
    masks: bool,
    /// Write an annotated picture of each frame into this directory
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
    /// Stop after this many frames
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    #[command(flatten)]
    source_flags: SourceFlags,
    #[command(flatten)]
    recognition: RecognitionFlags,
    #[command(flatten)]
    bag: BagFlags,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let config = self.recognition.over(self.source_flags.config()?);
        let memory = match &config.state {
            Some(folder) if is_state_directory(folder) || files::list(folder)?.is_empty() => {
                Memory::ReadOnly(folder.clone(), String::new())
            }
            Some(folder) => {
                anyhow::bail!("{}: not a state directory: it has no tablesight-state.json", folder.display())
            }
            None => Memory::Volatile,
        };
        let (options, model) = (config.source_options()?, Knowledge::new(config.load_model()?, memory)?.model());
        if let Some(folder) = &self.draw {
            std::fs::create_dir_all(folder).in_file(folder)?;
            // The annotated pictures bear the names of the recording's own.
            let (target, own) = (
                folder.canonicalize().in_file(folder)?,
                ["", "color", "depth", "rgb"].map(|part| self.path.join(part).canonicalize().ok()),
            );
            anyhow::ensure!(
                !own.contains(&Some(target)),
                "{}: --draw would overwrite the recording; choose another directory",
                folder.display()
            );
        }
        let (mut pipeline, run_id) = (Pipeline::new(config.pipeline_options()), uuid::Uuid::new_v4().to_string());
        let selection = proto::Selection { masks: self.masks, ..Default::default() };

        let (start, mut sequence) = (Instant::now(), 0);
        let frames = Source::from(self.path).open(&options)?.take(self.frames.unwrap_or(usize::MAX));
        let mut bag = self.bag.mcap.as_deref().map(Bag::create).transpose()?;
        // A bag needs its index, so a request to stop waits for the end of the frame.
        let stopped = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM].into_iter().filter(|_| bag.is_some()) {
            signal_hook::flag::register(signal, stopped.clone())?;
        }
        for frame in frames.take_while(|_| !stopped.load(Ordering::Relaxed)) {
            let frame = frame?;
            sequence += 1;
            let observation = pipeline.process(&frame, &model);
            print::frame(
                &detection_frame(
                    &frame,
                    &observation,
                    Context { run_id: &run_id, sequence, events: &observation.events, selection: &selection },
                ),
                self.json,
            )?;
            if let Some(bag) = &mut bag {
                bag.write(&Record::new(&frame, &observation, sequence, self.bag.frame_id.as_deref()))?;
            }
            if let Some(folder) = &self.draw {
                let path = folder.join(if frame.name.is_empty() {
                    format!("{sequence:06}.png")
                } else {
                    format!("{}.png", frame.name)
                });
                let picture = crate::draw::annotated(&frame, &observation, model.describer.settings().needs_color());
                std::fs::write(&path, encode_png(&picture)).in_file(&path)?;
            }
        }
        bag.map(Bag::finish).transpose()?;
        anyhow::ensure!(!stopped.load(Ordering::Relaxed), "stopped after {sequence} frames, which are in the bag");
        tracing::info!(
            "{sequence} frames, {:.1} a second with reading and decoding",
            sequence as f64 / start.elapsed().as_secs_f64()
        );
        Ok(())
    }
}
