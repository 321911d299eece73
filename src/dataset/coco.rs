//! COCO annotations: run lengths, polygons or boxes.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use crate::files::{self, FileError};
use crate::image::{Image, Mask, Region};

#[derive(Deserialize)]
struct File {
    images: Vec<Picture>,
    annotations: Vec<Entry>,
    categories: Vec<Category>,
}

/// Tools write the same id as `17`, `17.0` or `"17"`.
#[derive(Deserialize, PartialEq, Eq, Hash)]
#[serde(from = "serde_json::Value")]
struct Id(String);

impl From<serde_json::Value> for Id {
    fn from(value: serde_json::Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string().trim_end_matches(".0").into(), Into::into))
    }
}

#[derive(Deserialize)]
struct Picture {
    id: Id,
    file_name: String,
    width: Option<f32>,
    height: Option<f32>,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: String,
    supercategory: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    image_id: Id,
    category_id: Id,
    segmentation: Option<Segmentation>,
    bbox: Option<Vec<f32>>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a segmentation must be a list of polygons, or `size` and `counts`")]
enum Segmentation {
    Polygons(Vec<Vec<f32>>),
    Runs { size: [usize; 2], counts: Counts },
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Counts {
    Plain(Vec<usize>),
    Compressed(String),
}

/// One marked object.
#[derive(Clone)]
pub struct Annotation {
    pub instance: String,
    pub category: String,
    segmentation: Option<Segmentation>,
    bbox: Option<[f32; 4]>,
}

/// One picture's annotations.
pub struct Annotated {
    /// The stem of the picture's file, without the folders that annotation tools put before it.
    pub name: String,
    /// Its size, where the file states it.
    pub size: Option<(usize, usize)>,
    pub objects: Vec<Annotation>,
}

/// What an annotation marks.
pub enum Marked {
    Mask(Mask),
    Box(Region),
}

pub fn read(path: &Path) -> Result<Vec<Annotated>, FileError> {
    files::read_text(path, parse)
}

fn parse(text: &str) -> Result<Vec<Annotated>, String> {
    let file: File = serde_json::from_str(text).map_err(|cause| format!("not a COCO annotation file: {cause}"))?;
    let categories: HashMap<&Id, &Category> = file.categories.iter().map(|category| (&category.id, category)).collect();
    let positions: HashMap<&Id, usize> =
        file.images.iter().enumerate().map(|(position, picture)| (&picture.id, position)).collect();
    if categories.len() < file.categories.len() || positions.len() < file.images.len() {
        return Err("two images or two categories have the same id".into());
    }
    let stem = |picture: &Picture| files::stem(Path::new(&picture.file_name.replace('\\', "/")));
    let mut pictures: Vec<Annotated> = file
        .images
        .iter()
        .map(|picture| Annotated {
            name: stem(picture),
            size: picture.width.zip(picture.height).map(|(width, height)| (width as usize, height as usize)),
            objects: Vec::new(),
        })
        .collect();
    for entry in file.annotations {
        let category = categories
            .get(&entry.category_id)
            .ok_or(format!("an annotation has category_id {}, which is not listed", entry.category_id.0))?;
        let position = positions
            .get(&entry.image_id)
            .ok_or(format!("an annotation has image_id {}, which is not listed", entry.image_id.0))?;
        pictures[*position].objects.push(Annotation {
            instance: category.name.clone(),
            category: category
                .supercategory
                .clone()
                .filter(|name| !name.trim().is_empty())
                .unwrap_or_else(|| category.name.clone()),
            segmentation: entry
                .segmentation
                .filter(|shape| !matches!(shape, Segmentation::Polygons(polygons) if polygons.is_empty())),
            bbox: entry.bbox.and_then(|bbox| bbox.try_into().ok()),
        });
    }
    Ok(pictures)
}

impl Annotation {
    /// What is marked on a picture of `size`; `None` if that covers no pixel.
    pub fn marked(&self, size: (usize, usize)) -> Result<Option<Marked>, String> {
        let clip = |left: f32, top: f32, right: f32, bottom: f32| {
            let [x, right] = [left, right].map(|x| (x.round() as usize).min(size.0));
            let [y, bottom] = [top, bottom].map(|y| (y.round() as usize).min(size.1));
            Region { x, y, width: right.saturating_sub(x), height: bottom.saturating_sub(y) }
        };
        match (&self.segmentation, self.bbox) {
            (Some(Segmentation::Runs { size: [height, width], .. }), _) if (*width, *height) != size => {
                Err(format!("a mask is {width}x{height}, but its picture is {}x{}", size.0, size.1))
            }
            (Some(Segmentation::Runs { counts, .. }), _) => {
                Ok(paint_runs(counts, size).ok_or("a mask's run lengths do not add up to its size")?.map(Marked::Mask))
            }
            (Some(Segmentation::Polygons(polygons)), _) => {
                let corners = polygons.iter().flat_map(|polygon| polygon.as_chunks::<2>().0);
                let [left, top, right, bottom] = corners
                    .fold([f32::MAX, f32::MAX, 0.0, 0.0], |[l, t, r, b], &[x, y]| {
                        [l.min(x), t.min(y), r.max(x), b.max(y)]
                    });
                let inside = |x: usize, y: usize| {
                    polygons.iter().any(|polygon| encloses(polygon.as_chunks().0, x as f32 + 0.5, y as f32 + 0.5))
                };
                Ok(Mask::from_fn(clip(left, top, right, bottom), inside).map(Marked::Mask))
            }
            (None, Some([x, y, width, height])) => {
                Ok(Some(clip(x, y, x + width, y + height)).filter(|region| region.area() > 0).map(Marked::Box))
            }
            (None, None) => Err("an annotation has neither a segmentation nor a bbox of four numbers".into()),
        }
    }
}

/// The even-odd rule.
fn encloses(corners: &[[f32; 2]], x: f32, y: f32) -> bool {
    let edges = corners.iter().zip(corners.iter().cycle().skip(1));
    edges.filter(|(a, b)| (a[1] > y) != (b[1] > y) && x < a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0])).count() % 2
        == 1
}

/// Paints column-major runs, background first. The outer `None` is for runs that do not fit.
fn paint_runs(counts: &Counts, (width, height): (usize, usize)) -> Option<Option<Mask>> {
    let counts = match counts {
        Counts::Plain(counts) => counts.clone(),
        Counts::Compressed(text) => decompress(text)?,
    };
    if counts.iter().try_fold(0usize, |sum, &count| sum.checked_add(count))? != width * height {
        return None;
    }
    let (mut picture, mut start, mut set) = (Image::filled(width, height, false), 0, Vec::new());
    for (index, count) in counts.into_iter().enumerate() {
        if index % 2 == 1 {
            set.extend((start..start + count).map(|pixel| (pixel / height, pixel % height)));
        }
        start += count;
    }
    set.iter().for_each(|&pixel| picture[pixel] = true);
    Some(Region::enclosing(set.into_iter()).and_then(|region| Mask::from_fn(region, |x, y| picture[(x, y)])))
}

/// COCO's text form: signed numbers in five-bit digits, least first, with a sixth bit for "more".
/// From the fourth on, each is the difference from the run two before.
fn decompress(text: &str) -> Option<Vec<usize>> {
    let mut counts: Vec<usize> = Vec::new();
    for digits in text.as_bytes().split_inclusive(|byte| byte.wrapping_sub(b'0') & 32 == 0) {
        let bits = (digits.len() <= 8).then_some(5 * digits.len())?;
        let unsigned =
            digits.iter().rev().fold(0i64, |value, byte| value << 5 | i64::from(byte.wrapping_sub(b'0') & 31));
        let value = unsigned << (64 - bits) >> (64 - bits);
        let base = if counts.len() > 2 { counts[counts.len() - 2] } else { 0 };
        counts.push(base.checked_add_signed(value as isize)?);
    }
    Some(counts)
}
