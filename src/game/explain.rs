//! A solution, in a few plain sentences.

use super::solve::Evidence;
use super::{Player, Solution};

/// Says why the winner wins, in the terms of the method that decided it.
pub fn explain(solution: &Solution) -> String {
    format!("{} {}", reason(solution), advice(solution))
}

fn reason(&Solution { board, winner, evidence, .. }: &Solution) -> String {
    let either = |if_alice, if_bob| if winner == Player::Alice { if_alice } else { if_bob };
    match evidence {
        Evidence::Table { length } => format!(
            "The table says that the game from {board} lasts {} when the winner hurries and the \
             loser stalls. That is an {} number, so {} is left without a move and {winner} wins.",
            count(length.into(), "move"),
            either("odd", "even"),
            winner.other(),
        ),
        Evidence::Parity => format!(
            "An odd board has only odd divisors, so it always hands over an even one, and an even \
             board can always hand over an odd one. The last board, 1, is odd, so whoever gets \
             the odd boards loses. {board} is {}, so {winner} wins.",
            either("even", "odd"),
        ),
        Evidence::Search { visited } => format!(
            "A board is won if some move from it leaves a lost board. The search visited {} and \
             found {} from {board}, so {winner} wins.",
            count(visited, "board"),
            either("such a move", "no such move"),
        ),
    }
}

fn advice(solution: &Solution) -> String {
    let Some(take) = solution.best_take else {
        return "Alice cannot move at all.".to_owned();
    };
    let after = solution.board.after(take);
    // Past the table nobody knows which move is the fastest or the slowest.
    let claim = match (solution.winner, solution.length.is_some()) {
        (Player::Alice, true) => "Alice wins fastest by taking",
        (Player::Alice, false) => "Alice keeps the win by taking",
        (Player::Bob, true) => "Alice holds out longest by taking",
        (Player::Bob, false) => "Alice may as well take",
    };
    let caveat = if solution.length.is_some() {
        ""
    } else {
        " The board is past the table, so the game's length is unknown."
    };
    format!("{claim} {take}, which leaves {after}.{caveat}")
}

fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
