//! The commands that talk to a running daemon.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Certificate, Channel, ClientTlsConfig};

use super::print;
use crate::config::DEFAULT_ADDRESS;
use crate::files::InFile;
use crate::grpc::proto::{self, recognizer_client::RecognizerClient};

#[derive(clap::Args)]
struct Server {
    /// The daemon's HOST:PORT
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    server: String,
    /// A file with the daemon's token [default: $TABLESIGHT_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Connect over TLS, trusting this PEM certificate authority
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, tonic::Status> {
        self.0.clone().map(|bearer| request.metadata_mut().insert("authorization", bearer));
        Ok(request)
    }
}

impl Server {
    async fn connect(&self) -> Result<RecognizerClient<InterceptedService<Channel, Bearer>>> {
        let url = format!("{}://{}", if self.tls_ca.is_some() { "https" } else { "http" }, self.server);
        let mut endpoint = Channel::from_shared(url)
            .with_context(|| format!("{:?} is not HOST:PORT", self.server))?
            .connect_timeout(Duration::from_secs(5));
        if let Some(path) = &self.tls_ca {
            endpoint = endpoint.tls_config(
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(std::fs::read(path).in_file(path)?)),
            )?;
        }
        let channel = endpoint
            .connect()
            .await
            .map_err(|cause| anyhow!("cannot reach a daemon at {}: {}", self.server, anyhow!(cause).root_cause()))?;
        let bearer =
            crate::daemon::token(self.token_file.as_deref())?.map(|token| token.bearer().parse()).transpose()?;
        Ok(RecognizerClient::with_interceptor(channel, Bearer(bearer))
            .max_decoding_message_size(crate::grpc::MAX_MESSAGE_BYTES))
    }
}

fn explain(status: tonic::Status) -> anyhow::Error {
    anyhow!("{} ({:?})", status.message(), status.code())
}

#[derive(clap::Args)]
pub struct Watch {
    /// Print each frame as a line of JSON
    #[arg(long)]
    json: bool,
    /// Include masks in the JSON
    #[arg(long)]
    masks: bool,
    /// Stop after this many frames
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    #[command(flatten)]
    server: Server,
}

impl Watch {
    pub async fn run(self) -> Result<()> {
        let request = proto::WatchDetectionsRequest {
            selection: Some(proto::Selection { masks: self.masks, ..Default::default() }),
            max_rate: 0.0,
        };
        let mut stream = self.server.connect().await?.watch_detections(request).await.map_err(explain)?.into_inner();
        for _ in 0..self.frames.unwrap_or(usize::MAX) {
            let Some(frame) = stream.message().await.map_err(explain)? else { break };
            print::frame(&frame, self.json)?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Status {
    pub async fn run(self) -> Result<()> {
        let status =
            self.server.connect().await?.get_status(proto::GetStatusRequest {}).await.map_err(explain)?.into_inner();
        if self.json {
            return print::json(&status);
        }
        let state = if status.reason.is_empty() { "recognising" } else { &status.reason };
        print::line(&format!("source  {}: {state}", status.source))?;
        let milliseconds = status.timings.unwrap_or_default().total_ms;
        print::line(&format!(
            "frames  {:.1} a second, {milliseconds:.1} ms each; {} processed, {} dropped",
            status.frames_per_second, status.frames_processed, status.frames_dropped
        ))?;
        print::line(&format!("model   {}, with {} labels", status.model_id, status.labels.len()))
    }
}

#[derive(clap::Args)]
pub struct Teach {
    /// The object's name
    label: String,
    /// Its track id, as `watch` and the viewer show it
    #[arg(long, value_name = "ID")]
    track: u64,
    /// Gather views for this long while you turn the object [default: take the present view]
    #[arg(long)]
    seconds: Option<f32>,
    #[command(flatten)]
    server: Server,
}

impl Teach {
    pub async fn run(self) -> Result<()> {
        let mut client = self.server.connect().await?;
        if let Some(seconds) = self.seconds {
            tracing::info!("turn the object for {seconds} s, and let go of it between turns");
        }
        let request = proto::TeachRequest {
            label: self.label.clone(),
            track_id: self.track,
            seconds: self.seconds.unwrap_or(0.0),
            sequence: 0,
        };
        let views = client.teach(request).await.map_err(explain)?.into_inner().views;
        print::line(&format!("taught {} from {views} view{}", self.label.trim(), if views == 1 { "" } else { "s" }))
    }
}

#[derive(clap::Args)]
pub struct Forget {
    /// A known label
    label: String,
    #[command(flatten)]
    server: Server,
}

impl Forget {
    pub async fn run(self) -> Result<()> {
        self.server
            .connect()
            .await?
            .forget(proto::ForgetRequest { label: self.label.clone() })
            .await
            .map_err(explain)?;
        print::line(&format!("forgot {}", self.label.trim()))
    }
}

#[derive(clap::Args)]
pub struct Objects {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Objects {
    pub async fn run(self) -> Result<()> {
        let known = self
            .server
            .connect()
            .await?
            .list_objects(proto::ListObjectsRequest::default())
            .await
            .map_err(explain)?
            .into_inner();
        if self.json {
            return print::json(&known);
        }
        known.objects.iter().try_for_each(|object| {
            let origins = [
                object.pretrained.then(|| "from the model".to_owned()),
                (object.taught_views > 0).then(|| format!("taught views: {}", object.taught_views)),
            ];
            print::line(&format!(
                "{:<28} {}",
                object.label,
                origins.into_iter().flatten().collect::<Vec<_>>().join("; ")
            ))
        })
    }
}
