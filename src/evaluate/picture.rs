//! A confusion matrix as a picture.

use std::collections::BTreeSet;

use super::Confusion;
use crate::draw::{GLYPH, write};
use crate::image::{Image, Region, Rgb};
use crate::model::Label;

const MAX_NAME: usize = 24;
const MARGIN: usize = 8;
const PAPER: Rgb = [255; 3];

impl Confusion {
    /// A row for each true label and a column for each answer. A cell's shade is its share of the
    /// row: blue on the diagonal, and red off it.
    pub fn picture(&self) -> Image<Rgb> {
        let labels: Vec<&Label> = self
            .0
            .iter()
            .flat_map(|(truth, answers)| answers.keys().chain([truth]))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let cell = if labels.len() <= 25 { 4 * GLYPH.0 + 2 } else { GLYPH.1 + 1 };
        let longest = labels.iter().map(|label| label.as_str().chars().count()).max().unwrap_or(0).clamp(10, MAX_NAME);
        let names = longest * GLYPH.0 + 2 * MARGIN;
        let side = names + cell * labels.len() + MARGIN;

        let mut strip = Image::filled(names, side, PAPER);
        for (index, label) in labels.iter().enumerate() {
            write(
                &mut strip,
                &format!("{label:>longest$.longest$}"),
                (MARGIN, names + index * cell + (cell - GLYPH.1) / 2),
                [0; 3],
                PAPER,
            );
        }
        // The same names, turned, head the columns.
        let mut picture = Image::from_fn(side, side, |x, y| match (x < names, y < names) {
            (true, _) => strip[(x, y)],
            (false, true) if x + MARGIN < side => strip[(y, x + cell - 1 - 2 * ((x - names) % cell))],
            _ => PAPER,
        });
        write(&mut picture, "rows: truth", (MARGIN, MARGIN), [110; 3], PAPER);

        for (row, column) in ndarray::indices((labels.len(), labels.len())) {
            let share = self.0.get(labels[row]).map_or(0.0, |answers| {
                answers.get(labels[column]).map_or(0, |count| *count) as f32 / answers.values().sum::<usize>() as f32
            });
            let full = if row == column { [20.0, 80.0, 160.0] } else { [200.0, 30.0, 30.0] };
            let (color, x, y) = (
                full.map(|full: f32| (245.0 + (full - 245.0) * share.sqrt()) as u8),
                names + column * cell,
                names + row * cell,
            );
            Region { x, y, width: cell - 1, height: cell - 1 }.pixels().for_each(|pixel| picture[pixel] = color);
            let text = format!("{:.0}", 100.0 * share);
            if cell > 4 * GLYPH.0 && text != "0" {
                write(
                    &mut picture,
                    &text,
                    (x + (cell - text.len() * GLYPH.0) / 2, y + (cell - GLYPH.1) / 2),
                    if share > 0.4 { PAPER } else { [0; 3] },
                    color,
                );
            }
        }
        picture
    }
}
