//! Segmentation against the simulator's exact truth.

use rand::RngExt;
use rayon::prelude::*;
use tablesight::camera::Intrinsics;
use tablesight::geometry::{Vec2, Vec3};
use tablesight::image::Image;
use tablesight::pipeline::Options;
use tablesight::random::seeded;
use tablesight::segment::{Blind, Segmenter, Workspace};
use tablesight::sim::{Body, Paint, Pattern, Role, Scene, Surface};
use tablesight::{Frame, Model, Pipeline};

use crate::fixture::in_camera;

const RED: [f32; 3] = [0.8, 0.15, 0.1];
const BLUE: [f32; 3] = [0.1, 0.3, 0.8];

/// Asserts that the objects found are the scene's own, one for one.
#[track_caller]
fn assert_all_found(scene: &Scene) {
    let shot = scene.shoot(1);
    let found = Segmenter::default().segment(&shot.frame).unwrap().objects;
    let truths: Vec<_> = (0..scene.bodies.len())
        .filter(|&body| scene.bodies[body].role == Role::Object)
        .map(|body| shot.mask(body).unwrap())
        .collect();
    let overlaps: Vec<f32> =
        truths.iter().map(|truth| found.iter().map(|object| object.mask.iou(truth)).fold(0.0, f32::max)).collect();
    assert!(
        found.len() == truths.len() && overlaps.iter().all(|&iou| iou > 0.55),
        "{} found, with overlaps {overlaps:?}",
        found.len()
    );
}

#[test]
fn boxes_and_cylinders_are_measured_to_a_centimetre() {
    let (mut rng, model) = (seeded(10), Model::blank());
    let mut pipeline = Pipeline::new(Options { stills: true, ..Options::default() });
    let mut errors = Vec::new();
    for trial in 0..60 {
        let mut scene = Scene::table(Paint::wood());
        let [width, length, height] = [0.05..0.1, 0.1..0.2, 0.04..0.2].map(|range| rng.random_range(range));
        let paint = Paint::new(Pattern::Print, RED, BLUE, 0.05);
        let body = if trial % 2 == 0 {
            Body::cuboid([length, width, height], paint)
        } else {
            Body::cylinder(width, height, paint)
        };
        let body = body.at(rng.random_range(-0.1..0.1), rng.random_range(-0.08..0.02), rng.random_range(0.0..3.2));
        scene.add(body.clone());
        scene.look_at(Vec2::zeros(), rng.random_range(0.6..1.5), rng.random_range(0.6..1.2), 0.0);
        let detections = pipeline.process(&scene.shoot(trial).frame, &model).detections;
        assert_eq!(detections.len(), 1, "trial {trial}");
        let bounds = detections[0].bounds;
        errors.push(((bounds.centre() - in_camera(&scene, body.centre())).norm(), (bounds.size - body.size).amax()));
        if trial % 2 == 0 && length > 1.3 * width {
            let axis = scene.world_from_camera.rotation * bounds.pose.rotation * Vec3::x();
            assert!(axis.dot(&(body.world_from_body.rotation * Vec3::x())).abs() > 0.99, "trial {trial}");
        }
    }
    let worst = errors.iter().fold((0.0f32, 0.0f32), |worst, error| (worst.0.max(error.0), worst.1.max(error.1)));
    println!("worst errors of centre and side, in metres: {worst:?}");
    assert!(worst.0 < 0.01 && worst.1 < 0.01, "{errors:.3?}");
}

#[test]
fn a_thousand_frames_of_empty_tables_show_nothing() {
    let chequer = |scale| Paint::new(Pattern::Chequer, [0.9, 0.9, 0.85], [0.6, 0.1, 0.1], scale);
    let paints = [Paint::plain([0.85; 3]), Paint::plain([0.15; 3]), Paint::wood(), chequer(0.03), chequer(0.1)];
    let invented = |segmenter: &mut Segmenter, index: u64| {
        let (mut scene, phase) = (Scene::table(paints[index as usize % paints.len()]), index as f32 / 40.0);
        scene.light.color *= 0.9 + 0.4 * phase.sin();
        (scene.light.lamp.x, scene.light.lamp.y) = (phase.cos(), (0.7 * phase).sin());
        scene.light.gloss = 0.2 + 0.2 * (0.3 * phase).sin();
        scene.look_at(
            Vec2::zeros(),
            1.05 + 0.4 * (0.37 * phase).sin(),
            0.9 + 0.35 * (0.53 * phase).cos(),
            0.5 * (0.2 * phase).sin(),
        );
        (!segmenter.segment(&scene.shoot(index).frame).unwrap().objects.is_empty()).then_some(index)
    };
    assert_eq!(
        (0..1000).into_par_iter().map_init(Segmenter::default, invented).flatten().collect::<Vec<_>>(),
        [0u64; 0]
    );
}

#[test]
fn flat_thin_black_and_glass_things_are_found() {
    let mut scene = Scene::table(Paint::wood());
    scene.add(Body::cuboid([0.15, 0.1, 0.002], Paint::plain(BLUE)).at(-0.25, 0.0, 0.3));
    scene.add(Body::cylinder(0.012, 0.14, Paint::plain(BLUE)).lying().at(0.0, -0.15, 0.6));
    scene.add(Body::cuboid([0.14, 0.07, 0.01], Paint::plain([0.04; 3]).with(Surface::Absorbing)).at(0.25, -0.05, 0.0));
    scene.add(Body::vessel(0.075, 0.12, 0.75, 0.0, Paint::plain([0.9; 3]).with(Surface::Glass)).at(0.0, 0.12, 0.0));
    assert_all_found(&scene);
}

#[test]
fn an_object_without_depth_is_placed_from_its_mask() {
    let mut scene = Scene::table(Paint::wood());
    let can =
        scene.add(Body::cylinder(0.07, 0.12, Paint::plain([0.04; 3]).with(Surface::Absorbing)).at(0.1, 0.05, 0.0));
    let shot = scene.shoot(0);
    let depth = Image::from_fn(640, 480, |x, y| {
        if shot.bodies[(x, y)] == Some(can as u16) { 0.0 } else { shot.frame.depth()[(x, y)] }
    });
    let frame = Frame::new(shot.frame.color().clone(), depth, scene.intrinsics).unwrap();
    let found = &Pipeline::default().process(&frame, &Model::blank()).detections[0];
    assert!(!found.measured);
    assert!(
        (found.bounds.centre() - in_camera(&scene, scene.bodies[can].centre())).norm() < 0.02,
        "{:?}",
        found.bounds
    );
    assert!((found.bounds.size - scene.bodies[can].size).amax() < 0.025, "{:?}", found.bounds);
}

#[test]
fn touching_and_stacked_things_are_split_but_hollow_ones_stay_whole() {
    let mut scene = Scene::table(Paint::wood());
    scene.add(Body::cuboid([0.16, 0.12, 0.06], Paint::plain(RED)).at(-0.3, -0.08, 0.2));
    scene.add(Body::cylinder(0.06, 0.1, Paint::plain(BLUE)).raised(0.06).at(-0.3, -0.08, 0.0));
    scene.add(Body::cuboid([0.08, 0.08, 0.12], Paint::plain([0.9; 3])).at(-0.08, -0.15, 0.0));
    scene.add(Body::cuboid([0.08, 0.1, 0.07], Paint::plain([0.1, 0.6, 0.2])).at(0.0, -0.15, 0.0));
    scene.add(Body::mug(0.09, 0.1, Paint::plain(BLUE)).at(0.2, -0.17, 0.0));
    scene.add(Body::vessel(0.18, 0.07, 0.4, 0.1, Paint::plain([0.95; 3])).at(0.34, 0.05, 0.0));
    scene.add(
        Body::laptop(0.3, 0.3, Paint::plain([0.6; 3]), Paint::plain([0.05; 3]).with(Surface::Shiny)).at(0.0, 0.17, 0.1),
    );
    assert_all_found(&scene);
}

#[test]
fn a_box_seen_on_both_sides_of_another_is_one_but_two_cans_there_are_two() {
    let behind = |things: &[Body]| {
        let mut scene = Scene::table(Paint::wood());
        scene.add(Body::cuboid([0.08, 0.05, 0.24], Paint::plain(RED)).at(0.0, -0.08, 0.0));
        scene.bodies.extend_from_slice(things);
        assert_all_found(&scene);
    };
    behind(&[Body::cuboid([0.24, 0.08, 0.05], Paint::plain(BLUE)).at(0.0, 0.04, 0.0)]);
    behind(&[-0.07, 0.07].map(|x| Body::cylinder(0.07, 0.1, Paint::plain(BLUE)).at(x, 0.03, 0.0)));
}

#[test]
fn most_of_a_pile_is_told_apart() {
    let tally = |segmenter: &mut Segmenter, seed: u64| {
        let mut scene = Scene::table(Paint::wood());
        scene.look_at(Vec2::zeros(), 0.85, 0.85, 0.0);
        // Far from the seeds of the network's training scenes.
        scene.pile_up(&mut seeded(1 << 40 | seed), 12);
        let shot = scene.shoot(seed);
        let found = segmenter.segment(&shot.frame).unwrap().objects;
        let truths: Vec<_> =
            (2..scene.bodies.len()).filter_map(|body| shot.mask(body)).filter(|mask| mask.area() > 500).collect();
        [
            truths.iter().filter(|truth| found.iter().any(|object| object.mask.iou(truth) >= 0.5)).count(),
            truths.len(),
            found.len(),
        ]
    };
    let [matched, truths, found] = (0..30)
        .into_par_iter()
        .map_init(Segmenter::default, tally)
        .reduce(|| [0; 3], |a, b| std::array::from_fn(|i| a[i] + b[i]));
    let f1 = 200 * matched / (truths + found);
    println!("F1 {f1} on {truths} piled objects");
    assert!(f1 >= 75);
}

#[test]
fn the_table_is_chosen_over_a_larger_floor_a_wall_and_another_table() {
    let mut scene = Scene::table(Paint::wood());
    scene.bodies[0] = Body::cuboid([0.7, 0.6, 0.03], Paint::wood()).scenery().raised(-0.03);
    scene.add(Body::cuboid([6.0, 0.1, 3.0], Paint::plain([0.9; 3])).scenery().raised(-0.75).at(0.0, 0.36, 0.0));
    scene.add(Body::cuboid([0.3, 0.4, 0.03], Paint::wood()).scenery().raised(-0.13).at(0.7, 0.0, 0.0));
    scene.add(Body::cylinder(0.07, 0.1, Paint::plain(BLUE)).scenery().raised(-0.1).at(0.7, 0.0, 0.0));
    scene.add(Body::cuboid([0.1, 0.06, 0.15], Paint::plain(RED)).at(0.0, 0.1, 0.3));
    for elevation in [0.35, 0.7, 1.1] {
        scene.look_at(Vec2::new(0.1, 0.0), 1.3, elevation, 0.0);
        assert_all_found(&scene);
    }
}

#[test]
fn a_workspace_confines_the_search() {
    let frame = Scene::demo(0.0).shoot(0).frame;
    let mut segmenter = Segmenter::default();
    segmenter.workspace = Some(Workspace { min: [0.15, -1.0, 0.0], max: [1.0, 1.0, 2.0] });
    assert_eq!(segmenter.segment(&frame).unwrap().objects.len(), 2);
    segmenter.workspace = Some(Workspace { min: [5.0; 3], max: [6.0; 3] });
    assert_eq!(segmenter.segment(&frame).unwrap_err(), Blind::EmptyWorkspace);
}

#[test]
fn other_resolutions_show_the_same_objects() {
    for (width, height) in [(320, 240), (641, 479), (848, 480), (1280, 720)] {
        let mut scene = Scene::demo(0.0);
        (scene.size, scene.intrinsics) = ((width, height), Intrinsics::centred(1.1 * height as f32, (width, height)));
        assert_all_found(&scene);
    }
}

#[test]
fn frames_of_any_size_and_content_give_a_result() {
    let (mut rng, model, mut pipeline) = (seeded(11), Model::built_in(), Pipeline::default());
    for trial in 0..150 {
        let [width, height] = [(); 2].map(|()| [1, 2, 7, 33, 100, 257][rng.random_range(0..6)]);
        let color = Image::from_fn(width, height, |_, _| rng.random());
        let depth = Image::from_fn(width, height, |x, y| match trial % 5 {
            0 => 0.0,
            1 => f32::from_bits(rng.random()),
            2 => rng.random_range(0.3..3.0),
            3 => 1.0,
            _ => 1.0 - 0.05 * ((x / 9 % 2) * (y / 9 % 2)) as f32,
        });
        let frame = Frame::new(
            color,
            depth,
            Intrinsics::centred(rng.random_range(0.2..4.0) * width.max(height) as f32, (width, height)),
        )
        .unwrap();
        let observation = pipeline.process(&frame, &model);
        assert!(trial % 5 != 0 || matches!(observation.table, Err(Blind::NoDepth)));
        assert!(
            observation.detections.iter().all(|found| found
                .bounds
                .corners()
                .iter()
                .all(|corner| corner.sum().is_finite()))
        );
    }
}
