//! The `rica` preset and its protocols, on small generated sets.

use std::collections::BTreeSet;
use std::fs;

use rand::RngExt;
use serde_json::Value;
use tablesight::Model;
use tablesight::dataset::Sample;
use tablesight::evaluate::protocol::{caltech101, stl10};
use tablesight::image::Image;
use tablesight::image::file::{decode_color, encode_png};
use tablesight::model::{Label, Lesson};
use tablesight::sim::Scene;
use tablesight::view::View;
use tempfile::TempDir;

use crate::fixture::{fail, replay, scene_folder, succeed};

#[test]
fn learned_features_train_serve_and_are_taught_beside_a_kernel_descriptor() {
    let (training, testing) = (scene_folder(&[0.0, 2.0]), scene_folder(&[1.0]));
    let [path, filters] = ["model", "filters.png"].map(|name| testing.path().join(name));
    let descriptors = "color-rica,depth-shape";
    succeed(&[
        &"train",
        &training.path(),
        &"--out",
        &path,
        &"--preset",
        &"rica",
        &"--descriptors",
        &descriptors,
        &"--filters",
        &filters,
    ]);
    let frames = replay(testing.path(), &[&"--model", &path]);
    let labels: BTreeSet<_> =
        frames[0]["detections"].as_array().unwrap().iter().filter_map(|found| found["label"].as_str()).collect();
    assert_eq!(labels, ["book", "bottle", "bowl", "cereal_box", "mug", "orange"].into());
    let picture = decode_color(&fs::read(filters).unwrap()).unwrap();
    assert!(picture.size() == (800, 800) && picture.pixels().iter().collect::<BTreeSet<_>>().len() > 200);

    let duck = |moment: f32| {
        let shot = Scene::demo(moment).shoot(5);
        View::cut(&shot.frame, &shot.mask(8).unwrap(), true)
    };
    let mut model = Model::load(&path).unwrap();
    model.teach_all(&[Lesson { label: Label::new("duck").unwrap(), views: vec![duck(0.0)] }]);
    let vector = model.describer.describe(&duck(1.0), &tablesight::describe::Variation::NONE);
    assert_eq!(model.classify(&[vector])[0][0].label.as_str(), "duck");

    fail(&[&"train", &training.path(), &"--out", &path, &"--layers", &"1"], &["two layers"]);
    fail(&[&"train", &training.path(), &"--out", &path, &"--filters", &"unused.png"], &["--preset rica"]);
}

fn picture_of(sample: &Sample) -> Image<[u8; 3]> {
    sample.view().unwrap().color.clone().unwrap()
}

#[test]
fn caltech_draws_30_against_at_most_50_in_grey_and_leaves_out_the_background() {
    let root = TempDir::new().unwrap();
    for (class, count) in [("BACKGROUND_Google", 40), ("few", 33), ("many", 90)] {
        let folder = root.path().join("101_ObjectCategories").join(class);
        fs::create_dir_all(&folder).unwrap();
        for index in 0..count {
            // Its grey level tells which picture it is.
            fs::write(
                folder.join(format!("image_{index:04}.png")),
                encode_png(&Image::filled(9, 7, [index + 100, index, index])),
            )
            .unwrap();
        }
    }
    let benchmark = caltech101(root.path(), 0).unwrap();
    assert!(benchmark.by_class && benchmark.splits.len() == 10);
    let identities = |samples: &[Sample]| -> BTreeSet<_> {
        samples.iter().map(|sample| (sample.instance.to_string(), picture_of(sample)[(149, 149)])).collect()
    };
    let splits: Vec<_> =
        benchmark.splits.take(2).map(|split| [&split.training, &split.testing].map(|part| identities(part))).collect();
    let [training, testing] = &splits[0];
    assert!(training.len() == 60 && testing.len() == 53 && training.is_disjoint(testing) && splits[0] != splits[1]);
    assert!(training.union(testing).any(|(class, level)| class == "few" && *level == [30; 3]));
}

#[test]
fn stl_reads_its_official_files_and_its_folders_alike_and_one_layer_tells_stripes() {
    let (official, folders, mut rng) =
        (TempDir::new().unwrap(), TempDir::new().unwrap(), tablesight::random::seeded(31));
    let binary = official.path().join("stl10_binary");
    fs::create_dir(&binary).unwrap();
    for part in ["train", "test"] {
        let (mut pixels, mut classes) = (Vec::new(), Vec::new());
        for index in 0..8 {
            // An airplane has upright stripes, and a truck level ones.
            let ((class, name), shift) = ([(1, "airplane"), (10, "truck")][index % 2], rng.random_range(0..10));
            let picture = Image::from_fn(96, 96, |x, y| {
                [200 * (([x, y][index % 2] + shift) / 5 % 2) as u8, rng.random_range(0..20), 90]
            });
            pixels.extend(ndarray::indices((3, 96, 96)).into_iter().map(|(channel, x, y)| picture[(x, y)][channel]));
            classes.push(class);
            fs::create_dir_all(folders.path().join(part).join(name)).unwrap();
            fs::write(folders.path().join(format!("{part}/{name}/{index:04}.png")), encode_png(&picture)).unwrap();
        }
        fs::write(binary.join(format!("{part}_X.bin")), pixels).unwrap();
        fs::write(binary.join(format!("{part}_y.bin")), classes).unwrap();
    }
    let folds = [&binary, folders.path()].map(|folder| {
        fs::write(folder.join("fold_indices.txt"), "7 0 1 2 \r\n3 4 5 6 \r\n").unwrap();
        let samples = stl10(folder).unwrap().splits.flat_map(|split| split.training);
        samples.map(|sample| (sample.instance.to_string(), picture_of(&sample))).collect::<Vec<_>>()
    });
    assert!(folds[0] == folds[1] && folds[0].len() == 8 && folds[0][0].0 == "truck");

    let report: Value = serde_json::from_str(&succeed(&[
        &"evaluate",
        &official.path(),
        &"--protocol",
        &"stl10",
        &"--preset",
        &"rica",
        &"--layers",
        &"1",
        &"--splits",
        &"1",
        &"--json",
    ]))
    .unwrap();
    assert_eq!(report["accuracy"], 100.0);

    fs::write(binary.join("test_X.bin"), [0; 30_000]).unwrap();
    fail(&[&"evaluate", &official.path(), &"--protocol", &"stl10"], &["test_X.bin", "truncated"]);
    fs::write(folders.path().join("fold_indices.txt"), "1 2 8").unwrap();
    fail(&[&"evaluate", &folders.path(), &"--protocol", &"stl10"], &["fold_indices.txt", "\"8\""]);
}
