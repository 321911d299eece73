//! The flags that say what `train` and `evaluate` learn.

use anyhow::{Result, ensure};

use crate::dataset::Labels;
use crate::describe::{Kind, Part, Preset};
use crate::train::Options;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Learning")]
pub struct LearningFlags {
    /// Which descriptors to learn [default: fast]
    #[arg(long, value_enum)]
    preset: Option<Preset>,
    /// Only these descriptors, separated by commas [default: the preset's]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "NAMES")]
    descriptors: Vec<Kind>,
    /// These descriptors as well, such as `rica,depth-rica` with the `fast` preset
    #[arg(long, value_enum, value_delimiter = ',', value_name = "NAMES")]
    with: Vec<Kind>,
    /// The weight of the learned features' patch-to-class term; 0 gives plain RICA [default: 1]
    #[arg(long, value_name = "ETA")]
    discrimination: Option<f32>,
    /// Layers, the first included: 2 to 4 of kernel descriptors, and 1 or 2 of learned features [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=4))]
    layers: Option<u8>,
    /// Choose kernel widths and C by cross-validation [default: for `paper`, and in the published protocols]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    search: Option<bool>,
    /// The same data and seed give the same result
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl LearningFlags {
    /// `in_benchmark` says whether a published protocol is being run.
    pub fn options(&self, labels: Labels, in_benchmark: bool) -> Result<Options> {
        let mut settings = self.preset.unwrap_or_default().settings();
        settings.layers = self.layers.map_or(settings.layers, Into::into);
        settings.learned.discrimination = self.discrimination.unwrap_or(settings.learned.discrimination);
        let own = |kind: &Kind| settings.descriptors.iter().find(|part| part.kind == *kind).copied();
        let is_chosen = |kind: &&Kind| {
            self.with.contains(kind)
                || if self.descriptors.is_empty() { own(kind).is_some() } else { self.descriptors.contains(kind) }
        };
        let part = |kind: &Kind| own(kind).unwrap_or(Part { kind: *kind, ..settings.descriptors[0] });
        settings.descriptors = <Kind as clap::ValueEnum>::value_variants().iter().filter(is_chosen).map(part).collect();
        ensure!(
            self.discrimination.is_none() || settings.has_filters(),
            "--discrimination needs learned features, such as --preset rica"
        );
        let search = self.search.unwrap_or(in_benchmark || self.preset == Some(Preset::Paper));
        Ok(Options { settings, labels, seed: self.seed, search })
    }
}
