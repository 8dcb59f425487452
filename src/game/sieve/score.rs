//! A board's score: how much a player wants to hand that board over.
//!
//! Whoever hands over an even board loses, and wants the game long, so its score is
//! `length + 1`. Whoever hands over an odd board wins, and wants the game short, so its score
//! is `!(length + 1)`. Either way the best move has the highest score, and one `max` serves
//! winner and loser alike. Scores of different parity are never compared: an odd take always
//! changes the parity.

/// Below every board's score. It is also the score of "board 0", so that offering n the
/// take n, which the rules forbid, does no harm.
pub const NONE: u8 = 0;

/// The score of an even board, whose length is `!best`. For board 0 it wraps to [`NONE`].
pub fn of_even(best: u8) -> u8 {
    (!best).wrapping_add(1)
}

/// The score of an odd board, whose length is `best`. Board 1 gets no offer, so its length is 0.
pub fn of_odd(best: u8) -> u8 {
    !best.wrapping_add(1)
}

pub fn length(board: usize, score: u8) -> u8 {
    if board.is_multiple_of(2) { score - 1 } else { !score - 1 }
}

/// Lengths grow by one move at a time, so before any can wrap there is one of 254, whose score
/// is [`NONE`]. They grow like log n, and reach 194 by 10^9.
pub fn assert_no_overflow(start: usize, scores: &[u8]) {
    let boards = &scores[usize::from(start == 0)..];
    assert!(!boards.contains(&NONE), "a game's length does not fit in a byte");
}
