//! Writes a simulated object folder as large as the Washington RGB-D Object Dataset: 41,877 views
//! of 300 instances in 51 categories. It shows the time and memory that the protocols need on the
//! real set; its accuracy means nothing.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rand::RngExt;
use rayon::prelude::*;
use tablesight::camera::Intrinsics;
use tablesight::frame::to_millimetres;
use tablesight::geometry::{Vec2, Vec3};
use tablesight::image::file::encode_png;
use tablesight::random::seeded;
use tablesight::sim::{Body, Paint, Scene};

const VIEWS: usize = 41_877;
const INSTANCES: usize = 300;
const CATEGORIES: usize = 51;
const SIDE: usize = 128;

fn main() -> Result<()> {
    let root = PathBuf::from(std::env::args_os().nth(1).context("usage: generated_objects OUT")?);
    (0..VIEWS).into_par_iter().try_for_each(|view| {
        let (instance, frame) = (view % INSTANCES, view / INSTANCES);
        let (category, (video, elevation)) = (instance % CATEGORIES, [(1, 30f32), (2, 45.0), (4, 60.0)][frame % 3]);
        let (mut scene, mut rng) = (Scene::table(Paint::plain([0.9; 3])), seeded(instance as u64));
        // A category is a shape, and its instances differ in colour.
        let body = scene.add(Body::random_package(&mut seeded(category as u64)).at(0.0, 0.0, frame as f32 * 0.045));
        scene.light.color = Vec3::from_fn(|_, _| rng.random_range(0.5..1.3));
        scene.look_at(Vec2::zeros(), 5.0 * scene.bodies[body].size.norm(), elevation.to_radians(), 0.0);
        scene.world_from_camera.translation.z += scene.bodies[body].centre().z;
        (scene.size, scene.intrinsics) = ((SIDE, SIDE), Intrinsics::centred(570.3, (SIDE, SIDE)));
        let shot = scene.shoot(view as u64);

        let name = format!("shape{category}_{}", instance / CATEGORIES + 1);
        let folder = root.join(format!("shape{category}/{name}"));
        std::fs::create_dir_all(&folder)?;
        let parts = [
            ("crop.png", encode_png(shot.frame.color())),
            ("depthcrop.png", encode_png(&to_millimetres(shot.frame.depth()))),
            ("maskcrop.png", encode_png(&shot.bodies.map(|seen| 255 * u8::from(seen == Some(body as u16))))),
            ("loc.txt", format!("{},{}\n", 321 - SIDE / 2, 241 - SIDE / 2).into_bytes()),
        ];
        parts.into_iter().try_for_each(|(part, bytes)| {
            Ok(std::fs::write(folder.join(format!("{name}_{video}_{frame}_{part}")), bytes)?)
        })
    })
}
