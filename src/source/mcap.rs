//! ROS 2 bags in MCAP files, read from start to end in constant memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use ::mcap::records::Record;
use ::mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::pairing::Pairing;
use super::ros::{CameraInfo, Message};
use super::{Capture, Captures, Options};
use crate::camera::Lens;
use crate::files::{FileError, InFile};

const MAX_RECORD_BYTES: usize = 1 << 29;

/// Topics are looked for until there are colour, depth and a camera, and this many more messages.
const SURVEYED: usize = 40;

/// The pictures and cameras of a bag's files, with their topics.
struct Messages {
    path: PathBuf,
    rest: VecDeque<PathBuf>,
    file: File,
    reader: LinearReader,
    schemas: HashMap<u16, String>,
    /// Each channel's topic and schema.
    channels: HashMap<u16, (String, u16)>,
}

impl Messages {
    fn open(mut paths: VecDeque<PathBuf>) -> Result<Self, FileError> {
        let path = paths.pop_front().unwrap_or_default();
        let options =
            LinearReaderOptions::default().with_record_length_limit(MAX_RECORD_BYTES).with_validate_chunk_crcs(true);
        let (file, reader) = (File::open(&path).in_file(&path)?, LinearReader::new_with_options(options));
        Ok(Self { path, rest: paths, file, reader, schemas: HashMap::new(), channels: HashMap::new() })
    }

    fn next(&mut self) -> Result<Option<(String, Message)>, FileError> {
        let damaged = |cause| format!("not a whole MCAP file: {cause}");
        loop {
            match self.reader.next_event().transpose().map_err(damaged).in_file(&self.path)? {
                None if self.rest.is_empty() => return Ok(None),
                None => *self = Self::open(std::mem::take(&mut self.rest))?,
                Some(LinearReadEvent::ReadRequest(wanted)) => {
                    let count = self.file.read(self.reader.insert(wanted)).in_file(&self.path)?;
                    self.reader.notify_read(count);
                }
                Some(LinearReadEvent::Record { opcode, data }) => {
                    match ::mcap::parse_record(opcode, data).map_err(damaged).in_file(&self.path)? {
                        Record::Schema { header, .. } => drop(self.schemas.insert(header.id, header.name)),
                        Record::Channel(channel) => {
                            drop(self.channels.insert(channel.id, (channel.topic, channel.schema_id)))
                        }
                        Record::Message { header, data } => {
                            if let Some((topic, schema)) = self.channels.get(&header.channel_id)
                                && let Some(schema) = self.schemas.get(schema)
                                && let Some(message) = Message::decode(schema, &data).in_file(&self.path)?
                            {
                                return Ok(Some((topic.clone(), message)));
                            }
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}

#[derive(Default)]
struct Survey {
    colors: BTreeSet<String>,
    depths: BTreeSet<String>,
    cameras: BTreeMap<String, CameraInfo>,
}

impl Survey {
    fn of(messages: &mut Messages, options: &Options) -> Result<Self, FileError> {
        let (mut survey, mut extra) = (Self::default(), 0);
        while extra < SURVEYED
            && let Some((topic, message)) = messages.next()?
        {
            match message {
                Message::Info(camera) => _ = survey.cameras.insert(topic, *camera),
                Message::Picture(picture) if picture.is_depth() => _ = survey.depths.insert(topic),
                Message::Picture(picture) if picture.is_color() || options.color_topic.as_ref() == Some(&topic) => {
                    _ = survey.colors.insert(topic)
                }
                Message::Picture(_) => {}
            }
            let has = |topics: &BTreeSet<String>, wanted: &Option<String>| {
                wanted.as_ref().map_or(!topics.is_empty(), |wanted| topics.contains(wanted))
            };
            let has_camera = options.calibration.is_some() || !survey.cameras.is_empty();
            extra += usize::from(
                has(&survey.colors, &options.color_topic) && has(&survey.depths, &options.depth_topic) && has_camera,
            );
        }
        Ok(survey)
    }

    /// The camera in the same namespace as a picture's topic.
    fn lens(&self, topic: &str) -> Option<Result<Lens, String>> {
        let beside = self.cameras.iter().filter(|(camera, _)| {
            camera.rsplit_once('/').is_some_and(|(namespace, _)| topic.starts_with(&format!("{namespace}/")))
        });
        beside.max_by_key(|(camera, _)| camera.len()).map(|(_, camera)| camera.lens(is_rectified(topic)))
    }

    /// The lens of the colour topic, provided that depth is registered to it.
    fn shared_lens(&self, color: &str, depth: &str) -> Result<Lens, String> {
        let only = || {
            self.cameras
                .values()
                .next()
                .filter(|_| self.cameras.len() == 1)
                .map(|camera| camera.lens(is_rectified(color)))
        };
        let lens = self
            .lens(color)
            .or_else(only)
            .unwrap_or_else(|| Err(format!("no CameraInfo belongs to {color}: give --calibration")))?;
        match self.lens(depth) {
            Some(Ok(own)) if (own.intrinsics.fx / lens.intrinsics.fx - 1.0).abs() > 0.02 => Err(format!(
                "{depth} is not registered to {color}: record the driver's aligned depth, or give --calibration with extrinsics"
            )),
            _ => Ok(lens),
        }
    }
}

/// As in `image_rect_color`, but not `image_corrected`.
fn is_rectified(topic: &str) -> bool {
    topic.split(['/', '_']).any(|word| word.starts_with("rect"))
}

fn choose(topics: &BTreeSet<String>, wanted: Option<&String>, kind: &str) -> Result<String, String> {
    match (wanted, topics.first()) {
        (Some(wanted), _) if topics.contains(wanted) => Ok(wanted.clone()),
        (None, Some(only)) if topics.len() == 1 => Ok(only.clone()),
        (_, None) => Err(format!("it has no ROS 2 topic of {kind} pictures")),
        _ => Err(format!("choose one of its {kind} topics with --{kind}-topic: {topics:?}")),
    }
}

pub(super) fn open(paths: Vec<PathBuf>, options: &Options) -> Result<Captures, FileError> {
    let survey = Survey::of(&mut Messages::open(paths.clone().into())?, options)?;
    let color_topic = choose(&survey.colors, options.color_topic.as_ref(), "color").in_file(&paths[0])?;
    let depth_topic = choose(&survey.depths, options.depth_topic.as_ref(), "depth").in_file(&paths[0])?;
    let calibration = match options.calibration {
        Some(_) => None,
        None => Some(survey.shared_lens(&color_topic, &depth_topic).in_file(&paths[0])?.into()),
    };
    let (mut messages, mut pairing, mut ended, mut paired) =
        (Messages::open(paths.into())?, Pairing::new(), false, false);
    let mut next = move || loop {
        if let Some((time, color, depth)) = pairing.pop(ended) {
            let (color, depth) =
                rayon::join(|| super::ros::Picture::color(&color), || super::ros::Picture::depth(&depth));
            let origin = messages.path.clone();
            paired = true;
            return Ok(Some(Capture {
                color: color.in_file(&origin)?,
                depth: depth.in_file(&origin)?,
                calibration,
                name: String::new(),
                time,
                origin,
            }));
        }
        if ended {
            return if paired {
                Ok(None)
            } else {
                Err(FileError::new(
                    &messages.path,
                    "no colour and depth pictures were stamped within 50 ms of each other",
                ))
            };
        }
        match messages.next()? {
            Some((topic, Message::Picture(picture))) if topic == color_topic => {
                pairing.color.push(picture.time(), picture)
            }
            Some((topic, Message::Picture(picture))) if topic == depth_topic => {
                pairing.depth.push(picture.time(), picture)
            }
            other => ended = other.is_none(),
        }
    };
    Ok(Box::new(std::iter::from_fn(move || next().map_err(Into::into).transpose())))
}
