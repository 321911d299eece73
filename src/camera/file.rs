//! Calibration files: ROS camera_info, OpenCV FileStorage, Open3D, BOP, and a bare matrix.

use std::collections::BTreeMap;
use std::path::Path;

use nalgebra::Matrix3;
use serde::Deserialize;

use super::{Calibration, DepthCamera, Intrinsics, Lens};
use crate::files::{self, FileError, InFile};
use crate::geometry::{Pose, Rotation, Vec3};

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of finite numbers, or a matrix with one as its `data`")]
enum Matrix {
    Tagged { data: Vec<f32> },
    Flat(Vec<f32>),
}

impl Matrix {
    fn values(&self) -> &[f32] {
        let (Self::Tagged { data: values } | Self::Flat(values)) = self;
        values
    }
}

/// The keys of every supported format. JSON is YAML, so one parser reads them all.
#[derive(Deserialize)]
struct Keys {
    #[serde(alias = "cameraMatrix", alias = "K", alias = "k", alias = "cam_K")]
    camera_matrix: Option<Matrix>,
    /// Open3D's, which is column-major.
    intrinsic_matrix: Option<Matrix>,
    fx: Option<f32>,
    fy: Option<f32>,
    cx: Option<f32>,
    cy: Option<f32>,
    #[serde(alias = "width")]
    image_width: Option<usize>,
    #[serde(alias = "height")]
    image_height: Option<usize>,
    #[serde(default)]
    distortion_model: String,
    #[serde(alias = "distortionCoefficients", alias = "dist_coeffs", alias = "distCoeffs", alias = "D", alias = "d")]
    distortion_coefficients: Option<Matrix>,
    /// BOP's: millimetres in a step of depth.
    depth_scale: Option<f64>,
    rotation: Option<Matrix>,
    translation: Option<Matrix>,
    #[serde(rename = "depthShift")]
    depth_shift: Option<f32>,
}

fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    // OpenCV opens with `%YAML:1.0` and tags its matrices, neither of which is standard YAML.
    let standard = text.replacen("%YAML:", "#", 1).replace("!!opencv-matrix", "");
    // `ros2 topic echo` prints one document for each message.
    let documents =
        serde_saphyr::from_multiple(&standard).map_err(|cause| format!("not a calibration file: {cause}"))?;
    documents.into_iter().next().ok_or_else(|| "the file is empty".into())
}

impl Keys {
    fn calibration(&self) -> Option<Result<Calibration, String>> {
        let matrix = match (&self.camera_matrix, &self.intrinsic_matrix) {
            (Some(matrix), _) => matrix.values().to_vec(),
            (_, Some(columns)) => (0..columns.values().len())
                .filter_map(|index| columns.values().get(index % 3 * 3 + index / 3).copied())
                .collect(),
            _ => vec![self.fx?, 0.0, self.cx?, 0.0, self.fy?, self.cy?, 0.0, 0.0, 1.0],
        };
        let coefficients = self.distortion_coefficients.as_ref().map_or(&[][..], Matrix::values);
        let lens = Lens::new(&matrix, self.image_width.zip(self.image_height), &self.distortion_model, coefficients);
        Some(lens.map(|color| Calibration {
            color,
            depth: None,
            depth_unit: self.depth_scale.map(|millimetres| (millimetres / 1000.0) as f32),
        }))
    }

    fn pose(&self) -> Option<Pose> {
        let rotation: [f32; 9] = self.rotation.as_ref()?.values().try_into().ok()?;
        let translation: [f32; 3] = self.translation.as_ref()?.values().try_into().ok()?;
        let (rotation, translation) = (Matrix3::from_row_slice(&rotation), Vec3::from(translation));
        let rigid = rotation.is_special_orthogonal(0.01) && translation.norm() < 1.0;
        rigid.then(|| Pose::from_parts(translation.into(), Rotation::from_matrix(&rotation)))
    }
}

impl Calibration {
    /// Reads a file, or a folder as iai_kinect2 writes it, which also relates depth to colour.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        if !path.is_dir() {
            return files::read_text(path, Self::parse);
        }
        let part = |name: &str| files::expect(path, name);
        let [color, depth] =
            ["calib_color.yaml", "calib_ir.yaml"].map(|name| files::read_text(&part(name), Self::parse));
        let (pose, shift) = (part("calib_pose.yaml"), part("calib_depth.yaml"));
        let color_from_depth = files::read_text(&pose, yaml::<Keys>)?
            .pose()
            .ok_or("it needs a 3x3 `rotation` and a `translation` in metres")
            .in_file(&pose)?;
        let shift = if shift.exists() { files::read_text(&shift, yaml::<Keys>)?.depth_shift } else { None };
        Ok(Self {
            depth: Some(DepthCamera { lens: depth?.color, color_from_depth, shift: shift.unwrap_or(0.0) / 1000.0 }),
            ..color?
        })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<f32>, _> = text
            .split(|character: char| character.is_whitespace() || character == ',')
            .filter(|word| !word.is_empty())
            .map(str::parse)
            .collect();
        if let Some(matrix) = numbers.ok().filter(|matrix| !matrix.is_empty()) {
            return Ok(Lens::new(&matrix, None, "", &[])?.into());
        }
        // BOP's scene_camera.json has an entry for each frame.
        let first_frame = || yaml::<BTreeMap<String, Keys>>(text).ok()?.values().next()?.calibration();
        yaml::<Keys>(text)?.calibration().or_else(first_frame).unwrap_or_else(|| {
            Err("it has no camera matrix: expected ROS camera_info, OpenCV FileStorage, Open3D or BOP".into())
        })
    }

    /// The Kinect v1's usual values, with depth registered by its driver.
    pub fn kinect() -> Self {
        Self::parse(include_str!("../../calibration/kinect.yaml")).expect("the built-in calibration is valid")
    }

    /// A PrimeSense or ASUS Xtion through OpenNI, as in the Washington data sets.
    pub fn primesense() -> Self {
        Self::parse(include_str!("../../calibration/primesense.yaml")).expect("the built-in calibration is valid")
    }
}

impl Intrinsics {
    /// As a ROS camera_info file.
    pub fn to_camera_info(&self, (width, height): (usize, usize)) -> String {
        let Self { fx, fy, cx, cy } = self;
        let matrix = |name: &str, rows: usize, columns: usize, data: &str| {
            format!("{name}:\n  rows: {rows}\n  cols: {columns}\n  data: [{data}]\n")
        };
        [
            format!("image_width: {width}\nimage_height: {height}\ncamera_name: color\n"),
            matrix("camera_matrix", 3, 3, &format!("{fx}, 0, {cx}, 0, {fy}, {cy}, 0, 0, 1")),
            "distortion_model: plumb_bob\n".into(),
            matrix("distortion_coefficients", 1, 5, "0, 0, 0, 0, 0"),
            matrix("rectification_matrix", 3, 3, "1, 0, 0, 0, 1, 0, 0, 0, 1"),
            matrix("projection_matrix", 3, 4, &format!("{fx}, 0, {cx}, 0, 0, {fy}, {cy}, 0, 0, 0, 1, 0")),
        ]
        .concat()
    }
}
