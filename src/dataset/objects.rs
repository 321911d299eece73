//! Object folders in the layout of the Washington RGB-D Object Dataset:
//! `CATEGORY/INSTANCE/INSTANCE_VIDEO_FRAME_{crop,depthcrop,maskcrop}.png` and `_loc.txt`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Origin, Sample, label_of, subfolders};
use crate::camera::{Calibration, Intrinsics};
use crate::files::{self, FileError, InFile};
use crate::frame::{self, MILLIMETRE};
use crate::image::file::{decode_color, decode_depth};
use crate::image::{Image, Mask};
use crate::view::View;

/// The files of one view. Any but one picture may be missing.
#[derive(Clone)]
pub(super) struct Crop {
    pub color: Option<PathBuf>,
    pub depth: Option<PathBuf>,
    pub mask: Option<PathBuf>,
    /// Holds the crop's corner in the camera's picture, as 1-based `x,y`.
    pub location: Option<PathBuf>,
    pub intrinsics: Intrinsics,
}

impl Crop {
    pub fn read(&self) -> Result<View, FileError> {
        let color = self.color.as_ref().map(|path| files::read(path, decode_color)).transpose()?;
        let depth = self
            .depth
            .as_ref()
            .map(|path| files::read(path, decode_depth))
            .transpose()?
            .map(|depth| frame::to_metres(&depth, MILLIMETRE));
        let marked = self
            .mask
            .as_ref()
            .map(|path| files::read(path, decode_color))
            .transpose()?
            .map(|mask| mask.map(|pixel| pixel != [0; 3]));
        let path = self.color.as_ref().or(self.depth.as_ref()).expect("a crop has a picture");
        let sizes: Vec<_> =
            [color.as_ref().map(Image::size), depth.as_ref().map(Image::size), marked.as_ref().map(Image::size)]
                .into_iter()
                .flatten()
                .collect();
        if sizes.iter().any(|size| *size != sizes[0]) {
            return Err(FileError::new(path, format!("its colour, depth and mask differ in size: {sizes:?}")));
        }
        // Without a mask, the object is where there is depth; without that, it is everything.
        let masks = [
            marked,
            depth.as_ref().map(|depth| depth.map(|z| z > 0.0)),
            Some(Image::filled(sizes[0].0, sizes[0].1, true)),
        ];
        let mask = masks
            .iter()
            .flatten()
            .find_map(|inside| Mask::from_image(0, 0, inside))
            .ok_or("the picture is empty")
            .in_file(path)?;
        let corner = |text: &str| {
            text.split_once(',')
                .and_then(|(x, y)| x.trim().parse::<u16>().ok().zip(y.trim().parse::<u16>().ok()))
                .ok_or("expected the crop's corner as `x,y`")
        };
        let (x, y) = self.location.as_ref().map(|path| files::read_text(path, corner)).transpose()?.unwrap_or((1, 1));
        Ok(View { color, depth, mask, intrinsics: self.intrinsics.cropped(f32::from(x) - 1.0, f32::from(y) - 1.0) })
    }
}

/// Empty if the folder has another layout. A sample's group is its video.
pub(super) fn read(root: &Path) -> Result<Vec<Sample>, FileError> {
    let mut samples = Vec::new();
    for category in subfolders(root)? {
        for instance in subfolders(&category)? {
            let camera = [&instance, &category, root].into_iter().find_map(|folder| files::find(folder, "camera.yaml"));
            let intrinsics =
                camera.map_or(Ok(Calibration::primesense()), |path| Calibration::load(&path))?.color.intrinsics;
            let mut crops: BTreeMap<String, Crop> = BTreeMap::new();
            for path in files::list(&instance)? {
                let name = files::name(&path).to_lowercase();
                let Some((stem, part)) = name.rsplit_once('_') else { continue };
                let crop = crops.entry(stem.into()).or_insert(Crop {
                    color: None,
                    depth: None,
                    mask: None,
                    location: None,
                    intrinsics,
                });
                match part {
                    "crop.png" | "crop.jpg" => crop.color = Some(path),
                    "depthcrop.png" => crop.depth = Some(path),
                    "maskcrop.png" => crop.mask = Some(path),
                    "loc.txt" => crop.location = Some(path),
                    _ => {}
                }
            }
            for (stem, crop) in crops.into_iter().filter(|(_, crop)| crop.color.is_some() || crop.depth.is_some()) {
                let video = stem.rsplit('_').nth(1).and_then(|video| video.parse().ok()).unwrap_or(0);
                samples.push(Sample {
                    instance: label_of(&instance)?,
                    category: label_of(&category)?,
                    group: video,
                    origin: Origin::Crop(crop),
                });
            }
        }
    }
    Ok(samples)
}
