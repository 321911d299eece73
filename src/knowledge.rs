//! A model and what it has been taught since.
//!
//! Lessons are applied in the order in which they were given, so a restart, which applies them
//! again, arrives at the same classifier.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::compact::Compact;
use crate::dataset::lessons::{self, Store};
use crate::files::FileError;
use crate::frame::{MILLIMETRE, to_metres, to_millimetres};
use crate::model::{Label, Lesson, Model};

/// The most lessons in a state directory.
pub const MAX_LESSONS: usize = 5000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no object is labelled {:?}", .0.as_str())]
    Unknown(Label),
    #[error("there are already {MAX_LESSONS} lessons; forget some objects, or train a model from them")]
    Full,
    #[error("this daemon cannot change its state directory: {0}")]
    ReadOnly(String),
    #[error("the change could not be saved: {0}")]
    Storage(#[from] FileError),
}

/// Where lessons are kept.
pub enum Memory {
    /// Nowhere: they end with the process.
    Volatile,
    Stored(PathBuf, Store),
    /// A state directory that is only read, and why.
    ReadOnly(PathBuf, String),
}

impl Memory {
    pub fn open(folder: &Path) -> Result<Self, FileError> {
        Ok(Self::Stored(folder.into(), Store::open(folder)?))
    }
}

/// A lesson, described.
struct Learned {
    label: Label,
    vectors: Vec<Compact>,
    views: usize,
    thumbnail: Vec<u8>,
}

/// A label that can be reported.
#[derive(Clone, Default)]
pub struct Known {
    pub pretrained: bool,
    pub taught_views: usize,
    /// A JPEG of the latest lesson; empty if there is none.
    pub thumbnail: Vec<u8>,
}

pub struct Knowledge {
    base: Model,
    memory: Memory,
    learned: Vec<Learned>,
    hidden: BTreeSet<Label>,
    model: Arc<Model>,
}

fn learn(base: &Model, lesson: &Lesson) -> Learned {
    let thumbnail = lesson.views.first().map(crate::draw::thumbnail).unwrap_or_default();
    Learned {
        label: lesson.label.clone(),
        vectors: base.lesson_vectors(&lesson.views),
        views: lesson.views.len(),
        thumbnail,
    }
}

impl Knowledge {
    pub fn new(base: Model, memory: Memory) -> Result<Self, FileError> {
        let mut knowledge = Self {
            model: Arc::new(base.clone()),
            base: base.clone(),
            memory,
            learned: Vec::new(),
            hidden: BTreeSet::new(),
        };
        knowledge.rebase(base)?;
        Ok(knowledge)
    }

    /// The model with all lessons in it, ready to serve.
    pub fn model(&self) -> Arc<Model> {
        self.model.classifier.prepare();
        self.model.clone()
    }

    /// Applies the stored lessons to another model. On an error nothing changes.
    pub fn rebase(&mut self, base: Model) -> Result<(), FileError> {
        (self.learned, self.hidden) = match &self.memory {
            Memory::Stored(folder, _) | Memory::ReadOnly(folder, _) if lessons::is_state_directory(folder) => {
                let learned = lessons::read_all(folder)?.map(|(label, views)| {
                    // The other lessons still serve, and this one can be forgotten or taught again.
                    let views = views
                        .inspect_err(|cause| tracing::error!("a lesson of {:?} is left out: {cause}", label.as_str()));
                    learn(&base, &Lesson { label, views: views.unwrap_or_default() })
                });
                (learned.collect(), lessons::read_hidden(folder)?)
            }
            _ => Default::default(),
        };
        self.base = base;
        self.rebuild();
        Ok(())
    }

    fn rebuild(&mut self) {
        let mut model = self.base.clone();
        for label in &self.hidden {
            model.hide(label);
        }
        for lesson in &self.learned {
            model.teach(&lesson.label, &lesson.vectors);
        }
        self.model = Arc::new(model);
    }

    fn store(&mut self) -> Result<Option<&mut Store>, Error> {
        match &mut self.memory {
            Memory::Volatile => Ok(None),
            Memory::Stored(_, store) => Ok(Some(store)),
            Memory::ReadOnly(_, why) => Err(Error::ReadOnly(why.clone())),
        }
    }

    /// The lesson is on the disk before the model changes.
    pub fn teach(&mut self, mut lesson: Lesson) -> Result<(), Error> {
        if self.learned.len() >= MAX_LESSONS {
            return Err(Error::Full);
        }
        for depth in lesson.views.iter_mut().filter_map(|view| view.depth.as_mut()) {
            // As it will read back.
            *depth = to_metres(&to_millimetres(depth), MILLIMETRE);
        }
        self.store()?.map(|store| store.add(&lesson)).transpose()?;
        let learned = learn(&self.base, &lesson);
        Arc::make_mut(&mut self.model).teach(&learned.label, &learned.vectors);
        self.learned.push(learned);
        Ok(())
    }

    pub fn forget(&mut self, label: &Label) -> Result<(), Error> {
        let pretrained = self.known().get(label).ok_or_else(|| Error::Unknown(label.clone()))?.pretrained;
        self.store()?.map(|store| store.forget(label, pretrained)).transpose()?;
        self.hidden.extend(pretrained.then(|| label.clone()));
        self.learned.retain(|lesson| lesson.label != *label);
        self.rebuild();
        Ok(())
    }

    pub fn known(&self) -> BTreeMap<Label, Known> {
        let pretrained = self.base.classifier.labels().filter(|label| !self.hidden.contains(label));
        let mut known: BTreeMap<_, _> =
            pretrained.map(|label| (label.clone(), Known { pretrained: true, ..Known::default() })).collect();
        for lesson in &self.learned {
            let entry = known.entry(lesson.label.clone()).or_default();
            entry.taught_views += lesson.views;
            entry.thumbnail.clone_from(&lesson.thumbnail);
        }
        known
    }
}
