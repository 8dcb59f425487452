use std::time::{Duration, Instant};

use divisor_game::Settings;
use divisor_game::proto::{ListMovesRequest, ListMovesResponse, PlayGameRequest};
use nix::sys::signal::Signal;
use prost::Message;
use tokio::net::TcpStream;
use tonic::{Code, Streaming};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::harness::*;
use crate::raw::{self, Http2, framed, socket_that_said};

async fn health_watch(server: &Server) -> Streaming<HealthCheckResponse> {
    let mut client = HealthClient::new(server.channel().await);
    let mut watch =
        client.watch(HealthCheckRequest { service: SERVICE.into() }).await.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    watch
}

#[tokio::test]
async fn a_short_game_finishes_and_no_connection_is_taken() {
    let server = Server::start("--shutdown-grace 1h").await;
    let game = HeldGame::open(&server).await;
    signal(&server.child, Signal::SIGTERM);
    eventually(async || TcpStream::connect(server.address).await.err()).await;
    game.assert_finishes().await;
    Exit::of(server.child).await.success();
}

#[tokio::test]
async fn after_the_grace_period_games_end_and_can_be_resumed() {
    let server = Server::start("--shutdown-grace 500ms").await;
    let mut client = server.client().await;
    let read = client.play_game(endless_game()).await.unwrap().into_inner();
    let waiting = server.client().await.play_game(idle_game()).await.unwrap().into_inner();
    let mut connection = Http2::connect(server.address).await;
    let _unread = connection.open("PlayGame", &[], framed(&endless_game())).await;
    let _others = (health_watch(&server).await, socket_that_said(server.address, b"").await);

    let start = Instant::now();
    let exit = async { (server.stop(Signal::SIGTERM).await, start.elapsed()) };
    let ((exit, took), (last, read), (_, waiting)) =
        tokio::join!(exit, until_error(read), until_error(waiting));
    assert!(exit.stderr.contains("grace_seconds=0.5") && took >= Duration::from_millis(500));
    exit.success();
    assert_error(&read, Code::Unavailable, "SHUTTING_DOWN");
    assert_error(&waiting, Code::Unavailable, "SHUTTING_DOWN");

    let replica = Server::start("").await;
    let resume = PlayGameRequest { resume_after: last, max_moves: 1, ..endless_game() };
    let next = moves(&play(&mut replica.client().await, resume).await)[0];
    assert_eq!((next.number, next.before), (last.unwrap().number + 1, last.unwrap().after));
}

#[tokio::test]
async fn watches_reflection_and_silent_sockets_do_not_hold_it_up() {
    use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;

    let server = Server::start("--shutdown-grace 1h --keepalive 1h").await;
    let _silent = socket_that_said(server.address, b"").await;
    let mut reflection = ServerReflectionClient::new(server.channel().await);
    let _asking = reflection.server_reflection_info(futures_util::stream::pending()).await.unwrap();
    let mut watch = health_watch(&server).await;
    server.stop(Signal::SIGTERM).await.success();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
}

#[tokio::test]
async fn every_watch_hears_of_the_shutdown_before_it_ends() {
    for _ in 0..10 {
        let server = Server::start("--threads 4").await;
        let mut watches = Vec::new();
        for _ in 0..50 {
            watches.push(health_watch(&server).await);
        }
        signal(&server.child, Signal::SIGTERM);
        for mut watch in watches {
            let last = soon(watch.message()).await.unwrap().unwrap();
            assert_eq!(last.status(), ServingStatus::NotServing);
            assert_error(&watch.message().await.unwrap_err(), Code::Unavailable, "SHUTTING_DOWN");
        }
    }
}

#[tokio::test]
async fn a_watch_ends_with_its_aged_connection_and_claims_no_change() {
    let server = Server::start("--max-connection-age 1s").await;
    let end = soon(health_watch(&server).await.message()).await.unwrap_err();
    assert_error(&end, Code::Unavailable, "SHUTTING_DOWN");
}

#[tokio::test]
async fn a_slow_reader_gets_its_whole_answer() {
    let mut server = Server::start("--shutdown-grace 1h").await;
    let mut connection = Http2::connect(server.address).await;
    let request = ListMovesRequest { n: MOST_MOVES, page_size: 10_000, ..Default::default() };
    let response = connection.open("ListMoves", &[], framed(&request)).await;
    let idle = socket_that_said(server.address, b"").await;
    signal(&server.child, Signal::SIGTERM);
    server.log_line("shutting down").await;
    // By now a connection without calls has been given up.
    raw::until_closed(idle).await;

    let (bytes, status) = raw::finish(response).await;
    assert_eq!(status.code(), Code::Ok);
    assert_eq!(ListMovesResponse::decode(&bytes[5..]).unwrap().moves.len(), 10_000);
    Exit::of(server.child).await.success();
}

#[tokio::test]
async fn a_call_that_is_still_in_the_accept_queue_is_answered() {
    // In this process, so that the shutdown surely comes before the first `accept`.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut connection = Http2::connect(listener.local_addr().unwrap()).await;
    let server = divisor_game::Server::new(listener, Settings::default().with_table_limit(9));
    let (response, _) = connection.start("Solve", &[], framed(&solve(4))).await;
    tokio::task::yield_now().await;
    let answer = async { raw::finish(soon(response).await.unwrap()).await.1 };
    let (served, status) = tokio::join!(server.unwrap().run(async {}), answer);
    assert_eq!((served.ok(), status.code()), (Some(()), Code::Ok));
}

#[tokio::test]
async fn a_second_signal_ends_it_at_once() {
    let mut server = Server::start("--shutdown-grace 1h").await;
    let _game = server.client().await.play_game(idle_game()).await.unwrap();
    signal(&server.child, Signal::SIGTERM);
    server.log_line("shutting down").await;
    server.stop(Signal::SIGINT).await.assert_failure(1, &["second signal"]);
}

#[tokio::test]
async fn a_long_build_shows_progress_and_a_signal_ends_it() {
    let child = launch("serve --listen 127.0.0.1:0 --table-limit 2e9");
    let mut server = Server { child, address: ([127, 0, 0, 1], 0).into() };
    assert!(server.log_line("building the table").await.contains("percent="));
    assert_eq!(server.stop(Signal::SIGTERM).await.success(), "", "it was never ready");
}

#[tokio::test]
async fn the_probe_on_the_metrics_port_turns_503() {
    let mut server = Server::start("--shutdown-grace 1h --metrics-listen 127.0.0.1:0").await;
    let metrics = server.metrics_address().await;
    let _game = HeldGame::open(&server).await;
    signal(&server.child, Signal::SIGTERM);
    server.log_line("shutting down").await;
    assert!(raw::http1(metrics, "GET /healthz", &[], b"").await.0.contains(" 503 "));
}
