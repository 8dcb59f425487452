//! The RPCs: check the request, ask the game, build the response.

mod error;
mod page_token;
mod request;
mod response;
mod stream;

use std::sync::Arc;

use prometheus::IntCounter;
use tonic::{Request, Response, Result};

pub use self::error::Error;
pub use self::request::{MAX_ITEMS, MAX_PACE, few_enough};
use self::stream::GameStream;
use crate::game::{self, Board, Effort, SolveMethod, Table};
use crate::limits::{Allowance, estimates};
use crate::proto::{self, DivisorGameService};

/// The largest request, after gzip is undone. A full batch or opening needs 100 KB, or 310 as
/// indented JSON.
pub const MAX_REQUEST_BYTES: usize = 512 * 1024;

// Past these sizes a call is heavy work, and runs in the pool. Up to them, a search takes as long
// as a few plain calls, so it may run inline, and the others fit in a turn.
const LIGHT_SEARCH: i64 = 50;
const LIGHT_LIST: i64 = 1_000_000;
const LIGHT_BATCH: usize = 512;
/// How many boards past the table are searched in one step, which takes about a millisecond.
const SEARCHES_PER_STEP: usize = 8;

/// The service for one connection.
pub struct GameService {
    pub table: Arc<Table>,
    /// What this connection's calls may use of the server's memory, threads and slots for games.
    pub allowance: Allowance,
    pub moves_sent: IntCounter,
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>> {
        let asked = request::solve(request.into_inner(), &self.table)?;
        let searched = self.search(&[asked.board], asked.effort).await;
        let is_heavy =
            asked.method == Some(SolveMethod::Search) && asked.board.get() > LIGHT_SEARCH;
        self.compute(is_heavy, 1, move |table| solve(table, &asked, searched)).await
    }

    type PlayGameStream = GameStream;

    async fn play_game(
        &self,
        request: Request<proto::PlayGameRequest>,
    ) -> Result<Response<GameStream>> {
        let play = request::play(request.into_inner(), &self.table)?;
        Ok(Response::new(GameStream::open(play, self)?))
    }

    async fn list_moves(
        &self,
        request: Request<proto::ListMovesRequest>,
    ) -> Result<Response<proto::ListMovesResponse>> {
        let asked = request::list(request.into_inner(), &self.table)?;
        let is_heavy = asked.board.get() > LIGHT_LIST || !self.table.has(asked.board);
        self.compute(is_heavy, asked.places.len(), move |table| Ok(list_moves(table, asked))).await
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>> {
        let boards = request::batch(request.into_inner())?;
        // Each board past the table is listed once more, and gets a take.
        let far = boards.iter().filter(|&&board| !self.table.has(board)).count();
        let numbers_kept = boards.capacity() + 2 * far;
        let _memory = self.allowance.account.reserve(numbers_kept * size_of::<i64>())?;
        let searched = self.search(&boards, Effort::QUICK).await;
        let (is_heavy, count) = (boards.len() > LIGHT_BATCH, boards.len());
        self.compute(is_heavy, count, move |table| batch_solve(table, &boards, searched)).await
    }
}

impl GameService {
    /// Runs `work` here, or in the pool if it is heavy. Its answer has at most this many `items`.
    async fn compute<T: Send + 'static>(
        &self,
        is_heavy: bool,
        items: usize,
        work: impl FnOnce(&Table) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response<T>> {
        if !is_heavy {
            return Ok(Response::new(work(&self.table)?));
        }
        let table = Arc::clone(&self.table);
        let job = self.allowance.pool.run(estimates::items_bytes(items), move || work(&table));
        // Boxed, so that the future of a light call stays small.
        Ok(Response::new(Box::pin(job).await??))
    }

    /// Finds the best takes from those of `boards` that lie past the table. It goes a step at a
    /// time, so other callers get the pool in between, and the work ends with the call.
    async fn search(&self, boards: &[Board], effort: Effort) -> Searched {
        let far: Vec<_> = boards.iter().copied().filter(|&board| !self.table.has(board)).collect();
        let mut takes = Vec::with_capacity(far.len());
        for step in far.chunks(SEARCHES_PER_STEP) {
            let (table, step) = (Arc::clone(&self.table), step.to_vec());
            let search = move || -> Vec<_> {
                step.iter().flat_map(|&board| game::best_take_with(&table, board, effort)).collect()
            };
            takes.extend(Box::pin(Arc::clone(&self.allowance.pool).run_step(search)).await);
        }
        Searched(takes.into_iter())
    }
}

/// The best takes from a request's boards past the table, in the order of the request.
struct Searched(std::vec::IntoIter<i64>);

impl Searched {
    /// The best take from the request's next board.
    fn best_take(&mut self, table: &Table, board: Board) -> Option<i64> {
        if table.has(board) { game::best_take(table, board) } else { self.0.next() }
    }
}

fn solve(
    table: &Table,
    asked: &request::Solve,
    mut searched: Searched,
) -> Result<proto::SolveResponse, Error> {
    let best_take = searched.best_take(table, asked.board);
    let solution = game::solve(table, asked.board, asked.method, best_take)?;
    let explanation = if asked.explain { game::explain(table, &solution) } else { String::new() };
    Ok(response::solution(&solution, explanation))
}

fn list_moves(table: &Table, asked: request::List) -> proto::ListMovesResponse {
    let next = asked.places.end;
    let (moves, total) = game::ranked_moves(table, asked.player, asked.board, asked.places);
    let next_page_token = (next < total).then(|| page_token::encode(next, asked.board, table));
    proto::ListMovesResponse {
        moves: moves.into_iter().map(response::unnumbered).collect(),
        next_page_token: next_page_token.unwrap_or_default(),
        total_size: total as i32,
    }
}

fn batch_solve(
    table: &Table,
    boards: &[Board],
    mut searched: Searched,
) -> Result<proto::BatchSolveResponse, Error> {
    let mut results = Vec::with_capacity(boards.len());
    for &board in boards {
        let solution = game::solve(table, board, None, searched.best_take(table, board))?;
        results.push(response::solution(&solution, String::new()));
    }
    Ok(proto::BatchSolveResponse { results })
}
