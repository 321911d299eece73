//! Keeps a long run's words and features on disk, so that it can be resumed.
//!
//! A run's folder is named by a hash of its data, its options and the program's version. A file that
//! is missing or damaged is simply computed again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use ndarray::Array2;
use rayon::prelude::*;

use super::protocol::Split;
use crate::compact::Compact;
use crate::dataset::Sample;
use crate::describe::Describer;
use crate::files::{self, FileError, InFile};
use crate::model::{Classifier, Model};
use crate::train::{self, Options, Progress};
use crate::weights::{Reader, Writer};

/// Samples in one file of features.
const SHARD: usize = 1000;

/// Without a folder, nothing is kept.
pub(super) struct Cache(Option<PathBuf>);

impl Cache {
    pub fn open(root: Option<&Path>, split: &Split, options: &Options) -> Result<Self, FileError> {
        let Some(root) = root else { return Ok(Self(None)) };
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), format!("{options:?}"), split.training.len()).hash(&mut hasher);
        split.training.iter().chain(&split.testing).for_each(|sample| sample.fingerprint(&mut hasher));
        let folder = root.join(format!("{:016x}", hasher.finish()));
        std::fs::create_dir_all(&folder).in_file(&folder)?;
        Ok(Self(Some(folder)))
    }

    fn get<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&[u8]) -> Option<T>,
        encode: impl FnOnce(&T) -> Vec<u8>,
        compute: impl FnOnce() -> Result<T, FileError>,
    ) -> Result<T, FileError> {
        let Some(path) = self.0.as_ref().map(|folder| folder.join(name)) else { return compute() };
        if let Some(kept) = std::fs::read(&path).ok().and_then(|bytes| decode(&bytes)) {
            return Ok(kept);
        }
        let value = compute()?;
        files::write_atomically(&path, &encode(&value))?;
        Ok(value)
    }

    pub fn describer(&self, learn: impl FnOnce() -> Result<Describer, FileError>) -> Result<Model, FileError> {
        let without_classes = || Ok(Model::new(learn()?, Classifier::new(Vec::new(), Default::default())));
        self.get("words.model", |bytes| Model::from_bytes(bytes).ok(), Model::to_bytes, without_classes)
    }

    /// For each sample, as many vectors as `counts` says.
    pub fn vectors(
        &self,
        name: &str,
        samples: &[Sample],
        counts: &[usize],
        words: &Model,
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<Compact>>, FileError> {
        progress.begin(&format!("describing {name} views"), samples.len().div_ceil(SHARD));
        let mut all = Vec::new();
        for (shard, (samples, counts)) in samples.chunks(SHARD).zip(counts.chunks(SHARD)).enumerate() {
            let decode = |bytes: &[u8]| {
                let file = Reader::unchecked(bytes).ok().filter(|file| file.verify().is_ok())?;
                let matrix =
                    file.bytes("vectors").ok().filter(|matrix| matrix.nrows() == counts.iter().sum::<usize>())?;
                let mut rows = matrix.rows().into_iter().map(|row| Compact::from_values(row.to_vec()));
                Some(counts.iter().map(|&count| rows.by_ref().take(count).collect()).collect())
            };
            let encode = |vectors: &Vec<Vec<Compact>>| {
                let (rows, mut file): (Vec<&[i8]>, _) =
                    (vectors.iter().flatten().map(Compact::values).collect(), Writer::default());
                file.bytes(
                    "vectors".into(),
                    Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat())
                        .expect("vectors have one length")
                        .view(),
                );
                file.finish()
            };
            let vectors = |(index, (sample, &count))| {
                train::vectors_of(sample, &words.describer, count, (shard * SHARD + index) as u64)
            };
            let compute = || samples.par_iter().zip(counts).enumerate().map(vectors).collect();
            all.extend(self.get(&format!("{}-{name}-{shard}.features", words.id), decode, encode, compute)?);
            progress.step();
        }
        Ok(all)
    }
}
