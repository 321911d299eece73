//! Recordings that are folders of pictures: scene folders, TUM RGB-D, and Washington scenes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::pairing::Pairing;
use super::recorder::{TIMESTAMPS, TIMESTAMPS_HEADER};
use super::{Capture, Captures, Depth, Options, PERIOD};
use crate::camera::{Calibration, Lens};
use crate::files::{self, FileError, InFile};
use crate::frame::{Frame, MILLIMETRE};
use crate::image::file::{decode_color, decode_depth};
use crate::rectify::Rectifier;

const TUM_DEPTH_UNIT: f32 = 1.0 / 5000.0;

struct Pair {
    color: PathBuf,
    depth: PathBuf,
    time: Duration,
}

impl Pair {
    fn read(&self, unit: f32, calibration: Option<Calibration>) -> Result<Capture, FileError> {
        let (color, depth) =
            rayon::join(|| files::read(&self.color, decode_color), || files::read(&self.depth, decode_depth));
        Ok(Capture {
            color: color?,
            depth: Depth::Steps(depth?, unit),
            calibration,
            name: files::stem(&self.color),
            time: self.time,
            origin: self.color.clone(),
        })
    }
}

/// Opens `folder` if it has one of the three layouts.
pub(super) fn open(folder: &Path, read_camera: bool) -> Result<Option<Captures>, FileError> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let (pairs, unit, default) = if files::find(folder, "color").is_some() {
        (scene(folder)?, MILLIMETRE, None)
    } else if let Some(list) = files::find(folder, "rgb.txt") {
        (tum(folder, &list)?, TUM_DEPTH_UNIT, Some(Calibration::kinect()))
    } else if files::pictures(folder)?.iter().any(|picture| washington_depth(picture).is_some()) {
        let (depths, colors): (Vec<_>, Vec<_>) =
            files::pictures(folder)?.into_iter().partition(|picture| washington_depth(picture).is_some());
        let is_numbered = |picture: &PathBuf| {
            files::stem(picture).rsplit_once('_').is_some_and(|(_, number)| number.parse::<u64>().is_ok())
        };
        let depths = depths.into_iter().filter_map(|depth| Some((washington_depth(&depth)?, depth)));
        (
            by_name(colors.into_iter().filter(is_numbered).collect(), depths.collect())?,
            MILLIMETRE,
            Some(Calibration::primesense()),
        )
    } else {
        return Ok(None);
    };
    if pairs.is_empty() {
        return Err(FileError::new(folder, "it holds no pair of colour and depth pictures"));
    }
    let calibration = match (files::find(folder, "camera.yaml"), default) {
        _ if !read_camera => None,
        (Some(own), _) => Some(Calibration::load(&own)?),
        (None, Some(default)) => Some(default),
        (None, None) => {
            return Err(FileError::new(
                &folder.join("camera.yaml"),
                "the file is missing: add it, or give --calibration",
            ));
        }
    };
    Ok(Some(Box::new(pairs.into_iter().map(move |pair| Ok(pair.read(unit, calibration)?)))))
}

fn key(picture: &Path) -> String {
    files::stem(picture).to_lowercase()
}

fn washington_depth(picture: &Path) -> Option<String> {
    key(picture).strip_suffix("_depth").map(str::to_owned)
}

/// Pairs each colour picture with the depth picture listed under its name.
fn by_name(colors: Vec<PathBuf>, mut depths: HashMap<String, PathBuf>) -> Result<Vec<Pair>, FileError> {
    let pair = |(index, color): (u32, PathBuf)| {
        let depth = depths.remove(&key(&color)).ok_or("its depth picture is missing").in_file(&color)?;
        Ok(Pair { color, depth, time: PERIOD * index })
    };
    let pairs = (0..).zip(colors).map(pair).collect::<Result<_, FileError>>()?;
    depths.into_values().min().map_or(Ok(pairs), |depth| Err(FileError::new(&depth, "its colour picture is missing")))
}

fn scene(folder: &Path) -> Result<Vec<Pair>, FileError> {
    let [colors, depths] = ["color", "depth"].map(|part| files::pictures(&files::expect(folder, part)));
    let (mut colors, mut depths) = (colors?, depths?);
    let times: Option<HashMap<String, Duration>> = match files::find(folder, TIMESTAMPS) {
        Some(list) => Some(
            files::read_text(&list, recorded_times)?
                .into_iter()
                .map(|(time, name)| (name.to_lowercase(), time))
                .collect(),
        ),
        None => None,
    };
    if let Some(times) = &times {
        // A frame is listed once both its pictures are safe, so one cut short by a kill is not.
        for pictures in [&mut colors, &mut depths] {
            pictures.pop_if(|last| !times.contains_key(&key(last)));
        }
    }
    let mut pairs = by_name(colors, depths.into_iter().map(|depth| (key(&depth), depth)).collect())?;
    for pair in &mut pairs {
        if let Some(times) = &times {
            pair.time =
                *times.get(&key(&pair.color)).ok_or(format!("{TIMESTAMPS} does not list it")).in_file(&pair.color)?;
        }
    }
    Ok(pairs)
}

fn recorded_times(text: &str) -> Result<Vec<(Duration, String)>, String> {
    let first = text.lines().next().unwrap_or_default().trim();
    if first.starts_with("# tablesight recording") && first != TIMESTAMPS_HEADER {
        return Err(format!("it is a {first:?}, which needs a newer tablesight"));
    }
    // A full disk can cut the last line short, before its name.
    let torn = text.rsplit('\n').next().filter(|last| last.split_whitespace().count() < 2).map_or(0, str::len);
    timed_lines(&text[..text.len() - torn])
}

/// Lines of seconds and a name, with `#` for comments.
fn timed_lines(text: &str) -> Result<Vec<(Duration, String)>, String> {
    let parse = |line: &str| {
        let (seconds, name) = line.split_once(char::is_whitespace)?;
        Some((Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?, name.trim().to_owned()))
    };
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|(number, line)| parse(line).ok_or(format!("line {number} is not a time in seconds and a name")))
        .collect()
}

fn tum(folder: &Path, color_list: &Path) -> Result<Vec<Pair>, FileError> {
    let depth_list = files::expect(folder, "depth.txt");
    let mut pictures = Vec::new();
    for (list, is_color) in [(color_list, true), (&depth_list, false)] {
        pictures.extend(
            files::read_text(list, timed_lines)?
                .into_iter()
                .map(|(time, name)| (time, is_color, folder.join(name.replace('\\', "/")))),
        );
    }
    pictures.sort();
    let (mut pairing, mut pairs, count) = (Pairing::new(), Vec::new(), pictures.len());
    for (index, (time, is_color, path)) in pictures.into_iter().enumerate() {
        if is_color { &mut pairing.color } else { &mut pairing.depth }.push(time, path);
        pairs.extend(std::iter::from_fn(|| pairing.pop(index + 1 == count)).map(|(time, color, depth)| Pair {
            color,
            depth,
            time,
        }));
    }
    Ok(pairs)
}

/// A scene folder whose frames are read by name, for their annotations.
pub struct SceneFolder {
    pairs: HashMap<String, Pair>,
    calibration: Calibration,
    folder: PathBuf,
}

impl SceneFolder {
    pub fn open(folder: &Path) -> Result<Self, FileError> {
        let calibration = Calibration::load(&files::expect(folder, "camera.yaml"))?;
        // Annotations are drawn on the pictures as they are, so those are not undistorted.
        let calibration = Calibration { color: Lens { distortion: [0.0; 8], ..calibration.color }, ..calibration };
        Ok(Self {
            pairs: scene(folder)?.into_iter().map(|pair| (key(&pair.color), pair)).collect(),
            calibration,
            folder: folder.into(),
        })
    }

    pub fn frame(&self, name: &str) -> Result<Frame, FileError> {
        // Label Studio puts a hash before each file's name, and a hyphen or two underscores between them.
        let name = name.to_lowercase();
        let pair = self
            .pairs
            .get(&name)
            .or_else(|| ["-", "__"].into_iter().find_map(|mark| self.pairs.get(name.split_once(mark)?.1)));
        let pair = pair
            .ok_or(format!("the annotations name the picture {name:?}, which is not in color/"))
            .in_file(&self.folder)?;
        pair.read(MILLIMETRE, Some(self.calibration))?.into_frame(&Options::default(), &mut Rectifier::default())
    }
}
