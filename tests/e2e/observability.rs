//! Logs and metrics.

use std::collections::HashMap;
use std::net::SocketAddr;

#[cfg(unix)]
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::*;
use crate::raw::{Http2, framed, http1, json_call, socket_that_said, until_closed};

pub async fn scrape(address: SocketAddr) -> HashMap<String, f64> {
    let text = String::from_utf8(http1(address, "GET /metrics", &[], b"").await.1).unwrap();
    let samples = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

fn labels(method: &str) -> String {
    let kind = if method == "PlayGame" { "server_stream" } else { "unary" };
    format!(r#"grpc_method="{method}",grpc_service="{SERVICE}",grpc_type="{kind}""#)
}

pub fn handled(code: &str, method: &str) -> String {
    format!(r#"grpc_server_handled_total{{grpc_code="{code}",{}}}"#, labels(method))
}

#[tokio::test]
async fn an_upload_that_is_given_up_counts_as_canceled() {
    let mut server = Server::start("--metrics-listen 127.0.0.1:0").await;
    let address = server.metrics_address().await;
    let count = async |series: String, expected: f64| {
        eventually(async || (scrape(address).await[&series] == expected).then_some(())).await;
    };
    let request = json_call("Solve", r#"{"n": 4}"#);
    let socket = socket_that_said(server.address, &request[..request.len() - 1]).await;
    let mut connection = Http2::connect(server.address).await;
    let mut uploads = Vec::new();
    for reason in [h2::Reason::CANCEL, h2::Reason::NO_ERROR, h2::Reason::INTERNAL_ERROR] {
        uploads.push((connection.begin("Solve", &[], vec![0]).await, reason));
    }
    count(format!("grpc_server_started_total{{{}}}", labels("Solve")), 4.0).await;
    drop(socket);
    for ((_, upload), reason) in &mut uploads {
        upload.send_reset(*reason);
    }
    count(handled("Canceled", "Solve"), 4.0).await;
}

#[tokio::test]
async fn heavy_calls_are_counted_from_their_admission_to_their_end() {
    let mut server = Server::start("--metrics-listen 127.0.0.1:0").await;
    let address = server.metrics_address().await;
    let reaches = async |count: f64| {
        let gauge = async || scrape(address).await["divisor_game_heavy_calls"];
        eventually(async || (gauge().await == count).then_some(())).await;
    };
    let _game = server.client().await.play_game(paced(60_000, game(i64::MAX))).await.unwrap();
    let (mut connection, mut batches) = (Http2::connect(server.address).await, Vec::new());
    for _ in 0..5 {
        batches.push(connection.start("BatchSolve", &[], framed(&slow_batch())).await);
    }
    connection.call("Solve", &[], framed(&solve(i64::MAX))).await;
    reaches(5.0).await;
    drop(batches);
    reaches(0.0).await;
}

#[tokio::test]
async fn the_metrics_port_answers_while_the_table_is_built() {
    let child = launch("serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --table-limit 2e9");
    let mut server = Server { child, address: ([127, 0, 0, 1], 0).into() };
    let (head, body) = http1(server.metrics_address().await, "GET /healthz", &[], b"").await;
    assert!(head.contains(" 503 ") && body == b"starting\n", "{head}");
}

#[tokio::test]
async fn metrics_count_calls_by_their_final_code() {
    let mut server = Server::start("--metrics-listen 127.0.0.1:0").await;
    let address = server.metrics_address().await;

    let mut client = server.client().await;
    client.solve(solve(4)).await.unwrap();
    client.solve(solve(0)).await.unwrap_err();
    play(&mut client, game(10)).await;
    drop(client.play_game(idle_game()).await.unwrap());
    let _open = client.play_game(idle_game()).await.unwrap();
    let mut connection = Http2::connect(server.address).await;
    connection.call("PlayGame", &[("grpc-timeout", "300m")], framed(&idle_game())).await;
    for made_up in ["Minted", "/minted.Service/Solve"] {
        connection.call(made_up, &[], framed(&solve(4))).await;
    }

    let cancelled = handled("Canceled", "PlayGame");
    let metrics =
        eventually(async || Some(scrape(address).await).filter(|all| all[&cancelled] > 0.0)).await;
    for (series, value) in [
        (format!("grpc_server_started_total{{{}}}", labels("PlayGame")), 4),
        (format!("grpc_server_handling_seconds_count{{{}}}", labels("PlayGame")), 3),
        (handled("OK", "Solve"), 1),
        (handled("InvalidArgument", "Solve"), 1),
        (handled("OK", "PlayGame"), 1),
        (handled("DeadlineExceeded", "PlayGame"), 1),
        (cancelled, 1),
        (handled("Internal", "Solve"), 0),
        ("divisor_game_open_connections".into(), 2),
        (format!("divisor_game_build_info{{version=\"{}\"}}", env!("CARGO_PKG_VERSION")), 1),
        (r#"grpc_server_started_total{grpc_method="unknown",grpc_service="unknown",grpc_type="unknown"}"#.into(), 2),
        ("divisor_game_open_games".into(), 1),
        ("divisor_game_moves_sent_total".into(), 5 + 3),
        ("divisor_game_table_limit".into(), 1000),
    ] {
        assert_eq!(metrics.get(&series), Some(&f64::from(value)), "{series}");
    }
    assert!(metrics["divisor_game_table_build_seconds"] > 0.0);
    assert!(metrics["divisor_game_held_bytes"] > 0.0);
    assert_eq!(metrics.contains_key("process_resident_memory_bytes"), cfg!(target_os = "linux"));
    assert!(http1(address, "GET /healthz", &[], b"").await.0.contains("200"));
    assert!(!metrics.keys().any(|series| series.contains("inted")));
    assert!(http1(address, "GET /", &[], b"").await.0.contains("404"));
}

#[cfg(unix)]
#[tokio::test]
async fn the_log_has_start_stop_and_one_warning_for_many_refusals() {
    let server = Server::start("--max-streams 1 --log-format json").await;
    let mut client = server.client().await;
    let held = client.play_game(idle_game()).await.unwrap();
    for _ in 0..100 {
        client.play_game(game(4)).await.unwrap_err();
    }
    drop(held);
    let log = server.stop(Signal::SIGTERM).await.stderr;
    let messages: Vec<_> = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].take())
        .collect();
    let refusal = "refusing games: --max-streams is reached";
    assert_eq!(messages, ["built the table", "serving", refusal, "shutting down", "stopped"]);
}

#[tokio::test]
async fn refusals_are_counted_by_their_limit() {
    let mut server =
        Server::start("--metrics-listen 127.0.0.1:0 --max-streams 1 --max-connections 1").await;
    let (address, mut client) = (server.metrics_address().await, server.client().await);
    let _held = client.play_game(idle_game()).await.unwrap();
    client.play_game(idle_game()).await.unwrap_err();
    until_closed(socket_that_said(server.address, b"").await).await;
    let metrics = scrape(address).await;
    for (limit, count) in [("streams", 1.0), ("connections", 1.0), ("memory", 0.0), ("work", 0.0)] {
        assert_eq!(metrics[&format!("divisor_game_refused_total{{limit=\"{limit}\"}}")], count);
    }
}

#[tokio::test]
async fn a_calls_line_says_who_asked_what() {
    let mut command = program(BINARY);
    let mut server =
        Server::spawn(command.env("RUST_LOG", "divisor_game=debug").arg("--log-format=json")).await;
    let (trace, id) = ("4bf92f3577b34da6a3ce929d0e0e4736", format!("a\"b\t{}", "c".repeat(5000)));
    let headers =
        [("x-request-id", &*id), ("traceparent", &format!("00-{trace}-00f067aa0ba902b7-01"))];
    Http2::connect(server.address).await.call("Solve", &headers, framed(&solve(-7))).await;
    let line: Value = server.log_line("\"call\"").await.parse().unwrap();
    assert_eq!(
        [&line["code"], &line["reason"], &line["trace_id"]],
        ["InvalidArgument", "INVALID_FIELD", trace]
    );
    assert_eq!(line["request_id"], format!("a\\\"b\\t{}", "c".repeat(60)));
    assert_eq!(line["board"], -7);
    assert!(line["peer"].as_str().unwrap().starts_with("127.0.0.1:"));
}

#[cfg(unix)]
#[tokio::test]
async fn slow_unary_calls_get_one_warning() {
    let server = Server::start("").await;
    let (mut connection, late) =
        (Http2::connect(server.address).await, [("grpc-timeout", "1100m")]);
    connection.call("PlayGame", &late, framed(&idle_game())).await;
    for (response, _unsent) in [
        connection.begin("Solve", &late, vec![]).await,
        connection.begin("Solve", &late, vec![]).await,
    ] {
        soon(response).await.unwrap();
    }
    let log = server.stop(Signal::SIGTERM).await.stderr;
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("a slow call")).collect();
    assert!(matches!(warnings[..], [one] if one.contains("Solve")), "{log}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_log_that_nobody_reads_loses_lines_and_stalls_nothing() {
    let mut command = program(BINARY);
    command.env("RUST_LOG", "divisor_game=debug").arg("--metrics-listen=127.0.0.1:0");
    let mut server = Server::spawn(&mut command).await;
    let (address, mut client) = (server.metrics_address().await, server.client().await);
    for _ in 0..3000 {
        soon(client.solve(solve(4))).await.unwrap();
    }
    assert!(scrape(address).await["divisor_game_log_lines_dropped_total"] > 0.0);
    signal(&server.child, Signal::SIGTERM);
    assert!(soon(server.child.wait()).await.unwrap().success());
}

#[cfg(unix)]
#[tokio::test]
async fn a_filter_that_cannot_mean_what_it_says_gets_a_warning_and_the_default() {
    for (filter, warns, informs) in [
        ("warning", true, true),
        ("divisor_game=verbose", true, true),
        ("divisor-game=debug", true, true),
        ("info,degub", true, true),
        ("other_program=debug", true, true),
        ("\"WARN\"", false, false),
        ("info, other_program=warn", false, true),
        ("divisor_game", false, true),
    ] {
        let server = Server::spawn(program(BINARY).env("RUST_LOG", filter)).await;
        let log = server.stop(Signal::SIGTERM).await.stderr;
        assert_eq!(
            (log.contains("ignoring RUST_LOG"), log.contains("stopped")),
            (warns, informs),
            "{filter}"
        );
    }
}

#[tokio::test]
async fn a_probe_passes_silent_sockets_on_the_metrics_port() {
    let mut server = Server::start("--metrics-listen 127.0.0.1:0").await;
    let (address, mut silent) = (server.metrics_address().await, Vec::new());
    for _ in 0..100 {
        silent.push(socket_that_said(address, b"").await);
    }
    let first = socket_that_said(address, b"GET /healthz HTTP/1.0\r\n").await;
    for _ in 0..16 {
        silent.push(socket_that_said(address, b"").await);
    }
    assert!(http1(address, "GET /healthz", &[], b"").await.0.contains(" 200 "));
    assert!(first.try_read(&mut [0]).is_err(), "an earlier socket had to time out first");
}
