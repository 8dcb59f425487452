//! An accepted call is answered in full, and a client is told before its connection goes.

use std::net::SocketAddr;
use std::time::Duration;

use divisor_game::proto::ListMovesRequest;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;

use crate::harness::*;
use crate::observability::{handled, scrape};
use crate::raw::{
    self, Http2, PREFACE, framed, h2_frame, h2_head, json_call, read_until, socket_that_said,
    until_closed,
};
use crate::tls::{Files, connector};

/// Solves a board on an open HTTP/1.1 connection. Returns whether it is told to close.
async fn is_told_to_close(socket: &mut TcpStream) -> bool {
    socket.write_all(&json_call("Solve", r#"{"n": 4}"#)).await.unwrap();
    read_until(socket, "}\n").await.contains("connection: close")
}

#[tokio::test]
async fn an_old_http1_connection_waits_for_a_request_to_say_that_it_closes() {
    let server = Server::start("--max-connection-age 1s").await;
    let mut socket = socket_that_said(server.address, b"").await;
    if !is_told_to_close(&mut socket).await {
        server.outlive_a_connection().await;
        // Ages differ by up to a fifth.
        server.outlive_a_connection().await;
        assert!(is_told_to_close(&mut socket).await);
    }
    assert_eq!(until_closed(socket).await, b"");
}

#[tokio::test]
async fn a_response_that_leaves_its_request_unread_says_that_it_closes() {
    let server = Server::start("").await;
    for method in ["Solve", "Absent"] {
        let request = json_call(method, &" ".repeat(700_000));
        let mut socket = socket_that_said(server.address, &request[..600_000]).await;
        assert!(read_until(&mut socket, "\r\n\r\n").await.contains("connection: close"));
    }
}

#[tokio::test]
async fn an_idle_http1_connection_outlasts_the_keepalive_and_a_half_sent_body_does_not() {
    let server = Server::start("--keepalive 500ms").await;
    let mut idle = socket_that_said(server.address, b"").await;
    assert!(!is_told_to_close(&mut idle).await);
    // Some clients end a body with this.
    idle.write_all(b"\r\n").await.unwrap();

    let request = json_call("Solve", r#"{"n": 4}"#);
    let stalled = socket_that_said(server.address, &request[..request.len() - 1]).await;
    let answer = String::from_utf8(until_closed(stalled).await).unwrap();
    assert!(answer.contains(" 504 ") && answer.contains("REQUEST_STALLED"), "{answer}");
    let mut connection = Http2::connect(server.address).await;
    let (response, _unsent) = connection.begin("Solve", &[], vec![0]).await;
    let status = raw::finish(soon(response).await.unwrap()).await.1;
    assert_error(&status, Code::DeadlineExceeded, "REQUEST_STALLED");

    assert!(!is_told_to_close(&mut idle).await);
}

#[cfg(unix)]
#[tokio::test]
async fn a_client_may_still_be_reading_long_after_its_answer_was_written() {
    for is_shutdown in [false, true] {
        let age = if is_shutdown { "off" } else { "200ms" };
        let server =
            Server::start(&format!("--shutdown-grace 1h --max-connection-age {age}")).await;
        let page = ListMovesRequest { n: MOST_MOVES, page_size: 1000, ..Default::default() };
        let call = [
            PREFACE,
            &h2_frame(4, 0, 0, &[]),
            &h2_frame(1, 4, 1, &h2_head("ListMoves")),
            &h2_frame(0, 1, 1, &framed(&page)),
        ];
        let mut socket = socket_that_said(server.address, &call.concat()).await;
        raw::read_frame(&mut socket).await.unwrap();
        if is_shutdown {
            signal(&server.child, nix::sys::signal::Signal::SIGTERM);
        }
        // A slow reader sends a window update now and then, which fails once the socket is closed.
        let mut length = 0;
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_millis(400)).await;
            socket.write_all(&h2_frame(8, 0, 0, &[0, 0, 1, 0])).await.unwrap();
        }
        while let Some((kind, _, _, payload)) = raw::read_frame(&mut socket).await {
            length += payload.len();
            if kind == raw::PING {
                socket.write_all(&h2_frame(kind, 1, 0, &payload)).await.unwrap();
            }
        }
        assert!(length > 30_000);
        drop(socket);
        if is_shutdown {
            Exit::of(server.child).await.success();
        }
    }
}

#[tokio::test]
async fn a_client_that_shuts_its_sending_side_gets_a_quick_answer_and_a_game_at_its_pace() {
    let server = Server::start("").await;
    let start = std::time::Instant::now();
    for (method, request, end) in [
        ("Solve", r#"{"n": 4}"#, "TABLE"),
        ("Solve", r#"{"n": 1e18}"#, "PARITY"),
        ("PlayGame", r#"{"n": 3, "pace": "3s"}"#, "finished"),
    ] {
        let mut socket = socket_that_said(server.address, &json_call(method, request)).await;
        socket.shutdown().await.unwrap();
        let answer = read_until(&mut socket, end).await;
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    }
    assert!(start.elapsed() >= Duration::from_secs(3), "a move was hurried");
}

#[tokio::test]
async fn a_client_that_shuts_its_sending_side_before_a_slow_answer_has_left() {
    async fn leave(
        mut socket: impl AsyncRead + AsyncWrite + Unpin,
        behind: &[u8],
        metrics: SocketAddr,
    ) {
        let batch = format!(r#"{{"numbers": {:?}}}"#, slow_batch().numbers);
        socket.write_all(&json_call("BatchSolve", &batch)).await.unwrap();
        if !behind.is_empty() {
            // Bytes that came with the batch could fill the TCP window, and so hold back the FIN.
            socket.flush().await.unwrap();
            let is_admitted = async || scrape(metrics).await["divisor_game_heavy_calls"] == 1.0;
            eventually(async || is_admitted().await.then_some(())).await;
            socket.write_all(behind).await.unwrap();
        }
        socket.shutdown().await.unwrap();
        assert_eq!(until_closed(socket).await.len(), 0, "the batch was answered");
    }
    let (files, flags) = (Files::new(), "--metrics-listen 127.0.0.1:0");
    let (mut plain, mut secure) = (Server::start(flags).await, files.serve(flags).await);
    let metrics_ports = [plain.metrics_address().await, secure.metrics_address().await];
    // hyper does not read a second request while it answers the first.
    for behind in [Vec::new(), json_call("Solve", r#"{"n": 4}"#)] {
        leave(socket_that_said(plain.address, b"").await, &behind, metrics_ports[0]).await;
        let socket = socket_that_said(secure.address, b"").await;
        let socket = connector(&files).connect(secure.address.ip().into(), socket).await.unwrap();
        leave(socket, &behind, metrics_ports[1]).await;
    }
    for address in metrics_ports {
        let metrics = scrape(address).await;
        assert_eq!(metrics[&handled("Canceled", "BatchSolve")], 2.0);
        assert_eq!(metrics["divisor_game_heavy_calls"], 0.0);
    }
}

#[tokio::test]
async fn a_client_that_sends_its_next_request_during_a_slow_answer_has_not_left() {
    let server = Server::start("").await;
    let batch = format!(r#"{{"numbers": {:?}}}"#, &slow_batch().numbers[..1000]);
    let next = format!(r#"{{"n": 4}}{}"#, " ".repeat(30_000));
    let calls = [json_call("BatchSolve", &batch), json_call("Solve", &next)].concat();
    let mut socket = socket_that_said(server.address, &calls).await;
    assert_eq!(read_until(&mut socket, "TABLE").await.matches("HTTP/1.1 200").count(), 2);
}

#[tokio::test]
async fn an_http1_client_that_leaves_a_game_gives_its_slot_back_at_the_next_move() {
    for requests in [1, 2] {
        let server = Server::start("--max-streams 1").await;
        let calls = json_call("PlayGame", r#"{"n": 1e18, "pace": "1s"}"#).repeat(requests);
        let mut socket = socket_that_said(server.address, &calls).await;
        read_until(&mut socket, "\"take\"").await;
        // With nothing left unread, the close is an orderly one and not a reset.
        read_until(&mut socket, "}}\n\r\n").await;
        drop(socket);
        server.assert_free_slots(1).await;
    }
}

#[tokio::test]
async fn a_full_budget_refuses_a_new_call_and_lets_its_connections_game_go_on() {
    let server = Server::start("--max-memory 16MiB --keepalive 1h").await;
    let mut connection = Http2::connect(server.address).await;
    let request = framed(&game_of(20_000, divisor_game::proto::Strategy::TakeOne));
    let game = connection.open("PlayGame", &[], request).await;
    let mut crowd = Vec::new();
    for _ in 0..400 {
        crowd.push(socket_that_said(server.address, b"").await);
    }
    until_closed(crowd.pop().unwrap()).await;

    let token = [("authorization", &*"x".repeat(60_000))];
    let refusal = connection.call("PlayGame", &token, framed(&idle_game())).await;
    assert_error(&refusal, Code::ResourceExhausted, "TOO_MUCH_MEMORY");
    assert_eq!(raw::finish(game).await.1.code(), Code::Ok);
}
