//! What is no call: the page, `/healthz`, the metrics, and a line of advice for each mistake.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};

use super::protocol::{Protocol, header_text};
use super::response::{ResponseBody, bare, whole};
use super::{page, query};
use crate::server::call::{Connection, Permit};
use crate::server::observe::Metrics;
use crate::server::rpc::{RPCS, Rpc};
use crate::server::shutdown::{Phase, Signal};

const ACCEPT_POST: HeaderName = HeaderName::from_static("accept-post");
const NOT_FOUND: &str =
    "Nothing is here. The page is at /, and /divisor_game.proto has the methods.\n";

pub fn respond<B>(
    request: &Request<B>,
    rpc: Option<&Rpc>,
    scheme: &str,
    connection: &Connection,
) -> Response<ResponseBody> {
    // A client can leave even an error page unread, so it counts against the budget.
    let Ok(permit) = Permit::new(connection, None) else {
        return bare(StatusCode::SERVICE_UNAVAILABLE);
    };
    let mut response = match rpc {
        Some(rpc) => advise(request, rpc, scheme),
        None => match request.uri().path() {
            "/healthz" => read_only(request, probe(&connection.shutdown)),
            path if let Some(file) = page::file(path) => read_only(request, file),
            path => match misspelling(path) {
                Some(advice) => text(StatusCode::NOT_FOUND, format!("Nothing is here; {advice}\n")),
                None => text(StatusCode::NOT_FOUND, NOT_FOUND),
            },
        },
    };
    // hyper leaves the body out only on HTTP/1.
    if request.method() == Method::HEAD {
        *response.body_mut() = ResponseBody::default();
    }
    response.body_mut().permit = Some(permit);
    response
}

pub fn has(path: &str) -> bool {
    path == "/healthz" || page::file(path).is_some()
}

/// Names the path of ours that differs from this one only in its slashes or its letter case.
pub fn misspelling(path: &str) -> Option<String> {
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let tidy = format!("/{}", segments.join("/")).to_ascii_lowercase();
    let rpc = RPCS.iter().map(|rpc| rpc.path.path()).find(|path| path.eq_ignore_ascii_case(&tidy));
    let meant = rpc.or(has(&tidy).then_some(&tidy))?;
    Some(format!("the path is {meant}, with just these slashes and capitals"))
}

pub fn respond_on_metrics_port<B>(
    request: &Request<B>,
    metrics: &Metrics,
    shutdown: &Signal,
) -> Response<ResponseBody> {
    match request.uri().path() {
        "/metrics" => {
            read_only(request, whole(StatusCode::OK, prometheus::TEXT_FORMAT, metrics.text()))
        }
        "/healthz" => read_only(request, probe(shutdown)),
        _ => text(StatusCode::NOT_FOUND, "try /metrics\n"),
    }
}

fn probe(shutdown: &Signal) -> Response<ResponseBody> {
    match shutdown.phase() {
        Phase::Starting => text(StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        Phase::Serving => text(StatusCode::OK, "serving\n"),
        Phase::Draining => text(StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
    }
}

/// For a request that has an RPC's path, but is in none of our protocols.
fn advise<B>(request: &Request<B>, rpc: &Rpc, scheme: &str) -> Response<ResponseBody> {
    let command = curl(request, rpc, scheme);
    let query = request.uri().query().unwrap_or_default();
    let has = |name| query::parameter(query, name).is_some();
    let advice = match *request.method() {
        Method::POST => format!("Set Content-Type to one of those, as in: {command}"),
        Method::GET if !rpc.streams && (has("encoding") || has("message")) => {
            "A GET needs encoding=json or encoding=proto in its query".to_owned()
        }
        _ if rpc.streams => {
            return wrong_method("POST", format!("A stream is a POST, as in: {command}\n"));
        }
        _ => {
            let line = format!(
                "A call is a GET with ?encoding=json&message=… percent-encoded, or a POST: {command}\n"
            );
            return wrong_method("GET,POST", line);
        }
    };
    let accepted = Protocol::accepted(request.version(), rpc);
    let line = format!("A POST to this method may be {accepted}. {advice}\n");
    let mut response = text(StatusCode::UNSUPPORTED_MEDIA_TYPE, line);
    response.headers_mut().insert(ACCEPT_POST, accepted.try_into().expect("they are ASCII"));
    response
}

/// A command that makes this call. People paste it into a shell, so an odd host is left out.
fn curl<B>(request: &Request<B>, rpc: &Rpc, scheme: &str) -> String {
    let host = match request.uri().authority() {
        Some(authority) => authority.as_str(),
        None => header_text(request.headers(), header::HOST),
    };
    let is_inert = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
    let is_usable = (1..300).contains(&host.len()) && host.chars().all(is_inert);
    let host = if is_usable { host } else { "HOST:PORT" };
    let json = if rpc.has_board { r#"{"n": 1000}"# } else { "{}" };
    format!("curl --json '{json}' '{scheme}://{host}{}'", rpc.path)
}

/// `found`, if the request only reads.
fn read_only<B>(request: &Request<B>, found: Response<ResponseBody>) -> Response<ResponseBody> {
    match *request.method() {
        Method::GET | Method::HEAD => found,
        _ => wrong_method("GET,HEAD", "This takes a GET.\n"),
    }
}

fn wrong_method(allowed: &'static str, line: impl Into<Bytes>) -> Response<ResponseBody> {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, line);
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

fn text(status: StatusCode, line: impl Into<Bytes>) -> Response<ResponseBody> {
    whole(status, "text/plain; charset=utf-8", line)
}
