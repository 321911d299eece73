//! Seeded mutations of good input. Whatever comes of one, it is not a panic or a hang.
//!
//! `TABLESIGHT_FUZZ` multiplies the number of cases.

use std::fs;
use std::path::Path;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use tablesight::config::Config;
use tablesight::dataset::{self, Part};
use tablesight::describe::Variation;
use tablesight::grpc::proto;
use tablesight::image::{Image, file};
use tablesight::random::{Rng, seeded};
use tablesight::sim::Scene;
use tablesight::source::{Recorder, Source};
use tablesight::view::View;
use tablesight::weights::{Reader, Writer};
use tablesight::{Frame, Model, Pipeline};
use tonic::Code;

use crate::fixture::{Daemon, amount, message};

const NUMBERS: [&str; 14] = [
    "0",
    "-1",
    "1",
    "2",
    "0.5",
    "-0.0",
    "1e-30",
    "1e38",
    "1e999",
    "nan",
    "65536",
    "4294967295",
    "18446744073709551615",
    "null",
];
const FLOATS: [f32; 10] = [0.0, -1.0, 1e-30, 0.05, 1.0, 30.0, 9e4, f32::MAX, f32::INFINITY, f32::NAN];

fn cases(usual: usize) -> std::ops::Range<usize> {
    0..usual * amount("TABLESIGHT_FUZZ", 1)
}

/// Changes bytes, cuts or repeats a stretch, or replaces a number in text with an awkward one.
fn mutate(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.random_range(1..4) {
        // Headers are at the start.
        let start = (bytes.len() as f64 * rng.random::<f64>().powi(rng.random_range(1..4))) as usize;
        let stretch = start..bytes.len().min(start + rng.random_range(1..9));
        match rng.random_range(0..9) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(stretch)),
            2 => drop(bytes.splice(start..start, bytes[stretch].to_vec())),
            3 => bytes[stretch].fill(*[0, 0x7f, 0xff].choose(rng).unwrap()),
            4 => bytes[stretch].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.random_range(0..8)),
            _ => {
                let first = start + bytes[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                let length = bytes[first..].iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
                bytes.splice(first..first + length, NUMBERS.choose(rng).unwrap().bytes());
            }
        }
    }
    bytes
}

/// Mutates one file again and again. `accepts` must take the original, and refuse some of the rest.
fn fuzz_file(path: &Path, usual: usize, mut accepts: impl FnMut() -> bool) {
    let (original, mut rng, mut refused) = (fs::read(path).unwrap(), seeded(28), 0);
    assert!(accepts(), "{path:?}");
    for _ in cases(usual) {
        let bytes = mutate(&original, &mut rng);
        fs::write(path, &bytes).unwrap();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut accepts));
        refused +=
            usize::from(!outcome.unwrap_or_else(|_| panic!("{path:?}: {:.1500}", bytes.escape_ascii().to_string())));
    }
    assert!(refused > 0, "{path:?}");
    fs::write(path, original).unwrap();
}

fn small_frame() -> Frame {
    Scene::laid_out((96, 72), 2).shoot(0).frame
}

fn plays(path: &Path, pipeline: &mut Pipeline, model: &Model) -> bool {
    let frames = Source::Recording(path.into()).open(&Default::default());
    frames.is_ok_and(|mut frames| frames.all(|frame| frame.map(|frame| pipeline.process(&frame, model)).is_ok()))
}

#[test]
fn scene_folders_and_their_annotations() {
    let (folder, model, mut pipeline) = (tempfile::tempdir().unwrap(), Model::blank(), Pipeline::default());
    let (root, mut recorder) = (folder.path(), Recorder::create(folder.path()).unwrap());
    (0..2).for_each(|_| recorder.save(&small_frame()).unwrap());
    for name in ["camera.yaml", "timestamps.txt", "depth/000001.png", "color/000002.png"] {
        fuzz_file(&root.join(name), 100, || plays(root, &mut pipeline, &model));
    }
    let shapes = [
        json!({"segmentation": [[10.5, 10, 40, 12.25, 30, 50]]}),
        json!({"segmentation": {"size": [72, 96], "counts": [700, 20, 52, 20, 6120]}}),
        json!({"segmentation": {"size": [72, 96], "counts": "le0d0d10dm5"}}),
        json!({"bbox": [20.5, 10, 30, 25.5]}),
    ];
    let annotations = shapes.map(|mut shape| {
        (shape["image_id"], shape["category_id"]) = (json!(1), json!(1));
        shape
    });
    let images = [json!({"id": 1, "file_name": "a/000001.png", "width": 96, "height": 72})];
    let coco = json!({"annotations": annotations, "images": images, "categories": [{"id": 1, "name": "a"}]});
    fs::write(root.join("annotations.json"), coco.to_string()).unwrap();
    fuzz_file(&root.join("annotations.json"), 300, || {
        let describe =
            |sample: &dataset::Sample| _ = model.describer.describe(&sample.view().unwrap(), &Variation::nth(1, 0));
        dataset::read(root, Part::Training).map(|samples| samples.iter().for_each(describe)).is_ok()
    });

    fs::rename(root.join("color"), root.join("rgb")).unwrap();
    for (list, part) in [("rgb.txt", "rgb"), ("depth.txt", "depth")] {
        fs::write(root.join(list), format!("# TUM\n1.00 {part}/000001.png\n1.04 {part}/000002.png\n")).unwrap();
    }
    fuzz_file(&root.join("rgb.txt"), 100, || plays(root, &mut pipeline, &model));
}

#[test]
fn point_clouds_and_bags() {
    let (folder, frame, model) =
        (tempfile::tempdir().unwrap(), Scene::laid_out((24, 18), 1).shoot(0).frame, Model::blank());
    let (cloud, bag, mut pipeline) = (folder.path().join("a.pcd"), folder.path().join("a.mcap"), Pipeline::default());
    let points = || ndarray::indices((18, 24)).into_iter().map(|(y, x)| frame.point(x, y).unwrap_or_default());
    let text: Vec<u8> =
        points().flat_map(|point| format!("{} {} {} 255\n", point.x, point.y, point.z).into_bytes()).collect();
    let binary: Vec<u8> =
        points().flat_map(|point| [point.x, point.y, point.z, 0.0]).flat_map(f32::to_le_bytes).collect();
    // LZF's plainest form: runs of literal bytes, each after its length less one.
    let planes: Vec<u8> = (0..4).flat_map(|field| binary.chunks(4).skip(field).step_by(4).flatten().copied()).collect();
    let runs: Vec<u8> = planes.chunks(32).flat_map(|run| [&[run.len() as u8 - 1], run].concat()).collect();
    let compressed = [&(runs.len() as u32).to_le_bytes()[..], &(planes.len() as u32).to_le_bytes(), &runs].concat();
    for (kind, data) in [("ascii", text), ("binary", binary), ("binary_compressed", compressed)] {
        let header = format!(
            "VERSION 0.7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH 24\nHEIGHT 18\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 432\nDATA {kind}\n"
        );
        fs::write(&cloud, [header.into_bytes(), data].concat()).unwrap();
        fuzz_file(&cloud, 150, || plays(&cloud, &mut pipeline, &model));
    }

    // Without chunks there is no checksum, so mutations reach the messages.
    let mut writer = mcap::WriteOptions::new().use_chunks(false).create(fs::File::create(&bag).unwrap()).unwrap();
    let (header, camera) = ((1i32, 0u32, "camera"), frame.intrinsics());
    let matrix = [camera.fx, 0.0, camera.cx, 0.0, camera.fy, camera.cy, 0.0, 0.0, 1.0].map(f64::from);
    let picture = |encoding: &str, step: u32, data: &[u8]| cdr(&(header, 18u32, 24u32, encoding, 0u8, step, data));
    let messages = [
        (
            "/camera/camera_info",
            "CameraInfo",
            cdr(&(header, 18u32, 24u32, "plumb_bob", vec![0.01f64; 5], matrix, matrix, [0f64; 12])),
        ),
        ("/camera/color", "Image", picture("rgb8", 72, frame.color().pixels().as_flattened())),
        ("/camera/depth", "Image", picture("32FC1", 96, bytemuck::cast_slice(frame.depth().pixels()))),
    ];
    for (topic, kind, data) in messages {
        let schema = writer.add_schema(&format!("sensor_msgs/msg/{kind}"), "ros2msg", b"").unwrap();
        let channel_id = writer.add_channel(schema, topic, "cdr", &Default::default()).unwrap();
        let header = mcap::records::MessageHeader { channel_id, sequence: 0, log_time: 0, publish_time: 0 };
        writer.write_to_known_channel(&header, &data).unwrap();
    }
    writer.finish().unwrap();
    fuzz_file(&bag, 400, || plays(&bag, &mut pipeline, &model));
}

fn cdr(message: &impl serde::Serialize) -> Vec<u8> {
    [vec![0, 1, 0, 0], cdr_encoding::to_vec::<_, byteorder::LittleEndian>(message).unwrap()].concat()
}

#[test]
fn configurations_and_state_directories() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Model::blank());
    let (config, state) = (folder.path().join("my.toml"), folder.path().join("state"));
    let text = "min_score = 0.5\ndepth_unit = 0.001\n[workspace]\nmin = [-1, -1, -1]\nmax = [2, 2, 2]\n\
                [base_from_camera]\ntranslation = [0, 0, 1]\nrotation = [-0.93, 0, 0, 0.36]";
    fs::write(&config, text).unwrap();
    let mut frame = small_frame();
    fuzz_file(&config, 300, || {
        let Ok(config) = Config::load(&config) else { return false };
        frame.base_from_camera = config.source_options().ok().and_then(|options| options.base_from_camera);
        Pipeline::new(config.pipeline_options()).process(&frame, &model);
        true
    });

    let lesson =
        tablesight::model::Lesson { label: tablesight::model::Label::new("a").unwrap(), views: vec![small_view()] };
    dataset::lessons::Store::open(&state).unwrap().add(&lesson).unwrap();
    for name in ["tablesight-state.json", "lessons/000001/0_maskcrop.png"] {
        fuzz_file(&state.join(name), 60, || {
            let memory = tablesight::knowledge::Memory::ReadOnly(state.clone(), String::new());
            let knowledge = tablesight::knowledge::Knowledge::new(model.clone(), memory);
            knowledge.is_ok_and(|knowledge| knowledge.model().classifier.labels().count() == 1)
        });
    }
}

fn small_view() -> View {
    let shot = Scene::laid_out((96, 72), 2).shoot(0);
    View::cut(&shot.frame, &shot.mask(2).unwrap(), true)
}

/// The checksum stops any accident, so these are sealed again after the damage, as only a faulty writer would.
#[test]
fn models_with_a_valid_checksum() {
    let (view, mut rng) = (small_view(), seeded(29));
    let mut model = Model::blank();
    model.teach_all(&[tablesight::model::Lesson {
        label: tablesight::model::Label::new("a").unwrap(),
        views: vec![view.clone()],
    }]);
    let (bytes, mut opened) = (model.to_bytes(), 0);
    let (file, names) = (Reader::unchecked(&bytes).unwrap(), safetensors::SafeTensors::deserialize(&bytes).unwrap());
    let (header, mut names) = (file.header::<Value>().unwrap(), names.names());
    names.sort_unstable();
    for case in cases(150) {
        let (mut writer, victim) = (Writer::default(), *names.choose(&mut rng).unwrap());
        let mutated = (0..20)
            .find_map(|_| serde_json::from_slice::<Value>(&mutate(header.to_string().as_bytes(), &mut rng)).ok());
        writer.header(mutated.as_ref().filter(|_| case % 2 == 0).unwrap_or(&header));
        for &name in &names {
            let harm = if name == victim && case % 2 == 1 { rng.random_range(1..5) } else { 0 };
            let kept =
                [ndarray::s![.., ..], ndarray::s![1.., ..], ndarray::s![.., 1..]][if harm < 3 { harm } else { 0 }];
            if let Ok(matrix) = file.matrix(name) {
                writer.matrix(
                    name.into(),
                    matrix.slice(kept).mapv(|value| [value, value, value, 0.0, -6e4][harm]).view(),
                );
            } else if let Ok(matrix) = file.bytes(name) {
                writer.bytes(name.into(), matrix.slice(kept).mapv(|value| [value, value, value, 0, -128][harm]).view());
            }
        }
        if let Ok(model) = Model::from_bytes(&writer.finish()) {
            model.classify(&[model.describer.describe(&view, &Variation::NONE)]);
            opened += 1;
        }
    }
    assert!(opened > 0 && opened < cases(150).len());
}

#[tokio::test]
async fn recognize_answers_or_refuses_any_frame() {
    let (daemon, mut rng) = (Daemon::start(&[&"serve", &"--source", &"push"]), seeded(30));
    let (mut client, table) = (daemon.client().await, Scene::laid_out((160, 120), 4).shoot(0).frame);
    let (mut answered, mut found) = (0, 0);
    for case in cases(300) {
        let awkward = [(1, 1), (1, 300), (300, 1), (2, 2), (17, 33), (4096, 3), (5, 4096), (333, 251)];
        let (width, height) = match case {
            0 => (4096, 2160),
            _ if rng.random_bool(0.5) => table.size(),
            _ => *awkward.choose(&mut rng).unwrap(),
        };
        // The table, stretched, with none, some or all of its pixels replaced by noise.
        let (noise, scale) =
            (*[0.0, 0.0, 0.05, 1.0].choose(&mut rng).unwrap(), *[1.0, 1.0, 0.06, 20.0].choose(&mut rng).unwrap());
        let from = |x: usize, y: usize| (x * 160 / width, y * 120 / height);
        let color = Image::from_fn(width, height, |x, y| {
            if rng.random_bool(noise) { rng.random() } else { table.color()[from(x, y)] }
        });
        let depth = Image::from_fn(width, height, |x, y| match rng.random_bool(noise) {
            true if x % 2 == 0 => *FLOATS.choose(&mut rng).unwrap(),
            true => rng.random_range(0.3..3.0),
            false => scale * table.depth()[from(x, y)],
        });
        let mut frame = message(&table);
        let picture = |encoding: proto::Encoding, data: Vec<u8>| {
            Some(proto::Picture {
                encoding: encoding.into(),
                width: width as u32,
                height: height as u32,
                data: data.into(),
            })
        };
        frame.depth = picture(proto::Encoding::Depth32f, bytemuck::cast_slice(depth.pixels()).to_vec());
        frame.color = match case % 8 {
            1 => picture(proto::Encoding::File, mutate(&file::encode_jpeg(&color), &mut rng)),
            _ => picture(proto::Encoding::Rgb8, color.pixels().concat()),
        };
        let focal = width.max(height) as f32 * *[0.8, 0.8, 0.11, 20.0].choose(&mut rng).unwrap();
        let mut values = [focal, focal, width as f32 / 2.0, height as f32 / 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
        for _ in 0..rng.random_range(0..3) * usize::from(case > 0) {
            values[rng.random_range(0..11)] = *FLOATS.choose(&mut rng).unwrap();
        }
        let [fx, fy, cx, cy, k1, k2, p1, x, y, z, w] = values;
        frame.intrinsics = Some(proto::Intrinsics { fx, fy, cx, cy, distortion: vec![k1, k2, p1] });
        frame.base_from_camera = rng.random_bool(0.3).then(|| proto::Pose {
            position: Some(proto::Vector3 { x, y, z }),
            orientation: Some(proto::Quaternion { w, ..Default::default() }),
        });
        let selection = Some(proto::Selection { masks: true, points: true, ..Default::default() });
        let call = client.recognize(proto::RecognizeRequest { frame: Some(frame), selection });
        match tokio::time::timeout(std::time::Duration::from_secs(60), call).await.expect("it hangs") {
            Ok(reply) => {
                // JSON writes a number that is not finite as null.
                assert!(!serde_json::to_string(reply.get_ref()).unwrap().contains("null"), "case {case}: {values:?}");
                (answered, found) = (answered + 1, found + reply.get_ref().detections.len());
            }
            Err(status) => {
                assert_eq!(status.code(), Code::InvalidArgument, "case {case}, {width}x{height}, {values:?}: {status}")
            }
        }
    }
    assert!(answered > cases(300).len() / 4 && found > 0);
}
