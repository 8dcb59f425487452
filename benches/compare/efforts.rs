//! The quick search, which is the default past the table, beside the long one.

use std::hint::black_box;
use std::time::Instant;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::game::{Board, Effort, Table, best_take_with};
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};

const QUICK: Effort = Effort::QUICK;
const LONG: Effort = Effort::LONG;

pub fn compare(report: &mut Report) -> anyhow::Result<()> {
    let table = Table::build(Table::DEFAULT_LIMIT, |_| ())?;
    let perfect = Table::build(100_000_000, |_| ())?;
    let worse_takes = |last: i64| {
        let is_worse = |&board: &Board| {
            let after = best_take_with(&table, board, QUICK).and_then(|take| board.take(take).ok());
            after.and_then(|after| Some(perfect.length(after)? + 1)) != perfect.length(board)
        };
        (last - 999..=last).filter_map(Board::new).filter(is_worse).count() as f64
    };
    let counts = (0..5).map(|step| worse_takes(100_000_000 - 1_000_000 * step));
    report.add("Default takes that are not the best, of 1,000 near 10^8", counts, AtMost(150.0));

    let boards = far_boards(24);
    let long = duel(&table, &boards, LONG, LONG);
    let over_long = |winner, loser| [duel(&table, &boards, winner, loser).mean / long.mean];
    report.add("Length when the default beats lookahead", over_long(QUICK, LONG), AtMost(1.3));
    report.add("Length when it loses to lookahead", over_long(LONG, QUICK), AtLeast(0.85));
    let alone = over_long(QUICK, QUICK);
    report.add("Length when it plays itself", alone, AtLeast(0.9));
    report.add("The same", alone, AtMost(1.1));

    let seconds = |effort, count| {
        let (boards, start) = (far_boards(count), Instant::now());
        for &board in &boards {
            black_box(best_take_with(&table, board, effort));
        }
        start.elapsed().as_secs_f64() / count as f64
    };
    let times = [(); 3].map(|()| (seconds(QUICK, 10_000), seconds(LONG, 300)));
    let ratios = times.map(|(quick, long)| long / quick);
    report.add("Lookahead's time for a 63-bit board, over the default's", ratios, AtLeast(30.0));
    println!("\nThe default takes {:.0} µs for a 63-bit board.", 1e6 * times[0].0);
    println!("From such boards, lookahead beats itself in {long} moves.");
    Ok(())
}

/// Nobody knows perfect play from 63-bit boards. What ten times the work gains is a lower bound on
/// the distance from it.
pub fn compare_tenfold() -> anyhow::Result<()> {
    let (table, boards) = (Table::build(Table::DEFAULT_LIMIT, |_| ())?, far_boards(8));
    let tenfold = Effort(10 * LONG.0);
    let [alone, winning, losing] = [(LONG, LONG), (tenfold, LONG), (LONG, tenfold)]
        .map(|(winner, loser)| duel(&table, &boards, winner, loser));
    println!("\nFrom eight 63-bit boards, lookahead beats itself in {alone} moves.");
    println!("With ten times the work it wins in {winning}, and loses in {losing}.");
    Ok(())
}

fn duel(table: &Table, boards: &[Board], winner: Effort, loser: Effort) -> Mean {
    let effort = |board: Board| if board.is_won() { winner } else { loser };
    mean_length(boards, |board| best_take_with(table, board, effort(board)))
}

pub fn far_boards(count: usize) -> Vec<Board> {
    let mut generator = SplitMix64::seed_from_u64(63);
    (0..count).filter_map(|_| Board::new((1 << 62) | (generator.next_u64() >> 2) as i64)).collect()
}

pub struct Mean {
    pub mean: f64,
    standard_error: f64,
}

impl std::fmt::Display for Mean {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0} ± {:.0}", self.mean, self.standard_error)
    }
}

pub fn mean_length(boards: &[Board], choose: impl Fn(Board) -> Option<i64> + Sync) -> Mean {
    let length = |&first: &Board| (game(first, &choose).count() - 1) as f64;
    let (lengths, count): (Vec<_>, _) =
        (boards.par_iter().map(length).collect(), boards.len() as f64);
    let mean = lengths.iter().sum::<f64>() / count;
    let squares: f64 = lengths.iter().map(|length| (length - mean).powi(2)).sum();
    Mean { mean, standard_error: (squares / (count * (count - 1.0))).sqrt() }
}

/// Every board of a game, the first and the last too.
pub fn game(first: Board, choose: impl Fn(Board) -> Option<i64>) -> impl Iterator<Item = Board> {
    std::iter::successors(Some(first), move |&board| board.take(choose(board)?).ok())
}
