//! RealSense cameras and their `.bag` recordings, through librealsense2.
//!
//! The pipeline is driven through `realsense-sys`, because the safe API cannot play a file without
//! dropping frames, tell its end, or say why a start failed. Frames and alignment use the safe API.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null_mut};
use std::time::{Duration, Instant};

use realsense_rust::context::Context;
use realsense_rust::frame::{ColorFrame, CompositeFrame, DepthFrame, FrameEx, ImageFrame};
use realsense_rust::kind::{Rs2CameraInfo, Rs2DistortionModel, Rs2Format, Rs2StreamKind};
use realsense_rust::processing_blocks::align::Align;
use realsense_sys as sys;

use super::{Capture, Captures, Depth, Error, FIRST_FRAME, STALL};
use crate::camera::{Intrinsics, Lens};
use crate::files::{FileError, InFile};
use crate::image::Image;

/// Calls a function whose last argument receives its error.
macro_rules! call {
    ($name:ident($($value:expr),*)) => {{
        let mut error = null_mut();
        // SAFETY: each pointer is one that the library returned and that has not been deleted. The
        // error's message is copied before the error is freed.
        unsafe {
            let result = sys::$name($($value,)* &raw mut error);
            if error.is_null() {
                Ok(result)
            } else {
                let message = CStr::from_ptr(sys::rs2_get_error_message(error)).to_string_lossy().into_owned();
                sys::rs2_free_error(error);
                Err(message)
            }
        }
    }};
}

/// An object of the library, and the function that deletes it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the object's only owner.
        unsafe { self.1(self.0) }
    }
}

/// Its fields are dropped in the order that the library needs.
struct Camera {
    align: Align,
    /// The device that plays a file.
    playback: Option<Owned<sys::rs2_device>>,
    pipeline: Owned<sys::rs2_pipeline>,
    _context: Owned<sys::rs2_context>,
    origin: PathBuf,
    patience: Duration,
    depth_unit: Option<f32>,
    /// The timestamps of the last colour and depth, in milliseconds.
    last: [f64; 2],
}

impl Camera {
    fn start(bag: Option<&Path>, serial: Option<&str>) -> Result<Self, String> {
        let text = |bytes: &[u8]| CString::new(bytes).map_err(|cause| cause.to_string());
        let context = Owned(call!(rs2_create_context(sys::RS2_API_VERSION as i32))?, sys::rs2_delete_context);
        let pipeline = Owned(call!(rs2_create_pipeline(context.0))?, sys::rs2_delete_pipeline);
        let config = Owned(call!(rs2_create_config())?, sys::rs2_delete_config);
        if let Some(bag) = bag {
            let name = text(bag.as_os_str().as_encoded_bytes())?;
            call!(rs2_config_enable_device_from_file_repeat_option(config.0, name.as_ptr(), 0))?;
        } else if let Some(serial) = serial {
            let serial = text(serial.as_bytes())?;
            call!(rs2_config_enable_device(config.0, serial.as_ptr()))?;
        }
        // Zeros leave the choice to the device, or to what was recorded.
        let (format, width, height, rate) = if bag.is_some() {
            (sys::rs2_format_RS2_FORMAT_ANY, 0, 0, 0)
        } else {
            (sys::rs2_format_RS2_FORMAT_RGB8, 640, 480, 30)
        };
        call!(rs2_config_enable_stream(config.0, sys::rs2_stream_RS2_STREAM_COLOR, -1, width, height, format, rate))?;
        call!(rs2_config_enable_stream(
            config.0,
            sys::rs2_stream_RS2_STREAM_DEPTH,
            -1,
            0,
            0,
            sys::rs2_format_RS2_FORMAT_Z16,
            rate
        ))?;
        let profile = Owned(call!(rs2_config_resolve(config.0, pipeline.0))?, sys::rs2_delete_pipeline_profile);
        let mut playback = None;
        if bag.is_some() {
            let device =
                playback.insert(Owned(call!(rs2_pipeline_profile_get_device(profile.0))?, sys::rs2_delete_device));
            call!(rs2_playback_device_set_real_time(device.0, 0))?;
        }
        let align = Align::new(Rs2StreamKind::Color, 1).map_err(|cause| cause.to_string())?;
        drop(Owned(call!(rs2_pipeline_start_with_config(pipeline.0, config.0))?, sys::rs2_delete_pipeline_profile));
        Ok(Self {
            align,
            playback,
            pipeline,
            _context: context,
            origin: bag.unwrap_or("realsense".as_ref()).into(),
            patience: FIRST_FRAME,
            depth_unit: None,
            last: [f64::NAN; 2],
        })
    }

    /// The next set of frames, or `None` at the end of a file.
    fn wait(&mut self, since: Instant) -> Result<Option<CompositeFrame>, String> {
        loop {
            // Asked before waiting, so that frames queued before the end are not lost.
            let status = self
                .playback
                .as_ref()
                .map(|device| call!(rs2_playback_device_get_current_status(device.0)))
                .transpose()?;
            let mut frames = null_mut();
            call!(rs2_pipeline_try_wait_for_frames(self.pipeline.0, &raw mut frames, 100))?;
            if since.elapsed() > self.patience {
                drop(NonNull::new(frames).map(CompositeFrame::from));
                return Err("it sends no frames: it has stalled or was unplugged".into());
            } else if let Some(frames) = NonNull::new(frames) {
                return Ok(Some(frames.into()));
            } else if status == Some(sys::rs2_playback_status_RS2_PLAYBACK_STATUS_STOPPED) {
                return Ok(None);
            }
        }
    }

    fn aligned_depth(&mut self, frames: CompositeFrame) -> Result<DepthFrame, String> {
        self.align.queue(frames).map_err(|cause| cause.to_string())?;
        let aligned = self.align.wait(FIRST_FRAME).map_err(|cause| cause.to_string())?;
        Ok(split(&aligned).ok_or("alignment lost a frame")?.1)
    }

    /// Frames are copied out at once: the stream stalls while a few are held.
    fn capture(&mut self) -> Result<Option<Capture>, String> {
        let start = Instant::now();
        while let Some(frames) = self.wait(start)? {
            let Some((color, depth)) = split(&frames) else { continue };
            // A set may repeat one stream's previous frame beside the other's new one.
            let stamps = [color.timestamp(), depth.timestamp()];
            let rate = color.stream_profile().framerate().min(depth.stream_profile().framerate()).max(1);
            let apart = (stamps[0] - stamps[1]).abs() > 750.0 / f64::from(rate)
                && color.timestamp_domain() == depth.timestamp_domain();
            if (stamps[0] == self.last[0] || stamps[1] == self.last[1]) || apart && !self.last[0].is_nan() {
                continue;
            }
            self.last = stamps;
            // Each call of `depth_units` leaks, so it is made once.
            let unit = self.depth_unit.map_or_else(|| depth.depth_units().map_err(|cause| cause.to_string()), Ok)?;
            self.depth_unit = Some(unit);
            // Aligning what is aligned already would only thicken the near side of every edge.
            let depth = if is_aligned(&depth, &color) { depth } else { self.aligned_depth(frames)? };
            let (lens, color, depth) = (lens(&color)?, copy_color(&color)?, copy(&depth, u16::from_ne_bytes)?);
            let time = if self.playback.is_some() {
                Duration::try_from_secs_f64(stamps[0] / 1000.0).unwrap_or_default()
            } else {
                super::now()
            };
            self.patience = if self.playback.is_some() { FIRST_FRAME } else { STALL };
            return Ok(Some(Capture {
                color,
                depth: Depth::Steps(depth, unit),
                calibration: Some(lens.into()),
                name: String::new(),
                time,
                origin: self.origin.clone(),
            }));
        }
        Ok(None)
    }
}

impl Drop for Camera {
    fn drop(&mut self) {
        // Stopping fails on a camera that is gone, which leaves nothing to stop.
        let _ = call!(rs2_pipeline_stop(self.pipeline.0));
    }
}

fn split(frames: &CompositeFrame) -> Option<(ColorFrame, DepthFrame)> {
    frames.frames_of_type().pop().zip(frames.frames_of_type().pop())
}

fn is_aligned(depth: &DepthFrame, color: &ColorFrame) -> bool {
    let between = depth.stream_profile().extrinsics(color.stream_profile());
    let in_one_place = between.is_ok_and(|between| {
        between.translation() == [0.0; 3] && between.rotation() == [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
    });
    in_one_place && lens(depth) == lens(color)
}

fn copy<K, const N: usize, T: Copy>(frame: &ImageFrame<K>, convert: impl Fn([u8; N]) -> T) -> Result<Image<T>, String> {
    // SAFETY: the frame owns this many bytes for as long as it is borrowed.
    let bytes =
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(frame.get_data()).cast(), frame.get_data_size()) };
    Image::from_rows(frame.width(), frame.height(), bytes, frame.stride(), convert)
        .ok_or_else(|| "a frame has too few bytes".into())
}

/// The crate's own pixel access takes RGB for BGR, so the stream's format decides.
fn copy_color(frame: &ColorFrame) -> Result<Image<[u8; 3]>, String> {
    match frame.stream_profile().format() {
        Rs2Format::Rgb8 => copy(frame, |pixel| pixel),
        Rs2Format::Bgr8 => copy(frame, |[blue, green, red]| [red, green, blue]),
        Rs2Format::Rgba8 => copy(frame, |[red, green, blue, _]| [red, green, blue]),
        Rs2Format::Bgra8 => copy(frame, |[blue, green, red, _]| [red, green, blue]),
        other => Err(format!("colour is in the format {other:?}; record it as RGB8")),
    }
}

fn lens<K>(frame: &ImageFrame<K>) -> Result<Lens, String> {
    let own = frame.stream_profile().intrinsics().map_err(|cause| cause.to_string())?;
    let mut lens = Lens {
        size: Some((own.width(), own.height())),
        ..Lens::pinhole(Intrinsics { fx: own.fx(), fy: own.fy(), cx: own.ppx(), cy: own.ppy() })
    };
    // librealsense projects with all three of these in the forward direction, as OpenCV does.
    if matches!(
        own.distortion().model,
        Rs2DistortionModel::BrownConrady
            | Rs2DistortionModel::BrownConradyModified
            | Rs2DistortionModel::BrownConradyInverse
    ) {
        lens.distortion[..5].copy_from_slice(&own.distortion().coeffs);
    }
    Ok(lens)
}

pub(super) fn open(bag: Option<&Path>, serial: Option<&str>) -> Result<Captures, Error> {
    let file = bag.map(Path::to_owned);
    let explain = move |cause: String| match &file {
        Some(file) => FileError::new(file, cause).into(),
        None => Error::Camera(format!("RealSense: {cause}")),
    };
    if let Some(bag) = bag {
        std::fs::File::open(bag).in_file(bag)?;
    }
    let mut camera = Camera::start(bag, serial).map_err(&explain)?;
    Ok(Box::new(std::iter::from_fn(move || camera.capture().map_err(&explain).transpose())))
}

/// The name and serial number of each connected camera.
pub fn cameras() -> Result<Vec<String>, Error> {
    let context = Context::new().map_err(|cause| Error::Camera(cause.to_string()))?;
    let describe = |device: realsense_rust::device::Device| {
        [Rs2CameraInfo::Name, Rs2CameraInfo::SerialNumber]
            .map(|info| device.info(info).unwrap_or(c"?").to_string_lossy())
            .join(", serial number ")
    };
    Ok(context.query_devices(HashSet::new()).into_iter().map(describe).collect())
}
