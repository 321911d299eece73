//! `serve` and `demo`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::flags::{BagFlags, ListenFlags, RecognitionFlags, SourceFlags, overriding};
use super::print;
use crate::bag::{Bag, Record};
use crate::config::Config;
use crate::daemon::{self, Listener, Signals};
use crate::dataset::simulated;
use crate::engine::{Engine, Observer, Setup, Snapshot};
use crate::knowledge::{Knowledge, Memory};
use crate::model::Model;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Serve {
    /// `kinect`, `realsense`, `push`, `simulator`, or the path of a recording
    #[arg(long)]
    source: Option<PathBuf>,
    /// Play a recording again and again
    #[arg(long = "loop", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    repeat: Option<bool>,
    #[command(flatten)]
    source_flags: SourceFlags,
    #[command(flatten)]
    recognition: RecognitionFlags,
    #[command(flatten)]
    network: ListenFlags,
    #[command(flatten)]
    bag: BagFlags,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        daemon::put_live_frames_first()?;
        let config = self.network.over(self.recognition.over(self.source_flags.config()?));
        let config = overriding!(config, self, source, repeat);
        let source = config
            .source
            .clone()
            .context("give a source: --source kinect, realsense, push, or the path of a recording")?
            .into();
        let (options, listener) = (config.source_options()?, Listener::bind(&config)?);
        let (queue, writing) = self.bag.mcap.as_deref().map(Bag::create).transpose()?.map(Bag::in_background).unzip();
        let observer = queue.map(|queue| -> Observer {
            Box::new(move |seen: &Snapshot| {
                queue.offer(Record::new(&seen.frame, &seen.observation, seen.sequence, self.bag.frame_id.as_deref()))
            })
        });
        let setup = Setup {
            source,
            options,
            repeat: config.repeat.unwrap_or(false),
            pipeline: config.pipeline_options(),
            observer,
        };
        let served = super::block_on(async {
            let own = config.clone();
            let start = move || Ok(Engine::start(setup, Knowledge::new(own.load_model()?, memory(&own)?)?)?);
            let Some((signals, engine)) = Signals::after(start).await? else { return Ok(()) };
            daemon::run(listener, engine, signals, Some(config)).await
        });
        let saved = writing.map_or(Ok(()), |writing| writing.finish());
        served.and(saved.map_err(Into::into))
    }
}

/// A directory that was asked for must be usable. The default one may belong to another daemon of
/// the same user, whose lessons are then used but not changed.
fn memory(config: &Config) -> Result<Memory> {
    if let Some(folder) = &config.state {
        return Ok(Memory::open(folder)?);
    }
    let of_unit = std::env::var_os("STATE_DIRECTORY").map(PathBuf::from);
    let folder = of_unit
        .or_else(|| super::user_folder("XDG_STATE_HOME", ".local/state"))
        .context("there is no home directory: give --state")?;
    Ok(Memory::open(&folder).unwrap_or_else(|cause| {
        tracing::warn!("teaching is off: {cause}");
        Memory::ReadOnly(folder, cause.to_string())
    }))
}

#[derive(clap::Args)]
pub struct Demo {
    /// Keep what is taught in this directory [default: it ends with the demo]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    network: ListenFlags,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        daemon::put_live_frames_first()?;
        let listener = Listener::bind(&self.network.over(Config::default()))?;
        let start = move || {
            let mut model = Model::blank();
            model.teach_all(&crate::dataset::lessons_of(&simulated::demo(), Default::default())?);
            let knowledge = Knowledge::new(model, self.state.as_deref().map_or(Ok(Memory::Volatile), Memory::open)?)?;
            let setup = Setup {
                source: Source::Simulator,
                options: Default::default(),
                repeat: false,
                pipeline: Default::default(),
                observer: None,
            };
            Ok(Engine::start(setup, knowledge)?)
        };
        super::block_on(async {
            let Some((signals, engine)) = Signals::after(start).await? else { return Ok(()) };
            print::line(&format!(
                "Open {} to see the simulated table, and click the unknown object to name it.",
                listener.url()
            ))?;
            tokio::spawn(print_first_frame(engine.clone()));
            daemon::run(listener, engine, signals, None).await
        })
    }
}

async fn print_first_frame(engine: Arc<Engine>) -> Result<()> {
    let snapshot = engine.current(|_| true).await.map_err(anyhow::Error::msg)?;
    print::frame(&snapshot.message(&engine, &[], &Default::default()), false)?;
    print::line("`tablesight watch` prints every frame. Ctrl-C stops the demo.")
}
