//! Slots, connections, deadlines and dead peers.

use std::time::Duration;

use divisor_game::proto::PlayGameRequest;
#[cfg(unix)]
use nix::sys::signal::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;

use crate::harness::*;
use crate::raw::{self, Http2, PREFACE, framed, h2_frame, h2_head, socket_that_said, until_closed};

#[tokio::test]
async fn a_slot_comes_back_however_its_game_ends() {
    let server = Server::start("--max-streams 2").await;
    let mut client = server.client().await;
    server.assert_free_slots(2).await;

    let finished = eventually(async || client.play_game(game(10)).await.ok()).await.into_inner();
    rest(finished).await;
    drop(eventually(async || client.play_game(endless_game()).await.ok()).await);
    server.assert_free_slots(2).await;
}

#[tokio::test]
async fn a_full_server_still_solves_and_checks_requests() {
    let server = Server::start("--max-streams 1").await;
    let mut client = server.client().await;
    let _held = client.play_game(idle_game()).await.unwrap();
    server.assert_free_slots(0).await;
    client.solve(solve(4)).await.unwrap();
    assert_invalid(&client.play_game(game(0)).await.unwrap_err(), "n", "missing");
}

#[tokio::test]
async fn a_deadline_ends_a_game_that_runs_or_waits() {
    let server = Server::start("").await;
    for game in [endless_game(), idle_game()] {
        let mut connection = Http2::connect(server.address).await;
        let end = connection.call("PlayGame", &[("grpc-timeout", "300m")], framed(&game)).await;
        assert_error(&end, Code::DeadlineExceeded, "DEADLINE_PASSED");
    }
}

#[tokio::test]
async fn a_deadline_frees_the_slot_of_an_unread_game() {
    let server = Server::start("--max-streams 1").await;
    let mut connection = Http2::connect(server.address).await;
    let unread =
        connection.open("PlayGame", &[("grpc-timeout", "300m")], framed(&endless_game())).await;
    server.assert_free_slots(1).await;
    assert_error(&raw::finish(unread).await.1, Code::DeadlineExceeded, "DEADLINE_PASSED");

    // Its small chunks fill the queue, so that even the status has to wait.
    let server = Server::start("--max-streams 1").await;
    let mut connection = Http2::with_window(server.address, 0).await;
    let slow = framed(&paced(1, endless_game()));
    let _unread = connection.open("PlayGame", &[("grpc-timeout", "300m")], slow).await;
    server.assert_free_slots(1).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_batch_stops_searching_when_its_deadline_passes_or_its_caller_leaves() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let batch = || framed(&slow_batch());
    let end = connection.call("BatchSolve", &[("grpc-timeout", "200m")], batch()).await;
    assert_error(&end, Code::DeadlineExceeded, "DEADLINE_PASSED");
    assert!(server.busy_ticks().await < 10);

    let (_answer, mut call) = connection.start("BatchSolve", &[], batch()).await;
    eventually(async || (server.busy_ticks().await >= 10).then_some(())).await;
    call.send_reset(h2::Reason::CANCEL);
    assert!(server.busy_ticks().await < 10);
}

#[tokio::test]
async fn an_http1_caller_ends_a_batch_with_a_deadline() {
    let server = Server::start("").await;
    let batch = format!(r#"{{"numbers": {:?}}}"#, slow_batch().numbers);
    let headers = ["content-type: application/json", "connect-timeout-ms: 200"];
    let call = format!("POST /{SERVICE}/BatchSolve");
    assert!(
        raw::http1(server.address, &call, &headers, batch.as_bytes()).await.0.contains(" 504 ")
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_client_that_freezes_or_dies_gives_everything_back() {
    for (how, pace) in [(Signal::SIGSTOP, "0s"), (Signal::SIGSTOP, "60s"), (Signal::SIGKILL, "60s")]
    {
        let server = Server::start("--max-streams 1 --max-connections 1 --keepalive 500ms").await;
        let game = format!("replay 1e18 --alice take-one --bob take-one --pace {pace}");
        let mut client = launch(&format!("{game} --server {}", server.address));
        soon(client.stdout.as_mut().unwrap().read_u8()).await.unwrap();
        signal(&client, how);
        eventually(async || server.client().await.play_game(idle_game()).await.ok()).await;
    }
}

#[tokio::test]
async fn a_socket_that_falls_silent_is_closed() {
    let server = Server::start("--keepalive 100ms").await;
    for said in [&b""[..], &PREFACE[..20], PREFACE, b"POST / HTTP/1.1\r\n"] {
        let closed = until_closed(socket_that_said(server.address, said).await);
        // hyper's own timeouts, which would close it too, are 20 s and more.
        tokio::time::timeout(Duration::from_secs(15), closed).await.unwrap();
    }
}

#[tokio::test]
async fn an_http2_peer_that_is_dropped_for_silence_counts_no_longer() {
    let mut server = Server::start("--keepalive 100ms --metrics-listen 127.0.0.1:0").await;
    let metrics = server.metrics_address().await;
    let call = [raw::h2_start(), raw::h2_call(1, "Solve", &solve(4))].concat();
    let mut frozen = socket_that_said(server.address, &call).await;
    until_closed(&mut frozen).await;
    let open =
        async || crate::observability::scrape(metrics).await["divisor_game_open_connections"];
    eventually(async || (open().await == 0.0).then_some(())).await;
}

#[tokio::test]
async fn a_quiet_client_that_answers_pings_stays() {
    let server = Server::start("--keepalive 500ms").await;
    assert_eq!(play(&mut server.client().await, paced(1600, game(3))).await.len(), 4);
}

#[tokio::test]
async fn one_connection_too_many_is_closed_at_once() {
    let server = Server::start("--max-connections 2 --keepalive 1h").await;
    let mut client = server.client().await;
    let second = TcpStream::connect(server.address).await.unwrap();
    assert_eq!(until_closed(socket_that_said(server.address, b"").await).await, b"");
    client.solve(solve(4)).await.unwrap();
    drop(second);
    eventually(async || server.client().await.solve(solve(4)).await.ok()).await;
}

#[tokio::test]
async fn one_connection_may_have_256_calls_or_as_many_as_its_flag_says() {
    for (flags, limit) in [("", 256), ("--max-calls-per-connection 10", 10)] {
        let server = Server::start(flags).await;
        let mut socket = call_burst(&server, limit + 1, false).await;
        // RST_STREAM with REFUSED_STREAM
        assert_eq!(next_frame_of_kind(&mut socket, 3).await, (2 * limit + 1, vec![0, 0, 0, 7]));
    }
}

#[tokio::test]
async fn with_its_flag_one_channel_holds_every_game_and_still_solves() {
    let server = Server::start("--max-calls-per-connection 4352").await;
    let (mut client, mut games) = (server.client().await, Vec::new());
    for _ in 0..4096 {
        games.push(soon(client.play_game(idle_game())).await.unwrap());
    }
    let refusal = soon(client.play_game(idle_game())).await.unwrap_err();
    assert_error(&refusal, Code::ResourceExhausted, "TOO_MANY_STREAMS");
    soon(client.solve(solve(4))).await.unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn the_log_names_the_flag_when_games_fill_a_connection() {
    for (games, warnings) in [(255, 0), (256, 1)] {
        let server = Server::start("--shutdown-grace 0s").await;
        let (mut client, mut open) = (server.client().await, Vec::new());
        // Games that have ended, and those of another connection, do not count.
        play(&mut client, paced(1, game(10))).await;
        open.push(server.client().await.play_game(idle_game()).await.unwrap());
        for _ in 0..games {
            open.push(client.play_game(idle_game()).await.unwrap());
        }
        drop((client, open));
        let log = server.stop(Signal::SIGTERM).await.stderr;
        assert_eq!(log.matches("--max-calls-per-connection").count(), warnings, "{log}");
    }
}

#[tokio::test]
async fn ten_thousand_cancelled_calls_harm_no_other() {
    let server = Server::start("--max-streams 300").await;
    let mut connection = Http2::connect(server.address).await;
    let request = PlayGameRequest { max_moves: 20_000, ..endless_game() };
    let game = connection.open("PlayGame", &[], framed(&request)).await;
    for _ in 0..50 {
        let mut calls = Vec::new();
        for _ in 0..200 {
            calls.push(connection.start("PlayGame", &[], framed(&idle_game())).await);
        }
        tokio::task::yield_now().await;
        calls.into_iter().for_each(|(_, mut call)| call.send_reset(h2::Reason::CANCEL));
    }
    assert_eq!(raw::finish(game).await.1.code(), Code::Ok);

    // The same in one write, so that they pile up unaccepted. How high depends on timing,
    // hence the repeats. The ping is answered only if the connection has survived.
    for _ in 0..5 {
        let mut socket = call_burst(&server, 10_000, true).await;
        socket.write_all(&h2_frame(6, 0, 0, b"survivor")).await.unwrap();
        assert_eq!(next_frame_of_kind(&mut socket, 6).await, (0, b"survivor".to_vec()));
    }

    let mut others = [server.client().await, server.client().await];
    let mut held = Vec::new();
    for index in 0..299 {
        held.push(eventually(async || others[index % 2].play_game(idle_game()).await.ok()).await);
    }
    server.assert_free_slots(1).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn out_of_file_descriptors_it_neither_spins_nor_stops() {
    // Each worker takes a few descriptors of its own.
    let limit = 48 + 4 * std::thread::available_parallelism().unwrap().get();
    let script = format!("ulimit -n {limit}; exec \"$0\"");
    let mut server = Server::spawn(program("/bin/sh").args(["-c", &script, BINARY])).await;
    let mut client = server.client().await;
    let mut crowd = Vec::new();
    for _ in 0..2 * limit {
        crowd.push(TcpStream::connect(server.address).await.unwrap());
    }
    server.log_line("Too many open files").await;

    assert!(server.busy_ticks().await < 5);

    client.solve(solve(4)).await.unwrap();
    drop(crowd);
    soon(server.client().await.solve(solve(4))).await.unwrap();
    assert!(!server.stop(Signal::SIGTERM).await.stderr.contains("Too many"), "logged again");
}

/// Opens `count` games in one write, heedless of the server's settings.
async fn call_burst(server: &Server, count: u32, cancel: bool) -> TcpStream {
    let head = h2_head("PlayGame");
    let mut bytes = [PREFACE, &h2_frame(4, 0, 0, &[])].concat();
    for stream in (1..2 * count).step_by(2) {
        bytes.extend(h2_frame(1, 4, stream, &head));
        bytes.extend(h2_frame(0, (!cancel).into(), stream, &framed(&idle_game())));
        if cancel {
            bytes.extend(h2_frame(3, 0, stream, &[0, 0, 0, 8]));
        }
    }
    socket_that_said(server.address, &bytes).await
}

/// The stream and payload of the next frame of this kind. A GOAWAY fails the test.
async fn next_frame_of_kind(socket: &mut TcpStream, kind: u8) -> (u32, Vec<u8>) {
    loop {
        let (found, _, stream, payload) = raw::read_frame(socket).await.unwrap();
        assert_ne!(found, 7, "GOAWAY: {}", payload.escape_ascii());
        if found == kind {
            return (stream, payload);
        }
    }
}

#[tokio::test]
async fn an_old_connection_is_sent_away_and_its_game_finishes() {
    let server =
        Server::start("--max-connection-age 200ms --shutdown-grace 0s --keepalive 1h").await;
    let game = HeldGame::open(&server).await;
    server.outlive_a_connection().await;
    game.assert_finishes().await;
}
