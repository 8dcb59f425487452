//! Whom mutual TLS admits: the authorities of one file, less what their lists have revoked.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{CertificateRevocationListDer, TrustAnchor, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use x509_cert::Certificate;
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;

use crate::pem::PemFile;

/// When a certificate is valid. The parser is stricter than rustls, so that may be unknown.
pub type Validity = Option<RangeInclusive<SystemTime>>;

pub type Verifier = Arc<dyn ClientCertVerifier>;

const BAD_LIST: &str = "revocation list, or one older than version 2, which has a CRL number";

pub struct Clients {
    pub authorities: Vec<(TrustAnchor<'static>, Validity)>,
    revocations: Vec<CertificateRevocationListDer<'static>>,
    /// The last verifier, with which of the authorities were valid when it was made.
    cached: Mutex<(Vec<bool>, Verifier)>,
}

impl Clients {
    pub fn new(file: &PemFile) -> anyhow::Result<Self> {
        let certificates = file.certificates()?;
        let mut dated = Vec::new();
        for list in file.revocation_lists()? {
            let parsed: CertificateList =
                Decode::from_der(&list).with_context(|| file.invalid(BAD_LIST))?;
            dated.push((parsed.tbs_cert_list.this_update.to_unix_duration(), list));
        }
        // rustls reads only an authority's first list, and an operator may append a newer one.
        dated.sort_by_key(|&(issued, _)| issued);
        let revocations: Vec<_> = dated.into_iter().rev().map(|(_, list)| list).collect();

        let roots = file.roots(revocations.len())?;
        let dates = certificates.iter().map(|root| validity(root));
        let authorities: Vec<_> = roots.roots.iter().cloned().zip(dates).collect();
        let verifier = build(roots, &revocations).with_context(|| file.invalid(BAD_LIST))?;
        let cached = Mutex::new((vec![true; authorities.len()], verifier));
        Ok(Self { authorities, revocations, cached })
    }

    /// rustls checks no date of an authority, so this has only those that are valid now.
    pub fn verifier(&self) -> anyhow::Result<Verifier> {
        let valid: Vec<_> = self.authorities.iter().map(|(_, dates)| is_now(dates)).collect();
        let mut cached = self.cached.lock().expect("nothing panics under this lock");
        if cached.0 != valid {
            let kept = self.authorities.iter().zip(&valid).filter(|&(_, &is_valid)| is_valid);
            let roots = kept.map(|((root, _), _)| root.clone()).collect();
            let verifier = build(roots, &self.revocations);
            *cached = (valid, verifier.context("no authority for clients is valid now")?);
        }
        Ok(Arc::clone(&cached.1))
    }
}

fn build(
    roots: RootCertStore,
    revocations: &[CertificateRevocationListDer<'static>],
) -> anyhow::Result<Verifier> {
    let provider = aws_lc_rs::default_provider().into();
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
        .with_crls(revocations.iter().cloned())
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
