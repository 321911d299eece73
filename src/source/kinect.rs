//! The Kinect v1, through libfreenect loaded at run time.
//!
//! The `freenectrs` crate is not used: it hands out frames that still point into the driver's
//! buffer. Here each frame is copied inside the driver's callback.

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_long, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use libloading::Library;

use super::pairing::Pairing;
use super::{Capture, Captures, Depth, Error, FIRST_FRAME, STALL};
use crate::camera::Calibration;
use crate::frame::MILLIMETRE;
use crate::image::{Image, Rgb};

/// Names the library to load, where it is not the system's.
pub const LIBRARY_VARIABLE: &str = "TABLESIGHT_FREENECT_LIB";
const SONAMES: [&str; 4] = ["libfreenect.so.0", "libfreenect.so.0.6", "libfreenect.so.0.5", "libfreenect.so"];

// From libfreenect.h.
const DEVICE_CAMERA: c_int = 2;
const RESOLUTION_MEDIUM: c_int = 1;
const VIDEO_RGB: c_int = 0;
const DEPTH_REGISTERED: c_int = 4;
const WIDTH: usize = 640;
const HEIGHT: usize = 480;
const TICKS_PER_MICROSECOND: i64 = 60;

#[repr(C)]
struct Mode {
    reserved: u32,
    resolution: c_int,
    format: i32,
    bytes: i32,
    width: i16,
    height: i16,
    data_bits: i8,
    padding_bits: i8,
    rate: i8,
    is_valid: i8,
}

#[repr(C)]
struct Timeval(c_long, c_long);

#[repr(C)]
struct Attributes {
    next: *mut Attributes,
    serial: *const c_char,
}

type Handle = *mut c_void;
type Callback = unsafe extern "C" fn(Handle, *mut c_void, u32);

/// Calls a function of the library, given its signature as in libfreenect.h.
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $kind:ty),*) -> $result:ty) => {
        // SAFETY: the signature is the header's, and each handle is one that the library returned
        // and that has not been closed.
        unsafe { $library.get::<unsafe extern "C" fn($($kind),*) -> $result>(stringify!($name)).map(|function| function($($value),*)) }
            .map_err(|_| Error::Setup(format!("this libfreenect lacks {}", stringify!($name))))
    };
}

/// The library stays loaded: libusb's threads may outlive a context.
fn library() -> Result<&'static Library, Error> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    let names = std::env::var_os(LIBRARY_VARIABLE).map_or(SONAMES.map(OsString::from).into(), |name| vec![name]);
    // SAFETY: libfreenect does nothing when it is loaded.
    let attempts = names.iter().map(|name| unsafe { Library::new(name) });
    let library =
        attempts.reduce(|first, next| first.or_else(|cause| next.or(Err(cause)))).expect("there is a name to try");
    let advice = format!("install libfreenect (Debian: libfreenect0.5), or name the library in {LIBRARY_VARIABLE}");
    let library = library
        .map_err(|cause| Error::Setup(format!("{}; {advice}", std::error::Error::source(&cause).unwrap_or(&cause))))?;
    Ok(LIBRARY.get_or_init(|| library))
}

/// What the callbacks deliver. They run inside `freenect_process_events_timeout`, on its thread.
struct Inbox {
    pairing: Pairing<Image<Rgb>, Image<u16>>,
    /// The last tick count, as the device gave it and without its wraps.
    clock: Option<(u32, i64)>,
}

thread_local! {
    static INBOX: RefCell<Inbox> = RefCell::new(Inbox { pairing: Pairing::new(), clock: None });
}

impl Inbox {
    /// The device's counter wraps every 71.6 s; the difference of two nearby counts does not.
    fn time(&mut self, ticks: u32) -> Duration {
        let total =
            self.clock.map_or(1 << 40, |(last, total)| total + i64::from(ticks.wrapping_sub(last).cast_signed()));
        self.clock = Some((ticks, total));
        Duration::from_micros((total / TICKS_PER_MICROSECOND).max(0) as u64)
    }
}

/// # Safety
/// `data` points to a whole picture of `N` bytes a pixel. It need not be aligned.
unsafe fn copy<const N: usize, T: Copy>(data: *mut c_void, convert: impl Fn([u8; N]) -> T) -> Image<T> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { std::slice::from_raw_parts(data.cast::<u8>(), WIDTH * HEIGHT * N) };
    Image::from_rows(WIDTH, HEIGHT, bytes, WIDTH * N, convert).expect("the slice is a whole picture")
}

unsafe extern "C" fn on_color(_: Handle, data: *mut c_void, ticks: u32) {
    INBOX.with_borrow_mut(|inbox| {
        let time = inbox.time(ticks);
        // SAFETY: the driver delivers a picture in the mode that was set.
        inbox.pairing.color.push(time, unsafe { copy(data, |pixel| pixel) });
    });
}

unsafe extern "C" fn on_depth(_: Handle, data: *mut c_void, ticks: u32) {
    INBOX.with_borrow_mut(|inbox| {
        let time = inbox.time(ticks);
        // SAFETY: as for colour.
        inbox.pairing.depth.push(time, unsafe { copy(data, u16::from_ne_bytes) });
    });
}

fn check(status: c_int, failure: &str) -> Result<(), Error> {
    if status < 0 { Err(Error::Camera(format!("{failure} (libfreenect error {status})"))) } else { Ok(()) }
}

struct Kinect {
    library: &'static Library,
    context: Handle,
    device: Handle,
    patience: Duration,
    calibration: Calibration,
}

impl Kinect {
    fn connect() -> Result<Self, Error> {
        let (library, mut context) = (library()?, null_mut());
        check(
            call!(library, freenect_init(&raw mut context => *mut Handle, null_mut() => Handle) -> c_int)?,
            "USB is not available",
        )?;
        let kinect =
            Self { library, context, device: null_mut(), patience: FIRST_FRAME, calibration: Calibration::kinect() };
        // The motor and microphones of later models need firmware, and are of no use here.
        call!(library, freenect_select_subdevices(context => Handle, DEVICE_CAMERA => c_int) -> ())?;
        Ok(kinect)
    }

    fn start(&mut self, serial: Option<&str>) -> Result<(), Error> {
        let (library, mut device) = (self.library, null_mut());
        if call!(library, freenect_num_devices(self.context => Handle) -> c_int)? <= 0 {
            return Err(Error::Camera("no Kinect is connected".into()));
        }
        if let Some(serial) = serial {
            let name = CString::new(serial).map_err(|cause| Error::Setup(cause.to_string()))?;
            let status = call!(library, freenect_open_device_by_camera_serial(self.context => Handle, &raw mut device => *mut Handle, name.as_ptr() => *const c_char) -> c_int)?;
            check(status, &format!("no Kinect with the serial number {serial:?} can be opened"))?;
        } else {
            let status = call!(library, freenect_open_device(self.context => Handle, &raw mut device => *mut Handle, 0 => c_int) -> c_int)?;
            check(status, "the Kinect cannot be opened: another program has it, or the udev rules are missing")?;
        }
        self.device = device;
        INBOX.set(Inbox { pairing: Pairing::new(), clock: None });
        let video = call!(library, freenect_find_video_mode(RESOLUTION_MEDIUM => c_int, VIDEO_RGB => c_int) -> Mode)?;
        let depth =
            call!(library, freenect_find_depth_mode(RESOLUTION_MEDIUM => c_int, DEPTH_REGISTERED => c_int) -> Mode)?;
        if (video.bytes as usize, depth.bytes as usize) != (WIDTH * HEIGHT * 3, WIDTH * HEIGHT * 2) {
            return Err(Error::Setup("this libfreenect has no 640x480 colour or registered depth".into()));
        }
        check(
            call!(library, freenect_set_video_mode(device => Handle, video => Mode) -> c_int)?,
            "the Kinect refused its colour mode",
        )?;
        check(
            call!(library, freenect_set_depth_mode(device => Handle, depth => Mode) -> c_int)?,
            "the Kinect refused its depth mode",
        )?;
        call!(library, freenect_set_video_callback(device => Handle, on_color => Callback) -> ())?;
        call!(library, freenect_set_depth_callback(device => Handle, on_depth => Callback) -> ())?;
        check(call!(library, freenect_start_video(device => Handle) -> c_int)?, "the Kinect's colour did not start")?;
        check(call!(library, freenect_start_depth(device => Handle) -> c_int)?, "the Kinect's depth did not start")
    }

    fn capture(&mut self) -> Result<Capture, Error> {
        let start = Instant::now();
        loop {
            if let Some((_, color, depth)) = INBOX.with_borrow_mut(|inbox| inbox.pairing.pop(false)) {
                self.patience = STALL;
                return Ok(Capture {
                    color,
                    depth: Depth::Steps(depth, MILLIMETRE),
                    calibration: Some(self.calibration),
                    name: String::new(),
                    time: super::now(),
                    origin: "kinect".into(),
                });
            }
            if start.elapsed() > self.patience {
                return Err(Error::Camera("the Kinect has stalled: it sends no frames".into()));
            }
            // The call without a timeout can block for a minute.
            let mut timeout = Timeval(0, 100_000);
            let status = call!(self.library, freenect_process_events_timeout(self.context => Handle, &raw mut timeout => *mut Timeval) -> c_int)?;
            // libusb reports a signal during its wait as -10.
            check(if status == -10 { 0 } else { status }, "the Kinect was unplugged")?;
        }
    }
}

impl Drop for Kinect {
    fn drop(&mut self) {
        // Nothing is left to do about a device that cannot be closed.
        if !self.device.is_null() {
            let _ = call!(self.library, freenect_stop_depth(self.device => Handle) -> c_int);
            let _ = call!(self.library, freenect_stop_video(self.device => Handle) -> c_int);
            let _ = call!(self.library, freenect_close_device(self.device => Handle) -> c_int);
        }
        let _ = call!(self.library, freenect_shutdown(self.context => Handle) -> c_int);
    }
}

pub(super) fn open(serial: Option<&str>) -> Result<Captures, Error> {
    let mut kinect = Kinect::connect()?;
    kinect.start(serial)?;
    Ok(Box::new(std::iter::repeat_with(move || kinect.capture())))
}

/// The serial numbers of the connected Kinects.
pub fn serials() -> Result<Vec<String>, Error> {
    let (kinect, mut list) = (Kinect::connect()?, null_mut());
    let status = call!(kinect.library, freenect_list_device_attributes(kinect.context => Handle, &raw mut list => *mut *mut Attributes) -> c_int)?;
    check(status, "the Kinects cannot be listed")?;
    // SAFETY: the list is the library's, of valid nodes and strings, until it is freed below.
    let serials = unsafe {
        std::iter::successors(list.as_ref(), |node| node.next.as_ref())
            .map(|node| CStr::from_ptr(node.serial).to_string_lossy().into_owned())
            .collect()
    };
    call!(kinect.library, freenect_free_device_attributes(list => *mut Attributes) -> ())?;
    Ok(serials)
}
