//! Whom mutual TLS admits: the authorities of one file, less what their lists have revoked.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{TrustAnchor, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::revocation::Lists;
use crate::pem::PemFile;

/// When a certificate is valid. The parser is stricter than rustls, so that may be unknown.
pub type Validity = Option<RangeInclusive<SystemTime>>;

pub type Verifier = Arc<dyn ClientCertVerifier>;

const BAD_LIST: &str = "revocation list, or one older than version 2, which has a CRL number";

pub struct Authorities {
    pub trusted: Vec<(TrustAnchor<'static>, Validity)>,
    lists: Lists,
    /// The last verifier, with which of the authorities were valid when it was made.
    cached: Mutex<Option<(Vec<bool>, Verifier)>>,
}

impl Authorities {
    pub fn new(file: &PemFile) -> anyhow::Result<Self> {
        let (certificates, ders) = (file.certificates()?, file.revocation_lists()?);
        let roots = file.roots(ders.len())?;
        let lists = Lists::parse(&ders).with_context(|| file.invalid(BAD_LIST))?;
        // rustls takes each of these for a root, and so looks for none of them in any list.
        let revoked = lists.apply_to(&certificates).context(file.invalid("revocation list"))?;
        let kept = (0..certificates.len()).filter(|&index| !revoked[index]);
        let trusted =
            kept.map(|at| (roots.roots[at].clone(), validity(&certificates[at]))).collect();
        build(roots, &lists).with_context(|| file.invalid(BAD_LIST))?;
        Ok(Self { trusted, lists, cached: Mutex::new(None) })
    }

    /// rustls checks no date of an authority, so this has only those that are valid now.
    pub fn verifier(&self) -> anyhow::Result<Verifier> {
        let valid: Vec<_> = self.trusted.iter().map(|(_, dates)| is_now(dates)).collect();
        let mut cached = self.cached.lock().expect("nothing panics under this lock");
        if let Some((_, verifier)) = cached.as_ref().filter(|(then, _)| *then == valid) {
            return Ok(Arc::clone(verifier));
        }
        let kept = self.trusted.iter().zip(&valid).filter(|&(_, &is_valid)| is_valid);
        let roots = kept.map(|((root, _), _)| root.clone()).collect();
        let verifier =
            build(roots, &self.lists).context("no authority for clients is valid now")?;
        *cached = Some((valid, Arc::clone(&verifier)));
        Ok(verifier)
    }
}

fn build(roots: RootCertStore, lists: &Lists) -> anyhow::Result<Verifier> {
    let provider = aws_lc_rs::default_provider().into();
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
        .with_crls(lists.ders())
        // An authority that has revoked nobody need have no list.
        .allow_unknown_revocation_status();
    Ok(builder.build()?)
}

pub fn validity(certificate: &[u8]) -> Validity {
    let certificate = Certificate::from_der(certificate).ok()?;
    let dates = certificate.tbs_certificate().validity();
    let time = |at: x509_cert::time::Time| SystemTime::UNIX_EPOCH + at.to_unix_duration();
    Some(time(dates.not_before)..=time(dates.not_after))
}

/// In whole seconds, as rustls counts them.
pub fn is_now(validity: &Validity) -> bool {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(UnixTime::now().as_secs());
    validity.as_ref().is_none_or(|dates| dates.contains(&now))
}
