//! What our edge costs: our server beside the same service and allocator on tonic's.

use crate::calls::{game, scattered, solve};
use crate::h2load::{Call, Shape};
use crate::process::Server;
use crate::proto::Strategy;
use crate::report::Report;
use crate::report::Target::AtLeast;

const ROUNDS: usize = 5;

pub async fn compare(report: &mut Report) -> anyhow::Result<()> {
    let ours = Server::ours("ours", &[])?;
    let layouts = [
        Server::on_tonic("tonic on the default runtime", "default")?,
        Server::on_tonic("tonic with a runtime for each core", "per-core")?,
    ];
    let solve = solve(scattered(0, 1)[0]);
    let long_game = Call::Play(game(3_000_000, Strategy::TakeOne));
    let shape = |calls, connections, open_on_each| Shape { calls, connections, open_on_each };
    for (load, call, shape, floors) in [
        ("Solve, 8 connections × 16 calls", &solve, shape(100_000, 8, 16), [1.25, 0.6]),
        ("Solve, 1 × 100", &solve, shape(100_000, 1, 100), [1.0, 0.6]),
        ("Solve, 50 × 1", &solve, shape(50_000, 50, 1), [0.65, 0.6]),
        ("Moves of one long game", &long_game, shape(2, 1, 1), [0.8, 0.7]),
    ] {
        let mut ratios = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            let rate = call.run(&ours, shape).await?.per_cpu_second;
            for (layout, ratios) in layouts.iter().zip(&mut ratios) {
                ratios.push(rate / call.run(layout, shape).await?.per_cpu_second);
            }
        }
        for ((layout, ratios), floor) in layouts.iter().zip(ratios).zip(floors) {
            report.add(format!("{load}, over {}", layout.name), ratios, AtLeast(floor));
        }
    }
    Ok(())
}
