//! Calibration files, lenses, registration, and the robot's frame.

use tablesight::camera::{Calibration, DepthCamera, Intrinsics, Lens};
use tablesight::geometry::{Pose, Vec3, transform};
use tablesight::image::{Image, Region};
use tablesight::rectify::Rectifier;
use tablesight::sim::{Scene, Sensor};

use crate::fixture::{fail, succeed};

#[test]
fn every_format_gives_the_same_camera() {
    let expected = Intrinsics { fx: 520.5, fy: 521.0, cx: 325.0, cy: 249.5 };
    let matrix = "[520.5, 0, 325, 0, 521, 249.5, 0, 0, 1]";
    let files = [
        expected.to_camera_info((640, 480)),
        format!("height: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: []\nk: {matrix}\n---\n"),
        "%YAML:1.0\n---\ncameraMatrix: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d\n   data: [ 5.205e+02, 0., 325., 0.,\n       521., 249.5, 0., 0., 1. ]\n".into(),
        "{\n\t\"width\" : 640,\n\t\"height\" : 480,\n\t\"intrinsic_matrix\" :\n\t[520.5, 0, 0, 0, 521, 0, 325, 249.5, 1]\n}".into(),
        format!(r#"{{"cam_K": {matrix}, "depth_scale": 0.1}}"#),
        format!(r#"{{"0": {{"cam_K": {matrix}, "depth_scale": 0.1}}}}"#),
        r#"{"fx": 520.5, "fy": 521, "cx": 325, "cy": 249.5, "depth_scale": 0.1, "width": 640, "height": 480}"#.into(),
        "5.205e+02 0 325\n0 521 249.5\n0 0 1\n".into(),
    ];
    for text in files {
        let calibration = Calibration::parse(&text).unwrap_or_else(|cause| panic!("{text}: {cause}"));
        assert_eq!(
            (calibration.color.intrinsics, calibration.depth_unit),
            (expected, text.contains("depth_scale").then_some(0.0001)),
            "{text}"
        );
    }
    for shipped in tablesight::files::list("calibration".as_ref()).unwrap() {
        Calibration::load(&shipped).unwrap().color.check((640, 480)).unwrap();
    }
    assert!(
        Calibration::parse(&format!("k: {matrix}\nd: [0.1, 0, 0, 0]\ndistortion_model: equidistant"))
            .unwrap_err()
            .contains("equidistant")
    );
}

#[test]
fn undistorting_straightens_what_the_lens_bent() {
    let intrinsics = Intrinsics::centred(500.0, (640, 480));
    let lens = Lens { distortion: [-0.2, 0.05, 0.004, -0.003, 0.0, 0.0, 0.0, 0.0], ..Lens::pinhole(intrinsics) };
    // By OpenCV's formula, the ray (0.5, 0.3) of the pixel (569.5, 389.5) lands on (553.3, 380.8).
    let spot = |x: usize, y: usize| (x as f32 - 553.3).hypot(y as f32 - 380.8) < 4.0;
    let (color, depth) = (
        Image::from_fn(640, 480, |x, y| [255 * u8::from(spot(x, y)); 3]),
        Image::from_fn(640, 480, |x, y| f32::from(spot(x, y))),
    );
    let frame = Rectifier::default().apply(color, depth, &lens.into()).unwrap();
    for is_lit in [&(|pixel| frame.color()[pixel][0] > 127) as &dyn Fn((usize, usize)) -> bool, &|pixel| {
        frame.depth()[pixel] > 0.0
    }] {
        let lit = Region::enclosing(Region::whole((640, 480)).pixels().filter(|&pixel| is_lit(pixel))).unwrap();
        assert!(
            (lit.x as f32 + (lit.width - 1) as f32 / 2.0 - 569.5)
                .hypot(lit.y as f32 + (lit.height - 1) as f32 / 2.0 - 389.5)
                < 1.0,
            "{lit:?}"
        );
    }
}

#[test]
fn depth_from_a_second_camera_is_registered_to_colour() {
    let scene = Scene { sensor: Sensor::perfect(), ..Scene::demo(0.0) };
    let color_from_depth = Pose::new(Vec3::new(-0.05, 0.002, 0.001), Vec3::new(0.01, -0.02, 0.015));
    let infrared = Scene {
        world_from_camera: scene.world_from_camera * color_from_depth,
        size: (512, 424),
        intrinsics: Intrinsics::centred(365.0, (512, 424)),
        ..scene.clone()
    };
    let depth = Some(DepthCamera { lens: Lens::pinhole(infrared.intrinsics), color_from_depth, shift: 0.0 });
    let calibration = Calibration { depth, ..Lens::pinhole(scene.intrinsics).into() };
    let truth = scene.shoot(0).frame;
    let frame = Rectifier::default()
        .apply(truth.color().clone(), infrared.shoot(0).frame.depth().clone(), &calibration)
        .unwrap();
    let pairs = || frame.depth().pixels().iter().zip(truth.depth().pixels());
    let (right, wrong) = (
        pairs().filter(|(a, b)| (*a - *b).abs() < 0.005 * *b).count(),
        pairs().filter(|(a, b)| **a > 0.0 && (*a - *b).abs() > 0.02).count(),
    );
    assert!(right > 640 * 480 * 95 / 100 && wrong < 640 * 480 / 100, "{right} right, {wrong} wrong");
}

#[test]
fn fit_base_prints_a_configuration_with_the_true_pose_and_the_residual() {
    let (truth, folder) = (Scene::demo(0.0).world_from_camera, tempfile::tempdir().unwrap());
    let (points, config) = (folder.path().join("points.csv"), folder.path().join("base.toml"));
    // Two diagonal corners are touched 2 mm too high and two too low, which no pose can explain.
    let lines = [(0.2, 0.2, 1.0), (-0.2, 0.2, -1.0), (-0.2, -0.2, 1.0), (0.2, -0.2, -1.0)].map(|(x, y, error)| {
        let seen = transform(&truth.inverse(), Vec3::new(x, y, 0.0));
        format!("{},{},{},{x},{y},{}\r\n", seen.x, seen.y, seen.z, 0.002 * error)
    });
    std::fs::write(&points, format!("\u{feff}cx,cy,cz,x,y,z\r\n{}", lines.concat())).unwrap();
    let printed = succeed(&[&"fit-base", &points]);
    assert!(printed.contains("2.0 mm RMS"), "{printed}");
    std::fs::write(&config, printed).unwrap();
    let fitted = tablesight::config::Config::load(&config).unwrap().source_options().unwrap().base_from_camera.unwrap();
    assert!((fitted.to_homogeneous() - truth.to_homogeneous()).norm() < 1e-3);

    std::fs::write(&points, lines[..2].concat()).unwrap();
    fail(&[&"fit-base", &points], &["points.csv", "three points"]);
}
