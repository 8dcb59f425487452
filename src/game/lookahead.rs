//! Strong play past the table: an alpha-beta search on how long the game will last.
//!
//! Only odd takes are tried, so a won game is never given away. The search deepens until a fixed
//! amount of work is spent, and uses whole numbers alone, so every machine finds the same take.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::ranking::best_take;
use super::{Board, Table};

/// One move, in the fixed point of estimates.
const MOVE: i32 = 1024;
/// How many moves a game gains when its board doubles.
const MOVES_PER_OCTAVE: i32 = 9;
/// A board's last six bits say how soon it can be halved. More of them make play no better.
const RESIDUES: usize = 64;
/// How many of a board's moves are searched, the most promising first.
const WIDTH: usize = 32;
/// For one move. A unit is about the time of one estimate.
const WORK: i64 = 60_000;
const DEEPEST: i32 = 40;

/// A smaller table has too few boards to estimate from, and this one stands in for it.
static SMALLEST: LazyLock<Option<Table>> =
    LazyLock::new(|| Table::build_on(1, 1 << 16, |_| ()).ok());

/// The take to play from a board that is not over.
pub fn take(table: &Table, board: Board) -> Option<i64> {
    if table.length(board).is_some() {
        return best_take(table, board);
    }
    let larger = SMALLEST.as_ref().filter(|smallest| smallest.limit() > table.limit());
    let table = larger.unwrap_or(table);
    let profile = table.profile.get_or_init(|| Profile::of(table));
    let mut search = Search { table, profile, moves: HashMap::new(), horizon: 0, work: WORK };
    let next = search.expand(board);
    let has_choice = next.len() > 1;
    search.moves.insert(board, next);
    while has_choice && search.work > 0 && search.horizon < DEEPEST {
        search.horizon += 2;
        search.best_score(board, 0, -i32::MAX, i32::MAX);
    }
    Some(board.get() - search.moves[&board].first()?.get())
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

/// [`MOVES_PER_OCTAVE`] × log2, with a parabola through each octave for the fraction.
fn trend(board: Board) -> i32 {
    let octave = board.get().ilog2();
    let part = (board.get() << (62 - octave) >> 52) as i32 - MOVE;
    MOVES_PER_OCTAVE * (octave as i32 * MOVE + part + part * (MOVE - part) / (3 * MOVE))
}

struct Search<'a> {
    table: &'a Table,
    profile: &'a Profile,
    /// The boards that each one leads to. The best so far stands first, and is tried first.
    moves: HashMap<Board, Vec<Board>>,
    horizon: i32,
    work: i64,
}

impl Search<'_> {
    /// How the player to move likes `board`, reached after `played` moves: the winner wants the
    /// whole game short, and the loser long.
    fn guess(&self, board: Board, played: i32) -> i32 {
        let estimate = || trend(board) + self.profile.0[board.get() as usize % RESIDUES];
        let left =
            self.table.length(board).map_or_else(estimate, |length| i32::from(length) * MOVE);
        if board.is_won() { -(played * MOVE + left) } else { played * MOVE + left }
    }

    fn expand(&mut self, board: Board) -> Vec<Board> {
        let mut next: Vec<_> = board.odd_takes().map(|take| board.after(take)).collect();
        // Factoring takes about the fourth root of a number.
        self.work -=
            16 + (1 << (board.odd_part().ilog2().saturating_sub(22) / 4)) + next.len() as i64;
        next.sort_by_cached_key(|&after| (self.guess(after, 0), after));
        next.truncate(WIDTH);
        next
    }

    /// The best score from `floor` to `ceiling`. It means nothing once the work is spent.
    fn best_score(&mut self, board: Board, played: i32, mut floor: i32, ceiling: i32) -> i32 {
        // Lines end with the winner to move, since guesses for the two sides do not compare well.
        if self.table.length(board).is_some() || (played >= self.horizon && board.is_won()) {
            return self.guess(board, played);
        }
        self.work -= 2;
        let mut next = self.moves.remove(&board).unwrap_or_else(|| self.expand(board));
        let mut best = 0;
        for (index, &after) in next.iter().enumerate() {
            if self.work <= 0 || floor >= ceiling {
                break;
            }
            let score = -self.best_score(after, played + 1, -ceiling, -floor);
            if score > floor && self.work > 0 {
                (floor, best) = (score, index);
            }
        }
        next[..=best].rotate_right(1);
        self.moves.insert(board, next);
        floor
    }
}
