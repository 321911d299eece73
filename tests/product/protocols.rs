//! The published protocols and the presets, on small generated sets.

use std::fs;
use std::path::Path;

use rand::RngExt;
use serde_json::Value;
use tablesight::Model;
use tablesight::camera::Intrinsics;
use tablesight::describe::{Kind, Preset};
use tablesight::evaluate::protocol::{washington_category, washington_instance};
use tablesight::frame::to_millimetres;
use tablesight::image::Image;
use tablesight::image::file::{decode_color, encode_png};
use tablesight::sim::{Body, Paint, Scene};
use tempfile::TempDir;

use crate::fixture::{Word, fail, replay, scene_folder, succeed};

/// Three balls and three boxes, told apart by colour, each seen twice in each of three videos.
fn object_folder() -> TempDir {
    let root = TempDir::new().unwrap();
    for (category, instance, video, frame) in ndarray::indices((2, 3, 3, 2)) {
        let mut color = [0.1; 3];
        color[instance] = 0.9;
        let (paint, mut scene) = (Paint::plain(color), Scene::table(Paint::wood()));
        let body = scene.add(
            [Body::ellipsoid([0.08; 3], paint), Body::cuboid([0.1, 0.07, 0.04], paint)][category].clone().at(
                0.0,
                0.0,
                0.3 + 0.2 * frame as f32,
            ),
        );
        (scene.size, scene.intrinsics) = ((100, 100), Intrinsics::centred(570.3, (100, 100)));
        scene.look_at(Default::default(), 1.0, (30.0 + 15.0 * video as f32).to_radians(), 0.0);
        let (shot, category) = (scene.shoot(frame as u64), ["ball", "box"][category]);
        let folder = root.path().join(format!("{category}/{category}_{}", instance + 1));
        fs::create_dir_all(&folder).unwrap();
        let write = |part: &str, bytes: &[u8]| {
            fs::write(folder.join(format!("{category}_{}_{}_{frame}_{part}", instance + 1, [1, 2, 4][video])), bytes)
                .unwrap()
        };
        write("crop.png", &encode_png(shot.frame.color()));
        write("depthcrop.png", &encode_png(&to_millimetres(shot.frame.depth())));
        write("maskcrop.png", &encode_png(&shot.bodies.map(|seen| u8::from(seen == Some(body as u16)))));
        write("loc.txt", b"271,191\r\n");
    }
    root
}

fn evaluate(data: &Path, protocol: &str, flags: &[Word]) -> Value {
    serde_json::from_str(&succeed(
        &[&[&"evaluate" as Word, &data, &"--json", &"--protocol", &protocol], flags].concat(),
    ))
    .unwrap()
}

fn row_names(report: &Value) -> Vec<&str> {
    report["descriptors"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn the_splits_keep_videos_and_instances_apart() {
    let objects = object_folder();
    let split = washington_instance(objects.path()).unwrap().splits.next().unwrap();
    assert_eq!((split.training.len(), split.testing.len()), (24, 12));
    assert!(split.testing.iter().all(|sample| sample.group == 2));

    let held_out = || {
        let splits = washington_category(objects.path(), 0).unwrap().splits;
        let names = splits.inspect(|split| {
            assert!(
                split.training.iter().all(|seen| split.testing.iter().all(|unseen| seen.instance != unseen.instance))
            )
        });
        names
            .map(|split| split.testing.iter().step_by(6).map(|sample| sample.instance.to_string()).collect::<Vec<_>>())
            .collect::<Vec<_>>()
    };
    let drawn = held_out();
    assert!(
        drawn.len() == 10
            && drawn == held_out()
            && drawn.iter().all(|split| split.len() == 2)
            && drawn.iter().any(|split| *split != drawn[0])
    );
    fs::write(
        objects.path().join("testinstance_ids.txt"),
        "****** trial 1 ******\r\nball_3\r\nbox_1\r\n\r\n****** trial 2 ******\r\nball_2\r\nbox_2\r\n",
    )
    .unwrap();
    assert_eq!(held_out(), [["ball_3", "box_1"], ["ball_2", "box_2"]]);
}

#[test]
fn a_run_reports_each_descriptor_draws_its_confusion_and_resumes_from_its_cache() {
    let (objects, work) = (object_folder(), TempDir::new().unwrap());
    let (cache, picture) = (work.path().join("cache"), work.path().join("confusion.png"));
    let flags: [Word; 6] =
        [&"--cache", &cache, &"--confusion", &picture, &"--descriptors", &"palette,color,depth-size,depth-shape"];
    let report = evaluate(objects.path(), "washington-instance", &flags);
    assert_eq!(report["accuracy"], 100.0);
    assert_eq!(
        row_names(&report),
        ["color", "palette", "colour descriptors", "depth-shape", "depth-size", "depth descriptors", "all descriptors"]
    );
    assert!(report["descriptors"][5]["accuracies"][0].as_f64().unwrap() < 70.0, "depth cannot tell colours apart");
    assert!(decode_color(&fs::read(&picture).unwrap()).unwrap().pixels().contains(&[20, 80, 160]));

    let kept = tablesight::files::list(&tablesight::files::list(&cache).unwrap()[0]).unwrap();
    let modified = || kept.iter().map(|path| path.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>();
    fs::write(&kept[0], "cut short").unwrap();
    let before = modified();
    assert_eq!(evaluate(objects.path(), "washington-instance", &flags), report);
    assert!(modified()[0] != before[0] && modified()[1..] == before[1..], "only the damaged file is made again");
}

#[test]
fn depth_alone_tells_categories_with_two_layers_and_with_three() {
    let objects = object_folder();
    for layers in ["2", "3"] {
        let report = evaluate(
            objects.path(),
            "washington-category",
            &[&"--preset", &"depth-only", &"--layers", &layers, &"--splits", &"2", &"--search=false"],
        );
        assert_eq!((report["accuracy"].as_f64(), report["splits"].as_u64()), (Some(100.0), Some(2)));
    }
    fail(&[&"evaluate", &objects.path(), &"--protocol", &"cifar10"], &["data_batch_1.bin"]);
}

#[test]
fn the_paper_preset_has_the_papers_sizes_on_cifars_files() {
    let paper = Preset::Paper.settings();
    assert_eq!((paper.patch, paper.stride, paper.words, paper.energy, paper.descriptors.len()), (16, 8, 1000, 0.97, 6));

    // Class 0 has upright stripes in its red plane, and class 9 level ones.
    let (folder, mut rng) = (TempDir::new().unwrap(), tablesight::random::seeded(15));
    for name in (1..=5).map(|batch| format!("data_batch_{batch}.bin")).chain(["test_batch.bin".into()]) {
        let mut record = |class: u8| {
            let period = rng.random_range(3..6);
            let red =
                (0..1024).map(|pixel| 200 * (if class == 0 { pixel % 32 } else { pixel / 32 } / period % 2) as u8);
            [class].into_iter().chain(red).chain((0..2048).map(|_| rng.random_range(0..20))).collect::<Vec<u8>>()
        };
        fs::write(folder.path().join(name), [0, 9, 0, 9].map(&mut record).concat()).unwrap();
    }
    let model = folder.path().join("model");
    succeed(&[
        &"train",
        &folder.path(),
        &"--out",
        &model,
        &"--preset",
        &"paper",
        &"--descriptors",
        &"gradient,depth-size",
        &"--search=false",
    ]);
    let settings = Model::load(&model).unwrap().describer.settings().clone();
    assert_eq!(
        (settings.patch, settings.stride, settings.descriptors.iter().map(|part| part.kind).collect()),
        (8, 2, vec![Kind::Gradient])
    );
    assert!(succeed(&[&"evaluate", &folder.path(), &"--model", &model]).contains("100.0% on 4 views"));
    assert_eq!(
        evaluate(folder.path(), "cifar10", &[])["confusion"],
        serde_json::json!({"airplane": {"airplane": 2}, "truck": {"truck": 2}})
    );

    fs::write(folder.path().join("data_batch_3.bin"), [0; 5000]).unwrap();
    fail(&[&"evaluate", &folder.path(), &"--protocol", &"cifar10"], &["data_batch_3.bin", "truncated"]);
}

#[test]
fn a_depth_only_model_never_looks_at_colour() {
    let scenes = scene_folder(&[0.0, 0.1, 0.2]);
    let (model, pictures) = (scenes.path().join("model"), scenes.path().join("pictures"));
    succeed(&[&"train", &scenes.path(), &"--out", &model, &"--preset", &"depth-only"]);
    let outcome = || {
        (
            replay(scenes.path(), &[&"--model", &model, &"--draw", &pictures]),
            fs::read(pictures.join("000003.png")).unwrap(),
        )
    };
    let lit = outcome();
    assert_eq!(lit.0[2]["detections"].as_array().unwrap().iter().filter(|found| found["label"].is_string()).count(), 6);

    let mut rng = tablesight::random::seeded(16);
    for path in tablesight::files::pictures(&scenes.path().join("color")).unwrap() {
        fs::write(path, encode_png(&Image::from_fn(640, 480, |_, _| rng.random::<[u8; 3]>()))).unwrap();
    }
    assert!(outcome() == lit);
}
