//! Reaching a running server.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail};
use http::Uri;
use http::uri::Scheme;
use tokio_rustls::rustls::{self, CertificateError};
use tonic::Status;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Identity};

use super::BadUsage;
use super::output::printable;
use crate::pem::PemFile;
use crate::typed::quote;

/// How long a connection, a handshake or a ping may go unanswered.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// gRFC A8's floor. Servers and relays punish a client that pings more often.
const PING: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Remote {
    /// Call the server at this address, like 127.0.0.1:50051 or https://host
    #[arg(long, value_name = "URL", value_parser = address)]
    pub server: Option<Uri>,
    /// Use TLS, and trust the authorities in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Use mutual TLS, and present the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The private key of --cert, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl Remote {
    pub fn has_tls_flags(&self) -> bool {
        self.ca_cert.is_some() || self.cert.is_some()
    }

    pub async fn connect(&self, server: &Uri) -> anyhow::Result<Channel> {
        let secure = match (server.scheme_str(), self.has_tls_flags()) {
            (Some("http"), true) => {
                bail!(BadUsage(format!(
                    "{server} is plaintext; write https:// to use the TLS flags"
                )))
            }
            (scheme, flags) => flags || scheme == Some("https"),
        };
        let mut parts = server.clone().into_parts();
        parts.scheme = Some(if secure { Scheme::HTTPS } else { Scheme::HTTP });
        parts.path_and_query = Some("/".parse()?);
        let mut endpoint = Endpoint::from(Uri::from_parts(parts)?)
            .connect_timeout(ANSWER_TIMEOUT)
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(ANSWER_TIMEOUT);
        if secure {
            endpoint = endpoint.tls_config(self.tls(server)?)?;
        }
        endpoint.connect().await.map_err(|error| unreachable(server, &error))
    }

    fn tls(&self, server: &Uri) -> anyhow::Result<ClientTlsConfig> {
        // These commands keep no log, but a skipped PEM block must be told of.
        let warnings = tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(false);
        let _told =
            tracing::subscriber::set_default(warnings.without_time().with_target(false).finish());
        // A certificate names an IPv6 address without the URL's brackets.
        let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
        let config = ClientTlsConfig::new().domain_name(host).timeout(ANSWER_TIMEOUT);
        let config = match &self.ca_cert {
            Some(path) => config.trust_anchors(PemFile::read(path)?.roots(0)?.roots),
            None => config.with_native_roots(),
        };
        let (Some(cert), Some(key)) = (&self.cert, &self.key) else {
            return Ok(config);
        };
        let (cert, key) = (PemFile::read(cert)?, PemFile::read(key)?);
        // tonic checks them too, but its errors name no file.
        cert.with_key(&key)?;
        Ok(config.identity(Identity::from_pem(cert.text, key.text)))
    }
}

/// Tells a status that the server sent from one that stands for a broken connection.
pub fn failure(server: &Uri, status: &Status) -> anyhow::Error {
    match status.source() {
        Some(_) => unreachable(server, status),
        None => anyhow!("{server} answered {:?}: {}", status.code(), printable(status.message())),
    }
}

/// Names the address and the deepest cause; the layers above it say only "transport error".
pub fn unreachable(server: &Uri, error: &(dyn Error + 'static)) -> anyhow::Error {
    let cause = anyhow::Chain::new(error).last().unwrap_or(error);
    let advice = match tls_error(cause) {
        // rustls gives the last two when a trusted authority merely has the signer's name.
        Some(rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        )) => {
            return anyhow!(
                "no answer from {server}: no trusted authority signed its certificate; name one \
                 with --ca-cert"
            );
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(other)))
            if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
        {
            "a self-signed certificate needs basicConstraints=CA:FALSE"
        }
        Some(rustls::Error::AlertReceived(_)) => {
            "the server refused this client; it may need another --cert and --key"
        }
        _ => {
            "check that a server runs there, with a connection to spare and matching TLS flags, \
             such as --ca-cert"
        }
    };
    anyhow!("no answer from {server}: {}; {advice}", printable(&cause.to_string()))
}

/// tokio-rustls wraps its errors in an `io::Error`, which does not list them as its source.
fn tls_error<'a>(cause: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}

fn address(text: &str) -> Result<Uri, String> {
    let usable = |uri: &Uri| match uri.scheme_str() {
        None => uri.port().is_some(),
        Some(scheme) => matches!(scheme, "http" | "https") && uri.path() == "/",
    };
    text.parse().ok().filter(usable).ok_or_else(|| {
        format!("{} is not an address; write one like 127.0.0.1:50051 or https://host", quote(text))
    })
}
