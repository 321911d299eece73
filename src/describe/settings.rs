//! What a describer computes, and the named presets.

use serde::{Deserialize, Serialize};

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
}

impl Kind {
    pub fn needs_color(self) -> bool {
        matches!(self, Self::Gradient | Self::Color | Self::Shape | Self::Palette)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Each descriptor, with its length in the joint vector before that is normalised.
    pub descriptors: Vec<(Kind, f32)>,
    /// Objects are resized to the area of a square with this side; `None` keeps their size.
    pub side: Option<usize>,
    /// Whether long objects are turned to lie along the rows.
    pub turn: bool,
    /// The side of a first-layer patch and the step between patches, in pixels.
    pub patch: usize,
    pub stride: usize,
    /// The most kernel principal components of a pixel's attribute, and of a patch.
    pub pixel_dimensions: usize,
    pub patch_dimensions: usize,
    /// How many layers there are, the first included.
    pub layers: usize,
    /// K-means words in each later layer.
    pub words: usize,
    /// γ_F times the median squared distance between words.
    pub word_gamma: f32,
    /// γ_C, for patch positions from 0 to 1.
    pub position_gamma: f32,
    /// The last layer keeps this share of its kernel's energy, in at most this many dimensions.
    pub energy: f32,
    pub dimensions: usize,
    /// Its components are divided by their eigenvalues to this power: 0.5 whitens them.
    pub whitening: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// Small descriptors, with colour and size, for serving.
    #[default]
    Fast,
}

impl Preset {
    pub fn settings(self) -> Settings {
        use Kind::*;
        Settings {
            descriptors: vec![
                (Gradient, 1.0),
                (Color, 0.6),
                (Shape, 1.0),
                (DepthGradient, 0.5),
                (DepthShape, 0.5),
                (DepthSize, 0.6),
                (Palette, 1.5),
                (Extent, 0.7),
            ],
            side: Some(40),
            turn: true,
            patch: 10,
            stride: 5,
            pixel_dimensions: 16,
            patch_dimensions: 40,
            layers: 2,
            words: 96,
            word_gamma: 2.0,
            position_gamma: 1.5,
            energy: 0.99,
            dimensions: 256,
            whitening: 0.25,
        }
    }
}

impl Settings {
    pub fn needs_color(&self) -> bool {
        self.descriptors.iter().any(|(kind, _)| kind.needs_color())
    }

    /// Whether a describer can run with these values.
    pub fn is_valid(&self) -> bool {
        let weights = (1..=16).contains(&self.descriptors.len())
            && self.descriptors.iter().all(|(_, weight)| (0.0..100.0).contains(weight));
        let patches = (2..=64).contains(&self.patch)
            && (1..=self.patch).contains(&self.stride)
            && self.side.is_none_or(|side| (self.patch..=300).contains(&side));
        let sizes = [self.pixel_dimensions, self.patch_dimensions, self.words, self.dimensions]
            .iter()
            .all(|size| (1..=50_000).contains(size));
        weights
            && patches
            && sizes
            && (2..=4).contains(&self.layers)
            && self.word_gamma > 0.0
            && self.position_gamma > 0.0
    }
}
