//! The viewer and the metrics, on the gRPC port. The viewer only ever answers requests, so it costs
//! nothing while no page is open.

mod guard;

use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use tonic::{Code, Request};

pub use guard::{Token, guard};

use crate::grpc::Service;
use crate::grpc::proto::{self, recognizer_server::Recognizer};
use crate::image::file::encode_jpeg;

/// The page's files: path, type and content. They hold nothing private.
const ASSETS: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/app.js", "text/javascript; charset=utf-8", include_str!("page/app.js")),
    ("/draw.js", "text/javascript; charset=utf-8", include_str!("page/draw.js")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];

/// How long a request for the next frame waits before it answers with the status alone.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);

pub fn routes(service: Service) -> Router {
    let assets = ASSETS.into_iter().fold(Router::new(), |router, (path, kind, content)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], content) }))
    });
    assets
        .route("/metrics", get(metrics))
        .route("/api/frame", get(frame))
        .route(
            "/api/objects",
            get(async |State(service): State<Service>| {
                reply(service.list_objects(Request::new(proto::ListObjectsRequest { thumbnails: true })).await)
            }),
        )
        .route(
            "/api/teach",
            post(async |State(service): State<Service>, Json(request)| {
                reply(service.teach(Request::new(request)).await)
            }),
        )
        .route(
            "/api/forget",
            post(async |State(service): State<Service>, Json(request)| {
                reply(service.forget(Request::new(request)).await)
            }),
        )
        .with_state(service)
}

async fn metrics(State(service): State<Service>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        service.engine.metrics.encode(),
    )
}

fn reply<T: serde::Serialize>(result: Result<tonic::Response<T>, tonic::Status>) -> Response {
    let failure = |status: tonic::Status| match status.code() {
        Code::InvalidArgument => (StatusCode::BAD_REQUEST, status.message().to_owned()),
        Code::NotFound => (StatusCode::NOT_FOUND, status.message().to_owned()),
        _ => (StatusCode::SERVICE_UNAVAILABLE, status.message().to_owned()),
    };
    result.map(|response| Json(response.into_inner())).map_err(failure).into_response()
}

#[derive(serde::Deserialize)]
struct FrameQuery {
    /// The sequence number of the frame that the page already has.
    #[serde(default)]
    after: u64,
    #[serde(default)]
    depth: bool,
}

/// One line of JSON, then the JPEG of the very frame that the JSON describes.
async fn frame(State(service): State<Service>, Query(query): Query<FrameQuery>) -> Result<Vec<u8>, StatusCode> {
    let snapshot =
        tokio::time::timeout(FRAME_PATIENCE, service.engine.current(|snapshot| snapshot.sequence != query.after))
            .await
            .ok()
            .and_then(Result::ok);
    let encode = move || {
        let has_color = service.engine.model().describer.settings().needs_color();
        let mut description = serde_json::json!({ "status": service.status(), "hasColor": has_color });
        let picture = snapshot.map(|snapshot| {
            let (frame, selection) = (&snapshot.frame, proto::Selection { masks: true, ..Default::default() });
            description["frame"] = serde_json::json!(snapshot.message(&service.engine, &[], &selection));
            description["intrinsics"] = serde_json::json!(frame.intrinsics());
            description["cameraFromOutput"] =
                serde_json::json!(proto::Pose::from(frame.base_from_camera.unwrap_or_default().inverse()));
            if has_color && !query.depth {
                encode_jpeg(frame.color())
            } else {
                encode_jpeg(&crate::draw::depth_picture(frame.depth()))
            }
        });
        [format!("{description}\n").into_bytes(), picture.unwrap_or_default()].concat()
    };
    tokio::task::spawn_blocking(encode).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
