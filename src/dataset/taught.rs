//! A state directory's lessons as training data.

use std::path::Path;

use rayon::prelude::*;

use super::{Sample, lessons};
use crate::describe::Variation;
use crate::files::FileError;
use crate::model::{Model, SAME_VIEW};
use crate::simd::dot;

/// A view that a later lesson shows under another label was a mistake, and is left out.
pub(super) fn read(state: &Path) -> Result<Vec<Sample>, FileError> {
    let (describer, mut samples) = (Model::blank().describer, Vec::<(Sample, Vec<f32>)>::new());
    for (group, (label, views)) in lessons::read_all(state)?.enumerate() {
        let described: Vec<_> =
            views?.into_par_iter().map(|view| (describer.describe(&view, &Variation::NONE), view)).collect();
        samples.retain(|(old, vector)| {
            old.instance == label || described.iter().all(|(new, _)| dot(new, vector) < SAME_VIEW)
        });
        samples.extend(described.into_iter().map(|(vector, view)| (Sample::new(view, label.clone(), group), vector)));
    }
    Ok(samples.into_iter().map(|(sample, _)| sample).collect())
}
