//! The RPCs: check the request, ask the game, build the response.

mod error;
mod request;
mod response;
mod stream;

use std::sync::Arc;

use tonic::{Request, Response, Status};

use self::error::Error;
use self::stream::GameStream;
use crate::game::{self, Method, Table};
use crate::proto::{self, DivisorGameService};

pub struct GameService {
    table: Arc<Table>,
}

impl GameService {
    pub fn new(table: Table) -> Self {
        Self { table: Arc::new(table) }
    }
}

#[tonic::async_trait]
impl DivisorGameService for GameService {
    async fn solve(
        &self,
        request: Request<proto::SolveRequest>,
    ) -> Result<Response<proto::SolveResponse>, Status> {
        let asked = request::solve(request.into_inner())?;
        let answer = if asked.method == Some(Method::Search) {
            let table = Arc::clone(&self.table);
            let search = tokio::task::spawn_blocking(move || solve(&table, &asked));
            search.await.map_err(|error| Status::internal(error.to_string()))?
        } else {
            solve(&self.table, &asked)
        };
        Ok(Response::new(answer?))
    }

    type PlayGameStream = GameStream;

    async fn play_game(
        &self,
        request: Request<proto::PlayGameRequest>,
    ) -> Result<Response<GameStream>, Status> {
        let play = request::play(request.into_inner(), &self.table)?;
        Ok(Response::new(GameStream::new(play)))
    }
}

fn solve(table: &Table, asked: &request::Solve) -> Result<proto::SolveResponse, Error> {
    let solution = game::solve(table, asked.board, asked.method)?;
    let explanation = if asked.explain { game::explain(&solution) } else { String::new() };
    Ok(response::solution(&solution, explanation))
}
