use super::{board, naive, plain, table};
use crate::game::sieve::{self, score};
use crate::game::table::{Table, TableError};

fn lengths(table: &Table) -> Vec<u8> {
    (1..=table.limit()).map(|n| table.length(board(n)).unwrap()).collect()
}

#[test]
fn lengths_are_those_of_the_rules() {
    let expected = naive::lengths(20_000);
    assert_eq!(lengths(&table(20_000)), expected[1..]);
    assert_eq!(plain::lengths(20_000), expected);
}

#[test]
fn the_sieve_equals_the_plain_dp_at_any_limit_block_and_thread_count() {
    // More than twice round the sieve's ring.
    let expected = plain::lengths(1_100_000);
    for (power, threads) in (3..=16).zip([1, 2, 5].into_iter().cycle()) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let block = 1 << power;
        let edges = [1, 2, 3, 4, 8, 9].into_iter().flat_map(|k| k * block - 2..=k * block + 1);
        let small = (1..100).filter(|_| block <= 32);
        let long = [10, 13, 16].contains(&power).then_some(expected.len() - 1);
        for limit in edges.filter(|&limit| limit < 70_000).chain(small).chain(long) {
            let mut scores = vec![0; limit + 1];
            pool.install(|| sieve::fill(&mut scores, block, |_| ()));
            let wrong = (1..=limit).find(|&n| score::length(n, scores[n]) != expected[n]);
            assert_eq!(wrong, None, "limit {limit}, block {block}, {threads} threads");
        }
    }
}

#[test]
fn scores_hold_every_length_until_one_overflows() {
    // Taking 1 for ever, as if board n had the length n − 1.
    let mut scores = vec![score::NONE];
    for n in 1..=255_usize {
        let of = if n.is_multiple_of(2) { score::of_even } else { score::of_odd };
        scores.push(of(scores[n - 1]));
    }
    assert!((1..255).all(|n| usize::from(score::length(n, scores[n])) == n - 1));
    score::assert_no_overflow(0, &scores[..255]);
    assert!(std::panic::catch_unwind(|| score::assert_no_overflow(0, &scores)).is_err());
}

#[test]
fn worked_values_hold() {
    let lengths = lengths(&table(1 << 24));
    assert_eq!(lengths[..20], [0, 1, 2, 3, 4, 3, 4, 5, 6, 5, 6, 7, 8, 5, 8, 9, 10, 7, 8, 9]);
    assert_eq!((lengths[1000 - 1], lengths[1_000_000 - 1]), (33, 97));
    for (limit, sum, peak) in [(10_000_000, 1_135_639_886, 132), (1 << 24, 2_009_198_532, 140)] {
        assert_eq!(lengths[..limit].iter().map(|&length| u64::from(length)).sum::<u64>(), sum);
        assert_eq!(lengths[..limit].iter().max(), Some(&peak));
    }
}

#[test]
fn no_length_is_known_past_the_limit() {
    for limit in [1, 2, 1000] {
        let table = table(limit);
        assert_eq!(table.limit(), limit);
        assert!(table.length(board(limit)).is_some());
        assert_eq!(table.length(board(limit + 1)), None);
        assert_eq!(table.length(board(i64::MAX)), None);
    }
}

#[test]
fn a_limit_out_of_range_is_refused() {
    for limit in [0, 1 << 31] {
        assert!(matches!(Table::build(limit, |_| ()), Err(TableError::BadLimit(_))));
    }
}
