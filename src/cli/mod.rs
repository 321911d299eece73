//! The command line. Results go to standard output; logs and progress go to standard error.

mod bench;
mod client;
mod doctor;
mod evaluate;
mod fit_base;
mod flags;
mod learning;
mod manual;
mod print;
mod progress;
mod record;
mod replay;
mod serve;
mod train;

use std::io::{ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tracing_subscriber::EnvFilter;

/// Tells robot software what is on the table, where, and which one it is.
#[derive(Parser)]
#[command(name = "tablesight", version)]
enum Command {
    /// Serve a simulated tabletop; needs no camera, file or network
    Demo(serve::Demo),
    /// Run the daemon on a camera, pushed frames or a recording
    Serve(serve::Serve),
    /// Recognise every frame of a recording, as fast as possible
    Replay(replay::Replay),
    /// Save a source as a scene folder
    Record(record::Record),
    /// Learn a model from labelled folders
    Train(train::Train),
    /// Measure a classifier's accuracy
    Evaluate(evaluate::Evaluate),
    /// Print a running daemon's stream
    Watch(client::Watch),
    /// Print a running daemon's state
    Status(client::Status),
    /// Teach a running daemon an object that is in view
    Teach(client::Teach),
    /// Make a running daemon forget a label
    Forget(client::Forget),
    /// List the labels that a running daemon knows
    #[command(alias = "list", alias = "list-objects")]
    Objects(client::Objects),
    /// List cameras, libraries and permissions, and check a source for the usual mistakes
    Doctor(doctor::Doctor),
    /// Fit base_from_camera to points that the robot touched
    FitBase(fit_base::FitBase),
    /// Time each stage on this machine
    Bench(bench::Bench),
    /// Write the man pages
    Manual(manual::Manual),
    /// Print a shell's completions
    Completions(manual::Completions),
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,tablesight=info"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has what it wanted, as with `| head`.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo(demo) => demo.run(),
        Command::Serve(serve) => serve.run(),
        Command::Replay(replay) => replay.run(),
        Command::Record(record) => record.run(),
        Command::Train(train) => train.run(),
        Command::Evaluate(evaluate) => evaluate.run(),
        Command::Watch(watch) => block_on(watch.run()),
        Command::Status(status) => block_on(status.run()),
        Command::Teach(teach) => block_on(teach.run()),
        Command::Forget(forget) => block_on(forget.run()),
        Command::Objects(objects) => block_on(objects.run()),
        Command::Doctor(doctor) => doctor.run(),
        Command::FitBase(fit) => fit.run(),
        Command::Bench(bench) => bench.run(),
        Command::Manual(manual) => manual.run(),
        Command::Completions(completions) => completions.run(),
    }
}

/// This program's folder under the XDG base directory in `variable`, or under its default in the home.
fn user_folder(variable: &str, default: &str) -> Option<PathBuf> {
    let base = std::env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
    Some(base.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("tablesight"))
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // Whatever is still running was never acknowledged, and is safe to abandon.
    runtime.shutdown_background();
    result
}
