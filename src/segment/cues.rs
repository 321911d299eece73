//! Restates a frame relative to its table, at a working resolution: height above the plane, slope,
//! and how each colour differs from the table's.
//!
//! These cues look alike on any table and camera, which lets one small network combine them.

use rayon::prelude::*;

use super::Support;
use super::color::{Gaussian, TableColor, log_opponent};
use super::field::Field;
use super::network::{Tensor, UNIT};
use crate::camera::Intrinsics;
use crate::frame::Frame;
use crate::geometry::{Vec2, Vec3};
use crate::image::Image;
use crate::simd::{Pair, to_fixed, vectorized};

/// Cues in a cell: fine and coarse height, whether depth is known, slope across and down, distance
/// inside the table's outline, three colour residuals, and the distance from the colour mixture.
pub const CUES: usize = 10;

/// How many cues, at the end, come from colour.
const COLOR_CUES: usize = 4;

/// The frame in cells of `step` by `step` pixels.
#[derive(Default)]
pub(super) struct Grid {
    pub depth: Image<f32>,
    /// Each row holds the row's three [`log_opponent`] channels, one after the other.
    pub color: Image<f32>,
}

/// Pixels along the side of a cell, for about 320 by 240 cells.
pub fn cell_size((width, height): (usize, usize)) -> usize {
    (((width * height) as f32 / (320.0 * 240.0)).sqrt().round() as usize).clamp(1, width.min(height))
}

impl Grid {
    /// Without colour, that part of the grid is left at zero.
    pub fn load(&mut self, frame: &Frame, with_color: bool) {
        let step = cell_size(frame.size());
        let (width, height) = (frame.size().0 / step, frame.size().1 / step);
        self.depth.reshape(width, height);
        self.color.reshape(3 * width, height);
        let rows = self.depth.pixels_mut().par_chunks_mut(width).zip(self.color.pixels_mut().par_chunks_mut(3 * width));
        rows.enumerate().with_min_len(16).for_each_init(Vec::new, |sums, (y, (depths, colors))| {
            vectorized(
                #[inline(always)]
                || {
                    bin_depth(frame, step, y, depths);
                    if with_color { bin_color(frame, step, y, sums, colors) } else { colors.fill(0.0) }
                },
            );
        });
    }

    fn color(&self, x: usize, y: usize) -> Vec3 {
        Vec3::from_fn(|channel, _| self.color[(channel * self.depth.width() + x, y)])
    }
}

/// Depth is picked, not averaged: a mean across an edge lies on neither surface.
#[inline(always)]
fn bin_depth(frame: &Frame, step: usize, y: usize, depths: &mut [f32]) {
    let row = frame.depth().row(y * step + step / 2);
    depths.iter_mut().zip(row.chunks_exact(step)).for_each(|(cell, pixels)| *cell = pixels[step / 2]);
}

#[inline(always)]
fn bin_color(frame: &Frame, step: usize, y: usize, sums: &mut Vec<u16>, colors: &mut [f32]) {
    // Each element becomes the sum of the block that starts there, which vectorises; every `step`th is used.
    let (width, length) = (colors.len() / 3, 3 * frame.size().0);
    sums.clear();
    sums.resize(length, 0);
    for row in y * step..(y + 1) * step {
        let row = frame.color().row(row).as_flattened();
        for shift in 0..step {
            sums.iter_mut().zip(&row[3 * shift..]).for_each(|(sum, &value)| *sum += u16::from(value));
        }
    }
    let (first, rest) = colors.split_at_mut(width);
    let (second, third) = rest.split_at_mut(width);
    for (((red, green), blue), block) in
        first.iter_mut().zip(&mut *second).zip(&mut *third).zip(sums.as_chunks::<3>().0.chunks_exact(step))
    {
        [*red, *green, *blue] = block[0].map(f32::from);
    }
    let scale = ((step * step) as f32).recip();
    for ((a, b), c) in first.iter_mut().zip(second).zip(third) {
        [*a, *b, *c] = log_opponent([*a * scale, *b * scale, *c * scale]);
    }
}

/// What the bare table looks like in one frame.
pub(super) struct Backdrop<'a> {
    support: &'a Support,
    camera: Intrinsics,
    /// The sensor's own bending of the plane, as height over depth.
    warp: Field<1>,
    color: Option<TableColor>,
}

/// Maps all numbers into (-1, 1), and `scale` to a half.
#[inline(always)]
fn squash(value: f32, scale: f32) -> f32 {
    value / (value.abs() + scale)
}

impl<'a> Backdrop<'a> {
    /// Learns from `points` on the table. `camera` is that of the grid.
    pub fn fit(grid: &Grid, camera: Intrinsics, support: &'a Support, points: &[Vec3], with_color: bool) -> Self {
        let points = || points.iter().step_by(points.len().div_ceil(700));
        let warp = || {
            Field::fit(
                &points()
                    .map(|point| (point.xy() / point.z, [support.plane.height(*point) / point.z].into()))
                    .collect::<Vec<_>>(),
                0.002,
            )
        };
        let sample = |point: &Vec3| {
            let cell = camera.project(*point);
            (
                point.xy() / point.z,
                grid.color(
                    (cell.x as usize).min(grid.depth.width() - 1),
                    (cell.y as usize).min(grid.depth.height() - 1),
                ),
            )
        };
        let (color, warp) =
            rayon::join(|| with_color.then(|| TableColor::fit(&points().map(sample).collect::<Vec<_>>())), warp);
        Self { support, camera, warp, color }
    }

    /// Writes the cues of every cell.
    pub fn write_cues(&self, grid: &Grid, cues: &mut Tensor) {
        let (width, height) = grid.depth.size();
        let across: Vec<f32> = (0..width).map(|x| self.camera.ray(x as f32, 0.0).x).collect();
        let sides: Vec<(Vec2, f32)> = self.support.outline.sides().collect();
        cues.rows_mut().take(height).enumerate().with_min_len(8).for_each_init(
            || (std::array::from_fn(|_| vec![0.0; width]), vec![[0; 2]; width]),
            |(channels, pairs): &mut ([Vec<f32>; CUES], Vec<Pair>), (y, row)| {
                vectorized(
                    #[inline(always)]
                    || {
                        let (geometry, colors) = channels.split_at_mut(CUES - COLOR_CUES);
                        self.geometry_row(grid, y, &across, &sides, geometry);
                        if let Some(color) = &self.color {
                            color_row(color, grid.color.row(y), &across, self.camera.ray(0.0, y as f32).y, colors);
                        }

                        let cells = row.as_chunks_mut::<2>().0.as_chunks_mut::<{ CUES / 2 }>().0;
                        for (place, [first, second]) in channels.as_chunks().0.iter().enumerate() {
                            for ((pair, first), second) in pairs.iter_mut().zip(first).zip(second) {
                                *pair = [to_fixed(first * UNIT), to_fixed(second * UNIT)];
                            }
                            cells.iter_mut().zip(&*pairs).for_each(|(cell, &pair)| cell[place] = pair);
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn geometry_row(&self, grid: &Grid, y: usize, across: &[f32], sides: &[(Vec2, f32)], channels: &mut [Vec<f32>]) {
        let [fine, coarse, known, slope_x, slope_y, clearance] = channels else {
            unreachable!("there are six geometric cues")
        };
        let (plane, camera, down) = (self.support.plane, self.camera, self.camera.ray(0.0, y as f32).y);
        let [above, depths, below] =
            [y.saturating_sub(1), y, (y + 1).min(grid.depth.height() - 1)].map(|y| grid.depth.row(y));
        let (warp, row_rise) = (self.warp.along(0, down), plane.normal.y * down + plane.normal.z);
        let rise = move |x: f32| plane.normal.x * x + row_rise;

        update(coarse, depths, across, |_, z, x| {
            z * (rise(x) - warp(x).clamp(-0.012, 0.012)) + plane.offset * mark(z > 0.0)
        });
        update(fine, coarse, coarse, |_, height, _| squash(height, 0.015));
        update(coarse, across, across, |height, _, _| (height * 3.0).clamp(-1.0, 1.0));

        // The slope of height over depth, which is constant on any flat face and zero on the table.
        let slope = |tilt: f32, focal_length: f32| {
            move |_, before: f32, after: f32| {
                squash(tilt + 0.5 * focal_length * plane.offset * (before - after) / (before * after + 1e-9), 1.5)
                    * mark(before * after > 0.0)
            }
        };
        update(&mut slope_x[1..], depths, depths.get(2..).unwrap_or_default(), slope(plane.normal.x, camera.fx));
        update(slope_y, above, below, slope(plane.normal.y, camera.fy));

        // For now, the depth of the cell or else of the plane behind it.
        update(known, depths, across, |_, z, x| z + mark(z == 0.0) * plane.offset / (-rise(x)).max(0.02));
        clearance.fill(1.0);
        for &(inward, offset) in sides {
            let inward = self.support.table_from_camera.rotation.inverse() * inward.push(0.0);
            let (slant, row_reach) = (inward.x, inward.y * down + inward.z);
            update(clearance, known, across, |least, z, x| least.min(z * (slant * x + row_reach) + offset));
        }
        update(clearance, across, across, |least, _, _| squash(least, 0.05));
        update(known, depths, depths, |_, z, _| mark(z > 0.0) - 0.5);
    }
}

/// Replaces each value of `row` by a function of it and of two other rows, in a form that vectorises.
#[inline(always)]
fn update(row: &mut [f32], first: &[f32], second: &[f32], function: impl Fn(f32, f32, f32) -> f32) {
    for ((value, &first), &second) in row.iter_mut().zip(first).zip(second) {
        *value = function(*value, first, second);
    }
}

#[inline(always)]
fn mark(condition: bool) -> f32 {
    if condition { 1.0 } else { 0.0 }
}

#[inline(always)]
fn color_row(table: &TableColor, colors: &[f32], across: &[f32], down: f32, channels: &mut [Vec<f32>]) {
    let [a, b, c, surprise] = channels else { unreachable!("there are four colour cues") };
    for (channel, (residuals, colors)) in [&mut *a, b, c].into_iter().zip(colors.chunks_exact(across.len())).enumerate()
    {
        let expected = table.field.along(channel, down);
        update(residuals, colors, across, |_, color, x| color - expected(x));
    }
    surprise.fill(1e4);
    for &Gaussian { mean, precision, .. } in &table.mixture {
        let (mean, precision): ([f32; 3], [f32; 3]) = (mean.into(), precision.into());
        for (((nearest, &a), &b), &c) in surprise.iter_mut().zip(&*a).zip(&*b).zip(&*c) {
            let term = |channel: usize, residual: f32| (residual - mean[channel]).powi(2) * precision[channel];
            *nearest = nearest.min(term(0, a) + term(1, b) + term(2, c));
        }
    }
    update(surprise, across, across, |distance, _, _| squash(distance.sqrt(), 6.0));
    let trust = table.trust;
    for (residuals, scale) in [(a, 0.8), (b, 0.4), (c, 0.4)] {
        update(residuals, across, across, |residual, _, _| squash(residual * trust, scale));
    }
}
