//! One object, cut out of a picture: what is described, learned from, and stored when taught.

use crate::camera::Intrinsics;
use crate::frame::Frame;
use crate::geometry::quantile;
use crate::image::{Image, Mask, Region, Rgb};

/// Pixels kept around the mask, whose depth places an object that has none.
const MARGIN: usize = 4;

/// Colour and depth, where present, have one size, and the mask lies within them.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub color: Option<Image<Rgb>>,
    /// In metres; 0 where unknown.
    pub depth: Option<Image<f32>>,
    pub mask: Mask,
    /// Of this crop, so its principal point may lie outside it.
    pub intrinsics: Intrinsics,
}

impl View {
    pub fn cut(frame: &Frame, mask: &Mask, with_color: bool) -> Self {
        let region = mask.region().grown(MARGIN, frame.size());
        Self {
            color: with_color.then(|| frame.color().crop(region)),
            depth: Some(frame.depth().crop(region)),
            mask: mask.clone().within(region),
            intrinsics: frame.intrinsics().cropped(region.x as f32, region.y as f32),
        }
    }

    /// All of a photograph.
    pub fn photograph(color: Image<Rgb>) -> Option<Self> {
        let mask = Mask::from_fn(Region::whole(color.size()), |_, _| true)?;
        Some(Self {
            intrinsics: Intrinsics::centred(color.width() as f32, color.size()),
            color: Some(color),
            depth: None,
            mask,
        })
    }

    /// Whether it has colour, or else whether it has depth.
    pub(crate) fn has(&self, color: bool) -> bool {
        if color { self.color.is_some() } else { self.depth.is_some() }
    }

    pub fn size(&self) -> (usize, usize) {
        self.color.as_ref().map(Image::size).or(self.depth.as_ref().map(Image::size)).unwrap_or_default()
    }

    /// The object's median depth or, if it has none, that of its surroundings.
    pub fn distance(&self) -> Option<f32> {
        let depth = self.depth.as_ref()?;
        let mut known: Vec<f32> = self.mask.sample(200).map(|pixel| depth[pixel]).filter(|&z| z > 0.0).collect();
        if known.is_empty() {
            known.extend(depth.pixels().iter().filter(|&&z| z > 0.0));
        }
        (!known.is_empty()).then(|| quantile(&mut known, 0.5))
    }
}
