//! The daemon under misbehaving clients and sudden death.
//!
//! These run briefly by default; docs/testing.md has the variables that make them long. That the
//! stream keeps its rate meanwhile is measured by `benches/serve.rs`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::RngExt;
use rustix::process::Signal;
use tablesight::grpc::proto;
use tablesight::sim::Scene;
use tonic::Code;

use crate::fixture::{Daemon, Pusher, amount, latest, message, scene_folder};

/// Small frames, in which an object comes and goes.
fn small_frames() -> Vec<proto::RgbdFrame> {
    let mut scene = Scene::laid_out((160, 120), 4);
    let shoot = |index: u64| {
        scene.bodies.pop_if(|_| index == 12);
        message(&scene.shoot(index).frame)
    };
    (0..24).map(shoot).collect()
}

#[tokio::test]
async fn clients_that_stall_and_vanish_cost_no_memory_and_no_other_client_a_frame() {
    let (count, frames) = (amount("TABLESIGHT_FRAMES", 2000), small_frames());
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let heavy = proto::WatchDetectionsRequest {
        selection: Some(proto::Selection { masks: true, points: true, ..Default::default() }),
        max_rate: 0.0,
    };
    let pusher = Pusher::new(&daemon).await;
    let mut steady =
        daemon.client().await.watch_detections(proto::WatchDetectionsRequest::default()).await.unwrap().into_inner();
    let (mut stalled, mut memory, mut rng) = (Vec::new(), Vec::new(), tablesight::random::seeded(26));
    let (start, mut events) = (Instant::now(), 0);
    for (sequence, frame) in (1..=count).zip(frames.iter().cycle()) {
        // Each frame waits for the last one's result, so a client that held up any of them would hang this.
        pusher.send(frame.clone()).await;
        let result = tokio::time::timeout(Duration::from_secs(30), steady.message()).await.unwrap().unwrap().unwrap();
        assert_eq!(result.sequence, sequence as u64);
        events += result.events.len();
        if sequence % 20 == 0 {
            // One that never reads, and one that is cut off in the middle of its greeting.
            stalled.push(daemon.client().await.watch_detections(heavy.clone()).await.unwrap());
            std::io::Write::write_all(&mut std::net::TcpStream::connect(&daemon.address).unwrap(), b"PRI * HTTP/2")
                .unwrap();
            if stalled.len() > 12 {
                stalled.swap_remove(rng.random_range(0..stalled.len()));
            }
        }
        if sequence % (count / 10) == 0 {
            memory.push(daemon.megabytes("VmRSS"));
        }
    }
    println!("{count} frames in {:.0?}; megabytes after each tenth: {memory:.0?}", start.elapsed());
    assert!(events > count / 30, "{events}");
    let most = |tenths: &[f32]| tenths.iter().copied().fold(0.0, f32::max);
    assert!(most(&memory[5..]) < most(&memory[..5]) + 15.0, "{memory:?}");
}

#[tokio::test]
async fn a_flood_of_recognize_calls_is_refused_while_the_stream_goes_on() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let (large, over) = (message(&Scene::demo(0.0).shoot(0).frame), Arc::new(AtomicBool::new(false)));
    let mut callers = Vec::new();
    for _ in 0..40 {
        let (mut client, frame, over) = (daemon.client().await, Some(large.clone()), over.clone());
        callers.push(tokio::spawn(async move {
            let mut codes = Vec::new();
            while !over.load(Ordering::Relaxed) {
                let reply = client.recognize(proto::RecognizeRequest { frame: frame.clone(), selection: None }).await;
                codes.push(reply.map_or_else(|status| status.code(), |_| Code::Ok) as i32);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            codes
        }));
    }
    let mut pusher = Pusher::new(&daemon).await;
    for sequence in 1..=30 {
        let result = pusher.push(large.clone()).await;
        assert_eq!((result.sequence, result.detections.len()), (sequence, 7));
    }
    over.store(true, Ordering::Relaxed);
    let codes: BTreeSet<i32> = join_all(callers).await.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(codes, [Code::Ok as i32, Code::ResourceExhausted as i32].into());
}

#[tokio::test]
async fn a_kill_at_any_moment_loses_nothing_that_was_acknowledged() {
    let (scenes, state) = (scene_folder(&[0.0]), tempfile::tempdir().unwrap());
    // The labels that must be known, and the one whose call was cut short and may have gone either way.
    let (mut known, mut doubtful) = (BTreeSet::<String>::new(), None);
    let (mut rng, mut acknowledged) = (tablesight::random::seeded(27), 0);
    for round in 0..amount("TABLESIGHT_KILLS", 8) {
        let daemon = Daemon::start(&[
            &"serve",
            &"--source",
            &scenes.path(),
            &"--loop",
            &"--model",
            &"blank",
            &"--state",
            &state.path(),
        ]);
        let mut client = daemon.client().await;
        let listed = client.list_objects(proto::ListObjectsRequest::default()).await.unwrap().into_inner().objects;
        assert!(listed.iter().all(|object| object.taught_views == 1), "a lesson is damaged: {listed:?}");
        let listed: BTreeSet<String> = listed.into_iter().map(|object| object.label).collect();
        assert!(
            listed.symmetric_difference(&known).all(|label| Some(label) == doubtful.as_ref()),
            "{listed:?}, not {known:?}"
        );
        known = listed;

        let track_id = latest(&mut client).await.detections[0].track_id;
        // After some whole calls, a moment into the next: most often while it writes.
        let (whole, delay) = (rng.random_range(0..3), Duration::from_secs_f32(0.05 * rng.random::<f32>().powi(3)));
        for call in 0..=whole {
            let forgotten = known.first().filter(|_| rng.random_range(0..6) < known.len()).cloned();
            let label = forgotten.clone().unwrap_or_else(|| format!("{round}.{call}"));
            let change = async {
                match forgotten {
                    Some(label) => client.forget(proto::ForgetRequest { label }).await.map(drop),
                    None => client
                        .teach(proto::TeachRequest { label: label.clone(), track_id, ..Default::default() })
                        .await
                        .map(drop),
                }
            };
            let kill = async {
                if call == whole {
                    tokio::time::sleep(delay).await;
                    daemon.signal(Signal::KILL);
                }
            };
            let (outcome, ()) = tokio::join!(change, kill);
            assert!(outcome.is_ok() || call == whole, "{outcome:?}");
            doubtful = outcome.is_err().then(|| label.clone());
            if outcome.is_ok() {
                known = &known ^ &[label].into();
                acknowledged += 1;
            }
        }
    }
    println!("{acknowledged} changes were acknowledged");
    assert!(acknowledged > 2);
}

#[tokio::test]
async fn input_past_the_limits_is_refused_without_the_memory_for_it() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push"]);
    let cap = rustix::process::Rlimit { current: Some(2 << 30), maximum: Some(2 << 30) };
    rustix::process::prlimit(
        Some(rustix::process::Pid::from_child(&daemon.process)),
        rustix::process::Resource::Data,
        cap,
    )
    .unwrap();
    let (mut client, good) = (daemon.client().await, message(&Scene::demo(0.0).shoot(0).frame));
    let file = |data: Vec<u8>| {
        Some(proto::Picture { encoding: proto::Encoding::File.into(), data: data.into(), ..Default::default() })
    };
    // A few kilobytes that would unpack to a picture past the limit.
    let bomb = tablesight::image::file::encode_png(&tablesight::image::Image::filled(4097, 4097, 1000u16));
    let cases = [
        (proto::RgbdFrame { depth: file(bomb), ..good.clone() }, Code::InvalidArgument),
        (
            proto::RgbdFrame { depth: file(vec![0; tablesight::grpc::MAX_MESSAGE_BYTES]), ..good.clone() },
            Code::OutOfRange,
        ),
    ];
    let before = daemon.megabytes("VmHWM");
    for (frame, code) in cases {
        let refusal =
            client.recognize(proto::RecognizeRequest { frame: Some(frame), selection: None }).await.unwrap_err();
        assert_eq!(refusal.code(), code, "{refusal}");
    }
    assert!(daemon.megabytes("VmHWM") < before + 20.0);

    // A table covered in 374 small blocks.
    let mut crowded = Scene::table(tablesight::sim::Paint::plain([0.8; 3]));
    for (x, y) in ndarray::indices((22, 17)) {
        let block =
            tablesight::sim::Body::cuboid([0.024, 0.024, 0.012], tablesight::sim::Paint::plain([0.8, 0.1, 0.1]));
        crowded.add(block.at(0.038 * x as f32 - 0.4, 0.038 * y as f32 - 0.3, 0.0));
    }
    crowded.look_at(Default::default(), 0.75, 1.5, 0.0);
    let request = proto::RecognizeRequest { frame: Some(message(&crowded.shoot(0).frame)), selection: None };
    let found = client.recognize(request).await.unwrap().into_inner();
    assert!(
        found.too_many_objects && (200..=tablesight::segment::MAX_OBJECTS).contains(&found.detections.len()),
        "{}",
        found.detections.len()
    );
}
