//! The RPCs: check the request, ask the game, build the response.

mod error;
mod page_token;
mod request;
mod response;
mod stream;
mod work;

use std::sync::Arc;

use prometheus::IntCounter;
use tonic::{Request, Response, Result};

pub use self::error::Error;
use self::request::{List, Solve};
pub use self::request::{MAX_ITEMS, MAX_PACE, few_enough};
use self::stream::GameStream;
use crate::game::{self, Board, Table};
use crate::limits::{Allowance, Ticket};
use crate::proto::{self, DivisorGameService};

/// The largest request, after gzip is undone. A full batch or opening needs 100 KB, or 310 as
/// indented JSON.
pub const MAX_REQUEST_BYTES: usize = 512 * 1024;

/// The service for one connection.
pub struct GameService {
    pub table: Arc<Table>,
    /// What this connection's calls may use of the server's memory, threads and slots for games.
    pub allowance: Arc<Allowance>,
    pub moves_sent: IntCounter,
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>> {
        let (ticket, table) = (ticket_of(&request), Arc::clone(&self.table));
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
        let (ticket, table) = (ticket_of(&request), Arc::clone(&self.table));
        let asked = request::list(request.into_inner(), &table)?;
        let page = ticket.run(work::list(&asked, &table), move || list_moves(&table, asked));
        Ok(Response::new(page.await?))
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>> {
        let (ticket, table) = (ticket_of(&request), Arc::clone(&self.table));
        let boards = request::batch(request.into_inner())?;
        let _memory = self.allowance.account.reserve(boards.capacity() * size_of::<Board>())?;
        let work = work::batch(&boards, &table);
        let results = ticket.map(work, boards, move |board| solve(&table, &Solve::plain(board)));
        Ok(Response::new(proto::BatchSolveResponse { results: results.await? }))
    }
}

/// The call's ticket, which may have been admitted already, to decode a large request.
fn ticket_of<T>(request: &Request<T>) -> Arc<Ticket> {
    request.extensions().get().cloned().expect("whoever routes a call gives it a ticket")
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
