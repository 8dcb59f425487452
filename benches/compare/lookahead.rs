//! How well lookahead plays past the table, and what a move costs.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Context;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::efforts::{far_boards, game, mean_length};
use crate::game::{Board, Strategy, Table};
use crate::process::{Client, Server};
use crate::proto::play_game_response::Event;
use crate::proto::{self, PlayGameRequest};
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};

pub fn measure(report: &mut Report) -> anyhow::Result<()> {
    let mut generator = SplitMix64::seed_from_u64(1025);
    let mut random = |from: i64, to: i64| from + (generator.next_u64() % (to - from) as u64) as i64;
    let (perfect, million) = (Table::build(100_000_000, |_| ())?, Table::build(1_000_000, |_| ())?);

    println!("\n| Table | Boards up to | Strategy | Late as the winner | Early as the loser |");
    println!("|--:|--:|---|--:|--:|");
    for (limit, most, games) in
        [(1_000_000, 1e8, 200), (10_000_000, 1e8, 50), (100_000, 1e7, 50), (1000, 1e8, 50)]
    {
        let table = Table::build(limit, |_| ())?;
        let boards: Vec<_> =
            (0..games).filter_map(|_| Board::new(random(most as i64 / 2, most as i64))).collect();
        for strategy in [Strategy::Optimal, Strategy::Lookahead] {
            let [late, early] = [true, false].map(|as_winner| {
                let choose = |board: Board| match board.is_won() == as_winner {
                    true => strategy.choose(&table, board, 0),
                    false => Strategy::Optimal.choose(&perfect, board, 0),
                };
                let off = |&first| {
                    game(first, choose)
                        .count()
                        .abs_diff(1 + usize::from(perfect.length(first).unwrap_or(0)))
                };
                boards.par_iter().map(off).sum::<usize>() as f64 / f64::from(games)
            });
            println!("| {limit:e} | {most:e} | {strategy:?} | {late:.1} | {early:.1} |");
            if (limit, strategy) == (1_000_000, Strategy::Lookahead) {
                report.add("Lookahead as the winner, moves late", [late], AtMost(3.0));
                report.add("Lookahead as the loser, moves early", [early], AtMost(3.5));
            }
        }
    }

    let start = Instant::now();
    for _ in 0..20_000 {
        black_box(crate::game::divisors::Factors::of(random(1 << 62, i64::MAX)));
    }
    let factoring = start.elapsed().as_secs_f64() / 20_000.0;
    let choose = |board| Strategy::Lookahead.choose(&million, board, 0);
    // The least of three, since the machine's own pauses would pass for dear moves.
    let cost = |board| {
        let once = |_| {
            let start = Instant::now();
            black_box(choose(board));
            start.elapsed().as_secs_f64() / factoring
        };
        (0..3).map(once).fold(f64::MAX, f64::min)
    };
    let firsts = (0..3).filter_map(|_| Board::new(random(1 << 62, i64::MAX)));
    let costs: Vec<_> = firsts.flat_map(|first| game(first, choose)).map(cost).collect();
    let mean = costs.iter().sum::<f64>() / costs.len() as f64;
    // The most takes, an odd board with 46,079 of them, and products of two large primes.
    let (rich, hard) = (6_181_604_729_214_089_175, 3_037_000_493 * 3_037_000_453);
    let dear = [
        9_200_527_969_062_830_400,
        rich,
        rich + 1,
        hard,
        hard + 1,
        2 * 2_147_483_647 * 2_147_483_629,
    ];
    let dearest =
        dear.into_iter().filter_map(Board::new).map(cost).chain(costs.clone()).reduce(f64::max);
    println!(
        "\nA game from 63 bits has {} moves of {:.1} ms",
        costs.len() / 3,
        1e3 * mean * factoring
    );
    report.add("Lookahead's mean move, in factorings", [mean], AtMost(1200.0));
    report.add(
        "Its dearest move, over the mean",
        [dearest.context("no move")? / mean],
        AtMost(10.0),
    );
    Ok(())
}

/// Plays this build against the one in `$BASELINE`, if there is one.
pub async fn compare(report: &mut Report) -> anyhow::Result<()> {
    let Ok(baseline) = std::env::var("BASELINE") else { return Ok(()) };
    let servers = [Server::ours("ours", &[])?, Server::of(&baseline, "baseline", &[])?];
    let [ours, old] = [servers[0].client().await?, servers[1].client().await?];
    let runtime = tokio::runtime::Handle::current();
    let play = |winner: &Client, loser: &Client| {
        mean_length(&far_boards(72), |board| {
            let client = if board.is_won() { winner } else { loser };
            runtime.block_on(ask(client.clone(), board)).expect("the server answers")
        })
    };
    let alone = play(&old, &old);
    let before = [servers[0].cpu_seconds()?, servers[1].cpu_seconds()?];
    let (winning, losing) = (play(&ours, &old), play(&old, &ours));
    let time = (servers[0].cpu_seconds()? - before[0]) / (servers[1].cpu_seconds()? - before[1]);
    println!("\nThe baseline beats itself in {alone} moves.");
    println!("This build beats it in {winning}, and loses to it in {losing}.");
    report.add(
        "Moves to beat the baseline, over its own",
        [winning.mean / alone.mean],
        AtMost(1.02),
    );
    report.add("Moves to lose to it, over its own", [losing.mean / alone.mean], AtLeast(0.98));
    report.add("Time for a move, over the baseline's", [time], AtMost(1.1));
    Ok(())
}

async fn ask(mut client: Client, board: Board) -> tonic::Result<Option<i64>> {
    let game = crate::calls::game(board.get(), proto::Strategy::Lookahead);
    let mut events = client.play_game(PlayGameRequest { max_moves: 1, ..game }).await?.into_inner();
    let mut take = None;
    while let Some(response) = events.message().await? {
        if let Some(Event::Move(played)) = response.event {
            take = Some(played.take);
        }
    }
    Ok(take)
}
