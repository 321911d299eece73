//! The first layer: a kernel descriptor for each patch of pixels (equation 4 of the paper).
//!
//! A component of the joint kernel is an attribute component times a position component across and
//! one down. So each pixel's attribute is projected by a table, and then pooled by two short filters.

use ndarray::{Array2, s};

use super::attribute::{AttributeKernel, Pixels};
use super::basis::{Components, GRID, kernel, kronecker, line, used};
use super::{Kind, Settings, selection};
use crate::simd::{self, Finish, LANES, Lanes, Packed, Panels, Rows, Target};
use crate::weights::{self, rounded};

/// Descriptors on a grid, with the weight of each.
#[derive(Default)]
pub(super) struct Map {
    pub columns: usize,
    pub rows: usize,
    /// Each descriptor is followed by its squared length.
    pub values: Vec<f32>,
    pub weights: Vec<f32>,
}

impl Map {
    pub fn reshape(&mut self, columns: usize, rows: usize, dimensions: usize) {
        (self.columns, self.rows) = (columns, rows);
        self.values.resize(columns * rows * (dimensions + 1), 0.0);
        self.weights.resize(columns * rows, 0.0);
    }

    /// The values of one descriptor, its squared length included.
    pub fn width(&self) -> usize {
        self.values.len() / self.weights.len()
    }

    pub fn descriptors(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.width()).map(|row| &row[..row.len() - 1])
    }

    pub fn update_lengths(&mut self) {
        let width = self.width();
        for row in self.values.chunks_exact_mut(width) {
            row[width - 1] = simd::dot(&row[..width - 1], &row[..width - 1]);
        }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    projected: Vec<Lanes>,
    across: Vec<Lanes>,
    pooled: Vec<Lanes>,
    sums: Vec<[f32; 2]>,
    scales: Vec<f32>,
}

/// Sixteen attribute components, and the descriptor's dimensions that use them.
#[derive(Clone)]
struct Group {
    filters: usize,
    /// A dimension, and its attribute lane and filters across and down.
    outputs: Vec<(usize, [usize; 3])>,
}

#[derive(Clone)]
pub(super) struct PatchLayer {
    /// Each code's factor in each attribute component.
    pub table: Array2<f32>,
    /// A row for each position component: its value at each pixel along a patch's side.
    pub filters: Array2<f32>,
    /// Each dimension's attribute component and its filters across and down.
    pub selection: Vec<[usize; 3]>,
    stride: usize,
    epsilon: f32,
    packed: Packed,
    groups: Vec<Group>,
}

impl PatchLayer {
    pub fn new(kind: Kind, settings: &Settings) -> Self {
        let (values, table) = AttributeKernel::of(kind).components(settings.pixel_dimensions);
        let position = Components::of(line(GRID).view(), settings.pixel_gamma);
        let filters =
            position.vectors.t().dot(&kernel(line(GRID).view(), line(settings.patch).view(), settings.pixel_gamma));
        let selection: Vec<_> = kronecker([&values, &position.values, &position.values])
            .into_iter()
            .take(settings.patch_dimensions)
            .map(|(_, indices)| indices)
            .collect();
        // Scaled so that descriptors have about unit length, whatever the patch's size.
        let filters = filters.mapv(|value| rounded(value / (settings.patch as f32).sqrt()));
        Self::assemble(kind, settings, table.slice(s![.., ..used(&selection, 0)]).mapv(rounded), filters, selection)
    }

    fn assemble(
        kind: Kind,
        settings: &Settings,
        table: Array2<f32>,
        filters: Array2<f32>,
        selection: Vec<[usize; 3]>,
    ) -> Self {
        let mut groups = vec![Group { filters: 1, outputs: Vec::new() }; table.ncols().div_ceil(LANES)];
        for (dimension, &[component, across, down]) in selection.iter().enumerate() {
            let group = &mut groups[component / LANES];
            group.filters = group.filters.max(across.max(down) + 1);
            group.outputs.push((dimension, [component % LANES, across, down]));
        }
        let (packed, filters) = (Packed::new(table.view(), &[]), filters.as_standard_layout().into_owned());
        Self {
            table,
            filters,
            selection,
            stride: settings.stride,
            epsilon: AttributeKernel::of(kind).epsilon,
            packed,
            groups,
        }
    }

    pub fn write(&self, name: &str, file: &mut weights::Writer) {
        file.matrix(format!("{name}.table"), self.table.view());
        file.matrix(format!("{name}.filters"), self.filters.view());
        selection::write(&self.selection, name, file);
    }

    pub fn read(kind: Kind, settings: &Settings, name: &str, file: &weights::Reader) -> Result<Self, weights::Error> {
        let table = file.shaped(&format!("{name}.table"), Some(256 * AttributeKernel::of(kind).factors), None)?;
        let filters = file.shaped(&format!("{name}.filters"), Some(GRID), Some(settings.patch))?;
        let selection = selection::read(name, table.ncols(), file)?;
        Ok(Self::assemble(kind, settings, table, filters, selection))
    }

    pub fn apply(&self, pixels: &Pixels, buffers: &mut Buffers, map: &mut Map) {
        let ((width, height), patch, stride) = (pixels.weights.size(), self.filters.ncols(), self.stride);
        let (columns, rows) = ((width - patch) / stride + 1, (height - patch) / stride + 1);
        map.reshape(columns, rows, self.selection.len());
        self.weigh(pixels, buffers, map);
        let Buffers { projected, across, pooled, scales, .. } = buffers;
        projected.resize(width * height, [0.0; LANES]);
        across.resize(GRID * height, [0.0; LANES]);
        pooled.resize(GRID * GRID * rows, [0.0; LANES]);

        let tables = self.packed.panels().data.chunks_exact(self.table.nrows());
        for (group, table) in self.groups.iter().zip(tables) {
            project(pixels, table.as_chunks().0, projected);
            let filters =
                Rows::dense(&self.filters.as_slice().expect("the layout is standard")[..group.filters * patch], patch);
            for column in 0..columns {
                let strip = Panels { data: &projected[column * stride..], count: height, stride: width, bias: &[] };
                simd::product(filters, strip, Finish::Linear, Target::rows(across, height));
                for filter in 0..group.filters {
                    let patches = Panels { data: &across[filter * height..], count: rows, stride, bias: &[] };
                    simd::product(
                        filters,
                        patches,
                        Finish::Linear,
                        Target::rows(&mut pooled[filter * GRID * rows..], rows),
                    );
                }
                for row in 0..rows {
                    let index = row * columns + column;
                    let descriptor = &mut map.values[index * (self.selection.len() + 1)..];
                    for &(dimension, [lane, across, down]) in &group.outputs {
                        descriptor[dimension] = pooled[(across * GRID + down) * rows + row][lane] * scales[index];
                    }
                }
            }
        }
        map.update_lengths();
    }

    /// Each patch's mean weight, and the factor that normalises its pixels' weights.
    fn weigh(&self, pixels: &Pixels, buffers: &mut Buffers, map: &mut Map) {
        let patch = self.filters.ncols();
        buffers.scales.clear();
        for row in 0..map.rows {
            buffers.sums.clear();
            buffers.sums.resize(pixels.weights.width(), [0.0; 2]);
            for y in row * self.stride..row * self.stride + patch {
                buffers
                    .sums
                    .iter_mut()
                    .zip(pixels.weights.row(y))
                    .for_each(|(sums, weight)| *sums = [sums[0] + weight, sums[1] + weight * weight]);
            }
            for (column, window) in buffers.sums.windows(patch).step_by(self.stride).enumerate() {
                let [sum, squares] =
                    window.iter().fold([0.0; 2], |total, sums| [total[0] + sums[0], total[1] + sums[1]]);
                map.weights[row * map.columns + column] = sum / (patch * patch) as f32;
                buffers.scales.push((squares + self.epsilon).sqrt().recip());
            }
        }
    }
}

/// Each pixel's weight times its attribute's components.
fn project(pixels: &Pixels, tables: &[[Lanes; 256]], projected: &mut [Lanes]) {
    simd::vectorized(
        #[inline(always)]
        || {
            for ((lanes, &code), &weight) in projected.iter_mut().zip(&pixels.codes[0]).zip(pixels.weights.pixels()) {
                let factors = tables[0][usize::from(code)];
                *lanes = std::array::from_fn(|lane| factors[lane] * weight);
            }
            for (table, codes) in tables.iter().zip(&pixels.codes).skip(1) {
                for (lanes, &code) in projected.iter_mut().zip(codes) {
                    let (before, factors) = (*lanes, table[usize::from(code)]);
                    *lanes = std::array::from_fn(|lane| before[lane] * factors[lane]);
                }
            }
        },
    );
}
