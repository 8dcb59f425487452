//! The Divisor Game itself. Nothing here knows of gRPC or of async.

mod board;
mod divisors;
mod explain;
mod lookahead;
mod ranking;
mod replay;
mod rho;
mod search;
mod sieve;
mod solve;
mod strategy;
mod table;

pub use board::{Board, IllegalTake, Player};
pub use explain::explain;
pub use lookahead::Effort;
pub use ranking::{Move, ranked_moves};
pub use replay::{BadResume, Event, NextMove, Opening, Players, Replay};
pub use solve::{BeyondLimit, Solution, SolveMethod, solve};
pub use strategy::Strategy;
pub use table::Table;

#[cfg(test)]
mod tests;
