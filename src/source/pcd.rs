//! Organised point clouds in PCL's format.

use std::io::BufRead;
use std::path::Path;
use std::time::Duration;

use pcd_rs::{DataKind, DynRecord, Field, PcdDeserialize, PcdMeta, Reader, Schema, ValueKind};

use super::{Capture, Depth};
use crate::camera::{Intrinsics, Lens};
use crate::files::{self, FileError, InFile};
use crate::frame;
use crate::image::{Image, Rgb};

const MAX_POINT_BYTES: u64 = 128;

pub(super) fn read(path: &Path, time: Duration) -> Result<Capture, FileError> {
    let bytes = std::fs::read(path).in_file(path)?;
    let mut data = &bytes[..];
    let meta = PcdMeta::from_reader(&mut data).in_file(path)?;
    let (width, height) = (meta.width as usize, meta.height as usize);
    if height < 2 {
        return Err(FileError::new(path, "the cloud is not organised: its points are not the pixels of a picture"));
    }
    frame::check_size((width, height)).in_file(path)?;
    if meta.num_points != meta.width * meta.height {
        return Err(FileError::new(path, "POINTS is not WIDTH times HEIGHT"));
    }
    check_sizes(&meta, data).in_file(path)?;
    if !["x", "y", "z"].iter().all(|axis| meta.field_defs.iter().any(|field| field.name.eq_ignore_ascii_case(axis))) {
        return Err(FileError::new(path, "the cloud lacks x, y or z"));
    }
    let (mut points, mut colors) = (Vec::new(), Vec::new());
    for point in Reader::<Point, _>::from_bytes(&bytes).in_file(path)? {
        let point = point.map_err(|cause| format!("the cloud is truncated or damaged: {cause}")).in_file(path)?;
        points.push(point.place);
        colors.push(point.color);
    }
    let (points, color) = Image::from_pixels(width, height, points)
        .zip(Image::from_pixels(width, height, colors))
        .ok_or("the cloud is truncated")
        .in_file(path)?;
    let calibration =
        camera_of(&points).map(|intrinsics| Lens { size: Some((width, height)), ..Lens::pinhole(intrinsics) }.into());
    Ok(Capture {
        color,
        depth: Depth::Metres(points.map(|point| point[2])),
        calibration,
        name: files::stem(path),
        time,
        origin: path.into(),
    })
}

/// The reader trusts these sizes, both to allocate and to index.
fn check_sizes(meta: &PcdMeta, data: &[u8]) -> Result<(), String> {
    let sizes = meta.field_defs.iter().map(|field| field.count.saturating_mul(field.kind.byte_size() as u64));
    let point = sizes.fold(0, u64::saturating_add);
    if point > MAX_POINT_BYTES {
        return Err(format!("a point has more than {MAX_POINT_BYTES} bytes"));
    }
    let size = |index: usize| data.as_chunks().0.get(index).map(|&bytes| u64::from(u32::from_le_bytes(bytes)));
    let fits =
        size(0).is_some_and(|packed| packed + 8 <= data.len() as u64) && size(1) == Some(point * meta.num_points);
    if meta.data == DataKind::BinaryCompressed && !fits {
        Err("the cloud is truncated or damaged".into())
    } else {
        Ok(())
    }
}

/// The fields that matter, wherever they are in a record. The library's own record allocates for each field.
struct Point {
    place: [f32; 3],
    color: Rgb,
}

impl Point {
    const UNKNOWN: Self = Self { place: [f32::NAN; 3], color: [128; 3] };

    /// Takes a field's first value, both as a number and as the bits that PCL packs a colour into.
    fn set(&mut self, name: &str, number: f32, bits: u32) {
        match name.as_bytes() {
            [axis @ (b'x'..=b'z' | b'X'..=b'Z')] => self.place[usize::from(axis.to_ascii_lowercase() - b'x')] = number,
            _ if name.eq_ignore_ascii_case("rgb") || name.eq_ignore_ascii_case("rgba") => {
                let [_, red, green, blue] = bits.to_be_bytes();
                self.color = [red, green, blue];
            }
            _ => {}
        }
    }
}

impl PcdDeserialize for Point {
    fn is_dynamic() -> bool {
        true
    }

    fn read_spec() -> Vec<(Option<String>, ValueKind, Option<usize>)> {
        Vec::new()
    }

    fn read_chunk<R: BufRead>(reader: &mut R, fields: &Schema) -> pcd_rs::Result<Self> {
        let (mut point, mut bytes) = (Self::UNKNOWN, [0; MAX_POINT_BYTES as usize]);
        for field in fields.iter() {
            reader.read_exact(&mut bytes[..field.kind.byte_size() * field.count as usize])?;
            let bits = u32::from_le_bytes(bytes.as_chunks().0[0]);
            let number = match field.kind {
                ValueKind::F32 => f32::from_bits(bits),
                ValueKind::F64 => f64::from_le_bytes(bytes.as_chunks().0[0]) as f32,
                _ => f32::NAN,
            };
            point.set(&field.name, number, bits);
        }
        Ok(point)
    }

    fn read_line<R: BufRead>(reader: &mut R, fields: &Schema) -> pcd_rs::Result<Self> {
        let mut point = Self::UNKNOWN;
        // A record leaves out the fields that are only padding.
        for (field, values) in
            fields.iter().filter(|field| !field.is_padding()).zip(DynRecord::read_line(reader, fields)?.0)
        {
            let first = match values {
                // In text, PCL writes a float's bits as an integer, which no packed colour is as a
                // float: those are tiny or huge.
                Field::F32(values) => values.first().map(|&value| {
                    (
                        value,
                        if (1.0..4.3e9).contains(&value) && value.fract() == 0.0 {
                            value as u32
                        } else {
                            value.to_bits()
                        },
                    )
                }),
                Field::F64(values) => values.first().map(|&value| (value as f32, 0)),
                Field::U32(values) => values.first().map(|&bits| (f32::NAN, bits)),
                Field::I32(values) => values.first().map(|bits| (f32::NAN, bits.cast_unsigned())),
                _ => None,
            };
            first.into_iter().for_each(|(number, bits)| point.set(&field.name, number, bits));
        }
        Ok(point)
    }
}

/// The pinhole camera that took the cloud: a least-squares line from each point's ray to its pixel.
/// There is none if the cloud has been moved out of the camera's frame.
fn camera_of(points: &Image<[f32; 3]>) -> Option<Intrinsics> {
    let fit = |axis: usize| {
        let seen = crate::image::Region::whole(points.size())
            .pixels()
            // A spread of some thousands is plenty.
            .step_by((points.pixels().len() / 20_000) | 1)
            .filter(|&pixel| points[pixel][2] > 0.0 && points[pixel][axis].is_finite());
        let pairs: Vec<(f64, f64)> = seen
            .map(|pixel| (f64::from(points[pixel][axis] / points[pixel][2]), [pixel.0, pixel.1][axis] as f64))
            .collect();
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            pairs.iter().map(|&(ray, pixel)| of(ray, pixel)).sum::<f64>() / pairs.len() as f64
        };
        let (ray_mean, pixel_mean) = (mean(&|ray, _| ray), mean(&|_, pixel| pixel));
        let focal =
            mean(&|ray, pixel| (ray - ray_mean) * (pixel - pixel_mean)) / mean(&|ray, _| (ray - ray_mean).powi(2));
        let centre = pixel_mean - focal * ray_mean;
        (mean(&|ray, pixel| (ray * focal + centre - pixel).powi(2)) < 25.0).then_some((focal as f32, centre as f32))
    };
    let ((fx, cx), (fy, cy)) = (fit(0)?, fit(1)?);
    Some(Intrinsics { fx, fy, cx, cy })
}
