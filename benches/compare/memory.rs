//! What clients that misbehave can make the server hold.

use std::any::Any;
use std::process::Stdio;
use std::time::{Duration, Instant};

use prost::Message;
use tokio::time::sleep;

use crate::calls::{game, largest_page, solve};
use crate::h2load::Shape;
use crate::process::Server;
use crate::proto::{BatchSolveRequest, PlayGameRequest, SolveRequest, Strategy};
use crate::raw::{GZIP, Http2, SERVICE, frame, framed, gzipped, socket_that_said};
use crate::report::Report;
use crate::report::Target::AtMost;

const SETTLE: Duration = Duration::from_secs(1);

struct Load<'a> {
    name: &'a str,
    connections: usize,
    calls_on_each: usize,
    method: &'a str,
    headers: &'a [(&'a str, &'a str)],
    body: Vec<u8>,
    /// Whether the request is sent to its end.
    whole: bool,
}

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    let endless = game(i64::MAX, Strategy::TakeOne);
    let opened = PlayGameRequest { opening: vec![1; 10_000], ..endless.clone() };
    let ones = BatchSolveRequest { numbers: vec![1; 524_000] }.encode_to_vec();
    let unread = |name, connections, method, body| Load {
        name,
        connections,
        calls_on_each: 256,
        method,
        headers: &[],
        body,
        whole: true,
    };
    let unfinished = |name, body| Load { whole: false, ..unread(name, 16, "BatchSolve", body) };
    let loads = [
        unread("4,096 unread games", 16, "PlayGame", framed(&endless)),
        Load {
            calls_on_each: 1,
            ..unread("those on a connection each", 4096, "PlayGame", framed(&endless))
        },
        unread("those with full openings", 16, "PlayGame", framed(&opened)),
        Load {
            headers: &[("grpc-timeout", "10m")],
            ..unread("20,480 with 10 ms deadlines", 80, "PlayGame", framed(&endless))
        },
        unread("1,536 unread full pages", 6, "ListMoves", framed(&largest_page())),
        unfinished("4,096 unfinished batches of 524,000 ones", frame(false, &ones)),
        Load { headers: GZIP, ..unfinished("those in gzip", gzipped(&ones)) },
    ];

    println!(
        "\nPeak MiB beyond the idle server. The target is the budget, and 30 s to give it back."
    );
    println!(
        "\n| Load | 32MiB | 64MiB | 512MiB | Seconds until within 50 MB |\n|---|--:|--:|--:|--:|"
    );
    for load in &loads {
        let (small, medium) = (load.peak("32MiB").await?.2, load.peak("64MiB").await?.2);
        let ((server, idle, large), left) = (load.peak("512MiB").await?, Instant::now());
        while server.megabytes("VmRSS")? > idle + 50.0 && left.elapsed() < 60 * SETTLE {
            sleep(SETTLE / 10).await;
        }
        let seconds = left.elapsed().as_secs_f64();
        println!("| {} | {small:.0} | {medium:.0} | {large:.0} | {seconds:.0} |", load.name);
    }
    sizing_rule(report, &endless).await?;
    uncharged(report).await?;
    send_queue(&endless).await
}

impl Load<'_> {
    /// A server whose clients have come and gone, its idle size, and its peak beyond that.
    async fn peak(&self, budget: &str) -> anyhow::Result<(Server, f64, f64)> {
        let server = Server::ours("ours", &["--max-memory", budget])?;
        let idle = server.megabytes("VmRSS")?;
        let mut open: Vec<Box<dyn Any>> = Vec::new();
        for _ in 0..self.connections {
            let mut connection = Http2::connect(server.address).await;
            for _ in 0..self.calls_on_each {
                let head = crate::raw::grpc_head(self.method, self.headers);
                // A connection may be turned away too.
                open.push(Box::new(connection.request(head, self.body.clone(), self.whole).await));
            }
            open.push(Box::new(connection));
            tokio::task::yield_now().await;
        }
        settle(&server).await?;
        let peak = (server.megabytes("VmHWM")? - idle) / 1.048_576;
        Ok((server, idle, peak))
    }
}

async fn settle(server: &Server) -> anyhow::Result<()> {
    let mut cpu = 0.0;
    while std::mem::replace(&mut cpu, server.cpu_seconds()?) + 0.02 < cpu {
        sleep(SETTLE / 2).await;
    }
    Ok(())
}

/// The whole process's peak beside what `docs/operations.md` allows, under loads that refusals and
/// threads make heavy. Six threads are the most that 512MiB pays for, on any number of cores.
async fn sizing_rule(report: &mut Report, game: &PlayGameRequest) -> anyhow::Result<()> {
    let json = |method: &str, body: String| {
        let head = http::Request::post(format!("http://server/{SERVICE}/{method}"));
        (head.header("content-type", "application/json"), body.into_bytes())
    };
    let refusals = || {
        let game = (crate::raw::grpc_head("PlayGame", &[]), framed(game));
        [game].into_iter().chain((0..250).map(|_| json("Solve", r#"{"n": 4}"#.into()))).collect()
    };
    let heavy = || {
        let batch = format!(r#"{{"numbers": {:?}}}"#, vec![720_720; 10_000]);
        let list = format!(r#"{{"n": {}, "pageSize": 10000}}"#, largest_page().n);
        vec![json("BatchSolve", batch), json("ListMoves", list)]
    };
    let searches = || {
        let solve = framed(&SolveRequest { n: i64::MAX - 1, ..Default::default() });
        (0..100).map(|_| (crate::raw::grpc_head("Solve", &[]), solve.clone())).collect()
    };
    let mut worst: f64 = 0.0;
    println!("\n| Unread on each connection | Budget, MiB | Threads | Peak, MB | The rule, MB |");
    println!("|---|--:|--:|--:|--:|");
    for (name, connections, calls, mebibytes, threads) in [
        ("a game and 250 JSON calls, on 150", 150, &refusals as &dyn Fn() -> Vec<_>, 16, 1),
        ("a JSON batch and a long list, on 96", 96, &heavy, 16, 1),
        ("the same", 96, &heavy, 256, 3),
        ("the same, on 300", 300, &heavy, 512, 6),
        ("100 calls of `Solve` past the table, on 300", 300, &searches, 32, 1),
    ] {
        let flags = format!("--table-limit 1e6 --max-memory {mebibytes}MiB --threads {threads}");
        let server = Server::ours("ours", &flags.split(' ').collect::<Vec<_>>())?;
        let mut open: Vec<Box<dyn Any>> = Vec::new();
        for _ in 0..connections {
            let mut connection = Http2::with_window(server.address, 0).await;
            for (head, body) in calls() {
                open.push(Box::new(connection.request(head, body, true).await));
            }
            open.push(Box::new(connection));
        }
        settle(&server).await?;
        drop(open);
        settle(&server).await?;
        let (peak, rule) = (server.megabytes("VmHWM")?, 1.048_576 * f64::from(mebibytes) + 21.0);
        println!("| {name} | {mebibytes} | {threads} | {peak:.0} | {rule:.0} |");
        worst = worst.max(peak / rule);
    }
    report.add("Peak memory, over the rule without its term for connections", [worst], AtMost(1.0));
    Ok(())
}

/// Loads for which the rule has its term for each connection: callers who call again at once until
/// they all leave together, and headers that never end.
async fn uncharged(report: &mut Report) -> anyhow::Result<()> {
    const CONNECTIONS: usize = 300;
    let rule = 30.0 + 1.048_576 * (32.0 + CONNECTIONS as f64 / 4.0);
    let start = || Server::ours("ours", &["--max-memory", "32MiB"]);
    let mut peaks = Vec::new();
    for open_on_each in [100, 256] {
        let (server, shape) =
            (start()?, Shape { calls: 10_000_000, connections: CONNECTIONS, open_on_each });
        let (mut command, _body) = solve(i64::MAX - 1).command(&server, shape)?;
        let mut load = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        sleep(15 * SETTLE).await;
        load.kill().await?;
        settle(&server).await?;
        peaks.push((
            format!("{open_on_each} looping calls of `Solve` past the table"),
            server.megabytes("VmHWM")?,
        ));
    }
    let (server, mut open) = (start()?, Vec::new());
    let half_sent = format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(65_000));
    for _ in 0..CONNECTIONS {
        open.push(socket_that_said(server.address, half_sent.as_bytes()).await);
    }
    settle(&server).await?;
    peaks.push(("half-sent headers".to_owned(), server.megabytes("VmHWM")?));

    println!("\n| On each of 300 connections, at 32MiB | Peak, MB | The rule, MB |\n|---|--:|--:|");
    for (name, peak) in &peaks {
        println!("| {name} | {peak:.0} | {rule:.0} |");
    }
    let worst = peaks.iter().map(|(_, peak)| peak / rule).reduce(f64::max);
    report.add("Peak memory in a flood, over the sizing rule", worst, AtMost(1.0));
    Ok(())
}

async fn send_queue(game: &PlayGameRequest) -> anyhow::Result<()> {
    let (server, body) = (Server::ours("ours", &[])?, framed(game));
    let head = format!(
        "POST /{SERVICE}/PlayGame HTTP/1.1\r\ncontent-type: application/grpc-web\r\n\
         content-length: {}\r\n\r\n",
        body.len()
    );
    let _unread = socket_that_said(server.address, &[head.as_bytes(), &body].concat()).await;
    sleep(SETTLE).await;
    let (sockets, port) = (std::fs::read_to_string("/proc/net/tcp")?, server.address.port());
    let queued = sockets.lines().filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let queue = u32::from_str_radix(fields[4].split(':').next()?, 16).ok()?;
        fields[1].ends_with(&format!(":{port:04X}")).then_some(queue)
    });
    let megabytes = f64::from(queued.sum::<u32>()) / 1e6;
    println!("\nAn unread game over HTTP/1.1 has {megabytes:.2} MB in the kernel (target < 0.5)");
    Ok(())
}
