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

#[derive(Clone, Default)]
pub(super) struct Group {
    label: u32,
    cells: Vec<(usize, usize)>,
}

pub(super) struct Groups<'a> {
    odds: &'a Odds,
    labels: Image<u32>,
    pub groups: Vec<Group>,
}

fn probability(odds: f32) -> f32 {
    (1.0 + (-odds).exp()).recip()
}

impl<'a> Groups<'a> {
    pub fn new(odds: &'a Odds) -> Self {
        let (width, height) = odds.object.size();
        let mut this = Self { odds, labels: Image::filled(width, height, 0), groups: vec![Group::default()] };
        let marked: Vec<(usize, usize)> = (0..height)
            .flat_map(|y| {
                odds.object.row(y).iter().enumerate().filter(|(_, odds)| **odds > 0.0).map(move |(x, _)| (x, y))
            })
            .collect();
        for limit in CORE_CONTACTS {
            let is_clear = |cell| odds.object[cell] > 0.0 && odds.contact[cell] < limit;
            this.grow(&marked, is_clear);
            this.seed(&marked, is_clear);
        }
        this.grow(&marked, |cell| odds.object[cell] > 0.0);
        this.merge(this.borders(&marked));
        // Something thin beside another object has no core, and may not have been reached.
        this.seed(&marked, |cell| odds.object[cell] > 0.0);

        let mut groups = std::mem::take(&mut this.groups);
        groups.retain(|group| group.cells.len() >= MIN_OBJECT && this.mean(group, &odds.object) >= MIN_CONFIDENCE);
        groups.sort_by_key(|group| std::cmp::Reverse(group.cells.len()));
        groups.truncate(MAX_OBJECTS);
        groups.sort_by_key(|group| group.label);
        Self { groups, ..this }
    }

    /// Makes a group of each large enough piece of unlabelled cells that satisfy `inside`.
    fn seed(&mut self, marked: &[(usize, usize)], inside: impl Fn((usize, usize)) -> bool) {
        for &start in marked {
            if self.labels[start] != 0 || !inside(start) {
                continue;
            }
            let (label, mut cells, mut done) = (self.groups.len() as u32, vec![start], 0);
            self.labels[start] = label;
            while let Some(&cell) = cells.get(done) {
                done += 1;
                for next in self.labels.neighbours(cell) {
                    if self.labels[next] == 0 && inside(next) {
                        self.labels[next] = label;
                        cells.push(next);
                    }
                }
            }
            if cells.len() >= MIN_CORE {
                self.groups.push(Group { label, cells });
            } else {
                cells.into_iter().for_each(|cell| self.labels[cell] = 0);
            }
        }
    }

    /// Gives each unlabelled cell that satisfies `inside` to the nearest group that can reach it.
    fn grow(&mut self, marked: &[(usize, usize)], inside: impl Fn((usize, usize)) -> bool) {
        if self.groups.len() == 1 {
            return;
        }
        let loose = marked.iter().filter(|&&cell| self.labels[cell] == 0);
        let mut front: VecDeque<_> =
            loose.flat_map(|&cell| self.labels.neighbours(cell)).filter(|&cell| self.labels[cell] != 0).collect();
        while let Some(cell) = front.pop_front() {
            for next in self.labels.neighbours(cell) {
                if self.labels[next] == 0 && inside(next) {
                    self.labels[next] = self.labels[cell];
                    self.groups[self.labels[cell] as usize].cells.push(next);
                    front.push_back(next);
                }
            }
        }
    }

    /// For each pair of groups that touch, the length of their border and its summed probability of contact.
    fn borders(&self, marked: &[(usize, usize)]) -> BTreeMap<(u32, u32), (f32, f32)> {
        let mut borders = BTreeMap::new();
        for &(x, y) in marked {
            for next in [((x + 1).min(self.labels.width() - 1), y), (x, (y + 1).min(self.labels.height() - 1))] {
                let (own, other) = (self.labels[(x, y)], self.labels[next]);
                if own != other && own.min(other) != 0 {
                    let (length, contact) = borders.entry((own.min(other), own.max(other))).or_insert((0.0, 0.0));
                    *length += 1.0;
                    *contact += probability(self.odds.contact[(x, y)].max(self.odds.contact[next]));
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
            cells.iter().for_each(|&cell| self.labels[cell] = kept);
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
        let sample = group.cells.iter().step_by((group.cells.len() / 200) | 1);
        sample.clone().map(|&cell| probability(odds[cell])).sum::<f32>() / sample.count() as f32
    }

    /// The probability that a group is an arm.
    pub fn arm(&self, group: &Group) -> f32 {
        self.mean(group, &self.odds.arm)
    }

    /// A group's pixels, `step` to a cell. Along its rim the odds are interpolated, which places the
    /// outline to within a pixel.
    pub fn mask(&self, group: &Group, step: usize) -> Option<Mask> {
        let cells = Region::enclosing(group.cells.iter().copied())?.grown(1, self.labels.size());
        let (left, top, labels) = (cells.x * step, cells.y * step, &self.labels);
        let mut inside = Image::filled(cells.width * step, cells.height * step, false);
        let centre = |pixel: usize| (pixel as f32 + 0.5) / step as f32 - 0.5;
        for y in cells.rows() {
            let [above, row, below] = [y.saturating_sub(1), y, (y + 1).min(labels.height() - 1)].map(|y| labels.row(y));
            let around = |x: usize| [above[x], below[x], row[x.saturating_sub(1)], row[(x + 1).min(row.len() - 1)]];
            let first = y * step - top;
            let mut x = cells.x;
            for run in row[cells.columns()].chunk_by(|a, b| a == b) {
                let columns = x..x + run.len();
                x = columns.end;
                if run[0] == group.label {
                    (first..first + step).for_each(|v| {
                        inside.row_mut(v)[columns.start * step - left..columns.end * step - left].fill(true)
                    });
                }
                // A free cell between two groups goes to the first, so that masks never overlap.
                let is_rim = |&x: &usize| match run[0] {
                    0 => {
                        around(x).contains(&group.label)
                            && around(x).iter().all(|other| !(1..group.label).contains(other))
                    }
                    label => label == group.label && around(x).contains(&0),
                };
                for (u, v) in columns
                    .filter(is_rim)
                    .flat_map(|x| Region { x: x * step, y: y * step, width: step, height: step }.pixels())
                {
                    inside[(u - left, v - top)] = self.odds.object.interpolate(centre(u), centre(v)) > 0.0;
                }
            }
        }
        Mask::from_image(left, top, &inside)
    }
}
