//! The mean and the worst time to factor a board.

use std::hint::black_box;
use std::time::Instant;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::game::divisors::Factors;
use crate::hard_boards::KINDS;
use crate::report::Report;
use crate::report::Target::AtMost;

const BOARDS: usize = 20_000;

pub fn measure(report: &mut Report) {
    let mut generator = SplitMix64::seed_from_u64(1025);
    println!("\n| Boards | Mean, µs | Worst, µs |\n|---|--:|--:|");
    let mut worst = row("random", || (1 << 62) | (generator.next_u64() >> 2) as i64);
    for kind in KINDS {
        worst = worst.max(row(kind.name, || kind.draw_primes(&mut generator).iter().product()));
    }
    report.add("The slowest board to factor, ms", [worst / 1e3], AtMost(3.0));
}

/// Prints the row for one kind of board, and returns its worst time in microseconds.
fn row(name: &str, draw: impl FnMut() -> i64) -> f64 {
    let time = |n| {
        let start = Instant::now();
        black_box(Factors::of(black_box(n)));
        1e6 * start.elapsed().as_secs_f64()
    };
    let (mut sum, mut worst) = (0.0, 0.0);
    for n in std::iter::repeat_with(draw).take(BOARDS) {
        let took = time(n);
        sum += took;
        // A record has to repeat, since the machine's own pauses would pass for slow boards.
        if took > worst {
            worst = took.min(time(n)).min(time(n)).max(worst);
        }
    }
    println!("| {name} | {:.0} | {worst:.0} |", sum / BOARDS as f64);
    worst
}
