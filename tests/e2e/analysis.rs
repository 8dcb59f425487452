//! `ListMoves` and `BatchSolve`.

use std::collections::HashSet;

use divisor_game::proto::{
    BatchSolveRequest, ListMovesRequest, Move, PlayGameRequest, Player, SolveRequest,
    SolveResponse, Strategy,
};

use crate::harness::*;
use crate::naive;

fn list(n: i64, page_size: i32, page_token: &str) -> ListMovesRequest {
    ListMovesRequest { n, page_size, page_token: page_token.into(), ..Default::default() }
}

/// Reads every page, cycling through `sizes`.
async fn all_moves(client: &mut Client, n: i64, sizes: &[i32]) -> Vec<Move> {
    let (mut moves, mut token) = (Vec::new(), String::new());
    for &size in sizes.iter().cycle() {
        let page = client.list_moves(list(n, size, &token)).await.unwrap().into_inner();
        moves.extend(page.moves);
        token = page.next_page_token;
        assert_eq!(token.is_empty(), moves.len() == page.total_size as usize);
        if token.is_empty() {
            break;
        }
    }
    moves
}

#[tokio::test]
async fn moves_come_in_ranking_order_on_pages_of_any_size() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let (wins, lengths) = (naive::wins(2600), naive::lengths(2600));
    for n in (1..=100).chain([720, 840, 1000, 1001, 1260, 1680, 2000, 2520]) {
        let moves = all_moves(&mut client, n as i64, &[1, 3, 2]).await;
        let ranking = naive::ranking(n, &wins, &lengths);
        assert!(moves.iter().map(|listed| listed.take as usize).eq(ranking.clone()), "n = {n}");
        for listed in moves {
            let blunder = wins[n] && wins[listed.after as usize];
            assert_eq!(
                (listed.number, listed.player(), listed.blunder),
                (0, Player::Alice, blunder)
            );
            assert_eq!(listed.missed_take, blunder.then_some(ranking[0] as i64));
            let length_after = |take: usize| i32::from(lengths[n - take]);
            let is_judged = n <= LIMIT && !blunder;
            let lost = is_judged
                .then(|| (length_after(listed.take as usize) - length_after(ranking[0])).abs())
                .filter(|&lost| lost > 0);
            assert_eq!(listed.moves_lost, lost, "taking {} from {n}", listed.take);
            assert_eq!(listed.better_take, lost.map(|_| ranking[0] as i64));
        }
    }
}

#[tokio::test]
async fn a_game_marks_a_slip_also_when_it_is_resumed() {
    let server = Server::start("").await;
    // Three ones lead from 27 to 24, where taking 3 wins two moves later than taking 1.
    let whole = PlayGameRequest { opening: vec![1, 1, 1, 3], ..game(27) };
    let resume_after = Some(Move { number: 3, after: 24, ..Default::default() });
    for (request, index) in [(whole.clone(), 3), (PlayGameRequest { resume_after, ..whole }, 0)] {
        let slip = moves(&play(&mut server.client().await, request).await)[index];
        assert_eq!((slip.moves_lost, slip.better_take, slip.missed_take), (Some(2), Some(1), None));
    }
}

#[tokio::test]
async fn looking_ahead_changes_only_the_take_to_the_one_that_lookahead_plays() {
    let server = Server::start("").await;
    let (mut client, mut changed) = (server.client().await, 0);
    for n in [1, 24, 999, 100_000_000, 99_999_999, 12_000_000, 10_i64.pow(18), i64::MAX] {
        let plain = client.solve(solve(n)).await.unwrap().into_inner();
        let request = SolveRequest { look_ahead: true, ..solve(n) };
        let advised = client.solve(request).await.unwrap().into_inner();
        let first = PlayGameRequest { max_moves: 1, ..game_of(n, Strategy::Lookahead) };
        let best_take = moves(&play(&mut client, first).await).first().map(|played| played.take);
        changed += usize::from(best_take != plain.best_take);
        assert_eq!(advised, SolveResponse { best_take, ..plain });
    }
    assert!(changed > 0);
}

#[tokio::test]
async fn bob_may_be_the_one_to_move() {
    let server = Server::start("").await;
    let request = ListMovesRequest { player: Player::Bob.into(), ..list(4, 0, "") };
    let moves = server.client().await.list_moves(request).await.unwrap().into_inner().moves;
    let seen: Vec<_> = moves.iter().map(|m| (m.player(), m.take, m.expected_winner())).collect();
    assert_eq!(seen, [(Player::Bob, 1, Player::Bob), (Player::Bob, 2, Player::Alice)]);
}

#[tokio::test]
async fn the_longest_list_holds_each_move_once() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    for (asked, given) in [(0, 1000), (i32::MAX, 10_000)] {
        let page = client.list_moves(list(MOST_MOVES, asked, "")).await.unwrap();
        assert_eq!(page.get_ref().moves.len(), given);
    }
    let moves = all_moves(&mut client, MOST_MOVES, &[10_000, 7777]).await;
    let takes: HashSet<_> = moves.iter().map(|listed| listed.take).collect();
    assert_eq!((moves.len(), takes.len()), (161_279, 161_279));
    assert!(takes.iter().all(|&take| take < MOST_MOVES && MOST_MOVES % take == 0));
    assert!(moves.is_sorted_by_key(|listed| listed.blunder));
}

#[tokio::test]
async fn a_token_works_only_where_it_belongs() {
    let servers =
        [Server::start("").await, Server::start("").await, Server::start("--table-limit 9").await];
    let [first, twin, other] =
        &mut [servers[0].client().await, servers[1].client().await, servers[2].client().await];
    let token = first.list_moves(list(720, 5, "")).await.unwrap().into_inner().next_page_token;

    let page = twin.list_moves(list(720, 5, &token)).await.unwrap().into_inner();
    assert_eq!(page.moves, all_moves(first, 720, &[0]).await[5..10]);

    let status = other.list_moves(list(720, 5, &token)).await.unwrap_err();
    assert_invalid(&status, "page_token", "table limit 1000, not 9; while replicas differ");
    let status = first.list_moves(list(360, 5, &token)).await.unwrap_err();
    assert_invalid(&status, "page_token", "belongs to n = 720, not 360");

    let mut damaged = vec!["\n€".to_owned(), "€".repeat(50_000), format!("{token}A")];
    for at in 1..token.len() {
        let other = if &token[at..=at] == "A" { "B" } else { "A" };
        damaged.extend([token[..at].to_owned(), [&token[..at], other, &token[at + 1..]].concat()]);
    }
    for token in damaged {
        let status = first.list_moves(list(720, 5, &token)).await.unwrap_err();
        assert_invalid(&status, "page_token", "is damaged");
    }
}

#[tokio::test]
async fn a_batch_gives_what_solve_gives() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let mixed = (1..60).flat_map(|n| [n, n << 40]).collect();
    for numbers in [vec![], vec![7, 1, 1000, 7, 1001, i64::MAX], (1..=500).rev().collect(), mixed] {
        let batch =
            client.batch_solve(BatchSolveRequest { numbers: numbers.clone() }).await.unwrap();
        assert_eq!(batch.get_ref().results.len(), numbers.len());
        for (n, result) in numbers.into_iter().zip(batch.into_inner().results) {
            assert_eq!(result, client.solve(solve(n)).await.unwrap().into_inner());
        }
    }
    // The widest answers still fit this client's default limit of 4 MiB.
    let widest = client.batch_solve(BatchSolveRequest { numbers: vec![1 << 62; 10_000] });
    assert_eq!(widest.await.unwrap().get_ref().results.len(), 10_000);
}

#[tokio::test]
async fn bad_fields_are_named() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    for (request, field, phrase) in [
        (list(-3, 0, ""), "n", "is -3"),
        (list(6, -1, ""), "page_size", "is -1"),
        (ListMovesRequest { player: 3, ..list(6, 0, "") }, "player", "only 0 to 2"),
    ] {
        assert_invalid(&client.list_moves(request).await.unwrap_err(), field, phrase);
    }
    for (numbers, field, phrase) in
        [(vec![4, 5, -6, 0], "numbers[2]", "is -6"), (vec![1; 10_001], "numbers", "at most 10000")]
    {
        let status = client.batch_solve(BatchSolveRequest { numbers }).await.unwrap_err();
        assert_invalid(&status, field, phrase);
    }
}

#[tokio::test]
async fn every_rpc_names_the_same_best_take() {
    use proptest::prop_oneof;
    use proptest::strategy::Strategy as _;

    let server = Server::start("").await;
    let mut client = server.client().await;
    let anywhere = (2..=i64::MAX, 0..63_u32).prop_map(|(n, shift)| (n >> shift).max(2));
    for n in samples(prop_oneof![2..3 * LIMIT as i64, anywhere], 500) {
        let best = client.solve(solve(n)).await.unwrap().into_inner().best_take;
        let listed = client.list_moves(list(n, 1, "")).await.unwrap().into_inner().moves[0];
        let played =
            moves(&play(&mut client, PlayGameRequest { max_moves: 1, ..game(n) }).await)[0];
        assert_eq!((best, Move { number: 1, ..listed }), (Some(played.take), played), "n = {n}");
        let batch = client.batch_solve(BatchSolveRequest { numbers: vec![n] }).await.unwrap();
        assert_eq!(batch.get_ref().results[0].best_take, best, "n = {n}");
        if n > 2 && n % 2 == 0 {
            let blunder = PlayGameRequest { opening: vec![2], ..game_of(n, Strategy::Caller) };
            assert_eq!(moves(&play(&mut client, blunder).await)[0].missed_take, best, "n = {n}");
        }
    }
}
