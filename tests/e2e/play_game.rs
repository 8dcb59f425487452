use std::time::{Duration, Instant};

use divisor_game::proto::play_game_response::Event;
use divisor_game::proto::{GameFinished, GameStarted, Move, PlayGameRequest, Player, Strategy};
use tonic::Code;

use crate::harness::*;

fn after(number: i64, after: i64) -> Option<Move> {
    Some(Move { number, after, ..Default::default() })
}

fn opened(n: i64, opening: &[i64]) -> PlayGameRequest {
    PlayGameRequest { opening: opening.to_vec(), ..game(n) }
}

#[tokio::test]
async fn a_recorded_game_is_annotated() {
    let server = Server::start("").await;
    let (alice, bob) = (Player::Alice.into(), Player::Bob.into());
    let blunder = Move {
        number: 1,
        player: alice,
        before: 4,
        take: 2,
        after: 2,
        expected_winner: bob,
        moves_left: Some(1),
        blunder: true,
        missed_take: Some(1),
        ..Default::default()
    };
    let reply = Move {
        number: 2,
        player: bob,
        before: 2,
        take: 1,
        after: 1,
        moves_left: Some(0),
        blunder: false,
        missed_take: None,
        ..blunder
    };
    assert_eq!(
        play(&mut server.client().await, opened(4, &[2, 1])).await,
        [
            Event::Started(GameStarted { n: 4, expected_winner: alice, game_length: Some(3) }),
            Event::Move(blunder),
            Event::Move(reply),
            Event::Finished(GameFinished { winner: bob, move_count: 2 }),
        ]
    );
}

#[tokio::test]
async fn a_record_is_judged_and_no_more() {
    let server = Server::start("").await;
    let record = [5, 1, 1, 1, 1];
    for count in 0..=record.len() {
        let opening = record[..count].to_vec();
        let request = PlayGameRequest { opening, ..game_of(10, Strategy::Caller) };
        let events = play(&mut server.client().await, request).await;
        assert_eq!(moves(&events).len(), count);
        assert_eq!(matches!(events.last(), Some(Event::Finished(_))), count == record.len());
    }
}

#[tokio::test]
async fn the_caller_plays_a_side_turn_by_turn() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let whole = play(&mut client, game_of(9, Strategy::TakeOne)).await;
    let bob_strategy = Strategy::Caller.into();
    let mut request = PlayGameRequest { bob_strategy, ..game_of(9, Strategy::TakeOne) };
    let mut seen = play(&mut client, request.clone()).await;
    assert_eq!(moves(&seen).len(), 1);
    while !matches!(seen.last(), Some(Event::Finished(_))) {
        request.resume_after = moves(&seen).pop();
        request.opening = vec![1; moves(&seen).len() + 1];
        let turn = play(&mut client, request.clone()).await;
        assert_eq!(turn.len(), 2, "the caller's move, then the reply or the end");
        seen.extend(turn);
    }
    assert_eq!(seen, whole);
}

#[tokio::test]
async fn a_board_of_one_is_lost_without_a_move() {
    let server = Server::start("--table-limit 1").await;
    let bob = Player::Bob.into();
    assert_eq!(
        play(&mut server.client().await, game(1)).await,
        [
            Event::Started(GameStarted { n: 1, expected_winner: bob, game_length: Some(0) }),
            Event::Finished(GameFinished { winner: bob, move_count: 0 }),
        ]
    );
}

#[tokio::test]
async fn each_side_plays_its_own_strategy() {
    let server = Server::start("").await;
    let request = PlayGameRequest {
        bob_strategy: Strategy::TakeLargest.into(),
        ..game_of(13, Strategy::TakeOne)
    };
    let events = play(&mut server.client().await, request).await;
    let boards: Vec<_> = moves(&events).iter().map(|played| played.after).collect();
    assert_eq!(boards, [12, 6, 5, 4, 3, 2, 1]);
}

#[tokio::test]
async fn a_game_read_in_pieces_from_two_replicas_is_the_unbroken_one() {
    let servers = [Server::start("").await, Server::start("").await];
    let mut clients = [servers[0].client().await, servers[1].client().await];
    let request =
        PlayGameRequest { seed: -7, opening: vec![7, 1, 1], ..game_of(i64::MAX, Strategy::Random) };
    let whole = play(&mut clients[0], request.clone()).await;
    for max_moves in [1, 2, 7] {
        let mut pieces = Vec::new();
        while !matches!(pieces.last(), Some(Event::Finished(_))) {
            let resume_after = moves(&pieces).pop();
            let piece = PlayGameRequest { max_moves, resume_after, ..request.clone() };
            let piece = play(&mut clients[pieces.len() % 2], piece).await;
            assert!((1..=max_moves as usize).contains(&moves(&piece).len()));
            pieces.extend(piece);
        }
        assert_eq!(pieces, whole);
    }
}

#[tokio::test]
async fn an_empty_resume_after_starts_the_game() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let templated = PlayGameRequest { resume_after: Some(Default::default()), ..game(10) };
    assert_eq!(play(&mut client, templated).await, play(&mut client, game(10)).await);
}

#[tokio::test]
async fn an_endless_game_starts_and_resumes_anywhere() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let mut stream = client.play_game(endless_game()).await.unwrap().into_inner();
    let started = next_event(&mut stream).await.unwrap();
    assert!(matches!(started, Some(Event::Started(GameStarted { game_length: None, .. }))));
    for number in 1..=50_000 {
        let Ok(Some(Event::Move(played))) = next_event(&mut stream).await else { panic!() };
        assert_eq!((played.number, played.after), (number, i64::MAX - number));
    }
    drop(stream);

    let at_the_end = PlayGameRequest { resume_after: after(i64::MAX - 1, 1), ..endless_game() };
    let finished = GameFinished { winner: Player::Bob.into(), move_count: i64::MAX - 1 };
    assert_eq!(play(&mut client, at_the_end).await, [Event::Finished(finished)]);
}

#[tokio::test]
async fn pace_falls_only_between_two_moves() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let start = Instant::now();
    play(&mut client, paced(50, opened(10, &[5, 1]))).await;
    assert!(start.elapsed() >= Duration::from_millis(4 * 50));

    // A single wait of a minute would be taken for a hang.
    for (request, events) in [
        (game(2), 3),
        (PlayGameRequest { max_moves: 1, ..game(10) }, 2),
        (PlayGameRequest { resume_after: after(4, 2), ..game(10) }, 2),
    ] {
        assert_eq!(soon(play(&mut client, paced(60_000, request))).await.len(), events);
    }
}

#[tokio::test]
async fn an_illegal_opening_says_which_move_and_why() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    for (request, field, phrase) in [
        (opened(10, &[5, 1, 3]), "opening[2]", "on move 3, Alice's, 3 does not divide 4"),
        (opened(10, &[10]), "opening[0]", "10 cannot be taken from 10"),
        (opened(10, &[0]), "opening[0]", "0 cannot be taken from 10"),
        (opened(10, &[1, -1]), "opening[1]", "-1 cannot be taken from 9"),
        (opened(2, &[1, 1]), "opening[1]", "the game is over"),
    ] {
        let status = client.play_game(request).await.unwrap_err();
        assert_error(&status, Code::InvalidArgument, "ILLEGAL_MOVE");
        assert_blames(&status, field, phrase);
    }
}

#[tokio::test]
async fn a_level_leaves_the_opening_and_the_caller_alone_and_resumes_on_any_replica() {
    let servers = [Server::start("").await, Server::start("").await];
    let (mut client, mut replica) = (servers[0].client().await, servers[1].client().await);
    let level = |random_percent, request| PlayGameRequest { random_percent, seed: 7, ..request };
    let opening = |request| PlayGameRequest { opening: vec![1, 1, 2], ..request };
    let n = 1_000_000_000;
    let random = play(&mut client, level(0, opening(game_of(n, Strategy::Random)))).await;
    assert_eq!(play(&mut client, level(100, opening(game(n)))).await, random);
    let recorded = play(&mut client, level(100, opening(game_of(n, Strategy::Caller)))).await;
    assert_eq!(recorded, random[..4]);

    let whole = play(&mut client, level(30, game(n))).await;
    assert_ne!(whole, play(&mut client, game(n)).await);
    for (index, last) in moves(&whole).into_iter().enumerate().step_by(7) {
        let rest = PlayGameRequest { resume_after: Some(last), ..level(30, game(n)) };
        assert_eq!(play(&mut replica, rest).await, whole[index + 2..]);
    }
}

#[tokio::test]
async fn bad_fields_are_named() {
    let server = Server::start("").await;
    let mut client = server.client().await;
    let pace = |seconds, nanos| PlayGameRequest {
        pace: Some(prost_types::Duration { seconds, nanos }),
        ..game(10)
    };
    let resume = |resume_after| PlayGameRequest { resume_after, ..opened(10, &[2]) };
    for (request, field, phrase) in [
        (game(0), "n", "0 or missing"),
        (PlayGameRequest { alice_strategy: 7, ..game(10) }, "alice_strategy", "only 0 to 6"),
        (PlayGameRequest { bob_strategy: -1, ..game(10) }, "bob_strategy", "is -1"),
        (PlayGameRequest { max_moves: -1, ..game(10) }, "max_moves", "is -1"),
        (PlayGameRequest { random_percent: -1, ..game(10) }, "random_percent", "from 0 to 100"),
        (PlayGameRequest { random_percent: 101, ..game(10) }, "random_percent", "is 101"),
        (PlayGameRequest { random_percent: 256, ..game(10) }, "random_percent", "is 256"),
        (opened(20_000, &[1; 10_001]), "opening", "10001 items"),
        (pace(60, 1), "pace", "from 0s to 60s"),
        (pace(-1, 0), "pace", "is -1s"),
        (pace(1, -1), "pace", "-1ns"),
        (pace(i64::MAX, i32::MAX), "pace", "from 0s to 60s"),
        (resume(after(0, 5)), "resume_after.number", "numbered from 1"),
        (resume(after(2, 0)), "resume_after.after", "from 1 to 8"),
        (resume(after(2, 9)), "resume_after.after", "from 1 to 8"),
        (resume(after(i64::MAX, 1)), "resume_after.after", "the game is over"),
        (resume(after(1, 9)), "resume_after.after", "of the opening leaves 8"),
    ] {
        assert_invalid(&client.play_game(request).await.unwrap_err(), field, phrase);
    }
    assert_eq!(play(&mut client, opened(10_001, &[1; 10_000])).await.len(), 10_002);
}

#[tokio::test]
async fn a_lookahead_game_resumes_exactly_on_another_replica() {
    let (first, second) = (Server::start("").await, Server::start("").await);
    let request = PlayGameRequest { max_moves: 12, ..game_of(i64::MAX, Strategy::Lookahead) };
    let whole = moves(&play(&mut first.client().await, request.clone()).await);
    let rest = PlayGameRequest { resume_after: Some(whole[4]), max_moves: 7, ..request };
    assert_eq!(moves(&play(&mut second.client().await, rest).await), whole[5..]);
}

#[tokio::test]
async fn moves_past_the_table_share_their_frames() {
    let server = Server::start("").await;
    let bob_strategy = Strategy::TakeOne.into();
    let request = PlayGameRequest { bob_strategy, max_moves: 320, ..game(i64::MAX) };
    let mut connection = crate::raw::Http2::connect(server.address).await;
    let mut body = connection.open("PlayGame", &[], crate::raw::framed(&request)).await.into_body();
    let mut frames = 0;
    while soon(body.data()).await.transpose().unwrap().is_some() {
        frames += 1;
    }
    assert!((1..=40).contains(&frames), "{frames} frames");
}
