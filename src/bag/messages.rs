//! ROS 2's `vision_msgs`, version 4, as of Humble. CDR writes a message as its fields in order, so
//! tuples stand for the nested ones.

use serde::Serialize;

use crate::observation::Detection;

/// Each type's fields, for the schemas.
const DEFINITIONS: [(&str, &str); 17] = [
    ("vision_msgs/Detection3DArray", "std_msgs/Header header\nvision_msgs/Detection3D[] detections"),
    ("vision_msgs/Detection2DArray", "std_msgs/Header header\nvision_msgs/Detection2D[] detections"),
    (
        "vision_msgs/Detection3D",
        "std_msgs/Header header\nvision_msgs/ObjectHypothesisWithPose[] results\nvision_msgs/BoundingBox3D bbox\nstring id",
    ),
    (
        "vision_msgs/Detection2D",
        "std_msgs/Header header\nvision_msgs/ObjectHypothesisWithPose[] results\nvision_msgs/BoundingBox2D bbox\nstring id",
    ),
    (
        "vision_msgs/ObjectHypothesisWithPose",
        "vision_msgs/ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    ),
    ("vision_msgs/ObjectHypothesis", "string class_id\nfloat64 score"),
    ("vision_msgs/BoundingBox3D", "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size"),
    ("vision_msgs/BoundingBox2D", "vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y"),
    ("vision_msgs/Pose2D", "vision_msgs/Point2D position\nfloat64 theta"),
    ("vision_msgs/Point2D", "float64 x\nfloat64 y"),
    ("geometry_msgs/PoseWithCovariance", "geometry_msgs/Pose pose\nfloat64[36] covariance"),
    ("geometry_msgs/Pose", "geometry_msgs/Point position\ngeometry_msgs/Quaternion orientation"),
    ("geometry_msgs/Point", "float64 x\nfloat64 y\nfloat64 z"),
    ("geometry_msgs/Vector3", "float64 x\nfloat64 y\nfloat64 z"),
    ("geometry_msgs/Quaternion", "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1"),
    ("std_msgs/Header", "builtin_interfaces/Time stamp\nstring frame_id"),
    ("builtin_interfaces/Time", "int32 sec\nuint32 nanosec"),
];

/// A type's `ros2msg` schema: its own fields, then those of each type that it uses.
pub(super) fn schema(root: &str) -> String {
    let definition = |name: &str| DEFINITIONS.into_iter().find(|(known, _)| *known == name);
    let (mut used, mut done) = (Vec::from_iter(definition(root)), 0);
    while let Some((_, fields)) = used.get(done) {
        done += 1;
        for nested in fields.split(['\n', ' ', '[']).filter_map(definition) {
            if !used.contains(&nested) {
                used.push(nested);
            }
        }
    }
    let section = |(name, fields): (&str, &str)| {
        if name == root { format!("{fields}\n") } else { format!("{}\nMSG: {name}\n{fields}\n", "=".repeat(80)) }
    };
    used.into_iter().map(section).collect()
}

/// Seconds, nanoseconds and the coordinate frame.
pub(super) type Header<'a> = (i32, u32, &'a str);
/// A position and a quaternion.
type Pose = ([f64; 3], [f64; 4]);

fn pose(detection: &Detection) -> Pose {
    let pose = detection.bounds.pose.cast::<f64>();
    (pose.translation.vector.into(), pose.rotation.coords.into())
}

pub(super) fn box_3d(detection: &Detection) -> impl Serialize + use<> {
    (pose(detection), <[f64; 3]>::from(detection.bounds.size.cast::<f64>()))
}

/// Its centre, angle and size. A pixel's centre has whole coordinates.
pub(super) fn box_2d(detection: &Detection) -> impl Serialize + use<> {
    let region = detection.mask.region();
    let [x, y, width, height] = [region.x, region.y, region.width, region.height].map(|pixels| pixels as f64);
    [x + (width - 1.0) / 2.0, y + (height - 1.0) / 2.0, 0.0, width, height]
}

/// The first result is the label. For an unknown object that is an empty one, with the score that the others leave.
fn results(detection: &Detection) -> Vec<impl Serialize> {
    let rest = 1.0 - detection.hypotheses.iter().map(|hypothesis| hypothesis.score).sum::<f32>();
    let unknown = detection.label.is_none().then_some(("", rest.max(0.0)));
    let known = detection.hypotheses.iter().map(|hypothesis| (hypothesis.label.as_str(), hypothesis.score));
    let result = |(label, score)| (label, f64::from(score), pose(detection), [[0f64; 6]; 6]);
    unknown.into_iter().chain(known).map(result).collect()
}

/// A `Detection3DArray` or a `Detection2DArray`, by the kind of box.
pub(super) fn encode<B: Serialize>(header: Header, detections: &[Detection], bounds: fn(&Detection) -> B) -> Vec<u8> {
    let each: Vec<_> =
        detections.iter().map(|seen| (header, results(seen), bounds(seen), seen.track_id.to_string())).collect();
    // Says that little-endian CDR follows.
    let mut bytes = vec![0, 1, 0, 0];
    cdr_encoding::to_writer::<_, byteorder::LittleEndian, _>(&mut bytes, &(header, each))
        .expect("a message encodes into memory");
    bytes
}
