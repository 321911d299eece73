//! Scene folders with COCO annotations.

use std::path::Path;

use rayon::prelude::*;

use super::coco::{self, Annotated, Marked};
use super::{Origin, Sample};
use crate::files::{self, FileError};
use crate::image::{Mask, Region};
use crate::model::Label;
use crate::segment::{Object, Segmenter};
use crate::source::SceneFolder;
use crate::view::View;

/// Neighbouring frames share objects that were not moved, so this many make a group.
const FRAMES_PER_GROUP: usize = 3;

pub(super) fn read(folder: &Path) -> Result<Vec<Sample>, FileError> {
    let path = files::expect(folder, "annotations.json");
    let (mut pictures, scenes) = (coco::read(&path)?, SceneFolder::open(folder)?);
    pictures.retain(|picture| !picture.objects.is_empty());
    pictures.sort_by(|a, b| natord::compare(&a.name, &b.name));
    let samples = |segmenter: &mut Segmenter, (index, picture): (usize, &Annotated)| {
        let frame = scenes.frame(&picture.name)?;
        let fail =
            |cause: &dyn std::fmt::Display| FileError::new(&path, format!("picture {:?}: {cause}", picture.name));
        if let Some((width, height)) = picture.size.filter(|&size| size != frame.size()) {
            return Err(fail(&format!(
                "it was annotated at {width}x{height}, but is {}x{}",
                frame.size().0,
                frame.size().1
            )));
        }
        let (mut samples, mut found) = (Vec::new(), None);
        for annotation in &picture.objects {
            let mask = match annotation.marked(frame.size()).map_err(|cause| fail(&cause))? {
                Some(Marked::Mask(mask)) => Some(mask),
                Some(Marked::Box(region)) => mask_in(
                    region,
                    found.get_or_insert_with(|| {
                        segmenter.segment(&frame).map(|found| found.objects).unwrap_or_default()
                    }),
                ),
                None => None,
            };
            let [instance, category] = [&annotation.instance, &annotation.category]
                .map(|name| Label::new(name).map_err(|cause| fail(&format!("the category {name:?}: {cause}"))));
            let (instance, category) = (instance?, category?);
            samples.extend(mask.map(|mask| Sample {
                instance,
                category,
                group: index / FRAMES_PER_GROUP,
                origin: Origin::Loaded(View::cut(&frame, &mask, true).into()),
            }));
        }
        Ok(samples)
    };
    let each: Vec<Result<Vec<Sample>, FileError>> =
        pictures.par_iter().enumerate().map_init(Segmenter::default, samples).collect();
    Ok(each.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// The object that serving would cut out of a box or, if none fits it, all of the box.
fn mask_in(region: Region, found: &[Object]) -> Option<Mask> {
    let best =
        found.iter().map(|object| (region.iou(&object.mask.region()), &object.mask)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(iou, _)| *iou >= 0.5).map(|(_, mask)| mask.clone()).or_else(|| Mask::from_fn(region, |_, _| true))
}
