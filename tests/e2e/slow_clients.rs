//! A client that is far away, slow or still sending is not taken for one that has gone. The pauses
//! here are what is being tested.

use std::time::Duration;

use divisor_game::proto::ListMovesRequest;
#[cfg(unix)]
use nix::sys::signal::Signal;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};
use tonic::Code;

use crate::harness::*;
use crate::raw::{
    self, DATA, GOAWAY, Http2, PING, frame, framed, h2_call, h2_frame, h2_start, json_call,
    read_frame, read_until, socket_that_said,
};

const HEADERS: u8 = 1;
const END_STREAM: u8 = 1;

#[tokio::test]
async fn a_call_that_crosses_goaway_is_answered_however_long_the_way() {
    let server = Server::start("--max-connection-age 200ms").await;
    let mut socket = socket_that_said(server.address, &h2_start()).await;
    while read_frame(&mut socket).await.unwrap().0 != GOAWAY {}
    let (kind, _, _, ping) = read_frame(&mut socket).await.unwrap();
    assert_eq!(kind, PING);

    sleep(Duration::from_secs(1)).await;
    let late = [h2_call(1, "Solve", &solve(4)), h2_frame(PING, 1, 0, &ping)].concat();
    socket.write_all(&late).await.unwrap();
    let mut kinds = Vec::new();
    while let Some((kind, ..)) = read_frame(&mut socket).await {
        kinds.push(kind);
    }
    assert!(kinds.contains(&DATA), "{kinds:?}");
}

#[tokio::test]
async fn a_reader_whose_ping_waits_behind_its_answers_gets_them_whole() {
    let server = Server::start("--keepalive 500ms").await;
    let page = ListMovesRequest { n: 963_761_198_400, page_size: 10_000, ..Default::default() };
    let calls = [1, 3, 5, 7].map(|stream| h2_call(stream, "ListMoves", &page)).concat();
    let mut socket = socket_that_said(server.address, &[h2_start(), calls].concat()).await;
    let mut ended = 0;
    while ended < 4 {
        let (kind, flags, _, payload) = read_frame(&mut socket).await.expect("it was cut off");
        match kind {
            // 250 KB a second, of a megabyte.
            DATA => sleep(Duration::from_micros(4 * payload.len() as u64)).await,
            HEADERS => ended += flags & END_STREAM,
            PING => socket.write_all(&h2_frame(PING, 1, 0, &payload)).await.unwrap(),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_reader_that_rests_on_a_full_socket_gets_its_answer_whole() {
    let server = Server::start("--keepalive 500ms").await;
    let page = ListMovesRequest { n: MOST_MOVES, page_size: 10_000, ..Default::default() };
    let calls = [1, 3, 5, 7].map(|stream| h2_call(stream, "ListMoves", &page)).concat();
    let mut http2 = socket_that_said(server.address, &[h2_start(), calls].concat()).await;
    let page = json_call("ListMoves", &format!(r#"{{"n": {MOST_MOVES}, "pageSize": 10000}}"#));
    let mut http1 = tokio::io::BufReader::new(socket_that_said(server.address, &page).await);
    // It must not fall silent while the answers are computed.
    while read_frame(&mut http2).await.unwrap().0 != DATA {
        http2.write_all(&h2_frame(PING, 0, 0, &[0; 8])).await.unwrap();
        sleep(Duration::from_millis(20)).await;
    }
    sleep(Duration::from_secs(5)).await;

    read_until(&mut http1, "161279}\n").await;
    let mut ended = 0;
    while ended < 4 {
        let (kind, flags, ..) = read_frame(&mut http2).await.expect("it was cut off");
        ended += u8::from(kind == HEADERS && flags & END_STREAM != 0);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn clients_are_not_blamed_for_a_time_in_which_the_server_stood_still() {
    let server = Server::start("--keepalive 500ms").await;
    let request = framed(&solve(4));
    let mut idle = Http2::connect(server.address).await;
    // The last that this client sends is its answer to a ping.
    sleep(Duration::from_millis(750)).await;
    let mut connection = Http2::connect(server.address).await;
    let (response, mut upload) = connection.begin("Solve", &[], request[..3].to_vec()).await;
    let json = json_call("Solve", r#"{"n": 4}"#);
    let (begun, rest) = json.split_at(json.len() - 2);
    let mut http1 = socket_that_said(server.address, begun).await;
    connection.call("Solve", &[], request.clone()).await;

    signal(&server.child, Signal::SIGSTOP);
    sleep(Duration::from_millis(100)).await;
    upload.send_data(request[3..].to_vec().into(), true).unwrap();
    http1.write_all(rest).await.unwrap();
    sleep(Duration::from_secs(2)).await;
    signal(&server.child, Signal::SIGCONT);

    assert_eq!(raw::finish(soon(response).await.unwrap()).await.1.code(), Code::Ok);
    assert!(read_until(&mut http1, "}\n").await.contains("PLAYER_ALICE"));
    assert_eq!(idle.call("Solve", &[], request).await.code(), Code::Ok);
}

#[cfg(unix)]
#[tokio::test]
async fn an_idle_http1_client_does_not_hold_up_a_shutdown_whatever_it_has_read() {
    let server = Server::start("--shutdown-grace 1h").await;
    let page = json_call("ListMoves", &format!(r#"{{"n": {MOST_MOVES}, "pageSize": 10000}}"#));
    let mut idle = tokio::io::BufReader::new(socket_that_said(server.address, &page).await);
    read_until(&mut idle, "}\n").await;
    assert!(!server.stop(Signal::SIGTERM).await.stderr.contains("WARN"));
}

#[tokio::test]
async fn a_refusal_waits_for_the_rest_of_its_request() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let large = frame(false, &[0; 600_000]);
    for method in ["BatchSolve", "Absent"] {
        let (mut response, mut upload) = connection.begin(method, &[], large[..9].to_vec()).await;
        assert!(timeout(Duration::from_millis(100), &mut response).await.is_err(), "{method}");
        upload.send_data(large[9..].to_vec().into(), true).unwrap();
        assert_ne!(raw::finish(soon(response).await.unwrap()).await.1.code(), Code::Ok);
    }

    // On HTTP/1.1, the connection then goes on.
    let refused = [json_call("Absent", &" ".repeat(600_000)), json_call("Solve", r#"{"n": 4}"#)];
    let mut socket = socket_that_said(server.address, &refused.concat()).await;
    assert!(read_until(&mut socket, "PLAYER_ALICE").await.starts_with("HTTP/1.1 404"));
}

#[tokio::test]
async fn a_refusal_does_not_wait_for_a_stream_of_requests_that_never_ends() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let (mut response, mut requests) = connection.begin("Absent", &[], frame(false, b"")).await;
    let response = eventually(async || {
        let _ = requests.send_data(frame(false, b"").into(), false);
        timeout(Duration::from_millis(200), &mut response).await.ok()
    });
    let status = tonic::Status::from_header_map(response.await.unwrap().headers());
    assert_eq!(status.unwrap().code(), Code::Unimplemented);
}
