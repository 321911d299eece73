//! PNG and JPEG, to and from [`Image`].

use std::io::Cursor;

use ::image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
use ::image::{DynamicImage, ExtendedColorType, ImageEncoder, ImageReader, Limits};

use super::{Image, Rgb};

/// The longest side of a picture that is decoded.
pub const MAX_SIDE: usize = 8192;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a readable PNG or JPEG picture: {0}")]
    Unreadable(::image::ImageError),
    #[error("the JPEG picture is truncated")]
    Truncated,
    #[error("depth must be a 16-bit grey picture, but this one has {channels} channel(s) of {bits}-bit values")]
    NotDepth { channels: u8, bits: u16 },
}

fn decode(bytes: &[u8]) -> Result<DynamicImage, Error> {
    let format = ::image::guess_format(bytes).map_err(Error::Unreadable)?;
    // The JPEG decoder paints what is missing grey. A whole file has an end marker after its last scan.
    let last = |marker: u8| bytes.windows(2).rposition(|pair| pair == [0xff, marker]);
    if format == ::image::ImageFormat::Jpeg && last(0xd9) < last(0xda) {
        return Err(Error::Truncated);
    }
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(MAX_SIDE as u32), Some(MAX_SIDE as u32));
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    reader.decode().map_err(Error::Unreadable)
}

pub fn decode_color(bytes: &[u8]) -> Result<Image<Rgb>, Error> {
    let picture = decode(bytes)?.into_rgb8();
    Ok(Image {
        width: picture.width() as usize,
        height: picture.height() as usize,
        pixels: picture.as_chunks().0.to_vec(),
    })
}

/// Decodes depth in the file's own units.
pub fn decode_depth(bytes: &[u8]) -> Result<Image<u16>, Error> {
    match decode(bytes)? {
        DynamicImage::ImageLuma16(depth) => {
            Ok(Image { width: depth.width() as usize, height: depth.height() as usize, pixels: depth.into_raw() })
        }
        other => {
            let channels = other.color().channel_count();
            Err(Error::NotDepth { channels, bits: other.color().bits_per_pixel() / u16::from(channels) })
        }
    }
}

fn encode<T: bytemuck::Pod>(image: &Image<T>, layout: ExtendedColorType, encoder: impl ImageEncoder) {
    encoder
        .write_image(bytemuck::cast_slice(&image.pixels), image.width as u32, image.height as u32, layout)
        .expect("a picture that is not empty encodes into memory");
}

/// A pixel that PNG can hold.
pub trait PngPixel: bytemuck::Pod {
    const LAYOUT: ExtendedColorType;
}

impl PngPixel for Rgb {
    const LAYOUT: ExtendedColorType = ExtendedColorType::Rgb8;
}

impl PngPixel for u16 {
    const LAYOUT: ExtendedColorType = ExtendedColorType::L16;
}

impl PngPixel for u8 {
    const LAYOUT: ExtendedColorType = ExtendedColorType::L8;
}

pub fn encode_png<T: PngPixel>(image: &Image<T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(image, T::LAYOUT, PngEncoder::new(&mut bytes));
    bytes
}

pub fn encode_jpeg(image: &Image<Rgb>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(image, ExtendedColorType::Rgb8, JpegEncoder::new_with_quality(&mut bytes, 85));
    bytes
}
