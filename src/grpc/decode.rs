//! From a client's pictures to a checked frame.

use std::time::Duration;

use super::proto::{self, Encoding};
use crate::camera::Lens;
use crate::frame::{self, Frame, MILLIMETRE};
use crate::geometry::checked_pose;
use crate::image::{Image, Rgb, file};
use crate::rectify::Rectifier;
use crate::source;

const MAX_NAME_BYTES: usize = 256;

/// What the message leaves out is taken from `options`, the daemon's own. An error is the caller's fault.
pub(super) fn frame(
    message: Option<proto::RgbdFrame>,
    options: &source::Options,
    needs_color: bool,
    rectifier: &mut Rectifier,
) -> Result<Frame, String> {
    let message = message.ok_or("the request has no frame")?;
    if message.name.len() > MAX_NAME_BYTES {
        return Err(format!("the frame's name is longer than {MAX_NAME_BYTES} bytes"));
    }
    let calibration = match message.intrinsics {
        Some(own) => {
            Lens::new(&[own.fx, 0.0, own.cx, 0.0, own.fy, own.cy, 0.0, 0.0, 1.0], None, "", &own.distortion)?.into()
        }
        None => options.calibration.ok_or("the frame has no intrinsics")?,
    };
    let unit = match message.depth_unit {
        0.0 => options.depth_unit.or(calibration.depth_unit).unwrap_or(MILLIMETRE),
        unit if frame::DEPTH_UNITS.contains(&unit) => unit,
        unit => return Err(format!("depth_unit is {unit}, but it is in metres: 0.001 for millimetres")),
    };
    let depth = depth(&message.depth.ok_or("the frame has no depth picture")?, unit)
        .map_err(|cause| format!("depth: {cause}"))?;
    let color = match message.color {
        _ if !needs_color => Image::filled(depth.width(), depth.height(), [0; 3]),
        picture => {
            color(&picture.ok_or("the frame has no colour picture")?).map_err(|cause| format!("colour: {cause}"))?
        }
    };
    // The client chose the intrinsics for these very pictures, so they may be of an off-centre crop.
    let calibration = crate::camera::Calibration {
        color: Lens { size: calibration.color.size.or(Some(color.size())), ..calibration.color },
        ..calibration
    };
    let mut frame = rectifier.apply(color, depth, &calibration).map_err(|cause| cause.to_string())?;
    frame.name = message.name;
    frame.time = message.capture_time.map_or_else(source::now, time);
    frame.base_from_camera = message.base_from_camera.map(pose).transpose()?.or(options.base_from_camera);
    Ok(frame)
}

pub(super) fn time(stamp: pbjson_types::Timestamp) -> Duration {
    Duration::new(stamp.seconds.max(0) as u64, stamp.nanos.clamp(0, 999_999_999) as u32)
}

fn pose(pose: proto::Pose) -> Result<crate::geometry::Pose, String> {
    let (position, turn) = (pose.position.unwrap_or_default(), pose.orientation.unwrap_or_default());
    checked_pose([position.x, position.y, position.z], [turn.x, turn.y, turn.z, turn.w])
        .ok_or_else(|| "base_from_camera needs a finite position and a unit quaternion".into())
}

fn pixels<const N: usize, T: Copy>(
    picture: &proto::Picture,
    convert: impl Fn([u8; N]) -> T,
) -> Result<Image<T>, String> {
    let (width, height, bytes) = (picture.width as usize, picture.height as usize, &picture.data);
    frame::check_size((width, height)).map_err(|cause| cause.to_string())?;
    let exact = Some(bytes).filter(|bytes| bytes.len() == width * height * N);
    exact.and_then(|bytes| Image::from_rows(width, height, bytes, width * N, convert)).ok_or_else(|| {
        format!("{width}x{height} pixels need {} bytes, but there are {}", width * height * N, bytes.len())
    })
}

fn color(picture: &proto::Picture) -> Result<Image<Rgb>, String> {
    match picture.encoding() {
        Encoding::Rgb8 => pixels(picture, |pixel| pixel),
        Encoding::Bgr8 => pixels(picture, |[blue, green, red]| [red, green, blue]),
        Encoding::File => file::decode_color(&picture.data).map_err(|cause| cause.to_string()),
        other => Err(format!("{} is not an encoding of colour", other.as_str_name())),
    }
}

fn depth(picture: &proto::Picture, unit: f32) -> Result<Image<f32>, String> {
    match picture.encoding() {
        Encoding::Depth16 => Ok(frame::to_metres(&pixels(picture, u16::from_le_bytes)?, unit)),
        Encoding::Depth32f => pixels(picture, f32::from_le_bytes),
        Encoding::File => {
            Ok(frame::to_metres(&file::decode_depth(&picture.data).map_err(|cause| cause.to_string())?, unit))
        }
        other => Err(format!("{} is not an encoding of depth", other.as_str_name())),
    }
}
