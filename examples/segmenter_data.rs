//! Writes training data for `training/segmenter.py`: the cues of simulated or recorded frames, and
//! which object each cell shows.
//!
//! A frame is 240 rows of 320 cells. A cell is its cues, times 127, and a label, all as signed
//! bytes. The label is 0 for the background, 1 for an arm, and from 2 up for objects.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use rand::{RngExt, seq::IndexedRandom};
use tablesight::dataset::coco::{self, Marked};
use tablesight::frame::Frame;
use tablesight::geometry::{Plane, Vec3};
use tablesight::image::{Image, Mask};
use tablesight::random::{Rng, seeded};
use tablesight::segment::Segmenter;
use tablesight::sim::{Role, Scene};
use tablesight::source::SceneFolder;

#[derive(Parser)]
struct Arguments {
    out: PathBuf,
    /// How many scenes to simulate, or how many variations of each recorded frame to make.
    #[arg(long)]
    count: u64,
    /// A scene folder of 640x480 frames with masks. Without one, scenes are simulated.
    #[arg(long)]
    scenes: Option<PathBuf>,
    /// As `K/N`: leave out the Kth of N blocks of neighbouring frames, for cross-validation.
    #[arg(long)]
    hold_out: Option<String>,
}

struct Recorded {
    frame: Frame,
    plane: Plane,
    masks: Vec<Mask>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut out = BufWriter::new(std::fs::File::create(&arguments.out)?);
    let mut segmenter = Segmenter::default();
    let mut write = |frame: &Frame, labels: &Image<u8>, is_table: &dyn Fn(&Plane) -> bool| -> Result<()> {
        match segmenter.cues(frame) {
            Ok((support, cues)) if is_table(&support.plane) => {
                for (x, y) in tablesight::image::Region::whole(cues.size()).pixels() {
                    out.write_all(&cues[(x, y)].map(|cue| ((cue * 127.0).round() as i8).cast_unsigned()))?;
                    out.write_all(&[labels[(2 * x + y % 2, 2 * y + x % 2)]])?;
                }
            }
            _ => eprintln!("left out a frame whose table was not found"),
        }
        Ok(())
    };

    if arguments.scenes.is_none() {
        for seed in 0..arguments.count {
            let scene = Scene::random(&mut seeded(seed));
            let shot = scene.shoot(seed);
            let label = |body: u16| match scene.bodies[usize::from(body)].role {
                Role::Scenery => 0,
                Role::Arm => 1,
                Role::Object => body as u8,
            };
            let up = scene.world_from_camera.rotation.inverse() * Vec3::z();
            let is_table = |plane: &Plane| {
                plane.normal.dot(&up) > 0.995 && (plane.offset - scene.world_from_camera.translation.z).abs() < 0.025
            };
            write(&shot.frame, &shot.bodies.map(|body| body.map_or(0, label)), &is_table)?;
        }
    } else {
        let (recorded, mut rng) = (read(&arguments)?, seeded(0));
        for variation in 0..arguments.count {
            for original in &recorded {
                let (frame, labels) = vary(original, &recorded, variation, &mut rng)?;
                write(&frame, &labels, &|plane| plane.normal.dot(&original.plane.normal) > 0.995)?;
            }
        }
    }
    Ok(out.flush()?)
}

fn read(arguments: &Arguments) -> Result<Vec<Recorded>> {
    let folder = arguments.scenes.as_ref().context("no scene folder")?;
    let (fold, folds) = match &arguments.hold_out {
        Some(text) => text
            .split_once('/')
            .and_then(|(fold, folds)| fold.parse().ok().zip(folds.parse().ok()))
            .context("--hold-out takes K/N")?,
        None => (1, 1),
    };
    let (scenes, mut recorded) = (SceneFolder::open(folder)?, Vec::new());
    for (index, picture) in coco::read(&folder.join("annotations.json"))?.into_iter().enumerate() {
        if index / 5 % folds == fold {
            continue;
        }
        let frame = scenes.frame(&picture.name)?;
        let marked = picture.objects.iter().filter_map(|object| object.marked(frame.size()).ok()?);
        let masks =
            marked.filter_map(|marked| if let Marked::Mask(mask) = marked { Some(mask) } else { None }).collect();
        recorded.push(Recorded { plane: Segmenter::default().cues(&frame)?.0.plane, frame, masks });
    }
    Ok(recorded)
}

/// The first variation is the frame itself. Later ones have other colours, and every second one
/// has objects of other frames pasted beside its own.
fn vary(original: &Recorded, all: &[Recorded], variation: u64, rng: &mut Rng) -> Result<(Frame, Image<u8>)> {
    let (mut color, mut depth) = (original.frame.color().clone(), original.frame.depth().clone());
    let mut labels = Image::filled(color.width(), color.height(), 0u8);
    (2..).zip(&original.masks).for_each(|(label, mask)| mask.pixels().for_each(|pixel| labels[pixel] = label));

    let pasted = if variation % 2 == 1 { rng.random_range(2..9) } else { 0 };
    for label in (60..).take(pasted) {
        let source = all.choose(rng).context("no frames")?;
        let (Some(mask), Some(anchor)) = (source.masks.choose(rng), original.masks.choose(rng)) else { continue };
        let foot =
            |mask: &Mask| (mask.region().x as f32 + mask.region().width as f32 / 2.0, mask.region().rows().end as f32);
        let reach = (mask.region().width + anchor.region().width) as f32 * 0.7;
        let (from, to) = (
            foot(mask),
            (foot(anchor).0 + rng.random_range(-reach..reach), foot(anchor).1 + rng.random_range(-0.6..0.6) * reach),
        );
        let ground = |scene: &Recorded, (x, y): (f32, f32)| scene.plane.hit(scene.frame.intrinsics().ray(x, y)).z;
        if mask.area() > 40_000 || depth.nearest(to.0, to.1).is_none_or(|z| z == 0.0) {
            continue;
        }
        for (x, y) in mask.pixels() {
            let target = (x as f32 + (to.0 - from.0).round(), y as f32 + (to.1 - from.1).round());
            let Some(behind) = depth.nearest(target.0, target.1) else { continue };
            // The same share of the way to the table as in the source keeps the object standing on it.
            let z = source.frame.depth()[(x, y)] / ground(source, (x as f32, y as f32)) * ground(original, target);
            let pixel = (target.0 as usize, target.1 as usize);
            if labels[pixel] == 0 || if z > 0.0 && behind > 0.0 { z < behind } else { to.1 > foot(anchor).1 } {
                (color[pixel], depth[pixel], labels[pixel]) = (source.frame.color()[(x, y)], z, label);
            }
        }
    }

    if variation > 0 {
        let (turn, gamma, vividness) =
            (rng.random_range(0..3), rng.random_range(0.7..1.4f32), rng.random_range(0.5..1.2));
        let exposure = rng.random_range(0.55..1.25);
        let gains = [(); 3].map(|()| exposure * rng.random_range(0.85..1.15));
        color = color.map(|pixel| {
            let grey = pixel.iter().map(|&value| f32::from(value)).sum::<f32>() / 3.0;
            std::array::from_fn(|c| {
                (((grey + (f32::from(pixel[(c + turn) % 3]) - grey) * vividness).max(0.0) / 255.0).powf(gamma)
                    * gains[c]
                    * 255.0) as u8
            })
        });
    }
    Ok((Frame::new(color, depth, *original.frame.intrinsics())?, labels))
}
