//! Strong play past the table: an alpha-beta search on how long the game will last.
//!
//! Only odd takes are tried, so a won game is never given away. The search deepens until a fixed
//! amount of work is spent, and uses whole numbers alone, so every machine finds the same take.
//!
//! Factoring is the dearest step. So a board's moves are found in two stages: those that trial
//! division shows, and the others only if none of those has refuted the line.

mod estimate;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::estimate::MOVE;
pub use self::estimate::{Estimator, Profile};
use super::divisors::Factors;
use super::{Board, Table};

/// How many of a board's moves are searched in each stage, the most promising first.
const WIDTH: usize = 20;
/// The same for the board to be played, where one more move costs little.
const ROOT_WIDTH: usize = 200;
const DEEPEST: i32 = 40;
/// How many steps of factoring take the time of one unit of work.
const STEPS_PER_UNIT: i64 = 4;

/// How hard the search tries for one move, in units of work. A unit is about the time of one
/// estimate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effort(pub i64);

impl Effort {
    /// For the first-ranked take.
    pub const QUICK: Self = Self(4000);
    /// For callers who ask to look ahead.
    pub const LONG: Self = Self(185_000);
}

/// The take to play from a board past the table.
pub fn take(table: &Table, board: Board, Effort(work): Effort) -> Option<i64> {
    let estimator = Estimator::new(table);
    let mut search = Search { table, estimator, moves: FxHashMap::default(), horizon: 0, work };

    let next = search.promising(board, &Factors::of(board.odd_part()), ROOT_WIDTH);
    let has_choice = next.len() > 1;
    search.moves.insert(board, Moves { next, is_complete: true, divisors_seen: 0 });
    while has_choice && search.work > 0 && search.horizon < DEEPEST {
        search.horizon += 2;
        search.best_score(board, 0, -i32::MAX, i32::MAX);
    }
    Some(board.get() - search.moves[&board].next.first()?.get())
}

struct Search<'a> {
    table: &'a Table,
    estimator: Estimator<'a>,
    moves: FxHashMap<Board, Moves>,
    horizon: i32,
    work: i64,
}

struct Moves {
    /// The boards that one leads to. The best so far stands first, and is tried first.
    next: Vec<Board>,
    /// Whether no second stage can add to them.
    is_complete: bool,
    /// How many divisors the first stage chose them from.
    divisors_seen: u64,
}

impl Search<'_> {
    /// The best score from `floor` to `ceiling`. It means nothing once the work is spent.
    fn best_score(&mut self, board: Board, played: i32, mut floor: i32, ceiling: i32) -> i32 {
        // Lines end with the winner to move, since guesses for the two sides do not compare well.
        if self.table.length(board).is_some() || (played >= self.horizon && board.is_won()) {
            return self.guess(board, played);
        }
        self.work -= 2;
        // On the last move of a line, taking 1 often refutes it with no factoring at all.
        let is_last = !board.is_won() && played + 1 >= self.horizon;
        if is_last && -self.guess(board.after(1), played + 1) >= ceiling {
            return ceiling;
        }

        let mut moves = self.moves.remove(&board).unwrap_or_else(|| self.first_stage(board));
        let (mut best, mut index) = (0, 0);
        while self.work > 0 && floor < ceiling {
            if index == moves.next.len() && !moves.is_complete {
                self.second_stage(board, &mut moves);
            }
            let Some(&after) = moves.next.get(index) else { break };
            let score = -self.best_score(after, played + 1, -ceiling, -floor);
            if score > floor && self.work > 0 {
                (floor, best) = (score, index);
            }
            index += 1;
        }
        moves.next[..=best].rotate_right(1);
        self.moves.insert(board, moves);
        floor
    }

    /// How the player to move likes `board`, reached after `played` moves: the winner wants the
    /// whole game short, and the loser long.
    fn guess(&self, board: Board, played: i32) -> i32 {
        let whole = played * MOVE + self.estimator.length(board);
        if board.is_won() { -whole } else { whole }
    }

    fn first_stage(&mut self, board: Board) -> Moves {
        let (factors, is_complete) = Factors::by_trial_division(board.odd_part());
        let next = self.promising(board, &factors, WIDTH);
        Moves { next, is_complete, divisors_seen: factors.divisor_count() }
    }

    fn second_stage(&mut self, board: Board, moves: &mut Moves) {
        moves.is_complete = true;
        let factors = Factors::of(board.odd_part());
        self.work -= 20 + factors.steps as i64 / STEPS_PER_UNIT;
        if factors.divisor_count() > moves.divisors_seen {
            let mut others = self.promising(board, &factors, WIDTH);
            others.retain(|after| !moves.next.contains(after));
            moves.next.append(&mut others);
        }
    }

    /// The best `width` of the boards that taking these factors' divisors leaves.
    fn promising(&mut self, board: Board, factors: &Factors, width: usize) -> Vec<Board> {
        let takes = factors.divisors().into_iter().filter(|&take| take < board.get());
        let mut next: SmallVec<[_; 32]> = takes
            .map(|take| board.after(take))
            .map(|after| (self.guess(after, 0), after))
            .collect();
        self.work -= 6 + next.len() as i64;
        if next.len() > width {
            next.select_nth_unstable(width);
            next.truncate(width);
        }
        next.sort_unstable();
        next.iter().map(|&(_, after)| after).collect()
    }
}
