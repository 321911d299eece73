//! The container of everything that is learned: named arrays and a JSON header, in a safetensors
//! file with a checksum.

use std::collections::{BTreeMap, HashMap};

use half::f16;
use ndarray::{Array2, ArrayView2};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

const HEADER: &str = "header";
const CHECKSUM: &str = "checksum";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a tablesight model, or a truncated one ({0})")]
    Container(#[from] safetensors::SafeTensorError),
    #[error("the model is damaged: its checksum does not match")]
    Checksum,
    #[error("not a valid tablesight model: {0}")]
    Invalid(String),
}

fn checksum<'a>(arrays: impl Iterator<Item = (&'a str, &'a [usize], &'a [u8])>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for (name, shape, bytes) in arrays.filter(|(name, ..)| *name != CHECKSUM) {
        hasher.update(name.as_bytes());
        shape.iter().for_each(|&side| hasher.update(&(side as u64).to_le_bytes()));
        hasher.update(bytes);
    }
    hasher.finalize()
}

/// Collects arrays for a file.
#[derive(Default)]
pub struct Writer(BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>);

impl Writer {
    pub fn header(&mut self, header: &impl serde::Serialize) {
        let json = serde_json::to_vec(header).expect("a header is plain data");
        self.0.insert(HEADER.into(), (Dtype::U8, vec![json.len()], json));
    }

    /// Stores a matrix at half precision; see [`rounded`].
    pub fn matrix(&mut self, name: String, matrix: ArrayView2<f32>) {
        let bytes = matrix.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect();
        self.0.insert(name, (Dtype::F16, matrix.shape().to_vec(), bytes));
    }

    pub fn bytes(&mut self, name: String, matrix: ArrayView2<i8>) {
        self.0.insert(
            name,
            (Dtype::I8, matrix.shape().to_vec(), matrix.iter().map(|value| value.cast_unsigned()).collect()),
        );
    }

    pub fn finish(mut self) -> Vec<u8> {
        let sum = checksum(self.0.iter().map(|(name, (_, shape, bytes))| (&name[..], &shape[..], &bytes[..])));
        self.0.insert(CHECKSUM.into(), (Dtype::U32, vec![1], sum.to_le_bytes().into()));
        let views = self.0.iter().map(|(name, (kind, shape, bytes))| {
            (name, TensorView::new(*kind, shape.clone(), bytes).expect("an array fills its shape"))
        });
        safetensors::serialize(views, None::<HashMap<_, _>>).expect("arrays serialise into memory")
    }
}

/// A value as it will be after a trip through a file, so that a model behaves the same before and after.
pub fn rounded(value: f32) -> f32 {
    f16::from_f32(value).to_f32()
}

pub struct Reader<'a>(SafeTensors<'a>);

impl<'a> Reader<'a> {
    /// Opens a file of arrays without looking for a checksum.
    pub fn unchecked(bytes: &'a [u8]) -> Result<Self, Error> {
        Ok(Self(SafeTensors::deserialize(bytes)?))
    }

    /// The checksum, once it is found to match the content.
    pub fn verify(&self) -> Result<u32, Error> {
        let arrays: BTreeMap<_, _> = self.0.iter().collect();
        let sum = checksum(arrays.iter().map(|(name, view)| (*name, view.shape(), view.data())));
        if self.0.tensor(CHECKSUM)?.data() == sum.to_le_bytes() { Ok(sum) } else { Err(Error::Checksum) }
    }

    pub fn header<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(self.0.tensor(HEADER)?.data()).map_err(|cause| Error::Invalid(cause.to_string()))
    }

    fn array<T>(
        &self,
        name: &str,
        kind: Dtype,
        decode: impl FnOnce(&[u8]) -> Option<Vec<T>>,
    ) -> Result<Array2<T>, Error> {
        let view = self.0.tensor(name)?;
        let array = match *view.shape() {
            [rows, columns] if view.dtype() == kind => {
                decode(view.data()).and_then(|values| Array2::from_shape_vec((rows, columns), values).ok())
            }
            _ => None,
        };
        array.ok_or_else(|| Error::Invalid(format!("`{name}` is not a matrix of finite {kind} values")))
    }

    pub fn matrix(&self, name: &str) -> Result<Array2<f32>, Error> {
        self.array(name, Dtype::F16, |bytes| {
            let values: Vec<f32> = bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32()).collect();
            values.iter().all(|value| value.is_finite()).then_some(values)
        })
    }

    /// A matrix with these sides where they are given. No other side is empty.
    pub fn shaped(&self, name: &str, rows: Option<usize>, columns: Option<usize>) -> Result<Array2<f32>, Error> {
        let matrix = self.matrix(name)?;
        let fits = (rows == Some(0) || !matrix.is_empty())
            && matrix.dim() == (rows.unwrap_or(matrix.nrows()), columns.unwrap_or(matrix.ncols()));
        if fits { Ok(matrix) } else { Err(Error::Invalid(format!("`{name}` has the wrong shape"))) }
    }

    pub fn bytes(&self, name: &str) -> Result<Array2<i8>, Error> {
        self.array(name, Dtype::I8, |bytes| Some(bytemuck::cast_slice(bytes).to_vec()))
    }
}
