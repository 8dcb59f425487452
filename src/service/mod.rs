//! The RPCs: check the request, ask the game, build the response.

mod error;
pub mod limits;
mod page_token;
mod request;
mod response;
mod stream;

use std::sync::Arc;

use prometheus::IntCounter;
use tokio::sync::{Notify, Semaphore};
use tonic::{Request, Response, Result};

pub use self::error::{Error, Limit};
use self::limits::{Account, Budget, Pool, Purpose, Queue, estimates};
pub use self::request::{MAX_ITEMS, MAX_PACE, few_enough};
use self::stream::GameStream;
use crate::game::{self, Board, SolveMethod, Strategy, Table};
use crate::proto::{self, DivisorGameService};

/// The largest request, after gzip is undone. A full batch or opening needs 100 KB, or 230 as JSON.
pub const MAX_REQUEST_BYTES: usize = 256 * 1024;

// Past these sizes a call is heavy work, and runs in the pool. Up to them, a search takes as long
// as a few plain calls, so it may run inline, and the others fit in a turn.
const LIGHT_SEARCH: i64 = 50;
const LIGHT_LIST: i64 = 1_000_000;
const LIGHT_BATCH: usize = 512;

/// What the services of all connections have in common.
pub struct Shared {
    pub table: Arc<Table>,
    pub budget: Arc<Budget>,
    pub moves_sent: IntCounter,
    pool: Arc<Pool>,
    max_games: usize,
    game_slots: Arc<Semaphore>,
}

impl Shared {
    pub fn new(table: Table, max_memory: usize, max_games: usize) -> Arc<Self> {
        let budget = Budget::new(max_memory);
        let moves_sent = IntCounter::new("divisor_game_moves_sent_total", "Moves streamed.");
        Arc::new(Self {
            table: table.into(),
            moves_sent: moves_sent.expect("a valid name"),
            pool: Pool::new(limits::cores(), &budget),
            budget,
            max_games,
            game_slots: Arc::new(Semaphore::new(max_games)),
        })
    }

    pub fn open_games(&self) -> usize {
        self.max_games - self.game_slots.available_permits()
    }
}

/// The service for one connection, which it charges for its calls' memory and heavy work.
pub struct GameService {
    shared: Arc<Shared>,
    pub account: Arc<Account>,
    pub pool: Arc<Queue>,
    /// Notified when only a write can tell whether the client is still there.
    pub client_may_have_left: Arc<Notify>,
}

impl GameService {
    pub fn new(shared: &Arc<Shared>) -> Self {
        Self {
            shared: Arc::clone(shared),
            account: shared.budget.account(Purpose::Calls),
            pool: shared.pool.queue(),
            client_may_have_left: Arc::default(),
        }
    }

    /// Runs `work` here, or in the pool if it is heavy and so names a `workspace` in bytes.
    async fn compute<T: Send + 'static>(
        &self,
        workspace: Option<usize>,
        work: impl FnOnce(&Table) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response<T>> {
        let Some(bytes) = workspace else {
            return Ok(Response::new(work(&self.shared.table)?));
        };
        let table = Arc::clone(&self.shared.table);
        let job = self.pool.run(bytes, move || work(&table));
        // Boxed, so that the future of a light call stays small.
        Ok(Response::new(Box::pin(job).await?))
    }
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>> {
        let asked = request::solve(request.into_inner(), &self.shared.table)?;
        let n = asked.board.get();
        let is_search = asked.method == Some(SolveMethod::Search) && n > LIGHT_SEARCH;
        let looks_ahead = asked.adviser.is_slow(&self.shared.table, asked.board);
        let search = is_search.then(|| estimates::search_bytes(n));
        let workspace = search.max(looks_ahead.then_some(estimates::LOOKAHEAD_BYTES));
        self.compute(workspace, move |table| solve(table, &asked)).await
    }

    type PlayGameStream = GameStream;

    async fn play_game(
        &self,
        request: Request<proto::PlayGameRequest>,
    ) -> Result<Response<GameStream>> {
        let play = request::play(request.into_inner(), &self.shared.table)?;
        Ok(Response::new(GameStream::open(play, self)?))
    }

    async fn list_moves(
        &self,
        request: Request<proto::ListMovesRequest>,
    ) -> Result<Response<proto::ListMovesResponse>> {
        let asked = request::list(request.into_inner(), &self.shared.table)?;
        let workspace = (asked.board.get() > LIGHT_LIST).then_some(estimates::RANKING_BYTES);
        self.compute(workspace, move |table| Ok(list_moves(table, asked))).await
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>> {
        let boards = request::batch(request.into_inner())?;
        let _memory = self.account.reserve(boards.capacity() * size_of::<Board>())?;
        let workspace = (boards.len() > LIGHT_BATCH).then(|| estimates::batch_bytes(boards.len()));
        self.compute(workspace, move |table| batch_solve(table, &boards)).await
    }
}

fn solve(table: &Table, asked: &request::Solve) -> Result<proto::SolveResponse, Error> {
    let mut solution = game::solve(table, asked.board, asked.method)?;
    if asked.adviser != Strategy::Optimal {
        solution.best_take = asked.adviser.choose(table, asked.board, 0);
    }
    let explanation = if asked.explain { game::explain(table, &solution) } else { String::new() };
    Ok(response::solution(&solution, explanation))
}

fn list_moves(table: &Table, asked: request::List) -> proto::ListMovesResponse {
    let next = asked.places.end;
    let (moves, total) = game::ranked_moves(table, asked.player, asked.board, asked.places);
    let next_page_token =
        (next < total).then(|| page_token::encode(next, asked.board, table.limit()));
    proto::ListMovesResponse {
        moves: moves.into_iter().map(response::unnumbered).collect(),
        next_page_token: next_page_token.unwrap_or_default(),
        total_size: total as i32,
    }
}

fn batch_solve(table: &Table, boards: &[Board]) -> Result<proto::BatchSolveResponse, Error> {
    let mut results = Vec::with_capacity(boards.len());
    for &board in boards {
        results.push(response::solution(&game::solve(table, board, None)?, String::new()));
    }
    Ok(proto::BatchSolveResponse { results })
}
