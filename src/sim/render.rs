//! Casts a ray through each pixel: the scene as a perfect camera would see it.

use std::ops::Range;

use rayon::prelude::*;

use super::shadow::Shadows;
use super::solid::Placed;
use super::{Color, Role, Scene, Surface};
use crate::geometry::{Vec2, Vec3, transform};
use crate::image::Image;

#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub color: Color,
    /// Metres along the optical axis; 0 where the ray meets nothing.
    pub depth: f32,
    /// How much of a depth sensor's light comes back, from 0 to 1.
    pub echo: f32,
    pub body: Option<u16>,
}

/// The columns and rows of a picture that `points` cover.
pub(super) fn span(points: &[Vec2], (width, height): (usize, usize)) -> [Range<usize>; 2] {
    [(0, width), (1, height)].map(|(axis, limit)| {
        let (low, high) = crate::geometry::span(points.iter().map(|point| point[axis]));
        (low as usize).min(limit)..((high + 2.0) as usize).min(limit)
    })
}

struct Renderer<'a> {
    scene: &'a Scene,
    solids: Vec<Placed>,
    eye: Vec3,
    cast: Shadows,
    contact: Shadows,
}

const MIRROR: Vec3 = Vec3::new(1.0, 1.0, -1.0);

pub(super) fn render(scene: &Scene) -> Image<Sample> {
    let solids: Vec<Placed> = (0..)
        .zip(&scene.bodies)
        .flat_map(|(index, body)| {
            body.solids.iter().map(move |&solid| Placed::new(solid, &body.world_from_body, index))
        })
        .collect();
    let stands = |solid: &Placed| scene.bodies[usize::from(solid.body)].role != Role::Scenery;
    let casters = || solids.iter().filter(|solid| stands(solid) && solid.solid.paint.surface != Surface::Glass);
    let (cast, contact) = rayon::join(
        || Shadows::cast(casters(), scene.light.lamp, scene.light.softness),
        || Shadows::cast(casters(), Vec3::z(), 0.03),
    );

    let camera_from_world = scene.world_from_camera.inverse();
    let cover = |corners: [Vec3; 8]| {
        let corners = corners.map(|corner| transform(&camera_from_world, corner));
        let in_front = corners.iter().all(|corner| corner.z > 0.02);
        if in_front {
            span(&corners.map(|corner| scene.intrinsics.project(corner)), scene.size)
        } else {
            [0..scene.size.0, 0..scene.size.1]
        }
    };
    let direct: Vec<_> = solids.iter().map(|solid| cover(solid.corners)).collect();
    let mirrors = |solid: &Placed| scene.light.gloss > 0.1 && stands(solid);
    let mirrored: Vec<_> = solids
        .iter()
        .map(|solid| {
            if mirrors(solid) { cover(solid.corners.map(|corner| corner.component_mul(&MIRROR))) } else { [0..0, 0..0] }
        })
        .collect();

    let renderer = Renderer { scene, solids, eye: scene.world_from_camera.translation.vector, cast, contact };
    let rotation = scene.world_from_camera.rotation.to_rotation_matrix();
    let mut picture = Image::filled(scene.size.0, scene.size.1, Sample::default());
    picture.pixels_mut().par_chunks_mut(scene.size.0).enumerate().for_each(|(y, row)| {
        let rays: Vec<Vec3> = (0..row.len()).map(|x| rotation * scene.intrinsics.ray(x as f32, y as f32)).collect();
        let hits = renderer.trace(&direct, y, &rays, Vec3::repeat(1.0));
        let reflections = renderer.trace(&mirrored, y, &rays, MIRROR);
        for (x, sample) in row.iter_mut().enumerate() {
            if let Some(hit) = hits[x] {
                *sample = renderer.shade(rays[x], hit, reflections[x]);
            }
        }
    });
    picture
}

type Hit<'a> = (f32, &'a Placed);

impl Renderer<'_> {
    /// The nearest solid along each ray of a row, in the world as scaled by `flip`.
    fn trace(&self, covers: &[[Range<usize>; 2]], y: usize, rays: &[Vec3], flip: Vec3) -> Vec<Option<Hit<'_>>> {
        let mut hits: Vec<Option<Hit>> = vec![None; rays.len()];
        for (solid, [columns, _]) in self.solids.iter().zip(covers).filter(|(_, [_, rows])| rows.contains(&y)) {
            for x in columns.clone() {
                if let Some(t) = solid.hit(self.eye.component_mul(&flip), rays[x].component_mul(&flip))
                    && hits[x].is_none_or(|(nearest, _)| t < nearest)
                {
                    hits[x] = Some((t, solid));
                }
            }
        }
        hits
    }

    fn shade(&self, ray: Vec3, (depth, solid): Hit, reflection: Option<Hit>) -> Sample {
        let (light, point, view) = (&self.scene.light, self.eye + ray * depth, -ray.normalize());
        let (normal, mut color) = solid.surface(point);
        let normal = normal * normal.dot(&view).signum();
        let facing = normal.dot(&view);
        let to_lamp = light.lamp - point;
        let distance = to_lamp.norm();
        let mut direct = (normal.dot(&to_lamp) / distance).max(0.0) * (light.lamp.norm() / distance).min(1.5);
        let mut ambient = 0.85 + 0.15 * normal.z;
        let highlight = normal.dot(&(to_lamp / distance + view).normalize()).max(0.0).powi(64);
        let surface = solid.solid.paint.surface;
        let mut shine = if surface == Surface::Matte { 0.08 } else { 0.8 };

        if solid.body == 0 {
            let lit = 1.0 - self.cast.at(point.xy());
            direct *= lit;
            ambient *= 1.0 - 0.45 * self.contact.at(point.xy());
            shine = light.gloss * lit;
            if let Some((t, seen)) = reflection {
                let source = (self.eye + ray * t).component_mul(&MIRROR);
                color = color
                    .lerp(&seen.surface(source).1, light.gloss * (1.0 - facing) * 0.6 / (1.0 + 25.0 * source.z.abs()));
            }
        } else if surface == Surface::Glass {
            let behind = self.solids[0].surface(self.eye - ray * self.eye.z / ray.z.min(-0.01)).1;
            (color, direct) = (behind.lerp(&color, 0.12 + 0.6 * (1.0 - facing).powi(3)), 0.8);
        }
        let lit = (color * (light.ambient * ambient + (1.0 - light.ambient) * direct)).add_scalar(shine * highlight);
        let echo = match surface {
            Surface::Matte => (facing * 4.0).min(1.0),
            Surface::Shiny => facing * 0.9,
            Surface::Absorbing | Surface::Glass => 0.12,
        };
        Sample { color: lit.component_mul(&light.color), depth, echo, body: Some(solid.body) }
    }
}
