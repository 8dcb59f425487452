//! Whom mutual TLS admits: the authorities of one file, less what their lists have revoked.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{TrustAnchor, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tracing::{info, warn};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, SubjectKeyIdentifier};
use x509_cert::{Certificate, TbsCertificate};

use super::issuer::Issuer;
use super::revocation::Revoked;
use super::verifier::{UnlessRevoked, Verifier};
use crate::pem::PemFile;

/// When a certificate is valid. The parser is stricter than rustls, so that may be unknown.
pub type Validity = Option<RangeInclusive<SystemTime>>;

pub struct Authorities {
    pub trusted: Vec<(TrustAnchor<'static>, Validity)>,
    revoked: Arc<Revoked>,
    /// The last verifier, with which of the authorities were valid when it was made.
    cached: Mutex<Option<(Vec<bool>, Verifier)>>,
}

impl Authorities {
    pub fn new(file: &PemFile) -> anyhow::Result<Self> {
        let (certificates, lists) = (file.certificates()?, file.revocation_lists()?);
        let roots = file.roots(lists.len())?.roots;
        let mut trusted: Vec<_> =
            roots.into_iter().zip(certificates.iter().map(|der| validity(der))).collect();
        let mut revoked = Revoked::default();
        for list in &lists {
            revoked.add(list).with_context(|| file.invalid("revocation list"))?;
        }
        info!(authorities = trusted.len(), revoked = revoked.count(), "read --tls-client-ca");
        if lists.is_empty() {
            return Ok(Self { trusted, revoked: Arc::default(), cached: Mutex::new(None) });
        }

        let parse = |der: &[u8]| Certificate::from_der(der).map(|it| it.tbs_certificate().clone());
        let all: Result<Vec<_>, _> = certificates.iter().map(|der| parse(der)).collect();
        let all = all.with_context(|| file.invalid("certificate"))?;
        // A client need not send an authority that is in the file, so a revoked one is dropped here.
        let shut_out = revoked_or_below(&all, &revoked);
        for authority in &shut_out {
            let (name, serial) = (authority.subject(), authority.serial_number());
            warn!(%name, %serial, "an authority for clients is revoked");
        }
        let kept = trusted.into_iter().zip(&all).filter(|(_, it)| !shut_out.contains(it));
        trusted = kept.map(|(authority, _)| authority).collect();
        Ok(Self { trusted, revoked: revoked.into(), cached: Mutex::new(None) })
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
        let inner = build(roots).context("no authority for clients is valid now")?;
        let verifier: Verifier =
            Arc::new(UnlessRevoked { inner, revoked: Arc::clone(&self.revoked) });
        *cached = Some((valid, Arc::clone(&verifier)));
        Ok(verifier)
    }
}

fn build(roots: RootCertStore) -> anyhow::Result<Verifier> {
    let provider = aws_lc_rs::default_provider().into();
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?)
}

/// Those of `all` that are revoked, or descend from one that is.
fn revoked_or_below<'a>(all: &'a [TbsCertificate], revoked: &Revoked) -> Vec<&'a TbsCertificate> {
    let is_revoked = |it: &&TbsCertificate| {
        revoked.has(&Issuer::new(it.issuer()), it.serial_number().as_bytes())
    };
    let mut found: Vec<_> = all.iter().filter(is_revoked).collect();
    // A root descends from nothing, though its cross-certificate has its name and its key.
    let issued = all.iter().filter(|it| !may_have_issued(it, it));
    while let Some(descendant) = issued
        .clone()
        .find(|it| !found.contains(it) && found.iter().any(|parent| may_have_issued(parent, it)))
    {
        found.push(descendant);
    }
    found
}

/// A revoked authority's successor often has its name. Only key identifiers tell the two apart.
fn may_have_issued(parent: &TbsCertificate, child: &TbsCertificate) -> bool {
    let has_other_key = match (parent.get_extension(), child.get_extension()) {
        (
            Ok(Some((_, SubjectKeyIdentifier(key)))),
            Ok(Some((_, AuthorityKeyIdentifier { key_identifier: Some(signer), .. }))),
        ) => key != signer,
        _ => false,
    };
    parent.subject() == child.issuer() && !has_other_key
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
