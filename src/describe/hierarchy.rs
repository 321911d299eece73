//! The hierarchical kernel descriptors of Bo, Lai, Ren and Fox, "Object Recognition with
//! Hierarchical Kernel Descriptors", CVPR 2011: a layer over pixels, then layers over patches.

use ndarray::{Array2, Axis};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::patches::{Map, PatchLayer};
use super::words::WordLayer;
use super::{BUFFERS, Buffers, Kind, Labelled, Part, Settings, Variation};
use crate::random::seeded;
use crate::weights;

/// Descriptors of the layer below that are clustered, for each word.
const SAMPLES_PER_WORD: usize = 60;

/// One attribute's layers.
#[derive(Clone)]
pub(super) struct Hierarchy {
    kind: Kind,
    patches: PatchLayer,
    pub layers: Vec<WordLayer>,
}

impl Hierarchy {
    pub fn learn(part: &Part, settings: &Settings, views: &[Labelled], seed: u64) -> Self {
        let kind = part.kind;
        let mut hierarchy = Self { kind, patches: PatchLayer::new(kind, settings), layers: Vec::new() };
        let per_view = (SAMPLES_PER_WORD * settings.words).div_ceil(views.len());
        for layer in 2..=settings.layers {
            let sample_of = |(index, Labelled { view, .. }): (usize, &Labelled)| {
                BUFFERS.with_borrow_mut(|buffers| {
                    let (mut rng, mut sample) = (seeded(seed ^ (index as u64) << 20), Vec::new());
                    // A few views have too few patches, so they are seen in several variations.
                    for round in 0..per_view.div_ceil(30).min(16) {
                        buffers.canvas.draw(view, settings, &Variation::for_words(settings, index, round));
                        let map = hierarchy.apply(buffers);
                        let descriptors: Vec<_> = map.descriptors().zip(&map.weights).collect();
                        let chosen = (0..per_view.min(30)).filter_map(|_| {
                            descriptors.choose_weighted(&mut rng, |(_, weight)| weight.sqrt() + 1e-6).ok()
                        });
                        chosen.for_each(|(descriptor, _)| sample.extend_from_slice(descriptor));
                    }
                    sample
                })
            };
            let sample: Vec<f32> = views.par_iter().enumerate().flat_map_iter(sample_of).collect();
            let sample =
                Array2::from_shape_vec((sample.len() / hierarchy.dimensions(), hierarchy.dimensions()), sample)
                    .expect("descriptors have one length");
            let sample = if layer == 2 {
                let kept = varying(&sample, settings.patch_energy);
                hierarchy.patches = hierarchy.patches.with_dimensions(kind, settings, &kept);
                sample.select(Axis(1), &kept)
            } else {
                sample
            };
            hierarchy.layers.push(WordLayer::learn(
                sample.view(),
                part,
                settings,
                layer == settings.layers,
                &mut seeded(seed),
            ));
        }
        hierarchy
    }

    pub fn dimensions(&self) -> usize {
        self.layers.last().map_or(self.patches.selection.len(), |layer| layer.selection.len())
    }

    /// The top layer's descriptors of the canvas in `buffers`.
    pub fn apply<'a>(&self, buffers: &'a mut Buffers) -> &'a Map {
        buffers.pixels.read(self.kind, &buffers.canvas);
        self.patches.apply(&buffers.pixels, &mut buffers.patches, &mut buffers.map);
        for layer in &self.layers {
            layer.apply(&buffers.map, &mut buffers.words, &mut buffers.spare_map);
            std::mem::swap(&mut buffers.map, &mut buffers.spare_map);
        }
        &buffers.map
    }

    /// Keeps the words, and changes the last layer's kernel widths.
    pub fn set_widths(&mut self, part: &Part, settings: &Settings) {
        if let Some(last) = self.layers.last_mut() {
            *last = WordLayer::of_words(last.words.clone(), part, settings, true);
        }
    }

    pub fn write(&self, name: &str, file: &mut weights::Writer) {
        self.patches.write(&format!("{name}.1"), file);
        (2..).zip(&self.layers).for_each(|(number, layer)| layer.write(&format!("{name}.{number}"), file));
    }

    pub fn read(kind: Kind, settings: &Settings, name: &str, file: &weights::Reader) -> Result<Self, weights::Error> {
        let patches = PatchLayer::read(kind, settings, &format!("{name}.1"), file)?;
        let mut hierarchy = Self { kind, patches, layers: Vec::new() };
        for number in 2..=settings.layers {
            let layer =
                WordLayer::read(hierarchy.dimensions(), number == settings.layers, &format!("{name}.{number}"), file)?;
            hierarchy.layers.push(layer);
        }
        Ok(hierarchy)
    }
}

/// The columns that vary most and together hold this share of the variance, in their order.
fn varying(sample: &Array2<f32>, share: f32) -> Vec<usize> {
    let variances = sample.var_axis(Axis(0), 0.0);
    let mut columns = Vec::from_iter(0..variances.len());
    columns.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let mut spare = (1.0 - share) * variances.sum();
    while columns.len() > 1
        && let Some(last) = columns.pop_if(|&mut last| variances[last] < spare)
    {
        spare -= variances[last];
    }
    columns.sort_unstable();
    columns
}
