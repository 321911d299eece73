//! Identity and events, on simulated videos.

use std::collections::BTreeSet;

use tablesight::camera::Intrinsics;
use tablesight::dataset::{lessons_of, simulated};
use tablesight::geometry::{Vec2, Vec3};
use tablesight::image::Image;
use tablesight::observation::Observation;
use tablesight::sim::{Body, Paint, Role, Scene, Shot};
use tablesight::track::Change;
use tablesight::{Frame, Model, Pipeline};

const MUG: usize = 4;
const BOWL: usize = 5;
const ORANGE: usize = 6;

struct Video {
    pipeline: Pipeline,
    model: Model,
    frames: u32,
    events: Vec<(Change, u64)>,
}

impl Video {
    /// Plays the demo's table at rest until all of it has appeared.
    fn start() -> (Self, Scene) {
        let (mut model, scene) = (Model::blank(), Scene::demo(0.0));
        model.teach_all(&lessons_of(&simulated::demo(), Default::default()).unwrap());
        let mut video = Self { pipeline: Pipeline::default(), model, frames: 0, events: Vec::new() };
        video.hold(&scene, 5);
        assert_eq!(std::mem::take(&mut video.events), (1..=7).map(|id| (Change::Appeared, id)).collect::<Vec<_>>());
        (video, scene)
    }

    fn show(&mut self, scene: &Scene) -> (Shot, Observation) {
        self.frames += 1;
        let mut shot = scene.shoot(self.frames.into());
        shot.frame.time = tablesight::source::PERIOD * self.frames;
        let observation = self.pipeline.process(&shot.frame, &self.model);
        self.events.extend(observation.events.iter().map(|event| (event.change, event.track_id)));
        (shot, observation)
    }

    fn hold(&mut self, scene: &Scene, frames: usize) {
        (0..frames).for_each(|_| drop(self.show(scene)));
    }

    /// Shows a frame, and returns the track id and the label of a body.
    fn identify(&mut self, scene: &Scene, body: usize) -> (u64, Option<String>) {
        identity(&self.show(scene), body).expect("the body is found")
    }
}

fn identity((shot, observation): &(Shot, Observation), body: usize) -> Option<(u64, Option<String>)> {
    let truth = shot.mask(body)?;
    let found = observation.detections.iter().find(|found| found.mask.iou(&truth) > 0.5)?;
    Some((found.track_id, found.label.as_ref().map(ToString::to_string)))
}

#[test]
fn a_resting_table_has_steady_labels_and_boxes_and_no_events() {
    let (mut video, scene) = Video::start();
    let first = video.show(&scene).1;
    for _ in 0..45 {
        let seen = video.show(&scene);
        for (body, truth) in scene.bodies.iter().enumerate().filter(|(_, body)| body.role == Role::Object) {
            assert_eq!(identity(&seen, body).unwrap().1.unwrap_or_default(), truth.name);
        }
        for found in &seen.1.detections {
            let before = first.detections.iter().find(|before| before.track_id == found.track_id).unwrap();
            assert!(
                (before.bounds.centre() - found.bounds.centre()).norm() < 0.005,
                "{:?}, then {:?} for {:?}",
                before.bounds,
                found.bounds,
                found.label
            );
        }
    }
    assert_eq!(video.events, []);
}

#[test]
fn ids_survive_the_camera_swinging_away_and_back() {
    let (mut video, mut scene) = Video::start();
    let (mut pairs, mut fewest) = (BTreeSet::new(), 7);
    for step in 0..70 {
        let swing = (step as f32 * std::f32::consts::TAU / 70.0).sin();
        scene.look_at(Vec2::new(0.5 * swing, 0.02), 0.95, 0.84 - 0.15 * swing, 0.4 * swing);
        let seen = video.show(&scene);
        pairs.extend((2..9).filter_map(|body| Some((body, identity(&seen, body)?.0))));
        fewest = fewest.min(seen.1.detections.len());
    }
    assert!(fewest < 7, "nothing left the view");
    assert_eq!(pairs.len(), 7, "{pairs:?}");
    assert_eq!(video.events, []);
}

#[test]
fn an_arm_is_not_an_object_and_what_it_hides_is_not_removed() {
    let (mut video, mut scene) = Video::start();
    let before = video.identify(&scene, ORANGE);
    let (skin, mut hidden) = (Paint::plain([0.85, 0.62, 0.5]), 0);
    let arm = scene.add(Body::cuboid([0.01; 3], skin));
    for step in (0..15).chain([15; 15]).chain((0..15).rev()) {
        let wrist = Vec3::new(0.05, -0.6 + 0.022 * step as f32, 0.17);
        scene.bodies[arm] = Body::arm(wrist + Vec3::new(0.0, -0.6, 0.1), wrist, Paint::plain([0.2, 0.25, 0.4]), skin);
        let seen = video.show(&scene);
        hidden +=
            usize::from(identity(&seen, ORANGE).is_none() || seen.0.mask(ORANGE).is_none_or(|mask| mask.area() < 500));
        assert_eq!(identity(&seen, arm), None, "step {step}");
    }
    scene.bodies.pop();
    assert!(hidden >= 10, "the arm hid the orange in only {hidden} frames");
    assert_eq!(video.identify(&scene, ORANGE), before);
    assert_eq!(video.events, []);
}

#[test]
fn moving_removing_and_returning_an_object_are_announced_under_one_id() {
    let (mut video, mut scene) = Video::start();
    let (id, label) = video.identify(&scene, ORANGE);
    for _ in 0..6 {
        scene.bodies[ORANGE].world_from_body.translation.x += 0.012;
        video.show(&scene);
    }
    video.hold(&scene, 8);
    assert_eq!(std::mem::take(&mut video.events), [(Change::Moved, id)]);

    let orange = scene.bodies.remove(ORANGE);
    video.hold(&scene, 12);
    assert_eq!(std::mem::take(&mut video.events), [(Change::Removed, id)]);

    let returned = scene.add(orange.at(-0.1, -0.24, 0.0));
    video.hold(&scene, 4);
    assert_eq!(video.identify(&scene, returned), (id, label));
    assert_eq!(video.events, [(Change::Appeared, id)]);
}

#[test]
fn two_objects_that_swap_places_take_their_ids_and_labels_along() {
    let (mut video, mut scene) = Video::start();
    let before = [MUG, BOWL].map(|body| video.identify(&scene, body));
    let places = [MUG, BOWL].map(|body| scene.bodies[body].world_from_body);
    (scene.bodies[BOWL].world_from_body, scene.bodies[MUG].world_from_body) = (places[0], places[1]);
    video.hold(&scene, 2);
    assert_eq!([MUG, BOWL].map(|body| video.identify(&scene, body)), before);
}

#[test]
fn a_stranger_in_an_objects_place_gets_neither_its_id_nor_its_label() {
    let (mut video, mut scene) = Video::start();
    let (id, _) = video.identify(&scene, ORANGE);
    scene.bodies[ORANGE] = Body::cuboid([0.07; 3], Paint::plain([0.1, 0.7, 0.8])).at(0.05, -0.19, 0.0);
    assert_eq!(video.identify(&scene, ORANGE), (8, None));
    video.hold(&scene, 10);
    assert_eq!(video.events, [(Change::Appeared, 8), (Change::Removed, id)]);
}

#[test]
fn things_that_slide_together_past_one_that_stays_have_moved() {
    let (mut video, mut scene) = Video::start();
    for _ in 0..5 {
        scene.bodies[3..9].iter_mut().for_each(|body| body.world_from_body.translation.x += 0.012);
        video.show(&scene);
    }
    video.hold(&scene, 8);
    assert_eq!(video.events.iter().map(|(change, _)| *change).collect::<Vec<_>>(), [Change::Moved; 6]);
}

#[test]
fn an_object_under_something_too_near_for_depth_is_not_removed() {
    let (mut video, scene) = Video::start();
    let (shot, covered) = (scene.shoot(0), |x: usize, y: usize| (290..410).contains(&x) && y > 290);
    let color = Image::from_fn(640, 480, |x, y| if covered(x, y) { [60, 60, 70] } else { shot.frame.color()[(x, y)] });
    let depth = Image::from_fn(640, 480, |x, y| if covered(x, y) { 0.0 } else { shot.frame.depth()[(x, y)] });
    assert!(shot.mask(ORANGE).unwrap().pixels().all(|(x, y)| covered(x, y)));
    let frame = Frame::new(color, depth, scene.intrinsics).unwrap();
    assert!(
        (0..20)
            .flat_map(|_| video.pipeline.process(&frame, &video.model).events)
            .all(|event| event.change != Change::Removed)
    );
}

#[test]
fn a_sensors_noise_alone_seldom_has_a_frame_segmented_again() {
    let (scene, mut segmenter) = (Scene::laid_out((640, 480), 12), tablesight::segment::Segmenter::default());
    // Fresh noise gives a plane that differs in its last digits, and a reused result the very same.
    let planes: Vec<_> =
        (0..20).map(|seed| segmenter.follow(&scene.shoot(seed).frame).unwrap().support.plane).collect();
    let fresh = planes.chunk_by(|a, b| a == b).count();
    assert!(fresh <= 6, "{fresh} of 20");
}

#[test]
fn a_resting_video_follows_a_change_of_resolution_and_a_small_new_object() {
    let (mut video, mut scene) = Video::start();
    for size in [(1280, 960), (640, 480)] {
        (scene.size, scene.intrinsics) = (size, Intrinsics::centred(0.82 * size.0 as f32, size));
        assert_eq!(video.identify(&scene, MUG).1.unwrap(), "mug");
        video.hold(&scene, 5);
    }
    let coin = scene.add(Body::cylinder(0.035, 0.003, Paint::plain([0.1, 0.2, 0.7])).at(-0.1, -0.24, 0.0));
    assert_eq!(video.identify(&scene, coin).1, None);
}

#[test]
fn a_wrist_cameras_objects_stand_still_in_the_robots_frame() {
    let (mut scene, mut pipeline, model) = (Scene::demo(0.0), Pipeline::default(), Model::blank());
    let mut ids = BTreeSet::new();
    for step in 0..6 {
        scene.look_at(Vec2::zeros(), 1.0, 0.95, 0.4 * step as f32 - 1.0);
        let mut shot = scene.shoot(step);
        shot.frame.base_from_camera = Some(scene.world_from_camera);
        let detections = pipeline.process(&shot.frame, &model).detections;
        let cereal =
            detections.iter().find(|found| (found.bounds.centre() - scene.bodies[2].centre()).norm() < 0.01).unwrap();
        assert!((cereal.bounds.pose.rotation * Vec3::z()).z > 0.999);
        ids.insert(cereal.track_id);
    }
    assert_eq!(ids.len(), 1);
}
