//! The one ranking of moves, and the verdict on a move.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::lookahead::{self, Effort, Estimator};
use super::{Board, Player, Table};

/// A move's place in the ranking. Smaller is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Past the table the search's take leads, since it has seen further than an estimate does.
    follows_best: bool,
    loses: bool,
    /// The winner wants few moves left and the loser many, so a losing move has it negated.
    moves_left: i32,
    /// Ties go to the winner's largest take, so a winning move has it negated.
    take: i64,
}

impl Rank {
    fn new(board: Board, take: i64, length: impl Fn(Board) -> i32) -> Self {
        let after = board.after(take);
        if after.is_won() {
            Self { follows_best: true, loses: true, moves_left: -length(after), take }
        } else {
            Self { follows_best: true, loses: false, moves_left: length(after), take: -take }
        }
    }
}

/// The first-ranked take, or `None` when the game is over.
pub fn best_take(table: &Table, board: Board) -> Option<i64> {
    best_take_with(table, board, Effort::QUICK)
}

/// The best take in the table, and past it the choice of a search with this `effort`.
pub fn best_take_with(table: &Table, board: Board, effort: Effort) -> Option<i64> {
    let table = table.for_ranking(board);
    let Some(length) = table.length(board) else {
        let take = lookahead::take(table, board, effort)?;
        // The search knows nothing of the rule for ties.
        let Some(left) = table.length(board.after(take)) else { return Some(take) };
        return take_that_leaves(table, board, left);
    };
    let cached = table.best_takes.get(board.get() as usize);
    if let Some(take @ 1..) = cached.map(|take| take.load(Relaxed)) {
        return Some(take.into());
    }
    let take = take_that_leaves(table, board, length.checked_sub(1)?)?;
    if let (Some(cached), Ok(take)) = (cached, take.try_into()) {
        cached.store(take, Relaxed);
    }
    Some(take)
}

/// The first-ranked of the takes that leave a game of this `length`.
fn take_that_leaves(table: &Table, board: Board, length: u8) -> Option<i64> {
    let fits = |&take: &i64| table.length(board.after(take)) == Some(length);
    // Takes that need no factoring, in the order that wins ties: the winner's largest first,
    // or the loser's smallest.
    let odd = board.odd_part();
    let small_divisors = (1..64).step_by(2).filter(|divisor| odd % divisor == 0);
    let mut favourites =
        small_divisors.map(|small| if board.is_won() { odd / small } else { small });
    let rank = |&take: &i64| Rank::new(board, take, |_| length.into());
    favourites.find(fits).or_else(|| board.odd_takes().filter(fits).min_by_key(rank))
}

/// The moves at these `places` of the ranking, and the number of moves in all.
pub fn ranked_moves(
    table: &Table,
    player: Player,
    board: Board,
    places: Range<usize>,
) -> (Vec<Move>, usize) {
    let best = best_take(table, board);
    let estimator = Estimator::new(table.for_ranking(board));
    let rank = |take| Rank {
        follows_best: Some(take) != best,
        ..Rank::new(board, take, |after| estimator.length(after))
    };
    let mut ranks: Vec<_> = board.takes().map(rank).collect();
    let total = ranks.len();
    // A board can have 161,279 moves, so only those asked for are sorted.
    if places.end < total {
        ranks.select_nth_unstable(places.end);
        ranks.truncate(places.end);
    }
    if places.start < ranks.len() {
        ranks.select_nth_unstable(places.start);
    }
    let page = ranks.get_mut(places.start..).unwrap_or_default();
    page.sort_unstable();

    let judge = |rank: &Rank| Move::judge(table, player, board, rank.take.abs(), || best);
    (page.iter().map(judge).collect(), total)
}

/// A legal move, judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub player: Player,
    pub before: Board,
    pub take: i64,
    pub after: Board,
    pub expected_winner: Player,
    pub moves_left: Option<u8>,
    /// The first-ranked take, if this move gave a won game away.
    pub missed_take: Option<i64>,
    pub slip: Option<Slip>,
}

/// A take that keeps the outcome, but wins later or loses sooner than it could.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slip {
    pub moves_lost: u8,
    /// The first-ranked take.
    pub better_take: i64,
}

impl Move {
    /// Judges a legal take. `best` gives [`best_take`], and is called only on a mistake.
    #[inline]
    pub(super) fn judge(
        table: &Table,
        player: Player,
        before: Board,
        take: i64,
        best: impl FnOnce() -> Option<i64>,
    ) -> Self {
        let after = before.after(take);
        let blunder = before.is_won() && after.is_won();
        let moves_left = table.length(after);
        let moves_lost = match (table.length(before), moves_left) {
            (Some(length), Some(left)) if !blunder => left.abs_diff(length - 1),
            _ => 0,
        };
        let better_take = if blunder || moves_lost > 0 { best() } else { None };
        Self {
            player,
            before,
            take,
            after,
            expected_winner: player.other().winner_from(after),
            moves_left,
            missed_take: better_take.filter(|_| blunder),
            slip: better_take
                .filter(|_| !blunder)
                .map(|better_take| Slip { moves_lost, better_take }),
        }
    }
}
