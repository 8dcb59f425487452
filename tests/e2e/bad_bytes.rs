//! Broken and arbitrary requests harm their own caller alone.

use divisor_game::proto::{
    BatchSolveRequest, ListMovesRequest, Move, PlayGameRequest, SolveRequest,
};
#[cfg(unix)]
use nix::sys::signal::Signal;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use prost::Message;
use tonic::Code;
use tonic_types::StatusExt;

use crate::harness::*;
use crate::raw::{GZIP, Http2, PREFACE, frame, framed, gzipped, socket_that_said, until_closed};

/// A valid `SolveRequest` of exactly `size` bytes, padded with a field that nobody knows.
fn padded(size: usize) -> Vec<u8> {
    let mut bytes = solve(4).encode_to_vec();
    prost::encoding::bytes::encode(15, &vec![0; size - 6], &mut bytes);
    assert_eq!(bytes.len(), size);
    bytes
}

#[cfg(unix)]
#[tokio::test]
async fn broken_requests_fail_alone_and_stay_out_of_the_log() {
    let mut server = Server::start("").await;
    server.log_line("serving").await;
    let bystander =
        server.client().await.play_game(paced(50, game(1000))).await.unwrap().into_inner();

    for bytes in [&b"\x16\x03\x01 no HTTP at all\r\n\r\n"[..], &[PREFACE, &[0xff; 64]].concat()] {
        until_closed(socket_that_said(server.address, bytes).await).await;
    }
    let mut connection = Http2::connect(server.address).await;
    let limit = 512 * 1024;
    for (method, headers, body, code) in [
        ("Solve", &[][..], framed(&solve(1000))[..6].to_vec(), Code::Internal),
        ("Solve", &[], vec![], Code::Unimplemented),
        ("Solve", &[], framed(&solve(4)).repeat(2), Code::Unimplemented),
        ("PlayGame", &[], framed(&game(4)).repeat(2), Code::Unimplemented),
        ("Solve", &[], frame(false, &[0xff; 12]), Code::Internal),
        ("Solve", &[], frame(false, &padded(limit + 1)), Code::OutOfRange),
        ("/grpc.health.v1.Health/Check", &[], frame(false, &padded(limit + 1)), Code::OutOfRange),
        ("Solve", GZIP, gzipped(&padded(limit + 1)), Code::ResourceExhausted),
        ("Solve", GZIP, gzipped(&vec![0; 20_000_000]), Code::ResourceExhausted),
        ("Solve", GZIP, frame(true, b"not gzip"), Code::Internal),
        ("Cheat", &[], framed(&solve(4)), Code::Unimplemented),
        ("Solve", &[], framed(&solve(-4)), Code::InvalidArgument),
        ("Solve", &[], frame(false, &padded(limit)), Code::Ok),
        ("Solve", GZIP, gzipped(&padded(limit)), Code::Ok),
        ("PlayGame", &[("grpc-timeout", "99999999H")], framed(&game(4)), Code::Ok),
    ] {
        let status = connection.call(method, headers, body).await;
        assert_eq!(status.code(), code, "{status:?}");
    }

    assert_eq!(moves(&rest(bystander).await).len(), 33);
    let log = server.stop(Signal::SIGTERM).await.stderr;
    assert!(log.lines().next().unwrap().contains("shutting down"), "{log}");
}

fn integer() -> BoxedStrategy<i64> {
    let edges = vec![
        i64::MIN,
        -1,
        0,
        1,
        2,
        1000,
        1001,
        2000,
        100_001,
        1 << 32,
        MOST_MOVES,
        i64::MAX - 1,
        i64::MAX,
    ];
    prop_oneof![select(edges), 1..10_i64, 1..3000_i64, any::<i64>()].boxed()
}

fn small() -> BoxedStrategy<i32> {
    prop_oneof![8 => 0..4, 1 => select(vec![i32::MIN, -1, 4, 5, 999_999_999, i32::MAX])].boxed()
}

fn any_game() -> impl Strategy<Value = PlayGameRequest> {
    // A valid pace stays below a millisecond, and a valid game is cut short.
    let pace = (
        select(vec![0, 0, -1, 61, i64::MIN, i64::MAX]),
        select(vec![0, 1, -1, i32::MIN, i32::MAX]),
    );
    let max_moves = prop_oneof![9 => 1..40_i64, 1 => select(vec![-1, i64::MIN])];
    let opening = prop_oneof![vec(Just(1), 0..3), vec(integer(), 0..3)];
    let resume = option::weighted(0.3, (integer(), integer()));
    (
        integer(),
        small(),
        small(),
        integer(),
        opening,
        option::weighted(0.2, pace),
        max_moves,
        resume,
        prop_oneof![9 => 0..=100, 1 => any::<i32>()],
    )
        .prop_map(
            |(
                n,
                alice_strategy,
                bob_strategy,
                seed,
                opening,
                pace,
                max_moves,
                resume,
                random_percent,
            )| {
                PlayGameRequest {
                    n,
                    alice_strategy,
                    bob_strategy,
                    seed,
                    opening,
                    pace: pace.map(|(seconds, nanos)| prost_types::Duration { seconds, nanos }),
                    max_moves,
                    random_percent,
                    resume_after: resume.map(|(number, after)| Move {
                        number,
                        after,
                        ..Default::default()
                    }),
                }
            },
        )
}

#[cfg(unix)]
#[tokio::test]
async fn arbitrary_requests_get_an_answer_or_a_listed_error() {
    let server = Server::start("").await;
    let mut connection = Http2::connect(server.address).await;
    let solves = (integer(), small(), any::<bool>()).prop_map(|(n, method, explain)| {
        framed(&SolveRequest { n, method, explain, look_ahead: n % 16 == 5 })
    });
    let lists = (integer(), small(), small(), prop_oneof![3 => "", 1 => ".{1,30}"]).prop_map(
        |(n, player, page_size, page_token)| {
            framed(&ListMovesRequest { n, player, page_size, page_token })
        },
    );
    let batches = vec(integer(), 0..6).prop_map(|numbers| framed(&BatchSolveRequest { numbers }));
    for (method, bodies) in [
        ("Solve", samples(solves, 1000)),
        ("PlayGame", samples(any_game().prop_map(|request| framed(&request)), 2000)),
        ("ListMoves", samples(lists, 1000)),
        ("BatchSolve", samples(batches, 1000)),
    ] {
        let mut answered = 0;
        for body in bodies {
            let status = connection.call(method, &[], body.clone()).await;
            let reason = status.get_details_error_info().map(|info| info.reason);
            match (status.code(), reason.as_deref()) {
                (Code::Ok, None) => answered += 1,
                (Code::InvalidArgument, Some("INVALID_FIELD" | "ILLEGAL_MOVE")) => {}
                (Code::OutOfRange, Some("BEYOND_METHOD_LIMIT")) => {}
                _ => panic!("{method} {body:?}: {status:?}"),
            }
        }
        assert!(answered > 200, "only {answered} requests to {method} got past the checks");
    }
    assert!(!server.stop(Signal::SIGTERM).await.stderr.contains("panic"));
}
