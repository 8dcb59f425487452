//! The revocation lists in the file of the clients' authorities (RFC 5280, section 5).
//!
//! A certificate that any list names is revoked. No list replaces another, since neither dates nor
//! numbers tell reliably which is the newest, or whether two are from one authority.
//!
//! rustls passes over a list in silence if its issuer or its scope is not spelt as in the
//! certificate, so it gets none. A list's signature is not checked, since it comes from the same
//! file as the authorities themselves.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, ensure};
use tokio_rustls::rustls::pki_types::CertificateRevocationListDer;
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ID_CE_CERTIFICATE_ISSUER, ID_CE_CRL_REASONS};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::CrlReason;

use super::issuer::Issuer;

/// The serial numbers of each issuer's revoked certificates.
#[derive(Debug, Default)]
pub struct Revoked(HashMap<Issuer, HashSet<Vec<u8>>>);

impl Revoked {
    pub fn add(&mut self, list: &CertificateRevocationListDer<'_>) -> anyhow::Result<()> {
        let list: CertificateList = Decode::from_der(list)
            .context("it is damaged, or of version 1; give it a CRL number to make it version 2")?;
        let list = list.tbs_cert_list;
        let serial_numbers = self.0.entry(Issuer::new(&list.issuer)).or_default();
        for entry in list.revoked_certificates.unwrap_or_default() {
            let extensions = entry.crl_entry_extensions.unwrap_or_default();
            ensure!(
                extensions.iter().all(|it| it.extn_id != ID_CE_CERTIFICATE_ISSUER),
                "the list of {} is indirect: it names another authority's certificates",
                list.issuer
            );
            if !extensions.iter().any(lifts_a_hold) {
                serial_numbers.insert(entry.serial_number.as_bytes().to_vec());
            }
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.0.values().map(HashSet::len).sum()
    }

    pub fn has(&self, issuer: &Issuer, serial_number: &[u8]) -> bool {
        self.0.get(issuer).is_some_and(|revoked| revoked.contains(serial_number))
    }
}

fn lifts_a_hold(extension: &Extension) -> bool {
    extension.extn_id == ID_CE_CRL_REASONS
        && CrlReason::from_der(extension.extn_value.as_bytes()) == Ok(CrlReason::RemoveFromCRL)
}
