//! Recordings as users keep them, and `record` and `doctor`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tablesight::Frame;
use tablesight::doctor::{Verdict, examine};
use tablesight::image::Image;
use tablesight::sim::Scene;

use crate::fixture::{command, fail, replay, scene_folder, succeed};

fn detections(path: &Path, flags: &[crate::fixture::Word]) -> Vec<Value> {
    replay(path, flags)
        .into_iter()
        .map(|frame| frame["detections"].clone())
        .inspect(|found| assert_eq!(found.as_array().unwrap().len(), 7))
        .collect()
}

#[test]
fn a_replay_repeats_exactly_and_a_copy_by_record_plays_the_same() {
    let scenes = scene_folder(&[0.0, 0.1, 0.2, 0.3]);
    let (copy, pictures) = (scenes.path().join("copy"), scenes.path().join("pictures"));
    succeed(&[&"record", &"--source", &scenes.path(), &"--out", &copy]);
    assert_eq!(replay(scenes.path(), &[&"--draw", &pictures]), replay(&copy, &[]));
    assert_eq!(fs::read_dir(pictures).unwrap().count(), 4);
    fail(&[&"record", &"--source", &scenes.path(), &"--out", &copy], &["not empty"]);
}

#[test]
fn letter_case_line_ends_and_stray_files_change_nothing_and_order_is_natural() {
    let scenes = scene_folder(&[0.0, 2.0]);
    let (root, expected) = (scenes.path(), detections(scenes.path(), &[]));
    for (old, new) in [
        ("color/000001.png", "color/x_2.PNG"),
        ("color/000002.png", "color/X_10.png"),
        ("depth/000001.png", "depth/x_2.png"),
        ("depth/000002.png", "depth/x_10.Png"),
        ("color", "Color"),
    ] {
        fs::rename(root.join(old), root.join(new)).unwrap();
    }
    for stray in ["Color/Thumbs.db", "Color/._x_2.PNG", "depth/.DS_Store", "depth/notes.txt"] {
        fs::write(root.join(stray), "stray").unwrap();
    }
    fs::write(
        root.join("Camera.yaml"),
        format!("\u{feff}{}", fs::read_to_string(root.join("camera.yaml")).unwrap().replace('\n', "\r\n")),
    )
    .unwrap();
    ["camera.yaml", "timestamps.txt"].iter().for_each(|name| fs::remove_file(root.join(name)).unwrap());
    assert_eq!(detections(root, &[]), expected);
}

#[test]
fn a_washington_scene_and_a_point_cloud_give_what_the_folder_gives() {
    let scenes = scene_folder(&[0.0]);
    let (root, expected) = (scenes.path(), detections(scenes.path(), &[]));
    fs::create_dir(root.join("desk_1")).unwrap();
    fs::copy(root.join("color/000001.png"), root.join("desk_1/desk_1_1.png")).unwrap();
    fs::copy(root.join("depth/000001.png"), root.join("desk_1/desk_1_1_depth.png")).unwrap();
    assert_eq!(detections(&root.join("desk_1"), &[&"--calibration", &root.join("camera.yaml")]), expected);

    let frame = Scene::demo(0.0).shoot(0).frame;
    // Padded after z, as PCL lays a point out in memory.
    let header = "VERSION 0.7\nFIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 4 1\nWIDTH 640\nHEIGHT 480\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 307200\nDATA binary\n";
    let mut cloud = header.as_bytes().to_vec();
    for (x, y) in tablesight::image::Region::whole(frame.size()).pixels() {
        let [red, green, blue] = frame.color()[(x, y)];
        cloud.extend(
            frame
                .point(x, y)
                .map_or([f32::NAN; 3], Into::into)
                .iter()
                .flat_map(|axis| axis.to_le_bytes())
                .chain([0, 0, 0, 0, blue, green, red, 0]),
        );
    }
    fs::write(root.join("cloud.pcd"), &cloud).unwrap();
    let regions = |frames: Vec<Value>| {
        frames[0].as_array().unwrap().iter().map(|found| found["region"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(regions(detections(&root.join("cloud.pcd"), &[])), regions(expected));
    fs::write(root.join("cloud.pcd"), &cloud[..9000]).unwrap();
    fail(&[&"replay", &root.join("cloud.pcd")], &["cloud.pcd", "truncated"]);
}

#[test]
fn a_recording_that_is_killed_at_any_moment_plays() {
    let scenes = scene_folder(&[0.0; 12]);
    for attempt in 0..crate::fixture::amount("TABLESIGHT_KILLS", 12) as u64 {
        let out = scenes.path().join(format!("killed{attempt}"));
        let mut recorder = command()
            .args(["record", "--source"])
            .arg(scenes.path())
            .arg("--out")
            .arg(&out)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let listed =
            || fs::read_to_string(out.join("timestamps.txt")).map_or(0, |text| text.lines().count().saturating_sub(1));
        while listed() == 0 {
            assert!(recorder.try_wait().unwrap().is_none() || listed() > 0);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        std::thread::sleep(std::time::Duration::from_micros(2317 * attempt % 30_000));
        recorder.kill().and_then(|()| recorder.wait()).unwrap();
        assert_eq!(replay(&out, &[]).len(), listed());
        fs::remove_dir_all(&out).unwrap();
    }
}

#[test]
fn the_doctor_finds_each_usual_mistake_and_no_other() {
    let good = Scene::demo(0.0).shoot(0).frame;
    let (color, depth) = (good.color(), good.depth());
    let complaints = |color: Image<[u8; 3]>, depth: Image<f32>| {
        let findings = examine(&Frame::new(color, depth, *good.intrinsics()).unwrap(), None);
        findings
            .into_iter()
            .filter(|finding| finding.verdict != Verdict::Good)
            .map(|finding| finding.topic)
            .collect::<Vec<_>>()
    };
    assert_eq!(complaints(color.clone(), depth.clone()), [""; 0]);
    assert_eq!(complaints(color.map(|[red, green, blue]| [blue, green, red]), depth.clone()), ["colour order"]);
    assert_eq!(
        complaints(color.clone(), Image::from_fn(640, 480, |x, y| depth[((x + 20).min(639), y)])),
        ["registration"]
    );
    assert!(complaints(color.clone(), depth.map(|z| 5.0 * z)).contains(&"depth units"));
    assert!(
        complaints(
            color.clone(),
            Image::from_fn(640, 480, |x, y| 1.0 + 0.2 * (x as f32 / 15.0).sin() * (y as f32 / 15.0).sin())
        )
        .contains(&"table")
    );

    let scenes = scene_folder(&[0.0]);
    assert!(succeed(&[&"doctor", &"--source", &scenes.path()]).contains("7 objects"));
    fail(&[&"doctor", &"--source", &scenes.path(), &"--depth-unit", &"0.005"], &["failed"]);
}
