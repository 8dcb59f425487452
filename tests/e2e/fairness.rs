//! Who goes first, in the order of the server's own log. The benchmark shows how long each waits.

use divisor_game::proto::{SolveMethod, SolveRequest, Strategy};

use crate::harness::*;
use crate::raw::{Http2, framed};

fn search(n: i64) -> Vec<u8> {
    framed(&SolveRequest { method: SolveMethod::MemoizedSearch.into(), ..solve(n) })
}

#[tokio::test]
async fn a_cheap_call_and_a_refusal_pass_a_queue_of_searches_or_games() {
    // The first move has to find two primes near 2^31.5.
    let mut hard = game_of(3_037_000_493 * 3_037_000_453, Strategy::Random);
    hard.max_moves = 1;
    let advice = framed(&SolveRequest { look_ahead: true, ..solve(1_000_000_000) });
    for (method, slow) in
        [("Solve", search(99_999)), ("Solve", advice), ("PlayGame", framed(&hard))]
    {
        let mut server = Server::spawn(program(BINARY).env("RUST_LOG", "divisor_game=debug")).await;
        let mut connection = Http2::connect(server.address).await;
        // Nothing here waits for the server, so the calls all leave together.
        let mut calls = Vec::new();
        for _ in 0..250 {
            calls.push(connection.start(method, &[], slow.clone()).await);
        }
        for cheap in [framed(&solve(4)), search(100_001)] {
            calls.push(connection.start("Solve", &[("x-request-id", "cheap")], cheap).await);
        }

        let mut cheap_ones = 0;
        for _ in 0..250 {
            cheap_ones += usize::from(server.log_line("board=").await.contains("cheap"));
            if cheap_ones == 2 {
                break;
            }
        }
        assert_eq!(cheap_ones, 2, "they waited behind {method}");
    }
}

#[tokio::test]
async fn a_search_passes_batches_that_fill_the_pool() {
    let mut server = Server::spawn(program(BINARY).env("RUST_LOG", "divisor_game=debug")).await;
    let mut batches = Vec::new();
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        let mut connection = Http2::connect(server.address).await;
        let batch = connection.start("BatchSolve", &[], framed(&slow_batch())).await;
        batches.push((connection, batch));
    }
    let mut client = server.client().await;
    for _ in 0..20 {
        client.solve(solve(i64::MAX)).await.unwrap();
        assert!(!server.log_line("peer=").await.contains("BatchSolve"));
    }
}
