//! `train`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};

use super::learning::LearningFlags;
use super::progress::Bar;
use crate::dataset::{self, Labels, Part, Sample};
use crate::files;
use crate::model::Label;
use crate::train;

#[derive(clap::Args)]
pub struct Train {
    /// Annotated scene folders, object folders, image folders, the files of CIFAR-10 or STL-10, state directories, or `simulator`
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Which of an object's names to learn
    #[arg(long, value_enum, default_value_t)]
    labels: Labels,
    /// Learn the label OLD as NEW; may be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = renaming)]
    rename: Vec<(Label, Label)>,
    /// Write the learned features' first-layer filters as a PNG picture
    #[arg(long, value_name = "FILE")]
    filters: Option<PathBuf>,
    /// Learn words but no labels: a model that knows only what it is taught
    #[arg(long)]
    blank: bool,
    #[command(flatten)]
    learning: LearningFlags,
}

fn renaming(text: &str) -> Result<(Label, Label)> {
    let Some((old, new)) = text.split_once('=') else { bail!("expected OLD=NEW") };
    Ok((Label::new(old)?, Label::new(new)?))
}

impl Train {
    pub fn run(self) -> Result<()> {
        let start = Instant::now();
        // Before the work, not after it.
        self.filters.iter().chain([&self.out]).try_for_each(|path| files::list(files::parent(path)).map(drop))?;
        let options = self.learning.options(self.labels, false)?;
        let mut samples: Vec<Sample> = Vec::new();
        for folder in &self.data {
            samples.extend(if folder.as_os_str() == "simulator" {
                dataset::simulated::clutter()
            } else {
                dataset::read(folder, Part::Training)?
            });
        }
        for (old, new) in &self.rename {
            let mut named: Vec<&mut Label> = samples
                .iter_mut()
                .flat_map(|sample| [&mut sample.instance, &mut sample.category])
                .filter(|label| *label == old)
                .collect();
            anyhow::ensure!(!named.is_empty(), "--rename: the data has no label {:?}", old.as_str());
            named.iter_mut().for_each(|label| label.clone_from(new));
        }
        let can_draw = options.suited_to(&samples)?.settings.has_filters();
        anyhow::ensure!(self.filters.is_none() || can_draw, "--filters needs learned features, such as --preset rica");
        let model =
            if self.blank { train::blank(&samples, &options)? } else { train::train(&samples, &options, &Bar::new())? };
        model.save(&self.out)?;
        if let Some((path, picture)) = self.filters.as_ref().zip(model.describer.filters()) {
            files::write_atomically(path, &crate::image::file::encode_png(&picture))?;
        }
        let (labels, seconds) = (model.classifier.labels().count(), start.elapsed().as_secs_f32());
        super::print::line(&format!(
            "learned {labels} labels from {} views in {seconds:.1} s; wrote {} (model {})",
            samples.len(),
            self.out.display(),
            model.id
        ))
    }
}
