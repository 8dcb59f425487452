//! Who goes first. The benchmark shows how long each waits.

use divisor_game::proto::{
    BatchSolveRequest, PlayGameRequest, SolveMethod, SolveRequest, Strategy,
};
use futures_util::FutureExt;
use h2::client::ResponseFuture;
use tonic::Code;

use crate::harness::*;
use crate::raw::{Http2, framed};

fn search(n: i64) -> Vec<u8> {
    framed(&SolveRequest { method: SolveMethod::MemoizedSearch.into(), ..solve(n) })
}

async fn start_250(connection: &mut Http2, method: &str, body: Vec<u8>) -> Vec<ResponseFuture> {
    let mut calls = Vec::new();
    for _ in 0..250 {
        calls.push(connection.start(method, &[], body.clone()).await.0);
    }
    calls
}

/// How many have no answer yet.
async fn waiting(calls: &mut [ResponseFuture]) -> usize {
    let count = async { calls.iter_mut().filter_map(FutureExt::now_or_never).count() };
    let answered = tokio::task::unconstrained(count).await;
    calls.len() - answered
}

#[tokio::test]
async fn cheap_calls_refusals_and_other_connections_pass_a_queue_of_searches() {
    let server = Server::start("").await;
    let mut busy = Http2::connect(server.address).await;
    let mut searches = start_250(&mut busy, "Solve", search(99_999)).await;
    assert_eq!(busy.call("Solve", &[], framed(&solve(4))).await.code(), Code::Ok);
    assert_eq!(busy.call("Solve", &[], search(100_001)).await.code(), Code::OutOfRange);
    let batch = BatchSolveRequest { numbers: (1..=10_000).collect() };
    soon(server.client().await.batch_solve(batch)).await.unwrap();
    assert!(waiting(&mut searches).await > 50);
}

#[tokio::test]
async fn a_cheap_call_passes_games_that_are_just_starting() {
    let server = Server::start("").await;
    let mut busy = Http2::connect(server.address).await;
    // The first move has to find two primes near 2^31.5.
    let hard = game_of(3_037_000_493 * 3_037_000_453, Strategy::Random);
    let mut games = start_250(&mut busy, "PlayGame", framed(&hard)).await;
    assert_eq!(busy.call("Solve", &[], framed(&solve(4))).await.code(), Code::Ok);
    assert!(waiting(&mut games).await > 0);
}

#[tokio::test]
async fn a_slow_game_is_sent_a_turn_at_a_time() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let hard = game_of(3_037_000_493 * 3_037_000_453, Strategy::Random);
    let mut game = connection.open("PlayGame", &[], framed(&hard)).await;
    let first = soon(game.body_mut().data()).await.unwrap().unwrap();
    assert!(first.len() < 2000, "{} bytes were played in one turn", first.len());
}

#[tokio::test]
async fn a_turn_ends_in_time_when_cheap_moves_give_way_to_dear_ones() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let request =
        PlayGameRequest { opening: vec![1; 33], ..game_of(i64::MAX, Strategy::Lookahead) };
    let mut game = connection.open("PlayGame", &[], framed(&request)).await;
    let first = soon(game.body_mut().data()).await.unwrap().unwrap();
    // A move has 35 to 50 bytes.
    assert!(first.len() < 45 * 40, "{} bytes were played in one turn", first.len());
}
