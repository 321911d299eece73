//! What a describer computes, and the named presets.

use serde::{Deserialize, Serialize};

use crate::view::View;

/// A descriptor. The first six are the hierarchical kernel descriptors of Bo, Lai, Ren and Fox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Gradient,
    Color,
    Shape,
    DepthGradient,
    DepthShape,
    /// Depth times the root of the mask's area, which tells an object's physical size.
    DepthSize,
    /// A fine histogram of the object's colours.
    Palette,
    /// The object's length, width and thickness in metres.
    Extent,
    /// The learned features of Zuo and Wang, on grey.
    Rica,
    /// The same on colour.
    ColorRica,
    /// The same on depth.
    DepthRica,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(clap::ValueEnum::to_possible_value(self).unwrap_or_default().get_name())
    }
}

impl Kind {
    pub fn has_kernels(self) -> bool {
        !self.has_filters() && !matches!(self, Self::Palette | Self::Extent)
    }

    pub fn has_filters(self) -> bool {
        matches!(self, Self::Rica | Self::ColorRica | Self::DepthRica)
    }

    pub fn needs_color(self) -> bool {
        matches!(self, Self::Gradient | Self::Color | Self::Shape | Self::Palette | Self::Rica | Self::ColorRica)
    }
}

/// One descriptor of the joint vector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub kind: Kind,
    /// Its length in the joint vector before that is normalised.
    pub weight: f32,
    /// γ_F times the median squared distance between words.
    pub word_gamma: f32,
    /// γ_C, for patch positions from 0 to 1.
    pub position_gamma: f32,
}

/// The sizes of the learned features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Learned {
    /// η, the weight of the patch-to-class term; 0 gives plain RICA.
    pub discrimination: f32,
    /// The most patches that a layer is trained on.
    pub patches: usize,
    /// The picture is seen at this many scales, each half the last.
    pub scales: usize,
    /// Words in a bag, and levels of its pyramid.
    pub words: usize,
    pub levels: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub descriptors: Vec<Part>,
    /// Objects are resized to the area of a square with this side; `None` keeps their size.
    pub side: Option<usize>,
    /// Whether long objects are turned to lie along the rows, and training varies each view.
    pub vary: bool,
    /// The side of a first-layer patch and the step between patches, in pixels.
    pub patch: usize,
    pub stride: usize,
    /// γ_p, for pixel positions from 0 to 1 within a patch.
    pub pixel_gamma: f32,
    /// The most kernel principal components of a pixel's attribute, and of a patch.
    pub pixel_dimensions: usize,
    pub patch_dimensions: usize,
    /// Of those, only the ones that hold this share of the training patches' variance are kept.
    pub patch_energy: f32,
    /// How many layers there are, the first included. Learned features have at most two.
    pub layers: usize,
    /// K-means words in each later layer.
    pub words: usize,
    /// The last layer keeps this share of its kernel's energy, in at most this many dimensions.
    pub energy: f32,
    pub dimensions: usize,
    /// Its components are divided by their eigenvalues to this power: 0.5 whitens them.
    pub whitening: f32,
    /// Whether each value is replaced by its signed root, so that a few large ones do not decide everything.
    pub root: bool,
    /// Each dimension of the joint vector is divided by its variance in training to this power.
    pub balance: f32,
    pub learned: Learned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// Small descriptors, with fine colour and metric size, for serving
    #[default]
    Fast,
    /// The six descriptors of Bo, Lai, Ren and Fox, at their sizes
    Paper,
    /// No colour anywhere, for dark rooms and for privacy
    DepthOnly,
    /// The features of Zuo and Wang, learned from grey, colour and depth
    Rica,
}

impl Preset {
    pub fn settings(self) -> Settings {
        use Kind::*;
        let parts = |weights: &[(Kind, f32)], position_gamma| {
            weights.iter().map(|&(kind, weight)| Part { kind, weight, word_gamma: 2.0, position_gamma }).collect()
        };
        let fast = Settings {
            descriptors: parts(
                &[
                    (Gradient, 1.0),
                    (Color, 0.8),
                    (Shape, 1.0),
                    (DepthGradient, 0.5),
                    (DepthShape, 0.5),
                    (DepthSize, 0.6),
                    (Palette, 1.5),
                    (Extent, 0.7),
                ],
                1.5,
            ),
            side: Some(40),
            vary: true,
            patch: 10,
            stride: 5,
            pixel_gamma: 3.0,
            pixel_dimensions: 16,
            patch_dimensions: 40,
            patch_energy: 1.0,
            layers: 2,
            words: 96,
            energy: 0.99,
            dimensions: 256,
            whitening: 0.25,
            root: true,
            balance: 0.0,
            learned: Learned { discrimination: 1.0, patches: 12_000, scales: 1, words: 160, levels: 2 },
        };
        match self {
            Self::Fast => fast,
            Self::Paper => Settings {
                descriptors: parts(
                    &[Gradient, Color, Shape, DepthGradient, DepthShape, DepthSize]
                        .map(|kind| (kind, if kind == Color { 0.6 } else { 1.0 })),
                    3.0,
                ),
                side: None,
                vary: false,
                patch: 16,
                stride: 8,
                pixel_gamma: 10.0,
                pixel_dimensions: 200,
                patch_dimensions: 200,
                patch_energy: 0.99,
                words: 1000,
                energy: 0.97,
                dimensions: 25_000,
                whitening: 0.5,
                root: false,
                balance: 0.25,
                ..fast
            },
            Self::Rica => Settings {
                descriptors: parts(&[(Rica, 1.0), (ColorRica, 1.0), (DepthRica, 0.6)], 1.5),
                side: Some(50),
                ..fast
            },
            Self::DepthOnly => Settings {
                descriptors: parts(&[(DepthGradient, 1.0), (DepthShape, 1.0), (DepthSize, 0.7), (Extent, 0.7)], 1.5),
                side: Some(48),
                patch: 12,
                stride: 6,
                patch_dimensions: 64,
                words: 192,
                dimensions: 640,
                ..fast
            },
        }
    }
}

impl Settings {
    pub fn needs_color(&self) -> bool {
        self.descriptors.iter().any(|part| part.kind.needs_color())
    }

    pub fn has_filters(&self) -> bool {
        self.descriptors.iter().any(|part| part.kind.has_filters())
    }

    /// The least side of a canvas.
    pub(super) fn least_side(&self) -> usize {
        self.patch.max(if self.has_filters() { super::rica::WINDOW } else { 0 })
    }

    /// Drops the descriptors of a picture that `view` lacks. Where the whole picture is too small
    /// for the patches, halves them and takes them densely, as the paper does on CIFAR-10. Learned
    /// features take a photograph as it is, with larger bags unless it is tiny.
    pub fn suited_to(mut self, view: &View) -> Self {
        self.descriptors.retain(|part| view.has(part.kind.needs_color()));
        let (width, height) = view.size();
        if view.depth.is_none() && self.has_filters() {
            (self.side, self.vary) = (None, false);
            if width.min(height) >= 2 * super::rica::WINDOW {
                self.learned = Learned { patches: 40_000, scales: 2, words: 1024, levels: 3, ..self.learned };
            }
        }
        if self.side.is_none() && view.depth.is_none() && width.max(height) <= 2 * self.patch {
            (self.patch, self.stride) = (self.patch / 2, (self.stride / 4).max(1));
        }
        self
    }

    /// Whether a describer can run with these values.
    pub fn is_valid(&self) -> bool {
        let is_sane = |part: &Part| {
            [part.weight, part.word_gamma, part.position_gamma].iter().all(|value| (1e-3..1e3).contains(value))
        };
        let parts = (1..=16).contains(&self.descriptors.len()) && self.descriptors.iter().all(is_sane);
        let patches = (2..=64).contains(&self.patch)
            && (1..=self.patch).contains(&self.stride)
            && self.side.is_none_or(|side| (self.patch..=300).contains(&side));
        let sizes = [self.pixel_dimensions, self.patch_dimensions, self.words, self.dimensions]
            .iter()
            .all(|size| (1..=50_000).contains(size));
        let least_layers = 1 + usize::from(self.descriptors.iter().any(|part| part.kind.has_kernels()));
        let learned = [self.learned.scales, self.learned.levels].iter().all(|count| (1..=4).contains(count))
            && (0.0..=1e3).contains(&self.learned.discrimination);
        parts && patches && sizes && learned && (least_layers..=4).contains(&self.layers)
    }
}
