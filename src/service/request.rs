//! Checks each request once, into the game's own types.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::error::Error;
use super::page_token;
use crate::game::{
    BadResume, Board, Effort, Opening, Player, Players, Replay, SolveMethod, Strategy, Table,
};
use crate::proto;

/// The most takes in an opening, numbers in a batch, or moves on a page. Every answer then fits
/// the 4 MiB that a client takes by default.
pub const MAX_ITEMS: usize = 10_000;
const DEFAULT_PAGE_SIZE: usize = 1000;
pub const MAX_PACE: Duration = Duration::from_secs(60);

pub struct Solve {
    pub board: Board,
    pub method: Option<SolveMethod>,
    pub explain: bool,
    pub effort: Effort,
}

impl Solve {
    /// What a batch asks about each of its boards.
    pub fn plain(board: Board) -> Self {
        Self { board, method: None, explain: false, effort: Effort::QUICK }
    }
}

pub fn solve(request: proto::SolveRequest, table: &Table) -> Result<Solve, Error> {
    let board = board("n", request.n)?;
    let method = match known("method", request.method)? {
        proto::SolveMethod::Unspecified => None,
        proto::SolveMethod::Table => Some(SolveMethod::Table),
        proto::SolveMethod::Parity => Some(SolveMethod::Parity),
        proto::SolveMethod::MemoizedSearch => Some(SolveMethod::Search),
    };
    if let Some(method) = method {
        method.check_reach(table, board)?;
    }
    let effort = if request.look_ahead { Effort::LONG } else { Effort::QUICK };
    Ok(Solve { board, method, explain: request.explain, effort })
}

pub struct Play {
    pub replay: Replay,
    pub opening_bytes: usize,
    pub pace: Duration,
    /// `u64::MAX`, which no game reaches, stands for all.
    pub max_moves: u64,
}

pub fn play(request: proto::PlayGameRequest, table: &Arc<Table>) -> Result<Play, Error> {
    let first = board("n", request.n)?;
    let players = Players {
        alice: strategy("alice_strategy", request.alice_strategy)?,
        bob: strategy("bob_strategy", request.bob_strategy)?,
        seed: request.seed.cast_unsigned(),
        random_percent: percent("random_percent", request.random_percent)?,
    };
    let opening_bytes = size_of_val(&request.opening[..]);
    let opening = Opening::new(first, few_enough("opening", request.opening)?)
        .map_err(|(index, why)| Error::IllegalMove { index, why })?;
    let pace = request.pace.map_or(Ok(Duration::ZERO), pace)?;
    let max_moves = match not_negative("max_moves", request.max_moves, "all moves")? {
        0 => u64::MAX,
        some => some,
    };
    let mut replay = Replay::new(Arc::clone(table), opening, players);
    // API tools fill every field in with zeros, and that stands for no move yet.
    if let Some(last) = request.resume_after.filter(|last| (last.number, last.after) != (0, 0)) {
        replay = replay.resume(last.number, last.after).map_err(|why| bad_resume(&last, why))?;
    }
    Ok(Play { replay, opening_bytes, pace, max_moves })
}

pub struct List {
    pub board: Board,
    pub player: Player,
    pub places: Range<usize>,
}

pub fn list(request: proto::ListMovesRequest, table: &Table) -> Result<List, Error> {
    let board = board("n", request.n)?;
    let player = match known("player", request.player)? {
        proto::Player::Unspecified | proto::Player::Alice => Player::Alice,
        proto::Player::Bob => Player::Bob,
    };
    let size = match not_negative("page_size", request.page_size.into(), "the default")? {
        0 => DEFAULT_PAGE_SIZE,
        size => MAX_ITEMS.min(size as usize),
    };
    let start = page_token::decode(&request.page_token, board, table)?;
    Ok(List { board, player, places: start..start.saturating_add(size) })
}

pub fn batch(request: proto::BatchSolveRequest) -> Result<Vec<Board>, Error> {
    let numbers = few_enough("numbers", request.numbers)?.into_iter().enumerate();
    let boards = numbers.map(|(index, n)| board(format_args!("numbers[{index}]"), n));
    let mut boards = boards.collect::<Result<Vec<_>, _>>()?;
    // The budget is charged for the length, so no spare capacity may stay.
    boards.shrink_to_fit();
    Ok(boards)
}

fn board(field: impl Display, n: i64) -> Result<Board, Error> {
    Board::new(n).ok_or_else(|| {
        let value = if n == 0 { "0 or missing".to_owned() } else { n.to_string() };
        Error::invalid(field, format!("is {value}, but must be from 1 to {}", i64::MAX))
    })
}

/// `None` is a side that the caller plays.
fn strategy(field: &str, number: i32) -> Result<Option<Strategy>, Error> {
    Ok(match known(field, number)? {
        proto::Strategy::Unspecified | proto::Strategy::Optimal => Some(Strategy::Optimal),
        proto::Strategy::TakeOne => Some(Strategy::TakeOne),
        proto::Strategy::TakeLargest => Some(Strategy::TakeLargest),
        proto::Strategy::Random => Some(Strategy::Random),
        proto::Strategy::Lookahead => Some(Strategy::Lookahead),
        proto::Strategy::Caller => None,
    })
}

/// The enum value with this number. Every enum of the schema is numbered from 0 without gaps.
fn known<E: TryFrom<i32>>(field: &str, number: i32) -> Result<E, Error> {
    E::try_from(number).map_err(|_| {
        let last = (1..).take_while(|&number| E::try_from(number).is_ok()).count();
        Error::invalid(field, format!("is {number}, but this server knows only 0 to {last}"))
    })
}

fn percent(field: &str, value: i32) -> Result<u8, Error> {
    match value {
        0..=100 => Ok(value as u8),
        _ => Err(Error::invalid(field, format!("is {value}, but must be from 0 to 100"))),
    }
}

fn not_negative(field: &str, value: i64, zero_means: &str) -> Result<u64, Error> {
    u64::try_from(value).map_err(|_| {
        Error::invalid(field, format!("is {value}, but must be positive, or 0 for {zero_means}"))
    })
}

pub fn few_enough<T>(field: &str, items: Vec<T>) -> Result<Vec<T>, Error> {
    match items.len() {
        ..=MAX_ITEMS => Ok(items),
        len => {
            let problem = format!("has {len} items, but may have at most {MAX_ITEMS}");
            Err(Error::past_limit(field, problem, MAX_ITEMS))
        }
    }
}

fn pace(pace: prost_types::Duration) -> Result<Duration, Error> {
    let prost_types::Duration { seconds, nanos } = pace;
    if let (0.., 0..1_000_000_000) = (seconds, nanos) {
        let pace = Duration::new(seconds as u64, nanos as u32);
        if pace <= MAX_PACE {
            return Ok(pace);
        }
    }
    let is_normal =
        nanos.unsigned_abs() < 1_000_000_000 && seconds.signum() * i64::from(nanos) >= 0;
    let value = match is_normal {
        true => format!("{}s", seconds as f64 + f64::from(nanos) / 1e9),
        false => format!("{seconds}s and {nanos}ns"),
    };
    let problem = format!("is {value}, but must be a duration from 0s to {MAX_PACE:?}");
    Err(Error::past_limit("pace", problem, format_args!("{MAX_PACE:?}")))
}

fn bad_resume(&proto::Move { number, after, .. }: &proto::Move, why: BadResume) -> Error {
    let instead = match why {
        BadResume::NumberBelowOne => {
            let problem = format!("is {number}, but moves are numbered from 1");
            return Error::invalid("resume_after.number", problem);
        }
        BadResume::Unreachable { most: ..1 } => format!("the game is over before move {number}"),
        BadResume::Unreachable { most } => format!("move {number} leaves a board from 1 to {most}"),
        BadResume::ContradictsOpening { expected } => {
            format!("move {number} of the opening leaves {expected}")
        }
    };
    Error::invalid("resume_after.after", format!("is {after}, but {instead}"))
}
