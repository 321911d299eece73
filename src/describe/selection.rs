//! How a layer's choice of Kronecker components is stored.

use ndarray::Array2;

use super::basis::GRID;
use crate::weights::{Error, Reader, Writer};

/// A row for each dimension: the feature component as two seven-bit digits, then the position
/// components across and down.
pub(super) fn write(selection: &[[usize; 3]], name: &str, file: &mut Writer) {
    let rows: Vec<[i8; 4]> = selection
        .iter()
        .map(|&[component, across, down]| [component >> 7, component & 127, across, down].map(|digit| digit as i8))
        .collect();
    file.bytes(format!("{name}.selection"), Array2::from(rows).view());
}

pub(super) fn read(name: &str, components: usize, file: &Reader) -> Result<Vec<[usize; 3]>, Error> {
    let digits = file.bytes(&format!("{name}.selection"))?.mapv(|digit| usize::from(digit.cast_unsigned()));
    let parse = |row: ndarray::ArrayView1<usize>| match *row.as_slice()? {
        [high, low, across, down] if high << 7 | low < components && across.max(down) < GRID => {
            Some([high << 7 | low, across, down])
        }
        _ => None,
    };
    let selection: Option<Vec<_>> = digits.rows().into_iter().map(parse).collect();
    selection
        .filter(|selection| !selection.is_empty())
        .ok_or_else(|| Error::Invalid(format!("`{name}.selection` names components that do not exist")))
}
