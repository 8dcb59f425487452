use proptest::prelude::*;

use super::{any_board, board, naive, plain, seeded, table};
use crate::game::Strategy::{Lookahead, Optimal};
use crate::game::ranking::best_take;
use crate::game::{Player, ranked_moves};

#[test]
fn in_the_table_it_is_optimal() {
    let (table, wins, lengths) = (table(700), naive::wins(700), naive::lengths(700));
    for n in 1..=700 {
        let best = naive::ranking(n, &wins, &lengths).first().map(|&take| take as i64);
        assert_eq!(Lookahead.choose(&table, board(n), 0), best);
    }
}

#[test]
fn past_any_table_both_efforts_come_close_to_perfect_play() {
    let (lengths, perfect) = (plain::lengths(4_000_000), table(4_000_000));
    for (limit, strategy, most_off) in
        [(1, Lookahead, 5), (100_000, Lookahead, 5), (1, Optimal, 9), (100_000, Optimal, 9)]
    {
        let (table, mut off) = (table(limit), 0);
        for (n, as_winner) in (3_999_993..=4_000_000).flat_map(|n| [(n, true), (n, false)]) {
            let (mut now, mut played) = (board(n), 0_u8);
            while !now.is_over() {
                let table = if now.is_won() == as_winner { &table } else { &perfect };
                (now, played) = (now.after(strategy.choose(table, now, 0).unwrap()), played + 1);
            }
            off += u32::from(played.abs_diff(lengths[n]));
        }
        assert!(off <= most_off * 16, "{strategy:?} is {off} off in 16 games, past {limit}");
    }
}

#[test]
fn at_ten_times_the_table_most_default_takes_are_the_best() {
    let (lengths, table) = (plain::lengths(2_000_000), table(200_000));
    let is_worse = |&n: &usize| {
        let take = best_take(&table, board(n)).unwrap() as usize;
        lengths[n - take] + 1 != lengths[n]
    };
    let worse = (1_999_001..=2_000_000).filter(is_worse).count();
    assert!(worse <= 150, "{worse} of 1,000 takes are not the best");
}

#[test]
fn past_the_table_a_list_has_the_best_take_then_winning_moves_and_follows_known_lengths_and_ties() {
    let table = table(100_000);
    for n in (100_001..200_000).step_by(97).map(board) {
        let (moves, _) = ranked_moves(&table, Player::Alice, n, 0..usize::MAX);
        assert_eq!(Some(moves[0].take), best_take(&table, n));
        assert!(moves.is_sorted_by_key(|listed| listed.after.is_won()));
        let known = moves.iter().filter_map(|listed| {
            let left = i32::from(listed.moves_left?);
            Some(if listed.after.is_won() {
                (1, -left, listed.take)
            } else {
                (0, left, -listed.take)
            })
        });
        assert!(known.is_sorted(), "from {n}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn it_keeps_a_won_game_and_depends_on_the_board_and_the_limit_alone(
        n in any_board(), limit in 1..100_000_u32,
    ) {
        for strategy in [Optimal, Lookahead] {
            let take = strategy.choose(&table(limit), n, 0);
            prop_assert_eq!(take, strategy.choose(&table(limit), n, 1));
            let changes_parity = |take| n.take(take).unwrap().is_won() != n.is_won();
            prop_assert!(take.map_or(n.is_over(), changes_parity));
        }
    }
}
