//! Teaching and forgetting, and the state directory.

use std::path::Path;

use rand::RngExt;
use tablesight::Model;
use tablesight::dataset::{lessons_of, simulated};
use tablesight::describe::Variation;
use tablesight::geometry::Vec3;
use tablesight::grpc::proto;
use tablesight::model::{Label, Lesson};
use tablesight::random::seeded;
use tablesight::sim::{Body, Paint, Pattern, Scene};
use tablesight::view::View;
use tonic::Code;

use crate::fixture::{Client, Daemon, Pusher, fail, latest, message, replay, scene_folder, succeed};

fn serve(scenes: &Path, state: &Path, model: &dyn AsRef<std::ffi::OsStr>) -> Daemon {
    Daemon::start(&[&"serve", &"--source", &scenes, &"--loop", &"--state", &state, &"--model", model])
}

/// The labels in view, in the order of their tracks.
async fn labels(client: &mut Client) -> Vec<String> {
    let mut detections = latest(client).await.detections;
    detections.sort_by_key(|found| found.track_id);
    detections.iter().map(|found| found.label().to_owned()).collect()
}

#[tokio::test]
async fn what_is_taught_survives_a_kill_and_trains_a_model() {
    let scenes = scene_folder(&[0.0]);
    let (state, odd) = (scenes.path().join("state"), "../<b>Tässe 杯</b>");
    let daemon = serve(scenes.path(), &state, &"blank");
    let mut client = daemon.client().await;
    assert_eq!(labels(&mut client).await, [""; 7]);
    succeed(&[&"teach", &odd, &"--track", &"3", &"--server", &daemon.address]);
    assert_eq!(labels(&mut client).await, ["", "", odd, "", "", "", ""]);
    succeed(&[&"teach", &"other", &"--track", &"5", &"--server", &daemon.address]);
    let model = latest(&mut client).await.model_id;
    fail(&[&"serve", &"--source", &"push", &"--state", &state, &"--listen", &"127.0.0.1:0"], &["another tablesight"]);
    fail(&[&"teach", &"ghost", &"--track", &"99", &"--server", &daemon.address], &["99", "NotFound"]);
    fail(&[&"teach", &"two\nlines", &"--track", &"1", &"--server", &daemon.address], &["InvalidArgument"]);
    drop(daemon);

    let daemon = serve(scenes.path(), &state, &"blank");
    let mut client = daemon.client().await;
    assert_eq!(
        (labels(&mut client).await, latest(&mut client).await.model_id),
        (["", "", odd, "", "other", "", ""].map(String::from).into(), model)
    );
    assert_eq!(replay(scenes.path(), &[&"--state", &state])[0]["detections"][2]["label"], odd);
    let trained = scenes.path().join("model");
    succeed(&[&"train", &state, &"--out", &trained]);
    assert_eq!(replay(scenes.path(), &[&"--model", &trained])[0]["detections"][4]["label"], "other");

    succeed(&[&"forget", &odd, &"--server", &daemon.address]);
    assert_eq!(labels(&mut client).await, ["", "", "", "", "other", "", ""]);
    assert_eq!(std::fs::read_dir(state.join("lessons")).unwrap().count(), 1);
    fail(&[&"forget", &odd, &"--server", &daemon.address], &["NotFound"]);
}

#[tokio::test]
async fn teaching_corrects_a_label_and_forgetting_hides_a_pretrained_one() {
    let scenes = scene_folder(&[0.0]);
    let (state, model) = (scenes.path().join("state"), scenes.path().join("model"));
    succeed(&[&"train", &scenes.path(), &"--out", &model]);
    let daemon = serve(scenes.path(), &state, &model);
    let mut client = daemon.client().await;
    let mut expected = labels(&mut client).await;
    let [mug, bowl] = ["mug", "bowl"].map(|label| expected.iter().position(|own| own == label).unwrap());
    for label in ["mistake", "my mug", "mistake", "my mug"] {
        client
            .teach(proto::TeachRequest { label: label.into(), track_id: mug as u64 + 1, ..Default::default() })
            .await
            .unwrap();
        expected[mug] = label.into();
        assert_eq!(labels(&mut client).await, expected);
    }
    client.forget(proto::ForgetRequest { label: "bowl".into() }).await.unwrap();
    expected[bowl].clear();
    drop(daemon);

    let daemon = serve(scenes.path(), &state, &model);
    assert_eq!(labels(&mut daemon.client().await).await, expected);
    let listed = succeed(&[&"objects", &"--server", &daemon.address]);
    assert!(
        listed.contains("taught views: 2") && listed.contains("from the model") && !listed.contains("bowl"),
        "{listed}"
    );

    // Training from the same lessons keeps the correction.
    let samples = tablesight::dataset::read(&state, tablesight::dataset::Part::Training).unwrap();
    assert_eq!(samples.iter().map(|sample| sample.instance.as_str()).collect::<Vec<_>>(), ["my mug"]);

    drop(daemon);
    std::fs::write(state.join("lessons/000001/0_crop.png"), "damaged").unwrap();
    let daemon = serve(scenes.path(), &state, &model);
    succeed(&[&"forget", &"mistake", &"--server", &daemon.address]);
    assert_eq!(labels(&mut daemon.client().await).await, expected);
}

#[tokio::test]
async fn timed_teaching_gathers_distinct_views_and_none_with_a_hand() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push", &"--model", &"blank"]);
    let frame = |yaw: f32, with_hand: bool| {
        let (mut scene, skin) = (Scene::table(Paint::wood()), Paint::plain([0.85, 0.62, 0.5]));
        scene.add(
            Body::cuboid([0.14, 0.06, 0.12], Paint::new(Pattern::Print, [0.1, 0.3, 0.8], [0.9, 0.9, 0.2], 0.06))
                .at(0.0, 0.0, yaw),
        );
        scene
            .bodies
            .extend(with_hand.then(|| Body::arm(Vec3::new(0.9, -0.2, 0.25), Vec3::new(0.17, -0.03, 0.16), skin, skin)));
        message(&scene.shoot(0).frame)
    };
    let (mut client, mut pusher) = (daemon.client().await, Pusher::new(&daemon).await);
    let mut lesson = async |frames: &[proto::RgbdFrame]| {
        let track_id = pusher.push(frames[0].clone()).await.detections[0].track_id;
        tokio::select! {
            reply = client.teach(proto::TeachRequest { label: "box".into(), track_id, seconds: 2.0, sequence: 0 }) => reply.map(|reply| reply.into_inner().views),
            () = async { for frame in frames.iter().cycle() { pusher.push(frame.clone()).await; } } => unreachable!(),
        }
    };
    assert_eq!(lesson(&[frame(0.0, false)]).await.unwrap(), 1);
    assert_eq!(lesson(&[frame(0.0, true)]).await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(lesson(&[frame(0.0, false), frame(0.8, true), frame(1.6, false), frame(2.4, false)]).await.unwrap(), 3);
}

#[tokio::test]
async fn timed_teaching_ends_when_the_object_is_taken_away() {
    let daemon = Daemon::start(&[&"serve", &"--source", &"push", &"--model", &"blank"]);
    let [ball, nothing, block] = [
        Some(Body::ellipsoid([0.08; 3], Paint::plain([0.9, 0.1, 0.1]))),
        None,
        Some(Body::cuboid([0.07; 3], Paint::plain([0.1, 0.2, 0.9]))),
    ]
    .map(|body| {
        let mut scene = Scene::table(Paint::wood());
        scene.bodies.extend(body);
        message(&scene.shoot(0).frame)
    });
    let (mut client, mut pusher) = (daemon.client().await, Pusher::new(&daemon).await);
    pusher.push(ball.clone()).await;
    let frames = [&ball; 10].into_iter().chain([&nothing; 12]).chain(std::iter::repeat(&block));
    tokio::select! {
        reply = client.teach(proto::TeachRequest { label: "ball".into(), track_id: 1, seconds: 20.0, sequence: 0 }) => assert_eq!(reply.unwrap().into_inner().views, 1),
        () = async { for frame in frames { pusher.push(frame.clone()).await; } } => unreachable!(),
    }
}

#[test]
fn rejection_works_with_one_taught_object_and_with_a_hundred() {
    let mut rng = seeded(1 << 41);
    // Each object is seen twice, in another place and at another angle.
    let mut views: Vec<[View; 2]> = Vec::new();
    while views.len() < 140 {
        let bodies: Vec<Body> = (0..6).map(|_| Body::random_package(&mut rng)).collect();
        let shots = [0.0, 1.0].map(|second| {
            let mut scene = Scene::table(Paint::wood());
            scene.look_at(Default::default(), 1.1, 1.0, 0.0);
            for (index, body) in bodies.iter().enumerate() {
                scene.add(body.clone().at(
                    0.33 * (index % 3) as f32 - 0.35 + 0.04 * second,
                    0.4 * (index / 3) as f32 - 0.22,
                    0.6 + second * rng.random_range(-0.3..0.3),
                ));
            }
            scene.shoot(rng.random())
        });
        views.extend(
            (2..8).map(|body| shots.each_ref().map(|shot| View::cut(&shot.frame, &shot.mask(body).unwrap(), true))),
        );
    }
    let lessons: Vec<Lesson> = views[..100]
        .iter()
        .enumerate()
        .map(|(index, [view, _])| Lesson { label: Label::new(&index.to_string()).unwrap(), views: vec![view.clone()] })
        .collect();
    for count in [1, 100] {
        let mut model = Model::blank();
        model.teach_all(&lessons[..count]);
        let answers = model.classify(
            &views.iter().map(|[_, view]| model.describer.describe(view, &Variation::NONE)).collect::<Vec<_>>(),
        );
        let named = |index: &usize| answers[*index][0].score >= tablesight::model::DEFAULT_MIN_SCORE;
        let right = (0..count).filter(named).filter(|&index| answers[index][0].label == lessons[index].label).count();
        let (false_alarms, strangers) = ((count..views.len()).filter(named).count(), views.len() - count);
        println!("{count} taught: {right} named rightly; {false_alarms} of {strangers} strangers named");
        assert!(100 * right >= 85 * count && 5 * false_alarms <= strangers);
    }
}

#[test]
fn a_lesson_leaves_the_pretrained_labels_as_they_were() {
    let mut model = Model::built_in();
    let exemplars: Vec<Vec<f32>> = model.classifier.classes().iter().map(|class| class.exemplars[0].to_vec()).collect();
    let names = |model: &Model| {
        model
            .classify(&exemplars)
            .into_iter()
            .map(|answer| answer.first().filter(|best| best.score > 0.5).map(|best| best.label.clone()))
            .collect::<Vec<_>>()
    };
    let (before, mut lessons) = (names(&model), lessons_of(&simulated::demo(), Default::default()).unwrap());
    lessons.iter_mut().for_each(|lesson| lesson.label = Label::new(&format!("my {}", lesson.label)).unwrap());
    model.teach_all(&lessons);
    assert_eq!(names(&model), before);
}
