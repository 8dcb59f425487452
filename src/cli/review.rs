//! Puts the mistakes that the server has marked into words, and counts them.

use std::fmt;

use anstyle::Style;

use super::output::{BLUNDER, SLIP, count_moves};
use crate::proto::{Move, Player};

const NAMED: usize = 5;

#[derive(Default)]
pub struct Review {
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
    Blunder { missed: i64 },
    Slip { length: i32, best: i32, better_take: i64 },
}

impl Mistake {
    pub fn of(played: &Move) -> Option<Self> {
        if let Some(missed) = played.missed_take {
            return Some(Self::Blunder { missed });
        }
        let (length, lost) = (played.moves_left? + 1, played.moves_lost?);
        let wins = played.expected_winner == played.player;
        let best = if wins { length - lost } else { length + lost };
        Some(Self::Slip { length, best, better_take: played.better_take? })
    }

    pub fn style(&self) -> Style {
        if let Self::Blunder { .. } = self { BLUNDER } else { SLIP }
    }
}

impl Review {
    pub fn judge(&mut self, played: &Move) -> Option<Mistake> {
        let mistake = Mistake::of(played)?;
        let side = &mut self.sides[usize::from(played.player() == Player::Bob)];
        let moves = match mistake {
            Mistake::Blunder { .. } => &mut side.blunders,
            Mistake::Slip { .. } => &mut side.slips,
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
            Self::Slip { length, best, better_take } => {
                let outcome = if length > best { "wins" } else { "loses" };
                let moves = count_moves(length.into());
                write!(f, "slip: {outcome} in {moves}, not {best}; {better_take} is better")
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
            count => format!("{count} {noun}s (moves {numbers}, ...)"),
        }
    }
}
