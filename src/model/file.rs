//! The model file; docs/formats.md describes it.

use std::path::Path;
use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Calibration, Class, Classifier, Label, Model};
use crate::compact::Compact;
use crate::describe::{Describer, Settings};
use crate::files::{self, FileError};
use crate::svm::Hyperplane;
use crate::weights::{Error, Reader, Writer};

const FORMAT: &str = "tablesight-model";
const VERSION: u32 = 1;

/// What every version of the header begins with.
#[derive(Serialize, Deserialize)]
struct Stamp {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    stamp: Stamp,
    settings: Settings,
    calibration: Calibration,
    classes: Vec<ClassHeader>,
}

#[derive(Serialize, Deserialize)]
struct ClassHeader {
    label: Label,
    hidden: bool,
    taught: bool,
    exemplars: u16,
}

impl Model {
    pub fn new(describer: Describer, classifier: Classifier) -> Self {
        let model = Self { describer: Arc::new(describer), classifier, id: String::new() };
        Self::from_bytes(&model.to_bytes()).expect("a model reads back")
    }

    /// The model inside the program: the pre-trained one or, in a build without it, the blank one.
    pub fn built_in() -> Self {
        #[cfg(feature = "pretrained")]
        return Self::from_bytes(include_bytes!("../../models/pretrained.model")).expect("the built-in model is whole");
        #[cfg(not(feature = "pretrained"))]
        Self::blank()
    }

    /// A model that knows no object, and whose words were learned from the simulator alone.
    pub fn blank() -> Self {
        Self::from_bytes(include_bytes!("../../models/blank.model")).expect("the built-in model is whole")
    }

    pub fn load(path: &Path) -> Result<Self, FileError> {
        files::read(path, Self::from_bytes)
    }

    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        files::write_atomically(path, &self.to_bytes())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (classes, dimensions, mut file) =
            (self.classifier.classes(), self.describer.dimensions(), Writer::default());
        file.header(&Header {
            stamp: Stamp { format: FORMAT.into(), version: VERSION },
            settings: self.describer.settings().clone(),
            calibration: self.classifier.calibration,
            classes: classes
                .iter()
                .map(|class| ClassHeader {
                    label: class.label.clone(),
                    hidden: class.hidden,
                    taught: class.taught,
                    exemplars: class.exemplars.len() as u16,
                })
                .collect(),
        });
        self.describer.write(&mut file);
        let planes = Array2::from_shape_fn((classes.len(), dimensions + 1), |(class, column)| {
            *classes[class].plane.weights.get(column).unwrap_or(&classes[class].plane.bias)
        });
        file.matrix("classifier.planes".into(), planes.view());
        let exemplars: Vec<&Compact> = classes.iter().flat_map(|class| class.exemplars.iter()).collect();
        file.bytes(
            "classifier.exemplars".into(),
            Array2::from_shape_fn((exemplars.len(), dimensions), |(row, column)| exemplars[row].values()[column])
                .view(),
        );
        file.finish()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let file = Reader::unchecked(bytes)?;
        let checksum = file.verify()?;
        let stamp: Stamp = file.header()?;
        if stamp.format != FORMAT || stamp.version != VERSION {
            return Err(Error::Invalid(format!(
                "it is {:?} version {}, and this program reads {FORMAT:?} version {VERSION}; a newer tablesight may read it",
                stamp.format, stamp.version
            )));
        }
        let header: Header = file.header()?;
        let describer = Describer::read(header.settings, &file)?;
        let planes = file.shaped("classifier.planes", Some(header.classes.len()), Some(describer.dimensions() + 1))?;
        let exemplars = file.bytes("classifier.exemplars")?;
        if exemplars.dim()
            != (header.classes.iter().map(|class| usize::from(class.exemplars)).sum(), describer.dimensions())
        {
            return Err(Error::Invalid("its exemplars do not match its classes".into()));
        }
        let mut exemplars = exemplars.rows().into_iter().map(|row| Compact::from_values(row.to_vec()));
        let classes = header.classes.into_iter().zip(planes.rows()).map(|(class, plane)| {
            let mut weights = plane.to_vec();
            let bias = weights.pop().unwrap_or(0.0);
            Class {
                label: class.label,
                hidden: class.hidden,
                taught: class.taught,
                plane: Hyperplane { weights, bias },
                exemplars: Arc::new(exemplars.by_ref().take(class.exemplars.into()).collect()),
            }
        });
        Ok(Self {
            describer: Arc::new(describer),
            classifier: Classifier::new(classes.collect(), header.calibration),
            id: format!("{checksum:08x}"),
        })
    }
}
