//! Learned features, from Zuo and Wang, "Learning Discriminative Hierarchical Features for Object
//! Recognition", IEEE Signal Processing Letters, 2014.
//!
//! Two layers of reconstruction ICA, each also trained to bring a patch nearer to its own class than
//! to the others. There are two bags of words: of the first layer's features, and of both layers' joined.

mod bag;
mod layers;
mod learn;
mod linear;
mod neighbours;
mod objective;

use ndarray::{Array3, ArrayViewMut2};

pub(super) use layers::WINDOW;

use super::canvas::Canvas;
use super::{Kind, Settings};
use crate::image::{Image, Region};
use crate::{simd, weights};
use bag::Bag;
use layers::{COMPONENTS, FIRST_FEATURES, PATCH, Second, WINDOW_VALUES};
use linear::Linear;

#[derive(Clone)]
pub(super) struct Rica {
    first: (Linear, Bag),
    second: Option<(Second, Bag)>,
}

/// What a canvas is shrunk by for each scale, as long as a window fits.
fn shrinkings(canvas: &Canvas, settings: &Settings) -> impl Iterator<Item = usize> + use<> {
    let side = canvas.cover.width().min(canvas.cover.height());
    (0..settings.learned.scales).map(|scale| 1 << scale).filter(move |shrinking| side / shrinking >= WINDOW)
}

/// The one plane that a kind of features sees. Colour is a Bayer mosaic: a stride of 2 keeps its
/// phase, and so the filters can weigh the channels against each other.
fn picture(kind: Kind, canvas: &Canvas, shrinking: usize) -> Image<f32> {
    Image::from_fn(canvas.cover.width() / shrinking, canvas.cover.height() / shrinking, |x, y| {
        let level = |pixel| match kind {
            Kind::ColorRica => 0.5 + canvas.cover[pixel] * (canvas.color[x % 2 + y % 2][pixel] - 0.5),
            Kind::DepthRica => canvas.relief[pixel],
            _ => canvas.grey[pixel],
        };
        let block = Region { x: x * shrinking, y: y * shrinking, width: shrinking, height: shrinking };
        block.pixels().map(level).sum::<f32>() / block.area() as f32
    })
}

impl Rica {
    /// The dimensions of the first layer's bag, which comes first, and of the other. Each has a pyramid for each scale.
    pub fn dimensions(&self, settings: &Settings) -> [usize; 2] {
        let words = [self.first.1.words(), self.second.as_ref().map_or(0, |(_, bag)| bag.words())];
        words.map(|words| words * bag::cells(settings.learned.levels) * settings.learned.scales)
    }

    pub fn describe(&self, kind: Kind, canvas: &Canvas, settings: &Settings, vector: &mut [f32]) {
        let (first, second) = vector.split_at_mut(self.dimensions(settings)[0]);
        let levels = settings.learned.levels;
        let add = |bag: &Bag, map: Array3<f32>, scale: usize, pyramids: &mut [f32]| {
            let shape = (bag::cells(levels), bag.words());
            let pyramid = &mut pyramids[scale * shape.0 * shape.1..][..shape.0 * shape.1];
            bag.add(map.view(), levels, ArrayViewMut2::from_shape(shape, pyramid).expect("the bag fills it"));
            pyramid.iter_mut().for_each(|share| *share = share.sqrt());
            simd::normalize(pyramid);
        };
        for (scale, shrinking) in shrinkings(canvas, settings).enumerate() {
            // The same steps in the canvas's own pixels, as far as the stride allows.
            let [near, far] = [2, 3].map(|step: usize| step.div_ceil(shrinking));
            let energies = layers::convolve(&picture(kind, canvas, shrinking), &self.first.0);
            add(&self.first.1, layers::blocks(energies.view(), near), scale, first);
            if let Some((layer, bag)) = &self.second {
                add(bag, layer.apply(layers::features(energies).view(), far), scale, second);
            }
        }
    }

    /// The first layer's filters in a square, each at its own full contrast. Pooled ones are side by side.
    pub fn filters(&self) -> Image<u8> {
        const ZOOM: usize = 3;
        let (matrix, cell, count) = (&self.first.0.matrix, ZOOM * PATCH + 2, (2 * FIRST_FEATURES).isqrt());
        let peaks = matrix.abs().fold_axis(ndarray::Axis(0), 1e-9f32, |most, value| most.max(*value));
        Image::from_fn(count * cell, count * cell, |x, y| {
            let (filter, u, v) = (y / cell * count + x / cell, x % cell / ZOOM, y % cell / ZOOM);
            if u.max(v) < PATCH { (128.0 + 127.0 * matrix[[v * PATCH + u, filter]] / peaks[filter]) as u8 } else { 0 }
        })
    }

    pub fn write(&self, name: &str, file: &mut weights::Writer) {
        file.matrix(format!("{name}.1.filters"), self.first.0.matrix.view());
        self.first.1.write(&format!("{name}.1"), file);
        if let Some((layer, bag)) = &self.second {
            file.matrix(format!("{name}.2.components"), layer.components.matrix.view());
            file.matrix(format!("{name}.2.filters"), layer.filters.matrix.view());
            bag.write(&format!("{name}.2"), file);
        }
    }

    pub fn read(settings: &Settings, name: &str, file: &weights::Reader) -> Result<Self, weights::Error> {
        let linear = |part: &str, inputs, outputs| Linear::read(file, &format!("{name}.{part}"), inputs, Some(outputs));
        let second = || {
            let layer = Second {
                components: linear("2.components", WINDOW_VALUES, COMPONENTS)?,
                filters: linear("2.filters", COMPONENTS, COMPONENTS)?,
            };
            Ok::<_, weights::Error>((layer, Bag::read(Second::FEATURES, &format!("{name}.2"), file)?))
        };
        Ok(Self {
            first: (
                linear("1.filters", PATCH * PATCH, 2 * FIRST_FEATURES)?,
                Bag::read(FIRST_FEATURES, &format!("{name}.1"), file)?,
            ),
            second: (settings.layers > 1).then(second).transpose()?,
        })
    }
}
