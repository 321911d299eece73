//! Pictures for people.

use std::convert::Infallible;

use embedded_graphics::mono_font::{MonoTextStyleBuilder, iso_8859_1::FONT_7X13};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle};
use embedded_graphics::text::{Baseline, Text};

use crate::frame::Frame;
use crate::geometry::{Vec3, quantile, transform};
use crate::image::{Image, Rgb, file::encode_jpeg};
use crate::observation::Observation;
use crate::view::View;

/// The width and height of a character.
pub(crate) const GLYPH: (usize, usize) = (7, 13);

const THUMBNAIL_SIDE: usize = 96;

const TRACK_COLORS: [Rgb; 8] = [
    [61, 220, 151],
    [77, 171, 247],
    [255, 212, 59],
    [247, 131, 172],
    [177, 151, 252],
    [255, 169, 77],
    [102, 217, 232],
    [192, 235, 117],
];

impl OriginDimensions for Image<Rgb> {
    fn size(&self) -> Size {
        Size::new(self.width() as u32, self.height() as u32)
    }
}

impl DrawTarget for Image<Rgb> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(at, color) in pixels {
            if (at.x as usize) < self.width() && (at.y as usize) < self.height() {
                self[(at.x as usize, at.y as usize)] = [color.r(), color.g(), color.b()];
            }
        }
        Ok(())
    }
}

/// Writes a line of text from its top left corner. Characters beyond Latin-1 become question marks.
pub(crate) fn write(picture: &mut Image<Rgb>, text: &str, (x, y): (usize, usize), ink: Rgb, paper: Rgb) {
    let [ink, paper] = [ink, paper].map(|[r, g, b]| Rgb888::new(r, g, b));
    let style = MonoTextStyleBuilder::new().font(&FONT_7X13).text_color(ink).background_color(paper).build();
    let Ok(_) = Text::with_baseline(text, Point::new(x as i32, y as i32), style, Baseline::Top).draw(picture);
}

/// Depth from warm (near) to cool (far), and black where it is unknown.
pub fn depth_picture(depth: &Image<f32>) -> Image<Rgb> {
    const RAMP: [[f32; 3]; 5] =
        [[253.0, 231.0, 120.0], [244.0, 136.0, 73.0], [190.0, 70.0, 120.0], [90.0, 50.0, 150.0], [25.0, 35.0, 80.0]];
    let mut known: Vec<f32> = depth.pixels().iter().copied().step_by(37).filter(|&z| z > 0.0).collect();
    let near = quantile(&mut known, 0.01);
    let far = quantile(&mut known, 0.95).min(1.7 * quantile(&mut known, 0.5));
    depth.map(|z| {
        let shares = crate::simd::split(((z - near) / (far - near + 1e-3)).max(0.0) * 4.0, RAMP.len());
        std::array::from_fn(|c| {
            if z > 0.0 { shares.iter().map(|(stop, share)| RAMP[*stop][c] * share).sum::<f32>() as u8 } else { 0 }
        })
    })
}

/// The frame with each object's mask, box and label, on its colour or else its depth.
pub fn annotated(frame: &Frame, observation: &Observation, with_color: bool) -> Image<Rgb> {
    let mut picture = if with_color { frame.color().clone() } else { depth_picture(frame.depth()) };
    let camera_from_output = frame.base_from_camera.unwrap_or_default().inverse();
    let line = |picture: &mut Image<Rgb>, ends: [Vec3; 2], [r, g, b]: Rgb| {
        let ends = ends.map(|end| transform(&camera_from_output, end));
        if ends.iter().all(|end| end.z > 0.05) {
            let [from, to] = ends
                .map(|end| frame.intrinsics().project(end).map(|pixel| pixel.clamp(-8192.0, 8192.0).round() as i32))
                .map(|pixel| Point::new(pixel.x, pixel.y));
            let Ok(()) =
                Line::new(from, to).into_styled(PrimitiveStyle::with_stroke(Rgb888::new(r, g, b), 1)).draw(picture);
        }
    };
    let caption = |picture: &mut Image<Rgb>, text: &str, x: usize, y: usize, color: Rgb| {
        let x = x.min(picture.width().saturating_sub(GLYPH.0 * text.chars().count()));
        write(picture, text, (x, y.saturating_sub(GLYPH.1 + 2)), [0; 3], color);
    };
    let color_of = |track: u64| TRACK_COLORS[track as usize % TRACK_COLORS.len()];

    match &observation.table {
        Ok(table) => table
            .outline
            .iter()
            .zip(table.outline.iter().cycle().skip(1))
            .for_each(|(a, b)| line(&mut picture, [*a, *b], [255; 3])),
        Err(blind) => caption(&mut picture, &blind.to_string(), 0, 0, [255; 3]),
    }
    for detection in &observation.detections {
        let (color, corners) = (color_of(detection.track_id), detection.bounds.corners());
        for pixel in detection.mask.pixels() {
            picture[pixel] =
                std::array::from_fn(|c| ((2 * u16::from(picture[pixel][c]) + u16::from(color[c])) / 3) as u8);
        }
        for (corner, axis) in ndarray::indices((8, 3)).into_iter().filter(|(corner, axis)| corner >> axis & 1 == 0) {
            line(&mut picture, [corners[corner], corners[corner | 1 << axis]], color);
        }
    }
    for detection in &observation.detections {
        let name = detection
            .label
            .as_ref()
            .zip(detection.hypotheses.first())
            .map_or("?".into(), |(label, best)| format!("{label} {:.0}%", 100.0 * best.score));
        let region = detection.mask.region();
        caption(
            &mut picture,
            &format!("{} {name}", detection.track_id),
            region.x,
            region.y,
            color_of(detection.track_id),
        );
    }
    picture
}

/// A small square JPEG of a view.
pub fn thumbnail(view: &View) -> Vec<u8> {
    let Some(picture) = view.color.clone().or_else(|| view.depth.as_ref().map(depth_picture)) else {
        return Vec::new();
    };
    let (width, height) = (picture.width() as f32, picture.height() as f32);
    let scale = width.max(height) / THUMBNAIL_SIDE as f32;
    encode_jpeg(&Image::from_fn(THUMBNAIL_SIDE, THUMBNAIL_SIDE, |x, y| {
        let [x, y] =
            [(x, width), (y, height)].map(|(at, side)| (at as f32 - THUMBNAIL_SIDE as f32 / 2.0) * scale + side / 2.0);
        if picture.nearest(x, y).is_some() { picture.interpolate(x, y).map(|value| value as u8) } else { [32, 37, 45] }
    }))
}
