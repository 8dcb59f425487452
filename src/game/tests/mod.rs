mod divisors;
#[path = "../../../benches/compare/hard_boards.rs"]
mod hard_boards;
mod lookahead;
#[path = "../../../tests/naive/mod.rs"]
mod naive;
#[path = "../../../benches/compare/plain.rs"]
mod plain;
mod replay;
mod solve;
mod table;

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Board, Table};

fn board(n: impl TryInto<i64>) -> Board {
    n.try_into().ok().and_then(Board::new).unwrap()
}

fn table(limit: u32) -> Arc<Table> {
    Arc::new(Table::build(limit, |_| ()).unwrap())
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1025),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Boards of every magnitude.
fn any_board() -> impl Strategy<Value = Board> {
    (1..=i64::MAX, 0..63_u32).prop_map(|(n, shift)| board((n >> shift).max(1)))
}
