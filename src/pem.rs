//! PEM files for TLS, on either side. Every error names the file and the cause.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer,
};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{self, RootCertStore};

#[derive(PartialEq)]
pub struct PemFile {
    path: PathBuf,
    pub text: String,
}

impl PemFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
        // Joined files may each have a byte order mark.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\u{feff}', "");
        Ok(Self { path: path.to_owned(), text })
    }

    /// This file's certificates, as authorities to trust. The caller has a use for `other_blocks`
    /// of its blocks too, and any more get a warning.
    pub fn roots(&self, other_blocks: usize) -> anyhow::Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).with_context(|| self.invalid("certificate"))?;
        }
        if self.count_lines_with("-BEGIN ") > roots.len() + other_blocks {
            tracing::warn!(file = ?self.path, "ignoring the PEM blocks that are not certificates");
        }
        Ok(roots)
    }

    /// This file's certificate chain, with the private key that belongs to it.
    pub fn with_key(&self, key: &Self) -> anyhow::Result<CertifiedKey> {
        let chain = self.certificates()?;
        let private_key = PrivateKeyDer::from_pem_slice(key.text.as_bytes())
            .with_context(|| format!("{:?} holds no unencrypted PEM private key", key.path))?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        CertifiedKey::from_der(chain, private_key, &provider).map_err(|error| match error {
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

    pub fn certificates(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let found: Vec<_> = CertificateDer::pem_slice_iter(self.text.as_bytes())
            .collect::<Result<_, _>>()
            .with_context(|| self.invalid("certificate, revocation list or other block"))?;
        // rustls skips a block that it does not recognise, which would lose an authority.
        ensure!(
            self.count_lines_with(" CERTIFICATE-") == 2 * found.len(),
            "{:?} holds a certificate that cannot be read; each needs a plain BEGIN CERTIFICATE \
             and END CERTIFICATE on lines of their own, as `openssl x509` prints them",
            self.path
        );
        ensure!(!found.is_empty(), "{:?} holds no PEM certificate", self.path);
        Ok(found)
    }

    pub fn revocation_lists(&self) -> anyhow::Result<Vec<CertificateRevocationListDer<'static>>> {
        let found: Vec<_> = CertificateRevocationListDer::pem_slice_iter(self.text.as_bytes())
            .collect::<Result<_, _>>()
            .with_context(|| self.invalid("revocation list"))?;
        // A block that is skipped would let a revoked client in.
        ensure!(self.count_lines_with(" CRL-") == 2 * found.len(), self.invalid("revocation list"));
        ensure!(
            !self.has_data_between_blocks(),
            "{:?} holds DER or base64 outside any PEM block; a revocation list needs BEGIN X509 CRL \
             and END X509 CRL around it, as `openssl crl` prints them",
            self.path
        );
        Ok(found)
    }

    /// `cfssl gencrl` prints bare base64, which would pass for a comment. So would a list in DER.
    fn has_data_between_blocks(&self) -> bool {
        // The tag of a SEQUENCE begins with M in base64, and every signed one has an OID's tag.
        let is_data =
            |word: &str| word.contains('\x06') || (word.len() >= 64 && word.starts_with("MI"));
        let before_blocks = self.text.split("-END ").flat_map(|it| it.split("-BEGIN ").next());
        before_blocks.flat_map(str::split_whitespace).any(is_data)
    }

    /// Counts the lines that hold `marker` and are not commented out.
    fn count_lines_with(&self, marker: &str) -> usize {
        let lines = self.text.split(['\n', '\r']).filter(|line| !line.starts_with('#'));
        lines.filter(|line| line.contains(marker)).count()
    }

    pub fn invalid(&self, what: &str) -> String {
        format!("{:?} holds an invalid {what}", self.path)
    }
}
