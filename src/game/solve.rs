//! Who wins from a board, by each of the three methods.

use super::ranking::best_take;
use super::search::{self, search};
use super::{Board, Player, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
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
    pub fn method(&self) -> Method {
        match self.evidence {
            Evidence::Table { .. } => Method::Table,
            Evidence::Parity => Method::Parity,
            Evidence::Search { .. } => Method::Search,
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

/// Solves `board`. Without a `method`, the table decides where it can and parity elsewhere.
pub fn solve(table: &Table, board: Board, method: Option<Method>) -> Result<Solution, BeyondLimit> {
    let beyond = |method, limit| BeyondLimit { board, method, limit };
    let length = table.length(board);
    let (won, evidence) = match (method, length) {
        (Some(Method::Table) | None, Some(length)) => (length % 2 == 1, Evidence::Table { length }),
        (Some(Method::Table), None) => return Err(beyond("the table", table.limit())),
        (Some(Method::Parity) | None, _) => (board.is_won(), Evidence::Parity),
        (Some(Method::Search), _) => {
            let outcome = search(board).ok_or(beyond("the memoized search", search::LIMIT))?;
            (outcome.won, Evidence::Search { visited: outcome.visited })
        }
    };
    Ok(Solution {
        board,
        winner: if won { Player::Alice } else { Player::Bob },
        best_take: best_take(table, board),
        length,
        evidence,
    })
}
