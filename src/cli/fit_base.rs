//! `fit-base`.

use std::path::PathBuf;

use anyhow::Result;

use crate::files::{self, InFile};
use crate::geometry::{Vec3, fit_rigid, transform};

/// A larger residual, in metres, points to a mistake.
const SUSPECT: f32 = 0.015;

#[derive(clap::Args)]
pub struct FitBase {
    /// A line for each point, in metres: x, y, z as the camera saw it, then x, y, z as the robot touched it
    points: PathBuf,
}

impl FitBase {
    pub fn run(self) -> Result<()> {
        let pairs = files::read_text(&self.points, parse)?;
        let pose =
            fit_rigid(&pairs).ok_or("it needs at least three points that are not in one line").in_file(&self.points)?;
        let residuals: Vec<f32> =
            pairs.iter().map(|(camera, base)| (transform(&pose, *camera) - base).norm()).collect();
        let (rms, worst) = (
            (residuals.iter().map(|residual| residual * residual).sum::<f32>() / residuals.len() as f32).sqrt(),
            crate::simd::argmax(&residuals),
        );
        if rms > SUSPECT {
            tracing::warn!(
                "the residual is large: check point {}, and that both halves of each line are in metres",
                worst + 1
            );
        }
        let list = |values: &[f32]| values.iter().map(|value| format!("{value:.6}")).collect::<Vec<_>>().join(", ");
        let summary = format!(
            "# Residual over {} points: {:.1} mm RMS, and {:.1} mm at point {}.",
            pairs.len(),
            1000.0 * rms,
            1000.0 * residuals[worst],
            worst + 1
        );
        super::print::line(&format!(
            "{summary}\n[base_from_camera]\ntranslation = [{}]\nrotation = [{}]",
            list(pose.translation.vector.as_slice()),
            list(pose.rotation.coords.as_slice())
        ))
    }
}

/// Comments and a first line of column names are skipped.
fn parse(text: &str) -> Result<Vec<(Vec3, Vec3)>, String> {
    let mut pairs = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let words: Vec<&str> = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split([',', ';', ' ', '\t', '"'])
            .filter(|word| !word.is_empty())
            .collect();
        let values: Vec<f32> =
            words.iter().filter_map(|word| word.parse().ok().filter(|value: &f32| value.is_finite())).collect();
        match values[..] {
            [] if words.is_empty() || pairs.is_empty() => {}
            [a, b, c, x, y, z] if words.len() == 6 => pairs.push((Vec3::new(a, b, c), Vec3::new(x, y, z))),
            _ => return Err(format!("line {number} is not six numbers with a point for decimals: {line:?}")),
        }
    }
    Ok(pairs)
}
