//! A solution, in a few plain sentences.

use super::solve::Evidence;
use super::{Board, Player, Solution, Table, ranked_moves};

/// The most boards that an explanation names.
const NAMED: usize = 4;
const MORAL: &str = "It always comes down to parity. An odd number has only odd divisors, so from an \
    odd board you can only hand over an even one. From an even board you win, by handing over an odd \
    one.";

/// Says why the winner wins, in the terms of the method that decided it.
pub fn explain(table: &Table, solution: &Solution) -> String {
    let moral = match solution.evidence {
        Evidence::Parity => None,
        Evidence::Table { .. } | Evidence::Search { .. } => Some(MORAL.to_owned()),
    };
    let parts = [Some(reason(table, solution)), moral, advice(solution)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn reason(table: &Table, &Solution { board, winner, evidence, .. }: &Solution) -> String {
    let either = |if_alice, if_bob| if winner == Player::Alice { if_alice } else { if_bob };
    match evidence {
        Evidence::Table { length } => format!(
            "{} So {board} is {}, and {winner} wins, in {} with perfect play.",
            step(table, board),
            either("won", "lost"),
            count(length.into(), "move"),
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

/// The step of the DP that decides `board` from the boards below it.
fn step(table: &Table, board: Board) -> String {
    let (moves, total) = ranked_moves(table, Player::Alice, board, 0..NAMED);
    let mut boards: Vec<_> = moves.iter().map(|next| next.after).collect();
    if board.is_won() {
        return format!("{board} leads to {}, which is lost for whoever moves next.", boards[0]);
    }
    boards.sort_unstable_by(|a, b| b.cmp(a));
    let mut names: Vec<_> = boards.iter().map(Board::to_string).collect();
    names.extend((total > NAMED).then(|| count(total - NAMED, "other board")));
    let claim = match &names[..] {
        [] => return format!("There is no move from {board}."),
        [only] => format!("{only}, which is"),
        [first, second] => format!("{first} and {second}, and both are"),
        [most @ .., last] => format!("{} and {last}, and all are", most.join(", ")),
    };
    format!("{board} leads only to {claim} won by whoever moves next.")
}

fn advice(solution: &Solution) -> Option<String> {
    let take = solution.best_take?;
    let after = solution.board.after(take);
    // Past the table nobody knows which move is the fastest or the slowest.
    let claim = match (solution.winner, solution.length.is_some()) {
        (Player::Alice, true) => "Alice wins fastest by taking",
        (Player::Alice, false) => "Alice keeps the win by taking",
        (Player::Bob, true) => "Alice holds out longest by taking",
        (Player::Bob, false) => "Alice can resist by taking",
    };
    Some(format!("{claim} {take}, which leaves {after}."))
}

fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
