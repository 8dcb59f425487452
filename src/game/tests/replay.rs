use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};
use proptest::sample::{Select, select};

use super::{any_board, board, naive, seeded, table};
use crate::game::strategy::roll;
use crate::game::{Board, Event, Move, Opening, Player, Players, Replay, Strategy, Table};

const LIMIT: usize = 5000;
static TABLE: LazyLock<Arc<Table>> = LazyLock::new(|| table(LIMIT as u32));
static LENGTHS: LazyLock<Vec<u8>> = LazyLock::new(|| naive::lengths(3 * LIMIT));
static WINS: LazyLock<Vec<bool>> = LazyLock::new(|| naive::wins(3 * LIMIT));

/// Lookahead is too slow for whole games here, and has tests of its own.
fn any_strategy() -> Select<Strategy> {
    select(vec![Strategy::Optimal, Strategy::TakeOne, Strategy::TakeLargest, Strategy::Random])
}

fn replay(first: Board, opening: &[i64], [alice, bob]: [Strategy; 2], seed: u64) -> Replay {
    let opening = Opening::new(first, opening.to_vec()).unwrap();
    Replay::new(
        Arc::clone(&TABLE),
        opening,
        Players { alice: Some(alice), bob: Some(bob), seed, random_percent: 0 },
    )
}

fn moves(replay: Replay) -> impl Iterator<Item = Move> {
    replay.filter_map(|event| match event {
        Event::Moved { played, .. } => Some(played),
        _ => None,
    })
}

fn first_take(n: i64, strategy: Strategy, seed: u64) -> i64 {
    moves(replay(board(n), &[], [strategy; 2], seed)).next().unwrap().take
}

#[test]
fn perfect_play_from_ten() {
    let game = moves(replay(board(10), &[], [Strategy::Optimal; 2], 0));
    assert_eq!(game.map(|played| played.after.get()).collect::<Vec<_>>(), [5, 4, 3, 2, 1]);
}

#[test]
fn the_simple_strategies_do_as_they_are_named() {
    for n in 2..500 {
        let largest = naive::takes(n as usize).max().unwrap() as i64;
        assert_eq!(first_take(n, Strategy::TakeLargest, 0), largest);
        assert_eq!(first_take(n, Strategy::TakeOne, 0), 1);
    }
}

/// The vectors come from a separate implementation of the method that the page gives.
#[test]
fn random_play_matches_the_documented_vectors() {
    let vectors: Vec<Vec<i64>> = include_str!("../../../docs/game.md")
        .lines()
        .skip_while(|line| !line.starts_with("| Seed |"))
        .skip(2)
        .take_while(|line| line.starts_with('|'))
        .map(|row| row.split('|').filter_map(|cell| cell.trim().parse().ok()).collect())
        .collect();
    assert_eq!(vectors.len(), 6);
    for vector in vectors {
        assert_eq!(first_take(vector[1], Strategy::Random, vector[0] as u64), vector[2]);
        assert_eq!(i64::from(roll(board(vector[1]), vector[0] as u64)), vector[3]);
    }
}

#[test]
fn random_play_is_uniform() {
    let mut counts = BTreeMap::new();
    for seed in 0..11_000 {
        *counts.entry(first_take(60, Strategy::Random, seed) as usize).or_insert(0) += 1;
    }
    assert!(counts.keys().copied().eq(naive::takes(60)));
    // Four standard deviations either side of 1,000.
    assert!(counts.values().all(|count| (880..1120).contains(count)), "{counts:?}");
}

/// The take from 60 of a side that would otherwise take 1.
fn diluted_take(seed: u64, random_percent: u8) -> i64 {
    let players = Players { alice: Some(Strategy::TakeOne), bob: None, seed, random_percent };
    let opening = Opening::new(board(60), Vec::new()).unwrap();
    moves(Replay::new(Arc::clone(&TABLE), opening, players)).next().unwrap().take
}

#[test]
fn a_move_is_random_when_its_roll_is_below_the_percent_and_its_take_is_still_uniform() {
    let mut counts = BTreeMap::new();
    for seed in 0..44_000 {
        let (roll, random) = (roll(board(60), seed), first_take(60, Strategy::Random, seed));
        assert_eq!(
            [0, roll, roll + 1, 100].map(|it| diluted_take(seed, it)),
            [1, 1, random, random]
        );
        *counts.entry(random as usize).or_insert(0) += usize::from(roll < 25);
    }
    assert!(counts.keys().copied().eq(naive::takes(60)));
    assert!(counts.values().all(|count| (875..1125).contains(count)), "{counts:?}");
}

/// The figures come from a separate simulation, against someone who takes at random half the time.
#[test]
fn the_percent_gives_a_smooth_ladder() {
    for (random_percent, expected) in [(0, 97), (10, 86), (25, 71), (50, 51), (75, 33), (100, 25)] {
        let server_wins = |&seed: &u64| {
            let (mut now, mut is_servers_turn) = (board(50 + seed % 150), seed % 300 < 150);
            while !now.is_over() {
                let (seed, random_percent) =
                    if is_servers_turn { (seed, random_percent) } else { (!seed, 50) };
                let players =
                    Players { alice: Some(Strategy::Optimal), bob: None, seed, random_percent };
                let turn = Replay::new(
                    Arc::clone(&TABLE),
                    Opening::new(now, Vec::new()).unwrap(),
                    players,
                );
                (now, is_servers_turn) = (moves(turn).next().unwrap().after, !is_servers_turn);
            }
            !is_servers_turn
        };
        let wins = (0..6000).filter(server_wins).count() / 60;
        assert!(wins.abs_diff(expected) <= 3, "at {random_percent}, the server wins {wins} of 100");
    }
}

#[test]
fn a_game_stops_when_the_caller_is_to_move() {
    let (caller, server) = (None, Some(Strategy::TakeOne));
    for (opening, alice, bob, boards, finishes) in [
        (&[][..], caller, caller, &[][..], false),
        (&[5, 1], caller, caller, &[5, 4], false),
        (&[5, 1, 2, 1], caller, caller, &[5, 4, 2, 1], true),
        (&[], server, caller, &[9], false),
        (&[5], caller, server, &[5, 4], false),
        (&[5, 1, 2], caller, server, &[5, 4, 2, 1], true),
    ] {
        let opening = Opening::new(board(10), opening.to_vec()).unwrap();
        let game = || {
            Replay::new(
                table(10),
                opening.clone(),
                Players { alice, bob, seed: 0, random_percent: 0 },
            )
        };
        assert_eq!(moves(game()).map(|played| played.after.get()).collect::<Vec<_>>(), boards);
        assert_eq!(matches!(game().last(), Some(Event::Finished { .. })), finishes);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn moves_are_legal_and_follow_on(
        first in any_board(), alice in any_strategy(), bob in any_strategy(), seed in any::<u64>(),
    ) {
        let (mut n, mut player) = (first.get(), Player::Alice);
        for played in moves(replay(first, &[], [alice, bob], seed)).take(300) {
            prop_assert_eq!((played.before.get(), played.player), (n, player));
            prop_assert!(0 < played.take && played.take < n && n % played.take == 0);
            prop_assert_eq!(played.after.get(), n - played.take);
            (n, player) = (played.after.get(), player.other());
        }
    }

    #[test]
    fn moves_are_judged_by_the_rules(n in 1..=3 * LIMIT, seed in any::<u64>()) {
        for played in moves(replay(board(n), &[], [Strategy::Random; 2], seed)) {
            let (before, after) = (played.before.get() as usize, played.after.get() as usize);
            let best = naive::ranking(before, &WINS, &LENGTHS)[0] as i64;
            prop_assert_eq!(played.expected_winner == played.player, !WINS[after]);
            prop_assert_eq!(played.moves_left, (after <= LIMIT).then_some(LENGTHS[after]));
            prop_assert_eq!(played.missed_take, (WINS[before] && WINS[after]).then_some(best));
        }
    }

    #[test]
    fn optimal_play_wins_every_won_game(
        first in any_board(), other in any_strategy(), seed in any::<u64>(),
    ) {
        let (winner, strategies) = match first.get() % 2 {
            0 => (Player::Alice, [Strategy::Optimal, other]),
            _ => (Player::Bob, [other, Strategy::Optimal]),
        };
        let last = replay(first, &[], strategies, seed).take(100_000).last();
        let won = matches!(last, Some(Event::Finished { winner: who, .. }) if who == winner);
        prop_assert!(won, "{last:?}");
    }

    #[test]
    fn two_optimal_players_take_the_games_length(n in 1..=LIMIT) {
        let game = moves(replay(board(n), &[], [Strategy::Optimal; 2], 0));
        prop_assert_eq!(game.count(), usize::from(LENGTHS[n]));
    }

    #[test]
    fn a_resume_at_any_move_gives_the_rest(
        first in any_board(), alice in any_strategy(), bob in any_strategy(),
        seed in any::<u64>(), opening_len in 0..8_usize,
    ) {
        let recorded = moves(replay(first, &[], [Strategy::Random; 2], !seed));
        let opening: Vec<_> = recorded.take(opening_len).map(|played| played.take).collect();
        let game = || replay(first, &opening, [alice, bob], seed);
        let events: Vec<_> = game().take(30).collect();
        for (index, event) in events.iter().enumerate() {
            if let Event::Moved { number, played } = event {
                let rest = game().resume(*number, played.after.get()).unwrap();
                prop_assert_eq!(&rest.take(29 - index).collect::<Vec<_>>(), &events[index + 1..]);
            }
        }
    }
}
