//! Who wins from a board, by each of the three methods.

use super::ranking::best_take_with;
use super::search::{self, search};
use super::{Board, Effort, Player, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolveMethod {
    Table,
    Parity,
    Search,
}

/// What a method found out on its way to the winner.
#[derive(Clone, Copy, Debug)]
pub enum Evidence {
    Table { length: u8 },
    Parity,
    Search { visited: usize },
}

/// What perfect play makes of a board, with Alice to move.
#[derive(Clone, Copy, Debug)]
pub struct Solution {
    pub board: Board,
    pub winner: Player,
    pub best_take: Option<i64>,
    pub length: Option<u8>,
    pub(super) evidence: Evidence,
}

impl Solution {
    /// The method that decided the winner.
    pub fn method(&self) -> SolveMethod {
        match self.evidence {
            Evidence::Table { .. } => SolveMethod::Table,
            Evidence::Parity => SolveMethod::Parity,
            Evidence::Search { .. } => SolveMethod::Search,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("n is {board}, but {method} reaches only {limit}; the parity method reaches every n")]
pub struct BeyondLimit {
    board: Board,
    method: &'static str,
    pub limit: u32,
}

impl SolveMethod {
    pub fn check_reach(self, table: &Table, board: Board) -> Result<(), BeyondLimit> {
        let (method, limit) = match self {
            Self::Table => ("the table", table.limit()),
            Self::Search => ("the memoized search", search::LIMIT),
            Self::Parity => return Ok(()),
        };
        if board.get() <= limit.into() { Ok(()) } else { Err(BeyondLimit { board, method, limit }) }
    }
}

/// Solves `board`. Without a `method`, the table decides where it can and parity elsewhere.
///
/// A `method` must [reach](SolveMethod::check_reach) the board. The `effort` is that of the search for
/// the best take past the table.
pub fn solve(table: &Table, board: Board, method: Option<SolveMethod>, effort: Effort) -> Solution {
    assert!(method.is_none_or(|method| method.check_reach(table, board).is_ok()));
    let length = table.length(board);
    let (won, evidence) = match (method, length) {
        (Some(SolveMethod::Search), _) => {
            let outcome = search(board);
            (outcome.won, Evidence::Search { visited: outcome.visited })
        }
        (Some(SolveMethod::Parity), _) | (_, None) => (board.is_won(), Evidence::Parity),
        (_, Some(length)) => (length % 2 == 1, Evidence::Table { length }),
    };
    Solution {
        board,
        winner: if won { Player::Alice } else { Player::Bob },
        best_take: best_take_with(table, board, effort),
        length,
        evidence,
    }
}
