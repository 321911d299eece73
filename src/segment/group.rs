//! Groups the cells that the network marked into objects.
//!
//! Cells clear of any contact form cores, which grow over the remaining marked cells. Neighbouring
//! groups then merge unless the contact along their whole border is strong, so neither a gap in a
//! real border nor a speck of a false one decides anything.

use std::collections::{BTreeMap, VecDeque};

use super::network::Odds;
use crate::image::{Image, Mask, Region};

/// Log-odds of contact below which a cell is part of a core. The strict cores, which do not leak
/// through a faint border, come first; the lenient ones then catch what is too narrow for them.
const CORE_CONTACTS: [f32; 2] = [-2.8, -0.8];

/// The fewest cells of a core, and of an object.
const MIN_CORE: usize = 8;
const MIN_OBJECT: usize = 30;

/// Groups whose border has a lower mean probability of contact are one object.
const MERGE_BELOW: f32 = 0.5;

/// That bar rises by this many cells over the size of the smaller group: a handle or a sliver needs
/// a clearer border to count as an object.
const SCRAP: f32 = 80.0;

/// The least mean probability of an object's cells.
const MIN_CONFIDENCE: f32 = 0.8;

/// The most objects in a frame; the largest are kept.
pub const MAX_OBJECTS: usize = 256;

/// A cell's index in a picture with a border of one cell, so that each has four neighbours.
type Cell = u32;

#[derive(Clone, Default)]
pub(super) struct Group {
    label: u32,
    cells: Vec<Cell>,
}

pub(super) struct Groups<'a> {
    odds: &'a Odds,
    /// With the border.
    labels: Image<u32>,
    /// Of each cell that is marked and has no label yet: 1, and 1 more for each kind of core that it may be in.
    ranks: Vec<u8>,
    pub groups: Vec<Group>,
    /// Whether some were left out.
    pub too_many: bool,
}

fn probability(odds: f32) -> f32 {
    (1.0 + (-odds).exp()).recip()
}

impl<'a> Groups<'a> {
    pub fn new(odds: &'a Odds) -> Self {
        let (width, height) = odds.object.size();
        let mut ranks = vec![0; (width + 2) * (height + 2)];
        for (y, ranks) in ranks.chunks_exact_mut(width + 2).skip(1).take(height).enumerate() {
            for ((rank, &object), &contact) in ranks[1..].iter_mut().zip(odds.object.row(y)).zip(odds.contact.row(y)) {
                let cores = u8::from(contact < CORE_CONTACTS[0]) + u8::from(contact < CORE_CONTACTS[1]);
                *rank = u8::from(object > 0.0) * (1 + cores);
            }
        }
        let mut marked: Vec<Cell> = Vec::new();
        for (first, ranks) in (0..).step_by(16).zip(ranks.chunks(16)).filter(|(_, ranks)| *ranks != [0; 16]) {
            marked.extend((first..).zip(ranks).filter(|(_, rank)| **rank > 0).map(|(cell, _)| cell));
        }
        let labels = Image::filled(width + 2, height + 2, 0);
        let (mut this, mut loose) =
            (Self { odds, labels, ranks, groups: vec![Group::default()], too_many: false }, marked.clone());
        for rank in [3, 2] {
            this.grow(&loose, rank);
            this.seed(&loose, rank);
            loose.retain(|&cell| this.ranks[cell as usize] > 0);
        }
        this.grow(&loose, 1);
        this.merge(this.borders(&marked));
        // Something thin beside another object has no core, and may not have been reached.
        this.seed(&loose, 1);
        let mut groups = std::mem::take(&mut this.groups);
        groups.retain(|group| group.cells.len() >= MIN_OBJECT && this.mean(group, &odds.object) >= MIN_CONFIDENCE);
        groups.sort_by_key(|group| std::cmp::Reverse(group.cells.len()));
        let too_many = groups.len() > MAX_OBJECTS;
        groups.truncate(MAX_OBJECTS);
        groups.sort_by_key(|group| group.label);
        Self { groups, too_many, ..this }
    }

    fn neighbours(&self, cell: Cell) -> [Cell; 4] {
        let width = self.labels.width() as Cell;
        [cell - 1, cell + 1, cell - width, cell + width]
    }

    /// A cell's x and y, without the border.
    fn place(&self, cell: Cell) -> (usize, usize) {
        let width = self.labels.width() as Cell;
        ((cell % width - 1) as usize, (cell / width - 1) as usize)
    }

    fn label(&self, cell: Cell) -> u32 {
        self.labels.pixels()[cell as usize]
    }

    /// Labels a cell if it has at least this rank.
    fn claim(&mut self, cell: Cell, rank: u8, label: u32) -> bool {
        let is_free = self.ranks[cell as usize] >= rank;
        if is_free {
            (self.ranks[cell as usize], self.labels.pixels_mut()[cell as usize]) = (0, label);
        }
        is_free
    }

    /// Makes a group of each large enough piece of unlabelled cells with at least this rank.
    fn seed(&mut self, loose: &[Cell], rank: u8) {
        let mut too_few = Vec::new();
        for &start in loose {
            let label = self.groups.len() as u32;
            if !self.claim(start, rank, label) {
                continue;
            }
            let (mut cells, mut done) = (vec![start], 0);
            while let Some(&cell) = cells.get(done) {
                done += 1;
                for next in self.neighbours(cell) {
                    if self.claim(next, rank, label) {
                        cells.push(next);
                    }
                }
            }
            if cells.len() >= MIN_CORE { self.groups.push(Group { label, cells }) } else { too_few.extend(cells) }
        }
        for cell in too_few {
            (self.ranks[cell as usize], self.labels.pixels_mut()[cell as usize]) = (rank, 0);
        }
    }

    /// Gives each unlabelled cell with at least this rank to the nearest group that can reach it.
    fn grow(&mut self, loose: &[Cell], rank: u8) {
        if self.groups.len() == 1 {
            return;
        }
        let beside_loose = loose.iter().flat_map(|&cell| self.neighbours(cell));
        let mut front: VecDeque<Cell> = beside_loose.filter(|&cell| self.label(cell) != 0).collect();
        while let Some(cell) = front.pop_front() {
            let label = self.label(cell);
            for next in self.neighbours(cell) {
                if self.claim(next, rank, label) {
                    self.groups[label as usize].cells.push(next);
                    front.push_back(next);
                }
            }
        }
    }

    /// For each pair of groups that touch, the length of their border and its summed probability of contact.
    fn borders(&self, marked: &[Cell]) -> BTreeMap<(u32, u32), (f32, f32)> {
        let mut borders = BTreeMap::new();
        for &cell in marked {
            let [_, right, _, below] = self.neighbours(cell);
            for next in [right, below] {
                let (own, other) = (self.label(cell), self.label(next));
                if own != other && own.min(other) != 0 {
                    let (length, contact) = borders.entry((own.min(other), own.max(other))).or_insert((0.0, 0.0));
                    *length += 1.0;
                    *contact +=
                        probability(self.odds.contact[self.place(cell)].max(self.odds.contact[self.place(next)]));
                }
            }
        }
        borders
    }

    /// Merges groups across their weakest border, again and again.
    fn merge(&mut self, mut borders: BTreeMap<(u32, u32), (f32, f32)>) {
        for _ in 0..2 * MAX_OBJECTS {
            let bar = |(a, b): (u32, u32)| {
                MERGE_BELOW
                    + SCRAP / self.groups[a as usize].cells.len().min(self.groups[b as usize].cells.len()) as f32
            };
            let weak = borders
                .iter()
                .map(|(&pair, (length, contact))| (pair, contact / length))
                .filter(|&(pair, strength)| strength < bar(pair));
            let Some(((kept, gone), _)) = weak.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let cells = std::mem::take(&mut self.groups[gone as usize].cells);
            cells.iter().for_each(|&cell| self.labels.pixels_mut()[cell as usize] = kept);
            self.groups[kept as usize].cells.extend(cells);
            let inherited: Vec<_> = borders.extract_if(.., |&(a, b), _| a == gone || b == gone).collect();
            for ((a, b), (length, contact)) in inherited {
                let other = a + b - gone;
                if other != kept {
                    let border = borders.entry((kept.min(other), kept.max(other))).or_insert((0.0, 0.0));
                    *border = (border.0 + length, border.1 + contact);
                }
            }
        }
    }

    fn mean(&self, group: &Group, odds: &Image<f32>) -> f32 {
        // An odd step, so that the sample does not follow the order in which cells were reached.
        let sample = group.cells.iter().step_by((group.cells.len() / 100) | 1);
        sample.clone().map(|&cell| probability(odds[self.place(cell)])).sum::<f32>() / sample.count() as f32
    }

    /// The probability that a group is an arm.
    pub fn arm(&self, group: &Group) -> f32 {
        self.mean(group, &self.odds.arm)
    }

    /// A group's pixels, `step` to a cell. Along its rim the odds are interpolated, which places the
    /// outline to within a pixel.
    pub fn mask(&self, group: &Group, step: usize) -> Option<Mask> {
        let size = self.odds.object.size();
        let cells = Region::enclosing(group.cells.iter().map(|&cell| self.place(cell)))?.grown(1, size);
        let mut inside = Image::filled(cells.width * step, cells.height * step, false);
        let centre = |pixel: usize| (pixel as f32 + 0.5) / step as f32 - 0.5;
        for (y, first) in cells.rows().zip((0..).step_by(step)) {
            let [above, row, below] = [y, y + 1, y + 2].map(|y| &self.labels.row(y)[cells.x..][..cells.width + 2]);
            let mut start = 0;
            for run in row[1..=cells.width].chunk_by(|a, b| a == b) {
                let columns = start..start + run.len();
                start = columns.end;
                if run[0] == group.label {
                    (first..first + step)
                        .for_each(|v| inside.row_mut(v)[columns.start * step..columns.end * step].fill(true));
                } else if run[0] != 0 {
                    continue;
                }
                for x in columns {
                    let (around, label) = ([above[x + 1], below[x + 1], row[x], row[x + 2]], run[0]);
                    // A free cell between two groups goes to the first, so that masks never overlap.
                    let is_ours = || {
                        around.contains(&group.label) && !around.iter().any(|other| (1..group.label).contains(other))
                    };
                    if around != [label; 4] && if label == 0 { is_ours() } else { around.contains(&0) } {
                        for v in 0..step {
                            for (u, pixel) in (x * step..).zip(&mut inside.row_mut(first + v)[x * step..][..step]) {
                                *pixel = self.odds.object.interpolate(centre(cells.x * step + u), centre(y * step + v))
                                    > 0.0;
                            }
                        }
                    }
                }
            }
        }
        Mask::from_image(cells.x * step, cells.y * step, &inside)
    }
}
