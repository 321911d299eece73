//! Saves frames as a scene folder that stays readable whenever the writing stops.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::camera::Intrinsics;
use crate::files::{self, FileError, InFile};
use crate::frame::{self, Frame};
use crate::image::file::encode_png;

pub(super) const TIMESTAMPS: &str = "timestamps.txt";
pub(super) const TIMESTAMPS_HEADER: &str = "# tablesight recording 1";

pub struct Recorder {
    folder: PathBuf,
    timestamps: File,
    camera: Option<(Intrinsics, (usize, usize))>,
    count: u64,
}

impl Recorder {
    /// Refuses a folder that already holds something.
    pub fn create(folder: &Path) -> Result<Self, FileError> {
        if folder.exists() && !files::list(folder)?.is_empty() {
            return Err(FileError::new(folder, "the folder is not empty, and a recording never overwrites"));
        }
        for part in ["color", "depth"] {
            fs::create_dir_all(folder.join(part)).in_file(folder)?;
        }
        let list = folder.join(TIMESTAMPS);
        files::write_atomically(&list, format!("{TIMESTAMPS_HEADER}\n").as_bytes())?;
        Ok(Self {
            folder: folder.into(),
            timestamps: File::options().append(true).open(&list).in_file(&list)?,
            camera: None,
            count: 0,
        })
    }

    /// How many frames are saved.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Once this returns, the frame survives a kill.
    pub fn save(&mut self, frame: &Frame) -> Result<(), FileError> {
        let camera = (*frame.intrinsics(), frame.size());
        if self.camera.is_none() {
            files::write_atomically(&self.folder.join("camera.yaml"), camera.0.to_camera_info(camera.1).as_bytes())?;
        }
        if *self.camera.get_or_insert(camera) != camera {
            return Err(FileError::new(&self.folder, "the source's camera changed, and a scene folder has only one"));
        }
        let name = format!("{:06}", self.count + 1);
        let write = |part: &str, bytes: Vec<u8>| {
            files::write_atomically(&self.folder.join(format!("{part}/{name}.png")), &bytes)
        };
        let (color, depth) = rayon::join(
            || write("color", encode_png(frame.color())),
            || write("depth", encode_png(&frame::to_millimetres(frame.depth()))),
        );
        color.and(depth)?;
        let line = format!("{}.{:06} {name}\n", frame.time.as_secs(), frame.time.subsec_micros());
        self.timestamps
            .write_all(line.as_bytes())
            .and_then(|()| self.timestamps.sync_data())
            .in_file(&self.folder.join(TIMESTAMPS))?;
        self.count += 1;
        Ok(())
    }
}
