//! The pipeline as a library, without a daemon: teaches one object from the first frame, and follows it.
//!
//! `cargo run --release --example embedded` uses the simulator. The path of a recording may follow.

use anyhow::{Context, Result};
use tablesight::model::{Label, Lesson};
use tablesight::source::Source;
use tablesight::view::View;
use tablesight::{Model, Pipeline};

fn main() -> Result<()> {
    let source = std::env::args_os().nth(1).map_or(Source::Simulator, |path| Source::Recording(path.into()));
    let (mut frames, mut pipeline, mut model) =
        (source.open(&Default::default())?, Pipeline::default(), Model::blank());

    let first = frames.next().context("the source has no frame")??;
    let seen = pipeline.process(&first, &model).detections;
    let largest = seen.iter().max_by_key(|found| found.mask.area()).context("the table is empty")?;
    model.teach_all(&[Lesson {
        label: Label::new("the big one")?,
        views: vec![View::cut(&first, &largest.mask, true)],
    }]);

    for frame in frames.take(10) {
        for found in pipeline.process(&frame?, &model).detections {
            if let Some(label) = found.label {
                println!("{label} is at {:.3?}", found.bounds.centre().as_slice());
            }
        }
    }
    Ok(())
}
