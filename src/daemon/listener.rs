//! Opens the daemon's port, and refuses to expose camera pictures without a token.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use tonic::transport::{Identity, Server, ServerTlsConfig};

use crate::config::{Config, DEFAULT_ADDRESS};
use crate::files::{self, InFile};
use crate::web::Token;

/// Holds the token, where no file does.
pub const TOKEN_VARIABLE: &str = "TABLESIGHT_TOKEN";

/// The token in `file`, or else in the environment. There is no flag for the token itself, since
/// other users can read a command line.
pub fn token(file: Option<&Path>) -> Result<Option<Token>> {
    match (file, std::env::var(TOKEN_VARIABLE)) {
        (Some(file), _) => Ok(Some(files::read_text(file, Token::new)?)),
        (None, Ok(text)) => Token::new(&text).map(Some).map_err(|cause| anyhow!("{TOKEN_VARIABLE}: {cause}")),
        (None, Err(_)) => Ok(None),
    }
}

pub struct Listener {
    pub(super) socket: TcpListener,
    pub(super) address: SocketAddr,
    pub(super) token: Option<Token>,
    pub(super) tls: Option<ServerTlsConfig>,
}

impl Listener {
    pub fn bind(config: &Config) -> Result<Self> {
        let name = config.listen.as_deref().unwrap_or(DEFAULT_ADDRESS);
        let addresses: Vec<SocketAddr> = name
            .to_socket_addrs()
            .with_context(|| format!("cannot listen on {name:?}, which must be HOST:PORT"))?
            .collect();
        let (token, tls) = (token(config.token_file.as_deref())?, tls(config)?);
        let exposed = addresses.iter().any(|address| !address.ip().is_loopback());
        if exposed && token.is_none() {
            bail!(
                "listening on {name} would show the camera's pictures to the network: give a token with --token-file or {TOKEN_VARIABLE}"
            );
        }
        if exposed && tls.is_none() {
            tracing::warn!("without --tls-certificate, the token and the pictures cross the network unencrypted");
        }
        let socket = TcpListener::bind(&addresses[..]).with_context(|| format!("cannot listen on {name}"))?;
        socket.set_nonblocking(true)?;
        Ok(Self { address: socket.local_addr()?, socket, token, tls })
    }

    /// The viewer's address.
    pub fn url(&self) -> String {
        format!("{}://{}/", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }
}

fn tls(config: &Config) -> Result<Option<ServerTlsConfig>> {
    let (certificate, key) = match (&config.tls_certificate, &config.tls_key) {
        (None, None) => return Ok(None),
        (Some(certificate), Some(key)) => (certificate, key),
        _ => bail!("TLS needs both a certificate and a key"),
    };
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(
        std::fs::read(certificate).in_file(certificate)?,
        std::fs::read(key).in_file(key)?,
    ));
    Server::builder().tls_config(tls.clone()).with_context(|| {
        format!("{} and {} are not a PEM certificate and its key", certificate.display(), key.display())
    })?;
    Ok(Some(tls))
}
