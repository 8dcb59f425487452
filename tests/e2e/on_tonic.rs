//! The service on tonic's own server, in this process and on the test's one thread.

use divisor_game::GameService;
use divisor_game::proto::{
    BatchSolveRequest, DivisorGameServiceServer, ListMovesRequest, PlayGameRequest, SolveMethod,
    SolveRequest, Strategy,
};
use futures_util::{FutureExt, TryStreamExt};
use tonic::Code;
use tonic::transport::server::TcpIncoming;

use crate::harness::*;
use crate::naive;

async fn on_tonic() -> Client {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let service = DivisorGameServiceServer::new(GameService::new(LIMIT as u32).unwrap());
    let mut server = tonic::transport::Server::builder().max_concurrent_streams(10_000);
    tokio::spawn(server.add_service(service).serve_with_incoming(incoming));
    Client::connect(url).await.unwrap()
}

/// All that a caller gets from each of the four RPCs, as text.
async fn outcomes(client: &mut Client, n: i64) -> Vec<String> {
    fn text(outcome: tonic::Result<impl std::fmt::Debug>) -> String {
        format!(
            "{:?}",
            outcome.map_err(|it| (it.code(), it.message().to_owned(), it.details().to_vec()))
        )
    }
    let by_table = SolveRequest { method: SolveMethod::Table.into(), ..solve(n) };
    let advice = SolveRequest { explain: true, look_ahead: true, ..solve(n) };
    let batch = BatchSolveRequest { numbers: vec![n; 300] };
    let list = ListMovesRequest { n, page_size: 5, ..Default::default() };
    let request = PlayGameRequest { max_moves: 40, ..game_of(n, Strategy::Random) };
    let mut texts = vec![
        text(client.solve(by_table).await.map(|it| it.into_inner())),
        text(client.solve(advice).await.map(|it| it.into_inner())),
        text(client.batch_solve(batch).await.map(|it| it.into_inner())),
        text(client.list_moves(list).await.map(|it| it.into_inner())),
    ];
    let events = async { client.play_game(request).await?.into_inner().try_collect().await };
    texts.push(text(events.await.map(|events: Vec<_>| events)));
    texts
}

#[tokio::test]
async fn each_rpc_answers_and_fails_as_on_our_own_server_in_the_table_and_past_it() {
    let server = Server::start("").await;
    let (mut ours, mut theirs) = (server.client().await, on_tonic().await);
    for (n, failures) in [(1, 0), (720, 0), (1001, 1), (i64::MAX - 1, 1), (0, 5), (-5, 5)] {
        let got = outcomes(&mut theirs, n).await;
        assert_eq!(got, outcomes(&mut ours, n).await);
        assert_eq!(got.iter().filter(|it| it.starts_with("Err")).count(), failures, "{n}");
    }
    let numbers = (1..=LIMIT as i64).collect();
    let answers = theirs.batch_solve(BatchSolveRequest { numbers }).await.unwrap().into_inner();
    let lengths = answers.results.iter().map(|it| it.game_length() as i64);
    assert!(lengths.eq(naive::lengths(LIMIT).into_iter().skip(1).map(i64::from)));
}

#[tokio::test]
async fn heavy_work_leaves_the_runtime_free_and_stops_with_its_call() {
    let mut client = on_tonic().await;
    // Together these would take far longer than `soon` waits.
    let start = |mut client: Client| async move { client.batch_solve(slow_batch()).await };
    let mut batches =
        futures_util::future::select_all((0..100).map(|_| start(client.clone()).boxed()));
    let round_trips = async {
        for _ in 0..200 {
            client.solve(solve(4)).await.unwrap();
        }
    };
    tokio::select! {
        () = round_trips => {}
        (end, ..) = &mut batches => panic!("a batch has ended: {:?}", end.map(drop)),
    }
    drop(batches);
    soon(client.batch_solve(BatchSolveRequest { numbers: vec![i64::MAX; 300] })).await.unwrap();
}

#[tokio::test]
async fn it_has_the_default_number_of_slots() {
    let (mut client, mut games) = (on_tonic().await, Vec::new());
    for _ in 0..4096 {
        games.push(client.play_game(idle_game()).await.unwrap());
    }
    let refusal = client.play_game(idle_game()).await.unwrap_err();
    assert_error(&refusal, Code::ResourceExhausted, "TOO_MANY_STREAMS");
    games.pop();
    eventually(async || client.play_game(idle_game()).await.ok()).await;
}

#[test]
fn a_bad_table_limit_is_an_error() {
    for limit in [0, 1 << 31] {
        let error = GameService::new(limit).unwrap_err().to_string();
        assert_eq!(error, format!("the table limit is {limit}, but must be from 1 to 2147483647"));
    }
}
