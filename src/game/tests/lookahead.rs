use proptest::prelude::*;

use super::{any_board, board, naive, plain, seeded, table};
use crate::game::Strategy::{Lookahead, Optimal};

#[test]
fn in_the_table_it_is_optimal() {
    let (table, wins, lengths) = (table(700), naive::wins(700), naive::lengths(700));
    for n in 1..=700 {
        let best = naive::ranking(n, &wins, &lengths).first().map(|&take| take as i64);
        assert_eq!(Lookahead.choose(&table, board(n), 0), best);
    }
}

#[test]
fn past_any_table_it_comes_close_to_perfect_play() {
    let (lengths, perfect) = (plain::lengths(4_000_000), table(4_000_000));
    for limit in [1, 100_000] {
        let (table, mut off) = (table(limit), 0);
        for (n, as_winner) in (3_999_993..=4_000_000).flat_map(|n| [(n, true), (n, false)]) {
            let (mut now, mut played) = (board(n), 0_u8);
            while !now.is_over() {
                let (strategy, table) = if now.is_won() == as_winner {
                    (Lookahead, &table)
                } else {
                    (Optimal, &perfect)
                };
                (now, played) = (now.after(strategy.choose(table, now, 0).unwrap()), played + 1);
            }
            off += u32::from(played.abs_diff(lengths[n]));
        }
        assert!(off <= 5 * 16, "{off} moves off in 16 games, with a table of {limit}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn it_keeps_a_won_game_and_depends_on_the_board_and_the_limit_alone(
        n in any_board(), limit in 1..100_000_u32,
    ) {
        let take = Lookahead.choose(&table(limit), n, 0);
        prop_assert_eq!(take, Lookahead.choose(&table(limit), n, 1));
        prop_assert!(take.map_or(n.is_over(), |take| n.take(take).unwrap().get() % 2 != n.get() % 2));
    }
}
