//! JSON over HTTP, the page and `/healthz`.

#[cfg(unix)]
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;
use crate::raw::{self, Http2, http1, socket_that_said};

const JSON: &str = "content-type: application/json";

/// The HTTP status, and each line of the body.
async fn post(
    server: &Server,
    method: &str,
    headers: &[&str],
    body: impl AsRef<[u8]>,
) -> (u16, Vec<Value>) {
    let (call, headers) = (format!("POST /{SERVICE}/{method}"), [&[JSON], headers].concat());
    let (head, body) = http1(server.address, &call, &headers, body.as_ref()).await;
    let lines = String::from_utf8(body).unwrap();
    (head[9..12].parse().unwrap(), lines.lines().map(|line| line.parse().unwrap()).collect())
}

#[track_caller]
fn assert_refused((status, lines): (u16, Vec<Value>), expected: (u16, &str, &str), phrase: &str) {
    let text = |pointer| lines[0].pointer(pointer).and_then(Value::as_str).unwrap();
    assert_eq!((status, text("/code"), text("/details/0/debug/reason")), expected, "{lines:?}");
    assert!(text("/message").contains(phrase) && text("/message").len() < 400, "{lines:?}");
}

#[tokio::test]
async fn every_rpc_answers_as_the_commands_print_it() {
    let server = Server::start("").await;
    let printed = async |args: &str| -> Vec<Value> {
        let output = run(&format!("{args} --json --server {}", server.address)).await.success();
        output.lines().map(|line| line.parse().unwrap()).collect()
    };
    assert_eq!(
        post(&server, "Solve", &[], r#"{"n": 1000}"#).await,
        (200, printed("solve 1000").await)
    );
    let long = r#"{"n": 3000, "aliceStrategy": "STRATEGY_TAKE_ONE", "bob_strategy": 2}"#;
    let events = printed("replay 3000 --alice take-one --bob take-one").await;
    assert_eq!(post(&server, "PlayGame", &[], long).await, (200, events));
    let batch = json!({ "numbers": (1..=10_000).collect::<Vec<_>>() }).to_string();
    let results = json!({ "results": printed("solve 1..10000").await });
    assert_eq!(post(&server, "BatchSolve", &[], batch).await, (200, vec![results]));
    let moves = json!({ "moves": printed("moves 24").await, "totalSize": 7 });
    assert_eq!(post(&server, "ListMoves", &[], r#"{"n": "24"}"#).await, (200, vec![moves]));

    let mut connection = Http2::connect(server.address).await;
    let kind = "Application/JSON; charset=utf-8";
    let mut health =
        connection.send("POST", "/grpc.health.v1.Health/Check", kind, "{}".into()).await;
    assert_eq!(health.headers()["content-type"], "application/json");
    assert_eq!(health.body_mut().data().await.unwrap().unwrap(), "{\"status\":\"SERVING\"}\n");
}

#[tokio::test]
async fn a_full_batch_may_be_indented() {
    let server = Server::start("").await;
    let lines = vec![format!("{:8}\"{}\"", "", 1_i64 << 62); 10_000].join(",\n");
    let (status, answer) =
        post(&server, "BatchSolve", &[], format!("{{\"numbers\": [\n{lines}]}}")).await;
    assert_eq!((status, answer[0]["results"].as_array().unwrap().len()), (200, 10_000));
}

#[tokio::test]
async fn a_move_from_a_newer_replica_resumes_a_game() {
    let server = Server::start("").await;
    let (_, whole) = post(&server, "PlayGame", &[], r#"{"n": 10}"#).await;
    let mut last = whole[2]["move"].clone();
    last["addedLater"] = json!({ "deep": [1, "two"] });
    let request = json!({ "n": 10, "resumeAfter": last }).to_string();
    assert_eq!(post(&server, "PlayGame", &[], request).await, (200, whole[3..].to_vec()));
}

#[tokio::test]
async fn numbers_are_read_exactly_however_they_are_written() {
    let server = Server::start("").await;
    for (written, n) in [
        ("9007199254740993", "9007199254740993"),
        ("9223372036854775807", "9223372036854775807"),
        ("9007199254740993.0", "9007199254740993"),
        ("1.234567890123456789e18", "1234567890123456789"),
        ("\"1E+6\"", "1000000"),
        ("1200e-2", "12"),
        ("1e18", "1000000000000000000"),
        ("1.234e18", "1234000000000000000"),
        ("1.23457e11", "123457000000"),
        ("1000.0", "1000"),
    ] {
        let (_, answer) =
            post(&server, "Solve", &[], format!("\u{feff}{{\"n\": {written}}}")).await;
        assert_eq!(answer[0]["n"], n, "{answer:?}");
    }
    for written in
        ["9223372036854775808", "1.5", "9007199254740993.5", "1e999999999999", "\"\"", "\"x\""]
    {
        let answer =
            post(&server, "BatchSolve", &[], format!("{{\"numbers\": [4, {written}]}}")).await;
        assert_refused(answer, (400, "invalid_argument", "INVALID_FIELD"), "numbers[1] is");
    }
    for rounded in ["4.611686018427388E+18", "\"4.611686018427388e18\"", "9.0072e15"] {
        let answer = post(&server, "Solve", &[], format!("{{\"n\": {rounded}}}")).await;
        assert_refused(answer, (400, "invalid_argument", "INVALID_FIELD"), "dropped digits");
    }
}

#[tokio::test]
async fn a_bad_request_names_the_cause() {
    let server = Server::start("").await;
    let long = "x".repeat(100_000);
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    for (body, reason, phrase) in [
        ("", "INVALID_JSON", "column 0; send an object"),
        (r#"{"n": 4, "pace": "-0.5s"}"#, "INVALID_FIELD", "pace is -0.5s, but"),
        ("{n: 4}", "INVALID_JSON", "line 1 column 2"),
        ("[4]", "INVALID_JSON", "an object"),
        ("'{n: 4}'", "INVALID_JSON", r#"is "'{n: 4}'", so a shell"#),
        (&format!("{long:?}"), "INVALID_JSON", "an object"),
        (&format!(r#"{{"n": {}"#, "[".repeat(100_000)), "INVALID_JSON", "EOF"),
        (&format!(r#"{{"opening": [{nested}]}}"#), "INVALID_FIELD", "opening[0] is [[[["),
        (&format!(r#"{{"opening": {:?}}}"#, [1; 10_001]), "INVALID_FIELD", "10001 items"),
        (r#"{"N": 4}"#, "INVALID_FIELD", "N is no field of PlayGameRequest, which has n, alice"),
        (&format!(r#"{{"{long}": 4}}"#), "INVALID_FIELD", "no field"),
        (r#"{"bobStrategy": "random"}"#, "INVALID_FIELD", "STRATEGY_RANDOM"),
        (&format!(r#"{{"opening": "{long}"}}"#), "INVALID_FIELD", "opening is"),
        (r#"{"n": 4, "pace": 0.5}"#, "INVALID_FIELD", r#"like "0.5s""#),
        (r#"{"n": true}"#, "INVALID_FIELD", "n is true, but must be a whole number"),
        (r#"{"n": [4]}"#, "INVALID_FIELD", "n is [4], but"),
        (r#"{"opening": 4}"#, "INVALID_FIELD", "must be a list"),
        (r#"{"opening": [1, null]}"#, "INVALID_FIELD", "opening[1] is null"),
        (r#"{"resumeAfter": 3}"#, "INVALID_FIELD", "must be an object"),
        (r#"{"resumeAfter": {"movesLeft": 3e9}}"#, "INVALID_FIELD", "below 2^31"),
        (r#"{"resumeAfter": {"blunder": "no"}}"#, "INVALID_FIELD", "true or false"),
        (r#"{"n": null, "opening": null}"#, "INVALID_FIELD", "n is 0 or missing"),
        (r#"{"n": 0}"#, "INVALID_FIELD", "n is 0 or missing"),
        (r#"{"n": 10, "opening": [3]}"#, "ILLEGAL_MOVE", "3 does not divide 10"),
    ] {
        let answer = post(&server, "PlayGame", &[], body).await;
        assert_refused(answer, (400, "invalid_argument", reason), phrase);
    }
}

#[tokio::test]
async fn limits_and_gzip_hold_as_for_grpc() {
    let server = Server::start("--max-streams 1 --max-memory 16MiB").await;
    let (gzip, large) = (["content-encoding: gzip"], " ".repeat(600_000));
    assert_eq!(post(&server, "Solve", &gzip, &raw::gzipped(br#"{"n": 4}"#)[5..]).await.0, 200);
    let unpacked = post(&server, "Solve", &gzip, &raw::gzipped(large.as_bytes())[5..]).await;
    assert_refused(unpacked, (429, "resource_exhausted", "REQUEST_TOO_LARGE"), "524288");
    let sent = post(&server, "Solve", &[], &large).await;
    assert_refused(sent, (400, "out_of_range", "REQUEST_TOO_LARGE"), "524288");

    let mut connection = Http2::connect(server.address).await;
    // A method that takes a stream of requests, of which this one never ends.
    let endless = http::Request::post(
        "http://server/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    );
    let endless = endless.header("content-type", "application/json");
    let (answer, _open) = connection.request(endless, large.into(), false).await.unwrap();
    assert_eq!(soon(answer).await.unwrap().status(), 400);

    let (path, page) = (format!("/{SERVICE}/ListMoves"), format!(r#"{{"n": {MOST_MOVES}}}"#));
    let mut unread =
        vec![connection.send("POST", &path, "application/json", page.clone().into()).await];
    while unread.last().unwrap().status() == 200 {
        unread.push(connection.send("POST", &path, "application/json", page.clone().into()).await);
    }
    let size: usize = unread[0].headers()["content-length"].to_str().unwrap().parse().unwrap();
    assert!((4 << 20..8 << 20).contains(&(size * (unread.len() - 1))), "{} pages", unread.len());

    let _held = server.client().await.play_game(idle_game()).await.unwrap();
    let full = post(&server, "PlayGame", &[], r#"{"n": 4}"#).await;
    assert_refused(full, (429, "resource_exhausted", "TOO_MANY_STREAMS"), "slots");
}

#[tokio::test]
async fn a_deadline_is_a_plain_error_or_a_last_line() {
    let server = Server::start("").await;
    let idle = r#"{"n": 10, "pace": "60s"}"#;
    let (status, lines) = post(&server, "PlayGame", &["connect-timeout-ms: 1000"], idle).await;
    assert_eq!((status, lines.len()), (200, 3));
    assert_eq!(lines[2]["error"]["code"], "deadline_exceeded");

    let unsent = format!(
        "POST /{SERVICE}/Solve HTTP/1.0\r\n{JSON}\r\nconnect-timeout-ms: 50\r\ncontent-length: 9\r\n\r\n"
    );
    let answer = raw::until_closed(socket_that_said(server.address, unsent.as_bytes()).await).await;
    assert!(answer.starts_with(b"HTTP/1.0 504"));
    let nonsense = post(&server, "Solve", &["connect-timeout-ms: 5s"], r#"{"n": 4}"#).await;
    assert_refused(nonsense, (400, "invalid_argument", "INVALID_JSON"), "Connect-Timeout-Ms");
}

#[cfg(unix)]
#[tokio::test]
async fn lines_come_as_they_are_played_and_a_shutdown_is_the_last() {
    let server = Server::start("--shutdown-grace 100ms").await;
    let idle = r#"{"n": 10, "pace": "60s"}"#;
    let call =
        format!("POST /{SERVICE}/PlayGame HTTP/1.0\r\n{JSON}\r\ncontent-length: 24\r\n\r\n{idle}");
    let mut lines = BufReader::new(socket_that_said(server.address, call.as_bytes()).await).lines();
    let mut next = async || soon(lines.next_line()).await.unwrap().unwrap();
    while next().await != "content-type: application/x-ndjson" {}
    while !next().await.starts_with("{\"move\"") {}
    let (exit, last) = tokio::join!(server.stop(Signal::SIGTERM), next());
    exit.success();
    assert_eq!(last.parse::<Value>().unwrap()["error"]["code"], "unavailable");
}

#[tokio::test]
async fn the_hint_for_another_content_type_is_a_command_with_no_foreign_text() {
    let server = Server::start("").await;
    let form = "content-type: application/x-www-form-urlencoded";
    for (host, shown) in [("game.example:80", "game.example:80"), ("x';reboot;'", "HOST:PORT")] {
        let headers = [form, &format!("host: {host}")];
        let (_, line) =
            http1(server.address, &format!("POST /{SERVICE}/Solve"), &headers, b"").await;
        let command = format!("curl --json '{{\"n\": 1000}}' 'http://{shown}/{SERVICE}/Solve'\n");
        assert!(String::from_utf8(line).unwrap().ends_with(&command));
    }
}

#[tokio::test]
async fn the_page_and_the_schema_come_from_the_binary() {
    let mut server = Server::spawn(program(BINARY).current_dir("/")).await;
    assert!(server.log_line("serving").await.contains(&format!("http://{}/", server.address)));
    let (head, page) = http1(server.address, "GET /?n=24", &[], b"").await;
    assert_eq!(page, include_bytes!("../../web/index.html"));
    assert!(head.contains("content-security-policy: default-src 'none'; script-src 'self';"));
    let schema = http1(server.address, "GET /divisor_game.proto", &[], b"").await.1;
    assert_eq!(schema, include_bytes!("../../proto/divisorgame/v1/divisor_game.proto"));

    let mut connection = Http2::connect(server.address).await;
    let head = connection.send("HEAD", "/", "text/plain", Vec::new()).await;
    assert_eq!(head.headers()["content-length"], page.len().to_string());
    assert!(head.body().is_end_stream());
}

#[tokio::test]
async fn healthz_is_200_while_serving() {
    let server = Server::start("").await;
    assert!(http1(server.address, "GET /healthz", &[], b"").await.0.contains(" 200 "));
}
