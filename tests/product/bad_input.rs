//! Each mistake gets an error that names its file and its cause.

use std::fs;

use tablesight::image::{Image, file};

use crate::fixture::{fail, replay, scene_folder};

#[test]
fn a_spoiled_scene_folder_is_refused_with_the_file_and_the_cause() {
    let scenes = scene_folder(&[0.0, 1.0]);
    let read = |name: &str| fs::read(scenes.path().join(name)).unwrap();
    let jpeg = file::encode_jpeg(&file::decode_color(&read("color/000001.png")).unwrap());
    let camera = String::from_utf8(read("camera.yaml")).unwrap();
    // A file, what replaces it, and words of the error.
    type Case = (&'static str, Option<Vec<u8>>, &'static [&'static str]);
    let cases: [Case; 10] = [
        ("depth/000001.png", None, &["color/000001.png", "depth picture is missing"]),
        ("color/000001.png", None, &["depth/000001.png", "colour picture is missing"]),
        ("color/000001.png", Some(read("color/000001.png")[..5000].into()), &["color/000001.png", "not a readable"]),
        ("color/000001.png", Some(jpeg[..jpeg.len() / 2].into()), &["color/000001.png", "truncated"]),
        (
            "depth/000001.png",
            Some(file::encode_png(&Image::filled(640, 480, 9u8))),
            &["depth/000001.png", "16-bit", "8-bit"],
        ),
        (
            "depth/000001.png",
            Some(file::encode_png(&Image::filled(320, 240, 900u16))),
            &["000001.png", "640x480", "320x240"],
        ),
        (
            "camera.yaml",
            Some(camera.replace("640", "1280").replace("480", "720").into()),
            &["calibration", "1280x720", "640x480"],
        ),
        ("camera.yaml", Some(b"image_width: 640".into()), &["camera.yaml", "no camera matrix"]),
        ("camera.yaml", None, &["camera.yaml", "missing"]),
        ("timestamps.txt", Some(b"# tablesight recording 2\n".into()), &["timestamps.txt", "newer"]),
    ];
    for (name, content, fragments) in cases {
        let (path, original) = (scenes.path().join(name), read(name));
        content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
        fail(&[&"replay", &scenes.path()], fragments);
        fail(
            &[
                &"serve",
                &"--source",
                &scenes.path(),
                &"--listen",
                &"127.0.0.1:0",
                &"--state",
                &scenes.path().join("state"),
            ],
            fragments,
        );
        fs::write(&path, original).unwrap();
    }
    fail(&[&"replay", &"no/such/place"], &["no/such/place", "No such file"]);
    fail(&[&"replay", &scenes.path().join("camera.yaml")], &["not a recording"]);
    fail(&[&"replay", &scenes.path(), &"--draw", &scenes.path().join("color")], &["overwrite"]);
}

#[test]
fn a_frame_without_depth_or_table_is_empty_and_says_why() {
    let (scenes, mut rng) = (scene_folder(&[0.0, 1.0]), tablesight::random::seeded(14));
    fs::write(scenes.path().join("depth/000001.png"), file::encode_png(&Image::filled(640, 480, 0u16))).unwrap();
    fs::write(
        scenes.path().join("depth/000002.png"),
        file::encode_png(&Image::from_fn(640, 480, |_, _| rand::RngExt::random_range(&mut rng, 500..3000u16))),
    )
    .unwrap();
    let frames = replay(scenes.path(), &[]);
    for (frame, reason) in [(&frames[0], "no depth"), (&frames[1], "no table")] {
        assert!(frame["detections"].is_null() && frame["emptyReason"].as_str().unwrap().contains(reason), "{frame}");
    }
}

#[test]
fn a_port_in_use_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    fail(&[&"demo", &"--listen", &address], &[&address, "in use"]);
}

#[test]
fn the_configuration_is_strict_and_every_key_of_its_sample_works() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my.toml");
    let cases = [
        ("sorce = 'kinect'", "sorce"),
        ("min_score = 50", "min_score"),
        ("stills = 'yes'", "boolean"),
        ("[base_from_camera]\ntranslation = [0, 0, 0]\nrotation = [0, 0, 0, 0]", "quaternion"),
    ];
    for (text, cause) in cases {
        fs::write(&path, text).unwrap();
        fail(&[&"serve", &"--config", &path], &["my.toml", cause]);
    }

    let switch_on = |line: &'static str| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line);
    fs::write(
        &path,
        include_str!("../../systemd/tablesight.toml").lines().map(switch_on).collect::<Vec<_>>().join("\n"),
    )
    .unwrap();
    let config = tablesight::config::Config::load(&path).unwrap();
    assert!(!format!("{config:?}").contains("None"), "the sample lacks a key: {config:?}");
    assert_eq!((config.source, config.model), (Some("kinect".into()), Some(folder.path().join("kitchen.model"))));
}

#[test]
fn flags_override_the_configuration() {
    let scenes = scene_folder(&[0.0]);
    let path = scenes.path().join("my.toml");
    fs::write(
        &path,
        "depth_unit = 0.00001\n[base_from_camera]\ntranslation = [0, 0, 1]\nrotation = [-0.93, 0, 0, 0.36]",
    )
    .unwrap();
    assert!(replay(scenes.path(), &[&"--config", &path])[0]["detections"].is_null());
    let frame = &replay(scenes.path(), &[&"--config", &path, &"--depth-unit", &"0.001"])[0];
    assert_eq!((frame["detections"].as_array().unwrap().len(), frame["coordinateFrame"].as_str()), (7, Some("base")));
}

#[test]
#[cfg(not(feature = "realsense"))]
fn a_build_without_realsense_says_how_to_get_it() {
    fail(&[&"replay", &"realsense"], &["--features realsense"]);
}
