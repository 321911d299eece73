//! The configuration file. systemd/tablesight.toml is a commented sample of it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::camera::Calibration;
use crate::files::{self, FileError};
use crate::geometry::checked_pose;
use crate::model::{DEFAULT_MIN_SCORE, Model};
use crate::segment::Workspace;
use crate::source::Source;
use crate::{frame, pipeline, source};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";

/// The name that stands for the built-in blank model where a model file is expected.
const BLANK: &str = "blank";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    Value(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transform {
    pub translation: [f32; 3],
    /// As x, y, z, w.
    pub rotation: [f32; 4],
}

/// What is absent has its default.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub source: Option<PathBuf>,
    pub serial: Option<String>,
    pub color_topic: Option<String>,
    pub depth_topic: Option<String>,
    pub calibration: Option<PathBuf>,
    pub depth_unit: Option<f32>,
    #[serde(rename = "loop")]
    pub repeat: Option<bool>,
    pub stills: Option<bool>,
    pub model: Option<PathBuf>,
    pub state: Option<PathBuf>,
    pub min_score: Option<f32>,
    pub listen: Option<String>,
    pub token_file: Option<PathBuf>,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub workspace: Option<Workspace>,
    pub base_from_camera: Option<Transform>,
}

impl Config {
    /// Relative paths are taken from the file's own folder.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let mut config: Self = files::read_text(path, |text| {
            let config: Self = toml::from_str(text).map_err(|cause| cause.to_string())?;
            config.check().map(|()| config).map_err(str::to_owned)
        })?;
        let source =
            config.source.as_mut().filter(|source| matches!(Source::from((*source).clone()), Source::Recording(_)));
        let model = config.model.as_mut().filter(|model| *model != Path::new(BLANK));
        let others = [
            &mut config.calibration,
            &mut config.state,
            &mut config.token_file,
            &mut config.tls_certificate,
            &mut config.tls_key,
        ]
        .map(Option::as_mut);
        others.into_iter().chain([source, model]).flatten().for_each(|own| *own = files::parent(path).join(&own));
        Ok(config)
    }

    fn check(&self) -> Result<(), &'static str> {
        let rules = [
            (self.min_score.is_none_or(|score| (0.0..=1.0).contains(&score)), "min_score must be from 0 to 1"),
            (
                self.depth_unit.is_none_or(|unit| frame::DEPTH_UNITS.contains(&unit)),
                "depth_unit is in metres, from 0.00001 to 0.1: millimetres are 0.001",
            ),
            (
                self.workspace.is_none_or(|space| (0..3).all(|axis| space.min[axis] < space.max[axis])),
                "the workspace's min must be below its max on each axis",
            ),
            (
                self.base_from_camera.is_none_or(|pose| checked_pose(pose.translation, pose.rotation).is_some()),
                "base_from_camera needs a translation in metres and a unit quaternion as [x, y, z, w]",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule))
    }

    pub fn source_options(&self) -> Result<source::Options, Error> {
        self.check().map_err(Error::Value)?;
        Ok(source::Options {
            calibration: self.calibration.as_deref().map(Calibration::load).transpose()?,
            depth_unit: self.depth_unit,
            serial: self.serial.clone(),
            color_topic: self.color_topic.clone(),
            depth_topic: self.depth_topic.clone(),
            base_from_camera: self.base_from_camera.and_then(|pose| checked_pose(pose.translation, pose.rotation)),
        })
    }

    pub fn pipeline_options(&self) -> pipeline::Options {
        pipeline::Options {
            stills: self.stills.unwrap_or(false),
            min_score: self.min_score.unwrap_or(DEFAULT_MIN_SCORE),
            workspace: self.workspace,
        }
    }

    pub fn load_model(&self) -> Result<Model, FileError> {
        match &self.model {
            None => Ok(Model::built_in()),
            Some(name) if name == Path::new(BLANK) => Ok(Model::blank()),
            Some(path) => Model::load(path),
        }
    }
}
