//! A guess at the length of a board past the table, in whole numbers.

use crate::game::{Board, Table};

/// One move, in the fixed point of estimates.
pub const MOVE: i32 = 1024;
/// What halving the board is worth. A game really gains about nine moves when its board doubles,
/// but play is stronger when this weighs less against the other terms.
const MOVES_PER_OCTAVE: i32 = 7;
/// A board's last six bits say how soon it can be halved. More of them make play no better.
const RESIDUES: usize = 64;
/// What each of these divisors is worth to the player to move, whom it gives more takes to choose
/// from. Like the slope, they were tuned in games from 63-bit boards.
const CHOICES: [(u64, i32); 6] = [(3, 128), (5, 96), (7, 96), (9, 64), (11, 64), (13, 64)];

/// Gives a length for every board: the table's where it has one, and a guess elsewhere.
pub struct Estimator<'a> {
    table: &'a Table,
    profile: &'a Profile,
}

impl<'a> Estimator<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, profile: table.profile.get_or_init(|| Profile::of(table)) }
    }

    /// In the fixed point of [`MOVE`].
    pub fn length(&self, board: Board) -> i32 {
        match self.table.length(board) {
            Some(length) => i32::from(length) * MOVE,
            None => trend(board) + self.profile.0[board.get() as usize % RESIDUES],
        }
    }
}

/// For each residue, what the lengths at the table's end have beyond their [`trend`].
pub struct Profile([i32; RESIDUES]);

impl Profile {
    fn of(table: &Table) -> Self {
        let (last, mut sums) = (i64::from(table.limit()), [(0, 0); RESIDUES]);
        for board in ((last / 2).max(last - (1 << 16))..=last).filter_map(Board::new) {
            let (sum, count) = &mut sums[board.get() as usize % RESIDUES];
            *sum += table.length(board).map_or(0, |length| i32::from(length) * MOVE) - trend(board);
            *count += 1;
        }
        Self(sums.map(|(sum, count)| sum / count.max(1)))
    }
}

/// What a board's size and small divisors say of its length.
fn trend(board: Board) -> i32 {
    let n = board.get() as u64;
    let worth = |(divisor, worth)| i32::from(n.is_multiple_of(divisor)) * worth;
    let choices: i32 = CHOICES.into_iter().map(worth).sum();
    // The winner uses a choice to shorten the game, and the loser to lengthen it.
    MOVES_PER_OCTAVE * log2(n) + if board.is_won() { -choices } else { choices }
}

/// With a parabola through each octave for the fraction.
fn log2(n: u64) -> i32 {
    let octave = n.ilog2();
    let part = (n << (62 - octave) >> 52) as i32 - MOVE;
    octave as i32 * MOVE + part + part * (MOVE - part) / (3 * MOVE)
}
