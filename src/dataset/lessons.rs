//! Taught views on disk, as pictures, so that they outlive any change of descriptors.
//! docs/formats.md describes the layout.
//!
//! Every change is one rename, made after all that it depends on is on the disk. So a kill leaves
//! either the state before a call or the state after it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::objects::Crop;
use crate::camera::Intrinsics;
use crate::files::{self, FileError, InFile};
use crate::frame::to_millimetres;
use crate::image::Image;
use crate::image::file::encode_png;
use crate::model::{Label, Lesson};
use crate::view::View;

const VERSION: u32 = 1;
const INDEX: &str = "tablesight-state.json";
const LESSONS: &str = "lessons";
const LOCK: &str = ".lock";

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// The name of its folder.
    number: u64,
    label: Label,
    /// The camera of each view.
    views: Vec<ViewEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ViewEntry {
    intrinsics: Intrinsics,
    color: bool,
    depth: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Index {
    version: u32,
    /// In the order in which they were taught.
    lessons: Vec<Entry>,
    /// Labels that were forgotten, and so are hidden in the model that the lessons build on.
    hidden: BTreeSet<Label>,
}

pub fn is_state_directory(folder: &Path) -> bool {
    folder.join(INDEX).exists()
}

fn read_index(folder: &Path) -> Result<Index, FileError> {
    #[derive(Deserialize)]
    struct Stamp {
        version: u32,
    }
    files::read_text(&folder.join(INDEX), |text| {
        match serde_json::from_str::<Stamp>(text).map_err(|cause| cause.to_string())?.version {
            VERSION => serde_json::from_str(text).map_err(|cause| cause.to_string()),
            version => Err(format!(
                "it has version {version}, and this program reads version {VERSION}; a newer tablesight may read it"
            )),
        }
    })
}

fn lesson_folder(state: &Path, number: u64) -> PathBuf {
    state.join(LESSONS).join(format!("{number:06}"))
}

fn picture(folder: &Path, view: usize, part: &str) -> PathBuf {
    folder.join(format!("{view}_{part}.png"))
}

/// The label of each lesson, oldest first, with its views or why they cannot be read.
pub fn read_all(state: &Path) -> Result<impl Iterator<Item = (Label, Result<Vec<View>, FileError>)>, FileError> {
    let read = |entry: Entry| {
        let folder = lesson_folder(state, entry.number);
        let view = |(index, view): (usize, &ViewEntry)| {
            let depth = (view.depth || !view.color).then(|| picture(&folder, index, "depthcrop"));
            Crop {
                color: view.color.then(|| picture(&folder, index, "crop")),
                depth,
                mask: Some(picture(&folder, index, "maskcrop")),
                location: None,
                intrinsics: view.intrinsics,
            }
            .read()
        };
        let views = entry.views.iter().enumerate().map(view).collect();
        (entry.label, views)
    };
    Ok(read_index(state)?.lessons.into_iter().map(read))
}

/// The labels that a state directory hides.
pub fn read_hidden(state: &Path) -> Result<BTreeSet<Label>, FileError> {
    Ok(read_index(state)?.hidden)
}

/// A state directory that this process alone may change.
pub struct Store {
    folder: PathBuf,
    index: Index,
    _lock: File,
}

impl Store {
    /// Creates the directory if need be. Its pictures are private, so only its owner may enter it.
    pub fn open(folder: &Path) -> Result<Self, FileError> {
        std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700)
            .create(folder.join(LESSONS))
            .in_file(folder)?;
        let lock = File::create(folder.join(LOCK)).in_file(folder)?;
        lock.try_lock().map_err(|cause| match cause {
            fs::TryLockError::WouldBlock => FileError::new(
                folder,
                "another tablesight is using this state directory; give each daemon its own with --state",
            ),
            fs::TryLockError::Error(cause) => FileError::new(folder, cause),
        })?;
        let mut store = Self { folder: folder.into(), index: Index::default(), _lock: lock };
        if is_state_directory(folder) {
            store.index = read_index(folder)?;
            store.sweep();
        } else if files::list(&folder.join(LESSONS))?.is_empty() {
            store.commit(Index { version: VERSION, ..Index::default() })?;
            files::sync_folder(files::parent(folder))?;
        } else {
            return Err(FileError::new(
                &folder.join(INDEX),
                "the file is missing although there are lessons; restore it, or move the lessons away",
            ));
        }
        Ok(store)
    }

    fn commit(&mut self, index: Index) -> Result<(), FileError> {
        files::write_atomically(
            &self.folder.join(INDEX),
            &serde_json::to_vec_pretty(&index).expect("an index is plain data"),
        )?;
        self.index = index;
        Ok(())
    }

    pub fn add(&mut self, lesson: &Lesson) -> Result<(), FileError> {
        // Past any folder that could not be swept away.
        let first = self.index.lessons.last().map_or(1, |last| last.number + 1);
        let number = (first..).find(|&number| !lesson_folder(&self.folder, number).exists()).unwrap_or(first);
        let folder = lesson_folder(&self.folder, number);
        let written = write_views(&folder, &lesson.views);
        if written.is_err() {
            self.sweep();
        }
        let mut index = self.index.clone();
        index.lessons.push(Entry { number, label: lesson.label.clone(), views: written? });
        self.commit(index)
    }

    /// Deletes a label's pictures. With `hide`, the model's own class of that name is hidden too.
    pub fn forget(&mut self, label: &Label, hide: bool) -> Result<(), FileError> {
        let mut index = self.index.clone();
        index.lessons.retain(|entry| entry.label != *label);
        index.hidden.extend(hide.then(|| label.clone()));
        self.commit(index)?;
        self.sweep();
        Ok(())
    }

    /// Deletes the lessons that are not listed: forgotten ones, and any that a kill cut short.
    fn sweep(&self) {
        let listed: BTreeSet<u64> = self.index.lessons.iter().map(|entry| entry.number).collect();
        for folder in files::list(&self.folder.join(LESSONS)).unwrap_or_default() {
            let is_ours = |number: u64| folder == lesson_folder(&self.folder, number) && !listed.contains(&number);
            if files::name(&folder).parse().is_ok_and(is_ours)
                && let Err(cause) = fs::remove_dir_all(&folder)
            {
                tracing::warn!("cannot delete {}: {cause}", folder.display());
            }
        }
    }
}

fn write_views(folder: &Path, views: &[View]) -> Result<Vec<ViewEntry>, FileError> {
    fs::create_dir(folder).in_file(folder)?;
    let write = |(index, view): (usize, &View)| {
        let mask =
            Image::from_fn(view.size().0, view.size().1, |x, y| if view.mask.contains(x, y) { 255u8 } else { 0 });
        let parts = [
            ("crop", view.color.as_ref().map(encode_png)),
            ("depthcrop", view.depth.as_ref().map(|depth| encode_png(&to_millimetres(depth)))),
            ("maskcrop", Some(encode_png(&mask))),
        ];
        parts.into_iter().filter_map(|(part, bytes)| Some((picture(folder, index, part), bytes?))).try_for_each(
            |(path, bytes)| {
                File::create_new(&path)
                    .and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()))
                    .in_file(&path)
            },
        )
    };
    views.par_iter().enumerate().try_for_each(write)?;
    files::sync_folder(folder)?;
    files::sync_folder(files::parent(folder))?;
    Ok(views
        .iter()
        .map(|view| ViewEntry { intrinsics: view.intrinsics, color: view.color.is_some(), depth: view.depth.is_some() })
        .collect())
}
