//! Every form of a call, through one table of answers, limits and errors. `tests/connect` has
//! stock clients.

use base64::prelude::{BASE64_URL_SAFE, Engine};
use http::{HeaderMap, HeaderName};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::{Value, json};
use tonic::Status;
use tonic_types::StatusExt;

use crate::harness::*;
use crate::observability::{handled, scrape};
use crate::raw::{Http2, frame, gzipped, http1};

const ORIGIN: &str = "http://localhost:5173";
const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The subtype of `application/`, or "get+" and an encoding.
#[derive(Clone, Copy, Debug)]
struct Form(&'static str);

const UNARY: [&str; 8] =
    ["grpc", "grpc+json", "grpc-web", "grpc-web+json", "proto", "json", "get+proto", "get+json"];
const STREAMING: [&str; 7] =
    ["grpc", "grpc+json", "grpc-web", "grpc-web+json", "connect+proto", "connect+json", "json"];

#[derive(Clone, Copy, Default)]
struct Options {
    /// The name of a compression. The message is sent as two members of gzip.
    compression: Option<&'static str>,
    /// Bytes that make the message longer, but mean nothing.
    padding: usize,
    timeout_millis: Option<u32>,
}

/// The response's messages, and its code and reason in lower case with no underscores.
type Outcome = (Vec<Value>, String);

impl Form {
    fn is_grpc(self) -> bool {
        self.0.starts_with("grpc")
    }

    fn has_envelopes(self) -> bool {
        self.is_grpc() || self.0.starts_with("connect")
    }

    fn encode(self, method: &MethodDescriptor, request: &Value, options: Options) -> Vec<u8> {
        let mut message = request.to_string().into_bytes();
        if self.0.ends_with("json") {
            message.resize(message.len() + options.padding, b' ');
        } else {
            message = DynamicMessage::deserialize(method.input(), request).unwrap().encode_to_vec();
            prost::encoding::bytes::encode(99, &vec![0; options.padding], &mut message);
        }
        if options.compression.is_some() {
            let (first, second) = message.split_at(1);
            message = [&gzipped(first)[5..], &gzipped(second)[5..]].concat();
        }
        if self.has_envelopes() { frame(options.compression.is_some(), &message) } else { message }
    }

    async fn send(
        self,
        server: &Server,
        method: &MethodDescriptor,
        request: &Value,
        options: Options,
    ) -> http::Response<h2::RecvStream> {
        let mut body = self.encode(method, request, options);
        let url = format!("http://server/{SERVICE}/{}", method.name());
        let compression = options.compression.unwrap_or("identity");
        let mut head = if let Some(codec) = self.0.strip_prefix("get+") {
            let message = BASE64_URL_SAFE.encode(std::mem::take(&mut body));
            let message = percent_encode(message.as_bytes(), NON_ALPHANUMERIC);
            let query = format!("message={message}&base64=1&compression={compression}");
            http::Request::get(format!("{url}?connect=v1&{query}&encoding={codec}"))
        } else {
            let header = match self.has_envelopes() {
                true if self.is_grpc() => "grpc-encoding",
                true => "connect-content-encoding",
                false => "content-encoding",
            };
            let kind = format!("Application/{}; charset=utf-8", self.0.to_uppercase());
            http::Request::post(url).header("content-type", kind).header(header, compression)
        };
        if let Some(millis) = options.timeout_millis {
            head = match self.is_grpc() {
                true => head.header("grpc-timeout", format!("{millis}m")),
                false => head.header("connect-timeout-ms", millis),
            };
        }
        let mut connection = Http2::with_window(server.address, 1 << 30).await;
        let sent = connection.request(head.header("origin", ORIGIN), body, true).await;
        let response = soon(sent.unwrap().0).await.unwrap();
        if !matches!(self.0, "grpc" | "grpc+json") {
            assert_eq!(response.headers()["access-control-allow-origin"], ORIGIN, "{self:?}");
            assert_eq!(response.headers()["access-control-allow-credentials"], "true");
            assert!(response.headers().contains_key("date"), "{self:?}");
        }
        response
    }

    async fn read(
        self,
        method: &MethodDescriptor,
        response: http::Response<h2::RecvStream>,
    ) -> Outcome {
        let (head, mut body) = response.into_parts();
        let mut bytes = Vec::new();
        while let Some(Ok(chunk)) = soon(body.data()).await {
            bytes.extend(chunk);
        }
        let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
        let decode = |bytes: &[u8]| match self.0.ends_with("json") {
            true => parse(bytes),
            false => json!(DynamicMessage::decode(method.output(), bytes).unwrap()),
        };
        if !self.has_envelopes() && head.status != 200 {
            return (Vec::new(), connect_end(&parse(&bytes)));
        }
        if !self.has_envelopes() && !method.is_server_streaming() {
            return (vec![decode(&bytes)], "ok".into());
        }
        if !self.has_envelopes() {
            let mut lines: Vec<_> = bytes.trim_ascii().split(|&c| c == b'\n').map(parse).collect();
            let last = lines.pop_if(|line| line.get("error").is_some()).unwrap_or_default();
            return (lines, connect_end(&last["error"]));
        }

        assert_eq!(head.status, 200, "{self:?}");
        let (mut messages, mut rest) = (Vec::new(), &bytes[..]);
        while let Some((&[flags, a, b, c, d], tail)) = rest.split_first_chunk() {
            let payload;
            (payload, rest) = tail.split_at(u32::from_be_bytes([a, b, c, d]) as usize);
            match (flags, self.is_grpc()) {
                (0, _) => messages.push(decode(payload)),
                (0x02, false) => return (messages, connect_end(&parse(payload)["error"])),
                (0x80, true) => return (messages, grpc_end(&web_trailers(payload))),
                _ => panic!("{self:?} has the flags {flags}"),
            }
        }
        let trailers = body.trailers().await.ok().flatten();
        (messages, grpc_end(&trailers.unwrap_or(head.headers)))
    }

    async fn call(self, server: &Server, name: &str, request: &Value, options: Options) -> Outcome {
        let method = method(name);
        self.read(&method, self.send(server, &method, request, options).await).await
    }
}

fn method(name: &str) -> MethodDescriptor {
    let service = DescriptorPool::decode(DESCRIPTORS).unwrap().get_service_by_name(SERVICE);
    service.unwrap().methods().find(|method| method.name() == name).unwrap()
}

fn end(code: &str, reason: &str) -> String {
    format!("{code} {reason}").trim().to_lowercase().replace('_', "")
}

fn connect_end(error: &Value) -> String {
    let reason = error["details"][0]["debug"]["reason"].as_str();
    end(error["code"].as_str().unwrap_or("ok"), reason.unwrap_or_default())
}

fn grpc_end(trailers: &HeaderMap) -> String {
    let status = Status::from_header_map(trailers).unwrap();
    let reason = status.get_details_error_info().map(|info| info.reason);
    end(&format!("{:?}", status.code()), &reason.unwrap_or_default())
}

fn web_trailers(lines: &[u8]) -> HeaderMap {
    let fields = str::from_utf8(lines).unwrap().lines().map(|line| line.split_once(':').unwrap());
    fields
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
        .collect()
}

#[tokio::test]
async fn every_form_has_the_same_answers_errors_and_metrics() {
    let flags = format!("--allow-origin {ORIGIN} --metrics-listen 127.0.0.1:0");
    let mut server = Server::start(&flags).await;
    let (plain, ten) = (Options::default(), json!({ "n": 10 }));
    let gzip = Options { compression: Some("GZIP"), ..plain };
    // From 10, Alice wins in five moves: a game has those, its start and its finish.
    for (name, forms, count) in [("Solve", &UNARY[..], 1), ("PlayGame", &STREAMING, 7)] {
        let expected = Form("grpc").call(&server, name, &ten, plain).await.0;
        assert!(expected.len() == count && expected[0].to_string().contains(r#""gameLength":5"#));
        for &form in forms {
            for (request, options, code, reason) in [
                (&ten, plain, "ok", ""),
                (&ten, gzip, "ok", ""),
                (&json!({ "n": -1 }), plain, "invalid_argument", "INVALID_FIELD"),
                (&ten, Options { compression: Some("br"), ..plain }, "unimplemented", ""),
                (
                    &ten,
                    Options { padding: 600_000, ..gzip },
                    "resource_exhausted",
                    "REQUEST_TOO_LARGE",
                ),
                (&ten, Options { padding: 600_000, ..plain }, "out_of_range", "REQUEST_TOO_LARGE"),
            ] {
                // No URL is that long.
                if form.starts_with("get") && code == "out_of_range" {
                    continue;
                }
                let messages = if code == "ok" { expected.clone() } else { Vec::new() };
                let outcome = Form(form).call(&server, name, request, options).await;
                assert_eq!(outcome, (messages, end(code, reason)), "{name} as {form}");
            }
        }
    }
    let metrics = scrape(server.metrics_address().await).await;
    assert_eq!(metrics[&handled("InvalidArgument", "Solve")], UNARY.len() as f64);
    assert_eq!(metrics[&handled("InvalidArgument", "PlayGame")], STREAMING.len() as f64);
}

#[tokio::test]
async fn every_form_ends_ok_at_the_callers_turn() {
    let server = Server::start(&format!("--allow-origin {ORIGIN}")).await;
    let turn = json!({ "n": 10, "opening": [5], "aliceStrategy": "STRATEGY_CALLER" });
    for form in STREAMING {
        let (events, end) = Form(form).call(&server, "PlayGame", &turn, Options::default()).await;
        assert_eq!((events.len(), &events[2]["move"]["after"], &*end), (3, &json!("4"), "ok"));
    }
}

#[tokio::test]
async fn every_form_keeps_a_deadline() {
    let server = Server::start(&format!("--allow-origin {ORIGIN}")).await;
    // Each of these has two primes near 2^31.5 to find, in a list that is heavy work.
    let slow_list = json!({ "n": 3_037_000_493_i64 * 3_037_000_453, "pageSize": 1 });
    let slow_game = json!({ "n": 10, "pace": "60s" });
    let late = end("deadline_exceeded", "DEADLINE_PASSED");
    for form in STREAMING {
        let options = Options { timeout_millis: Some(100), ..Options::default() };
        assert_eq!(Form(form).call(&server, "PlayGame", &slow_game, options).await.1, late);
    }
    for form in UNARY {
        let options = Options { timeout_millis: Some(0), ..Options::default() };
        let is_late =
            async || Form(form).call(&server, "ListMoves", &slow_list, options).await.1 == late;
        eventually(async || is_late().await.then_some(())).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn every_stream_takes_a_slot_and_is_told_of_a_shutdown() {
    let flags =
        format!("--allow-origin {ORIGIN} --shutdown-grace 0s --max-streams {}", STREAMING.len());
    let server = Server::start(&flags).await;
    let (method, idle) = (method("PlayGame"), json!({ "n": 10, "pace": "60s" }));
    let mut games = Vec::new();
    for form in STREAMING.map(Form) {
        games.push((form, form.send(&server, &method, &idle, Options::default()).await));
    }
    for form in STREAMING.map(Form) {
        let refusal = form.call(&server, "PlayGame", &idle, Options::default()).await;
        assert_eq!(refusal, (Vec::new(), end("resource_exhausted", "TOO_MANY_STREAMS")));
    }
    signal(&server.child, nix::sys::signal::Signal::SIGTERM);
    for (form, game) in games {
        assert_eq!(form.read(&method, game).await.1, end("unavailable", "SHUTTING_DOWN"));
    }
}

#[tokio::test]
async fn an_answer_is_a_link_that_no_cache_keeps() {
    let server = Server::start("").await;
    for (query, status, phrase) in [
        ("encoding=json&message=%7B%22n%22:+200%7D&fbclid=x", 200, &br#""n":"200""#[..]),
        ("encoding=proto&message=CMgB&base64=1", 200, b"\x08\xc8\x01\x10"),
        ("encoding=proto&message=%08%C8%01", 200, b"\x08\xc8\x01\x10"),
        ("encoding=proto&message=C/gB&base64=1", 400, b"URL-safe"),
        ("encoding=proto&message=CAw", 400, b"decode"),
        ("encoding=json", 400, b"message is missing"),
    ] {
        let (head, body) =
            http1(server.address, &format!("GET /{SERVICE}/Solve?{query}"), &[], b"").await;
        assert!(head.contains(&format!(" {status} ")) && head.contains("max-age=0"), "{head}");
        assert!(body.windows(phrase.len()).any(|part| part == phrase), "{query}");
    }
}

#[tokio::test]
async fn health_takes_an_empty_message_even_as_gzip() {
    let server = Server::start("").await;
    let headers = ["content-type: application/proto", "content-encoding: gzip"];
    let (_, body) = http1(server.address, "POST /grpc.health.v1.Health/Check", &headers, b"").await;
    assert_eq!(body, b"\x08\x01");
}

#[tokio::test]
async fn a_near_miss_is_told_what_would_work() {
    let server = Server::start("").await;
    let (solve, play) = (format!("/{SERVICE}/Solve"), format!("/{SERVICE}/PlayGame"));
    for (request, kind, status, phrase) in [
        (format!("POST {solve}"), "connect+json", 415, "application/proto"),
        (format!("POST {play}"), "proto", 415, "application/connect+proto"),
        (format!("GET {solve}?message=x&encoding=xml"), "json", 415, "encoding=json"),
        (format!("GET {play}?message=%7B%7D&encoding=json"), "json", 405, "POST"),
        (format!("POST /{solve}"), "json", 404, &solve),
        (format!("POST {solve}/"), "json", 404, &solve),
        (format!("POST {}", solve.to_lowercase()), "json", 404, &solve),
        ("GET /healthz/".to_owned(), "json", 404, "is /healthz,"),
        ("OPTIONS /anything".to_owned(), "json", 404, "Nothing is here"),
    ] {
        let kind = format!("content-type: application/{kind}");
        let (head, body) = http1(server.address, &request, &[&kind], b"").await;
        let body = String::from_utf8(body).unwrap();
        assert!(
            head.contains(&format!(" {status} ")) && body.contains(phrase),
            "{request}: {body}"
        );
        let accepted = head.lines().find_map(|line| line.strip_prefix("accept-post: "));
        assert_eq!(accepted.is_some_and(|types| body.contains(types)), status == 415, "{request}");
    }
    let mut connection = Http2::connect(server.address).await;
    assert!(connection.call("solve", &[], frame(false, b"")).await.message().contains(&solve));
}
