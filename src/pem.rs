//! PEM files for TLS, on either side. Every error names the file and the cause.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{self, RootCertStore};

use crate::typed::quote;

const CERTIFICATE: &str = "CERTIFICATE";
const KEYS: [&str; 3] = ["PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"];

#[derive(PartialEq)]
pub struct PemFile {
    path: PathBuf,
    pub text: String,
}

impl PemFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
        // Joined files may each have a byte order mark. The second label is OpenSSL's old name.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\u{feff}', "");
        Ok(Self { path: path.to_owned(), text: text.replace("X509 CERTIFICATE-", "CERTIFICATE-") })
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
        ensure!(self.labels()?.contains(&CERTIFICATE), "{:?} holds no PEM certificate", self.path);
        let found: Result<_, _> = CertificateDer::pem_slice_iter(self.text.as_bytes()).collect();
        found.with_context(|| self.invalid("certificate"))
    }

    fn private_key(&self) -> anyhow::Result<PrivateKeyDer<'static>> {
        // OpenSSL's older form keeps the usual label.
        ensure!(!self.text.contains("4,ENCRYPTED"), "{:?} holds an encrypted key", self.path);
        match self.labels()?.iter().filter(|label| KEYS.contains(label)).count() {
            0 => bail!("{:?} holds no unencrypted PEM private key", self.path),
            1 => {}
            _ => tracing::warn!(file = ?self.path, "ignoring all private keys but the first"),
        }
        PrivateKeyDer::from_pem_slice(self.text.as_bytes()).context(self.invalid("private key"))
    }

    /// The label of each block. rustls passes over what it does not recognise without a word,
    /// so a damaged marker is refused here, and a block of no use is warned of.
    fn labels(&self) -> anyhow::Result<Vec<&str>> {
        let (path, mut labels, mut open) = (&self.path, Vec::new(), None);
        let lines = self.text.split('\n').zip(1..);
        for (line, number) in lines.flat_map(|(line, at)| line.split('\r').map(move |l| (l, at))) {
            if line.starts_with('#') || !(line.contains("-BEGIN ") || line.contains("-END ")) {
                continue;
            }
            let label = |start| line.trim_end().strip_prefix(start)?.strip_suffix("-----");
            match (open.take(), label("-----BEGIN "), label("-----END ")) {
                (None, Some(begun), _) if !begun.contains("--") => open = Some(begun),
                (Some(begun), _, Some(ended)) if begun == ended => labels.push(begun),
                _ => bail!(
                    "line {number} of {path:?} is {}, but each BEGIN needs its END, and each \
                     a line of its own with no indent",
                    quote(line)
                ),
            }
        }
        ensure!(open.is_none(), "{path:?} ends in the middle of a block");
        for &label in &labels {
            match label {
                "TRUSTED CERTIFICATE" => bail!(
                    "{path:?} holds a TRUSTED CERTIFICATE, whose trust settings cannot be kept; \
                     `openssl x509 -in FILE` prints it plain"
                ),
                CERTIFICATE | "EC PARAMETERS" => {}
                _ if KEYS.contains(&label) => {}
                _ => tracing::warn!(file = ?path, label, "ignoring a PEM block"),
            }
        }
        Ok(labels)
    }

    fn invalid(&self, what: &str) -> String {
        format!("{:?} holds an invalid {what}", self.path)
    }
}
