//! The real daemon under a camera's load: `cargo bench --bench serve`.
//!
//! Simulated frames are pushed over gRPC as raw pixels, at 30 Hz. The clients share the machine with
//! the daemon, and the figures include what it costs to receive each frame.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/product/fixture.rs"]
mod fixture;

use std::time::{Duration, Instant, SystemTime};

use fixture::{Daemon, latest, message, scene_folder};
use futures_util::{StreamExt, future::join_all, stream};
use tablesight::frame::to_millimetres;
use tablesight::geometry::quantile;
use tablesight::grpc::proto;
use tablesight::sim::Scene;
use tablesight::source::PERIOD;

const FRAMES: usize = 600;
const WARM_UP: usize = 30;

/// With `step`, every object shifts by so many metres from each frame to the next, there and back.
fn frames(size: (usize, usize), objects: usize, step: f32) -> Vec<proto::RgbdFrame> {
    let mut scene = Scene::laid_out(size, objects);
    let shoot = |index: u64| {
        for (number, body) in scene.bodies.iter_mut().rev().take(objects).enumerate() {
            body.world_from_body.translation.vector[number % 2] += if index < 8 { step } else { -step };
        }
        let frame = scene.shoot(index).frame;
        // In 16 bits, as cameras give it.
        let (whole, data) =
            (message(&frame), bytemuck::cast_slice(to_millimetres(frame.depth()).pixels()).to_vec().into());
        let depth = whole.depth.clone().map(|depth| proto::Picture {
            encoding: proto::Encoding::Depth16.into(),
            data,
            ..depth
        });
        proto::RgbdFrame { depth, ..whole }
    };
    (0..16).map(shoot).collect()
}

fn cpu_time(daemon: &Daemon) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", daemon.process.id())).unwrap();
    // The 14th and 15th fields, in hundredths of a second.
    Duration::from_millis(10 * stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

fn summary(mut milliseconds: Vec<f32>) -> String {
    let [median, worst] = [0.5, 0.99].map(|share| quantile(&mut milliseconds, share));
    format!("median {median:.1} ms, 99th percentile {worst:.1} ms")
}

/// Twenty subscribers that never read, and forty callers of Recognize. Each caller returns how many
/// of its calls were answered and how many refused.
async fn misbehave(daemon: &Daemon, frame: &proto::RgbdFrame) -> Vec<tokio::task::JoinHandle<[usize; 2]>> {
    let (end, mut callers) = (Instant::now() + PERIOD * FRAMES as u32, Vec::new());
    for number in 0..40 {
        let (mut client, frame) = (daemon.client().await, Some(frame.clone()));
        let selection = Some(proto::Selection { points: true, ..Default::default() });
        let watch = proto::WatchDetectionsRequest { selection, max_rate: 0.0 };
        let stalled = if number % 2 == 0 { Some(daemon.client().await.watch_detections(watch).await) } else { None };
        callers.push(tokio::spawn(async move {
            let (_stalled, mut counts) = (stalled, [0; 2]);
            while Instant::now() < end {
                let reply = client.recognize(proto::RecognizeRequest { frame: frame.clone(), selection: None }).await;
                counts[usize::from(reply.is_err())] += 1;
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            counts
        }));
    }
    callers
}

#[derive(Clone, Copy, PartialEq)]
enum Load {
    Subscribers(usize),
    Stills,
    Flood,
}

async fn stream(name: &str, frames: Vec<proto::RgbdFrame>, load: Load) {
    let (stills, subscribers) = (load == Load::Stills, if let Load::Subscribers(count) = load { count } else { 1 });
    let daemon = Daemon::start(&[&"serve", &"--source", &"push", &format!("--stills={stills}")]);
    let subscribe =
        async |_| daemon.client().await.watch_detections(proto::WatchDetectionsRequest::default()).await.unwrap();
    let read = |stream: tonic::Response<tonic::Streaming<proto::DetectionFrame>>| {
        let delay = async |frame: Result<proto::DetectionFrame, _>| {
            let captured = frame.ok().filter(|frame| frame.sequence > WARM_UP as u64)?.capture_time?;
            let captured = SystemTime::UNIX_EPOCH + Duration::new(captured.seconds as u64, captured.nanos as u32);
            Some(1000.0 * captured.elapsed().ok()?.as_secs_f32())
        };
        tokio::spawn(stream.into_inner().filter_map(delay).collect::<Vec<f32>>())
    };
    let readers: Vec<_> = join_all((0..subscribers).map(subscribe)).await.into_iter().map(read).collect();

    let callers = if load == Load::Flood { misbehave(&daemon, &frames[0]).await } else { Vec::new() };
    let (start, before) = (Instant::now(), cpu_time(&daemon));
    let requests =
        stream::iter(frames.into_iter().cycle().take(FRAMES).zip(0..)).then(move |(frame, index)| async move {
            tokio::time::sleep_until((start + PERIOD * index).into()).await;
            let now = tablesight::source::now();
            let capture_time =
                Some(pbjson_types::Timestamp { seconds: now.as_secs() as i64, nanos: now.subsec_nanos() as i32 });
            proto::PushFramesRequest { frame: Some(proto::RgbdFrame { capture_time, ..frame }) }
        });
    let mut client = daemon.client().await;
    client.push_frames(requests).await.unwrap();
    let busy = 100.0 * (cpu_time(&daemon) - before).as_secs_f32() / start.elapsed().as_secs_f32();
    let delays = join_all(readers).await.into_iter().flat_map(Result::unwrap).collect();
    let dropped = client.get_status(proto::GetStatusRequest {}).await.unwrap().into_inner().frames_dropped;
    let peak = daemon.megabytes("VmHWM");
    println!(
        "{name}: {dropped} of {FRAMES} dropped, {busy:.0}% of a core, {peak:.0} MB; capture to client {}",
        summary(delays)
    );
    let counts: Vec<[usize; 2]> = join_all(callers).await.into_iter().map(Result::unwrap).collect();
    if load == Load::Flood {
        let [answered, refused] = [0, 1].map(|kind| counts.iter().map(|counts| counts[kind]).sum::<usize>());
        println!("  {answered} calls were answered, and {refused} refused");
    }
}

async fn recognize(name: &str, frame: proto::RgbdFrame) {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let (mut client, mut times) = (daemon.client().await, Vec::new());
    for _ in 0..200 {
        let start = Instant::now();
        client.recognize(proto::RecognizeRequest { frame: Some(frame.clone()), selection: None }).await.unwrap();
        times.push(1000.0 * start.elapsed().as_secs_f32());
    }
    println!("{name}: {}", summary(times));
}

#[tokio::main]
async fn main() {
    let (resting, moving, large) =
        (frames((640, 480), 12, 0.0), frames((640, 480), 12, 0.004), frames((1280, 720), 30, 0.0));
    stream("640x480, 12 resting objects", resting.clone(), Load::Subscribers(1)).await;
    stream("640x480, 12 moving objects", moving.clone(), Load::Subscribers(1)).await;
    stream("the same with 100 subscribers", moving.clone(), Load::Subscribers(100)).await;
    stream("the same beside stalled subscribers and a flood of calls", moving, Load::Flood).await;
    stream("1280x720, 30 objects described afresh", large.clone(), Load::Stills).await;
    recognize("Recognize, 640x480", resting[0].clone()).await;
    recognize("Recognize, 1280x720", large[0].clone()).await;

    let (scenes, mut times) = (scene_folder(&[0.0]), Vec::new());
    for _ in 0..20 {
        let start = Instant::now();
        let daemon = Daemon::start(&[&"serve", &"--source", &scenes.path(), &"--loop"]);
        assert!(!latest(&mut daemon.client().await).await.detections.is_empty());
        times.push(1000.0 * start.elapsed().as_secs_f32());
    }
    println!("start to first detection: {}", summary(times));
}
