//! How cheap calls fare beside heavy ones.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::calls::{far_batch, game, largest_page, scattered, solve};
use crate::h2load::{Call, Shape};
use crate::process::{Client, Server};
use crate::proto::{
    BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveMethod, SolveRequest, Strategy,
};
use crate::report::quantile;

const WATCH: Duration = Duration::from_secs(2);

pub async fn measure() -> anyhow::Result<()> {
    let search = |n| Call::Solve(search_from(n));
    let batch = |count| Call::Batch(BatchSolveRequest { numbers: scattered(0, count) });
    // Two primes near 2^31.5, which are the hardest to find.
    let hard = game(3_037_000_493 * 3_037_000_453, Strategy::Random);

    println!("\n| Beside 4,000 looping | Health p99, ms (< 50) | `solve 1..65` p99, ms (< 1000) |");
    println!("|---|--:|--:|");
    for (name, call) in [
        ("plain calls", solve(1000)),
        ("searches from 50", search(50)),
        ("searches from 99,999", search(99_999)),
        ("batches of 500", batch(500)),
        ("full batches", batch(10_000)),
        ("plain calls past the table", solve(i64::MAX - 1)),
        ("full batches past the table", Call::Batch(far_batch(10_000))),
        ("optimal 63-bit games", Call::Play(game(i64::MAX, Strategy::Optimal))),
        ("lists from 720,720", Call::List(ListMovesRequest { n: 720_720, ..Default::default() })),
        ("of the largest pages", Call::List(largest_page())),
        ("take-one games from 1000", Call::Play(game(1000, Strategy::TakeOne))),
        ("random games from 4e9", Call::Play(game(4_000_000_000, Strategy::Random))),
        ("random 63-bit games", Call::Play(hard)),
        ("lookahead games", Call::Play(game(i64::MAX, Strategy::Lookahead))),
        ("games of 10^6 moves", Call::Play(long_game())),
    ] {
        let server = Server::ours("ours", &[])?;
        call.probe(&server).await?;
        let shape = Shape { calls: 10_000_000, connections: 16, open_on_each: 250 };
        let (mut command, _body) = call.command(&server, shape)?;
        let mut load = command.stdout(Stdio::null()).spawn()?;
        sleep(WATCH / 4).await;

        let channel = Channel::from_shared(server.url())?.connect().await?;
        let (mut health, mut client) = (HealthClient::new(channel.clone()), Client::new(channel));
        let check = p99(async || health.check(HealthCheckRequest::default()).await).await?;
        let numbers = BatchSolveRequest { numbers: (1..=65).collect() };
        let small_batch = p99(async || client.batch_solve(numbers.clone()).await).await?;
        ensure!(load.try_wait()?.is_none(), "the load ended early");
        println!("| {name} | {check:.1} | {small_batch:.1} |");
    }
    Ok(())
}

/// Health and a search, beside a load on the workers, one on the pool, and both. With `$BASELINE`,
/// that build is measured too.
pub async fn measure_mix() -> anyhow::Result<()> {
    let (ones, deep) = (Call::Play(long_game()), Call::Play(game(i64::MAX, Strategy::Lookahead)));
    println!("\n| Beside 4,000 looping | Build | Health p99, ms | Search from 100 p99, ms |");
    println!("|---|---|--:|--:|");
    for (name, calls) in [
        ("plain calls", &[&solve(1000)][..]),
        ("take-one games", &[&ones]),
        ("lookahead games", &[&deep]),
        ("both kinds of game", &[&ones, &deep]),
    ] {
        for (label, binary) in Server::builds() {
            let server = Server::of(&binary, label, &[])?;
            let mut loads = Vec::new();
            for call in calls {
                let connections = 16 / calls.len();
                let shape = Shape { calls: 10_000_000, connections, open_on_each: 250 };
                let (mut command, body) = call.command(&server, shape)?;
                loads.push((command.stdout(Stdio::null()).spawn()?, body));
            }
            sleep(WATCH / 4).await;
            let channel = Channel::from_shared(server.url())?.connect().await?;
            let (mut health, mut client) =
                (HealthClient::new(channel.clone()), Client::new(channel));
            let check = p99(async || health.check(HealthCheckRequest::default()).await).await?;
            let search = p99(async || client.solve(search_from(100)).await).await?;
            println!("| {name} | {label} | {check:.1} | {search:.1} |");
        }
    }
    Ok(())
}

fn search_from(n: i64) -> SolveRequest {
    SolveRequest { n, method: SolveMethod::MemoizedSearch.into(), explain: true, look_ahead: false }
}

fn long_game() -> PlayGameRequest {
    PlayGameRequest { max_moves: 1_000_000, ..game(i64::MAX, Strategy::TakeOne) }
}

/// In milliseconds, with a pause of one after each answer.
async fn p99<T>(mut call: impl AsyncFnMut() -> tonic::Result<T>) -> anyhow::Result<f64> {
    let (start, mut latencies) = (Instant::now(), Vec::new());
    while start.elapsed() < WATCH {
        let sent = Instant::now();
        tokio::time::timeout(WATCH, call()).await??;
        latencies.push(1e3 * sent.elapsed().as_secs_f64());
        sleep(Duration::from_millis(1)).await;
    }
    Ok(quantile(latencies, 0.99))
}
