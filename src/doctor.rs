//! Looks at a frame for the usual mistakes of setting up a camera.

use crate::frame::Frame;
use crate::geometry::quantile;
use crate::image::Region;
use crate::segment::{Segmenter, Workspace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Good,
    /// It may be right as it is.
    Doubtful,
    Wrong,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub topic: &'static str,
    pub verdict: Verdict,
    /// What was seen and, unless it is good, what to do.
    pub text: String,
}

pub fn examine(frame: &Frame, workspace: Option<Workspace>) -> [Finding; 4] {
    let checks = [
        ("depth units", units(frame)),
        ("registration", registration(frame)),
        ("colour order", channels(frame)),
        ("table", table(frame, workspace)),
    ];
    checks.map(|(topic, (verdict, text))| Finding { topic, verdict, text })
}

fn units(frame: &Frame) -> (Verdict, String) {
    let mut known: Vec<f32> = frame.depth().pixels().iter().copied().filter(|&z| z > 0.0).collect();
    let (share, median) = (100 * known.len() / frame.depth().pixels().len(), quantile(&mut known, 0.5));
    let seen = format!("{share}% of the pixels have depth, with a median of {median:.2} m");
    let advice = "set --depth-unit to the metres in one step of depth: 0.001 for millimetres, 0.0002 for TUM, 0.00025 for an L515";
    match median {
        _ if share < 5 => {
            (Verdict::Wrong, format!("{seen}. Uncover the camera and keep it 0.5 m away or more, or {advice}."))
        }
        0.3..2.5 => (Verdict::Good, seen),
        _ => (Verdict::Wrong, format!("{seen}. Work from 0.3 to 2.5 m; if the table is really that near, {advice}.")),
    }
}

/// Where depth jumps, colour should too. Tries whether it does so better when shifted.
fn registration(frame: &Frame) -> (Verdict, String) {
    let (depth, color, (width, height)) = (frame.depth(), frame.color(), frame.size());
    let (step, reach) = ((width / 320).max(1), 24);
    let margin = (reach + 3) * step;
    let inner = Region {
        x: margin,
        y: margin,
        width: width.saturating_sub(2 * margin),
        height: height.saturating_sub(2 * margin),
    };
    let jumps = |a: f32, b: f32| a > 0.0 && b > 0.0 && (a - b).abs() > 0.025 * a;
    let edges = |(dx, dy): (usize, usize)| {
        // Depth is often missing right at an edge, so the two sides are taken a little apart.
        let is_edge = move |&(x, y): &(usize, usize)| jumps(depth[(x - dx, y - dy)], depth[(x + dx, y + dy)]);
        inner.pixels().step_by(3).filter(is_edge).map(move |(x, y)| (x, y, dx, dy))
    };
    let edges: Vec<_> = edges((step, 0)).chain(edges((0, step))).collect();
    if edges.len() < 100 {
        return (Verdict::Doubtful, "there are too few edges in depth to tell. Put some boxes on the table.".into());
    }
    let contrast = |(u, v): (isize, isize)| {
        let across = |&(x, y, dx, dy): &(usize, usize, usize, usize)| {
            let (x, y) = (x.wrapping_add_signed(u), y.wrapping_add_signed(v));
            let (a, b) = (color[(x - 2 * dx, y - 2 * dy)], color[(x + 2 * dx, y + 2 * dy)]);
            (0..3).map(|c| u32::from(a[c].abs_diff(b[c]))).sum::<u32>().min(150)
        };
        edges.iter().step_by(edges.len().div_ceil(2000)).map(across).sum::<u32>()
    };
    let shifts = || (-(reach as isize)..=reach as isize).map(|shift| shift * step as isize);
    let scores: Vec<_> =
        shifts().flat_map(|u| shifts().map(move |v| (u, v))).map(|shift| (contrast(shift), shift)).collect();
    let is_small = |(u, v): (isize, isize)| u.abs().max(v.abs()) <= 3 * step as isize;
    let in_place = scores.iter().filter(|(_, shift)| is_small(*shift)).map(|(score, _)| *score).max().unwrap_or(0);
    match scores.into_iter().max() {
        Some((best, (u, v))) if best > in_place + in_place / 8 => (
            Verdict::Wrong,
            format!(
                "colour's edges lie ({u}, {v}) pixels from depth's. Use the driver's registered (aligned) depth, or give --calibration with extrinsics."
            ),
        ),
        _ => (Verdict::Good, "edges in depth and colour coincide".into()),
    }
}

/// Wood, skin, food and lamps are warm, so a room that is mostly blue is suspect.
fn channels(frame: &Frame) -> (Verdict, String) {
    let leaning = |from: usize, to: usize| {
        frame.color().pixels().iter().filter(|pixel| pixel[from].saturating_sub(pixel[to]) > 20).count()
    };
    let (warm, cold) = (leaning(0, 2), leaning(2, 0));
    if cold > 3 * warm && 10 * cold > frame.color().pixels().len() {
        (Verdict::Doubtful, "the picture is mostly blue. If the scene is not, red and blue are swapped: convert BGR to RGB, or push it as ENCODING_BGR8.".into())
    } else {
        (Verdict::Good, "nothing suggests that red and blue are swapped".into())
    }
}

fn table(frame: &Frame, workspace: Option<Workspace>) -> (Verdict, String) {
    let mut segmenter = Segmenter::default();
    segmenter.workspace = workspace;
    match segmenter.segment(frame) {
        Err(blind) => (
            Verdict::Wrong,
            format!(
                "{blind}. Aim the camera down at the table from 0.6 to 1.5 m, with a good part of its surface bare."
            ),
        ),
        Ok(found) => {
            let plane = found.support.plane;
            let pitch = (-plane.normal.z).atan2(-plane.normal.y).to_degrees();
            let seen = format!(
                "{:.2} m² of it in view, {:.2} m below the camera, which looks down by {pitch:.0}°; {} objects",
                found.support.outline.area(),
                plane.offset,
                found.objects.len()
            );
            if (0.0..100.0).contains(&pitch) && plane.normal.x.abs() < 0.4 {
                (Verdict::Good, seen)
            } else {
                (
                    Verdict::Doubtful,
                    format!(
                        "{seen}. That may be a wall: aim at the table, and mount the camera upright or configure base_from_camera."
                    ),
                )
            }
        }
    }
}
