//! The ways a player can choose a take.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::divisors::Factors;
use super::ranking::{best_take, best_take_with};
use super::{Board, Effort, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Optimal,
    TakeOne,
    TakeLargest,
    Random,
    Lookahead,
}

impl Strategy {
    /// What one of its moves costs past the table: the effort of the search that chooses the take,
    /// or that names the take which a blunder missed. `None` if it never needs either.
    pub fn effort(self) -> Option<Effort> {
        match self {
            // An odd take is never a blunder.
            Self::TakeOne => None,
            Self::Optimal | Self::TakeLargest | Self::Random => Some(Effort::QUICK),
            Self::Lookahead => Some(Effort::LONG),
        }
    }

    /// The take to play, or `None` when the game is over.
    pub fn choose(self, table: &Table, board: Board, seed: u64) -> Option<i64> {
        if board.is_over() {
            return None;
        }
        match self {
            Self::Optimal => best_take(table, board),
            Self::TakeOne => Some(1),
            Self::TakeLargest => Some(board.get() / Factors::of(board.get()).smallest_prime()?),
            Self::Random => Some(random_take(board, seed)),
            Self::Lookahead => best_take_with(table, board, Effort::LONG),
        }
    }
}

/// From 0 to 99. A move is a random one if this is below the game's `random_percent`.
///
/// It starts from the seed's second output, and so is independent of [`random_take`], which starts
/// from the first. Callers rely on this exact method too.
pub fn roll(board: Board, seed: u64) -> u8 {
    let mut keys = SplitMix64::seed_from_u64(seed);
    keys.next_u64();
    (SplitMix64::seed_from_u64(keys.next_u64() ^ board.get() as u64).next_u64() % 100) as u8
}

/// Callers rely on this exact method, which `docs/game.md` defines: it must never change.
fn random_take(board: Board, seed: u64) -> i64 {
    let key = SplitMix64::seed_from_u64(seed).next_u64();
    let mut generator = SplitMix64::seed_from_u64(key ^ board.get() as u64);

    let factors = Factors::of(board.get());
    // The last divisor is the board itself.
    let takes = factors.divisor_count() - 1;
    // Without the lowest 2^64 mod `takes` draws, each take has equally many.
    let surplus = takes.wrapping_neg() % takes;
    loop {
        let draw = generator.next_u64();
        if draw >= surplus {
            return factors.divisor(draw % takes);
        }
    }
}
