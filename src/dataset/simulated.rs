//! Labelled views from the simulator.

use rayon::prelude::*;

use super::Sample;
use crate::model::Label;
use crate::random::seeded;
use crate::sim::{Body, Role, Scene, Shot};
use crate::view::View;

/// The fewest pixels of a view.
const MIN_AREA: usize = 200;

fn views<'a>(scene: &'a Scene, shot: &'a Shot) -> impl Iterator<Item = (&'a Body, View)> {
    let objects = scene.bodies.iter().enumerate().filter(|(_, body)| body.role == Role::Object);
    objects.filter_map(|(index, body)| {
        Some((body, View::cut(&shot.frame, &shot.mask(index).filter(|mask| mask.area() >= MIN_AREA)?, true)))
    })
}

/// The demo's named objects, each in several poses.
pub fn demo() -> Vec<Sample> {
    let samples = |moment: usize| {
        let scene = Scene::demo(1.7 * moment as f32);
        let shot = scene.shoot(moment as u64);
        views(&scene, &shot)
            .filter_map(|(body, view)| Some(Sample::new(view, Label::new(body.name).ok()?, moment)))
            .collect::<Vec<_>>()
    };
    (0..8).into_par_iter().flat_map_iter(samples).collect()
}

/// About a thousand random things on random tables, each seen once and all under one label.
pub fn clutter() -> Vec<Sample> {
    let label = Label::new("clutter").expect("that is a label");
    let samples = |index: usize| {
        let mut rng = seeded(index as u64);
        let mut scene = Scene::random_table(&mut rng);
        (0..10).for_each(|_| scene.scatter(Body::random(&mut rng), &mut rng));
        let shot = scene.shoot(index as u64);
        views(&scene, &shot).map(|(_, view)| Sample::new(view, label.clone(), index)).collect::<Vec<_>>()
    };
    (0..130).into_par_iter().flat_map_iter(samples).collect()
}
