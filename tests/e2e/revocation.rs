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

/// A client that sends its authority's certificate after its own.
fn client_with_chain(files: &Files, authority: &Authority, serial: u64) -> TlsConnector {
    client_of(files, authority, serial);
    files.replace("client.pem", &(files.read("client.pem") + &authority.pem()));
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
async fn every_list_counts_whatever_its_date_and_number() {
    let (files, authority) = (Files::new(), root("clients"));
    // Each is a year and a number: in order, with the higher number earlier, and ahead of its time.
    for (first, second) in [((2001, 1), (2002, 2)), ((2002, 1), (2001, 2)), ((2999, 1), (2002, 2))]
    {
        let lists =
            list(&authority, first.0, first.1, &[1]) + &list(&authority, second.0, second.1, &[2]);
        assert_eq!(admitted(&files, &(authority.pem() + &lists), &authority).await, [3]);
    }
}

#[tokio::test]
async fn both_lists_of_a_renewed_authority_count_though_only_its_clients_send_it() {
    let (files, top) = (Files::new(), root("root"));
    let (old, new) = (intermediate(&top, "issuing", 1), intermediate(&top, "issuing", 2));
    let lists = [list(&old, 2001, 1, &[11]), list(&new, 2002, 1, &[21])].map(without_extensions);
    files.replace("clients.pem", &(top.pem() + &lists.concat()));
    let server = files.serve("--tls-client-ca clients.pem").await;
    for (authority, serial, is_trusted) in
        [(&old, 11, false), (&old, 12, true), (&new, 21, false), (&new, 22, true)]
    {
        let client = client_with_chain(&files, authority, serial);
        assert_eq!(is_answered(&client, &server).await, is_trusted, "{serial}");
    }
}

#[tokio::test]
async fn an_entry_that_lifts_a_hold_revokes_nobody_and_the_hold_ends_with_its_list() {
    let (files, authority) = (Files::new(), root("clients"));
    let with_reason = |year, reason| {
        edited(&list(&authority, year, 1, &[1]), |it| {
            let entry = &mut it.revoked_certificates.as_mut().unwrap()[0];
            entry.crl_entry_extensions = Some(vec![extension("2.5.29.21", &[10, 1, reason])]);
        })
    };
    // These are certificateHold and removeFromCRL.
    let (hold, lifted) = (with_reason(2001, 6), with_reason(2002, 8));
    assert_eq!(admitted(&files, &(authority.pem() + &lifted), &authority).await, [1, 2, 3]);
    assert_eq!(admitted(&files, &(authority.pem() + &hold + &lifted), &authority).await, [2, 3]);
}

#[tokio::test]
async fn a_root_is_not_below_its_revoked_cross_certificate_or_an_old_root_of_its_name() {
    let (files, good, other) = (Files::new(), root("root"), root("other"));
    let params = |serial: u64| {
        let mut params = authority_params("root");
        params.serial_number = Some(serial.into());
        params
    };
    let cross = params(7).signed_by(good.key(), &other).unwrap().pem();
    let text = good.pem() + &cross + &other.pem() + &list(&other, 2001, 1, &[7]);
    assert_eq!(admitted(&files, &text, &good).await, [1, 2, 3]);

    let old = CertifiedIssuer::self_signed(params(7), KeyPair::generate().unwrap()).unwrap();
    // This one has its own name as its issuer too, but the old root's key has signed it.
    let rollover = intermediate(&old, "root", 8);
    let text = good.pem() + &old.pem() + &rollover.pem() + &list(&good, 2001, 1, &[7]);
    for (authority, expected) in [(&good, &[1, 2, 3][..]), (&old, &[]), (&rollover, &[])] {
        assert_eq!(admitted(&files, &text, authority).await, expected);
    }
}

#[tokio::test]
async fn each_load_logs_how_many_authorities_and_revoked_certificates_the_file_has() {
    let (files, one, other) = (Files::new(), root("one"), root("other"));
    files.replace("clients.pem", &one.pem());
    let mut server = files.serve("--tls-client-ca clients.pem").await;
    let lists = list(&one, 2001, 1, &[1, 2]) + &list(&one, 2002, 2, &[2, 3]);
    let text = one.pem() + &other.pem() + &lists + &list(&other, 2001, 1, &[1]);
    files.replace("clients.pem", &text);
    for counts in ["authorities=1 revoked=0", "authorities=2 revoked=4"] {
        let line = server.log_line("authorities=").await;
        assert!(line.ends_with(counts), "{line}");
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

/// With no key identifier, nothing says which authority of its name has made a list.
fn without_extensions(list: String) -> String {
    edited(&list, |it| it.crl_extensions = None)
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
async fn a_list_applies_whatever_its_scope() {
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
async fn a_revoked_authority_may_stay_in_the_file_beside_a_successor_of_its_name() {
    let (files, top) = (Files::new(), root("root"));
    let (old, new) = (intermediate(&top, "issuing", 1), intermediate(&top, "issuing", 2));
    let (below_old, below_new) = (intermediate(&old, "a", 7), intermediate(&new, "b", 8));
    let lists = [
        list(&top, 2001, 1, &[1]),
        without_extensions(list(&new, 2001, 1, &[2])),
        without_extensions(list(&old, 2002, 1, &[])),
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
        let client = client_with_chain(&files, &authority, 9);
        assert_eq!(is_answered(&client, &server).await, is_trusted);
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
    let der = BASE64_STANDARD.decode(&base64).unwrap();
    let utf16 = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let pem = authority.pem();
    let outside = "outside any PEM block";
    for (first, list, cause) in [
        (pem.as_bytes(), indirect.as_bytes(), "CN=clients is indirect"),
        (pem.as_bytes(), damaged.as_bytes(), "damaged"),
        (pem.as_bytes(), base64.as_bytes(), outside),
        (pem.trim_end().as_bytes(), base64.as_bytes(), outside),
        (pem.as_bytes(), format!(r#"{{"crl":"{base64}"}}"#).as_bytes(), outside),
        (pem.as_bytes(), &der, outside),
        (pem.as_bytes(), &utf16(&whole), outside),
        (&utf16(&pem), whole.as_bytes(), outside),
    ] {
        files.replace("clients.pem", &[first, list].concat());
        let flags = "--listen 127.0.0.1:0 --tls-cert server.pem --tls-key server.key";
        let exit = files.run(&format!("{flags} --tls-client-ca clients.pem")).await;
        exit.assert_failure(1, &["clients.pem", cause]);
    }
}

#[tokio::test]
async fn notes_may_stand_between_the_blocks() {
    let (files, authority) = (Files::new(), root("clients"));
    let notes =
        format!("Főtanúsítvány\r\n=====\n\tSerial: 01:02\n# SHA-256: {}\n", "ab".repeat(32));
    let text = format!("{notes}{}{notes}{}", authority.pem(), list(&authority, 2001, 1, &[2]));
    assert_eq!(admitted(&files, &text, &authority).await, [1, 3]);
}
