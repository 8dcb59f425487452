#[cfg(unix)]
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

#[cfg(unix)]
use nix::sys::signal::Signal;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::harness::*;
use crate::observability::scrape;
use crate::raw::{http1, json_call, read_until, socket_that_said, until_closed};

pub fn authority_params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

pub fn issuer(name: &str, key: KeyPair) -> CertifiedIssuer<'static, KeyPair> {
    CertifiedIssuer::self_signed(authority_params(name), key).unwrap()
}

/// `ca.pem` with `server` and `client` (each a `.pem` and a `.key`), and `other-ca.pem` with `stranger`.
pub struct Files(TempDir);

impl Files {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let write =
            |name: String, text: String| std::fs::write(dir.path().join(name), text).unwrap();
        for (authority, leaves) in [("ca", &["server", "client"][..]), ("other-ca", &["stranger"])]
        {
            let issuer = issuer(authority, KeyPair::generate().unwrap());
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

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    #[cfg(not(unix))]
    pub fn replace(&self, name: &str, text: &(impl AsRef<[u8]> + ?Sized)) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Swaps a symlink, as Kubernetes does.
    #[cfg(unix)]
    pub fn replace(&self, name: &str, text: &(impl AsRef<[u8]> + ?Sized)) {
        let (target, dir) = (tempfile::NamedTempFile::new_in(&self.0).unwrap(), self.0.path());
        std::fs::write(&target, text).unwrap();
        std::os::unix::fs::symlink(target.keep().unwrap().1, dir.join("link")).unwrap();
        std::fs::rename(dir.join("link"), dir.join(name)).unwrap();
    }

    fn command(&self, args: &str) -> tokio::process::Command {
        let mut command = program(BINARY);
        command.current_dir(&self.0).args(args.split_whitespace());
        command
    }

    pub async fn serve(&self, flags: &str) -> Server {
        Server::spawn(
            &mut self.command(&format!("serve --tls-cert server.pem --tls-key server.key {flags}")),
        )
        .await
    }

    pub async fn run(&self, args: &str) -> Exit {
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
    let namesakes = [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ED25519]
        .map(|kind| issuer("ca", KeyPair::generate_for(kind).unwrap()).pem());
    for authority in namesakes.into_iter().chain([files.read("other-ca.pem")]) {
        files.replace("wrong.pem", &authority);
        let doubter = files.run(&format!("health --server {address} --ca-cert wrong.pem")).await;
        doubter.assert_failure(1, &["no trusted authority signed its certificate", "--ca-cert"]);
    }
    files.run(&format!("health --server {address}")).await.assert_failure(1, &["TLS"]);
}

#[tokio::test]
async fn an_authority_that_is_served_as_a_certificate_is_explained() {
    let files = Files::new();
    let authority = issuer("ca", KeyPair::from_pem(&files.read("server.key")).unwrap());
    files.replace("server.pem", &authority.pem());
    let server = files.serve("").await;
    let call = format!("health --server {} --ca-cert server.pem", server.address);
    files.run(&call).await.assert_failure(1, &["basicConstraints=CA:FALSE"]);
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
    let not_found = std::fs::read(files.0.path().join("absent.pem")).unwrap_err();
    let cannot_read = format!("cannot read \"absent.pem\": {not_found}");
    for (cert, key, ca, phrase) in [
        ("absent.pem", "server.key", "ca.pem", cannot_read.as_str()),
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

/// A client for HTTP/1.1 that trusts `ca.pem`, shows `client.pem`, and resumes its sessions.
pub fn connector(files: &Files) -> TlsConnector {
    let chain = CertificateDer::pem_slice_iter(files.read("client.pem").as_bytes())
        .map(Result::unwrap)
        .collect();
    let key = PrivateKeyDer::from_pem_slice(files.read("client.key").as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(files.read("ca.pem").as_bytes()).unwrap()).unwrap();
    let mut config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_client_auth_cert(chain, key)
        .unwrap();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Arc::new(config).into()
}

pub async fn is_answered(client: &TlsConnector, server: &Server) -> bool {
    let socket = socket_that_said(server.address, b"").await;
    let Ok(mut stream) = client.connect(server.address.ip().into(), socket).await else {
        return false;
    };
    let _ = stream.write_all(&json_call("Solve", r#"{"n": 4}"#)).await;
    let _ = stream.shutdown().await;
    String::from_utf8(until_closed(stream).await).unwrap().contains("PLAYER_ALICE")
}

/// A connection that has made a call, and stays open.
pub async fn idle_connection(
    client: &TlsConnector,
    server: &Server,
) -> impl AsyncRead + Unpin + use<> {
    let socket = socket_that_said(server.address, b"").await;
    let mut stream = client.connect(server.address.ip().into(), socket).await.unwrap();
    stream.write_all(&json_call("Solve", r#"{"n": 4}"#)).await.unwrap();
    read_until(&mut stream, "}\n").await;
    stream
}

#[tokio::test]
async fn http1_is_offered_for_browsers_and_proxies() {
    let files = Files::new();
    assert!(is_answered(&connector(&files), &files.serve("").await).await);
}

#[tokio::test]
async fn trust_ends_with_the_clients_certificate_or_its_authority_even_in_a_resumed_session() {
    let expires = async |short_lived: usize| {
        let (files, end) = (Files::new(), SystemTime::now() + Duration::from_secs(10));
        let mut params = [(); 2].map(|()| CertificateParams::default());
        params[short_lived].not_after = end.into();
        let [mut authority, client] = params;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::from_pem(&files.read("client.key")).unwrap();
        files.replace("client.pem", &client.signed_by(&key, &authority).unwrap().pem());
        files.replace("clients.pem", &authority.pem());

        let (server, client) =
            (files.serve("--tls-client-ca clients.pem").await, connector(&files));
        assert!(is_answered(&client, &server).await);
        until_closed(idle_connection(&client, &server).await).await;
        assert!(SystemTime::now() >= end - Duration::from_secs(1));
        assert!(!is_answered(&client, &server).await);
    };
    tokio::join!(expires(0), expires(1));
}

#[cfg(unix)]
#[tokio::test]
async fn a_certificate_that_is_not_valid_yet_is_taken_up_once_it_is() {
    let files = Files::new();
    let mut server = files.serve("--metrics-listen 127.0.0.1:0").await;
    let metrics = server.metrics_address().await;
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.not_before = (SystemTime::now() + Duration::from_secs(8)).into();
    let key = KeyPair::from_pem(&files.read("server.key")).unwrap();
    files.replace("server.pem", &params.self_signed(&key).unwrap().pem());
    signal(&server.child, Signal::SIGHUP);
    assert!(server.log_line("keeping the old").await.contains("not valid yet"));
    assert!(is_answered(&connector(&files), &server).await);
    assert_eq!(scrape(metrics).await["divisor_game_tls_reload_failures_total"], 1.0);

    server.log_line("reloaded").await;
    files.run(&format!("health --server {} --ca-cert server.pem", server.address)).await.success();
}

#[cfg(unix)]
#[tokio::test]
async fn changed_files_are_taken_up_and_broken_ones_are_not() {
    let files = Files::new();
    files.replace("clients.pem", &files.read("ca.pem"));
    let mut server = files.serve("--tls-client-ca clients.pem").await;
    let call = |who: &str, ca: &str| {
        format!("--server {} --cert {who}.pem --key {who}.key --ca-cert {ca}.pem", server.address)
    };
    let (old, new) = (call("client", "ca"), call("stranger", "other-ca"));
    let mut open = files.command(&format!("solve - --json {old}")).spawn().unwrap();
    let mut answers = BufReader::new(open.stdout.take().unwrap()).lines();
    let mut still_answers = async || {
        open.stdin.as_mut().unwrap().write_all(b"4\n").await.unwrap();
        soon(answers.next_line()).await.unwrap().unwrap();
    };
    still_answers().await;

    files.replace("server.pem", &files.read("stranger.pem"));
    signal(&server.child, Signal::SIGHUP);
    assert!(server.log_line("keeping the old").await.contains("does not match"));
    let mut expired = CertificateParams::default();
    expired.not_after = rcgen::date_time_ymd(2000, 1, 1);
    let key = KeyPair::from_pem(&files.read("server.key")).unwrap();
    files.replace("server.pem", &expired.self_signed(&key).unwrap().pem());
    signal(&server.child, Signal::SIGHUP);
    server.log_line("has expired").await;
    files.run(&format!("health {old}")).await.success();
    still_answers().await;

    files.replace("server.pem", &files.read("stranger.pem"));
    files.replace("server.key", &files.read("stranger.key"));
    files.replace("clients.pem", &files.read("other-ca.pem"));
    server.log_line("reloaded").await;
    files.run(&format!("health {new}")).await.success();
    files
        .run(&format!("health {}", old.replace("ca.pem", "other-ca.pem")))
        .await
        .assert_failure(1, &[]);
    server.log_line("trusted no longer").await;

    // Nothing has changed, so only the signal can cause this.
    signal(&server.child, Signal::SIGHUP);
    server.log_line("reloaded").await;
}

#[cfg(unix)]
#[tokio::test]
async fn without_tls_a_hangup_ends_the_server() {
    // Under `nohup` a child inherits an ignored signal, but one that we handle is reset.
    let _handled = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).unwrap();
    let exit = Server::start("").await.stop(Signal::SIGHUP).await;
    assert_eq!(exit.status.signal(), Some(Signal::SIGHUP as i32));
}

#[cfg(unix)]
#[tokio::test]
async fn a_certificate_near_or_past_its_end_gets_a_warning() {
    let files = Files::new();
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
    files.replace("server.key", &key.serialize_pem());
    let year = 1970 + std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i32 / 31_556_952;
    for (from, until, phrase) in
        [(-9, -2, "has expired"), (-40, 2, "expires soon"), (2, 9, "is not valid yet"), (-9, 9, "")]
    {
        let mut params = CertificateParams::default();
        [params.not_before, params.not_after] =
            [from, until].map(|at| rcgen::date_time_ymd(year + at, 1, 1));
        files.replace("server.pem", &params.self_signed(&key).unwrap().pem());
        let mut server = files.serve("--metrics-listen 127.0.0.1:0").await;
        let address = server.metrics_address().await;
        drop(socket_that_said(server.address, b"").await);
        let (head, advice) = http1(server.address, "GET /", &[], b"").await;
        assert!(head.contains(" 400 ") && String::from_utf8(advice).unwrap().contains("https://"));
        let metrics = scrape(address).await;
        assert_eq!(
            metrics["divisor_game_tls_expiry_timestamp_seconds"],
            params.not_after.unix_timestamp() as f64
        );
        assert_eq!(metrics["divisor_game_tls_handshake_failures_total"], 1.0);
        let log = server.stop(Signal::SIGTERM).await.stderr;
        assert_eq!(log.contains(&format!("the certificate {phrase}")), !phrase.is_empty(), "{log}");
    }
}

#[tokio::test]
async fn a_certificate_that_rustls_takes_is_served_though_its_dates_cannot_be_read() {
    let (files, mut params) = (Files::new(), CertificateParams::default());
    params.not_before = rcgen::date_time_ymd(1960, 1, 1);
    let key = KeyPair::from_pem(&files.read("server.key")).unwrap();
    files.replace("server.pem", &params.self_signed(&key).unwrap().pem());
    files.serve("").await.log_line("cannot tell when").await;
}

#[cfg(unix)]
#[tokio::test]
async fn no_authority_is_skipped_in_silence() {
    let files = Files::new();
    let (ours, other) = (files.read("ca.pem"), files.read("other-ca.pem"));
    let unused = "-----BEGIN DH PARAMETERS-----\nAAAA\n-----END DH PARAMETERS-----\n";
    for (text, warns) in [
        (format!("\u{feff}{ours}{other}"), false),
        (format!("subject=x\n{other}\u{feff}{ours}").replace('\n', "\r\n"), false),
        (format!("#{}\n{ours}", other.replace('\n', "\n#")), false),
        (format!("{unused}{ours}"), true),
    ] {
        files.replace("bundle.pem", &text);
        let server = files.serve("--tls-client-ca bundle.pem").await;
        let call = format!("health --server {} --cert client.pem --key client.key", server.address);
        let client = files.run(&format!("{call} --ca-cert bundle.pem")).await;
        for exit in [client, server.stop(Signal::SIGTERM).await] {
            assert!(exit.status.success() && exit.stderr.contains("ignoring") == warns, "{exit:?}");
        }
    }
    for text in [
        format!("{}{other}", ours.trim_end()),
        ours.replace('\n', " ") + "\n" + &other,
        format!("{other}  {ours}"),
        format!("{other}{}", &ours[200..]),
        format!("{}\n{other}", &ours[..200]),
        format!("{other}{}", &ours[..200]),
        ours.replace("CERTIFICATE", "X509 CERTIFICATE") + &other,
        ours.replace("CERTIFICATE", "TRUSTED CERTIFICATE") + &other,
    ] {
        files.replace("bundle.pem", &text);
        let flags = "--listen 127.0.0.1:0 --tls-cert server.pem --tls-key server.key";
        files
            .run(&format!("{flags} --tls-client-ca bundle.pem"))
            .await
            .assert_failure(1, &["bundle.pem", "certificate"]);
    }
}
