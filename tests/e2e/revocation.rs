//! Revocation lists under mutual TLS.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateRevocationListDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use x509_cert::crl::CertificateList;
use x509_cert::der::{Decode, Encode};

use crate::raw::{json_call, read_until, socket_that_said, until_closed};
use crate::tls::{Files, connector, idle_connection, is_answered, issuer};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn root(name: &str) -> Authority {
    issuer(name, KeyPair::generate().unwrap())
}

fn intermediate(parent: &Authority, name: &str, serial: u64) -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(serial.into());
    CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), parent).unwrap()
}

fn client_of(files: &Files, authority: &Authority, serial: u64) -> TlsConnector {
    let mut params = CertificateParams::default();
    params.serial_number = Some(serial.into());
    let key = KeyPair::from_pem(&files.read("client.key")).unwrap();
    files.replace("client.pem", &params.signed_by(&key, authority).unwrap().pem());
    connector(files)
}

/// It is long past its next update, which must lock nobody out.
fn list(authority: &Authority, year: i32, number: u64, serials: &[u64]) -> String {
    let date = rcgen::date_time_ymd(year, 1, 1);
    let entry = |&serial: &u64| rcgen::RevokedCertParams {
        serial_number: serial.into(),
        revocation_time: date,
        reason_code: None,
        invalidity_date: None,
    };
    let params = rcgen::CertificateRevocationListParams {
        this_update: date,
        next_update: rcgen::date_time_ymd(year + 1, 1, 1),
        crl_number: number.into(),
        issuing_distribution_point: None,
        revoked_certs: serials.iter().map(entry).collect(),
        key_identifier_method: rcgen::KeyIdMethod::Sha256,
    };
    params.signed_by(authority).unwrap().pem().unwrap()
}

#[tokio::test]
async fn a_revoked_client_is_refused_and_its_connections_drain_and_no_other_is_touched() {
    let (files, authority) = (Files::new(), root("clients"));
    let [kept, revoked] = [1, 2].map(|serial| client_of(&files, &authority, serial));
    let (old, new) = (list(&authority, 2001, 1, &[]), list(&authority, 2002, 2, &[2]));
    let authorities = authority.pem() + &files.read("other-ca.pem");
    files.replace("clients.pem", &format!("{authorities}{old}"));
    let mut server = files.serve("--tls-client-ca clients.pem").await;
    let (_stays, goes) =
        (idle_connection(&kept, &server).await, idle_connection(&revoked, &server).await);

    files.replace("clients.pem", &format!("{authorities}{old}{new}{old}"));
    until_closed(goes).await;
    assert!(!is_answered(&revoked, &server).await && is_answered(&kept, &server).await);
    let without_list = "--cert stranger.pem --key stranger.key --ca-cert ca.pem";
    files.run(&format!("health --server {} {without_list}", server.address)).await.success();

    files.replace("clients.pem", &format!("{authorities}{}", &new[..new.len() / 2]));
    assert!(server.log_line("keeping the old").await.contains("revocation list"));
    assert!(!is_answered(&revoked, &server).await);
}

#[tokio::test]
async fn a_revoked_clients_endless_game_ends_after_the_grace_period() {
    let (files, authority) = (Files::new(), root("clients"));
    let client = client_of(&files, &authority, 1);
    files.replace("clients.pem", &authority.pem());
    let server = files.serve("--tls-client-ca clients.pem --shutdown-grace 1s").await;
    let socket = socket_that_said(server.address, b"").await;
    let mut game = client.connect(server.address.ip().into(), socket).await.unwrap();
    game.write_all(&json_call("PlayGame", r#"{"n": 1e18, "pace": "60s"}"#)).await.unwrap();
    read_until(&mut game, "started").await;

    files.replace("clients.pem", &(authority.pem() + &list(&authority, 2001, 1, &[1])));
    assert!(String::from_utf8(until_closed(game).await).unwrap().contains("SHUTTING_DOWN"));
}

#[tokio::test]
async fn a_revoked_authority_is_not_trusted_and_nor_is_one_below_it() {
    let (files, top) = (Files::new(), root("root"));
    let (kept, revoked) = (intermediate(&top, "kept", 1), intermediate(&top, "revoked", 2));
    // A serial number means something only beside its issuer's name.
    let (below_kept, below_revoked) = (intermediate(&kept, "a", 2), intermediate(&revoked, "b", 3));
    let all = [&below_revoked, &revoked, &below_kept, &kept, &top];
    files.replace("clients.pem", &(all.map(Authority::pem).concat() + &list(&top, 2001, 1, &[2])));
    let server = files.serve("--tls-client-ca clients.pem").await;
    for (authority, is_trusted) in all.into_iter().zip([false, false, true, true, true]) {
        assert_eq!(is_answered(&client_of(&files, authority, 9), &server).await, is_trusted);
    }

    // If that leaves no authority, the file must still take effect.
    files.replace("clients.pem", &(revoked.pem() + &list(&top, 2001, 1, &[2])));
    let server = files.serve("--tls-client-ca clients.pem").await;
    assert!(!is_answered(&client_of(&files, &revoked, 9), &server).await);
}

#[tokio::test]
async fn of_two_lists_from_one_second_the_higher_number_counts() {
    let (files, authority) = (Files::new(), root("clients"));
    let (lower, higher) = (list(&authority, 2001, 127, &[1]), list(&authority, 2001, 256, &[2]));
    for lists in [format!("{lower}{higher}"), format!("{higher}{lower}")] {
        files.replace("clients.pem", &(authority.pem() + &lists));
        let server = files.serve("--tls-client-ca clients.pem").await;
        assert!(is_answered(&client_of(&files, &authority, 1), &server).await);
        assert!(!is_answered(&client_of(&files, &authority, 2), &server).await);
    }
}

/// rcgen cannot sign with SHA-1, so this only says that it did.
fn labelled_sha1(list: &str) -> String {
    let der = CertificateRevocationListDer::from_pem_slice(list.as_bytes()).unwrap();
    let mut list: CertificateList = Decode::from_der(&der).unwrap();
    let ecdsa_with_sha1 = "1.2.840.10045.4.1".parse().unwrap();
    list.signature_algorithm.oid = ecdsa_with_sha1;
    list.tbs_cert_list.signature.oid = ecdsa_with_sha1;
    let base64 = BASE64_STANDARD.encode(list.to_der().unwrap());
    format!("-----BEGIN X509 CRL-----\n{base64}\n-----END X509 CRL-----\n")
}

#[tokio::test]
async fn a_file_whose_lists_cannot_be_applied_is_refused_with_the_cause() {
    let (files, [one, namesake]) = (Files::new(), ["twin"; 2].map(root));
    let (both, own_list) = (one.pem() + &namesake.pem(), list(&one, 2001, 1, &[]));
    for (text, cause) in [
        (format!("{both}{own_list}"), "one name"),
        (format!("{both}{own_list}{}", list(&namesake, 2002, 1, &[])), "one name"),
        (namesake.pem() + &own_list, "did not sign it"),
        (one.pem() + &labelled_sha1(&own_list), "SHA-1"),
    ] {
        files.replace("clients.pem", &text);
        let flags = "--listen 127.0.0.1:0 --tls-cert server.pem --tls-key server.key";
        let exit = files.run(&format!("{flags} --tls-client-ca clients.pem")).await;
        exit.assert_failure(1, &["clients.pem", "CN=twin", cause]);
    }

    files.replace("clients.pem", &both);
    let server = files.serve("--tls-client-ca clients.pem").await;
    for authority in [one, namesake] {
        assert!(is_answered(&client_of(&files, &authority, 1), &server).await);
    }
}
