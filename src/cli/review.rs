//! Puts the mistakes that the server has marked into words, and counts them.

use std::fmt;

use anstyle::Style;

use super::output::{BLUNDER, SLIP, count_moves};
use crate::proto::{GameStarted, Move, Player};

const NAMED: usize = 5;

#[derive(Default)]
pub struct Review {
    /// Alice's, then Bob's.
    sides: [Mistakes; 2],
    /// Whether the length of the board before the next move is known.
    knows_length: bool,
    /// How many moves could not be checked for slips. They are the first ones, since boards shrink.
    unchecked: i64,
}

#[derive(Default)]
struct Mistakes {
    blunders: Moves,
    slips: Moves,
    /// Whether any move of this side was checked for slips.
    was_checked: bool,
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
    pub fn start(&mut self, started: GameStarted) {
        self.knows_length = started.game_length.is_some();
    }

    pub fn judge(&mut self, played: &Move) -> Option<Mistake> {
        let side = &mut self.sides[usize::from(played.player() == Player::Bob)];
        match std::mem::replace(&mut self.knows_length, played.moves_left.is_some()) {
            true => side.was_checked = true,
            false => self.unchecked += 1,
        }
        let mistake = Mistake::of(played)?;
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

    /// What `player` made, such as "no blunder and 1 slip (move 4)".
    pub fn summary(&self, player: Player) -> String {
        let side = &self.sides[usize::from(player == Player::Bob)];
        let (blunders, slips) = (side.blunders.named("blunder"), side.slips.named("slip"));
        match (self.unchecked, side.was_checked) {
            (0, _) => format!("{blunders} and {slips}"),
            (last, true) => format!("{blunders} and, after move {last}, {slips}"),
            (_, false) => blunders,
        }
    }

    /// Names the moves that were not checked for slips, if there are any.
    pub fn unchecked(&self) -> Option<String> {
        let moves = match self.unchecked {
            0 => return None,
            1 => "Move 1 was".to_owned(),
            last => format!("Moves 1 to {last} were"),
        };
        Some(format!("{moves} played from past the table, and not checked for slips."))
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
