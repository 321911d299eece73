//! Where frames come from: cameras, recordings and the simulator.

mod folder;
pub mod kinect;
mod mcap;
mod pairing;
mod pcd;
#[cfg(feature = "realsense")]
mod realsense;
mod recorder;
mod ros;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use folder::SceneFolder;
pub use realsense::cameras as realsense_cameras;
pub use recorder::Recorder;

use crate::camera::Calibration;
use crate::files::{self, FileError};
use crate::frame::{self, Frame};
use crate::geometry::Pose;
use crate::image::{Image, Rgb};
use crate::rectify::Rectifier;
use crate::sim::Scene;

/// The time between the frames of a recording that has no timestamps.
pub const PERIOD: Duration = Duration::from_nanos(33_333_333);

/// A camera that sends nothing for this long has stalled. It has longer for its first frame.
const STALL: Duration = Duration::from_secs(1);
const FIRST_FRAME: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    /// Trying again may help: the camera may be plugged in later.
    #[error("{0}")]
    Camera(String),
    #[error("{0}")]
    Setup(String),
}

/// A source's frames. A live source never ends, but after an error it must be opened again.
pub type Frames = Box<dyn Iterator<Item = Result<Frame, Error>>>;

type Captures = Box<dyn Iterator<Item = Result<Capture, Error>>>;

/// Depth as a source delivers it.
#[derive(Clone)]
enum Depth {
    /// With the metres in a step that its format or device implies.
    Steps(Image<u16>, f32),
    Metres(Image<f32>),
}

/// A pair of pictures, not yet checked.
struct Capture {
    color: Image<Rgb>,
    depth: Depth,
    /// The source's own, if it has one.
    calibration: Option<Calibration>,
    name: String,
    time: Duration,
    /// The file or device, for errors.
    origin: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Kinect,
    RealSense,
    /// Frames that a client sends to the daemon.
    Push,
    Simulator,
    Recording(PathBuf),
}

/// What the user says about a source.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the source's own calibration.
    pub calibration: Option<Calibration>,
    /// Metres in a step of 16-bit depth, replacing what the calibration or the format implies.
    pub depth_unit: Option<f32>,
    pub serial: Option<String>,
    pub color_topic: Option<String>,
    pub depth_topic: Option<String>,
    pub base_from_camera: Option<Pose>,
}

impl From<PathBuf> for Source {
    fn from(name: PathBuf) -> Self {
        match name.to_str() {
            Some("kinect") => Self::Kinect,
            Some("realsense") => Self::RealSense,
            Some("push") => Self::Push,
            Some("simulator") => Self::Simulator,
            _ => Self::Recording(name),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Kinect => formatter.write_str("kinect"),
            Self::RealSense => formatter.write_str("realsense"),
            Self::Push => formatter.write_str("push"),
            Self::Simulator => formatter.write_str("simulator"),
            Self::Recording(path) => path.display().fmt(formatter),
        }
    }
}

/// The time since the Unix epoch.
pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Source {
    /// Frames come as fast as they are asked for, or as a camera takes them.
    pub fn open(&self, options: &Options) -> Result<Frames, Error> {
        let options = options.clone();
        let captures = match self {
            Self::Kinect => kinect::open(options.serial.as_deref())?,
            Self::RealSense => realsense::open(None, options.serial.as_deref())?,
            Self::Push => return Err(Error::Setup("only `serve` takes pushed frames".into())),
            Self::Simulator => Box::new((0..).map(|index| Ok(simulate(index)))),
            Self::Recording(path) => open_recording(path, &options)?,
        };
        let mut rectifier = Rectifier::default();
        Ok(Box::new(captures.map(move |capture| Ok(capture?.into_frame(&options, &mut rectifier)?))))
    }
}

impl Capture {
    fn into_frame(self, options: &Options, rectifier: &mut Rectifier) -> Result<Frame, FileError> {
        let fail = |cause: &dyn std::fmt::Display| FileError::new(&self.origin, cause);
        let calibration = options
            .calibration
            .or(self.calibration)
            .ok_or_else(|| fail(&"its camera is not known: give --calibration"))?;
        let depth = match self.depth {
            Depth::Steps(steps, unit) => {
                frame::to_metres(&steps, options.depth_unit.or(calibration.depth_unit).unwrap_or(unit))
            }
            Depth::Metres(metres) => metres,
        };
        let mut frame = rectifier.apply(self.color, depth, &calibration).map_err(|cause| fail(&cause))?;
        (frame.name, frame.time, frame.base_from_camera) = (self.name, self.time, options.base_from_camera);
        Ok(frame)
    }
}

fn simulate(index: u32) -> Capture {
    // Half a camera's rate, since rendering costs several times as much as recognising.
    let time = 2 * PERIOD * index;
    let frame = Scene::demo(time.as_secs_f32() % 3600.0).shoot(index.into()).frame;
    let calibration = Some(crate::camera::Lens::pinhole(*frame.intrinsics()).into());
    Capture {
        color: frame.color().clone(),
        depth: Depth::Metres(frame.depth().clone()),
        calibration,
        name: String::new(),
        time,
        origin: "simulator".into(),
    }
}

/// Tells the formats apart by their layout.
fn open_recording(path: &Path, options: &Options) -> Result<Captures, Error> {
    std::fs::metadata(path).map_err(|cause| FileError::new(path, cause))?;
    let entries = if path.is_dir() { files::list(path)? } else { vec![path.to_owned()] };
    let with_extension = |extension: &str| {
        entries.iter().filter(|entry| files::has_extension(entry, &[extension])).cloned().collect::<Vec<_>>()
    };
    let (bags, clouds) = (with_extension("mcap"), with_extension("pcd"));
    if let Some(folder) = folder::open(path, options.calibration.is_none())? {
        Ok(folder)
    } else if !bags.is_empty() {
        Ok(mcap::open(bags, options)?)
    } else if !clouds.is_empty() {
        Ok(Box::new((0..).zip(clouds).map(|(index, cloud)| Ok(pcd::read(&cloud, PERIOD * index)?))))
    } else if files::has_extension(path, &["bag"]) {
        realsense::open(Some(path), None)
    } else {
        let expected = "not a recording: expected a scene folder (color/, depth/, camera.yaml), a TUM folder (rgb.txt, depth.txt), a Washington scene (NAME_N.png, NAME_N_depth.png), or .mcap, .pcd or .bag files";
        Err(FileError::new(path, expected).into())
    }
}

/// Stands in for the module that a build without the feature lacks.
#[cfg(not(feature = "realsense"))]
mod realsense {
    use super::{Captures, Error};

    fn missing() -> Error {
        Error::Setup("this build has no RealSense support: install librealsense2, then build with `cargo install --path . --features realsense`".into())
    }

    pub(super) fn open(_: Option<&std::path::Path>, _: Option<&str>) -> Result<Captures, Error> {
        Err(missing())
    }

    pub fn cameras() -> Result<Vec<String>, Error> {
        Err(missing())
    }
}
