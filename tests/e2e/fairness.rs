//! Who goes first, in the order of the server's own log. The benchmark shows how long each waits.

use divisor_game::proto::{
    BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveMethod, SolveRequest, Strategy,
};
use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use prost::Message;
use tonic::Code;

use crate::harness::*;
use crate::raw::{self, GZIP, Http2, frame, framed, padded_gzip};

const FAR: i64 = 20_000_000;

/// A server with one thread for heavy work, which logs each call as it ends.
async fn logging_server() -> Server {
    Server::spawn(program(BINARY).arg("--threads=1").env("RUST_LOG", "divisor_game=debug")).await
}

fn far_batch(count: usize) -> Vec<u8> {
    framed(&BatchSolveRequest { numbers: vec![i64::MAX; count] })
}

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

#[tokio::test]
async fn every_kind_of_short_call_passes_long_ones_even_on_its_own_connection() {
    let advice = SolveRequest { look_ahead: true, ..solve(i64::MAX) };
    let long_game = PlayGameRequest { max_moves: 1, ..game_of(i64::MAX, Strategy::Lookahead) };
    let turn =
        PlayGameRequest { alice_strategy: Strategy::Caller.into(), opening: vec![2], ..game(FAR) };
    let short_calls = [
        ("Solve", framed(&solve(FAR))),
        ("ListMoves", framed(&ListMovesRequest { n: FAR, ..Default::default() })),
        ("BatchSolve", far_batch(8)),
        ("PlayGame", framed(&turn)),
    ];
    for (method, long) in [("Solve", framed(&advice)), ("PlayGame", framed(&long_game))] {
        let mut server = logging_server().await;
        let (mut connection, mut calls) = (Http2::connect(server.address).await, Vec::new());
        for _ in 0..250 {
            calls.push(connection.start(method, &[], long.clone()).await);
        }
        for (method, short) in short_calls.clone() {
            calls.push(connection.start(method, &[("x-request-id", "short")], short).await);
        }
        let (mut short, mut long) = (0, 0);
        while short < short_calls.len() {
            let line = server.log_line("DEBUG call").await;
            assert!(line.contains("OK"), "{line}");
            *(if line.contains("short") { &mut short } else { &mut long }) += 1;
        }
        assert!(long < 125, "they waited behind {long} calls of {method}");
    }
}

#[tokio::test]
async fn a_turn_against_lookahead_passes_games_that_have_just_begun() {
    let server = Server::start("--threads 1").await;
    let (mut client, lookahead) = (server.client().await, game_of(i64::MAX, Strategy::Lookahead));
    let open = async |mut client: Client| {
        let mut game = client.play_game(lookahead.clone()).await.unwrap().into_inner();
        next_event(&mut game).await.unwrap();
        game
    };
    let games =
        futures_util::future::join_all(vec![client.clone(); 250].into_iter().map(open)).await;
    let turn = PlayGameRequest { bob_strategy: Strategy::Caller.into(), ..lookahead };
    assert_eq!(moves(&play(&mut client, turn).await).len(), 1);
    let moved =
        games.into_iter().filter_map(|mut game| game.message().now_or_never().map(drop)).count();
    assert!(moved < 200, "it waited for {moved} first moves");
}

#[tokio::test]
async fn long_batches_finish_in_the_order_in_which_they_came() {
    let mut server = logging_server().await;
    let (sizes, mut calls) = (["1500", "700", "300"], Vec::new());
    for size in sizes {
        let mut connection = Http2::connect(server.address).await;
        let batch = far_batch(size.parse().unwrap());
        calls.push(queue_batch(&mut connection, size, batch).await);
    }
    assert_eq!(next_to_finish(&mut server, 3).await, sizes);
}

/// Queues a long batch, which the log will know by `id`.
async fn queue_batch(connection: &mut Http2, id: &str, batch: Vec<u8>) -> impl Sized + use<> {
    let call = connection.start("BatchSolve", &[("x-request-id", id)], batch).await;
    // Once this later call is answered, the batch has arrived.
    connection.call("BatchSolve", &[], far_batch(0)).await;
    call
}

/// The ids of the next calls that have one, and succeed.
async fn next_to_finish(server: &mut Server, count: usize) -> Vec<String> {
    let mut ids = Vec::new();
    while ids.len() < count {
        let line = server.log_line("DEBUG call").await;
        if let Some((_, id)) = line.split_once("request_id=").filter(|_| line.contains("OK")) {
            ids.push(id.trim_matches('"').to_owned());
        }
    }
    ids
}

#[tokio::test]
async fn a_connection_keeps_its_place_when_its_older_calls_are_given_up() {
    let mut server = logging_server().await;
    let (mut relay, mut other) =
        (Http2::connect(server.address).await, Http2::connect(server.address).await);
    let blocker = queue_batch(&mut other, "blocker", framed(&slow_batch())).await;
    let (mut given_up, mut kept) = (Vec::new(), Vec::new());
    for _ in 0..10 {
        given_up.push(queue_batch(&mut relay, "given-up", far_batch(300)).await);
    }
    for _ in 0..2 {
        kept.push(queue_batch(&mut relay, "relay", far_batch(300)).await);
        kept.push(queue_batch(&mut other, "other", far_batch(300)).await);
    }
    drop(given_up);
    for _ in 0..10 {
        server.log_line("Canceled").await;
    }
    drop(blocker);
    assert_eq!(next_to_finish(&mut server, 4).await, ["relay", "other", "relay", "other"]);
}

#[tokio::test]
async fn once_a_call_is_given_up_half_done_its_connections_new_calls_go_first() {
    let mut server = logging_server().await;
    let (mut relay, mut other) =
        (Http2::connect(server.address).await, Http2::connect(server.address).await);
    let given_up = queue_batch(&mut relay, "given-up", framed(&slow_batch())).await;
    // The lanes share the thread, so the batch has begun by the time that these are answered.
    for _ in 0..3 {
        relay.call("Solve", &[], framed(&solve(FAR))).await;
    }
    // This one has the thread next, so that no other call begins before all have arrived.
    let blocker = queue_batch(&mut other, "blocker", framed(&slow_batch())).await;
    let mut kept = vec![queue_batch(&mut relay, "old", far_batch(300)).await];
    drop(given_up);
    server.log_line("Canceled").await;
    for id in ["newer", "newest"] {
        kept.push(queue_batch(&mut relay, id, far_batch(300)).await);
    }
    drop(blocker);
    assert_eq!(next_to_finish(&mut server, 3).await, ["newest", "newer", "old"]);
}

#[tokio::test]
async fn past_the_backlog_a_long_call_is_refused_at_once_and_a_short_one_still_gets_in() {
    let server = Server::start("--threads 1").await;
    let (mut connections, mut responses) = (Vec::new(), FuturesUnordered::new());
    for _ in 0..5 {
        let mut connection = Http2::connect(server.address).await;
        for _ in 0..250 {
            let batch = BatchSolveRequest { numbers: slow_batch().numbers[..1000].to_vec() };
            responses.push(connection.start("BatchSolve", &[], framed(&batch)).await.0);
        }
        connections.push(connection);
    }
    let refusal = raw::finish(soon(responses.next()).await.unwrap().unwrap()).await.1;
    assert_error(&refusal, Code::ResourceExhausted, "TOO_MUCH_WORK");
    assert_limit(&refusal, 1024);

    let mut short_calls = Vec::new();
    for _ in 0..5 {
        short_calls.push(connections[0].start("Solve", &[], framed(&solve(FAR))).await);
    }
    for (response, _) in short_calls {
        assert_eq!(raw::finish(soon(response).await.unwrap()).await.1.code(), Code::Ok);
    }
}

#[tokio::test]
async fn padded_gzip_is_unpacked_in_the_pool_and_not_by_its_worker() {
    let mut server = logging_server().await;
    let (mut connection, mut calls) = (Http2::connect(server.address).await, Vec::new());
    let advice = framed(&SolveRequest { look_ahead: true, ..solve(i64::MAX) });
    for _ in 0..100 {
        calls.push(connection.start("Solve", &[], advice.clone()).await);
    }
    let padded = frame(true, &padded_gzip(&solve(12).encode_to_vec(), 50_000));
    assert_eq!(connection.call("Solve", GZIP, padded).await.code(), Code::Ok);
    for _ in 0..100 {
        assert!(
            !server.log_line("DEBUG call").await.contains("board=12"),
            "it passed the pool's queue"
        );
    }
}
