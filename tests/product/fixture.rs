//! Scenes on disk, and the binary as a command and as a daemon.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tablesight::Frame;
use tablesight::geometry::{Vec3, transform};
use tablesight::grpc::proto::{self, recognizer_client::RecognizerClient};
use tablesight::sim::Scene;
use tablesight::source::Recorder;
use tempfile::TempDir;

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tablesight"));
    command.env_remove("TABLESIGHT_TOKEN").env_remove("RUST_LOG").stdin(Stdio::null());
    command
}

/// How often a test repeats something: what an environment variable says, or else a quick number.
pub fn amount(variable: &str, quick: usize) -> usize {
    std::env::var(variable).map_or(quick, |text| text.parse().unwrap())
}

pub type Word<'a> = &'a dyn AsRef<OsStr>;

fn run(words: &[Word]) -> (Output, String) {
    let output = command().args(words).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, errors)
}

/// Runs the binary, expects success, and returns its standard output.
pub fn succeed(words: &[Word]) -> String {
    let (output, errors) = run(words);
    assert!(output.status.success(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs the binary, and expects an orderly failure whose message holds each of `fragments`.
pub fn fail(words: &[Word], fragments: &[&str]) {
    let (output, errors) = run(words);
    assert_eq!(output.status.code(), Some(1), "{errors}");
    assert!(fragments.iter().all(|fragment| errors.contains(fragment)), "{fragments:?} are not all in: {errors}");
}

/// The frames of `replay --json --masks`, without what differs from run to run.
pub fn replay(path: &Path, flags: &[Word]) -> Vec<Value> {
    let frame = |line| {
        let mut frame: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        assert!(frame.remove("timings").is_some() && frame.remove("runId").is_some());
        Value::Object(frame)
    };
    succeed(&[&[&"replay" as Word, &path, &"--json", &"--masks"], flags].concat()).lines().map(frame).collect()
}

/// A scene folder of the demo's table at these moments, with its named objects annotated.
pub fn scene_folder(moments: &[f32]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut recorder = Recorder::create(folder.path()).unwrap();
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    let names: Vec<_> =
        Scene::demo(0.0).bodies.iter().map(|body| body.name).enumerate().filter(|(_, name)| !name.is_empty()).collect();
    for (index, &moment) in moments.iter().enumerate() {
        let mut shot = Scene::demo(moment).shoot(index as u64);
        shot.frame.time = tablesight::source::PERIOD * index as u32;
        recorder.save(&shot.frame).unwrap();
        images.push(
            json!({"id": index, "file_name": format!("color/{:06}.png", index + 1), "width": 640, "height": 480}),
        );
        for &(body, _) in &names {
            let by_column: Vec<bool> =
                (0..640 * 480).map(|pixel| shot.bodies[(pixel / 480, pixel % 480)] == Some(body as u16)).collect();
            let counts: Vec<usize> = by_column.chunk_by(|a, b| a == b).map(<[bool]>::len).collect();
            annotations.push(
                json!({"image_id": index, "category_id": body, "segmentation": {"size": [480, 640], "counts": counts}}),
            );
        }
    }
    let categories: Vec<Value> = names
        .iter()
        .map(|(id, name)| json!({"id": id, "name": name, "supercategory": if id % 2 == 0 { "even" } else { "odd" }}))
        .collect();
    std::fs::write(
        folder.path().join("annotations.json"),
        json!({"images": images, "annotations": annotations, "categories": categories}).to_string(),
    )
    .unwrap();
    folder
}

pub fn in_camera(scene: &Scene, point: Vec3) -> Vec3 {
    transform(&scene.world_from_camera.inverse(), point)
}

pub fn message(frame: &Frame) -> proto::RgbdFrame {
    let picture = |encoding: proto::Encoding, data: &[u8]| {
        Some(proto::Picture {
            encoding: encoding.into(),
            width: frame.size().0 as u32,
            height: frame.size().1 as u32,
            data: data.to_vec().into(),
        })
    };
    let camera = frame.intrinsics();
    proto::RgbdFrame {
        color: picture(proto::Encoding::Rgb8, frame.color().pixels().as_flattened()),
        depth: picture(proto::Encoding::Depth32f, bytemuck::cast_slice(frame.depth().pixels())),
        intrinsics: Some(proto::Intrinsics {
            fx: camera.fx,
            fy: camera.fy,
            cx: camera.cx,
            cy: camera.cy,
            distortion: Vec::new(),
        }),
        ..Default::default()
    }
}

pub type Client = RecognizerClient<tonic::transport::Channel>;

/// The binary, serving on a free loopback port. It is killed when dropped.
pub struct Daemon {
    pub process: Child,
    pub address: String,
    _home: TempDir,
}

impl Daemon {
    pub fn start(words: &[Word]) -> Self {
        let home = TempDir::new().unwrap();
        let mut process = command()
            .args(words)
            .args(["--listen", "127.0.0.1:0"])
            .env("XDG_STATE_HOME", home.path())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok)
            .inspect(|line| eprintln!("{line}"));
        let address = log.find_map(|line| Some(line.split_once("serving gRPC on ")?.1.split_once(',')?.0.to_owned()));
        std::thread::spawn(move || log.count());
        Self { process, address: address.expect("the daemon did not start"), _home: home }
    }

    pub async fn client(&self) -> Client {
        RecognizerClient::connect(format!("http://{}", self.address)).await.unwrap()
    }

    /// A figure of its memory, such as `VmRSS`.
    pub fn megabytes(&self, name: &str) -> f32 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status
            .split_whitespace()
            .skip_while(|word| word.strip_suffix(':') != Some(name))
            .nth(1)
            .unwrap()
            .parse::<f32>()
            .unwrap()
            / 1024.0
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

pub async fn latest(client: &mut Client) -> proto::DetectionFrame {
    client.get_detections(proto::GetDetectionsRequest::default()).await.unwrap().into_inner()
}

/// Tries again and again until `attempt` gives something, for at most half a minute.
pub async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt().await {
            return result;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "it never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// An open PushFrames call. Dropping it ends the call.
pub struct Pusher {
    frames: tokio::sync::mpsc::Sender<proto::RgbdFrame>,
    client: Client,
    count: usize,
}

impl Pusher {
    pub async fn new(daemon: &Daemon) -> Self {
        let (frames, mut waiting) = tokio::sync::mpsc::channel(1);
        let stream = futures_util::stream::poll_fn(move |context| {
            waiting.poll_recv(context).map(|frame| frame.map(|frame| proto::PushFramesRequest { frame: Some(frame) }))
        });
        let mut client = daemon.client().await;
        tokio::spawn(async move { client.push_frames(stream).await });
        Self { frames, client: daemon.client().await, count: 0 }
    }

    pub async fn send(&self, frame: proto::RgbdFrame) {
        self.frames.send(frame).await.unwrap();
    }

    /// Pushes a frame and returns its result.
    pub async fn push(&mut self, frame: proto::RgbdFrame) -> proto::DetectionFrame {
        self.count += 1;
        let name = self.count.to_string();
        self.send(proto::RgbdFrame { name: name.clone(), ..frame }).await;
        eventually(async || {
            self.client
                .get_detections(proto::GetDetectionsRequest::default())
                .await
                .ok()
                .map(tonic::Response::into_inner)
                .filter(|result| result.frame_name == name)
        })
        .await
    }
}
