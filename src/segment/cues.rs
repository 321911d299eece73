//! Restates a frame relative to its table, at a working resolution: height above the plane, slope,
//! and how each colour differs from the table's.
//!
//! These cues look alike on any table and camera, which lets one small network combine them.

use rayon::prelude::*;

use super::Support;
use super::color::{TableColor, log_opponent};
use super::field::Field;
use super::network::Tensor;
use crate::camera::Intrinsics;
use crate::frame::Frame;
use crate::geometry::{Vec2, Vec3};
use crate::image::Image;
use crate::simd::vectorized;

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
    color: Image<f32>,
}

/// Pixels along the side of a cell, for about 320 by 240 cells.
pub fn cell_size((width, height): (usize, usize)) -> usize {
    ((width * height) as f32 / (320.0 * 240.0)).sqrt().round().max(1.0) as usize
}

impl Grid {
    pub fn load(&mut self, frame: &Frame) {
        let step = cell_size(frame.size());
        let (width, height) = ((frame.size().0 / step).max(1), (frame.size().1 / step).max(1));
        self.depth.reshape(width, height);
        self.color.reshape(3 * width, height);
        let rows = self.depth.pixels_mut().par_chunks_mut(width).zip(self.color.pixels_mut().par_chunks_mut(3 * width));
        rows.enumerate().with_min_len(16).for_each_init(Vec::new, |sums, (y, (depths, colors))| {
            vectorized(
                #[inline(always)]
                || bin_row(frame, step, y, sums, depths, colors),
            );
        });
    }

    fn color(&self, x: usize, y: usize) -> Vec3 {
        Vec3::from_fn(|channel, _| self.color[(channel * self.depth.width() + x, y)])
    }
}

#[inline(always)]
fn bin_row(frame: &Frame, step: usize, y: usize, sums: &mut Vec<u16>, depths: &mut [f32], colors: &mut [f32]) {
    let last = frame.size().1 - 1;
    // Depth is picked, not averaged: a mean across an edge lies on neither surface.
    for (cell, pixels) in depths.iter_mut().zip(frame.depth().row((y * step + step / 2).min(last)).chunks_exact(step)) {
        *cell = pixels[step / 2];
    }
    sums.clear();
    sums.resize(3 * frame.size().0, 0);
    for row in y * step..(y + 1) * step {
        sums.iter_mut()
            .zip(frame.color().row(row.min(last)).as_flattened())
            .for_each(|(sum, &value)| *sum += u16::from(value));
    }
    let (first, rest) = colors.split_at_mut(depths.len());
    let (second, third) = rest.split_at_mut(depths.len());
    for (((red, green), blue), block) in
        first.iter_mut().zip(&mut *second).zip(&mut *third).zip(sums.as_chunks::<3>().0.chunks_exact(step))
    {
        [*red, *green, *blue] = block
            .iter()
            .fold([0u16; 3], |sum, pixel| [sum[0] + pixel[0], sum[1] + pixel[1], sum[2] + pixel[2]])
            .map(f32::from);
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
            || std::array::from_fn(|_| vec![0.0; width]),
            |channels: &mut [Vec<f32>; CUES], (y, row)| {
                vectorized(
                    #[inline(always)]
                    || {
                        let (geometry, colors) = channels.split_at_mut(CUES - COLOR_CUES);
                        self.geometry_row(grid, y, &across, &sides, geometry);
                        if let Some(color) = &self.color {
                            color_row(color, grid.color.row(y), &across, self.camera.ray(0.0, y as f32).y, colors);
                        }
                        let channels: [&[f32]; CUES] = std::array::from_fn(|cue| &channels[cue][..width]);
                        for (x, cell) in row.as_chunks_mut::<CUES>().0[..width].iter_mut().enumerate() {
                            *cell = std::array::from_fn(|cue| channels[cue][x]);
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
        let width = across.len();
        let [fine, coarse, known, slope_x, slope_y, clearance] =
            [fine, coarse, known, slope_x, slope_y, clearance].map(|channel| &mut channel[..width]);
        let (plane, down) = (self.support.plane, self.camera.ray(0.0, y as f32).y);
        let [above, depths, below] =
            [y.saturating_sub(1), y, (y + 1).min(grid.depth.height() - 1)].map(|y| &grid.depth.row(y)[..width]);
        let (warp, row_rise) = (self.warp.along(0, down), plane.normal.y * down + plane.normal.z);

        // The slope of height over depth, which is constant on any flat face and zero on the table.
        let slope = |before: f32, after: f32, tilt: f32, focal_length: f32| {
            let slope = tilt + 0.5 * focal_length * plane.offset * (before - after) / (before * after);
            if before * after > 0.0 { squash(slope, 1.5) } else { 0.0 }
        };
        for (cue, cells) in slope_x.iter_mut().skip(1).zip(depths.windows(3)) {
            *cue = slope(cells[0], cells[2], plane.normal.x, self.camera.fx);
        }
        for x in 0..width {
            let (z, rise) = (depths[x], plane.normal.x * across[x] + row_rise);
            let height = if z > 0.0 { z * (rise - warp(across[x]).clamp(-0.012, 0.012)) + plane.offset } else { 0.0 };
            fine[x] = squash(height, 0.015);
            coarse[x] = (height * 3.0).clamp(-1.0, 1.0);
            slope_y[x] = slope(above[x], below[x], plane.normal.y, self.camera.fy);
            // For now, the depth of the cell or else of the plane behind it.
            known[x] = if z > 0.0 { z } else { plane.offset / (-rise).max(0.02) };
            clearance[x] = 1.0;
        }
        for (inward, offset) in sides {
            let inward = self.support.table_from_camera.rotation.inverse() * inward.push(0.0);
            let row_reach = inward.y * down + inward.z;
            for x in 0..width {
                let inside = known[x] * (inward.x * across[x] + row_reach) + offset;
                clearance[x] = if inside < clearance[x] { inside } else { clearance[x] };
            }
        }
        for x in 0..width {
            clearance[x] = squash(clearance[x], 0.05);
            known[x] = if depths[x] > 0.0 { 0.5 } else { -0.5 };
        }
    }
}

#[inline(always)]
fn color_row(table: &TableColor, colors: &[f32], across: &[f32], down: f32, channels: &mut [Vec<f32>]) {
    let [a, b, c, surprise] = channels else { unreachable!("there are four colour cues") };
    let width = across.len();
    let (mut residuals, surprise) = ([a, b, c].map(|channel| &mut channel[..width]), &mut surprise[..width]);
    for (channel, (residuals, colors)) in residuals.iter_mut().zip(colors.chunks_exact(width)).enumerate() {
        let expected = table.field.along(channel, down);
        for x in 0..width {
            residuals[x] = colors[x] - expected(across[x]);
        }
    }
    surprise.fill(1e4);
    for gaussian in &table.mixture {
        let (mean, precision): ([f32; 3], [f32; 3]) = (gaussian.mean.into(), gaussian.precision.into());
        for (x, nearest) in surprise.iter_mut().enumerate() {
            let term = |channel: usize| (residuals[channel][x] - mean[channel]).powi(2) * precision[channel];
            let distance = term(0) + term(1) + term(2);
            *nearest = if distance < *nearest { distance } else { *nearest };
        }
    }
    surprise.iter_mut().for_each(|distance| *distance = squash(distance.sqrt(), 6.0));
    for (residuals, scale) in residuals.into_iter().zip([0.8, 0.4, 0.4]) {
        residuals.iter_mut().for_each(|residual| *residual = squash(*residual * table.trust, scale));
    }
}
