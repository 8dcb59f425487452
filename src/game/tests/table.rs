use super::{board, naive, table};
use crate::game::table::{Table, TableError};

fn lengths(table: &Table) -> Vec<u8> {
    (1..=table.limit()).map(|n| table.length(board(n)).unwrap()).collect()
}

#[test]
fn lengths_are_those_of_the_rules() {
    assert_eq!(lengths(&table(20_000)), naive::lengths(20_000)[1..]);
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
