//! Flags that several commands share. Each overrides the configuration file's key of the same name.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Config;

/// Replaces each named key of a configuration with the flag of that name, where it was given.
macro_rules! overriding {
    ($config:expr, $flags:expr, $($key:ident),+) => {
        Config { $($key: $flags.$key.clone().or($config.$key),)+ ..$config }
    };
}
pub(super) use overriding;

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// A TOML configuration; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// ROS camera_info, OpenCV, Open3D or BOP file, or an iai_kinect2 folder; replaces the source's own
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Metres in one step of 16-bit depth [default: the source's own]
    #[arg(long, value_name = "METRES")]
    depth_unit: Option<f32>,
    /// The camera's serial number [default: the first camera]
    #[arg(long)]
    serial: Option<String>,
    /// The colour topic of an MCAP file that has several
    #[arg(long, value_name = "TOPIC")]
    color_topic: Option<String>,
    /// The depth topic of an MCAP file that has several
    #[arg(long, value_name = "TOPIC")]
    depth_topic: Option<String>,
}

impl SourceFlags {
    pub fn config(&self) -> Result<Config> {
        let file = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        Ok(overriding!(file, self, calibration, depth_unit, serial, color_topic, depth_topic))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recognition")]
pub struct RecognitionFlags {
    /// A model file, or `blank` for one that knows only what it is taught [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// The directory of taught objects
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Treat frames as unrelated pictures: no tracking, and every object described afresh
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    stills: Option<bool>,
    /// The least score at which an object gets a label; 0 names everything [default: 0.55]
    #[arg(long, value_name = "SCORE")]
    min_score: Option<f32>,
}

impl RecognitionFlags {
    pub fn over(&self, config: Config) -> Config {
        overriding!(config, self, model, state, stills, min_score)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub struct ListenFlags {
    /// HOST:PORT for gRPC, the viewer and metrics; beyond loopback it needs a token [default: 127.0.0.1:50051]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A file with the token that clients must present [default: $TABLESIGHT_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A PEM certificate chain, to serve over TLS
    #[arg(long, value_name = "FILE")]
    tls_certificate: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

impl ListenFlags {
    pub fn over(&self, config: Config) -> Config {
        overriding!(config, self, listen, token_file, tls_certificate, tls_key)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "ROS 2")]
pub struct BagFlags {
    /// Also write the results to this new MCAP file, as vision_msgs
    #[arg(long, value_name = "FILE")]
    pub mcap: Option<PathBuf>,
    /// ROS's name for the frame that positions are in [default: camera_color_optical_frame, or base_link]
    #[arg(long, value_name = "NAME", requires = "mcap")]
    pub frame_id: Option<String>,
}
