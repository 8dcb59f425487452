//! What holds for every service on the port.

use std::time::Duration;

#[cfg(unix)]
use nix::sys::signal::Signal;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::harness::*;
use crate::raw::{self, GZIP, Http2, frame, framed, gzipped, http1, socket_that_said};

const CHECK: &str = "/grpc.health.v1.Health/Check";
const WATCH: &str = "/grpc.health.v1.Health/Watch";
const REFLECT: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
const REFLECT_ALPHA: &str = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

#[tokio::test]
async fn the_deadline_starts_at_the_headers_of_any_call() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let brief = [("grpc-timeout", "50m")];
    for method in ["Solve", "PlayGame", CHECK, REFLECT] {
        let (response, _unsent) = connection.begin(method, &brief, vec![]).await;
        let status = raw::finish(soon(response).await.unwrap()).await.1;
        assert_error(&status, Code::DeadlineExceeded, "DEADLINE_PASSED");
        assert!(!status.message().contains("resume"), "{status:?}");
    }
    for (method, body, resumable) in
        [(WATCH, frame(false, b""), false), ("PlayGame", framed(&idle_game()), true)]
    {
        let status = connection.call(method, &[("grpc-timeout", "1S")], body).await;
        assert_error(&status, Code::DeadlineExceeded, "DEADLINE_PASSED");
        assert_eq!(status.message().contains("resume"), resumable);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_request_that_never_ends_is_told_of_the_shutdown() {
    let server = Server::start("--shutdown-grace 100ms").await;
    let mut connection = Http2::connect(server.address).await;
    let (response, _unsent) = connection.begin("Solve", &[], vec![]).await;
    connection.call("Solve", &[], framed(&solve(4))).await;
    let (exit, response) = tokio::join!(server.stop(Signal::SIGTERM), soon(response));
    exit.success();
    assert_error(&raw::finish(response.unwrap()).await.1, Code::Unavailable, "SHUTTING_DOWN");
}

#[tokio::test]
async fn a_client_that_keeps_talking_cannot_keep_a_closing_connection() {
    let server = Server::start("--max-connections 1").await;
    let mut socket = socket_that_said(server.address, b"GET /x HTTP/1.0\r\n\r\n").await;
    soon(async {
        while socket.write_all(b".").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
    eventually(async || server.client().await.solve(solve(4)).await.ok()).await;
}

#[tokio::test]
async fn every_service_takes_gzip_and_says_so() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let (list_services, four) = (b"\x3a\x00", solve(4).encode_to_vec());
    for (method, message) in [
        ("Solve", &four[..]),
        (CHECK, b""),
        (REFLECT, list_services),
        (REFLECT_ALPHA, list_services),
    ] {
        let response = connection.open(method, GZIP, gzipped(message)).await;
        assert_eq!(response.headers()["grpc-accept-encoding"], "gzip");
        let (bytes, status) = raw::finish(response).await;
        assert!(status.code() == Code::Ok && !bytes.is_empty(), "{method}: {status:?}");
    }
}

#[tokio::test]
async fn an_oversized_request_names_its_limit_before_it_has_arrived() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let large = vec![0; 600_000];
    for method in ["Solve", "PlayGame", CHECK] {
        let (declared, _unsent) =
            connection.begin(method, &[], frame(false, &large)[..5].into()).await;
        let declared = Status::from_header_map(soon(declared).await.unwrap().headers()).unwrap();
        let unpacked = connection.call(method, GZIP, gzipped(&large)).await;
        for (status, code) in [(declared, Code::OutOfRange), (unpacked, Code::ResourceExhausted)] {
            assert_error(&status, code, "REQUEST_TOO_LARGE");
            assert_limit(&status, 512 << 10);
        }
    }
}

#[tokio::test]
async fn headers_may_have_64_kibibytes() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let web = "content-type: application/grpc-web";
    // HTTP/1.1 checks between two reads, so it may let a little more pass.
    for (size, size_in_http1, code) in [(60_000, 60_000, 200), (70_000, 140_000, 431)] {
        let token = [("authorization", &*"x".repeat(size))];
        assert_eq!(connection.open("Solve", &token, framed(&solve(4))).await.status(), code);
        let headers = [web, &format!("authorization: {}", "x".repeat(size_in_http1))];
        let call = format!("POST /{SERVICE}/Solve");
        let (head, _) = http1(server.address, &call, &headers, &framed(&solve(4))).await;
        assert!(head.contains(&format!(" {code} ")), "{head}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn what_is_not_grpc_gets_one_line_and_runs_nothing() {
    let server = Server::spawn(program(BINARY).env("RUST_LOG", "divisor_game=debug")).await;
    let mut connection = Http2::connect(server.address).await;
    let solve_path = format!("/{SERVICE}/Solve");
    for (method, path, kind, code) in [
        ("GET", "/anything", "text/plain", 404),
        ("POST", "/any/thing", "text/plain", 404),
        ("GET", "/../Cargo.toml", "text/plain", 404),
        ("POST", "/", "text/plain", 405),
        ("GET", &solve_path, "application/grpc", 405),
        ("PUT", &solve_path, "application/grpc-web", 405),
        ("POST", &solve_path, "text/plain", 415),
        ("POST", &solve_path, "application/grpcx", 415),
        ("POST", &solve_path, "application/grpc+thrift", 415),
    ] {
        let body = framed(&solve(4));
        assert_eq!(connection.send(method, path, kind, body.clone()).await.status(), code);
        let (request, kind) = (format!("{method} {path}"), format!("content-type: {kind}"));
        let (head, text) = http1(server.address, &request, &[&kind], &body).await;
        assert!(head.contains(&format!(" {code} ")), "{request}: {head}");
        assert_eq!(String::from_utf8(text).unwrap().lines().count(), 1);
    }
    let log = server.stop(Signal::SIGTERM).await.stderr;
    assert_eq!(log.matches(" code=").count(), 0, "{log}");
}

#[tokio::test]
async fn grpc_over_http1_is_told_why_in_its_own_status() {
    let server = Server::start("").await;
    for path in [&format!("/{SERVICE}/Solve"), CHECK, REFLECT, "/no.Such/Method"] {
        let (call, kind) = (format!("POST {path}"), "content-type: application/grpc");
        let (head, body) = http1(server.address, &call, &[kind], &framed(&solve(4))).await;
        let phrases =
            [" 200 ", kind, "grpc-status: 13", "grpc-message: grpc%20needs%20http/2", "h2c://"];
        assert!(phrases.iter().all(|phrase| head.contains(phrase)) && body.is_empty(), "{head}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_health_check_that_ends_with_a_reset_is_no_failure_in_the_log() {
    let server = Server::spawn(program(BINARY).env("RUST_LOG", "divisor_game=debug")).await;
    for request in [raw::h2_start(), b"GET /healthz HTTP/1.1\r\n\r\n".to_vec()] {
        let socket = socket_that_said(server.address, &request).await;
        // Closing a socket with unread bytes sends a reset.
        soon(socket.peek(&mut [0])).await.unwrap();
    }
    raw::until_closed(socket_that_said(server.address, b"no HTTP\r\n\r\n").await).await;
    let log = server.stop(Signal::SIGTERM).await.stderr;
    assert_eq!(log.matches("a connection failed").count(), 1, "{log}");
}

#[tokio::test]
async fn grpc_may_carry_json() {
    let server = Server::start("").await;
    let (path, request) = (format!("/{SERVICE}/Solve"), frame(false, br#"{"n": 4}"#));
    let mut connection = Http2::connect(server.address).await;
    let response = connection.send("POST", &path, "application/grpc+json", request).await;
    assert_eq!(response.headers()["content-type"], "application/grpc+json");
    let (bytes, status) = raw::finish(response).await;
    let answer: serde_json::Value = serde_json::from_slice(&bytes[5..]).unwrap();
    assert_eq!((status.code(), &answer["winner"]), (Code::Ok, &"PLAYER_ALICE".into()));
    assert_eq!(bytes, frame(false, &bytes[5..]));
}

#[tokio::test]
async fn a_watch_of_an_unknown_service_says_so_and_stays_open() {
    let server = Server::start("").await;
    let mut health = HealthClient::new(server.channel().await);
    let request = HealthCheckRequest { service: "no.Such".into() };
    assert_eq!(health.check(request.clone()).await.unwrap_err().code(), Code::NotFound);
    let mut watch = health.watch(with_deadline(1000, request)).await.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::ServiceUnknown);
    assert_eq!(watch.message().await.unwrap_err().code(), Code::DeadlineExceeded);
}
