//! The call layer on a paused clock, with no protocol above it.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use prost::Message;
use tokio::time::sleep;

use super::*;
use crate::game::Table;
use crate::limits::estimates::CALL_STATE_BYTES;
use crate::limits::{Budget, Limits};
use crate::proto::{BatchSolveRequest, PlayGameRequest, SERVICE_NAME, Strategy};
use crate::server::observe::Metrics;
use crate::server::shutdown::{self, Trigger};

const MINUTE: Duration = Duration::from_secs(60);
/// A request on which the translator panics.
const PANIC: i64 = 666;

#[derive(Clone, Copy)]
struct Unchanged;

impl Translate for Unchanged {
    fn decode(self, _: &Rpc, message: Bytes) -> Result<Bytes, Error> {
        assert_ne!(message, PANIC.encode_to_vec(), "on purpose");
        Ok(message)
    }

    fn encode(self, _: &Rpc, messages: &mut Bytes) -> Bytes {
        std::mem::take(messages)
    }

    fn is_heavy(self, _: usize) -> bool {
        false
    }

    fn malformed(self, _: &str) -> Status {
        unreachable!("no request here is malformed")
    }
}

fn connect(max_memory: usize) -> (Arc<Limits>, Arc<Connection>, Trigger) {
    let limits = Limits::new(Budget::new(max_memory, 1, |_| ()), 1, 10).unwrap();
    let (trigger, shutdown) = shutdown::channel();
    let server = ServerState {
        table: Table::build(100, |_| ()).unwrap().into(),
        limits: Arc::clone(&limits),
        metrics: Metrics::new().unwrap().into(),
        shutdown,
    };
    (limits, Connection::new(([127, 0, 0, 1], 1).into(), &server), trigger)
}

/// A call with a deadline of a minute. `None` is a request that never arrives.
async fn call(connection: &Arc<Connection>, name: &str, request: Option<impl Message>) -> Reply {
    let messages = match request.map(|request| request.encode_to_vec().into()) {
        Some(bytes) => stream::iter([Ok(Payload { bytes, is_gzipped: false })]).boxed(),
        None => stream::pending().boxed(),
    };
    let rpc = Rpc::at(&format!("/{SERVICE_NAME}/{name}"));
    let input = Input { rpc: rpc.unwrap(), timeout: Some(MINUTE), messages, is_stream: false };
    match admit(connection, rpc, &HeaderMap::new(), Unchanged, Ok(input)) {
        Ok(call) => call.await,
        Err(refusal) => refusal,
    }
}

fn endless_game() -> Option<PlayGameRequest> {
    let alice_strategy = Strategy::TakeOne.into();
    let bob_strategy = alice_strategy;
    Some(PlayGameRequest { n: i64::MAX, alice_strategy, bob_strategy, ..Default::default() })
}

/// Waits for the end without writing any chunk. Returns the reason of its error.
async fn end_of(Reply { first, mut rest, .. }: Reply) -> &'static str {
    let mut part = first;
    loop {
        match (part, &mut rest) {
            (Part::Chunk(_), Some(rest)) => part = rest.recv().await.unwrap(),
            (Part::Chunk(_), None) | (Part::End(Ok(())), _) => return "OK",
            (Part::End(Err(status)), _) => {
                return Error::behind(&status).unwrap().code_and_reason().1;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_a_call_that_waits_for_its_request_or_its_reader() {
    let (limits, connection, _trigger) = connect(1 << 30);
    for (name, request) in [("Solve", None), ("PlayGame", None), ("PlayGame", endless_game())] {
        let start = Instant::now();
        assert_eq!(end_of(call(&connection, name, request).await).await, "DEADLINE_PASSED");
        assert_eq!(start.elapsed(), MINUTE);
        assert_eq!((limits.open_games(), limits.budget.reserved()), (0, CALL_STATE_BYTES));
    }
}

#[tokio::test(start_paused = true)]
async fn a_game_outlasts_a_drain_but_not_the_grace_period() {
    let (limits, connection, _trigger) = connect(1 << 30);
    let game = call(&connection, "PlayGame", endless_game()).await;
    connection.begin_drain();
    sleep(MINUTE / 2).await;
    assert_eq!((limits.open_games(), connection.open_calls()), (1, 1));
    connection.grace_over.cancel();
    assert_eq!(end_of(game).await, "SHUTTING_DOWN");
}

#[tokio::test(start_paused = true)]
async fn a_stream_goes_on_only_once_its_chunk_is_written_and_ends_with_its_reader() {
    let (limits, connection, _trigger) = connect(1 << 30);
    let Reply { first, rest, permit } = call(&connection, "PlayGame", endless_game()).await;
    let (Part::Chunk(bytes), Some(mut rest)) = (first, rest) else { panic!("it has not begun") };
    let unwritten = Chunk::new(bytes, permit);
    sleep(MINUTE / 4).await;
    assert!(rest.is_empty());
    drop(unwritten);
    assert!(matches!(rest.recv().await, Some(Part::Chunk(_))));

    drop(rest);
    sleep(MINUTE / 4).await;
    assert_eq!((limits.open_games(), limits.budget.reserved()), (0, CALL_STATE_BYTES));
}

#[tokio::test(start_paused = true)]
async fn an_unread_response_keeps_its_memory_and_may_get_the_next_call_refused() {
    let (limits, connection, _trigger) = connect(36 << 10);
    let batch = || call(&connection, "BatchSolve", Some(BatchSolveRequest { numbers: vec![4] }));
    let unread = batch().await;
    assert_eq!(end_of(batch().await).await, "TOO_MUCH_MEMORY");
    assert_eq!(end_of(unread).await, "OK");
    assert_eq!(limits.budget.reserved(), 2 * CALL_STATE_BYTES);
}

#[tokio::test(start_paused = true)]
async fn a_request_is_let_go_before_its_response_is_written() {
    let (_limits, connection, _trigger) = connect(1 << 30);
    let buffer = Arc::new(endless_game().unwrap().encode_to_vec());
    let is_kept = Arc::downgrade(&buffer);
    let messages = stream::iter([()])
        .map(move |()| Ok(Payload { bytes: buffer.to_vec().into(), is_gzipped: false }));
    let rpc = Rpc::at(&format!("/{SERVICE_NAME}/PlayGame"));
    let input = Input { rpc: rpc.unwrap(), timeout: None, messages, is_stream: false };
    let call = admit(&connection, rpc, &HeaderMap::new(), Unchanged, Ok(input));
    let game = call.ok().unwrap().await;
    assert!(matches!(game.first, Part::Chunk(_)));
    assert!(is_kept.upgrade().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_answered_and_counted_as_internal() {
    let (_limits, connection, _trigger) = connect(1 << 30);
    for name in ["Solve", "PlayGame"] {
        assert_eq!(end_of(call(&connection, name, Some(PANIC)).await).await, "INTERNAL");
        let series = format!(r#"grpc_code="Internal",grpc_method="{name}""#);
        let metrics = connection.metrics.text();
        assert!(metrics.lines().any(|line| line.contains(&series) && line.ends_with(" 1")));
    }
}
