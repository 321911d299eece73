//! Turns a view of an object into a feature vector, by the hierarchical kernel descriptors of
//! Bo, Lai, Ren and Fox, "Object Recognition with Hierarchical Kernel Descriptors", CVPR 2011.

mod attribute;
mod basis;
mod canvas;
mod patches;
mod selection;
mod settings;
mod summary;
#[cfg(test)]
mod tests;
mod words;

use std::cell::RefCell;
use std::ops::Range;

use ndarray::{Array1, Array2, Axis};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

pub use canvas::Variation;
pub use settings::{Kind, Part, Preset, Settings};

use crate::random::seeded;
use crate::view::View;
use crate::{simd, weights};
use patches::{Map, PatchLayer};
use words::WordLayer;

/// Descriptors of the layer below that are clustered, for each word.
const SAMPLES_PER_WORD: usize = 60;

/// Means and variances are taken over this many views.
const MEAN_VIEWS: usize = 600;

#[derive(Default)]
struct Buffers {
    canvas: canvas::Canvas,
    pixels: attribute::Pixels,
    patches: patches::Buffers,
    words: words::Buffers,
    map: Map,
    spare_map: Map,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

/// One attribute's layers.
#[derive(Clone)]
struct Hierarchy {
    kind: Kind,
    patches: PatchLayer,
    layers: Vec<WordLayer>,
}

impl Hierarchy {
    fn learn(part: &Part, settings: &Settings, views: &[&View], seed: u64) -> Self {
        let kind = part.kind;
        let mut hierarchy = Self { kind, patches: PatchLayer::new(kind, settings), layers: Vec::new() };
        let per_view = (SAMPLES_PER_WORD * settings.words).div_ceil(views.len());
        for layer in 2..=settings.layers {
            let sample_of = |(index, view): (usize, &&View)| {
                BUFFERS.with_borrow_mut(|buffers| {
                    let (mut rng, mut sample) = (seeded(seed ^ (index as u64) << 20), Vec::new());
                    // A few views have too few patches, so they are seen in several variations.
                    for round in 0..per_view.div_ceil(30).min(16) {
                        let variation = if settings.vary {
                            Variation::nth(index % 2 + round, index as u64)
                        } else {
                            Variation::NONE
                        };
                        buffers.canvas.draw(view, settings, &variation);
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

    fn dimensions(&self) -> usize {
        self.layers.last().map_or(self.patches.selection.len(), |layer| layer.selection.len())
    }

    /// The top layer's descriptors of the canvas in `buffers`.
    fn apply<'a>(&self, buffers: &'a mut Buffers) -> &'a Map {
        buffers.pixels.read(self.kind, &buffers.canvas);
        self.patches.apply(&buffers.pixels, &mut buffers.patches, &mut buffers.map);
        for layer in &self.layers {
            layer.apply(&buffers.map, &mut buffers.words, &mut buffers.spare_map);
            std::mem::swap(&mut buffers.map, &mut buffers.spare_map);
        }
        &buffers.map
    }
}

#[derive(Clone)]
enum Descriptor {
    Hierarchy(Box<Hierarchy>),
    Palette,
    Extent,
}

impl Descriptor {
    fn new<E>(kind: Kind, hierarchy: impl FnOnce() -> Result<Hierarchy, E>) -> Result<Self, E> {
        Ok(match kind {
            Kind::Palette => Self::Palette,
            Kind::Extent => Self::Extent,
            _ => Self::Hierarchy(Box::new(hierarchy()?)),
        })
    }

    fn dimensions(&self) -> usize {
        match self {
            Self::Hierarchy(hierarchy) => hierarchy.dimensions(),
            Self::Palette => summary::PALETTE,
            Self::Extent => summary::EXTENT,
        }
    }
}

/// Settings and words: all that is needed to describe a view. It knows nothing of labels.
#[derive(Clone)]
pub struct Describer {
    settings: Settings,
    descriptors: Vec<Descriptor>,
    /// The mean vector of the views that it learned from. What all objects share says nothing.
    mean: Array1<f32>,
    /// What each dimension is multiplied by after that.
    scales: Array1<f32>,
}

impl Describer {
    /// Learns words from `views`, of which there is at least one.
    pub fn learn(settings: Settings, views: &[&View], seed: u64) -> Self {
        let learn = |part: &Part| {
            Descriptor::new(part.kind, || {
                Ok::<_, std::convert::Infallible>(Hierarchy::learn(part, &settings, views, seed))
            })
        };
        let Ok(descriptors): Result<Vec<_>, _> = settings.descriptors.par_iter().map(learn).collect();
        Self::centred(settings, descriptors, views)
    }

    /// The same words, with other kernel widths in the last layer.
    pub fn with_widths(&self, parts: &[Part], views: &[&View]) -> Self {
        let (settings, mut descriptors) =
            (Settings { descriptors: parts.to_vec(), ..self.settings.clone() }, self.descriptors.clone());
        descriptors.par_iter_mut().zip(parts).for_each(|(descriptor, part)| {
            if let Descriptor::Hierarchy(hierarchy) = descriptor
                && let Some(last) = hierarchy.layers.last_mut()
            {
                *last = WordLayer::of_words(last.words.clone(), part, &settings, true);
            }
        });
        Self::centred(settings, descriptors, views)
    }

    fn centred(settings: Settings, descriptors: Vec<Descriptor>, views: &[&View]) -> Self {
        let dimensions: usize = descriptors.iter().map(Descriptor::dimensions).sum();
        let mut describer =
            Self { mean: Array1::zeros(dimensions), scales: Array1::ones(dimensions), settings, descriptors };
        let vectors: Vec<f32> = views
            .par_iter()
            .take(MEAN_VIEWS)
            .flat_map_iter(|view| describer.describe(view, &Variation::NONE))
            .collect();
        let vectors =
            Array2::from_shape_vec((vectors.len() / dimensions, dimensions), vectors).expect("vectors have one length");
        // Shrunk a little, so that one view alone is not its own mean.
        describer.mean = vectors.sum_axis(Axis(0)).mapv(|sum| weights::rounded(sum / (vectors.nrows() + 1) as f32));
        let variances = vectors.var_axis(Axis(0), 0.0) * dimensions as f32;
        describer.scales =
            variances.mapv(|variance| weights::rounded((variance + 1e-3).powf(-describer.settings.balance)));
        describer
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn dimensions(&self) -> usize {
        self.mean.len()
    }

    /// Where each descriptor lies in the joint vector.
    pub fn blocks(&self) -> impl Iterator<Item = (Kind, Range<usize>)> {
        self.settings.descriptors.iter().zip(&self.descriptors).scan(0, |end, (part, descriptor)| {
            *end += descriptor.dimensions();
            Some((part.kind, *end - descriptor.dimensions()..*end))
        })
    }

    /// Where the palette lies in the joint vector; without one, all of the vector.
    pub fn palette(&self) -> Range<usize> {
        self.blocks().find(|(kind, _)| *kind == Kind::Palette).map_or(0..self.dimensions(), |(_, range)| range)
    }

    /// The joint vector of a view, of unit length. Descriptors whose picture the view lacks are zero.
    pub fn describe(&self, view: &View, variation: &Variation) -> Vec<f32> {
        let mut vector = vec![0.0; self.dimensions()];
        BUFFERS.with_borrow_mut(|buffers| {
            buffers.canvas.draw(view, &self.settings, variation);
            for (((kind, range), descriptor), part) in
                self.blocks().zip(&self.descriptors).zip(&self.settings.descriptors)
            {
                if !view.has(kind.needs_color()) {
                    continue;
                }
                let block = &mut vector[range];
                match descriptor {
                    Descriptor::Hierarchy(hierarchy) => {
                        block.copy_from_slice(&hierarchy.apply(buffers).values[..block.len()])
                    }
                    Descriptor::Palette => summary::palette(&buffers.canvas, block),
                    Descriptor::Extent => summary::extent(view, &buffers.canvas, block),
                }
                if self.settings.root {
                    block.iter_mut().for_each(|value| *value = value.abs().sqrt().copysign(*value));
                }
                simd::normalize(block);
                block.iter_mut().for_each(|value| *value *= part.weight);
            }
        });
        simd::normalize(&mut vector);
        vector
            .iter_mut()
            .zip(&self.mean)
            .zip(&self.scales)
            .for_each(|((value, mean), scale)| *value = (*value - mean) * scale);
        simd::normalize(&mut vector);
        vector
    }

    pub(crate) fn write(&self, file: &mut weights::Writer) {
        file.matrix("describer.standard".into(), ndarray::stack![Axis(0), self.mean, self.scales].view());
        for (index, descriptor) in self.descriptors.iter().enumerate() {
            if let Descriptor::Hierarchy(hierarchy) = descriptor {
                hierarchy.patches.write(&format!("describer.{index}.1"), file);
                (2..)
                    .zip(&hierarchy.layers)
                    .for_each(|(number, layer)| layer.write(&format!("describer.{index}.{number}"), file));
            }
        }
    }

    pub(crate) fn read(settings: Settings, file: &weights::Reader) -> Result<Self, weights::Error> {
        if !settings.is_valid() {
            return Err(weights::Error::Invalid("its descriptor settings are out of range".into()));
        }
        let hierarchy = |index: usize, kind: Kind| {
            let mut hierarchy = Hierarchy {
                kind,
                patches: PatchLayer::read(kind, &settings, &format!("describer.{index}.1"), file)?,
                layers: Vec::new(),
            };
            for number in 2..=settings.layers {
                hierarchy.layers.push(WordLayer::read(
                    hierarchy.dimensions(),
                    number == settings.layers,
                    &format!("describer.{index}.{number}"),
                    file,
                )?);
            }
            Ok(hierarchy)
        };
        let descriptors = settings
            .descriptors
            .iter()
            .enumerate()
            .map(|(index, part)| Descriptor::new(part.kind, || hierarchy(index, part.kind)));
        let descriptors: Vec<Descriptor> = descriptors.collect::<Result<_, weights::Error>>()?;
        let standard =
            file.shaped("describer.standard", Some(2), Some(descriptors.iter().map(Descriptor::dimensions).sum()))?;
        Ok(Self { settings, descriptors, mean: standard.row(0).to_owned(), scales: standard.row(1).to_owned() })
    }
}
