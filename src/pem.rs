//! PEM files for TLS, on either side. Every error names the file and the cause.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer,
};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{self, RootCertStore};

/// The width of PEM's base64 (RFC 7468), which no word of a note reaches.
const LINE_WIDTH: usize = 64;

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
        // rustls takes any of the three line ends.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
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
        if let Some(line) = self.first_line_of_stray_data() {
            bail!(
                "{:?} holds data outside any PEM block, in line {line}; write a revocation list as \
                 `openssl crl` prints it, in the encoding of the rest, and begin a comment with #",
                self.path
            );
        }
        Ok(found)
    }

    /// rustls takes all that is outside the blocks for notes. So it would pass over a list in DER,
    /// in bare base64 as `cfssl gencrl` prints it, or in another encoding than the file begins in.
    fn first_line_of_stray_data(&self) -> Option<usize> {
        let mut is_in_block = false;
        for (number, line) in (1..).zip(self.text.lines()) {
            // Data may follow the marker, if a file with no last line end was joined to another.
            is_in_block &= !line.starts_with("-----END ");
            if !is_in_block && !line.starts_with('#') && is_data(line) {
                return Some(number);
            }
            is_in_block |= line.starts_with("-----BEGIN ");
        }
        None
    }

    /// Counts the lines that hold `marker` and are not commented out.
    fn count_lines_with(&self, marker: &str) -> usize {
        let lines = self.text.lines().filter(|line| !line.starts_with('#'));
        lines.filter(|line| line.contains(marker)).count()
    }

    pub fn invalid(&self, what: &str) -> String {
        format!("{:?} holds an invalid {what}", self.path)
    }
}

fn is_data(line: &str) -> bool {
    let is_encoded = |c: char| c.is_ascii_alphanumeric() || c == '+' || c == '/' || !c.is_ascii();
    line.contains(|c: char| c.is_control() && c != '\t')
        || line.split(|c| !is_encoded(c)).any(|run| run.chars().count() >= LINE_WIDTH)
}
