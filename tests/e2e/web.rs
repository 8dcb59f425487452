//! gRPC-Web and CORS.

use divisor_game::proto::PlayGameResponse;
use prost::Message;
use tokio::io::AsyncReadExt;

use crate::harness::*;
use crate::raw::{framed, http1, socket_that_said};

const GRPC_WEB: &str = "content-type: application/grpc-web+proto";

#[tokio::test]
async fn a_game_streams_over_http1_with_its_status_in_the_body() {
    let server = Server::start("").await;
    let call = format!("POST /{SERVICE}/PlayGame");
    let (head, body) = http1(server.address, &call, &[GRPC_WEB], &framed(&game(10))).await;
    assert!(head.contains("x-accel-buffering: no"), "nginx would hold it back");
    let events = play(&mut server.client().await, game(10)).await.into_iter();
    let messages: Vec<_> =
        events.flat_map(|event| framed(&PlayGameResponse { event: Some(event) })).collect();
    let trailers = body.strip_prefix(&messages[..]).unwrap();
    assert_eq!((trailers[0], &trailers[5..]), (0x80, &b"grpc-status:0\r\n"[..]));
}

#[tokio::test]
async fn a_game_arrives_as_it_is_played_and_ends_when_the_page_leaves() {
    let server = Server::start("--max-streams 1").await;
    let body = framed(&idle_game());
    let head = format!(
        "POST /{SERVICE}/PlayGame HTTP/1.1\r\n{GRPC_WEB}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut socket = socket_that_said(server.address, &[head.as_bytes(), &body].concat()).await;
    let (mut seen, n) = (Vec::new(), solve(i64::MAX).encode_to_vec());
    while !seen.ends_with(&n) {
        seen.push(soon(socket.read_u8()).await.unwrap());
    }
    server.assert_free_slots(0).await;
    drop(socket);
    server.assert_free_slots(1).await;
}

#[tokio::test]
async fn only_allowed_origins_may_call_and_read_the_status() {
    let server = Server::start(
        "--allow-origin HTTPS://Game.example:443/ --allow-origin http://localhost:5173",
    )
    .await;
    let [preflight, call] = ["OPTIONS", "POST"].map(|method| format!("{method} /{SERVICE}/Solve"));
    for (origin, allowed) in [
        ("https://game.example", true),
        ("http://localhost:5173", true),
        ("http://localhost:5174", false),
    ] {
        let header = format!("origin: {origin}");
        let asking = [
            &*header,
            "access-control-request-method: POST",
            "access-control-request-headers: x-grpc-web",
        ];
        let (asked, _) = http1(server.address, &preflight, &asking, b"").await;
        let (answered, _) =
            http1(server.address, &call, &[&header, GRPC_WEB], &framed(&solve(0))).await;
        for head in [&asked, &answered] {
            let granted =
                head.lines().find_map(|line| line.strip_prefix("access-control-allow-origin: "));
            assert_eq!(granted, allowed.then_some(origin));
        }
        assert!(asked.contains("access-control-allow-headers: x-grpc-web"));
        assert!(
            answered.contains("expose-headers: grpc-status,grpc-message,grpc-status-details-bin")
        );
        assert!(answered.contains("grpc-status: 3\r\n"));
    }
}
