//! The daemon's life: listen, start the engine, serve, reload, stop.

mod listener;
mod systemd;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::middleware::from_fn_with_state;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tonic::service::Routes;
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::ServingStatus;

pub use listener::{Listener, TOKEN_VARIABLE, token};

use crate::config::Config;
use crate::engine::{Engine, SourceState};
use crate::grpc::proto::recognizer_server::{RecognizerServer, SERVICE_NAME};
use crate::grpc::{self, Service, proto};
use crate::source::Source;
use crate::web;

/// How long calls may take to finish at shutdown.
const GRACE: Duration = Duration::from_millis(800);

/// A client that does not answer a ping after this long, within as long again, is gone.
const KEEPALIVE: Duration = Duration::from_secs(10);

/// Bytes that a client may send ahead: all of a frame, so that it never waits halfway for permission.
const WINDOW: u32 = 4 << 20;

/// Lowers the priority of the shared thread pool, so that the live stream's own pool comes first.
/// Call it before anything has used that pool.
pub fn put_live_frames_first() -> Result<()> {
    // On Linux a niceness is a thread's own. Without it the daemon is only less steady under load.
    let lower = |_| _ = rustix::process::nice(10);
    rayon::ThreadPoolBuilder::new()
        .thread_name(|index| format!("shared-{index}"))
        .start_handler(lower)
        .build_global()
        .context("cannot start threads")
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
}

impl Signals {
    /// Runs a slow start-up with signals handled: a reload waits for it, and a stop abandons it.
    pub async fn after<T: Send + 'static>(
        start: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Option<(Self, T)>> {
        let mut signals = Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
        };
        tokio::select! {
            started = tokio::task::spawn_blocking(start) => Ok(Some((signals, started??))),
            _ = signals.terminate.recv() => Ok(None),
            _ = signals.interrupt.recv() => Ok(None),
        }
    }
}

/// Serves until SIGTERM or SIGINT, or until the source fails for good. With `reload`, SIGHUP loads
/// that configuration's model again.
pub async fn run(listener: Listener, engine: Arc<Engine>, signals: Signals, reload: Option<Config>) -> Result<()> {
    let Signals { mut terminate, mut interrupt, mut hangup } = signals;
    let routes = routes(&engine, listener.token.clone())?;
    let mut server = Server::builder()
        .accept_http1(true)
        .max_frame_size(WINDOW / 8)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE));
    let (address, url) = (listener.address, listener.url());
    if let Some(tls) = listener.tls {
        server = server.tls_config(tls)?;
    }
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener.socket)?).with_nodelay(Some(true));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = tokio::spawn(
        server.add_routes(routes).serve_with_incoming_shutdown(incoming, async { stopped.await.unwrap_or_default() }),
    );
    tracing::info!("serving gRPC on {address}, and the viewer at {url}");
    tokio::spawn(systemd::notify(engine.clone()));

    let mut latest = engine.watch();
    let failure = loop {
        tokio::select! {
            _ = terminate.recv() => break None,
            _ = interrupt.recv() => break None,
            _ = hangup.recv() => reload.iter().for_each(|config| reload_model(engine.clone(), config.clone())),
            failed = latest.wait_for(|latest| matches!(latest.state, SourceState::Failed(_))) => break failed?.state.reason().map(str::to_owned),
        }
    };
    systemd::stopping();
    drop(stop);
    let (_, ()) = tokio::join!(tokio::time::timeout(GRACE, server), engine.stop());
    if let Some(reason) = failure {
        bail!(reason);
    }
    tracing::info!("stopped");
    Ok(())
}

fn reload_model(engine: Arc<Engine>, config: Config) {
    tokio::task::spawn_blocking(move || {
        match engine.with_knowledge(|knowledge| knowledge.rebase(config.load_model()?)) {
            Ok(()) => tracing::info!("reloaded the model, which is now {}", engine.model().id),
            Err(cause) => tracing::error!("the model was not reloaded, and the old one still serves: {cause}"),
        }
    });
}

fn routes(engine: &Arc<Engine>, token: Option<web::Token>) -> Result<Routes> {
    let (reporter, health) = tonic_health::server::health_reporter();
    tokio::spawn(report_health(engine.clone(), reporter));
    let service = Service::new(engine.clone());
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let calls = Routes::new(RecognizerServer::new(service.clone()).max_decoding_message_size(grpc::MAX_MESSAGE_BYTES))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let router = calls.into_axum_router().merge(web::routes(service.clone()));
    Ok(router
        .layer(from_fn_with_state(service, grpc::admit_recognize))
        .layer(from_fn_with_state(token, web::guard))
        .into())
}

/// The service is healthy while frames come. So is the server as a whole, except that one fed by
/// clients is healthy without frames too: it may be a replica that only answers Recognize.
async fn report_health(engine: Arc<Engine>, reporter: tonic_health::server::HealthReporter) {
    let (mut latest, mut reported) = (engine.watch(), None);
    while let Ok(state) =
        latest.wait_for(|latest| Some(&latest.state) != reported.as_ref()).await.map(|latest| latest.state.clone())
    {
        let streaming = state == SourceState::Streaming;
        let replica = engine.setup.source == Source::Push && state != SourceState::Stopping;
        for (name, serving) in [(SERVICE_NAME, streaming), ("", streaming || replica)] {
            reporter
                .set_service_status(name, if serving { ServingStatus::Serving } else { ServingStatus::NotServing })
                .await;
        }
        reported = Some(state);
    }
}
