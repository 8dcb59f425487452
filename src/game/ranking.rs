//! The one ranking of moves, and the verdict on a move.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Board, Player, Table};

/// A move's place in the ranking. Smaller is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    loses: bool,
    /// The winner wants few moves left and the loser many, so a losing move has it negated.
    moves_left: i16,
    /// Ties go to the winner's largest take, so a winning move has it negated.
    take: i64,
}

fn rank(table: &Table, board: Board, take: i64) -> Rank {
    let after = board.after(take);
    // Unknown counts as longer than any known length.
    let moves_left = table.length(after).map_or(i16::MAX, i16::from);
    if after.is_won() {
        Rank { loses: true, moves_left: -moves_left, take }
    } else {
        Rank { loses: false, moves_left, take: -take }
    }
}

/// The first-ranked take, or `None` when the game is over.
pub fn best_take(table: &Table, board: Board) -> Option<i64> {
    let cached = usize::try_from(board.get()).ok().and_then(|n| table.best_takes.get(n));
    if let Some(take @ 1..) = cached.map(|take| take.load(Relaxed)) {
        return Some(take.into());
    }
    let take = find_best_take(table, board)?;
    if let (Some(cached), Ok(take)) = (cached, take.try_into()) {
        cached.store(take, Relaxed);
    }
    Some(take)
}

fn find_best_take(table: &Table, board: Board) -> Option<i64> {
    if board.is_over() {
        return None;
    }
    // Takes that need no factoring, in the order that wins ties: the winner's largest first,
    // or the loser's smallest.
    let odd = board.odd_part();
    let small_divisors = (1..64).step_by(2).filter(|divisor| odd % divisor == 0);
    let mut favourites =
        small_divisors.map(|small| if board.is_won() { odd / small } else { small });
    let moves_left = |&take: &i64| table.length(board.after(take));
    let first = match table.length(board) {
        // Nothing beats a move that achieves the board's own length.
        Some(length) => favourites.find(|take| moves_left(take) == Some(length - 1)),
        // The winner's other takes stay past the table too, and no defence is longer.
        None => favourites.next().filter(|take| moves_left(take).is_none()),
    };
    first.or_else(|| board.odd_takes().min_by_key(|&take| rank(table, board, take)))
}

/// The moves at these `places` of the ranking, and the number of moves in all.
pub fn ranked_moves(
    table: &Table,
    player: Player,
    board: Board,
    places: Range<usize>,
) -> (Vec<Move>, usize) {
    let mut ranks: Vec<_> = board.takes().map(|take| rank(table, board, take)).collect();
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

    let best = best_take(table, board);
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
