//! What unread games cost, and how a cheap call fares beside heavy ones.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::time::sleep;
use tonic::transport::Channel;

use crate::calls::{game, scattered};
use crate::h2load::{Call, Shape};
use crate::process::{Client, Server};
use crate::proto::{
    BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveMethod, SolveRequest, Strategy,
};
use crate::report::quantile;

const WATCH: Duration = Duration::from_secs(3);

pub async fn measure() -> anyhow::Result<()> {
    unread_games().await?;
    fairness().await
}

async fn unread_games() -> anyhow::Result<()> {
    let server = Server::ours("ours", &[])?;
    let mut games = Vec::new();
    for _ in 0..16 {
        // Windows that let every game run until its own 64 KiB are full.
        let endpoint = Channel::from_shared(server.url.clone())?;
        let endpoint =
            endpoint.initial_stream_window_size(65_535).initial_connection_window_size(1 << 30);
        let mut client = Client::new(endpoint.connect().await?);
        for _ in 0..256 {
            games.push(client.play_game(game(i64::MAX, Strategy::TakeOne)).await?);
        }
    }
    sleep(WATCH).await;
    let cpu = server.cpu_seconds()?;
    sleep(WATCH).await;
    let (cpu, memory) = (1e3 * (server.cpu_seconds()? - cpu), server.peak_megabytes()?);
    println!(
        "\n{} unread games: {memory:.0} MB in all, {cpu:.1} ms of CPU in {WATCH:?}",
        games.len()
    );
    Ok(())
}

async fn fairness() -> anyhow::Result<()> {
    let search =
        SolveRequest { n: 99_999, method: SolveMethod::MemoizedSearch.into(), explain: true };
    let list =
        ListMovesRequest { n: 9_200_527_969_062_830_400, page_size: 10_000, ..Default::default() };
    let long = PlayGameRequest { max_moves: 1_000_000, ..game(i64::MAX, Strategy::TakeOne) };
    // Two primes near 2^31.5, which are the hardest to find.
    let hard = game(3_037_000_493 * 3_037_000_453, Strategy::Random);

    println!("\n| Solve beside | p50, ms | p99, ms (target < 50) |\n|---|--:|--:|");
    for (name, call, open_on_each) in [
        ("16 searches", Call::Solve(search), 1),
        ("16 full batches", Call::Batch(BatchSolveRequest { numbers: scattered(0, 10_000) }), 1),
        ("16 of the largest ListMoves", Call::List(list), 1),
        ("16 random 63-bit games", Call::Play(hard), 1),
        ("16 games of 10^6 moves", Call::Play(long.clone()), 1),
        ("4,000 games of 10^6 moves", Call::Play(long), 250),
    ] {
        let server = Server::ours("ours", &[])?;
        call.probe(&server).await?;
        let (mut command, _body) =
            call.command(&server, Shape { calls: 1_000_000, connections: 16, open_on_each })?;
        let mut load = command.stdout(Stdio::null()).spawn()?;
        sleep(WATCH / 3).await;

        // Connections go to the emptiest worker, so these land on different ones.
        let mut clients = [server.client().await?, server.client().await?];
        let (start, mut latencies) = (Instant::now(), Vec::new());
        while start.elapsed() < WATCH {
            let sent = Instant::now();
            clients[latencies.len() % 2]
                .solve(SolveRequest { n: 1000, ..Default::default() })
                .await?;
            latencies.push(1e3 * sent.elapsed().as_secs_f64());
            sleep(Duration::from_millis(1)).await;
        }
        ensure!(load.try_wait()?.is_none(), "the load ended early");
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(latencies.clone(), share));
        println!("| {name} | {p50:.1} | {p99:.1} |");
    }
    Ok(())
}
