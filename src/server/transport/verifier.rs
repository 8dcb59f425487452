//! rustls's check of a client's certificate, followed by ours of whether it is revoked.

use std::sync::Arc;

use tokio_rustls::rustls::client::danger::HandshakeSignatureValid;
use tokio_rustls::rustls::pki_types::{CertificateDer, UnixTime};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme,
};
use webpki::EndEntityCert;

use super::issuer::Issuer;
use super::revocation::Revoked;

pub type Verifier = Arc<dyn ClientCertVerifier>;

#[derive(Debug)]
pub struct UnlessRevoked {
    pub inner: Verifier,
    pub revoked: Arc<Revoked>,
}

impl ClientCertVerifier for UnlessRevoked {
    fn verify_client_cert(
        &self,
        client: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verified = self.inner.verify_client_cert(client, intermediates, now)?;
        if self.revoked.count() == 0 {
            return Ok(verified);
        }
        // This is rustls's own parser, so what it cannot read was no link of the chain.
        let chain = [client].into_iter().chain(intermediates).flat_map(EndEntityCert::try_from);
        for certificate in chain {
            let issuer = Issuer::from_contents(certificate.issuer());
            let issuer = issuer.map_err(|_| CertificateError::BadEncoding)?;
            if self.revoked.has(&issuer, certificate.serial()) {
                return Err(CertificateError::Revoked.into());
            }
        }
        Ok(verified)
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.inner.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }
}
