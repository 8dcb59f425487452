use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::harness::*;
use crate::raw::{socket_that_said, until_closed};

/// `ca.pem` with `server` and `client` (each a `.pem` and a `.key`), and `other-ca.pem` with `stranger`.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let write =
            |name: String, text: String| std::fs::write(dir.path().join(name), text).unwrap();
        for (authority, leaves) in [("ca", &["server", "client"][..]), ("other-ca", &["stranger"])]
        {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.distinguished_name.push(DnType::CommonName, authority);
            let issuer =
                CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
            write(format!("{authority}.pem"), issuer.pem());
            for leaf in leaves {
                let key = KeyPair::generate().unwrap();
                let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
                write(format!("{leaf}.pem"), params.signed_by(&key, &issuer).unwrap().pem());
                write(format!("{leaf}.key"), key.serialize_pem());
            }
        }
        write(
            "junk.pem".into(),
            "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n".into(),
        );
        Self(dir)
    }

    fn command(&self, args: &str) -> tokio::process::Command {
        let mut command = program(BINARY);
        command.current_dir(&self.0).args(args.split_whitespace());
        command
    }

    async fn serve(&self, flags: &str) -> Server {
        Server::spawn(
            &mut self.command(&format!("serve --tls-cert server.pem --tls-key server.key {flags}")),
        )
        .await
    }

    async fn run(&self, args: &str) -> Exit {
        Exit::of(self.command(args).spawn().unwrap()).await
    }
}

#[tokio::test]
async fn tls_serves_those_who_trust_it() {
    let files = Files::new();
    let server = files.serve("").await;
    let address = server.address;
    for command in ["solve 4", "moves 4", "replay 4", "play 4", "health"] {
        files.run(&format!("{command} --server {address} --ca-cert ca.pem")).await.success();
    }
    files.run(&format!("health --server https://{address} --ca-cert ca.pem")).await.success();
    let doubter = files.run(&format!("health --server {address} --ca-cert other-ca.pem")).await;
    doubter.assert_failure(1, &["UnknownIssuer"]);
    files.run(&format!("health --server {address}")).await.assert_failure(1, &["TLS"]);
}

#[tokio::test]
async fn mutual_tls_refuses_strangers() {
    let files = Files::new();
    let server = files.serve("--tls-client-ca ca.pem").await;
    let call = format!("solve 4 --server {} --ca-cert ca.pem", server.address);
    files.run(&call).await.assert_failure(1, &["no answer"]);
    files
        .run(&format!("{call} --cert stranger.pem --key stranger.key"))
        .await
        .assert_failure(1, &["no answer"]);
    files.run(&format!("{call} --cert client.pem --key client.key")).await.success();
}

#[tokio::test]
async fn a_tls_flag_never_falls_back_to_plaintext() {
    let files = Files::new();
    let server = Server::start("").await;
    let call =
        async |server: String| files.run(&format!("solve 4 --ca-cert ca.pem {server}")).await;
    call(format!("--server {}", server.address)).await.assert_failure(1, &["no answer"]);
    call(format!("--server http://{}", server.address)).await.assert_failure(2, &["https://"]);
    call(String::new()).await.assert_failure(2, &["need --server"]);
}

#[tokio::test]
async fn a_bad_file_is_named_with_the_cause() {
    let files = Files::new();
    let server = Server::start("").await;
    for (cert, key, ca, phrase) in [
        ("absent.pem", "server.key", "ca.pem", "cannot read \"absent.pem\": No such file"),
        ("server.key", "server.key", "ca.pem", "\"server.key\" holds no PEM certificate"),
        (
            "server.pem",
            "server.pem",
            "ca.pem",
            "\"server.pem\" holds no unencrypted PEM private key",
        ),
        (
            "server.pem",
            "client.key",
            "ca.pem",
            "\"client.key\" does not match the certificate in \"server.pem\"",
        ),
        ("junk.pem", "server.key", "ca.pem", "\"junk.pem\" holds an invalid certificate"),
        ("server.pem", "server.key", "junk.pem", "\"junk.pem\" holds an invalid certificate"),
    ] {
        for args in [
            format!(
                "serve --listen 127.0.0.1:0 --tls-cert {cert} --tls-key {key} --tls-client-ca {ca}"
            ),
            format!("health --server {} --cert {cert} --key {key} --ca-cert {ca}", server.address),
        ] {
            files.run(&args).await.assert_failure(1, &[phrase]);
        }
    }
}

#[tokio::test]
async fn an_unfinished_handshake_is_dropped() {
    let files = Files::new();
    let server = files.serve("--keepalive 100ms").await;
    until_closed(socket_that_said(server.address, b"\x16\x03\x01").await).await;
}

#[tokio::test]
async fn http1_is_offered_for_browsers_and_proxies() {
    let files = Files::new();
    let server = files.serve("").await;
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(files.0.path().join("ca.pem")).unwrap()).unwrap();
    let mut config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let socket = socket_that_said(server.address, b"").await;
    let connecting =
        TlsConnector::from(Arc::new(config)).connect(server.address.ip().into(), socket);
    let mut stream = connecting.await.unwrap();
    let head = "content-type: application/json\r\ncontent-length: 7";
    let call = format!("POST /{SERVICE}/Solve HTTP/1.0\r\n{head}\r\n\r\n{{\"n\":4}}");
    stream.write_all(call.as_bytes()).await.unwrap();
    assert!(String::from_utf8(until_closed(stream).await).unwrap().contains("PLAYER_ALICE"));
}
