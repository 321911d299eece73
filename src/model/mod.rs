//! Everything that was learned about objects, and its file.

mod calibration;
mod classifier;
mod exemplars;
mod file;
mod label;

use std::sync::Arc;

use rayon::prelude::*;

pub use calibration::{Calibration, Evidence, Trial};
pub use classifier::{Class, Classifier, Hypothesis, SAME_VIEW, SOLVER};
pub use exemplars::Exemplars;
pub use label::{BadLabel, Label};

use crate::compact::Compact;
use crate::describe::{Describer, Variation};
use crate::view::View;

/// The least score at which an object is given its best label. Below it the object is unknown. In
/// cross-validation, one unknown object in five passes it.
pub const DEFAULT_MIN_SCORE: f32 = 0.55;

/// A lesson's views are varied until there are about this many vectors.
const LESSON_VECTORS: usize = 96;

/// Views of one object that are taught together.
#[derive(Clone)]
pub struct Lesson {
    pub label: Label,
    pub views: Vec<View>,
}

/// The describer stays as it is while the classifier learns, so old and new vectors are comparable.
#[derive(Clone)]
pub struct Model {
    pub describer: Arc<Describer>,
    pub classifier: Classifier,
    /// Differs between models that may answer differently.
    pub id: String,
}

impl Model {
    /// For each of the describer's vectors, its likeliest labels, best first.
    pub fn classify(&self, vectors: &[Vec<f32>]) -> Vec<Vec<Hypothesis>> {
        self.classifier.classify(vectors, self.describer.palette())
    }

    /// The vectors to teach from a lesson's views: each view, and variations of it.
    pub fn lesson_vectors(&self, views: &[View]) -> Vec<Compact> {
        let each = if self.describer.settings().vary { (LESSON_VECTORS / views.len().max(1)).clamp(2, 48) } else { 1 };
        let vary = |index: usize| {
            Compact::new(
                &self.describer.describe(&views[index / each], &Variation::nth(index % each, (index / each) as u64)),
            )
        };
        (0..views.len() * each).into_par_iter().map(vary).collect()
    }

    /// Learns that `vectors`, from [`Self::lesson_vectors`], are of `label`.
    pub fn teach(&mut self, label: &Label, vectors: &[Compact]) {
        self.classifier.teach(label, vectors);
        self.rename(label, vectors);
    }

    pub fn teach_all(&mut self, lessons: &[Lesson]) {
        for lesson in lessons {
            self.teach(&lesson.label, &self.lesson_vectors(&lesson.views));
        }
    }

    /// Stops reporting `label`.
    pub fn hide(&mut self, label: &Label) {
        self.classifier.hide(label);
        self.rename(label, &[]);
    }

    /// Derives a new id from the old one and a change.
    fn rename(&mut self, label: &Label, vectors: &[Compact]) {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(format!("{} {label}", self.id).as_bytes());
        vectors.iter().for_each(|vector| hasher.update(bytemuck::cast_slice(vector.values())));
        self.id = format!("{:08x}", hasher.finalize());
    }
}
