//! A board's score: how much a player wants to hand that board over.
//!
//! A score holds the length of the game for the player who hands the board over. That player
//! loses by an even board, and wants the length long. By an odd board they win, and want it
//! short, so there its bits are flipped. Either way the best move has the highest score, and
//! one `max` serves winner and loser alike.

/// Below every board's score. It is also the score of "board 0", so that offering n the
/// take n, which the rules forbid, does no harm.
pub const NONE: u8 = 0;

/// The score of an even board, from the best score that it was offered.
pub fn of_even(best: u8) -> u8 {
    (!best).wrapping_add(1)
}

/// The score of an odd board, from the best score that it was offered. Board 1 gets no offer.
pub fn of_odd(best: u8) -> u8 {
    !best.wrapping_add(1)
}

pub fn length(board: usize, score: u8) -> u8 {
    if board.is_multiple_of(2) { score - 1 } else { !score - 1 }
}

/// Lengths grow by one move at a time, so before any can wrap there is one of 254, whose score
/// is [`NONE`]. They grow like log n, and peak at 206 in the largest table.
pub fn assert_no_overflow(start: usize, scores: &[u8]) {
    let boards = &scores[usize::from(start == 0)..];
    assert!(!boards.contains(&NONE), "a game's length does not fit in a byte");
}
