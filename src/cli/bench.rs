//! `bench`: what this machine does, on simulated frames that are already in memory.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use ndarray::Array2;

use super::print;
use crate::config::Config;
use crate::describe::{Describer, Labelled, Preset, Variation};
use crate::frame::Frame;
use crate::image::{Mask, Region};
use crate::model::{Class, Classifier, Label, Model};
use crate::observation::Timings;
use crate::pipeline::{Options, Pipeline};
use crate::sim::Scene;
use crate::simd::{self, Finish, LANES, Packed, Pair, Rows, Target, Term};
use crate::view::View;

const FRAMES: usize = 150;

#[derive(clap::Args)]
pub struct Bench {
    /// The model to time [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    model: Option<std::path::PathBuf>,
    /// Also time the `paper` preset on a 100x100 crop, which first takes some seconds to learn words
    #[arg(long)]
    paper: bool,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let model = Config { model: self.model, ..Config::default() }.load_model()?;
        print::line(&format!(
            "{} threads with {}. Together they can do, in a millisecond:",
            rayon::current_num_threads(),
            simd::instruction_set()
        ))?;
        let (floats, fixed, bytes) = (product_rate::<f32>(), product_rate::<Pair>(), read_rate());
        print::line(&format!(
            "{floats:.0} million multiplications of floats, {fixed:.0} million in fixed point, or a read of {bytes:.0} MB\n"
        ))?;
        print::line(&format!(
            "{:<48}{:>9}{:>9}{:>9}{:>9}{:>9}{:>9}{:>9}",
            "milliseconds a frame (median)", "segment", "track", "describe", "classify", "total", "by clock", "(mean)"
        ))?;
        let (small, large) = (shots((640, 480), 12), shots((1280, 720), 30));
        time_frames("640x480, described afresh", &small, &model, true)?;
        time_frames("640x480, a resting video", &small, &model, false)?;
        time_frames("640x480, afresh, with 1,000 labels", &small, &with_labels(&model, 1000)?, true)?;
        time_frames("1280x720, described afresh", &large, &model, true)?;

        let crop = |index: usize| {
            Mask::from_fn(
                Region { x: 60 + 70 * (index % 7), y: 90 + 70 * (index / 7), width: 100, height: 100 },
                |_, _| true,
            )
        };
        let crops: Vec<View> = (0..28).filter_map(crop).map(|mask| View::cut(&small[0], &mask, true)).collect();
        let each = |describer: &Describer| {
            median((0..FRAMES).map(|index| timed(|| describer.describe(&crops[index % crops.len()], &Variation::NONE))))
        };
        print::line(&format!("\none 100x100 crop on one thread: {:.2} ms", each(&model.describer)))?;
        if self.paper {
            print::line(&format!(
                "the same with the `paper` preset: {:.2} ms",
                each(&Describer::learn(
                    Preset::Paper.settings(),
                    &crops.iter().map(|view| Labelled { view, class: 0 }).collect::<Vec<_>>(),
                    0
                ))
            ))?;
        }
        Ok(())
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

/// In milliseconds.
fn median(times: impl Iterator<Item = Duration>) -> f32 {
    crate::geometry::quantile(&mut times.map(|time| 1000.0 * time.as_secs_f32()).collect::<Vec<_>>(), 0.5)
}

/// The millions of `units` that all threads together get through in a millisecond, if each does `work`.
fn rate(units: usize, work: impl Fn() + Sync) -> f32 {
    let each = rayon::broadcast(|_| units as f32 / median((0..15).map(|_| timed(&work))) / 1e6);
    each.into_iter().sum()
}

/// On matrices that fit the processor's nearest cache.
fn product_rate<T: Term + Sync>() -> f32 {
    const ROWS: usize = 10;
    const TERMS: usize = 256;
    const ROUNDS: usize = 5000;
    let (left, right) =
        (T::convert(vec![0.5; ROWS * TERMS], TERMS).0, Packed::<T>::new(Array2::ones((TERMS, LANES)).view(), &[]));
    rate(ROUNDS * ROWS * TERMS * LANES, || {
        let (left, mut result) = (Rows::dense(&left, left.len() / ROWS), [[0.0f32; LANES]; ROWS]);
        (0..ROUNDS)
            .for_each(|_| simd::product(left, right.panels(), Finish::Linear, Target::rows(black_box(&mut result), 1)));
    })
}

/// From more memory than the caches hold. Each thread starts elsewhere.
fn read_rate() -> f32 {
    let values = vec![1.0f32; 64 << 20];
    let share = values.len() / rayon::current_num_threads();
    rate(size_of::<f32>() * share, || {
        let own = &values[rayon::current_thread_index().unwrap_or(0) * share..][..share];
        black_box(simd::dot(own, own));
    })
}

/// Frames of one resting table that differ by the sensor's noise.
fn shots(size: (usize, usize), objects: usize) -> Vec<Frame> {
    let scene = Scene::laid_out(size, objects);
    (0..8).map(|seed| scene.shoot(seed).frame).collect()
}

/// The model with its classes repeated under other names.
fn with_labels(model: &Model, count: usize) -> Result<Model> {
    let renamed = |(index, class): (usize, &Class)| {
        Ok(Class { label: Label::new(&index.to_string())?, hidden: false, ..class.clone() })
    };
    let classes =
        model.classifier.classes().iter().cycle().take(count).enumerate().map(renamed).collect::<Result<_>>()?;
    Ok(Model { classifier: Classifier::new(classes, model.classifier.calibration), ..model.clone() })
}

fn time_frames(name: &str, frames: &[Frame], model: &Model, stills: bool) -> Result<()> {
    let (mut pipeline, mut objects) = (Pipeline::new(Options { stills, ..Options::default() }), 0);
    let run = |frame| {
        let start = Instant::now();
        let observation = pipeline.process(frame, model);
        objects = observation.detections.len();
        (observation.timings, start.elapsed())
    };
    let (timings, walls): (Vec<_>, Vec<_>) =
        frames.iter().cycle().take(FRAMES + 10).map(run).collect::<Vec<_>>().drain(10..).unzip();
    let stages: [fn(&Timings) -> Duration; 5] =
        [|t| t.segment, |t| t.track, |t| t.describe, |t| t.classify, |t| t.total];
    let medians = stages.map(|stage| format!("{:>9.2}", median(timings.iter().map(stage)))).concat();
    // The caller's own clock checks the pipeline's total.
    let (mean, wall) =
        (1000.0 * walls.iter().sum::<Duration>().as_secs_f32() / FRAMES as f32, median(walls.into_iter()));
    print::line(&format!("{:<48}{medians}{wall:>9.2}{mean:>9.2}", format!("{name}, {objects} objects")))
}
