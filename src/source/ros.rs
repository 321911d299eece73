//! The ROS 2 messages that carry pictures, in their CDR encoding.

use std::time::Duration;

use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::Depth;
use crate::camera::Lens;
use crate::frame::{self, MILLIMETRE};
use crate::image::{Image, Rgb, file};

#[derive(Deserialize)]
struct Header {
    seconds: i32,
    nanoseconds: u32,
    _frame_id: String,
}

/// sensor_msgs/Image.
#[derive(Deserialize)]
pub(super) struct Raw {
    header: Header,
    height: u32,
    width: u32,
    encoding: String,
    is_big_endian: u8,
    step: u32,
    data: ByteBuf,
}

/// sensor_msgs/CompressedImage.
#[derive(Deserialize)]
pub(super) struct Compressed {
    header: Header,
    format: String,
    data: ByteBuf,
}

/// sensor_msgs/CameraInfo, up to the fields that matter here.
#[derive(Deserialize)]
pub(super) struct CameraInfo {
    _header: Header,
    height: u32,
    width: u32,
    distortion_model: String,
    distortion: Vec<f64>,
    matrix: [f64; 9],
    _rectification: [f64; 9],
    projection: [f64; 12],
}

pub(super) enum Picture {
    Raw(Raw),
    Compressed(Compressed),
}

pub(super) enum Message {
    Picture(Picture),
    Info(Box<CameraInfo>),
}

fn cdr<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let decoded = match bytes {
        [0, 1, _, _, body @ ..] => cdr_encoding::from_bytes::<T, byteorder::LittleEndian>(body),
        [0, 0, _, _, body @ ..] => cdr_encoding::from_bytes::<T, byteorder::BigEndian>(body),
        _ => return Err("a message is not in ROS 2's CDR encoding".into()),
    };
    decoded.map(|(message, _)| message).map_err(|cause| format!("a message is damaged: {cause}"))
}

impl Message {
    /// `None` for other types than pictures and their cameras.
    pub fn decode(schema: &str, bytes: &[u8]) -> Result<Option<Self>, String> {
        Ok(Some(match schema {
            "sensor_msgs/msg/Image" => Self::Picture(Picture::Raw(cdr(bytes)?)),
            "sensor_msgs/msg/CompressedImage" => Self::Picture(Picture::Compressed(cdr(bytes)?)),
            "sensor_msgs/msg/CameraInfo" => Self::Info(cdr(bytes)?),
            _ => return Ok(None),
        }))
    }
}

impl CameraInfo {
    /// A rectified picture has no distortion, and its camera is the projection matrix.
    pub fn lens(&self, rectified: bool) -> Result<Lens, String> {
        let single = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<_>>();
        let size = Some((self.width as usize, self.height as usize));
        if rectified && self.projection[0] != 0.0 {
            return Lens::new(
                &self.projection.chunks(4).flat_map(|row| single(&row[..3])).collect::<Vec<_>>(),
                size,
                "",
                &[],
            );
        }
        Lens::new(&single(&self.matrix), size, &self.distortion_model, &single(&self.distortion))
    }
}

impl Raw {
    /// Converts each pixel of `N` bytes. Rows may be padded.
    fn pixels<const N: usize, T: Copy>(&self, convert: impl Fn([u8; N]) -> T) -> Result<Image<T>, String> {
        let (width, height) = (self.width as usize, self.height as usize);
        frame::check_size((width, height)).map_err(|cause| cause.to_string())?;
        Image::from_rows(width, height, &self.data, self.step as usize, convert)
            .ok_or_else(|| format!("a {width}x{height} {} picture has too few bytes", self.encoding))
    }
}

impl Picture {
    pub fn time(&self) -> Duration {
        let (Self::Raw(Raw { header, .. }) | Self::Compressed(Compressed { header, .. })) = self;
        Duration::new(header.seconds.max(0) as u64, header.nanoseconds)
    }

    fn encoding(&self) -> String {
        let (Self::Raw(Raw { encoding, .. }) | Self::Compressed(Compressed { format: encoding, .. })) = self;
        encoding.to_lowercase()
    }

    pub fn is_depth(&self) -> bool {
        ["16uc1", "32fc1", "mono16", "compresseddepth"].iter().any(|name| self.encoding().contains(name))
    }

    /// Grey pictures are not: on a depth camera they are its infrared ones.
    pub fn is_color(&self) -> bool {
        !self.is_depth() && !["mono8", "8uc1"].iter().any(|name| self.encoding().contains(name))
    }

    pub fn color(&self) -> Result<Image<Rgb>, String> {
        match (self, &*self.encoding()) {
            (Self::Compressed(picture), _) => file::decode_color(&picture.data).map_err(|cause| cause.to_string()),
            (Self::Raw(raw), "rgb8") => raw.pixels(|pixel| pixel),
            (Self::Raw(raw), "bgr8" | "8uc3") => raw.pixels(|[blue, green, red]| [red, green, blue]),
            (Self::Raw(raw), "rgba8") => raw.pixels(|[red, green, blue, _]| [red, green, blue]),
            (Self::Raw(raw), "bgra8" | "8uc4") => raw.pixels(|[blue, green, red, _]| [red, green, blue]),
            (Self::Raw(raw), "mono8" | "8uc1") => raw.pixels(|[grey]| [grey; 3]),
            (_, other) => {
                Err(format!("colour is encoded as {other:?}; rgb8, bgr8, rgba8, bgra8 and mono8 are supported"))
            }
        }
    }

    pub fn depth(&self) -> Result<Depth, String> {
        let millimetres = |steps| Depth::Steps(steps, MILLIMETRE);
        let png = |bytes: &[u8]| file::decode_depth(bytes).map_err(|cause| cause.to_string());
        match (self, &*self.encoding()) {
            (Self::Raw(raw), "16uc1" | "mono16") => raw
                .pixels(if raw.is_big_endian == 0 { u16::from_le_bytes } else { u16::from_be_bytes })
                .map(millimetres),
            (Self::Raw(raw), "32fc1") => raw
                .pixels(if raw.is_big_endian == 0 { f32::from_le_bytes } else { f32::from_be_bytes })
                .map(Depth::Metres),
            (Self::Compressed(picture), format) if format.contains("compresseddepth") && !format.contains("rvl") => {
                // Twelve bytes come before the PNG: a tag, and two numbers that turn its steps into inverse depth.
                let (head, body) =
                    picture.data.split_first_chunk::<12>().ok_or("a compressedDepth picture is truncated")?;
                let [_, scale, offset]: [f32; 3] =
                    std::array::from_fn(|index| f32::from_le_bytes(head.as_chunks().0[index]));
                let metres = |steps: Image<u16>| {
                    Depth::Metres(steps.map(|step| if step == 0 { 0.0 } else { scale / (f32::from(step) - offset) }))
                };
                png(body).map(|steps| if format.contains("32fc1") { metres(steps) } else { millimetres(steps) })
            }
            (Self::Compressed(picture), format) if !format.contains("rvl") => png(&picture.data).map(millimetres),
            (_, other) => {
                Err(format!("depth is encoded as {other:?}; 16UC1, 32FC1 and their PNG compression are supported"))
            }
        }
    }
}
