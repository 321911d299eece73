//! PNG and JPEG, to and from [`Image`].

use std::io::Cursor;

use ::image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
use ::image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageReader, Limits, metadata::Orientation,
};

use super::{Image, Rgb};

/// The longest side of a camera's picture, in pixels. A photograph's may be twice that.
pub const MAX_SIDE: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a readable PNG or JPEG picture: {0}")]
    Unreadable(::image::ImageError),
    #[error("the picture is past the limit of {0} pixels a side")]
    TooLarge(usize),
    #[error("the JPEG picture is truncated")]
    Truncated,
    #[error("depth must be a 16-bit grey picture, but this one has {channels} channel(s) of {bits}-bit values")]
    NotDepth { channels: u8, bits: u16 },
}

fn decode(bytes: &[u8], max_side: usize) -> Result<(DynamicImage, Orientation), Error> {
    let format = ::image::guess_format(bytes).map_err(Error::Unreadable)?;
    // The JPEG decoder paints what is missing grey. A whole file has an end marker after its last scan.
    let last = |marker: u8| bytes.windows(2).rposition(|pair| pair == [0xff, marker]);
    if format == ::image::ImageFormat::Jpeg && last(0xd9) < last(0xda) {
        return Err(Error::Truncated);
    }
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(max_side as u32), Some(max_side as u32));
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let read = || {
        let mut decoder = reader.into_decoder()?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        Ok((DynamicImage::from_decoder(decoder)?, orientation))
    };
    read().map_err(|cause| match cause {
        ::image::ImageError::Limits(_) => Error::TooLarge(max_side),
        cause => Error::Unreadable(cause),
    })
}

fn to_color(picture: DynamicImage) -> Image<Rgb> {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let pixels = bytemuck::try_cast_vec(picture.into_rgb8().into_raw())
        .unwrap_or_else(|(_, bytes)| bytes.as_chunks().0.to_vec());
    Image { width, height, pixels }
}

pub fn decode_color(bytes: &[u8]) -> Result<Image<Rgb>, Error> {
    Ok(to_color(decode(bytes, MAX_SIDE)?.0))
}

/// Turns it upright as its camera noted, and shrinks it to at most `side` pixels a side.
pub fn decode_photograph(bytes: &[u8], side: usize) -> Result<Image<Rgb>, Error> {
    let (mut picture, orientation) = decode(bytes, 2 * MAX_SIDE)?;
    if picture.width().max(picture.height()) as usize > side {
        picture = picture.thumbnail(side as u32, side as u32);
    }
    picture.apply_orientation(orientation);
    Ok(to_color(picture))
}

/// Decodes depth in the file's own units.
pub fn decode_depth(bytes: &[u8]) -> Result<Image<u16>, Error> {
    match decode(bytes, MAX_SIDE)?.0 {
        DynamicImage::ImageLuma16(depth) => {
            Ok(Image { width: depth.width() as usize, height: depth.height() as usize, pixels: depth.into_raw() })
        }
        other => {
            let channels = other.color().channel_count();
            Err(Error::NotDepth { channels, bits: other.color().bits_per_pixel() / u16::from(channels) })
        }
    }
}

/// A picture's luma, resized to a square.
pub fn grey_square(picture: &Image<Rgb>, side: usize) -> Image<Rgb> {
    let luma =
        picture.map(|[r, g, b]| (0.299 * f32::from(r) + 0.587 * f32::from(g) + 0.114 * f32::from(b) + 0.5) as u8);
    let grey = ::image::GrayImage::from_raw(luma.width as u32, luma.height as u32, luma.pixels)
        .expect("the pixels fill the picture");
    let square = ::image::imageops::resize(&grey, side as u32, side as u32, ::image::imageops::FilterType::CatmullRom);
    Image { width: side, height: side, pixels: square.into_raw().into_iter().map(|grey| [grey; 3]).collect() }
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
