//! The revocation lists in the file of the clients' authorities (RFC 5280, section 5).
//!
//! rustls checks a list's signature only during a handshake, where a bad one locks out every client
//! of that authority. So the lists are checked here, when the file is read.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, ensure};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{CertificateDer, CertificateRevocationListDer};
use webpki::RawPublicKeyEntity;
use x509_cert::crl::{CertificateList, RevokedCert, TbsCertList};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, AnyRef, Decode, Encode};
use x509_cert::ext::pkix::{CrlNumber, IssuingDistributionPoint};
use x509_cert::{Certificate, TbsCertificate};

type Der = CertificateRevocationListDer<'static>;

/// Each authority's newest list. rustls would read only its first, and an operator may append one.
pub struct Lists(Vec<(CertificateList, Der)>);

impl Lists {
    pub fn parse(ders: &[Der]) -> der::Result<Self> {
        let parse = |der: &Der| Ok((CertificateList::from_der(der)?, der.clone()));
        let mut lists = ders.iter().map(parse).collect::<der::Result<Vec<_>>>()?;
        // In DER, an integer's length comes before its digits, so the bytes sort as it does.
        lists.sort_by_cached_key(|(list, _)| {
            Reverse((
                list.tbs_cert_list.this_update.to_unix_duration(),
                extension::<CrlNumber>(list),
            ))
        });
        // An authority may split its list into several scopes.
        let mut scopes = HashSet::new();
        lists.retain(|(list, _)| {
            let issuer = list.tbs_cert_list.issuer.to_string();
            scopes.insert((issuer, extension::<IssuingDistributionPoint>(list)))
        });
        Ok(Self(lists))
    }

    pub fn ders(&self) -> impl Iterator<Item = Der> {
        self.0.iter().map(|(_, der)| der.clone())
    }

    /// Says of each of `authorities` whether it is revoked, or descends from one that is. Fails if
    /// a list cannot be applied.
    pub fn apply_to(&self, authorities: &[CertificateDer<'_>]) -> anyhow::Result<Vec<bool>> {
        if self.0.is_empty() {
            return Ok(vec![false; authorities.len()]);
        }
        let parse = |der: &_| Ok(Certificate::from_der(der)?.tbs_certificate().clone());
        let all: der::Result<Vec<_>> = authorities.iter().map(|der| parse(der.as_ref())).collect();
        let all = all.context("an authority beside it cannot be read")?;
        let mut revoked = Vec::new();
        for (list, _) in &self.0 {
            let TbsCertList { issuer, revoked_certificates, .. } = &list.tbs_cert_list;
            check_signature(list, &all).with_context(|| format!("the list of {issuer}"))?;
            for RevokedCert { serial_number, .. } in revoked_certificates.iter().flatten() {
                let issued = all.iter().filter(|it| it.issuer() == issuer);
                revoked.extend(issued.filter(|it| it.serial_number() == serial_number));
            }
        }
        while let Some(descendant) = all.iter().find(|it| {
            !revoked.contains(it) && revoked.iter().any(|parent| parent.subject() == it.issuer())
        }) {
            revoked.push(descendant);
        }
        for authority in &revoked {
            tracing::warn!(name = %authority.subject(), "an authority for clients is revoked");
        }
        Ok(all.iter().map(|it| revoked.contains(&it)).collect())
    }
}

/// rustls matches a list to an authority by name alone, so each of that name must have signed it.
fn check_signature(list: &CertificateList, authorities: &[TbsCertificate]) -> anyhow::Result<()> {
    let id = list.signature_algorithm.to_der()?;
    let id = AnyRef::from_der(&id)?.value();
    let known = aws_lc_rs::default_provider().signature_verification_algorithms.all;
    let algorithms: Vec<_> =
        known.iter().filter(|known| *known.signature_alg_id() == *id).collect();
    ensure!(!algorithms.is_empty(), "its algorithm is one that is not accepted, such as SHA-1");

    let (signed, signature) = (list.tbs_cert_list.to_der()?, list.signature.raw_bytes());
    for authority in authorities.iter().filter(|it| *it.subject() == list.tbs_cert_list.issuer) {
        let key = authority.subject_public_key_info().to_der()?.into();
        let key = RawPublicKeyEntity::try_from(&key)?;
        let signs =
            algorithms.iter().any(|&&it| key.verify_signature(it, &signed, signature).is_ok());
        ensure!(signs, "an authority of that name did not sign it; no two may have one name");
    }
    Ok(())
}

/// The DER of one of a list's extensions.
fn extension<E: AssociatedOid>(list: &CertificateList) -> Option<Vec<u8>> {
    let mut extensions = list.tbs_cert_list.crl_extensions.iter().flatten();
    extensions.find(|it| it.extn_id == E::OID).map(|it| it.extn_value.as_bytes().to_vec())
}
