//! The server's side of TLS and mutual TLS, from files that may change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{anyhow, bail};
use humantime::format_rfc3339_seconds as rfc3339;
use prometheus::IntCounter;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{CertificateDer, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::server::TlsStream;
use tracing::{info, warn};

use super::authorities::{Authorities, Validity, is_now, validity};
use super::http::SEND_BUFFER;
use super::socket::Socket;
use super::verifier::Verifier;
use crate::pem::PemFile;
use crate::server::settings::Settings;
use crate::server::silence;
use crate::thread;

/// Contents are compared, since a swapped symlink may change neither a time nor a name.
const POLL: Duration = Duration::from_secs(2);
/// How often a connection checks whether its client's certificate has been revoked or has expired.
const TRUST_POLL: Duration = Duration::from_secs(1);
const REMIND: Duration = Duration::from_secs(60 * 60);

const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\n\
    connection: close\r\n\r\nThis port speaks TLS. Use https:// and not http://.\n";

pub struct Tls {
    /// The chain, the key and perhaps the clients' authorities.
    paths: Vec<PathBuf>,
    in_use: watch::Sender<Loaded>,
}

struct Loaded {
    files: Arc<[PemFile]>,
    identity: Arc<CertifiedKey>,
    validity: Validity,
    admits: Admits,
}

enum Admits {
    Anyone(TlsAcceptor),
    Only(Authorities),
}

#[derive(Debug, thiserror::Error)]
#[error("the new certificate is not valid yet; it is taken up at {}", rfc3339(*.0))]
struct NotValidYet(SystemTime);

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

    /// Secures a connection whose client has sent `first_byte`, which is still to be read.
    pub async fn handshake(
        &self,
        mut socket: Socket,
        first_byte: u8,
        time_limit: Duration,
    ) -> anyhow::Result<TlsStream<Socket>> {
        // An HTTP request starts with its method, and a TLS record with a control character.
        if first_byte.is_ascii_uppercase() {
            socket.write_all(USE_HTTPS).await?;
            bail!("the client speaks HTTP without TLS");
        }
        let handshake =
            self.acceptor()?.accept_with(socket, |tls| tls.set_buffer_limit(Some(SEND_BUFFER)));
        tokio::select! {
            secured = handshake => Ok(secured?),
            () = silence::lasts(time_limit, || false) => bail!("it took too long"),
        }
    }

    /// rustls checks nothing when a session is resumed. So under mutual TLS each connection has a
    /// configuration of its own, with no earlier session in its cache.
    fn acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let loaded = self.in_use.borrow();
        match &loaded.admits {
            Admits::Anyone(acceptor) => Ok(acceptor.clone()),
            Admits::Only(authorities) => configure(&loaded.identity, authorities.verifier()?),
        }
    }

    /// Completes when the client that was admitted with `chain` would be admitted no longer, and
    /// says why.
    pub async fn distrusts(&self, chain: &[CertificateDer<'_>]) -> anyhow::Error {
        let Some((client, intermediates)) = chain.split_first() else { return anyhow!("no chain") };
        let dates: Vec<_> = chain.iter().map(|certificate| validity(certificate)).collect();
        let mut judged: Option<(Verifier, usize)> = None;
        loop {
            sleep(TRUST_POLL).await;
            let Admits::Only(authorities) = &self.in_use.borrow().admits else { continue };
            let Ok(verifier) = authorities.verifier() else { return anyhow!("no valid authority") };
            let valid = dates.iter().filter(|dates| is_now(dates)).count();
            // Signatures are dear, so they are checked again only after a change.
            let is_same = |(by, then): &(_, _)| Arc::ptr_eq(by, &verifier) && *then == valid;
            let verify = || verifier.verify_client_cert(client, intermediates, UnixTime::now());
            if !judged.as_ref().is_some_and(is_same)
                && let Err(reason) = verify()
            {
                return reason.into();
            }
            judged = Some((verifier, valid));
        }
    }

    /// In seconds since 1970.
    pub fn expiry(&self) -> f64 {
        let end = self.in_use.borrow().validity.as_ref().map(|dates| *dates.end());
        let since_1970 = end.and_then(|end| end.duration_since(SystemTime::UNIX_EPOCH).ok());
        since_1970.map_or(f64::NAN, |time| time.as_secs_f64())
    }

    /// Takes the files up again when they change or become valid, or at once when `asked`.
    pub async fn reload_on_change(self: Arc<Self>, asked: Arc<Notify>, failures: IntCounter) {
        let mut tried = Ok(Arc::clone(&self.in_use.borrow().files));
        let mut seen = tried.clone();
        let mut retry_at = None;
        loop {
            let is_asked = timeout(POLL, asked.notified()).await.is_ok();
            let files = self.read_again().await;
            // A bundle that is cut between two blocks looks whole, so it must stand still first.
            let is_steady = files == seen;
            let is_due = files != tried || retry_at.is_some_and(|at| at <= SystemTime::now());
            if is_asked || (is_steady && is_due) {
                retry_at = None;
                if let Err(error) = self.reload(files.clone()) {
                    failures.inc();
                    warn!(error = format!("{error:#}"), "keeping the old TLS files");
                    retry_at = error.downcast_ref().map(|&NotValidYet(start)| start);
                }
                tried = files.clone();
            }
            seen = files;
        }
    }

    /// The error is text, so that it can be compared with the one before.
    async fn read_again(&self) -> Result<Arc<[PemFile]>, String> {
        let paths = self.paths.clone();
        thread::run(move || read(&paths)).await.flatten().map_err(|error| format!("{error:#}"))
    }

    /// A certificate that is not valid now may start a server, with a warning, but replaces none.
    fn reload(&self, files: Result<Arc<[PemFile]>, String>) -> anyhow::Result<()> {
        let loaded = Loaded::new(files.map_err(anyhow::Error::msg)?)?;
        if let Some(dates) = &loaded.validity {
            let now = SystemTime::now();
            anyhow::ensure!(now <= *dates.end(), "the new certificate has expired");
            anyhow::ensure!(now >= *dates.start(), NotValidYet(*dates.start()));
        }
        self.in_use.send_replace(loaded);
        info!("reloaded the TLS files");
        Ok(())
    }

    /// Warns each hour while a certificate in use is out of its dates, or near their end.
    pub async fn warn_of_expiry(self: Arc<Self>) {
        let mut in_use = self.in_use.subscribe();
        loop {
            let has_warned = in_use.borrow_and_update().warn_of_age();
            let _ = timeout(if has_warned { REMIND } else { POLL }, in_use.changed()).await;
        }
    }
}

impl Loaded {
    fn new(files: Arc<[PemFile]>) -> anyhow::Result<Self> {
        let identity = Arc::new(files[0].with_key(&files[1])?);
        let admits = match files.get(2) {
            None => Admits::Anyone(configure(&identity, WebPkiClientVerifier::no_client_auth())?),
            Some(file) => Admits::Only(Authorities::new(file)?),
        };
        Ok(Self { validity: validity(identity.end_entity_cert()?), files, identity, admits })
    }

    /// Returns whether there was anything to say.
    fn warn_of_age(&self) -> bool {
        let mut has_warned = warn_of_age("the certificate", &self.validity);
        if let Admits::Only(authorities) = &self.admits {
            for (_, validity) in &authorities.trusted {
                has_warned |= warn_of_age("an authority for clients", validity);
            }
        }
        has_warned
    }
}

fn read(paths: &[PathBuf]) -> anyhow::Result<Arc<[PemFile]>> {
    paths.iter().map(|path| PemFile::read(path)).collect()
}

fn configure(identity: &Arc<CertifiedKey>, clients: Verifier) -> anyhow::Result<TlsAcceptor> {
    let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(identity))));
    // Browsers and proxies may come over HTTP/1.1.
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn warn_of_age(subject: &str, validity: &Validity) -> bool {
    let Some(dates) = validity else {
        warn!("cannot tell when {subject} expires");
        return true;
    };
    let (from, until, now) = (*dates.start(), *dates.end(), SystemTime::now());
    let state = match until.duration_since(now) {
        Err(_) => "has expired",
        Ok(_) if now < from => "is not valid yet",
        Ok(left) if left * 10 < until.duration_since(from).unwrap_or_default() => "expires soon",
        Ok(_) => return false,
    };
    warn!(from = %rfc3339(from), until = %rfc3339(until), "{subject} {state}");
    true
}
