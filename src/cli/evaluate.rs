//! `evaluate`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::print;
use super::progress::Bar;
use crate::config::Config;
use crate::dataset::{self, Labels};
use crate::describe::Preset;
use crate::evaluate::{self, percent};
use crate::train::Options;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    /// Learn DATA from all, 1, 3 and 5 views, and with objects left out; score on --test
    Teaching,
}

#[derive(clap::Args)]
pub struct Evaluate {
    /// An annotated scene folder, an object folder or an image folder
    data: PathBuf,
    /// The model to score [default: the built-in one]; with `teaching`, the model to teach
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Train as well, by this protocol
    #[arg(long, value_enum)]
    protocol: Option<Protocol>,
    /// The descriptors that a protocol learns
    #[arg(long, value_enum, requires = "protocol", conflicts_with = "model")]
    preset: Option<Preset>,
    /// The data that `teaching` scores on
    #[arg(long, value_name = "DATA", requires = "protocol")]
    test: Option<PathBuf>,
    /// Which of an object's names is right [default: the kind that the model knows]
    #[arg(long, value_enum)]
    labels: Option<Labels>,
    /// Decides a protocol's random draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        match self.protocol {
            None => self.score_model(),
            Some(Protocol::Teaching) => self.teaching(),
        }
    }

    fn load_model(&self) -> Result<crate::model::Model> {
        Ok(Config { model: self.model.clone(), ..Config::default() }.load_model()?)
    }

    fn score_model(self) -> Result<()> {
        let (model, samples) = (self.load_model()?, dataset::read(&self.data)?);
        let fitting = evaluate::fitting_labels(&model, &samples)
            .with_context(|| format!("{}: the model knows none of its labels", self.data.display()))?;
        let confusion = evaluate::test(&model, &samples, self.labels.unwrap_or(fitting), &Bar::new())?;
        if self.json {
            return print::json(
                &serde_json::json!({ "accuracy": confusion.accuracy(), "views": confusion.views(), "confusion": confusion }),
            );
        }
        for (label, right, views) in confusion.classes() {
            print::line(&format!("{label:<28} {:5.1}%  {right} of {views}", percent(right, views)))?;
        }
        print::line(&format!("accuracy {:.1}% on {} views", confusion.accuracy(), confusion.views()))
    }

    fn teaching(self) -> Result<()> {
        let testing =
            dataset::read(self.test.as_deref().context("the teaching protocol needs --test DATA to score on")?)?;
        let base = self.model.is_some().then(|| self.load_model()).transpose()?;
        let options = Options {
            settings: self.preset.unwrap_or_default().settings(),
            labels: self.labels.unwrap_or_default(),
            seed: self.seed,
        };
        let report = evaluate::teaching(&dataset::read(&self.data)?, &testing, base.as_ref(), &options, &Bar::new())?;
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
