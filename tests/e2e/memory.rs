//! The memory budget. The benchmark shows that resident memory follows it.

use divisor_game::proto::{BatchSolveRequest, ListMovesRequest, PlayGameRequest, SolveRequest};
use futures_util::future::{join_all, select_all};
use h2::RecvStream;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::harness::*;
use crate::observability::scrape;
use crate::raw::{
    self, GZIP, Http2, frame, framed, gzipped, json_call, read_until, socket_that_said,
    until_closed,
};

type Unread = http::Response<RecvStream>;

fn full_page() -> Vec<u8> {
    framed(&ListMovesRequest { n: MOST_MOVES, page_size: 10_000, ..Default::default() })
}

#[track_caller]
fn assert_out_of_memory(status: &Status) {
    assert_error(status, Code::ResourceExhausted, "TOO_MUCH_MEMORY");
    assert_limit(status, 16 << 20);
}

/// Leaves calls unread on a new connection until one is refused, or it has 250.
async fn fill(server: &Server, method: &str, headers: &[(&str, &str)], body: &[u8]) -> Vec<Unread> {
    fill_on(Http2::connect(server.address).await, method, headers, body).await
}

async fn fill_on(
    mut connection: Http2,
    method: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Vec<Unread> {
    let mut unread = Vec::new();
    while unread.len() < 250 {
        let response = connection.open(method, headers, body.to_vec()).await;
        if let Some(refusal) = Status::from_header_map(response.headers()) {
            assert_out_of_memory(&refusal);
            break;
        }
        unread.push(response);
    }
    unread
}

#[tokio::test]
async fn unread_pages_are_bounded_and_can_still_be_read() {
    let server = Server::start("--max-memory 16Mi").await;
    let unread = fill(&server, "ListMoves", &[], &full_page()).await;
    let mut held = 0;
    for page in unread {
        let (bytes, status) = raw::finish(page).await;
        assert_eq!(status.code(), Code::Ok);
        held += bytes.len();
    }
    assert!((4 << 20..8 << 20).contains(&held), "one connection held {held} bytes");
}

#[tokio::test]
async fn a_spent_budget_leaves_room_for_small_calls_and_comes_back() {
    let server = Server::start("--max-memory 16MiB").await;
    let game = framed(&PlayGameRequest { opening: vec![1; 10_000], ..endless_game() });
    let mut hogs = vec![fill(&server, "PlayGame", &[], &game).await];
    let first = hogs[0].len();
    assert!((50..100).contains(&first), "one connection may have half, not {first} games");
    while !hogs.last().unwrap().is_empty() {
        hogs.push(fill(&server, "PlayGame", &[], &game).await);
    }
    assert!(hogs[1].len() > 10 && hogs.iter().flatten().count() < 150);

    let channel = server.channel().await;
    Client::new(channel.clone()).solve(solve(4)).await.unwrap();
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap();

    drop(hogs);
    eventually(async || (fill(&server, "PlayGame", &[], &game).await.len() == first).then_some(()))
        .await;
}

#[tokio::test]
async fn the_bytes_of_an_ended_game_count_until_they_are_read() {
    let server = Server::start("--max-memory 16MiB").await;
    let game = framed(&endless_game());
    // With no window, a game's first bytes stay unread however slowly it is played.
    let fill = async || {
        let connection = Http2::with_window(server.address, 0).await;
        fill_on(connection, "PlayGame", &[("grpc-timeout", "1S")], &game).await
    };
    // Half of the budget is 282 games, so it takes two connections to be refused.
    let _unread = [fill().await, fill().await];
    let late = with_deadline(1000, idle_game());
    until_error(server.client().await.play_game(late).await.unwrap().into_inner()).await;
    assert!(fill().await.len() < 50);
}

#[tokio::test]
async fn half_sent_requests_count_as_they_were_sent() {
    let server = Server::start("--max-memory 16MiB").await;
    let ones = BatchSolveRequest { numbers: vec![1; 262_000] }.encode_to_vec();

    let mut connection = Http2::connect(server.address).await;
    let (mut calls, packed) = (Vec::new(), gzipped(&ones));
    for _ in 0..256 {
        calls.push(connection.begin("BatchSolve", GZIP, packed.clone()).await);
    }
    for (response, mut request) in calls {
        request.send_data(Default::default(), true).unwrap();
        let status = raw::finish(soon(response).await.unwrap()).await.1;
        assert_invalid(&status, "numbers", "262000 items");
        assert_limit(&status, 10_000);
    }

    let (mut responses, mut requests) = (Vec::new(), Vec::new());
    for _ in 0..64 {
        let (response, request) = connection.begin("BatchSolve", &[], frame(false, &ones)).await;
        responses.push(response);
        requests.push(request);
    }
    let refused = soon(select_all(responses)).await.0.unwrap();
    assert_out_of_memory(&Status::from_header_map(refused.headers()).unwrap());
}

#[tokio::test]
async fn connections_count_too() {
    let server = Server::start("--max-memory 16MiB --keepalive 1h").await;
    let mut closes = Vec::new();
    for _ in 0..400 {
        closes.push(Box::pin(until_closed(socket_that_said(server.address, b"").await)));
    }
    select_all(closes).await;
}

#[tokio::test]
async fn viewers_who_ping_after_each_move_stay_connected_and_are_charged_no_more() {
    const VIEWERS: usize = 100;
    let mut server = Server::start("--max-memory 16MiB --metrics-listen 127.0.0.1:0").await;
    let metrics = server.metrics_address().await;
    let call = [raw::h2_start(), raw::h2_call(1, "PlayGame", &paced(1, endless_game()))].concat();
    let mut viewers = Vec::new();
    for _ in 0..VIEWERS {
        viewers.push(socket_that_said(server.address, &call).await);
    }
    // This is what grpc-go sends after each frame, to estimate the bandwidth.
    let reaction =
        [raw::h2_frame(8, 0, 0, &[0, 0, 0, 64]), raw::h2_frame(raw::PING, 0, 0, &[0; 8])];
    let watch = async |viewer: &mut TcpStream, moves| {
        for _ in 0..moves {
            while raw::read_frame(viewer).await.expect("it was cut off").0 != raw::DATA {}
            viewer.write_all(&reaction.concat()).await.unwrap();
        }
    };
    let mut held = Vec::new();
    for moves in [10, 1000, 1000] {
        join_all(viewers.iter_mut().map(|viewer| watch(viewer, moves))).await;
        let metrics = scrape(metrics).await;
        held.push((metrics["divisor_game_held_bytes"], metrics["divisor_game_open_games"]));
    }
    assert_eq!(held, [(held[0].0, VIEWERS as f64); 3]);
}

#[tokio::test]
async fn the_default_admits_every_game_and_grows_with_their_number() {
    let server = Server::start("--threads 2").await;
    let game =
        framed(&paced(60_000, PlayGameRequest { opening: vec![1; 10_000], ..endless_game() }));
    let mut unread = Vec::new();
    for _ in 0..16 {
        let mut connection = Http2::connect(server.address).await;
        for _ in 0..256 {
            unread.push(connection.open("PlayGame", &[], game.clone()).await);
        }
    }
    assert!(unread.iter().all(|game| !game.headers().contains_key("grpc-status")));

    for (flags, bytes) in [
        ("--max-streams 1", 512 << 20),
        ("--max-streams 8192", 1 << 30),
        ("--max-connections 16384", 2 << 30),
        ("--max-streams 8192 --max-memory 512M", 512_000_000_u64),
        ("--max-memory 1GiB", 1 << 30),
    ] {
        let line = Server::start(flags).await.log_line("serving").await;
        assert!(line.contains(&format!("max_memory={bytes} ")), "{flags}: {line}");
    }
}

#[tokio::test]
async fn a_result_is_not_charged_to_the_account_that_its_connection_has_filled() {
    let server = Server::start("--max-memory 16MiB").await;
    let (mut connection, mut games) = (Http2::connect(server.address).await, Vec::new());
    let game = framed(&PlayGameRequest { opening: vec![1; 10_000], ..idle_game() });
    for _ in 0..69 {
        games.push(connection.open("PlayGame", &[], game.clone()).await);
    }
    assert!(games.iter().all(|game| !game.headers().contains_key("grpc-status")));
    // The games leave 0.8 MB of the connection's half. That holds the page's 0.5 MB once it is
    // encoded, but not the 1.3 MB that it takes to make.
    assert_eq!(connection.call("ListMoves", &[], full_page()).await.code(), Code::Ok);
}

#[tokio::test]
async fn new_requests_leave_room_for_the_answer_of_an_admitted_one() {
    let numbers = [vec![i64::MAX; 300], vec![4; 9700]].concat();
    let json = format!(r#"{{"numbers": {numbers:?}}}"#).into_bytes();
    let advice = framed(&SolveRequest { look_ahead: true, ..solve(i64::MAX) });
    // With no other connection, the requests fill the batch's own account, as a relay's would.
    for other_connections in [0, 3] {
        let server = Server::start("--max-memory 16MiB --threads 1").await;
        let mut connection = Http2::connect(server.address).await;
        let blocker = connection.start("BatchSolve", &[], framed(&slow_batch())).await;
        let head = http::Request::post(format!("http://server/{SERVICE}/BatchSolve"));
        let head = head.header("content-type", "application/json");
        let (answer, _request) = connection.request(head, json.clone(), true).await.unwrap();
        // The second of these is sent after the batch has arrived, and queues behind its decoding.
        for _ in 0..2 {
            connection.call("Solve", &[], advice.clone()).await;
        }

        let mut crowd = vec![connection];
        for _ in 0..other_connections {
            crowd.push(Http2::connect(server.address).await);
        }
        let mut waiting = Vec::new();
        for connection in &mut crowd {
            // One after another, so that they leave no gap.
            for _ in 0..60 {
                waiting.push(connection.start("BatchSolve", &[], framed(&slow_batch())).await.0);
                connection.call("Solve", &[], framed(&solve(4))).await;
            }
            let refusal = soon(waiting.pop().unwrap()).await.unwrap();
            assert_out_of_memory(&Status::from_header_map(refusal.headers()).unwrap());
        }

        drop(blocker);
        assert_eq!(soon(answer).await.unwrap().status(), 200, "{other_connections}");
    }
}

#[tokio::test]
async fn with_no_heavy_call_under_way_idle_connections_do_not_keep_a_large_request_out() {
    let server = Server::start("--max-memory 16MiB --table-limit 1e5").await;
    let mut idle = Vec::new();
    // These hold more than half of the budget.
    for _ in 0..180 {
        idle.push(server.client().await);
        idle.last_mut().unwrap().solve(solve(4)).await.unwrap();
    }
    idle[0].batch_solve(BatchSolveRequest { numbers: vec![100_000; 10_000] }).await.unwrap();
}

#[tokio::test]
async fn the_smallest_budget_admits_each_of_the_largest_requests() {
    let server = Server::start("--max-memory 16MiB").await;
    let (largest, ones) = (vec![i64::MAX; 10_000], vec![1; 10_000]);
    for (method, json) in [
        ("BatchSolve", format!(r#"{{"numbers": {largest:?}}}"#)),
        ("ListMoves", format!(r#"{{"n": {MOST_MOVES}, "pageSize": 10000}}"#)),
        ("PlayGame", format!(r#"{{"n": 1e18, "opening": {ones:?}, "maxMoves": 10000}}"#)),
        ("Solve", r#"{"n": 100000, "method": 3, "explain": true}"#.to_owned()),
        ("Solve", format!(r#"{{"n": 4}}{}"#, " ".repeat(524_000))),
    ] {
        let (call, kind) = (format!("POST /{SERVICE}/{method}"), "content-type: application/json");
        let (head, body) = raw::http1(server.address, &call, &[kind], json.as_bytes()).await;
        assert!(
            head.contains(" 200 ") && !String::from_utf8(body).unwrap().contains("error"),
            "{head}"
        );
    }
}

#[tokio::test]
async fn a_connection_is_charged_for_many_calls_but_not_for_its_past_requests() {
    let mut server = Server::start("--metrics-listen 127.0.0.1:0").await;
    let metrics = server.metrics_address().await;
    let settles_within = async |kibibytes: std::ops::Range<f64>| {
        let reserved = async || scrape(metrics).await["divisor_game_held_bytes"] / 1024.0;
        eventually(async || kibibytes.contains(&reserved().await).then_some(())).await;
    };
    let upload = json_call("Solve", &format!(r#"{{"n": 4}}{}"#, " ".repeat(250_000)));
    let long_headers = format!("GET /healthz HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(60_000));
    for (request, end) in [(upload, "}\n"), (long_headers.into(), "serving")] {
        let mut socket = socket_that_said(server.address, &request).await;
        read_until(&mut socket, end).await;
        settles_within(48.0..50.0).await;
        drop(socket);
        settles_within(0.0..1.0).await;
    }

    let mut connection = Http2::connect(server.address).await;
    let mut games = Vec::new();
    for _ in 0..250 {
        games.push(connection.open("PlayGame", &[], framed(&idle_game())).await);
    }
    drop(games);
    settles_within(250.0..500.0).await;
}

#[tokio::test]
async fn reflection_works_when_games_are_refused_and_its_unanswered_requests_count() {
    const REFLECT: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    let server = Server::start("--max-memory 16MiB").await;
    let describe = [&[0x22, SERVICE.len() as u8], SERVICE.as_bytes()].concat();

    let mut flooding = Http2::connect(server.address).await;
    let flood = frame(false, &describe).repeat(50_000);
    assert_out_of_memory(&flooding.call(REFLECT, &[], flood).await);

    let (game, mut hogs) = (framed(&endless_game()), Vec::new());
    while hogs.last().is_none_or(|games: &Vec<_>| !games.is_empty()) {
        hogs.push(fill(&server, "PlayGame", &[], &game).await);
    }
    let mut connection = Http2::connect(server.address).await;
    let _resting = connection.begin(REFLECT, &[], frame(false, &describe)).await;
    assert_eq!(connection.call(REFLECT, &[], frame(false, &describe)).await.code(), Code::Ok);
    assert_eq!(connection.call("Solve", &[], framed(&solve(4))).await.code(), Code::Ok);
}

#[tokio::test]
async fn small_calls_get_in_on_a_connection_that_carries_games() {
    let server = Server::start("--max-memory 16MiB").await;
    let (game, mut proxy) = (framed(&idle_game()), Http2::connect(server.address).await);
    let mut games = Vec::new();
    for _ in 0..100 {
        games.push(proxy.open("PlayGame", &[], game.clone()).await);
    }
    let mut hogs = Vec::new();
    while hogs.last().is_none_or(|games: &Vec<_>| !games.is_empty()) {
        hogs.push(fill(&server, "PlayGame", &[], &game).await);
    }
    assert_out_of_memory(&proxy.call("PlayGame", &[], game).await);

    let mut calls = vec![proxy.start("/grpc.health.v1.Health/Check", &[], frame(false, b"")).await];
    for n in [4, i64::MAX].repeat(5) {
        calls.push(proxy.start("Solve", &[], framed(&solve(n))).await);
    }
    for (response, _) in calls {
        assert_eq!(raw::finish(soon(response).await.unwrap()).await.1.code(), Code::Ok);
    }
}

#[tokio::test]
async fn unread_refusals_stay_within_the_budget_and_cost_no_game() {
    let mut server = Server::start("--max-memory 16MiB --metrics-listen 127.0.0.1:0").await;
    let metrics = server.metrics_address().await;
    let game = HeldGame::open(&server).await;
    let (path, mut unread) = (format!("/{SERVICE}/Solve"), Vec::new());
    for _ in 0..16 {
        let mut connection = Http2::with_window(server.address, 0).await;
        for _ in 0..250 {
            unread.push(connection.send("POST", &path, "application/json", "{}".into()).await);
        }
    }
    assert!(scrape(metrics).await["divisor_game_held_bytes"] <= f64::from(16 << 20));
    let last = unread.last().unwrap();
    assert!(last.status() == 429 && last.body().is_end_stream());
    server.client().await.solve(solve(4)).await.unwrap();
    game.assert_finishes().await;
}

#[tokio::test]
async fn idle_connections_that_once_had_many_calls_make_way() {
    let server = Server::start("--max-memory 16MiB --keepalive 1h").await;
    let (game, mut idle) = (framed(&idle_game()), Vec::new());
    // Together these would keep 20 MB.
    while idle.len() < 100 {
        let mut connection = Http2::connect(server.address).await;
        let mut games = Vec::new();
        for _ in 0..100 {
            let head = raw::grpc_head("PlayGame", &[]);
            games.extend(connection.request(head, game.clone(), true).await);
        }
        let mut opened = Vec::new();
        for (response, _) in games {
            let is_game = |it: &Unread| !it.headers().contains_key("grpc-status");
            opened.extend(soon(response).await.ok().filter(is_game));
        }
        if opened.len() == 100 {
            idle.push(connection);
        } else {
            drop((opened, connection));
            let has_room = async || fill(&server, "PlayGame", &[], &game).await.len() >= 200;
            eventually(async || has_room().await.then_some(())).await;
        }
    }
}
