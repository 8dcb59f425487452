//! The RPCs: check the request, ask the game, build the response.

mod error;
mod page_token;
mod request;
mod response;
mod start;
mod stream;
mod work;

use std::sync::Arc;

use prometheus::IntCounter;
use tonic::{Request, Response, Result};

pub use self::error::Error;
use self::request::{List, Solve};
pub use self::request::{MAX_ITEMS, MAX_PACE, few_enough};
pub use self::start::StartError;
use self::stream::GameStream;
use crate::game::{self, Table};
use crate::limits::{Allowance, Ticket};
use crate::proto::{self, DivisorGameService};

/// The largest request that our server takes, after gzip is undone. A full batch or opening needs
/// 100 KB, or 310 as indented JSON.
pub const MAX_REQUEST_BYTES: usize = 512 * 1024;

/// The game's four RPCs, for any tonic server. Heavy work runs on threads of the service's own, and
/// stops when its call does. Clones share those threads, the table and the limits.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let game = divisor_game::GameService::new(10_000_000)?;
/// tonic::transport::Server::builder()
///     .add_service(divisor_game::proto::DivisorGameServiceServer::new(game))
///     .serve("127.0.0.1:50051".parse()?)
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct GameService {
    table: Arc<Table>,
    /// What its calls may use of the memory, the threads and the slots for games.
    allowance: Arc<Allowance>,
    /// Only our own server has metrics.
    moves_sent: Option<IntCounter>,
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>> {
        let (ticket, table) = (self.ticket(&request), Arc::clone(&self.table));
        let asked = request::solve(request.into_inner(), &table)?;
        let answer = ticket.run(work::solve(&asked, &table), move || solve(&table, &asked));
        Ok(Response::new(answer.await?))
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
        let (ticket, table) = (self.ticket(&request), Arc::clone(&self.table));
        let asked = request::list(request.into_inner(), &table)?;
        let page = ticket.run(work::list(&asked, &table), move || list_moves(&table, asked));
        Ok(Response::new(page.await?))
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>> {
        let (ticket, table) = (self.ticket(&request), Arc::clone(&self.table));
        let boards = request::batch(request.into_inner())?;
        let work = work::batch(&boards, &table);
        let results = ticket.map(work, boards, move |board| solve(&table, &Solve::plain(board)));
        Ok(Response::new(proto::BatchSolveResponse { results: results.await? }))
    }
}

impl GameService {
    /// Our own server passes on the ticket with which it decoded the request, so that a call is
    /// admitted only once. On any other server, the call gets its ticket here.
    fn ticket<T>(&self, request: &Request<T>) -> Arc<Ticket> {
        request.extensions().get().cloned().unwrap_or_else(|| Ticket::new(&self.allowance))
    }
}

fn solve(table: &Table, asked: &Solve) -> proto::SolveResponse {
    let solution = game::solve(table, asked.board, asked.method, asked.effort);
    let explanation = if asked.explain { game::explain(table, &solution) } else { String::new() };
    response::solution(&solution, explanation)
}

fn list_moves(table: &Table, asked: List) -> proto::ListMovesResponse {
    let next = asked.places.end;
    let (moves, total) = game::ranked_moves(table, asked.player, asked.board, asked.places);
    let next_page_token = (next < total).then(|| page_token::encode(next, asked.board, table));
    proto::ListMovesResponse {
        moves: moves.into_iter().map(response::unnumbered).collect(),
        next_page_token: next_page_token.unwrap_or_default(),
        total_size: total as i32,
    }
}
