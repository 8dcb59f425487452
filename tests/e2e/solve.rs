use divisor_game::proto::{Player, SolveMethod, SolveRequest, SolveResponse};
use tonic::Code;
use tonic_types::StatusExt;

use crate::harness::*;
use crate::naive;

fn by(method: SolveMethod, n: i64) -> SolveRequest {
    SolveRequest { method: method.into(), ..solve(n) }
}

#[tokio::test]
async fn answers_follow_the_rules_in_and_past_the_table() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let last = 2 * LIMIT + 2;
    let (wins, nim, lengths) = (naive::wins(last), naive::nim_values(last), naive::lengths(last));
    for n in 1..=last {
        let expected = SolveResponse {
            n: n as i64,
            winner: if wins[n] { Player::Alice } else { Player::Bob }.into(),
            alice_wins: Some(wins[n]),
            best_take: naive::ranking(n, &wins, &lengths).first().map(|&x| x as i64),
            game_length: (n <= LIMIT).then_some(lengths[n].into()),
            grundy_value: Some(nim[n] as i32),
            method: if n <= LIMIT { SolveMethod::Table } else { SolveMethod::Parity }.into(),
            explanation: String::new(),
        };
        assert_eq!(client.solve(solve(n as i64)).await.unwrap().into_inner(), expected);
        for method in [SolveMethod::Parity, SolveMethod::MemoizedSearch] {
            let answer = client.solve(by(method, n as i64)).await.unwrap().into_inner();
            assert_eq!(answer, SolveResponse { method: method.into(), ..expected.clone() });
        }
    }
}

#[tokio::test]
async fn the_smallest_table_answers_the_largest_boards() {
    let server = Server::start("--table-limit 1").await;
    let mut client = server.client().await;
    for (n, winner, length) in [
        (1, Player::Bob, Some(0)),
        (2, Player::Alice, None),
        (i64::MAX - 1, Player::Alice, None),
        (i64::MAX, Player::Bob, None),
    ] {
        let answer = client.solve(solve(n)).await.unwrap().into_inner();
        assert_eq!((answer.winner(), answer.game_length), (winner, length));
        let is_sound = |take| take < n && n % take == 0 && take % 2 == 1;
        assert!(answer.best_take.map_or(n == 1, is_sound), "{answer:?}");
    }
}

#[tokio::test]
async fn the_deepest_search_explains_itself() {
    let server = Server::start("").await;
    let request = SolveRequest { explain: true, ..by(SolveMethod::MemoizedSearch, 100_000) };
    let answer = server.client().await.solve(request).await.unwrap().into_inner();
    assert_eq!(answer.winner(), Player::Alice);
    assert!(answer.explanation.contains("The search visited"), "{answer:?}");
}

#[tokio::test]
async fn bad_fields_are_named() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    for (request, field, phrase) in [
        (solve(0), "n", "0 or missing"),
        (solve(i64::MIN), "n", "-9223372036854775808, but must be from 1 to"),
        (
            SolveRequest { method: 9, ..solve(4) },
            "method",
            "is 9, but this server knows only 0 to 3",
        ),
    ] {
        assert_invalid(&client.solve(request).await.unwrap_err(), field, phrase);
    }
}

#[tokio::test]
async fn a_board_past_a_methods_reach_is_out_of_range() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    for (method, limit) in
        [(SolveMethod::Table, LIMIT as i64), (SolveMethod::MemoizedSearch, 100_000)]
    {
        assert_eq!(client.solve(by(method, limit)).await.unwrap().get_ref().method(), method);
        let status = client.solve(by(method, limit + 1)).await.unwrap_err();
        assert_error(&status, Code::OutOfRange, "BEYOND_METHOD_LIMIT");
        assert_blames(&status, "n", &(limit + 1).to_string());
        assert_eq!(status.get_details_error_info().unwrap().metadata["limit"], limit.to_string());
    }
}
