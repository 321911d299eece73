//! The calls of `tablesight.v1.Recognizer`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::IntoResponse;
use futures_util::stream::{self, BoxStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Response, Status, Streaming};

use super::proto::{self, recognizer_server::Recognizer};
use super::{Context, decode, detection_frame, encode};
use crate::engine::{Engine, MAX_TEACHING_TIME, Mark, SourceState, TeachError, lock};
use crate::knowledge::{self, Knowledge};
use crate::model::{Label, Lesson};
use crate::pipeline::{self, Pipeline};
use crate::rectify::Rectifier;
use crate::source::Source;

/// Room for a 4K frame of raw colour and float depth.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// Recognize calls that are admitted at once, and how many of them are computed at once.
const MAX_RECOGNIZE_CALLS: usize = 16;
const RECOGNIZE_WORKERS: usize = 2;

/// A pusher that sends nothing for this long makes way for another.
const PUSH_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Service {
    pub(crate) engine: Arc<Engine>,
    admitted: Arc<Semaphore>,
    computing: Arc<Semaphore>,
    /// Buffers for Recognize, kept between calls.
    spares: Arc<Mutex<Vec<(Pipeline, Rectifier)>>>,
    pusher: Arc<Semaphore>,
}

type Reply<T> = Result<Response<T>, Status>;

/// Refuses a Recognize call that is one too many before its pictures are read into memory.
pub async fn admit_recognize(
    axum::extract::State(service): axum::extract::State<Service>,
    request: axum::extract::Request,
    next: axum::middleware::Next,
) -> axum::response::Response {
    if request.uri().path() != "/tablesight.v1.Recognizer/Recognize" {
        return next.run(request).await;
    }
    match service.admitted.try_acquire() {
        Ok(_permit) => next.run(request).await,
        Err(_) => Status::resource_exhausted(format!(
            "{MAX_RECOGNIZE_CALLS} Recognize calls are already waiting; try again later"
        ))
        .into_http::<axum::body::Body>()
        .into_response(),
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Status> + Send + 'static) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Status::internal(cause.to_string()))?
}

fn label(text: &str) -> Result<Label, Status> {
    Label::new(text).map_err(|cause| Status::invalid_argument(cause.to_string()))
}

/// The right to push. However the push ends, the source is then reported as gone.
struct Pusher(Arc<Engine>, Option<OwnedSemaphorePermit>);

impl Drop for Pusher {
    fn drop(&mut self) {
        let (engine, permit) = (self.0.clone(), self.1.take());
        tokio::task::spawn_blocking(move || {
            engine.report(SourceState::Unavailable("no client is pushing frames".into()));
            drop(permit);
        });
    }
}

impl Service {
    pub fn new(engine: Arc<Engine>) -> Self {
        let [admitted, computing, pusher] =
            [MAX_RECOGNIZE_CALLS, RECOGNIZE_WORKERS, 1].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { engine, admitted, computing, spares: Arc::default(), pusher }
    }

    pub(crate) fn status(&self) -> proto::GetStatusResponse {
        encode::status(&self.engine)
    }

    /// Changes what is known, and waits until the latest result reflects it. Returns the model's id.
    async fn change(
        &self,
        change: impl FnOnce(&mut Knowledge) -> Result<(), knowledge::Error> + Send + 'static,
    ) -> Result<String, Status> {
        let engine = self.engine.clone();
        blocking(move || Ok(engine.with_knowledge(change)?)).await?;
        // The change is safe whether or not a frame comes.
        let _ = tokio::time::timeout(
            Duration::from_millis(300),
            self.engine.current(|snapshot| snapshot.observation.model_id == self.engine.model().id),
        )
        .await;
        Ok(self.engine.model().id.clone())
    }
}

#[tonic::async_trait]
impl Recognizer for Service {
    type WatchDetectionsStream = BoxStream<'static, Result<proto::DetectionFrame, Status>>;

    async fn watch_detections(
        &self,
        request: Request<proto::WatchDetectionsRequest>,
    ) -> Reply<Self::WatchDetectionsStream> {
        let request = request.into_inner();
        let pause = match request.max_rate {
            0.0 => Duration::ZERO,
            rate @ 0.001.. => Duration::from_secs_f32(rate.recip()),
            _ => return Err(Status::invalid_argument("max_rate must be 0, or at least 0.001")),
        };
        let start = (self.engine.clone(), request.selection.unwrap_or_default(), None::<Mark>);
        Ok(Response::new(Box::pin(stream::try_unfold(start, move |(engine, selection, previous)| async move {
            if previous.is_some() && !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            let snapshot = engine.next(previous.as_ref()).await.map_err(Status::unavailable)?;
            let events =
                engine.events(previous.as_ref(), &snapshot).map_err(|cause| Status::data_loss(cause.to_string()))?;
            Ok(Some((snapshot.message(&engine, &events, &selection), (engine, selection, Some(snapshot.mark())))))
        }))))
    }

    async fn get_detections(&self, request: Request<proto::GetDetectionsRequest>) -> Reply<proto::DetectionFrame> {
        let request = request.into_inner();
        let after = request.captured_after.map(decode::time);
        let snapshot = self
            .engine
            .current(|snapshot| after.is_none_or(|after| snapshot.frame.time > after))
            .await
            .map_err(Status::unavailable)?;
        Ok(Response::new(snapshot.message(
            &self.engine,
            &snapshot.observation.events,
            &request.selection.unwrap_or_default(),
        )))
    }

    async fn recognize(&self, request: Request<proto::RecognizeRequest>) -> Reply<proto::DetectionFrame> {
        let (request, Self { engine, spares, .. }) = (request.into_inner(), self.clone());
        let permit =
            self.computing.clone().acquire_owned().await.map_err(|cause| Status::internal(cause.to_string()))?;
        let recognize = move || {
            // The workspace, calibration and pose of the daemon's own camera say nothing of the caller's.
            let fresh = || {
                (
                    Pipeline::new(pipeline::Options { stills: true, workspace: None, ..engine.setup.pipeline }),
                    Rectifier::default(),
                )
            };
            let ((mut pipeline, mut rectifier), model) = (lock(&spares).pop().unwrap_or_else(fresh), engine.model());
            let frame = decode::frame(
                request.frame,
                &Default::default(),
                model.describer.settings().needs_color(),
                &mut rectifier,
            )
            .map_err(Status::invalid_argument)?;
            let observation = pipeline.process(&frame, &model);
            lock(&spares).push((pipeline, rectifier));
            drop(permit);
            Ok(detection_frame(
                &frame,
                &observation,
                Context {
                    run_id: &engine.run_id,
                    sequence: 0,
                    events: &[],
                    selection: &request.selection.unwrap_or_default(),
                },
            ))
        };
        blocking(recognize).await.map(Response::new)
    }

    async fn get_status(&self, _: Request<proto::GetStatusRequest>) -> Reply<proto::GetStatusResponse> {
        Ok(Response::new(self.status()))
    }

    async fn push_frames(
        &self,
        request: Request<Streaming<proto::PushFramesRequest>>,
    ) -> Reply<proto::PushFramesResponse> {
        if self.engine.setup.source != Source::Push {
            return Err(Status::failed_precondition(
                "this daemon has a source of its own; start it with --source push",
            ));
        }
        // A client that reconnects at once may find its own last push still being wound up.
        let permit = tokio::time::timeout(Duration::from_millis(250), self.pusher.clone().acquire_owned())
            .await
            .ok()
            .and_then(Result::ok);
        let _pusher = Pusher(
            self.engine.clone(),
            Some(permit.ok_or_else(|| Status::failed_precondition("another client is pushing frames"))?),
        );
        let (mut messages, mut frames, mut rectifier) = (request.into_inner(), 0, Rectifier::default());
        let silent = |_| Status::deadline_exceeded(format!("no frame was pushed for {} s", PUSH_PATIENCE.as_secs()));
        while let Some(message) = tokio::time::timeout(PUSH_PATIENCE, messages.message()).await.map_err(silent)?? {
            let engine = self.engine.clone();
            let offer = move || {
                let needs_color = engine.model().describer.settings().needs_color();
                engine.offer(
                    decode::frame(message.frame, &engine.setup.options, needs_color, &mut rectifier)
                        .map_err(Status::invalid_argument)?,
                );
                Ok(rectifier)
            };
            rectifier = blocking(offer).await?;
            frames += 1;
        }
        Ok(Response::new(proto::PushFramesResponse { frames }))
    }

    async fn teach(&self, request: Request<proto::TeachRequest>) -> Reply<proto::TeachResponse> {
        let request = request.into_inner();
        let label = label(&request.label)?;
        let duration =
            Duration::try_from_secs_f32(request.seconds).ok().filter(|&duration| duration <= MAX_TEACHING_TIME);
        let duration = duration.ok_or_else(|| {
            Status::invalid_argument(format!("seconds must be from 0 to {}", MAX_TEACHING_TIME.as_secs()))
        })?;
        let lesson = Lesson {
            label: label.clone(),
            views: self.engine.gather(request.track_id, request.sequence, duration).await?,
        };
        let views = lesson.views.len() as u32;
        let model_id = self.change(|knowledge| knowledge.teach(lesson)).await?;
        tracing::info!(label = label.as_str(), views, "taught");
        Ok(Response::new(proto::TeachResponse { views, model_id }))
    }

    async fn forget(&self, request: Request<proto::ForgetRequest>) -> Reply<proto::ForgetResponse> {
        let label = label(&request.get_ref().label)?;
        let model_id = self
            .change(move |knowledge| {
                knowledge.forget(&label).inspect(|()| tracing::info!(label = label.as_str(), "forgot"))
            })
            .await?;
        Ok(Response::new(proto::ForgetResponse { model_id }))
    }

    async fn list_objects(&self, request: Request<proto::ListObjectsRequest>) -> Reply<proto::ListObjectsResponse> {
        let (engine, thumbnails) = (self.engine.clone(), request.get_ref().thumbnails);
        let objects = blocking(move || Ok(engine.with_knowledge(|knowledge| knowledge.known())))
            .await?
            .into_iter()
            .map(|(label, known)| proto::KnownObject {
                label: label.to_string(),
                pretrained: known.pretrained,
                taught_views: known.taught_views as u32,
                thumbnail: if thumbnails { known.thumbnail } else { Vec::new() },
            });
        Ok(Response::new(proto::ListObjectsResponse { objects: objects.collect() }))
    }
}

impl From<TeachError> for Status {
    fn from(error: TeachError) -> Self {
        match error {
            TeachError::Unavailable(_) => Self::unavailable(error.to_string()),
            TeachError::NoTrack(_) => Self::not_found(error.to_string()),
            TeachError::AlwaysHandled | TeachError::FrameGone => Self::failed_precondition(error.to_string()),
        }
    }
}

impl From<knowledge::Error> for Status {
    fn from(error: knowledge::Error) -> Self {
        match error {
            knowledge::Error::Unknown(_) => Self::not_found(error.to_string()),
            knowledge::Error::Full => Self::resource_exhausted(error.to_string()),
            knowledge::Error::ReadOnly(_) => Self::failed_precondition(error.to_string()),
            knowledge::Error::Storage(_) => Self::internal(error.to_string()),
        }
    }
}
