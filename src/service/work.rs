//! How much work each request asks for. The times are those of a release build, and need only be
//! right to within a few times.

use std::time::Duration;

use super::request::{List, Play, Solve};
use crate::game::{Board, Effort, Players, SolveMethod, Strategy, Table};
use crate::limits::{Lane, Work, estimates};

/// To begin a search past the table, and for each unit of its [`Effort`].
const PER_SEARCH: Duration = Duration::from_micros(72);
const PER_EFFORT: Duration = Duration::from_nanos(32);
/// To visit a board in the memoized search, or to answer one from the table.
const PER_BOARD: Duration = Duration::from_nanos(400);
/// To rank one move.
const PER_MOVE: Duration = Duration::from_nanos(60);

/// A memoized search up to here takes as long as a few plain calls, so it may run inline.
const LIGHT_SEARCH: i64 = 50;
// A list or a batch up to here fits in a slice, and its answer is a few kilobytes.
const LIGHT_LIST: i64 = 1_000_000;
const LIGHT_BATCH: usize = 256;

pub fn solve(asked: &Solve, table: &Table) -> Work {
    let mut time = if table.has(asked.board) { Duration::ZERO } else { search(asked.effort) };
    if asked.method == Some(SolveMethod::Search) && asked.board.get() > LIGHT_SEARCH {
        time += PER_BOARD * asked.board.get() as u32;
    }
    if time.is_zero() {
        return Work::Light;
    }
    // Its small request and answer are part of what every call is charged.
    Work::Heavy { time, input_bytes: 0, result_bytes: 0 }
}

pub fn list(asked: &List, table: &Table) -> Work {
    if table.has(asked.board) && asked.board.get() <= LIGHT_LIST {
        return Work::Light;
    }
    Work::Heavy {
        time: search(Effort::QUICK) + PER_MOVE * asked.board.rough_take_count(),
        input_bytes: 0,
        result_bytes: estimates::items_bytes(asked.places.len()),
    }
}

pub fn batch(boards: &[Board], table: &Table) -> Work {
    let past_table = boards.iter().filter(|&&board| !table.has(board)).count();
    if past_table == 0 && boards.len() <= LIGHT_BATCH {
        return Work::Light;
    }
    Work::Heavy {
        time: search(Effort::QUICK) * past_table as u32 + PER_BOARD * boards.len() as u32,
        input_bytes: size_of_val(boards),
        result_bytes: estimates::items_bytes(boards.len()),
    }
}

/// One turn of a game queues like a unary call, so that it does not wait for whole games.
pub fn first_step(asked: &Play) -> Lane {
    let Players { alice, bob, .. } = asked.replay.players();
    let is_turn = alice.is_none() || bob.is_none() || asked.max_moves <= 2;
    let efforts = [alice, bob].into_iter().flatten().filter_map(Strategy::effort);
    let effort = efforts.max().unwrap_or(Effort::QUICK);
    if is_turn { Lane::for_call_of(search(effort)) } else { Lane::Games }
}

fn search(Effort(units): Effort) -> Duration {
    PER_SEARCH + PER_EFFORT * units as u32
}
