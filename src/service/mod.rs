//! The RPCs: check the request, ask the game, build the response.

mod error;
mod page_token;
mod request;
mod response;
mod stream;

use std::sync::Arc;

use tonic::{Request, Response, Status};

use self::error::Error;
pub use self::request::{MAX_ITEMS, MAX_PACE};
use self::stream::GameStream;
use crate::game::{self, Board, Method, Table};
use crate::proto::{self, DivisorGameService};

pub struct GameService {
    table: Arc<Table>,
}

impl GameService {
    pub fn new(table: Table) -> Self {
        Self { table: Arc::new(table) }
    }

    async fn answer<T: Send + 'static>(
        &self,
        heavy: bool,
        work: impl FnOnce(&Table) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response<T>, Status> {
        let answer = if heavy {
            let table = Arc::clone(&self.table);
            let job = tokio::task::spawn_blocking(move || work(&table));
            job.await.map_err(|error| Status::internal(error.to_string()))?
        } else {
            work(&self.table)
        };
        Ok(Response::new(answer?))
    }
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>, Status> {
        let asked = request::solve(request.into_inner())?;
        let heavy = asked.method == Some(Method::Search);
        self.answer(heavy, move |table| solve(table, &asked)).await
    }

    type PlayGameStream = GameStream;

    async fn play_game(
        &self,
        request: Request<proto::PlayGameRequest>,
    ) -> Result<Response<GameStream>, Status> {
        let play = request::play(request.into_inner(), &self.table)?;
        Ok(Response::new(GameStream::new(play)))
    }

    async fn list_moves(
        &self,
        request: Request<proto::ListMovesRequest>,
    ) -> Result<Response<proto::ListMovesResponse>, Status> {
        let asked = request::list(request.into_inner(), &self.table)?;
        self.answer(true, move |table| Ok(list_moves(table, asked))).await
    }

    async fn batch_solve(
        &self,
        request: Request<proto::BatchSolveRequest>,
    ) -> Result<Response<proto::BatchSolveResponse>, Status> {
        let boards = request::batch(request.into_inner())?;
        self.answer(true, move |table| batch_solve(table, &boards)).await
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
