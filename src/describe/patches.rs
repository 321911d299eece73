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
    sums: [Vec<f32>; 2],
    scales: Vec<f32>,
}

/// Sixteen attribute components, and the descriptor's dimensions that use them.
#[derive(Clone)]
struct Group {
    filters: usize,
    /// A dimension, and its place among a patch's values by filter across, filter down and lane.
    outputs: Vec<(usize, usize)>,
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
        for &[component, across, down] in &selection {
            let group = &mut groups[component / LANES];
            group.filters = group.filters.max(across.max(down) + 1);
        }
        for (dimension, &[component, across, down]) in selection.iter().enumerate() {
            let group = &mut groups[component / LANES];
            group.outputs.push((dimension, (across * group.filters + down) * LANES + component % LANES));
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
        projected.resize(width, [0.0; LANES]);
        across.resize(columns * GRID * height, [0.0; LANES]);
        pooled.resize(columns * GRID * GRID, [0.0; LANES]);
        let tables = self.packed.panels().data.chunks_exact(self.table.nrows());
        for (group, table) in self.groups.iter().zip(tables).filter(|(group, _)| !group.outputs.is_empty()) {
            let count = group.filters;
            let filters =
                Rows::dense(&self.filters.as_slice().expect("the layout is standard")[..count * patch], patch);
            for y in 0..height {
                project(pixels, y, table.as_chunks().0, projected);
                let target = Target { data: &mut across[y..], row_stride: height, panel_stride: count * height };
                simd::product(filters, Panels::new(projected, columns, stride), Finish::Linear, target);
            }
            let descriptors = map.values.chunks_exact_mut(columns * (self.selection.len() + 1));
            for (row, (descriptors, scales)) in descriptors.zip(scales.chunks_exact(columns)).enumerate() {
                let strips = Panels::new(&across[row * stride..], columns * count, height);
                simd::product(filters, strips, Finish::Linear, Target::panels(pooled, count));
                let patches =
                    descriptors.chunks_exact_mut(self.selection.len() + 1).zip(pooled.chunks_exact(count * count));
                for ((descriptor, pooled), &scale) in patches.zip(scales) {
                    let pooled = pooled.as_flattened();
                    group.outputs.iter().for_each(|&(dimension, place)| descriptor[dimension] = pooled[place] * scale);
                }
            }
        }
        map.update_lengths();
    }

    /// Each patch's mean weight, and the factor that normalises its pixels' weights.
    fn weigh(&self, pixels: &Pixels, buffers: &mut Buffers, map: &mut Map) {
        let (patch, [sums, squares]) = (self.filters.ncols(), &mut buffers.sums);
        buffers.scales.clear();
        for (row, weights) in map.weights.chunks_exact_mut(map.columns).enumerate() {
            for columns in [&mut *sums, squares] {
                columns.clear();
                columns.resize(pixels.weights.width(), 0.0);
            }
            for y in row * self.stride..row * self.stride + patch {
                for ((sum, square), weight) in sums.iter_mut().zip(&mut *squares).zip(pixels.weights.row(y)) {
                    (*sum, *square) = (*sum + weight, *square + weight * weight);
                }
            }
            for (column, weight) in weights.iter_mut().enumerate() {
                let total = |columns: &[f32]| columns[column * self.stride..][..patch].iter().sum::<f32>();
                *weight = total(sums) / (patch * patch) as f32;
                buffers.scales.push((total(squares) + self.epsilon).sqrt().recip());
            }
        }
    }

    /// The same layer with only some of its dimensions.
    pub fn with_dimensions(&self, kind: Kind, settings: &Settings, dimensions: &[usize]) -> Self {
        let selection: Vec<_> = dimensions.iter().map(|&dimension| self.selection[dimension]).collect();
        let table = self.table.slice(s![.., ..used(&selection, 0)]).to_owned();
        Self::assemble(kind, settings, table, self.filters.clone(), selection)
    }
}

/// Along row `y`, each pixel's weight times its attribute's components.
fn project(pixels: &Pixels, y: usize, tables: &[[Lanes; 256]], projected: &mut [Lanes]) {
    let (weights, first) = (pixels.weights.row(y), y * projected.len());
    simd::vectorized(
        #[inline(always)]
        || {
            for ((lanes, &code), &weight) in projected.iter_mut().zip(&pixels.codes[0][first..]).zip(weights) {
                let factors = tables[0][usize::from(code)];
                *lanes = std::array::from_fn(|lane| factors[lane] * weight);
            }
            for (table, codes) in tables.iter().zip(&pixels.codes).skip(1) {
                for (lanes, &code) in projected.iter_mut().zip(&codes[first..]) {
                    let (before, factors) = (*lanes, table[usize::from(code)]);
                    *lanes = std::array::from_fn(|lane| before[lane] * factors[lane]);
                }
            }
        },
    );
}
