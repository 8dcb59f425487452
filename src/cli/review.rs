//! Finds a game's mistakes in its events.

use std::fmt;

use super::output::count_moves;
use crate::proto::{Move, Player};

const NAMED: usize = 5;

#[derive(Default)]
pub struct Review {
    /// The length of the board before the next move.
    pub length: Option<i32>,
    /// Alice's, then Bob's.
    sides: [Mistakes; 2],
}

#[derive(Default)]
pub struct Mistakes {
    blunders: Moves,
    slips: Moves,
}

#[derive(Default)]
struct Moves {
    count: usize,
    first: Vec<i64>,
}

pub enum Mistake {
    Blunder {
        missed: i64,
    },
    /// It keeps the outcome, but wins later or loses sooner than it could.
    Slip {
        length: i32,
        best: i32,
    },
}

impl Review {
    pub fn judge(&mut self, played: &Move) -> Option<Mistake> {
        let best = std::mem::replace(&mut self.length, played.moves_left);
        let side = &mut self.sides[usize::from(played.player() == Player::Bob)];
        let (mistake, moves) = match (played.missed_take, best, played.moves_left) {
            (Some(missed), ..) => (Mistake::Blunder { missed }, &mut side.blunders),
            (None, Some(best), Some(left)) if left != best - 1 => {
                (Mistake::Slip { length: left + 1, best }, &mut side.slips)
            }
            _ => return None,
        };
        moves.count += 1;
        if moves.count <= NAMED {
            moves.first.push(played.number);
        }
        Some(mistake)
    }

    pub fn sides(&self) -> impl Iterator<Item = (Player, &Mistakes)> {
        [Player::Alice, Player::Bob].into_iter().zip(&self.sides)
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Blunder { missed } => write!(f, "blunder: {missed} wins"),
            Self::Slip { length, best } => {
                let outcome = if length > best { "wins" } else { "loses" };
                write!(f, "slip: {outcome} in {}, not {best}", count_moves(length.into()))
            }
        }
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} and {}", self.blunders.named("blunder"), self.slips.named("slip"))
    }
}

impl Moves {
    fn named(&self, noun: &str) -> String {
        let numbers = self.first.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        match self.count {
            0 => format!("no {noun}"),
            1 => format!("1 {noun} (move {numbers})"),
            count @ ..=NAMED => format!("{count} {noun}s (moves {numbers})"),
            count => format!("{count} {noun}s (moves {numbers}, …)"),
        }
    }
}
