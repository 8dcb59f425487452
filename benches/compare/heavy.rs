//! Heavy work under load: short calls are quick, a shared connection is served, and what was
//! admitted finishes. With `$BASELINE`, that build is measured too.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tonic::transport::Channel;
use tower::ServiceExt;

use crate::calls::{advice, far_batch, game, scattered};
use crate::h2load::Call;
use crate::process::{Client, Server};
use crate::proto::{ListMovesRequest, PlayGameRequest, Strategy};
use crate::raw::{SERVICE, http1, padded_gzip};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, Target, median};

const FAR: i64 = 20_000_000;
const BACKOFF: Duration = Duration::from_millis(100);

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    for (label, binary) in Server::builds() {
        let start = || Server::of(&binary, label, &[]);
        let wait = short_calls(&start).await?;
        let finished = batches_with_time_for_ten(&start()?).await?;
        let shared = shared_connection(&start()?).await?;
        let few = json_batches(&start()?, 2000, 512, 16, None).await?.per_cpu_second;
        let many = json_batches(&start()?, 2000, 2048, 16, None).await?.per_cpu_second;
        let crowds = crowds_in_a_small_budget(&binary, label).await?;
        padded_request(&start()?).await?;
        if label == "ours" {
            report.add("The slowest short call under load, in long searches", [wait], AtMost(5.0));
            report.add("Of 16 batches with time for ten, finished", [finished], AtLeast(6.0));
            report.add("JSON batches with 2,048 callers, over 512", [many / few], AtLeast(0.5));
            report.add("A shared connection's calls, over a lone caller's", [shared], AtLeast(0.8));
            for (name, ratio, target) in crowds {
                report.add(name, [ratio], target);
            }
        }
    }
    Ok(())
}

/// The full JSON batches that succeed at 32MiB with 200 callers, over those with 4.
async fn crowds_in_a_small_budget(
    binary: &str,
    label: &'static str,
) -> anyhow::Result<Vec<(String, f64, Target)>> {
    let rate = async |callers, connections, backoff| {
        let server = Server::of(binary, label, &["--max-memory", "32MiB"])?;
        anyhow::Ok(json_batches(&server, 10_000, callers, connections, backoff).await?.per_second)
    };
    println!("At 32MiB:");
    let (four, mut rows) = (rate(4, 4, None).await?, Vec::new());
    // Callers who retry at once keep a worker and this process busy, and on two cores the pool then
    // gets only part of one. So their floor is lower.
    for (how, backoff, floor) in [("after 0.1 s", Some(BACKOFF), 0.6), ("at once", None, 0.4)] {
        for connections in [4, 1] {
            let name =
                format!("JSON batches at 32MiB, 200 callers on {connections} who retry {how}");
            rows.push((name, rate(200, connections, backoff).await? / four, AtLeast(floor)));
        }
    }
    Ok(rows)
}

fn batch(count: usize) -> Call {
    Call::Batch(far_batch(count))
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
    let long_search = seconds(&Call::Solve(advice()), &mut idle.client().await?).await?;
    let turn = |strategy| {
        let alice_strategy = Strategy::Caller.into();
        Call::Play(PlayGameRequest { alice_strategy, opening: vec![5], ..game(FAR, strategy) })
    };
    let short_calls = [
        crate::calls::solve(FAR),
        Call::List(ListMovesRequest { n: FAR, ..Default::default() }),
        batch(8),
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
        ("nothing", batch(0), 0, false),
        ("400 lookahead games, a connection each", games(Strategy::Lookahead), 400, false),
        ("200 on its own connection", games(Strategy::Lookahead), 200, true),
        ("1,000 default games, a connection each", games(Strategy::Optimal), 1000, false),
        ("64 full batches, a connection each", batch(10_000), 64, false),
        ("64 on its own connection", batch(10_000), 64, true),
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
            calls.spawn(async move { timeout(deadline, batch(4000).make(&mut client)).await });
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

/// 30 callers share a connection, beside 40 who have one each. All ask for lookahead, again and
/// again, with deadlines. Returns the successes of that connection, over those of a lone caller.
async fn shared_connection(server: &Server) -> anyhow::Result<f64> {
    let (relay, mut loads) = (server.client().await?, JoinSet::new());
    let successes = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    for caller in 0..70 {
        let is_alone = caller >= 30;
        let mut client = if is_alone { server.client().await? } else { relay.clone() };
        let successes = Arc::clone(&successes);
        loads.spawn(async move {
            loop {
                let mut request = tonic::Request::new(advice());
                request.set_timeout(Duration::from_secs(2));
                if client.solve(request).await.is_ok() {
                    successes[usize::from(is_alone)].fetch_add(1, Relaxed);
                }
            }
        });
    }
    // The first deadlines must have passed.
    sleep(Duration::from_secs(4)).await;
    successes.iter().for_each(|count| count.store(0, Relaxed));
    sleep(Duration::from_secs(12)).await;
    let [shared, alone] = [0, 1].map(|index| successes[index].load(Relaxed) as f64);
    let each = alone / 40.0;
    println!(
        "{}: {shared} calls succeed on a shared connection, and {each:.0} alone.",
        server.name
    );
    Ok(shared / each)
}

/// The successes in each second of the server's CPU time, and in each second.
struct Rates {
    per_cpu_second: f64,
    per_second: f64,
}

/// Each caller sends a batch from the table, and does so again as soon as it has an answer. After
/// a refusal it waits for the `backoff`, if there is one.
async fn json_batches(
    server: &Server,
    boards: usize,
    callers: usize,
    connections: usize,
    backoff: Option<Duration>,
) -> anyhow::Result<Rates> {
    const SECONDS: f64 = 10.0;
    let json = Bytes::from(format!(r#"{{"numbers": {:?}}}"#, scattered(0, boards)));
    let [succeeded, refused] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let mut loads = JoinSet::new();
    for _ in 0..connections {
        // A channel connects again when the server drains its connection.
        let channel = Channel::from_shared(server.url())?.connect().await?;
        for _ in 0..callers / connections {
            let (channel, json) = (channel.clone(), json.clone());
            let (succeeded, refused) = (Arc::clone(&succeeded), Arc::clone(&refused));
            loads.spawn(async move {
                loop {
                    let has_succeeded = post(channel.clone(), json.clone()).await.unwrap_or(false);
                    (if has_succeeded { &succeeded } else { &refused }).fetch_add(1, Relaxed);
                    if let Some(backoff) = backoff.filter(|_| !has_succeeded) {
                        sleep(backoff).await;
                    }
                }
            });
        }
    }
    sleep(Duration::from_secs(5)).await;
    let (cpu, before) = (server.cpu_seconds()?, [&succeeded, &refused].map(|it| it.load(Relaxed)));
    sleep(Duration::from_secs_f64(SECONDS)).await;
    let cpu = server.cpu_seconds()? - cpu;
    let successes = (succeeded.load(Relaxed) - before[0]) as f64;
    let refusals = refused.load(Relaxed) - before[1];
    println!(
        "{}: {callers} callers on {connections} connections, with JSON batches of {boards}: \
         {successes} succeed and {refusals} are refused, in {cpu:.1} s of CPU.",
        server.name
    );
    Ok(Rates { per_cpu_second: successes / cpu, per_second: successes / SECONDS })
}

/// Sends one batch, reads its answer, and returns whether it has succeeded.
async fn post(channel: Channel, json: Bytes) -> anyhow::Result<bool> {
    let request = http::Request::post(format!("/{SERVICE}/BatchSolve"))
        .header("content-type", "application/json")
        .body(tonic::body::Body::new(Full::new(json)))?;
    let response = channel.oneshot(request).await?;
    let has_succeeded = response.status() == 200;
    response.into_body().collect().await?;
    Ok(has_succeeded)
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
