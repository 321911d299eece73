//! Soft shadows on the table top.

use super::solid::Placed;
use crate::geometry::{Vec2, Vec3};
use crate::image::Image;

const CELL: f32 = 0.005;
const SIDE: usize = 400;

/// How much of a light each part of the table's plane is cut off from.
pub(super) struct Shadows(Image<f32>);

fn to_cells(point: Vec2) -> Vec2 {
    (point / CELL).add_scalar(SIDE as f32 / 2.0)
}

impl Shadows {
    /// The shadows of a distant light in direction `towards`, with edges `softness` metres wide.
    pub fn cast<'a>(casters: impl Iterator<Item = &'a Placed>, towards: Vec3, softness: f32) -> Self {
        let mut map = Image::filled(SIDE, SIDE, 0.0);
        for caster in casters {
            let reach = caster.corners.map(|corner| to_cells((corner - towards * corner.z / towards.z).xy()));
            let [columns, rows] = super::render::span(&reach, (SIDE, SIDE));
            for y in rows {
                for x in columns.clone() {
                    let ground = Vec2::new(x as f32, y as f32).add_scalar(SIDE as f32 / -2.0) * CELL;
                    if caster.hit(ground.push(-0.002), towards).is_some() {
                        map[(x, y)] = 1.0;
                    }
                }
            }
        }
        let radius = (softness / CELL / 2.0).round() as usize;
        Self(blur_and_transpose(&blur_and_transpose(&map, radius), radius))
    }

    pub fn at(&self, point: Vec2) -> f32 {
        let cell = to_cells(point);
        self.0.interpolate(cell.x, cell.y)
    }
}

fn blur_and_transpose(map: &Image<f32>, radius: usize) -> Image<f32> {
    let mut blurred = Image::filled(SIDE, SIDE, 0.0);
    for y in 0..SIDE {
        let (row, mut sum) = (map.row(y), 0.0);
        for x in 0..SIDE {
            sum += row[x] - x.checked_sub(2 * radius + 1).map_or(0.0, |gone| row[gone]);
            if x >= radius && sum > 1e-4 {
                blurred[(y, x - radius)] = sum / (2 * radius + 1) as f32;
            }
        }
    }
    blurred
}
