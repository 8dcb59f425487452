//! Logs and metrics.

use std::collections::HashMap;
use std::net::SocketAddr;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::*;
use crate::raw::{Http2, framed, http1};

async fn scrape(address: SocketAddr) -> HashMap<String, f64> {
    let text = String::from_utf8(http1(address, "GET /metrics", &[], b"").await.1).unwrap();
    let samples = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[tokio::test]
async fn metrics_count_calls_by_their_final_code() {
    let mut server = Server::start("--metrics-listen 127.0.0.1:0 --log-format json").await;
    let line: Value = serde_json::from_str(&server.log_line("serving metrics").await).unwrap();
    let address = line["address"].as_str().unwrap().parse().unwrap();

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

    let labels = |method| format!("grpc_method=\"{method}\",grpc_service=\"{SERVICE}\"");
    let handled = |code, method| {
        format!("grpc_server_handled_total{{grpc_code=\"{code}\",{}}}", labels(method))
    };
    let cancelled = handled("Canceled", "PlayGame");
    let metrics =
        eventually(async || Some(scrape(address).await).filter(|all| all.contains_key(&cancelled)))
            .await;
    for (series, value) in [
        (format!("grpc_server_started_total{{{}}}", labels("PlayGame")), 4),
        (format!("grpc_server_handling_seconds_count{{{}}}", labels("PlayGame")), 3),
        (handled("OK", "Solve"), 1),
        (handled("InvalidArgument", "Solve"), 1),
        (handled("OK", "PlayGame"), 1),
        (handled("DeadlineExceeded", "PlayGame"), 1),
        (cancelled, 1),
        (r#"grpc_server_started_total{grpc_method="unknown",grpc_service="unknown"}"#.into(), 2),
        ("divisor_game_open_games".into(), 1),
        ("divisor_game_moves_sent_total".into(), 5 + 3),
        ("divisor_game_table_limit".into(), 1000),
    ] {
        assert_eq!(metrics.get(&series), Some(&f64::from(value)), "{series}");
    }
    assert!(metrics["divisor_game_table_build_seconds"] > 0.0);
    assert!(!metrics.keys().any(|series| series.contains("inted")));
    assert!(http1(address, "GET /", &[], b"").await.0.contains("404"));
}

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
async fn each_call_is_logged_at_debug() {
    let mut server = Server::spawn(program(BINARY).env("RUST_LOG", "divisor_game=debug")).await;
    server.client().await.solve(solve(0)).await.unwrap_err();
    assert!(server.log_line("method=\"Solve\"").await.contains("code=\"InvalidArgument\""));
}

#[tokio::test]
async fn a_mistyped_variable_gets_a_warning_and_those_of_kubernetes_do_not() {
    let names = ["TLS_CLIENTCA", "PORT", "PORT_50051_TCP", "SERVICE_HOST"];
    let variables = names.map(|name| (format!("DIVISOR_GAME_{name}"), "x"));
    let server = Server::spawn(program(BINARY).envs(variables)).await;
    let log = server.stop(Signal::SIGTERM).await.stderr;
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("WARN")).collect();
    assert!(matches!(warnings[..], [one] if one.contains("DIVISOR_GAME_TLS_CLIENTCA")), "{log}");
    assert!(log.contains("mutual_tls=false"));
}
