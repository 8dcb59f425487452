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
use self::limits::{Account, Budget, Pool, Purpose, Queue, Reservation, estimates};
pub use self::request::{MAX_ITEMS, MAX_PACE, few_enough};
use self::stream::GameStream;
use crate::game::{self, Board, Effort, SolveMethod, Table};
use crate::proto::{self, DivisorGameService};

/// The largest request, after gzip is undone. A full batch or opening needs 100 KB, or 230 as JSON.
pub const MAX_REQUEST_BYTES: usize = 256 * 1024;

// Past these sizes a call is heavy work, and runs in the pool. Up to them, a search takes as long
// as a few plain calls, so it may run inline, and the others fit in a turn.
const LIGHT_SEARCH: i64 = 50;
const LIGHT_LIST: i64 = 1_000_000;
const LIGHT_BATCH: usize = 512;
/// How many boards past the table are searched in one step, which takes about a millisecond.
const SEARCHES_PER_STEP: usize = 8;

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

    /// Finds the best takes from those of `boards` that lie past the table. It goes a step at a
    /// time, so other callers get the pool in between, and the work ends with the call.
    async fn search(&self, boards: &[Board], effort: Effort) -> Result<Searched, Error> {
        let table = &self.shared.table;
        let far: Vec<_> = boards.iter().copied().filter(|&board| !table.has(board)).collect();
        let memory = self.account.reserve(far.len() * size_of::<(Board, i64)>())?;
        let mut takes = Vec::with_capacity(far.len());
        for step in far.chunks(SEARCHES_PER_STEP) {
            let (table, step) = (Arc::clone(table), step.to_vec());
            let search = move || -> Vec<_> {
                step.iter().flat_map(|&board| game::best_take_with(&table, board, effort)).collect()
            };
            let job = Arc::clone(&self.pool).run_step(estimates::LOOKAHEAD_BYTES, search);
            takes.extend(Box::pin(job).await?);
        }
        Ok(Searched { takes: takes.into_iter(), _memory: memory })
    }
}

/// The best takes from a request's boards past the table, in the order of the request.
struct Searched {
    takes: std::vec::IntoIter<i64>,
    _memory: Reservation,
}

impl Searched {
    /// The best take from the request's next board.
    fn best_take(&mut self, table: &Table, board: Board) -> Option<i64> {
        if table.has(board) { game::best_take(table, board) } else { self.takes.next() }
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
        let workspace = is_search.then(|| estimates::search_bytes(n));
        let searched = self.search(&[asked.board], asked.effort).await?;
        self.compute(workspace, move |table| solve(table, &asked, searched)).await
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
        let is_light = asked.board.get() <= LIGHT_LIST && self.shared.table.has(asked.board);
        let workspace = (!is_light).then_some(estimates::RANKING_BYTES);
        self.compute(workspace, move |table| Ok(list_moves(table, asked))).await
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>> {
        let boards = request::batch(request.into_inner())?;
        let _memory = self.account.reserve(boards.capacity() * size_of::<Board>())?;
        let workspace = (boards.len() > LIGHT_BATCH).then(|| estimates::batch_bytes(boards.len()));
        let searched = self.search(&boards, Effort::QUICK).await?;
        self.compute(workspace, move |table| batch_solve(table, &boards, searched)).await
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
