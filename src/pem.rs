//! PEM files for TLS, on either side. Every error names the file and the cause.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{self, RootCertStore};

pub struct PemFile {
    path: PathBuf,
    pub bytes: Vec<u8>,
}

impl PemFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
        Ok(Self { path: path.to_owned(), bytes })
    }

    /// This file's certificates, as authorities to trust.
    pub fn roots(&self) -> anyhow::Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).with_context(|| self.invalid("certificate"))?;
        }
        Ok(roots)
    }

    /// This file's certificate chain, with the private key that belongs to it.
    pub fn with_key(&self, key: &Self) -> anyhow::Result<CertifiedKey> {
        let (chain, provider) =
            (self.certificates()?, rustls::crypto::aws_lc_rs::default_provider());
        CertifiedKey::from_der(chain, key.private_key()?, &provider).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow!(
                    "the key in {:?} does not match the certificate in {:?}",
                    key.path,
                    self.path
                )
            }
            rustls::Error::InvalidCertificate(_) => {
                anyhow!(error).context(self.invalid("certificate, or one older than X.509 v3"))
            }
            _ => anyhow!(error).context(key.invalid("private key")),
        })
    }

    fn certificates(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.bytes).collect();
        let found = found.with_context(|| self.invalid("certificate"))?;
        ensure!(!found.is_empty(), "{:?} holds no PEM certificate", self.path);
        Ok(found)
    }

    fn private_key(&self) -> anyhow::Result<PrivateKeyDer<'static>> {
        PrivateKeyDer::from_pem_slice(&self.bytes).map_err(|error| match error {
            pem::Error::NoItemsFound => {
                anyhow!("{:?} holds no unencrypted PEM private key", self.path)
            }
            _ => anyhow!(error).context(self.invalid("private key")),
        })
    }

    fn invalid(&self, what: &str) -> String {
        format!("{:?} holds an invalid {what}", self.path)
    }
}
