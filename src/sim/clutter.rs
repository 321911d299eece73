//! Random scenes, as varied as possible: what the segmentation and the blank model learn from.

use std::f32::consts::{PI, TAU};

use rand::RngExt;

use super::paint::random_color;
use super::{Body, Color, Light, Paint, Pattern, Role, Scene, Sensor, Surface};
use crate::camera::Intrinsics;
use crate::geometry::{Rotation, Vec2, Vec3, transform};
use crate::random::Rng;

const PACKAGING: &[Pattern] =
    &[Pattern::Print, Pattern::Print, Pattern::Print, Pattern::Print, Pattern::Plain, Pattern::Stripes];
const HOUSEHOLD: &[Pattern] = &[
    Pattern::Plain,
    Pattern::Plain,
    Pattern::Plain,
    Pattern::Plain,
    Pattern::Print,
    Pattern::Speckle,
    Pattern::Stripes,
];

/// A number between `low` and `high`, evenly spread in its logarithm.
fn between(rng: &mut Rng, low: f32, high: f32) -> f32 {
    low * (high / low).powf(rng.random())
}

fn within(rng: &mut Rng, reach: f32) -> f32 {
    rng.random_range(-1.0..1.0) * reach
}

impl Body {
    /// A box or a cylinder in a printed wrapper, standing or lying.
    pub fn random_package(rng: &mut Rng) -> Self {
        let paint = Paint::random(rng, PACKAGING);
        let upright = match rng.random_range(0..10) {
            0..6 => Self::cuboid([between(rng, 0.025, 0.1), between(rng, 0.06, 0.2), between(rng, 0.07, 0.28)], paint),
            6 => return Self::cylinder(between(rng, 0.1, 0.2), between(rng, 0.03, 0.1), paint),
            _ => Self::cylinder(between(rng, 0.05, 0.11), between(rng, 0.06, 0.24), paint),
        };
        if rng.random_bool(0.45) { upright.lying() } else { upright }
    }

    /// Anything that might be on a table.
    pub fn random(rng: &mut Rng) -> Self {
        let (paint, other) = (Paint::random(rng, HOUSEHOLD), Paint::random(rng, HOUSEHOLD));
        let black = Paint::plain([between(rng, 0.02, 0.12); 3]).with(if rng.random_bool(0.6) {
            Surface::Absorbing
        } else {
            Surface::Shiny
        });
        let size = between(rng, 0.6, 1.4);
        match rng.random_range(0..26) {
            0..4 => Self::random_package(rng),
            4 | 5 => Self::ellipsoid([0.075 * size * between(rng, 1.0, 1.4), 0.075 * size, 0.07 * size], paint),
            6 | 7 => Self::mug(between(rng, 0.07, 0.1), between(rng, 0.07, 0.12), paint),
            8 | 9 => Self::vessel(
                0.17 * size,
                between(rng, 0.05, 0.09),
                between(rng, 0.35, 0.6),
                between(rng, 0.01, 0.15),
                paint,
            ),
            10 => Self::vessel(0.2 * size, between(rng, 0.012, 0.035), 0.65, 0.0, paint),
            11 => Self::vessel(
                0.075,
                0.11 * size,
                0.72,
                0.0,
                if rng.random_bool(0.5) { paint.with(Surface::Glass) } else { paint },
            ),
            12 => Self::bottle(between(rng, 0.05, 0.09), 0.2 * size, Paint::random(rng, PACKAGING), other),
            13 | 14 => Self::cuboid(
                [0.18 * size, 0.18 * size * between(rng, 0.4, 1.0), between(rng, 0.002, 0.03)],
                Paint::random(rng, PACKAGING),
            ),
            15 => {
                Self::cylinder(between(rng, 0.009, 0.02), 0.14, paint).with(Self::cylinder(0.014, 0.04, other)).lying()
            }
            16 => Self::cuboid([0.16 * size, 0.014, 0.004], paint)
                .with(Self::ellipsoid([0.055, 0.035, 0.01], other.with(Surface::Shiny)).at(0.08 * size, 0.0, 0.0)),
            17 => Self::cylinder(0.035 * size, 0.17, paint).with(Self::cylinder(0.052 * size, 0.05, black)).lying(),
            18 => Self::cuboid([0.13 * size, between(rng, 0.04, 0.08), between(rng, 0.008, 0.06)], black),
            19 => {
                let crown = Self::ellipsoid([0.18, 0.17, 0.2], paint).raised(-0.1);
                let brim = Self::ellipsoid([0.17, 0.16, 0.05], paint).at(0.08, 0.0, 0.0).raised(-0.012);
                Self { size: Vec3::new(0.24, 0.17, 0.1), ..Self::empty(Role::Object).with(crown).with(brim) }
            }
            20 => {
                let bend: Vec<Vec3> =
                    (-2..=2).map(|i| Vec3::new(0.04 * size * i as f32, 0.01 * (i * i) as f32 - 0.02, 0.017)).collect();
                Self {
                    size: Vec3::new(0.17 * size, 0.07, 0.034),
                    ..Self::empty(Role::Object).with_tube(&bend, 0.034, paint)
                }
            }
            21..24 => {
                // A toy: lumps of one material that sink into each other.
                let trunk = Self::ellipsoid(
                    [0.11 * size, between(rng, 0.05, 0.09) * size, between(rng, 0.05, 0.1) * size],
                    paint,
                );
                (0..rng.random_range(1..5)).fold(trunk, |toy, _| {
                    let (sides, bearing) = ([(); 3].map(|()| between(rng, 0.025, 0.06) * size), within(rng, PI));
                    let lump = Self::ellipsoid(sides, paint).at(
                        0.35 * toy.size.x * bearing.cos(),
                        0.35 * toy.size.y * bearing.sin(),
                        bearing,
                    );
                    let rise = rng.random_range(0.0..0.8) * toy.size.z;
                    toy.with(lump.raised(rise))
                })
            }
            24 => {
                let handles = Self::cuboid([0.23 * size, 0.05, 0.008], paint).raised(rng.random_range(0.0..0.07));
                Self::cylinder(0.17 * size, 0.08, paint).with(handles)
            }
            _ => Self::laptop(between(rng, 0.26, 0.36), rng.random_range(0.0..0.5), paint, black),
        }
    }

    /// Whether the footprints of two bodies overlap, by the separating axis test.
    fn overlaps(&self, other: &Self) -> bool {
        let axes = |body: &Self| [Vec3::x(), Vec3::y()].map(|axis| body.world_from_body.rotation * axis);
        let reach = |body: &Self, along: &Vec3| {
            (0..2).map(|i| axes(body)[i].dot(along).abs() * body.size[i] / 2.0).sum::<f32>()
        };
        let apart = (self.centre() - other.centre()).xy().push(0.0);
        [axes(self), axes(other)]
            .as_flattened()
            .iter()
            .all(|axis| apart.dot(axis).abs() < reach(self, axis) + reach(other, axis))
    }
}

impl Scene {
    /// An empty table of any size and finish, in any room, under any light, seen by any camera.
    pub fn random_table(rng: &mut Rng) -> Self {
        let mut paint = Paint::random(
            rng,
            &[
                Pattern::Plain,
                Pattern::Plain,
                Pattern::Wood,
                Pattern::Wood,
                Pattern::Wood,
                Pattern::Speckle,
                Pattern::Chequer,
                Pattern::Stripes,
            ],
        )
        .with(Surface::Matte);
        if matches!(paint.pattern, Pattern::Wood | Pattern::Speckle) {
            paint.colors[0] = if rng.random_bool(0.6) {
                Color::new(1.0, 0.76, 0.55) * between(rng, 0.2, 0.9)
            } else {
                paint.colors[0]
            };
            (paint.colors[1], paint.scale) = (paint.colors[0] * between(rng, 0.5, 0.95), between(rng, 0.004, 0.04));
        }
        let mut scene = Self::table(paint);
        let (length, width) = (between(rng, 0.8, 2.2), between(rng, 0.6, 1.3));
        let top = if rng.random_bool(0.15) {
            Body::cylinder(width * 1.3, 0.03, paint)
        } else {
            Body::cuboid([length, width, 0.03], paint)
        };
        scene.bodies[0] = top.scenery().raised(-0.03);
        scene.bodies[1].solids[0].paint = Paint::random(rng, HOUSEHOLD);
        scene.furnish(rng);

        let elevation =
            if rng.random_bool(0.12) { rng.random_range(70.0..90.0) } else { rng.random_range(18.0..65f32) };
        let azimuth = if rng.random_bool(0.5) { within(rng, 0.2) } else { within(rng, 1.4) };
        scene.look_at(
            Vec2::new(within(rng, 0.2), within(rng, 0.2)),
            between(rng, 0.55, 1.45),
            elevation.to_radians(),
            azimuth,
        );
        scene.world_from_camera.rotation *= Rotation::new(Vec3::z() * within(rng, 0.12));
        scene.intrinsics = Intrinsics::centred(between(rng, 440.0, 640.0), scene.size);
        scene.light = Light {
            lamp: Vec3::new(within(rng, 1.2), within(rng, 1.2), between(rng, 0.8, 2.2)),
            color: Color::from_fn(|_, _| 1.0 + within(rng, 0.1)) * between(rng, 0.55, 1.5),
            ambient: rng.random_range(0.3..0.85),
            softness: between(rng, 0.004, 0.06),
            gloss: between(rng, 0.02, 0.8),
        };
        scene.sensor = if rng.random_bool(0.08) { Sensor::perfect() } else { random_sensor(rng) };
        scene
    }

    /// A random table with scattered things or a pile on it, and sometimes an arm over it.
    pub fn random(rng: &mut Rng) -> Self {
        let mut scene = Self::random_table(rng);
        match rng.random_range(0..20) {
            0 => {}
            1..10 => {
                let count = rng.random_range(3..16);
                scene.pile_up(rng, count);
            }
            _ => (0..rng.random_range(3..20)).for_each(|_| scene.scatter(Body::random(rng), rng)),
        }
        if rng.random_bool(0.35) {
            scene.reach_in(rng);
        }
        scene
    }

    /// Adds walls, a seam, and furniture beside the table.
    fn furnish(&mut self, rng: &mut Rng) {
        let half = self.bodies[0].size / 2.0;
        for (x, y, yaw) in [(0.0, 1.0, 0.0), (1.0, 0.0, PI / 2.0), (-1.0, 0.0, PI / 2.0)] {
            let gap = if rng.random_bool(0.55) { 0.05 + between(rng, 0.002, 0.1) } else { between(rng, 0.3, 3.0) };
            let (x, y) = (x * (half.x + gap), y * (half.y + gap));
            if rng.random_bool(if x == 0.0 { 0.75 } else { 0.3 }) {
                self.add(
                    Body::cuboid([8.0, 0.1, 3.0], Paint::random(rng, HOUSEHOLD)).scenery().raised(-0.8).at(x, y, yaw),
                );
                if rng.random_bool(0.4) {
                    let sill = Body::cuboid(
                        [between(rng, 0.5, 2.0), 0.13, between(rng, 0.03, 0.6)],
                        Paint::random(rng, HOUSEHOLD),
                    );
                    self.add(sill.scenery().raised(between(rng, 0.08, 0.4)).at(x, y, yaw));
                }
            }
        }
        for _ in 0..rng.random_range(0..4) {
            let size = [between(rng, 0.2, 0.9), between(rng, 0.2, 0.6), rng.random_range(0.2..1.1)];
            let thing = Body::cuboid(size, Paint::random(rng, HOUSEHOLD)).scenery().raised(-0.75).at(
                within(rng, 1.8),
                rng.random_range(0.0..1.6),
                within(rng, PI),
            );
            if !thing.overlaps(&self.bodies[0]) {
                self.add(thing);
            }
        }
        if rng.random_bool(0.2) {
            let seam = Paint::plain((self.bodies[0].solids[0].paint.colors[0] * between(rng, 0.2, 0.8)).into());
            self.add(Body::cuboid([2.0 * half.x, between(rng, 0.001, 0.004), 0.0004], seam).scenery().at(
                0.0,
                within(rng, half.y / 2.0),
                0.0,
            ));
        }
    }

    /// The point of the table's plane that a pixel sees, given as shares of the picture's sides.
    fn aim(&self, u: f32, v: f32) -> Vec2 {
        let ray = self.world_from_camera.rotation * self.intrinsics.ray(u * self.size.0 as f32, v * self.size.1 as f32);
        let eye = self.world_from_camera.translation.vector;
        (eye - ray * eye.z / ray.z.min(-0.05)).xy()
    }

    fn fits(&self, body: &Body) -> bool {
        let (table, place) = (&self.bodies[0], body.centre().xy());
        let margin = body.size.xy().max() * 0.45;
        let round = table.size.x == table.size.y;
        if round {
            place.norm() + margin < table.size.x / 2.0
        } else {
            (0..2).all(|i| place[i].abs() + margin < table.size[i] / 2.0)
        }
    }

    fn under<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = &'a Body> {
        self.bodies.iter().filter(|other| other.role == Role::Object && other.overlaps(body))
    }

    /// Puts `body` on a free part of the table in view, if one is found.
    pub fn scatter(&mut self, body: Body, rng: &mut Rng) {
        for _ in 0..20 {
            let place = self.aim(rng.random(), rng.random_range(0.0..1.05));
            let body = body.clone().at(place.x, place.y, within(rng, PI));
            if self.fits(&body) && self.under(&body).next().is_none() {
                self.add(body);
                return;
            }
        }
    }

    /// Adds up to `count` things that touch, stand on and lean on each other.
    pub fn pile_up(&mut self, rng: &mut Rng, count: usize) {
        let (middle, grain) = (self.aim(rng.random_range(0.4..0.6), rng.random_range(0.5..0.7)), within(rng, PI));
        for _ in 0..count {
            let body = if rng.random_bool(0.75) { Body::random_package(rng) } else { Body::random(rng) };
            let yaw = if rng.random_bool(0.45) {
                grain + rng.random_range(0..4) as f32 * PI / 2.0 + within(rng, 0.08)
            } else {
                within(rng, PI)
            };
            let (start, bearing) =
                (middle + Vec2::new(within(rng, 0.12), within(rng, 0.12)), rng.random_range(0.0..TAU));
            let mut places = (0..120)
                .map(|step| start + Vec2::new(bearing.cos(), bearing.sin()) * 0.004 * step as f32)
                .map(|place| body.clone().at(place.x, place.y, yaw));
            let placed = if rng.random_bool(0.4) {
                places.next().and_then(|body| self.stack(body, rng))
            } else {
                places.find(|body| self.under(body).next().is_none())
            };
            self.bodies.extend(placed.filter(|body| self.fits(body)));
        }
    }

    fn stack(&self, body: Body, rng: &mut Rng) -> Option<Body> {
        let top = self.under(&body).map(|other| other.centre().z + other.size.z / 2.0).fold(0.0, f32::max);
        let leans = top > 0.0 && top < body.size.x && rng.random_bool(0.4);
        (top < 0.22).then(|| {
            if leans {
                body.clone().raised(0.75 * top).tilted(Vec3::y() * (top / body.size.x).asin().min(0.7))
            } else {
                body.raised(top)
            }
        })
    }

    /// Adds an arm, a person's or a robot's, that comes from outside the picture.
    fn reach_in(&mut self, rng: &mut Rng) {
        let (target, height) =
            (self.aim(rng.random_range(0.1..0.9), rng.random_range(0.3..0.9)), between(rng, 0.04, 0.24));
        let bearing = rng.random_range(0.0..TAU);
        let (back, camera_from_world) =
            (Vec3::new(bearing.cos(), bearing.sin(), 0.0), self.world_from_camera.inverse());
        let mut wrist = target.push(height);
        if rng.random_bool(0.4) {
            // Only the hand, or its fingertips, have come into view.
            let in_view = |point: &Vec3| {
                let pixel = self.intrinsics.project(transform(&camera_from_world, *point));
                (0.0..self.size.0 as f32).contains(&pixel.x) && (0.0..self.size.1 as f32).contains(&pixel.y)
            };
            wrist = (0..60).map(|step| wrist + back * 0.01 * step as f32).take_while(in_view).last().unwrap_or(wrist)
                + back * rng.random_range(0.0..0.13);
        }
        let elbow = wrist + Vec3::new(bearing.cos(), bearing.sin(), rng.random_range(0.0..0.6)) * 1.3;
        let skin = Paint::plain((Color::new(0.92, 0.68, 0.56) * between(rng, 0.35, 1.0)).into());
        let sleeve = if rng.random_bool(0.4) { skin } else { Paint::random(rng, HOUSEHOLD) };
        let arm = match rng.random_range(0..6) {
            0 => Body::empty(Role::Arm).with_tube(&[elbow, wrist], between(rng, 0.05, 0.1), sleeve),
            1 => Body::empty(Role::Arm).with(
                Body::cuboid([1.3, between(rng, 0.05, 0.1), 0.04], sleeve)
                    .at(wrist.x + 0.65 * bearing.cos(), wrist.y + 0.65 * bearing.sin(), bearing)
                    .raised(wrist.z),
            ),
            2 => Body::arm(elbow, wrist, sleeve, Paint::plain(random_color(rng).into())),
            _ => Body::arm(elbow, wrist, sleeve, skin),
        };
        if (0..10).all(|i| transform(&camera_from_world, wrist.lerp(&elbow, i as f32 / 9.0)).norm() > 0.3) {
            self.add(arm);
        }
    }
}

fn random_sensor(rng: &mut Rng) -> Sensor {
    let stereo = rng.random_bool(0.25);
    Sensor {
        grain: between(rng, 0.004, 0.04),
        blur: rng.random_range(0.2..0.8),
        depth_noise: between(rng, 0.0006, 0.0024),
        blotch: if stereo { between(rng, 6.0, 20.0) } else { between(rng, 1.0, 6.0) },
        warp: between(rng, 0.0005, 0.007),
        jitter: rng.random_range(0.3..3.0),
        offset: Vec2::new(within(rng, 1.0).powi(3) * 6.0, within(rng, 1.0).powi(3) * 4.0),
        baseline: between(rng, 0.01, 0.08),
        holes: between(rng, 0.01, 0.25),
        flying: if stereo { rng.random() } else { 0.05 },
        border: if rng.random_bool(0.5) { rng.random_range(4..36) } else { 0 },
    }
}
