//! Procedural surfaces.

use rand::RngExt;

use crate::geometry::{Vec2, Vec3};
use crate::random::Rng;

/// Red, green and blue, from 0 to 1.
pub type Color = Vec3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Plain,
    Speckle,
    Wood,
    Chequer,
    Stripes,
    /// Blocks, blots and lettering, like packaging.
    Print,
}

/// How a surface treats light, the depth sensor's included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface {
    Matte,
    /// Has highlights and patchy depth.
    Shiny,
    /// Returns no depth, like a screen or black plastic.
    Absorbing,
    /// Shows the table through it and returns no depth.
    Glass,
}

#[derive(Clone, Copy, Debug)]
pub struct Paint {
    pub pattern: Pattern,
    pub colors: [Color; 2],
    /// The size of the pattern's features, in metres.
    pub scale: f32,
    pub surface: Surface,
    pub seed: u32,
}

/// A repeatable value in `[0, 1)` for each point of a lattice.
#[inline]
pub(super) fn hash(x: i32, y: i32, seed: u32) -> f32 {
    let mut bits =
        (x as u32).wrapping_mul(0x9e37_79b1) ^ (y as u32).wrapping_mul(0x85eb_ca77) ^ seed.wrapping_mul(0xc2b2_ae3d);
    bits = (bits ^ bits >> 15).wrapping_mul(0x2c1b_3c6d);
    bits = (bits ^ bits >> 13).wrapping_mul(0x297a_2d39);
    (bits >> 8) as f32 / (1 << 24) as f32
}

/// The lattice cell of a coordinate, and the position within it.
#[inline]
fn cell(value: f32) -> (i32, f32) {
    let whole = value as i32 - i32::from(value < 0.0);
    (whole, value - whole as f32)
}

/// Smooth noise in `[0, 1)` with features of size 1.
#[inline]
pub(super) fn noise(x: f32, y: f32, seed: u32) -> f32 {
    let ((i, u), (j, v)) = (cell(x), cell(y));
    let row = |j| hash(i, j, seed) * (1.0 - u) + hash(i.wrapping_add(1), j, seed) * u;
    row(j) * (1.0 - v) + row(j.wrapping_add(1)) * v
}

pub(super) fn random_color(rng: &mut Rng) -> Color {
    let grey = Color::repeat([0.06, 0.95, rng.random()][rng.random_range(0..3)]);
    let vivid = Color::from_fn(|_, _| rng.random_range(0.03..1.0));
    grey.lerp(&vivid, if rng.random_bool(0.4) { 0.1 } else { 1.0 })
}

impl Paint {
    pub fn new(pattern: Pattern, first: [f32; 3], second: [f32; 3], scale: f32) -> Self {
        Self { pattern, colors: [first.into(), second.into()], scale, surface: Surface::Matte, seed: 0 }
    }

    pub fn plain(color: [f32; 3]) -> Self {
        Self::new(Pattern::Plain, color, color, 1.0)
    }

    pub fn wood() -> Self {
        Self::new(Pattern::Wood, [0.76, 0.6, 0.42], [0.62, 0.45, 0.29], 0.012)
    }

    pub fn with(self, surface: Surface) -> Self {
        Self { surface, ..self }
    }

    pub(super) fn random(rng: &mut Rng, patterns: &[Pattern]) -> Self {
        Self {
            pattern: patterns[rng.random_range(0..patterns.len())],
            colors: [random_color(rng), random_color(rng)],
            scale: rng.random_range(0.02..0.13),
            surface: if rng.random_bool(0.15) { Surface::Shiny } else { Surface::Matte },
            seed: rng.random(),
        }
    }

    /// The colour at a point of one face, given in metres.
    pub(super) fn at(&self, point: Vec2, face: u32) -> Color {
        let (u, v, seed) = (point.x / self.scale, point.y / self.scale, self.seed.wrapping_add(face * 16));
        let [first, second] = self.colors;
        let blend = match self.pattern {
            Pattern::Plain => 0.0,
            Pattern::Speckle => noise(u, v, seed),
            Pattern::Wood => 0.6 * noise(u * 0.06, v, seed) + 0.4 * noise(u * 0.2, v * 3.7, seed),
            Pattern::Chequer => ((cell(u).0 ^ cell(v).0) & 1) as f32,
            Pattern::Stripes => (cell(v).0 & 1) as f32,
            Pattern::Print => return self.print(u, v, seed),
        };
        first.lerp(&second, blend)
    }

    fn print(&self, u: f32, v: f32, seed: u32) -> Color {
        let (i, j) = (cell(u * 0.6).0, cell(v).0);
        let pick = |salt: u32| hash(i, j, seed.wrapping_add(salt));
        let ground = if noise(u, v, seed.wrapping_add(1)) > 0.68 {
            self.colors[1] * (0.5 + 0.7 * noise(u * 4.0, v * 4.0, seed))
        } else if pick(2) < 0.25 {
            Color::new(pick(3), pick(4), pick(5))
        } else {
            self.colors[0]
        };
        let lines = 2.0 + (6.0 * pick(6)).round();
        let lettered = pick(7) < 0.45 && cell(v * lines).1 < 0.6 && noise(u * lines * 4.0, v * lines * 2.5, seed) > 0.5;
        if lettered { Color::repeat(if ground.mean() > 0.5 { 0.1 } else { 0.92 }) } else { ground }
    }
}
