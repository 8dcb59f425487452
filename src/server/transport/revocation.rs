//! The revocation lists in the file of the clients' authorities (RFC 5280, section 5).
//!
//! rustls passes over a list in silence if its issuer or its scope is not spelt as in the
//! certificate, so it gets none. Here a list is only a set of serial numbers under a name. Its
//! signature is not checked, since it comes from the same file as the authorities themselves.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, ensure};
use tokio_rustls::rustls::pki_types::CertificateRevocationListDer;
use x509_cert::TbsCertificate;
use x509_cert::crl::{CertificateList, TbsCertList};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ID_CE_CERTIFICATE_ISSUER, ID_CE_CRL_NUMBER};
use x509_cert::ext::Extension;

use super::issuer::Issuer;

/// The revoked certificates, each by its issuer and its serial number.
#[derive(Debug, Default)]
pub struct Revoked(HashSet<(Issuer, Vec<u8>)>);

impl Revoked {
    pub fn new(
        lists: &[CertificateRevocationListDer<'_>],
        authorities: &[TbsCertificate],
    ) -> anyhow::Result<Self> {
        let parse = |der: &[u8]| CertificateList::from_der(der).map(|list| list.tbs_cert_list);
        let mut lists = (lists.iter().map(|der| parse(der)).collect::<Result<Vec<_>, _>>())
            .context("it is damaged, or of version 1; give it a CRL number to make it version 2")?;
        // In DER, an integer's length comes before its digits, so the bytes sort as it does.
        let age = |list: &TbsCertList| {
            Reverse((list.this_update.to_unix_duration(), number_and_scope(list).0))
        };
        lists.sort_by_cached_key(age);

        let (mut revoked, mut newest) = (HashSet::new(), HashMap::new());
        for list in &lists {
            let issuer = Issuer::new(&list.issuer);
            let scope = (list.issuer.to_string(), number_and_scope(list).1);
            let is_newest = *newest.entry(scope).or_insert(age(list)) == age(list);
            // Where two authorities have this name, the newer list may be the other one's.
            let named = authorities.iter().filter(|it| Issuer::new(it.subject()) == issuer);
            if !is_newest && named.count() < 2 {
                continue;
            }
            for entry in list.revoked_certificates.iter().flatten() {
                let mut extensions = entry.crl_entry_extensions.iter().flatten();
                ensure!(
                    extensions.all(|it| it.extn_id != ID_CE_CERTIFICATE_ISSUER),
                    "the list of {} is indirect: it names another authority's certificates",
                    list.issuer
                );
                revoked.insert((issuer.clone(), entry.serial_number.as_bytes().to_vec()));
            }
        }
        Ok(Self(revoked))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, issuer: Issuer, serial_number: &[u8]) -> bool {
        self.0.contains(&(issuer, serial_number.to_vec()))
    }
}

/// A list's CRL number, and its other extensions. Those name its key, and say which part of the
/// whole it is, or that it is a delta. So it replaces only an older list that has the same ones.
fn number_and_scope(list: &TbsCertList) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
    let extensions = list.crl_extensions.iter().flatten();
    let (number, scope) = extensions.partition(|it| it.extn_id == ID_CE_CRL_NUMBER);
    let values = |extensions: Vec<&Extension>| {
        extensions.iter().map(|it| it.extn_value.as_bytes().to_vec()).collect()
    };
    (values(number), values(scope))
}
