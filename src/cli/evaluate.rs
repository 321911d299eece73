//! `evaluate`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::learning::LearningFlags;
use super::print;
use super::progress::Bar;
use crate::config::Config;
use crate::dataset::{self, Labels, Part};
use crate::evaluate::protocol::{self, Benchmark};
use crate::evaluate::{self, Confusion, Report, percent};
use crate::files;
use crate::image::file::encode_png;

/// A split with at least this many views is cached without being asked.
const LONG_RUN: usize = 10_000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Protocol {
    /// Train on videos 1 and 4 of an object folder, and test on video 2
    WashingtonInstance,
    /// Leave one instance of each category out, ten times
    WashingtonCategory,
    /// Train on the five training batches, without augmentation, and test on the test batch
    Cifar10,
    /// Train on 30 grey pictures of each class, and test on up to 50, ten times; the mean over classes
    Caltech101,
    /// Train on each of the ten folds of 1,000 grey pictures, and test on the 8,000
    Stl10,
    /// Learn DATA from all, 1, 3 and 5 views, and with objects left out; score on --test
    Teaching,
}

#[derive(clap::Args)]
pub struct Evaluate {
    /// An annotated scene folder, an object folder, an image folder, or the binary files of CIFAR-10 or STL-10
    data: PathBuf,
    /// The model to score [default: the built-in one]; with `teaching`, the model to teach
    #[arg(long, value_name = "FILE", conflicts_with = "preset")]
    model: Option<PathBuf>,
    /// Train as well, by this protocol
    #[arg(long, value_enum)]
    protocol: Option<Protocol>,
    /// Which of an object's names is right [default: the kind that the model knows]
    #[arg(long, value_enum)]
    labels: Option<Labels>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write the confusion matrix as a PNG picture
    #[arg(long, value_name = "FILE")]
    confusion: Option<PathBuf>,
    /// The data that `teaching` scores on
    #[arg(long, value_name = "DATA", requires = "protocol")]
    test: Option<PathBuf>,
    /// Run only the first N splits
    #[arg(long, value_name = "N", requires = "protocol")]
    splits: Option<std::num::NonZeroUsize>,
    /// Keep features here, to resume from [default: ~/.cache/tablesight, for 10,000 views or more]
    #[arg(long, value_name = "DIR", requires = "protocol")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    learning: LearningFlags,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        // Before the work, not after it.
        self.confusion.as_deref().map(|path| files::list(files::parent(path))).transpose()?;
        match self.protocol {
            None => self.score_model(),
            Some(Protocol::Teaching) => self.teaching(),
            Some(Protocol::WashingtonInstance) => self.benchmark(protocol::washington_instance(&self.data)?),
            Some(Protocol::WashingtonCategory) => {
                self.benchmark(protocol::washington_category(&self.data, self.learning.seed)?)
            }
            Some(Protocol::Caltech101) => self.benchmark(protocol::caltech101(&self.data, self.learning.seed)?),
            Some(Protocol::Stl10) => self.benchmark(protocol::stl10(&self.data)?),
            Some(Protocol::Cifar10) => self.benchmark(protocol::cifar10(&self.data)?),
        }
    }

    fn load_model(&self) -> Result<crate::model::Model> {
        Ok(Config { model: self.model.clone(), ..Config::default() }.load_model()?)
    }

    /// Saves the picture, and prints the figures of each class unless JSON is wanted.
    fn show(&self, confusion: &Confusion) -> Result<()> {
        self.confusion
            .as_deref()
            .map(|path| files::write_atomically(path, &encode_png(&confusion.picture())))
            .transpose()?;
        let line = |(label, right, views)| {
            print::line(&format!("{label:<28} {:5.1}%  {right} of {views}", percent(right, views)))
        };
        confusion.classes().filter(|_| !self.json).try_for_each(line)
    }

    fn score_model(&self) -> Result<()> {
        ensure!(
            self.learning == LearningFlags::default(),
            "--preset and the other learning flags need a --protocol to train by"
        );
        let (model, samples) = (self.load_model()?, dataset::read(&self.data, Part::Testing)?);
        let fitting = evaluate::fitting_labels(&model, &samples)
            .with_context(|| format!("{}: the model knows none of its labels", self.data.display()))?;
        let confusion = evaluate::test(&model, &samples, self.labels.unwrap_or(fitting), &Bar::new())?;
        self.show(&confusion)?;
        if self.json {
            return print::json(
                &json!({ "accuracy": confusion.accuracy(), "views": confusion.views(), "confusion": confusion }),
            );
        }
        print::line(&format!("accuracy {:.1}% on {} views", confusion.accuracy(), confusion.views()))
    }

    fn benchmark(&self, benchmark: Benchmark) -> Result<()> {
        ensure!(
            self.model.is_none() && self.labels.is_none(),
            "this protocol trains its own model, on labels of its own choice"
        );
        let mut options = self.learning.options(benchmark.labels, true)?;
        benchmark.restrict(&mut options.settings);
        ensure!(
            !options.settings.descriptors.is_empty(),
            "this protocol's pictures are grey: choose `rica`, not `color-rica`"
        );
        let (splits, mut report) = (
            benchmark.splits.take(self.splits.map_or(usize::MAX, Into::into)),
            Report { by_class: benchmark.by_class, ..Report::default() },
        );
        let count = splits.len();
        for (number, split) in (1..).zip(splits) {
            tracing::info!(
                "split {number} of {count}: {} views to train on, {} to test",
                split.training.len(),
                split.testing.len()
            );
            let is_long = split.training.len() + split.testing.len() >= LONG_RUN;
            let cache =
                self.cache.clone().or_else(|| super::user_folder("XDG_CACHE_HOME", ".cache").filter(|_| is_long));
            cache.iter().for_each(|folder| tracing::info!("keeping features in {}", folder.display()));
            report.add(&split, &options, cache.as_deref(), &Bar::new())?;
        }
        self.show(&report.confusion)?;
        let accuracy = report.rows.last().context("there is no split")?.mean();
        if self.json {
            return print::json(
                &json!({ "accuracy": accuracy, "splits": count, "descriptors": report.rows, "choices": report.choices, "confusion": report.confusion }),
            );
        }
        print::line(&format!(
            "\n{:<24} {:>10}  accuracy, % ({count} split{})",
            "descriptor",
            "dimensions",
            if count == 1 { "" } else { "s" }
        ))?;
        report.rows.iter().try_for_each(|row| {
            let spread = row.deviation().map_or(String::new(), |deviation| format!(" ± {deviation:.1}"));
            print::line(&format!("{:<24} {:>10}  {:.1}{spread}", row.name, row.dimensions, row.mean()))
        })
    }

    fn teaching(&self) -> Result<()> {
        ensure!(self.confusion.is_none(), "the teaching protocol draws no confusion matrix");
        let testing = dataset::read(
            self.test.as_deref().context("the teaching protocol needs --test DATA to score on")?,
            Part::Testing,
        )?;
        let base = self.model.is_some().then(|| self.load_model()).transpose()?;
        let options = self.learning.options(self.labels.unwrap_or_default(), false)?;
        let report = evaluate::teaching(
            &dataset::read(&self.data, Part::Training)?,
            &testing,
            base.as_ref(),
            &options,
            &Bar::new(),
        )?;
        if self.json {
            return print::json(&report);
        }
        print::line(&format!("accuracy, all views              {:.1}%", report.accuracy))?;
        for (views, accuracy) in report.few_views {
            print::line(&format!("accuracy, at most {views} an object    {accuracy:.1}%"))?;
        }
        print::line(&format!("AUROC, known against unknown     {:.3}", report.auroc))?;
        print::line(&format!("unknown objects given a label    {:.1}%", report.unknown_labelled))?;
        print::line(&format!("known objects named rightly      {:.1}%", report.known_named_rightly))
    }
}
