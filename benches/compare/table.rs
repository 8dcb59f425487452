//! The table beside the textbook and plain DPs.

use std::hint::black_box;
use std::time::Instant;

use anyhow::ensure;

use crate::game::{Board, Table};
use crate::process::Server;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, median};
use crate::{naive, plain};

const ROUNDS: usize = 3;

fn seconds<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<f64> {
    let start = Instant::now();
    let _result = black_box(work()?);
    Ok(start.elapsed().as_secs_f64())
}

pub fn compare(report: &mut Report) -> anyhow::Result<()> {
    let shipped = |limit| seconds(|| Ok(Table::build(limit, |_| ())?));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            ("textbook DP, 5 × 10^4", seconds(|| Ok(naive::lengths(50_000)))?),
            ("as shipped, 5 × 10^4", shipped(50_000)?),
            ("plain DP, 10^7", seconds(|| Ok(plain::lengths(10_000_000)))?),
            ("start to ready, 10^7", seconds(|| Server::ours("ours", &[]))?),
            ("plain DP, 10^8", seconds(|| Ok(plain::lengths(100_000_000)))?),
            ("one thread, 10^8", seconds(|| Ok(Table::build_on(1, 100_000_000, |_| ())?))?),
            ("as shipped, 10^8", shipped(100_000_000)?),
            ("as shipped, 10^9", shipped(1_000_000_000)?),
        ]);
    }
    println!("\n| Table | Seconds |\n|---|--:|");
    for (row, (name, _)) in rounds[0].iter().enumerate() {
        println!("| {name} | {:.4} |", median(rounds.iter().map(|round| round[row].1)));
    }
    for (name, over, under, target) in [
        ("Table at 10^8, one thread, over the plain DP", 4, 5, AtLeast(7.0)),
        ("Table at 10^8, as shipped, over the plain DP", 4, 6, AtLeast(10.0)),
        ("Start to ready, over the plain DP at 10^7", 2, 3, AtLeast(5.0)),
        ("Time for 10^9 over time for 10^8", 7, 6, AtMost(14.0)),
    ] {
        report.add(name, rounds.iter().map(|round| round[over].1 / round[under].1), target);
    }

    println!("\n| Server's table | Peak memory, MB | Target |\n|---|--:|--:|");
    for (limit, boards) in [("1e7", 1e7), ("1e8", 1e8), ("1e9", 1e9)] {
        let peak = Server::ours("ours", &["--table-limit", limit])?.megabytes("VmHWM")?;
        println!("| {limit} | {peak:.0} | ≤ {:.0} |", 1.1 * boards / 1e6 + 20.0);
    }
    Ok(())
}

pub fn verify() -> anyhow::Result<()> {
    let (table, expected) = (Table::build(1_000_000_000, |_| ())?, plain::lengths(1_000_000_000));
    for (n, &length) in expected.iter().enumerate().skip(1) {
        ensure!(
            Board::new(n as i64).and_then(|n| table.length(n)) == Some(length),
            "board {n} differs"
        );
    }
    println!("all 10^9 lengths agree; the longest is {}", expected.iter().max().unwrap_or(&0));
    Ok(())
}
