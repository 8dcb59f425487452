//! The rules for heavy work: short calls go first, and what was admitted finishes. With `$BASELINE`,
//! that build is measured too.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::calls::{game, scattered};
use crate::h2load::Call;
use crate::process::{Client, Server};
use crate::proto::{BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveRequest, Strategy};
use crate::raw::{Http2, SERVICE, http1, padded_gzip};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, median};

const FAR: i64 = 20_000_000;

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    for (label, binary) in Server::builds() {
        let start = || Server::of(&binary, label, &[]);
        let wait = short_calls(&start).await?;
        let finished = batches_with_time_for_ten(&start()?).await?;
        let few = json_batches_per_cpu_second(&start()?, 512).await?;
        let many = json_batches_per_cpu_second(&start()?, 2048).await?;
        padded_request(&start()?).await?;
        if label == "ours" {
            report.add("The slowest short call under load, in long searches", [wait], AtMost(5.0));
            report.add("Of 16 batches with time for ten, finished", [finished], AtLeast(6.0));
            report.add("JSON batches with 2,048 callers, over 512", [many / few], AtLeast(0.5));
        }
    }
    Ok(())
}

fn far_batch(count: usize) -> Call {
    let numbers = scattered(0, count).into_iter().map(|n| i64::MAX - n).collect();
    Call::Batch(BatchSolveRequest { numbers })
}

/// The median time of a call, of up to 41 in two seconds.
async fn seconds(call: &Call, client: &mut Client) -> anyhow::Result<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 41 && start.elapsed() < Duration::from_secs(2) {
        let sent = Instant::now();
        call.make(client).await?;
        times.push(sent.elapsed().as_secs_f64());
        // Without a pause, each call would arrive just as a thread has begun a long search.
        sleep(Duration::from_millis(3)).await;
    }
    Ok(median(times))
}

/// Returns the worst median of the four short calls, in long searches on an idle server.
async fn short_calls(start: &impl Fn() -> anyhow::Result<Server>) -> anyhow::Result<f64> {
    let idle = start()?;
    let advice = SolveRequest { n: i64::MAX - 1, look_ahead: true, ..Default::default() };
    let long_search = seconds(&Call::Solve(advice), &mut idle.client().await?).await?;
    let turn = |strategy| {
        let alice_strategy = Strategy::Caller.into();
        Call::Play(PlayGameRequest { alice_strategy, opening: vec![5], ..game(FAR, strategy) })
    };
    let short_calls = [
        crate::calls::solve(FAR),
        Call::List(ListMovesRequest { n: FAR, ..Default::default() }),
        far_batch(8),
        turn(Strategy::Optimal),
        turn(Strategy::Lookahead),
    ];
    println!("\n{}: median times, in long searches of {:.1} ms", idle.name, 1e3 * long_search);
    println!(
        "\n| Beside | `Solve` | `ListMoves` | A batch of 8 | A turn | One against lookahead |"
    );
    println!("|---|--:|--:|--:|--:|--:|");

    let games = |strategy| Call::Play(game(i64::MAX, strategy));
    let mut worst: f64 = 0.0;
    for (name, load, count, shares_connection) in [
        ("nothing", far_batch(0), 0, false),
        ("400 lookahead games, a connection each", games(Strategy::Lookahead), 400, false),
        ("200 on its own connection", games(Strategy::Lookahead), 200, true),
        ("1,000 default games, a connection each", games(Strategy::Optimal), 1000, false),
        ("64 full batches, a connection each", far_batch(10_000), 64, false),
        ("64 on its own connection", far_batch(10_000), 64, true),
    ] {
        let server = start()?;
        let (mut own, mut loads) = (server.client().await?, JoinSet::new());
        for _ in 0..count {
            let mut client = if shares_connection { own.clone() } else { server.client().await? };
            let load = load.clone();
            loads.spawn(async move { while load.make(&mut client).await.is_ok() {} });
        }
        sleep(Duration::from_secs(2)).await;
        print!("| {name} |");
        for call in &short_calls {
            let time = seconds(call, &mut own).await? / long_search;
            print!(" {time:.1} |");
            worst = worst.max(time);
        }
        println!();
        ensure!(loads.try_join_next().is_none(), "a call of the load has failed");
    }
    Ok(worst)
}

async fn batches_with_time_for_ten(server: &Server) -> anyhow::Result<f64> {
    let finished_within = async |count, deadline| {
        let mut calls = JoinSet::new();
        for _ in 0..count {
            let mut client = server.client().await?;
            calls.spawn(async move { timeout(deadline, far_batch(4000).make(&mut client)).await });
        }
        let ends = calls.join_all().await;
        anyhow::Ok(ends.iter().filter(|end| matches!(end, Ok(Ok(_)))).count())
    };
    let start = Instant::now();
    ensure!(finished_within(10, Duration::from_secs(600)).await? == 10, "a batch has failed");
    let finished = finished_within(16, start.elapsed()).await?;
    println!("\n{}: of 16 batches with time for ten, {finished} finish.", server.name);
    Ok(finished as f64)
}

/// Each caller sends a batch from the table, and does so again as soon as it has any answer.
async fn json_batches_per_cpu_second(server: &Server, callers: usize) -> anyhow::Result<f64> {
    let json = format!(r#"{{"numbers": {:?}}}"#, scattered(0, 2000)).into_bytes();
    let [succeeded, refused] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let mut loads = JoinSet::new();
    for _ in 0..16 {
        let connection = Http2::with_window(server.address, 1 << 20).await;
        for _ in 0..callers / 16 {
            let (mut connection, json) = (connection.clone(), json.clone());
            let (succeeded, refused) = (Arc::clone(&succeeded), Arc::clone(&refused));
            loads.spawn(async move {
                let path = format!("/{SERVICE}/BatchSolve");
                loop {
                    let mut response =
                        connection.send("POST", &path, "application/json", json.clone()).await;
                    let body = response.body_mut();
                    while let Some(Ok(chunk)) = body.data().await {
                        let _ = body.flow_control().release_capacity(chunk.len());
                    }
                    (if response.status() == 200 { &succeeded } else { &refused })
                        .fetch_add(1, Relaxed);
                }
            });
        }
    }
    sleep(Duration::from_secs(5)).await;
    let (cpu, before) = (server.cpu_seconds()?, [&succeeded, &refused].map(|it| it.load(Relaxed)));
    sleep(Duration::from_secs(10)).await;
    let cpu = server.cpu_seconds()? - cpu;
    let rate = (succeeded.load(Relaxed) - before[0]) as f64 / cpu;
    let refusals = (refused.load(Relaxed) - before[1]) as f64 / cpu;
    println!(
        "{}: with {callers} callers, {rate:.0} JSON batches of 2,000 succeed for each second of CPU, \
         and {refusals:.0} are refused.",
        server.name
    );
    Ok(rate)
}

async fn padded_request(server: &Server) -> anyhow::Result<()> {
    let headers = ["content-type: application/json", "content-encoding: gzip"];
    let (call, body) = (format!("POST /{SERVICE}/Solve"), padded_gzip(br#"{"n":12}"#, 500_000));
    let cpu = server.cpu_seconds()?;
    let (head, _) = http1(server.address, &call, &headers, &body).await;
    ensure!(head.contains(" 200 "), "{head}");
    let milliseconds = 1e3 * (server.cpu_seconds()? - cpu);
    println!("{}: 500 KB of empty deflate blocks take {milliseconds:.0} ms of CPU.", server.name);
    Ok(())
}
