//! Revocation lists under mutual TLS.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, CertifiedIssuer, CrlDistributionPoint, DnType, KeyPair};
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateRevocationListDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use x509_cert::crl::{CertificateList, TbsCertList};
use x509_cert::der::asn1::OctetString;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;

use crate::raw::{json_call, read_until, socket_that_said, until_closed};
use crate::tls::{Files, authority_params, connector, idle_connection, is_answered, issuer};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn root(name: &str) -> Authority {
    issuer(name, KeyPair::generate().unwrap())
}

fn intermediate(parent: &Authority, name: &str, serial: u64) -> Authority {
    let mut params = authority_params(name);
    params.serial_number = Some(serial.into());
    params.use_authority_key_identifier_extension = true;
    CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), parent).unwrap()
}

fn client_of(files: &Files, authority: &Authority, serial: u64) -> TlsConnector {
    let mut params = CertificateParams::default();
    params.serial_number = Some(serial.into());
    params.crl_distribution_points =
        vec![CrlDistributionPoint { uris: vec!["http://ca/crl".into()] }];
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

/// `list`, as another tool would have written it. Its signature no longer fits.
fn edited(list: &str, edit: impl FnOnce(&mut TbsCertList)) -> String {
    let der = CertificateRevocationListDer::from_pem_slice(list.as_bytes()).unwrap();
    let mut list: CertificateList = Decode::from_der(&der).unwrap();
    edit(&mut list.tbs_cert_list);
    let base64 = BASE64_STANDARD.encode(list.to_der().unwrap());
    format!("-----BEGIN X509 CRL-----\n{base64}\n-----END X509 CRL-----\n")
}

fn extension(oid: &str, value: &[u8]) -> Extension {
    let extn_value = OctetString::new(value).unwrap();
    Extension { extn_id: oid.parse().unwrap(), critical: true, extn_value }
}

/// Which of the clients with the serial numbers 1 to 3 get in.
async fn admitted(files: &Files, text: &str, authority: &Authority) -> Vec<u64> {
    files.replace("clients.pem", text);
    let (server, mut serials) = (files.serve("--tls-client-ca clients.pem").await, Vec::new());
    for serial in 1..=3 {
        if is_answered(&client_of(files, authority, serial), &server).await {
            serials.push(serial);
        }
    }
    serials
}

#[tokio::test]
async fn a_list_applies_however_it_spells_its_issuer() {
    let mut params = authority_params("My CA");
    params.distinguished_name.push(DnType::OrganizationName, "Acmé");
    params.distinguished_name.push(DnType::from_oid(&[1, 2, 840, 113_549, 1, 9, 1]), "ca@acme");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let files = Files::new();
    for (issuer, expected) in [
        // "My CA" as a PrintableString and as a BMPString, where rcgen writes a UTF8String.
        ("O=Acmé,CN=#13054d79204341", &[1, 3][..]),
        ("O=Acmé,CN=#1e0a004d0079002000430041", &[1, 3]),
        // "Acmé" as a T61String.
        ("O=#140441636de9,CN=My CA", &[1, 3]),
        ("CN=my  ca,O=ACMÉ", &[1, 3]),
        ("O=Acmé,CN=My Other CA", &[1, 2, 3]),
    ] {
        let list =
            edited(&list(&authority, 2001, 1, &[2]), |it| it.issuer = issuer.parse().unwrap());
        assert_eq!(
            admitted(&files, &(authority.pem() + &list), &authority).await,
            expected,
            "{issuer}"
        );
    }
}

#[tokio::test]
async fn a_list_from_cfssl_applies_though_it_keeps_only_the_last_common_name() {
    let mut params = authority_params("Services");
    // rcgen holds one value of each type, so the second CN goes in by its OID.
    params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 3]), "My CA");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let list = list(&authority, 2001, 1, &[2]);
    let list = edited(&list, |it| it.issuer = "CN=My CA".parse().unwrap());
    assert_eq!(admitted(&Files::new(), &(authority.pem() + &list), &authority).await, [1, 3]);
}

#[tokio::test]
async fn a_list_applies_whatever_its_scope_and_replaces_none_of_another() {
    let (files, authority) = (Files::new(), root("clients"));
    let base = authority.pem() + &list(&authority, 2001, 1, &[1]);
    let distribution_point =
        [&[0x30, 20, 0xa0, 18, 0xa0, 16, 0x86, 14][..], b"https://ca/crl"].concat();
    for extensions in [
        Some(vec![extension("2.5.29.28", &distribution_point)]),
        // The indicator of a delta, whose base is list 1.
        Some(vec![extension("2.5.29.27", &[2, 1, 1])]),
        None,
    ] {
        let newer = edited(&list(&authority, 2002, 2, &[2]), |it| it.crl_extensions = extensions);
        assert_eq!(admitted(&files, &format!("{base}{newer}"), &authority).await, [3]);
    }
}

#[tokio::test]
async fn two_lists_from_one_second_with_no_numbers_both_count() {
    let (files, authority) = (Files::new(), root("clients"));
    let bare =
        |serial| edited(&list(&authority, 2001, 1, &[serial]), |it| it.crl_extensions = None);
    assert_eq!(admitted(&files, &(authority.pem() + &bare(1) + &bare(2)), &authority).await, [3]);
}

#[tokio::test]
async fn a_revoked_authority_may_stay_in_the_file_beside_a_successor_of_its_name() {
    let (files, top) = (Files::new(), root("root"));
    let (old, new) = (intermediate(&top, "issuing", 1), intermediate(&top, "issuing", 2));
    let (below_old, below_new) = (intermediate(&old, "a", 7), intermediate(&new, "b", 8));
    // Without key identifiers, nothing says whose each list is.
    let bare = |list: String| edited(&list, |it| it.crl_extensions = None);
    let lists = [
        list(&top, 2001, 1, &[1]),
        bare(list(&new, 2001, 1, &[2])),
        bare(list(&old, 2002, 1, &[])),
    ];
    let text =
        [&top, &old, &new, &below_old, &below_new].map(Authority::pem).concat() + &lists.concat();
    for (authority, expected) in
        [(&old, &[][..]), (&below_old, &[]), (&new, &[1, 3]), (&below_new, &[1, 2, 3])]
    {
        assert_eq!(admitted(&files, &text, authority).await, expected);
    }
}

#[tokio::test]
async fn a_revoked_authority_that_only_its_client_sends_is_not_trusted() {
    let (files, top) = (Files::new(), root("root"));
    files.replace("clients.pem", &(top.pem() + &list(&top, 2001, 1, &[2])));
    let server = files.serve("--tls-client-ca clients.pem").await;
    for (serial, is_trusted) in [(1, true), (2, false)] {
        let authority = intermediate(&top, "issuing", serial);
        client_of(&files, &authority, 9);
        files.replace("chain.pem", &(files.read("client.pem") + &authority.pem()));
        let flags = "--ca-cert ca.pem --cert chain.pem --key client.key";
        let exit = files.run(&format!("health --server {} {flags}", server.address)).await;
        assert_eq!(exit.status.success(), is_trusted, "{exit:?}");
    }
}

#[tokio::test]
async fn a_file_whose_lists_cannot_be_applied_is_refused_with_the_cause() {
    let (files, authority) = (Files::new(), root("clients"));
    let indirect = edited(&list(&authority, 2001, 1, &[1]), |it| {
        let entry = &mut it.revoked_certificates.as_mut().unwrap()[0];
        entry.crl_entry_extensions = Some(vec![extension("2.5.29.29", &[0x30, 0])]);
    });
    let damaged = "-----BEGIN X509 CRL-----\nMAA=\n-----END X509 CRL-----\n";
    let whole = list(&authority, 2001, 1, &[1]);
    let base64: String = whole.lines().filter(|line| !line.starts_with('-')).collect();
    let der = String::from_utf8_lossy(&BASE64_STANDARD.decode(&base64).unwrap()).into_owned();
    for (list, cause) in [
        (&*indirect, "CN=clients is indirect"),
        (damaged, "damaged"),
        (&base64, "outside any PEM block"),
        (&der, "outside any PEM block"),
    ] {
        files.replace("clients.pem", &(authority.pem() + list));
        let flags = "--listen 127.0.0.1:0 --tls-cert server.pem --tls-key server.key";
        let exit = files.run(&format!("{flags} --tls-client-ca clients.pem")).await;
        exit.assert_failure(1, &["clients.pem", cause]);
    }
}
