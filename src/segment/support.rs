//! Decides which of a frame's planes is the table, and where the table ends.

use super::ransac::{self, Surfel};
use super::{Blind, Workspace};
use crate::frame::Frame;
use crate::geometry::{Outline, Plane, Pose, Vec3, transform};
use crate::image::Image;

/// Cells between the points that planes are looked for in.
const LATTICE_STEP: usize = 4;

/// The most corners of a table's outline.
const MAX_CORNERS: usize = 12;

/// A level surface this far above another, and this large, is a table on a floor, not a thing on a table.
const TABLE_HEIGHT: f32 = 0.35;
const TABLE_AREA: f32 = 0.08;

/// The surface that objects stand on.
#[derive(Clone, Debug, PartialEq)]
pub struct Support {
    /// In the camera's frame.
    pub plane: Plane,
    pub table_from_camera: Pose,
    /// The convex outline of its visible part, in the table's frame.
    pub outline: Outline,
}

struct Candidate {
    support: Support,
    /// Its points, in the camera's frame.
    points: Vec<Vec3>,
    score: f32,
}

/// The table and a sample of its points. `previous`, the last frame's table, wins close calls.
pub(super) fn find(
    frame: &Frame,
    workspace: Option<&Workspace>,
    previous: Option<&Plane>,
) -> Result<(Support, Vec<Vec3>), Blind> {
    let lattice = ransac::lattice(frame, LATTICE_STEP * super::cell_size(frame.size()), |point| {
        workspace.is_none_or(|workspace| workspace.contains(point, frame))
    });
    if lattice.pixels().iter().all(|surfel| surfel.point.z == 0.0) {
        let has_depth = frame.depth().pixels().iter().any(|&z| z > 0.0);
        return Err(match (has_depth, workspace) {
            (false, _) => Blind::NoDepth,
            (true, None) => Blind::NoTable,
            (true, Some(_)) => Blind::EmptyWorkspace,
        });
    }
    let candidates: Vec<Candidate> = ransac::planes(&lattice)
        .into_iter()
        .filter_map(|plane| {
            let points = largest_piece(&lattice, &plane);
            let plane = Plane::fit(points.iter().copied())?;
            let table_from_camera = plane.table_from_camera();
            let outline = Outline::around(
                &points.iter().map(|&point| transform(&table_from_camera, point).xy()).collect::<Vec<_>>(),
            )
            .simplified(MAX_CORNERS);
            let familiar = previous
                .is_some_and(|last| last.normal.dot(&plane.normal) > 0.97 && (last.offset - plane.offset).abs() < 0.05);
            let score = points.len() as f32 * levelness(plane.normal, frame) * if familiar { 2.0 } else { 1.0 };
            (outline.area() > 0.01 && score > 0.0).then_some(Candidate {
                support: Support { plane, table_from_camera, outline },
                points,
                score,
            })
        })
        .collect();
    let is_floor = |low: &Candidate| candidates.iter().any(|high| stands_on(high, low));
    let best = candidates.iter().filter(|candidate| !is_floor(candidate)).max_by(|a, b| a.score.total_cmp(&b.score));
    best.map(|best| (best.support.clone(), best.points.clone())).ok_or(Blind::NoTable)
}

/// Whether `high` is a table and `low` the floor beneath it. The top of a tall thing on a table
/// differs by being small beside the table and by having all of the table's outline around it.
fn stands_on(high: &Candidate, low: &Candidate) -> bool {
    let (upper, lower) = (&high.support, &low.support);
    let rise = lower.plane.height(high.points[high.points.len() / 2]);
    let large = upper.outline.area() > TABLE_AREA && high.points.len() * 8 > low.points.len();
    upper.plane.normal.dot(&lower.plane.normal) > 0.97 && rise > TABLE_HEIGHT && large
}

/// How likely a plane with this normal is to be level, from 0 to 1.
///
/// Unless the robot's frame says where up is, the camera is taken to be roughly upright and to look
/// somewhere between ahead and straight down. A wall ahead of it then leans the wrong way.
fn levelness(normal: Vec3, frame: &Frame) -> f32 {
    if let Some(base_from_camera) = frame.base_from_camera {
        return if (base_from_camera.rotation * normal).z > 0.85 { 1.0 } else { 0.01 };
    }
    let pitch = (-normal.z).atan2(-normal.y).to_degrees();
    let beyond = if pitch < -30.0 { 60.0 } else { (pitch - 60.0).max(0.0) };
    (-(beyond / 27.0).powi(2) - (normal.x / 0.4).powi(2)).exp().max(0.005)
}

/// The plane's points on the largest surface. Surfaces are apart where something lower shows between them.
fn largest_piece(lattice: &Image<Surfel>, plane: &Plane) -> Vec<Vec3> {
    let (pieces, count) =
        lattice.components(|surfel| plane.height(surfel.point) > -3.0 * ransac::tolerance(surfel.point.z));
    let on_plane = lattice.map(|surfel| surfel.lies_on(plane));
    // A lone point is more likely a stray match than part of the surface, and would stretch its outline.
    let is_member =
        |&at: &(usize, usize)| on_plane[at] && on_plane.neighbours(at).filter(|&next| on_plane[next]).count() >= 2;
    let members: Vec<(usize, usize)> = crate::image::Region::whole(lattice.size()).pixels().filter(is_member).collect();
    let mut sizes = vec![0usize; count + 1];
    members.iter().for_each(|&at| sizes[pieces[at] as usize] += 1);
    let largest = (0..=count).max_by_key(|&piece| sizes[piece]).unwrap_or(0);
    members.into_iter().filter(|&at| pieces[at] as usize == largest).map(|at| lattice[at].point).collect()
}
