//! A tonic server with default settings that answers from parity alone, and plays only take-one.

use futures_util::stream::{self, BoxStream};
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response, Result, Status};

use crate::proto::divisor_game_service_server::{DivisorGameService, DivisorGameServiceServer};
use crate::proto::play_game_response::Event;
use crate::proto::*;

pub async fn serve() -> anyhow::Result<()> {
    // `Server::serve` turns Nagle's algorithm off too.
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?.with_nodelay(Some(true));
    println!("listening on {}", incoming.local_addr()?);
    Ok(Server::builder().serve_with_incoming(DivisorGameServiceServer::new(Bare), incoming).await?)
}

struct Bare;

fn player(alice: bool) -> i32 {
    if alice { Player::Alice } else { Player::Bob }.into()
}

#[tonic::async_trait]
impl DivisorGameService for Bare {
    async fn solve(&self, request: Request<SolveRequest>) -> Result<Response<SolveResponse>> {
        let n = request.get_ref().n;
        let (won, method) = (n % 2 == 0, SolveMethod::Parity.into());
        Ok(SolveResponse {
            n,
            winner: player(won),
            alice_wins: Some(won),
            method,
            ..Default::default()
        }
        .into())
    }

    type PlayGameStream = BoxStream<'static, Result<PlayGameResponse>>;

    async fn play_game(
        &self,
        request: Request<PlayGameRequest>,
    ) -> Result<Response<Self::PlayGameStream>> {
        let n = request.get_ref().n;
        let winner = player(n % 2 == 0);
        let started = Event::Started(GameStarted { n, expected_winner: winner, game_length: None });
        let moves = (1..n).map(move |number| {
            let (player, after) = (player(number % 2 == 1), n - number);
            let played =
                Move { number, player, before: after + 1, take: 1, after, ..Default::default() };
            Event::Move(Move { expected_winner: winner, ..played })
        });
        let finished = Event::Finished(GameFinished { winner, move_count: n - 1 });
        let events = [started].into_iter().chain(moves).chain([finished]);
        Ok(Response::new(Box::pin(stream::iter(
            events.map(|event| Ok(PlayGameResponse { event: Some(event) })),
        ))))
    }

    async fn list_moves(
        &self,
        _: Request<ListMovesRequest>,
    ) -> Result<Response<ListMovesResponse>> {
        Err(Status::unimplemented("not compared"))
    }

    async fn batch_solve(
        &self,
        _: Request<BatchSolveRequest>,
    ) -> Result<Response<BatchSolveResponse>> {
        Err(Status::unimplemented("not compared"))
    }
}
