//! The rules: boards, legal takes, and whose turn it is.

use std::fmt;

use super::divisors::Factors;

/// The number on the board, from 1 to 2^63 − 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Board(i64);

impl Board {
    pub fn new(n: i64) -> Option<Self> {
        (n >= 1).then_some(Self(n))
    }

    pub fn get(self) -> i64 {
        self.0
    }

    /// Whether the player to move has no move, and so has lost.
    pub fn is_over(self) -> bool {
        self.0 == 1
    }

    /// Whether the player to move wins with perfect play.
    ///
    /// An odd board has only odd divisors, so it always hands over an even one.
    /// An even board can always hand over an odd one, and the last board, 1, is odd.
    pub fn is_won(self) -> bool {
        self.0 % 2 == 0
    }

    /// The Sprague–Grundy value, which is the number of times 2 divides the board.
    pub fn nim_value(self) -> u32 {
        self.0.trailing_zeros()
    }

    /// The largest odd divisor.
    pub(super) fn odd_part(self) -> i64 {
        self.0 >> self.0.trailing_zeros()
    }

    /// The board that taking `take` leaves, if the rules allow it.
    pub fn take(self, take: i64) -> Result<Self, IllegalTake> {
        let board = self.0;
        if self.is_over() {
            Err(IllegalTake::GameOver { take })
        } else if !(1..board).contains(&take) {
            Err(IllegalTake::OutOfRange { take, board })
        } else if board % take != 0 {
            Err(IllegalTake::NotADivisor { take, board })
        } else {
            Ok(Self(board - take))
        }
    }

    /// [`Self::take`], for a take that is known to be legal.
    pub(super) fn after(self, take: i64) -> Self {
        debug_assert_eq!(self.take(take), Ok(Self(self.0 - take)));
        Self(self.0 - take)
    }

    /// Every legal take, in no useful order.
    pub(super) fn takes(self) -> impl Iterator<Item = i64> {
        let mut divisors = Factors::of(self.0).divisors();
        divisors.pop();
        divisors.into_iter()
    }

    /// About how many takes there are, with no factoring beyond the smallest primes. A board with
    /// very many takes has mostly those.
    pub fn rough_take_count(self) -> u32 {
        Factors::by_trial_division(self.0).0.divisor_count() as u32
    }

    /// The takes that matter. An even one exists only on a won board, and gives it away.
    pub(super) fn odd_takes(self) -> impl Iterator<Item = i64> {
        Factors::of(self.odd_part()).divisors().into_iter().filter(move |&take| take < self.0)
    }
}

impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why the rules forbid a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IllegalTake {
    #[error("{take} cannot be taken, because the board shows 1 and the game is over")]
    GameOver { take: i64 },
    #[error("{take} cannot be taken from {board}; take a divisor above 0 and below {board}")]
    OutOfRange { take: i64, board: i64 },
    #[error("{take} does not divide {board}; take a divisor above 0 and below {board}")]
    NotADivisor { take: i64, board: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Player {
    Alice,
    Bob,
}

impl Player {
    /// Who is to move once `played` moves have been made.
    pub fn on_turn(played: i64) -> Self {
        if played % 2 == 0 { Self::Alice } else { Self::Bob }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Alice => Self::Bob,
            Self::Bob => Self::Alice,
        }
    }

    /// Who wins with perfect play when this player is to move on `board`.
    pub fn winner_from(self, board: Board) -> Self {
        if board.is_won() { self } else { self.other() }
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Alice => "Alice",
            Self::Bob => "Bob",
        })
    }
}
