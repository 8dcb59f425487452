//! The server's side of TLS and mutual TLS, from files that may change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::sign::SingleCertAndKey;
use tracing::{info, warn};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::Settings;
use crate::pem::PemFile;

/// Contents are compared, since a swapped symlink may change neither a time nor a name.
const POLL: Duration = Duration::from_secs(2);
const REMIND: Duration = Duration::from_secs(60 * 60);

pub struct Tls {
    /// The chain, the key and perhaps the clients' authorities.
    paths: Vec<PathBuf>,
    in_use: watch::Sender<Loaded>,
}

struct Loaded {
    acceptor: TlsAcceptor,
    files: Arc<[PemFile]>,
    /// Since 1970. The parser is stricter than rustls, so they may be unknown.
    valid: Option<[Duration; 2]>,
}

impl Tls {
    /// `None` stands for plaintext.
    pub fn load(settings: &Settings) -> anyhow::Result<Option<Arc<Self>>> {
        // The flags require each other, so none is ever given and then ignored.
        let paths = [&settings.tls_cert, &settings.tls_key, &settings.tls_client_ca];
        let paths: Vec<_> = paths.into_iter().flatten().cloned().collect();
        if paths.is_empty() {
            return Ok(None);
        }
        let in_use = watch::Sender::new(Loaded::new(read(&paths)?)?);
        Ok(Some(Arc::new(Self { paths, in_use })))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.in_use.borrow().acceptor.clone()
    }

    /// In seconds since 1970.
    pub fn expiry(&self) -> f64 {
        self.in_use.borrow().valid.map_or(f64::NAN, |[_, until]| until.as_secs_f64())
    }

    /// Takes the files up again when they change, or at once when `asked`.
    pub async fn reload_on_change(self: Arc<Self>, asked: Arc<Notify>) {
        let mut tried = Ok(Arc::clone(&self.in_use.borrow().files));
        let mut seen = tried.clone();
        loop {
            let is_asked = timeout(POLL, asked.notified()).await.is_ok();
            let files = self.read_again().await;
            // A bundle that is cut between two blocks looks whole, so it must stand still first.
            let is_steady = files == seen;
            if is_asked || (is_steady && files != tried) {
                self.reload(files.clone());
                tried = files.clone();
            }
            seen = files;
        }
    }

    /// The error is text, so that it can be compared with the one before.
    async fn read_again(&self) -> Result<Arc<[PemFile]>, String> {
        let paths = self.paths.clone();
        let files =
            spawn_blocking(move || read(&paths)).await.map_err(|error| error.to_string())?;
        files.map_err(|error| format!("{error:#}"))
    }

    fn reload(&self, files: Result<Arc<[PemFile]>, String>) {
        match files.map_err(anyhow::Error::msg).and_then(Loaded::renewed) {
            Ok(loaded) => {
                self.in_use.send_replace(loaded);
                info!("reloaded the TLS files");
            }
            Err(error) => warn!(error = format!("{error:#}"), "keeping the old TLS files"),
        }
    }

    /// Warns each hour while the certificate in use is out of its dates, or near their end.
    pub async fn warn_of_expiry(self: Arc<Self>) {
        let mut in_use = self.in_use.subscribe();
        loop {
            let has_warned = in_use.borrow_and_update().warn_of_age();
            let _ = timeout(if has_warned { REMIND } else { POLL }, in_use.changed()).await;
        }
    }
}

fn read(paths: &[PathBuf]) -> anyhow::Result<Arc<[PemFile]>> {
    paths.iter().map(|path| PemFile::read(path)).collect()
}

impl Loaded {
    fn new(files: Arc<[PemFile]>) -> anyhow::Result<Self> {
        let identity = files[0].with_key(&files[1])?;
        let valid = Certificate::from_der(identity.end_entity_cert()?)
            .inspect_err(|error| warn!(%error, "cannot tell when the certificate expires"))
            .map(|own| *own.tbs_certificate().validity())
            .map(|dates| [dates.not_before, dates.not_after].map(|at| at.to_unix_duration()))
            .ok();

        let provider = Arc::new(aws_lc_rs::default_provider());
        let clients = match files.get(2) {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let roots = Arc::new(file.roots()?);
                WebPkiClientVerifier::builder_with_provider(roots, Arc::clone(&provider)).build()?
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        // Browsers and proxies may come over HTTP/1.1.
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), files, valid })
    }

    /// An expired certificate may start a server, with a warning, but replaces none.
    fn renewed(files: Arc<[PemFile]>) -> anyhow::Result<Self> {
        let loaded = Self::new(files)?;
        let has_expired = |[_, until]: [Duration; 2]| UNIX_EPOCH + until < SystemTime::now();
        anyhow::ensure!(!loaded.valid.is_some_and(has_expired), "the new certificate has expired");
        Ok(loaded)
    }

    /// Returns whether there was anything to say.
    fn warn_of_age(&self) -> bool {
        let Some(valid) = self.valid else { return false };
        let ([from, until], now) = (valid.map(|at| UNIX_EPOCH + at), SystemTime::now());
        let state = match until.duration_since(now) {
            Err(_) => "has expired",
            Ok(_) if now < from => "is not valid yet",
            Ok(left) if left * 10 < until.duration_since(from).unwrap_or_default() => {
                "expires soon"
            }
            Ok(_) => return false,
        };
        let [from, until] = [from, until].map(humantime::format_rfc3339_seconds);
        warn!(%from, %until, "the certificate {state}");
        true
    }
}
