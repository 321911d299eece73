//! Training, evaluating, and the model file.

use std::fs;

use rand::RngExt;
use serde_json::{Value, json};
use tablesight::Model;
use tablesight::image::{Image, file::encode_png};

use crate::fixture::{fail, replay, scene_folder, succeed};

fn accuracy(data: &std::path::Path, model: &std::path::Path) -> f64 {
    serde_json::from_str::<Value>(&succeed(&[&"evaluate", &data, &"--model", &model, &"--json"])).unwrap()["accuracy"]
        .as_f64()
        .unwrap()
}

#[test]
fn a_trained_model_names_its_objects_in_new_frames_and_is_the_same_each_time() {
    let (training, testing) = (scene_folder(&[0.0, 2.0, 4.0, 6.0]), scene_folder(&[1.0, 9.0]));
    let [first, second, categories] = ["first", "second", "categories"].map(|name| testing.path().join(name));
    for model in [&first, &second] {
        succeed(&[&"train", &training.path(), &"--out", model]);
    }
    assert!(fs::read(&first).unwrap() == fs::read(&second).unwrap());
    assert_eq!(accuracy(testing.path(), &first), 100.0);
    for frame in replay(testing.path(), &[&"--model", &first, &"--stills"]) {
        let mut labels: Vec<_> =
            frame["detections"].as_array().unwrap().iter().map(|found| found["label"].as_str()).collect();
        labels.sort();
        assert_eq!(
            labels,
            [None, Some("book"), Some("bottle"), Some("bowl"), Some("cereal_box"), Some("mug"), Some("orange")]
        );
    }

    succeed(&[&"train", &training.path(), &"--out", &categories, &"--labels", &"category"]);
    assert_eq!(
        Model::load(&categories).unwrap().classifier.labels().map(ToString::to_string).collect::<Vec<_>>(),
        ["even", "odd"]
    );
    assert_eq!(accuracy(testing.path(), &categories), 100.0);
}

#[test]
fn polygons_and_boxes_as_annotation_tools_export_them_train_too() {
    let (training, testing) = (scene_folder(&[0.0]), scene_folder(&[1.0]));
    let (shot, path) = (tablesight::sim::Scene::demo(0.0).shoot(0), training.path().join("annotations.json"));
    let mut coco: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    coco["images"][0]["file_name"] = json!("C:\\data\\upload\\3f9a01bc-000001.png");
    (coco["images"][0]["id"], coco["images"][0]["width"]) = (json!(0.0), json!(640.0));
    for annotation in coco["annotations"].as_array_mut().unwrap() {
        annotation["image_id"] = json!("0");
        let body = annotation["category_id"].as_u64().unwrap() as usize;
        let (mask, region) = (shot.mask(body).unwrap(), shot.mask(body).unwrap().region());
        let ends: Vec<[f32; 2]> = mask.row_ends().map(|(x, y)| [x as f32 + 0.5, y as f32 + 0.5]).collect();
        let polygon: Vec<f32> = ends.iter().step_by(2).chain(ends.iter().rev().step_by(2)).flatten().copied().collect();
        annotation["segmentation"] = if body.is_multiple_of(2) { json!([polygon]) } else { json!([]) };
        annotation["bbox"] = json!([
            region.x as f32 - 1.3,
            region.y as f32 - 0.7,
            region.width as f32 + 2.5,
            region.height as f32 + 1.5
        ]);
    }
    fs::write(&path, format!("\u{feff}{coco:#}").replace('\n', "\r\n")).unwrap();
    let model = testing.path().join("model");
    succeed(&[&"train", &training.path(), &"--out", &model]);
    assert_eq!(accuracy(testing.path(), &model), 100.0);
}

#[test]
fn folders_of_photographs_train_whatever_else_is_in_them() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), tablesight::random::seeded(12));
    for (part, class, index) in ndarray::indices((2, 2, 5)) {
        let place = folder.path().join(["train", "test"][part]).join(["stripes", "dots"][class]);
        fs::create_dir_all(&place).unwrap();
        let period = rng.random_range(5..9);
        let picture = Image::from_fn(60, 50, |x, y| {
            [if x / period % 2 == 0 && (class == 0 || y / period % 2 == 0) { 220u8 } else { 30 }; 3]
        });
        fs::write(place.join(format!("{index}.PNG")), encode_png(&picture)).unwrap();
        for stray in ["Thumbs.db", "._0.png"] {
            fs::write(place.join(stray), "not a picture").unwrap();
        }
    }
    let model = folder.path().join("model");
    succeed(&[&"train", &folder.path().join("train"), &"--out", &model]);
    assert_eq!(accuracy(&folder.path().join("test"), &model), 100.0);
}

#[test]
fn a_large_photograph_is_shrunk_and_turned_as_its_camera_noted() {
    let jpeg =
        tablesight::image::file::encode_jpeg(&Image::from_fn(900, 600, |x, _| [if x < 450 { 255 } else { 0 }; 3]));
    // An Exif segment whose one entry is orientation 6: turn a quarter clockwise.
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("class")).unwrap();
    fs::write(folder.path().join("class/a.jpg"), [&jpeg[..2], exif, &jpeg[2..]].concat()).unwrap();
    let samples = tablesight::dataset::read(folder.path(), tablesight::dataset::Part::Training).unwrap();
    let picture = samples[0].view().unwrap().color.clone().unwrap();
    assert_eq!((picture.size(), picture[(100, 50)], picture[(100, 250)]), ((200, 300), [255; 3], [0; 3]));
}

#[test]
fn a_model_reads_back_whole_and_any_damage_is_refused() {
    let (bytes, mut rng) = (Model::blank().to_bytes(), tablesight::random::seeded(13));
    assert_eq!(Model::from_bytes(&bytes).unwrap().id, Model::blank().id);
    for _ in 0..100 {
        let mut damaged = bytes.clone();
        let reach = if rng.random() { 4000 } else { bytes.len() };
        damaged[rng.random_range(0..reach)] ^= 1 << rng.random_range(0..8);
        assert!(Model::from_bytes(&damaged).is_err());
        assert!(Model::from_bytes(&bytes[..rng.random_range(0..reach)]).is_err());
    }
}

#[test]
fn a_damaged_or_newer_model_is_refused_by_name() {
    let scenes = scene_folder(&[0.0]);
    let (path, mut bytes) = (scenes.path().join("my.model"), Model::blank().to_bytes());
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    let mut newer = tablesight::weights::Writer::default();
    newer.header(&json!({"format": "tablesight-model", "version": 99}));
    for (content, cause) in [(&bytes[..], "damaged"), (&bytes[..middle], "truncated"), (&newer.finish(), "version 99")]
    {
        fs::write(&path, content).unwrap();
        fail(&[&"replay", &scenes.path(), &"--model", &path], &["my.model", cause]);
    }
}
