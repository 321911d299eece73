//! Turns a view of an object into a feature vector: kernel descriptors, learned features, or both.

mod attribute;
mod basis;
mod canvas;
mod hierarchy;
mod patches;
mod resample;
mod rica;
mod selection;
mod settings;
mod summary;
#[cfg(test)]
mod tests;
mod words;

use std::cell::RefCell;
use std::ops::Range;

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

pub use canvas::{MAX_SIDE, Variation};
pub use settings::{Kind, Learned, Part, Preset, Settings};

use crate::image::Image;
use crate::view::View;
use crate::{simd, weights};
use hierarchy::Hierarchy;
use patches::Map;
use rica::Rica;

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

/// A view to learn from, and a number for its label.
#[derive(Clone, Copy)]
pub struct Labelled<'a> {
    pub view: &'a View,
    pub class: usize,
}

#[derive(Clone)]
enum Descriptor {
    Hierarchy(Box<Hierarchy>),
    Rica(Box<Rica>),
    Palette,
    Extent,
}

impl Descriptor {
    fn learn(part: &Part, settings: &Settings, views: &[Labelled], seed: u64) -> Self {
        // In a mix of data, only some views may have this descriptor's picture.
        let own: Vec<Labelled> =
            views.iter().copied().filter(|labelled| labelled.view.has(part.kind.needs_color())).collect();
        let views = if own.is_empty() { views } else { &own };
        match part.kind {
            Kind::Palette => Self::Palette,
            Kind::Extent => Self::Extent,
            kind if kind.has_filters() => Self::Rica(Rica::learn(kind, settings, views, seed).into()),
            _ => Self::Hierarchy(Hierarchy::learn(part, settings, views, seed).into()),
        }
    }

    fn read(kind: Kind, settings: &Settings, name: &str, file: &weights::Reader) -> Result<Self, weights::Error> {
        Ok(match kind {
            Kind::Palette => Self::Palette,
            Kind::Extent => Self::Extent,
            kind if kind.has_filters() => Self::Rica(Rica::read(settings, name, file)?.into()),
            kind => Self::Hierarchy(Hierarchy::read(kind, settings, name, file)?.into()),
        })
    }

    fn dimensions(&self, settings: &Settings) -> usize {
        match self {
            Self::Hierarchy(hierarchy) => hierarchy.dimensions(),
            Self::Rica(rica) => rica.dimensions(settings).iter().sum(),
            Self::Palette => summary::PALETTE,
            Self::Extent => summary::EXTENT,
        }
    }
}

/// Settings and words: all that is needed to describe a view.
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
    pub fn learn(settings: Settings, views: &[Labelled], seed: u64) -> Self {
        let descriptors =
            settings.descriptors.par_iter().map(|part| Descriptor::learn(part, &settings, views, seed)).collect();
        Self::centred(settings, descriptors, views)
    }

    /// The same words, with other kernel widths in the last layer.
    pub fn with_widths(&self, parts: &[Part], views: &[Labelled]) -> Self {
        let (settings, mut descriptors) =
            (Settings { descriptors: parts.to_vec(), ..self.settings.clone() }, self.descriptors.clone());
        descriptors.par_iter_mut().zip(parts).for_each(|(descriptor, part)| {
            if let Descriptor::Hierarchy(hierarchy) = descriptor {
                hierarchy.set_widths(part, &settings);
            }
        });
        Self::centred(settings, descriptors, views)
    }

    fn centred(settings: Settings, descriptors: Vec<Descriptor>, views: &[Labelled]) -> Self {
        let dimensions: usize = descriptors.iter().map(|descriptor| descriptor.dimensions(&settings)).sum();
        let mut describer =
            Self { mean: Array1::zeros(dimensions), scales: Array1::ones(dimensions), settings, descriptors };
        let vectors: Vec<f32> = views
            .par_iter()
            .take(MEAN_VIEWS)
            .flat_map_iter(|labelled| describer.describe(labelled.view, &Variation::NONE))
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
            let start = std::mem::replace(end, *end + descriptor.dimensions(&self.settings));
            Some((part.kind, start..*end))
        })
    }

    fn learned(&self) -> impl Iterator<Item = (Kind, &Rica)> {
        self.settings.descriptors.iter().zip(&self.descriptors).filter_map(|(part, descriptor)| match descriptor {
            Descriptor::Rica(rica) => Some((part.kind, &**rica)),
            _ => None,
        })
    }

    /// Of learned features with two layers, how many dimensions, at the start, come from the first alone.
    pub fn first_layer(&self, kind: Kind) -> Option<usize> {
        let [first, second] = self.learned().find(|(own, _)| *own == kind)?.1.dimensions(&self.settings);
        (second > 0).then_some(first)
    }

    /// The first layer's filters of each kind of learned features, side by side, if there are any.
    pub fn filters(&self) -> Option<Image<u8>> {
        let squares: Vec<Image<u8>> = self.learned().map(|(_, rica)| rica.filters()).collect();
        let side = squares.first()?.width();
        Some(Image::from_fn(side * squares.len(), side, |x, y| squares[x / side][(x % side, y)]))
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
                    Descriptor::Rica(rica) => rica.describe(kind, &buffers.canvas, &self.settings, block),
                    Descriptor::Palette => summary::palette(&buffers.canvas, block),
                    Descriptor::Extent => summary::extent(view, &buffers.canvas, block),
                }
                // A bag of words has had its root taken.
                if self.settings.root && !kind.has_filters() {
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
            match descriptor {
                Descriptor::Hierarchy(hierarchy) => hierarchy.write(&format!("describer.{index}"), file),
                Descriptor::Rica(rica) => rica.write(&format!("describer.{index}"), file),
                Descriptor::Palette | Descriptor::Extent => {}
            }
        }
    }

    pub(crate) fn read(settings: Settings, file: &weights::Reader) -> Result<Self, weights::Error> {
        if !settings.is_valid() {
            return Err(weights::Error::Invalid("its descriptor settings are out of range".into()));
        }
        let read =
            |(index, part): (usize, &Part)| Descriptor::read(part.kind, &settings, &format!("describer.{index}"), file);
        let descriptors: Vec<Descriptor> =
            settings.descriptors.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        let standard = file.shaped(
            "describer.standard",
            Some(2),
            Some(descriptors.iter().map(|descriptor| descriptor.dimensions(&settings)).sum()),
        )?;
        Ok(Self { settings, descriptors, mean: standard.row(0).to_owned(), scales: standard.row(1).to_owned() })
    }
}
