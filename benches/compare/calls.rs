//! Calls and streams beside the bare servers.

use prost::Message;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::h2load::{Call, Run, Shape};
use crate::process::Server;
use crate::proto::{BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveRequest, Strategy};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, median};

const ROUNDS: usize = 5;

pub fn solve(n: i64) -> Call {
    Call::Solve(SolveRequest { n, ..Default::default() })
}

pub fn game(n: i64, strategy: Strategy) -> PlayGameRequest {
    PlayGameRequest {
        n,
        alice_strategy: strategy.into(),
        bob_strategy: strategy.into(),
        ..Default::default()
    }
}

/// A `Solve` that takes one long search.
pub fn advice() -> SolveRequest {
    SolveRequest { n: i64::MAX - 1, look_ahead: true, ..Default::default() }
}

/// Seeded boards near 2^63, each of which takes a short search.
pub fn far_batch(count: usize) -> BatchSolveRequest {
    BatchSolveRequest { numbers: scattered(0, count).into_iter().map(|n| i64::MAX - n).collect() }
}

/// A full page from the board with the most moves.
pub fn largest_page() -> ListMovesRequest {
    ListMovesRequest { n: 9_200_527_969_062_830_400, page_size: 10_000, ..Default::default() }
}

/// Seeded boards from all over the default table.
pub fn scattered(seed: usize, count: usize) -> Vec<i64> {
    let mut generator = SplitMix64::seed_from_u64(seed as u64);
    (0..count).map(|_| 1 + (generator.next_u64() % 10_000_000) as i64).collect()
}

/// One row of the results: a load, the server that takes it, and what h2load sends.
type Load<'a> = (&'static str, &'a Server, Call, Shape);

/// A build of ours, and its runs in each round.
struct Build {
    label: &'static str,
    plain: Server,
    secure: Server,
    rounds: Vec<Vec<Run>>,
}

struct Peers {
    tonic: Server,
    go: Server,
    nghttpd: Server,
}

pub async fn compare(report: &mut Report) -> anyhow::Result<()> {
    let peers =
        Peers { tonic: Server::bare_tonic()?, go: Server::bare_go()?, nghttpd: Server::nghttpd()? };
    let mut builds = vec![Build::start("", &Server::binary())?];
    if let Ok(binary) = std::env::var("BASELINE") {
        builds.push(Build::start("Baseline: ", &binary)?);
    }
    for round in 0..ROUNDS {
        for build in &mut builds {
            let mut runs = Vec::new();
            for (_, server, call, shape) in build.plan(&peers, round) {
                runs.push(call.run(server, shape).await?);
            }
            build.rounds.push(runs);
        }
    }
    for build in &builds {
        build.print(&peers);
        build.add_ratios(report);
    }
    Ok(())
}

impl Build {
    fn start(label: &'static str, binary: &str) -> anyhow::Result<Self> {
        let (plain, secure) = (Server::of(binary, "ours", &[])?, Server::with_tls(binary)?);
        Ok(Self { label, plain, secure, rounds: Vec::new() })
    }

    /// h2load repeats one request, so each round has boards of its own.
    fn plan<'a>(&'a self, peers: &'a Peers, round: usize) -> Vec<Load<'a>> {
        let Peers { tonic, go, nghttpd } = peers;
        let busy = |calls| Shape { calls, connections: 8, open_on_each: 16 };
        let single = |calls| Shape { calls, connections: 1, open_on_each: 1 };
        let (ours, n) = (&self.plain, scattered(round, 1)[0]);
        let long = || Call::Play(game(3_000_000, Strategy::TakeOne));
        let optimal = Call::Play(game(10_000_000 - n % 100_000, Strategy::Optimal));
        let batch = Call::Batch(BatchSolveRequest { numbers: scattered(round, 10_000) });
        let json = format!(r#"{{"n": {n}}}"#).into_bytes();
        let binary = SolveRequest { n, ..Default::default() }.encode_to_vec();
        vec![
            ("Solve", tonic, solve(n), busy(60_000)),
            ("Solve", go, solve(n), busy(60_000)),
            ("Solve", ours, solve(n), busy(100_000)),
            ("Solve", nghttpd, solve(n), busy(100_000)),
            ("Solve near 2^63", ours, solve(i64::MAX - n), busy(5000)),
            ("BatchSolve", ours, batch, Shape { open_on_each: 2, ..busy(200) }),
            ("Solve, one at a time", ours, solve(n), single(5000)),
            ("Solve, one at a time", tonic, solve(n), single(5000)),
            ("optimal games", ours, optimal, busy(20_000)),
            ("one long game", ours, long(), single(2)),
            ("one long game", tonic, long(), single(1)),
            ("one long game", go, long(), single(1)),
            ("Solve", &self.secure, solve(n), busy(100_000)),
            ("Solve as JSON", ours, Call::Connect("json", json), busy(60_000)),
            ("Solve in binary Connect", ours, Call::Connect("proto", binary), busy(100_000)),
        ]
    }

    fn print(&self, peers: &Peers) {
        let label = self.label;
        println!("\n| {label}Load | Server | Per CPU second | Per second | p50, µs | p99, µs |");
        println!("|---|---|--:|--:|--:|--:|");
        for (row, (load, server, ..)) in self.plan(peers, 0).into_iter().enumerate() {
            let figure = |of: Figure| median(self.rounds.iter().map(|runs| of(&runs[row])));
            let [cpu, wall, p50, p99] = [RATE, WALL, P50, P99].map(figure);
            println!("| {load} | {} | {cpu:.0} | {wall:.0} | {p50:.0} | {p99:.0} |", server.name);
        }
    }

    fn add_ratios(&self, report: &mut Report) {
        for (name, of, over, under, target) in [
            ("Solve, over bare tonic", RATE, 2, 0, AtLeast(1.35)),
            ("Solve, over bare grpc-go", RATE, 2, 1, AtLeast(1.5)),
            ("Solve, over nghttpd", RATE, 2, 3, AtLeast(0.38)),
            ("Solve's p99, over bare tonic's", P99, 2, 0, AtMost(0.8)),
            ("Solve in the table, over near 2^63", RATE, 2, 4, AtMost(30.0)),
            ("p50 of one Solve at a time, over bare tonic's", P50, 6, 7, AtMost(1.3)),
            ("Numbers in a batch, over Solve", RATE, 5, 2, AtLeast(10.0)),
            ("Moves of one long game, over bare tonic", RATE, 9, 10, AtLeast(0.45)),
            ("Moves of one long game, over bare grpc-go", RATE, 9, 11, AtLeast(3.0)),
            ("Moves of optimal games, over one long game", RATE, 8, 9, AtLeast(0.45)),
            ("Solve under TLS, over plaintext", RATE, 12, 2, AtLeast(0.8)),
            ("Solve as JSON, over Solve as gRPC", RATE, 13, 2, AtLeast(0.5)),
            ("Solve in binary Connect, over gRPC", RATE, 14, 2, AtLeast(0.8)),
        ] {
            let ratios = self.rounds.iter().map(|runs| of(&runs[over]) / of(&runs[under]));
            report.add(format!("{}{name}", self.label), ratios, target);
        }
    }
}

type Figure = fn(&Run) -> f64;
const RATE: Figure = |run| run.per_cpu_second;
const WALL: Figure = |run| run.per_second;
const P50: Figure = |run| run.p50;
const P99: Figure = |run| run.p99;
