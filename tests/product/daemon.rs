//! The running daemon, over gRPC and HTTP.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tablesight::Model;
use tablesight::grpc::proto::{self, EventKind, SourceState};
use tablesight::sim::Scene;
use tonic::Code;

use crate::fixture::{Client, Daemon, Pusher, command, eventually, fail, latest, message, scene_folder, succeed};

const TOKEN: &str = "0123456789abcdef0123";

async fn status(client: &mut Client) -> proto::GetStatusResponse {
    client.get_status(proto::GetStatusRequest {}).await.unwrap().into_inner()
}

/// The whole response to an HTTP/1.1 request.
fn http(daemon: &Daemon, request: &str, headers: &[&str]) -> String {
    let (mut socket, mut response) = (std::net::TcpStream::connect(&daemon.address).unwrap(), Vec::new());
    write!(socket, "{request} HTTP/1.1\r\n{}\r\nConnection: close\r\n\r\n", headers.join("\r\n")).unwrap();
    socket.read_to_end(&mut response).unwrap();
    String::from_utf8_lossy(&response).into_owned()
}

#[tokio::test]
async fn the_demo_names_six_objects_and_leaves_one_to_teach() {
    let daemon = Daemon::start(&[&"demo"]);
    let frame = latest(&mut daemon.client().await).await;
    assert_eq!(frame.detections.iter().filter_map(|found| found.label.as_ref()).collect::<BTreeSet<_>>().len(), 6);
    assert_eq!(frame.detections.iter().filter(|found| found.label.is_none()).count(), 1);
    assert!(
        frame
            .detections
            .iter()
            .all(|found| found.mask.is_none() && found.points.is_empty() && !found.hypotheses.is_empty())
    );

    let selection =
        Some(proto::Selection { labels: vec!["mug".into()], masks: true, points: true, ..Default::default() });
    let later = daemon
        .client()
        .await
        .get_detections(proto::GetDetectionsRequest { selection, captured_after: frame.capture_time })
        .await
        .unwrap()
        .into_inner();
    let [mug] = &later.detections[..] else { panic!("{:?}", later.detections.len()) };
    assert!(later.sequence > frame.sequence && mug.points.len() > 3000);
    assert_eq!(
        mug.mask.as_ref().unwrap().run_lengths.iter().sum::<u32>(),
        mug.region.unwrap().width * mug.region.unwrap().height
    );

    assert!(succeed(&[&"watch", &"--server", &daemon.address, &"--frames", &"2"]).contains("cereal_box"));
    assert!(http(&daemon, "GET /metrics", &["Host: localhost"]).contains("tablesight_source_up 1"));
}

#[tokio::test]
async fn a_recording_ends_in_unavailable_unless_it_loops() {
    let scenes = scene_folder(&[0.0, 0.1, 0.2]);
    let mut looping = Daemon::start(&[&"serve", &"--source", &scenes.path(), &"--loop"]);
    let mut stream =
        looping.client().await.watch_detections(proto::WatchDetectionsRequest::default()).await.unwrap().into_inner();
    while stream.message().await.unwrap().unwrap().sequence < 10 {}

    let start = Instant::now();
    looping.signal(Signal::TERM);
    let exit = eventually(async || looping.process.try_wait().unwrap()).await;
    assert!(exit.success() && start.elapsed() < Duration::from_secs(2));

    let once = Daemon::start(&[&"serve", &"--source", &scenes.path()]);
    let mut client = once.client().await;
    eventually(async || (status(&mut client).await.state() == SourceState::Ended).then_some(())).await;
    assert_eq!(
        client.get_detections(proto::GetDetectionsRequest::default()).await.unwrap_err().code(),
        Code::Unavailable
    );
}

#[tokio::test]
async fn pushed_frames_are_served_until_they_stop_and_a_stalled_reader_loses_no_event() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let (mut client, mut pusher) = (daemon.client().await, Pusher::new(&daemon).await);
    assert_eq!(status(&mut client).await.state(), SourceState::Starting);
    // Points make each message large, so that flow control soon stops this reader's stream.
    let request = proto::WatchDetectionsRequest {
        selection: Some(proto::Selection { points: true, ..Default::default() }),
        max_rate: 0.0,
    };
    let mut stream = daemon.client().await.watch_detections(request).await.unwrap().into_inner();

    let mut scene = Scene::demo(0.0);
    let (full, _) = (message(&scene.shoot(0).frame), scene.bodies.pop());
    let (fewer, mut expected, mut last) = (message(&scene.shoot(0).frame), Vec::new(), 0);
    for frame in (0..100).map(|index| if index / 10 % 2 == 0 { &full } else { &fewer }) {
        let result = pusher.push(frame.clone()).await;
        last = result.sequence;
        expected.extend(result.events);
    }
    let (mut received, mut messages) = (Vec::new(), 0);
    while let Some(frame) = stream.message().await.unwrap() {
        received.extend(frame.events);
        messages += 1;
        if frame.sequence == last {
            break;
        }
    }
    assert!(messages < 70, "the reader got {messages} of 100 frames, so it hardly skipped");
    assert_eq!(expected.iter().filter(|event| event.kind() == EventKind::Removed).count(), 5);
    assert_eq!(received, expected);

    let second = client.push_frames(futures_util::stream::empty::<proto::PushFramesRequest>()).await;
    assert_eq!(second.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(stream.message().await.unwrap_err().code(), Code::Unavailable);
    assert!(status(&mut client).await.reason.contains("stalled"));
    assert_eq!(pusher.push(full).await.detections.len(), 7);
    drop(pusher);
    eventually(async || status(&mut client).await.reason.contains("no client").then_some(())).await;
}

#[tokio::test]
async fn a_waiting_reader_gets_a_sources_only_frame() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let (mut client, frame) = (daemon.client().await, Some(message(&Scene::demo(0.0).shoot(0).frame)));
    let teach = proto::TeachRequest { label: "early".into(), track_id: 1, ..Default::default() };
    assert_eq!(client.teach(teach).await.unwrap_err().code(), Code::Unavailable);
    let mut stream = client.watch_detections(proto::WatchDetectionsRequest::default()).await.unwrap().into_inner();
    client.push_frames(futures_util::stream::iter([proto::PushFramesRequest { frame }])).await.unwrap();
    assert_eq!(stream.message().await.unwrap().unwrap().detections.len(), 7);
    assert_eq!(stream.message().await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn a_rate_limit_skips_frames() {
    let scenes = scene_folder(&[0.0]);
    let daemon = Daemon::start(&[&"serve", &"--source", &scenes.path(), &"--loop"]);
    let request = proto::WatchDetectionsRequest { selection: None, max_rate: 1.0 };
    let mut stream = daemon.client().await.watch_detections(request).await.unwrap().into_inner();
    let first = stream.message().await.unwrap().unwrap().sequence;
    assert!(stream.message().await.unwrap().unwrap().sequence > first + 1);
}

#[tokio::test]
async fn recognize_needs_no_camera_and_refuses_bad_pictures() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let (mut client, good) = (daemon.client().await, message(&Scene::demo(0.0).shoot(0).frame));
    let mut recognize = async |frame| {
        client
            .recognize(proto::RecognizeRequest { frame: Some(frame), selection: None })
            .await
            .map(|reply| reply.into_inner().detections)
    };
    let first = recognize(good.clone()).await.unwrap();
    assert_eq!(first.len(), 7);

    type Spoiler = fn(&mut proto::RgbdFrame);
    let cases: [(Spoiler, &str); 7] = [
        (|frame| frame.depth = None, "no depth"),
        (|frame| frame.color.as_mut().unwrap().width = 641, "bytes"),
        (|frame| frame.depth.as_mut().unwrap().height = u32::MAX, "limits"),
        (|frame| frame.color = frame.depth.clone(), "not an encoding of colour"),
        (|frame| frame.intrinsics.as_mut().unwrap().fx = f32::NAN, "NaN"),
        (|frame| frame.depth_unit = 1000.0, "metres"),
        (|frame| frame.base_from_camera = Some(Default::default()), "quaternion"),
    ];
    for (spoil, cause) in cases {
        let mut frame = good.clone();
        spoil(&mut frame);
        let error = recognize(frame).await.unwrap_err();
        assert!(error.code() == Code::InvalidArgument && error.message().contains(cause), "{error}");
    }
    assert_eq!(recognize(good).await.unwrap(), first);
}

#[tokio::test]
async fn a_reload_changes_the_model_under_an_open_stream_and_a_bad_file_does_not() {
    let scenes = scene_folder(&[0.0]);
    let path = scenes.path().join("model");
    Model::blank().save(&path).unwrap();
    let daemon = Daemon::start(&[&"serve", &"--source", &scenes.path(), &"--loop", &"--model", &path]);
    let mut stream =
        daemon.client().await.watch_detections(proto::WatchDetectionsRequest::default()).await.unwrap().into_inner();
    assert_eq!(stream.message().await.unwrap().unwrap().model_id, Model::blank().id);

    succeed(&[&"train", &scenes.path(), &"--out", &path]);
    let trained = Model::load(&path).unwrap().id;
    daemon.signal(Signal::HUP);
    let reloaded = eventually(async || stream.message().await.unwrap().filter(|frame| frame.model_id == trained)).await;
    assert!(reloaded.detections.iter().any(|found| found.label() == "mug"));

    std::fs::write(&path, "damaged").unwrap();
    daemon.signal(Signal::HUP);
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(latest(&mut daemon.client().await).await.model_id, trained);
}

#[test]
fn systemd_hears_of_readiness_progress_and_stopping() {
    let folder = tempfile::tempdir().unwrap();
    let socket = UnixDatagram::bind(folder.path().join("notify")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    // systemd names the process that is to feed the watchdog, which only a shell can know in advance.
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "WATCHDOG_PID=$$ exec \"$0\" \"$@\""]).arg(command().get_program()).args([
        "serve",
        "--source",
        "push",
        "--listen",
        "127.0.0.1:0",
    ]);
    shell
        .env("STATE_DIRECTORY", folder.path().join("state"))
        .env("NOTIFY_SOCKET", folder.path().join("notify"))
        .env("WATCHDOG_USEC", "800000");
    let mut process = shell.spawn().unwrap();
    let mut heard = std::iter::repeat_with(|| {
        let mut buffer = [0; 512];
        let length = socket.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).trim().to_owned()
    });
    let first: Vec<String> = heard.by_ref().take(5).collect();
    rustix::process::kill_process(rustix::process::Pid::from_child(&process), Signal::TERM).unwrap();
    assert!(heard.any(|line| line == "STOPPING=1") && process.wait().unwrap().success());
    assert_eq!(first[0], "READY=1");
    assert_eq!(first.iter().filter(|line| *line == "WATCHDOG=1").count(), 3, "{first:?}");
    assert!(
        first.contains(&"STATUS=waiting for the first frame".into()) && folder.path().join("state/lessons").is_dir()
    );
}

#[test]
fn beyond_loopback_the_daemon_refuses_to_start_without_a_token() {
    // The refusal comes before any socket is opened.
    for address in ["0.0.0.0:0", "[::]:0"] {
        let config = tablesight::config::Config { listen: Some(address.into()), ..Default::default() };
        assert!(tablesight::daemon::Listener::bind(&config).err().unwrap().to_string().contains("give a token"));
    }
}

#[test]
fn a_token_guards_calls_pictures_and_metrics_but_not_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let [right, wrong] = [("right", format!("{TOKEN}\r\n")), ("wrong", format!("{TOKEN}4"))].map(|(name, token)| {
        std::fs::write(folder.path().join(name), token).unwrap();
        folder.path().join(name)
    });
    let daemon = Daemon::start(&[&"serve", &"--source", &"push", &"--token-file", &right]);
    succeed(&[&"status", &"--server", &daemon.address, &"--token-file", &right]);
    fail(&[&"status", &"--server", &daemon.address, &"--token-file", &wrong], &["Unauthenticated"]);
    fail(&[&"watch", &"--server", &daemon.address], &["Unauthenticated"]);
    for request in ["GET /api/frame", "GET /api/objects", "GET /metrics", "POST /api/teach", "POST /api/forget"] {
        assert!(http(&daemon, request, &["Host: localhost"]).starts_with("HTTP/1.1 401"), "{request}");
    }
    assert!(
        http(&daemon, "GET /api/objects", &["Host: robot.example", &format!("Authorization: Bearer {TOKEN}")])
            .starts_with("HTTP/1.1 200")
    );
    assert!(http(&daemon, "GET /", &["Host: localhost"]).starts_with("HTTP/1.1 200"));
}

#[test]
fn other_sites_are_refused_by_origin_and_by_host() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let (host, origin) = (format!("Host: {}", daemon.address), format!("Origin: http://{}", daemon.address));
    assert!(http(&daemon, "GET /api/objects", &[&host, &origin]).starts_with("HTTP/1.1 200"));
    assert!(http(&daemon, "GET /nothing", &[&host]).starts_with("HTTP/1.1 404"));
    let foreign: [&[&str]; 5] = [
        &[&host, "Origin: http://other.example"],
        &[&host, "Origin: http://127.0.0.1:1"],
        &[&host, "Origin: null"],
        &[&host, "Sec-Fetch-Site: cross-site"],
        &["Host: rebound.example", "Origin: http://rebound.example", "Content-Type: application/grpc"],
    ];
    for (headers, request) in foreign.iter().flat_map(|headers| {
        ["GET /api/frame", "POST /api/teach", "POST /tablesight.v1.Recognizer/GetStatus"]
            .map(|request| (headers, request))
    }) {
        assert!(http(&daemon, request, headers).starts_with("HTTP/1.1 403"), "{request} {headers:?}");
    }
}
