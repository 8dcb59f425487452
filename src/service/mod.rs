//! The RPCs: check the request, ask the game, build the response.

mod cutoff;
mod error;
mod page_token;
mod pool;
mod request;
mod response;
mod slots;
mod stream;
mod turns;

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_util::sync::CancellationToken;
use tonic::codec::CompressionEncoding;
use tonic::metadata::MetadataMap;
use tonic::{Request, Response, Status};

use self::cutoff::Cutoff;
use self::error::Error;
use self::pool::Pool;
pub use self::request::{MAX_ITEMS, MAX_PACE};
use self::slots::Slots;
use self::stream::GameStream;
use self::turns::Turns;
use crate::game::{self, Board, Method, Table};
use crate::proto::{self, DivisorGameService, DivisorGameServiceServer};

/// The largest request, after gzip is undone. A full batch or opening needs 100 KB.
pub const MAX_REQUEST_BYTES: usize = 256 * 1024;

// Up to these sizes a call takes tens of microseconds, and is answered on the spot.
const LIGHT_SEARCH: i64 = 200;
const LIGHT_LIST: i64 = 1_000_000;
const LIGHT_BATCH: usize = 64;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// What the services on all threads have in common.
pub struct Shared {
    table: Arc<Table>,
    slots: Slots,
    pool: Pool,
    stopping: CancellationToken,
    moves_sent: AtomicU64,
}

impl Shared {
    pub fn new(table: Table, max_games: usize) -> Arc<Self> {
        Arc::new(Self {
            table: Arc::new(table),
            slots: Slots::new(max_games),
            pool: Pool::new(cores()),
            stopping: CancellationToken::new(),
            moves_sent: AtomicU64::new(0),
        })
    }

    /// Ends open games and waiting calls with `UNAVAILABLE`.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    pub fn open_games(&self) -> usize {
        self.slots.taken()
    }

    pub fn moves_sent(&self) -> u64 {
        self.moves_sent.load(Ordering::Relaxed)
    }
}

pub struct GameService {
    shared: Arc<Shared>,
    turns: Turns,
}

impl GameService {
    /// The service for the current runtime.
    pub fn start(shared: Arc<Shared>) -> DivisorGameServiceServer<Self> {
        DivisorGameServiceServer::new(Self { shared, turns: Turns::start() })
            .accept_compressed(CompressionEncoding::Gzip)
            .max_decoding_message_size(MAX_REQUEST_BYTES)
    }

    async fn answer<T: Send + 'static>(
        &self,
        metadata: &MetadataMap,
        heavy: bool,
        work: impl FnOnce(&Table) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response<T>, Status> {
        let Shared { table, pool, stopping, .. } = &*self.shared;
        if !heavy {
            return Ok(Response::new(work(table)?));
        }
        let table = Arc::clone(table);
        let job = Cutoff::new(metadata, stopping).race(pool.run(move || work(&table)));
        // Boxed, so that the future of a light call stays small.
        Ok(Response::new(Box::pin(job).await??))
    }
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>, Status> {
        let (metadata, _, message) = request.into_parts();
        let asked = request::solve(message)?;
        let heavy = asked.method == Some(Method::Search) && asked.board.get() > LIGHT_SEARCH;
        self.answer(&metadata, heavy, move |table| solve(table, &asked)).await
    }

    type PlayGameStream = GameStream;

    async fn play_game(
        &self,
        request: Request<proto::PlayGameRequest>,
    ) -> Result<Response<GameStream>, Status> {
        let cutoff = Cutoff::new(request.metadata(), &self.shared.stopping);
        let play = request::play(request.into_inner(), &self.shared.table)?;
        let stream = GameStream::open(play, cutoff, self.turns.clone(), Arc::clone(&self.shared))?;
        Ok(Response::new(stream))
    }

    async fn list_moves(
        &self,
        request: Request<proto::ListMovesRequest>,
    ) -> Result<Response<proto::ListMovesResponse>, Status> {
        let (metadata, _, message) = request.into_parts();
        let asked = request::list(message, &self.shared.table)?;
        let heavy = asked.board.get() > LIGHT_LIST;
        self.answer(&metadata, heavy, move |table| Ok(list_moves(table, asked))).await
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>, Status> {
        let (metadata, _, message) = request.into_parts();
        let boards = request::batch(message)?;
        let heavy = boards.len() > LIGHT_BATCH;
        self.answer(&metadata, heavy, move |table| batch_solve(table, &boards)).await
    }
}

fn solve(table: &Table, asked: &request::Solve) -> Result<proto::SolveResponse, Error> {
    let solution = game::solve(table, asked.board, asked.method)?;
    let explanation = if asked.explain { game::explain(&solution) } else { String::new() };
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
        results.push(solve(table, &request::Solve { board, method: None, explain: false })?);
    }
    Ok(proto::BatchSolveResponse { results })
}
