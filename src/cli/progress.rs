//! Progress on standard error: a bar on a terminal, and otherwise a line for each tenth.

use indicatif::{ProgressBar, ProgressStyle};

use crate::train::Progress;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{msg:28} {wide_bar} {pos}/{len} {elapsed}").expect("the template is valid");
        Self(ProgressBar::new(1).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &str, steps: usize) {
        self.0.suspend(|| tracing::info!("{stage}"));
        self.0.reset();
        self.0.set_length(steps as u64);
        self.0.set_message(stage.to_owned());
    }

    fn step(&self) {
        self.0.inc(1);
        let (done, steps) = (self.0.position(), self.0.length().unwrap_or(0));
        if self.0.is_hidden() && self.0.elapsed().as_secs() >= 2 && done % steps.div_ceil(10).max(1) == 0 {
            tracing::info!("{}: {done} of {steps}", self.0.message());
        }
    }
}
