//! Writes observations to an MCAP file, as a ROS 2 bag of `vision_msgs`.

mod messages;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Sender, TrySendError};
use mcap::records::MessageHeader;

use crate::files::{FileError, InFile};
use crate::frame::Frame;
use crate::observation::Observation;

const TOPICS: [(&str, &str); 2] =
    [("/tablesight/detections_3d", "Detection3DArray"), ("/tablesight/detections_2d", "Detection2DArray")];
const CAMERA_FRAME: &str = "camera_color_optical_frame";
const BASE_FRAME: &str = "base_link";
/// A kill loses at most this much of the frames' time.
const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// Frames that may wait for the disk: half a minute of a camera's.
const QUEUE: usize = 1000;

/// One frame's messages.
pub struct Record {
    time: Duration,
    sequence: u64,
    messages: [Vec<u8>; 2],
}

impl Record {
    /// `frame_id` is ROS's name for the frame that positions are in.
    pub fn new(frame: &Frame, observation: &Observation, sequence: u64, frame_id: Option<&str>) -> Self {
        let [in_space, in_picture] = match frame.base_from_camera {
            Some(_) => [frame_id.unwrap_or(BASE_FRAME), CAMERA_FRAME],
            None => [frame_id.unwrap_or(CAMERA_FRAME); 2],
        };
        let header = |name| (frame.time.as_secs().try_into().unwrap_or(i32::MAX), frame.time.subsec_nanos(), name);
        let messages = [
            messages::encode(header(in_space), &observation.detections, messages::box_3d),
            messages::encode(header(in_picture), &observation.detections, messages::box_2d),
        ];
        Self { time: frame.time, sequence, messages }
    }
}

/// A new file, which is deleted again unless a frame is written. It would block the next attempt.
struct Claim {
    path: PathBuf,
    used: bool,
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.used
            && let Err(cause) = std::fs::remove_file(&self.path)
        {
            tracing::warn!("cannot delete {}: {cause}", self.path.display());
        }
    }
}

pub struct Bag {
    file: Claim,
    writer: mcap::Writer<BufWriter<File>>,
    channels: Vec<u16>,
    flushed: Duration,
}

impl Bag {
    /// Never overwrites.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        let file = BufWriter::new(File::create_new(path).in_file(path)?);
        let options = mcap::WriteOptions::new().profile("ros2").compression_threads(0).disable_seeking(true);
        let mut writer = options.create(file).in_file(path)?;
        let channel = |(topic, name): (&str, &str)| {
            let text = messages::schema(&format!("vision_msgs/{name}"));
            let schema = writer.add_schema(&format!("vision_msgs/msg/{name}"), "ros2msg", text.as_bytes())?;
            writer.add_channel(schema, topic, "cdr", &[("offered_qos_profiles".into(), String::new())].into())
        };
        let channels = TOPICS.into_iter().map(channel).collect::<Result<_, _>>().in_file(path)?;
        Ok(Self { file: Claim { path: path.into(), used: false }, writer, channels, flushed: Duration::ZERO })
    }

    pub fn write(&mut self, record: &Record) -> Result<(), FileError> {
        self.file.used = true;
        let time = record.time.as_nanos().try_into().unwrap_or(u64::MAX);
        for (&channel_id, message) in self.channels.iter().zip(&record.messages) {
            let header =
                MessageHeader { channel_id, sequence: record.sequence as u32, log_time: time, publish_time: time };
            self.writer.write_to_known_channel(&header, message).map_err(explain).in_file(&self.file.path)?;
        }
        if record.time.abs_diff(self.flushed) >= FLUSH_EVERY {
            self.flushed = record.time;
            self.writer.flush().map_err(explain).in_file(&self.file.path)?;
        }
        Ok(())
    }

    /// Writes the index, which most readers need.
    pub fn finish(mut self) -> Result<(), FileError> {
        self.writer.finish().map_err(explain).in_file(&self.file.path)?;
        self.writer.into_inner().into_inner().in_file(&self.file.path)?.sync_all().in_file(&self.file.path)
    }

    /// Writes on a thread of its own from now on, so that a slow disk holds up no frame.
    pub fn in_background(mut self) -> (Queue, Writing) {
        let (queue, records) = crossbeam_channel::bounded(QUEUE);
        let thread = std::thread::spawn(move || {
            let written = records.into_iter().map_while(|record| record).try_for_each(|record| self.write(&record));
            written.inspect_err(|cause| tracing::error!("results are no longer saved: {cause}"))?;
            self.finish()
        });
        (Queue { records: queue.clone(), is_behind: AtomicBool::new(false) }, Writing { queue, thread })
    }
}

/// The library's own words for a failed write leave out the system's.
fn explain(error: mcap::McapError) -> String {
    format!("{:#}", anyhow::Error::from(error))
}

pub struct Queue {
    records: Sender<Option<Record>>,
    is_behind: AtomicBool,
}

impl Queue {
    pub fn offer(&self, record: Record) {
        let sequence = record.sequence;
        let is_full = matches!(self.records.try_send(Some(record)), Err(TrySendError::Full(_)));
        if !self.is_behind.swap(is_full, Ordering::Relaxed) && is_full {
            tracing::warn!("the disk is {QUEUE} frames behind: from frame {sequence}, some are not saved");
        }
    }
}

pub struct Writing {
    queue: Sender<Option<Record>>,
    thread: JoinHandle<Result<(), FileError>>,
}

impl Writing {
    /// Writes what is waiting, and the index.
    pub fn finish(self) -> Result<(), FileError> {
        // A writer that has failed no longer listens, and returns its error below.
        let _ = self.queue.send(None);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
