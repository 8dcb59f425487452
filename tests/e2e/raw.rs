//! Clients below gRPC, for what a well-behaved one never does.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::GzEncoder;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Status;

pub const SERVICE: &str = "divisorgame.v1.DivisorGameService";
pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// Three kinds of HTTP/2 frame.
pub const DATA: u8 = 0;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;

/// Turns a hang into a failure. It is no measure of speed.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("waited for a minute")
}

/// gRPC's framing around `payload`.
pub fn frame(compressed: bool, payload: &[u8]) -> Vec<u8> {
    [&[compressed.into()][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

pub fn framed(message: &impl Message) -> Vec<u8> {
    frame(false, &message.encode_to_vec())
}

pub const GZIP: &[(&str, &str)] = &[("grpc-encoding", "gzip")];

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    frame(true, &encoder.finish().unwrap())
}

/// `bytes` in gzip, after about `padding` bytes of empty deflate blocks.
pub fn padded_gzip(bytes: &[u8], padding: usize) -> Vec<u8> {
    // Four blocks with the fixed codes of RFC 1951, of ten bits each.
    let empty_blocks = [0x02, 0x08, 0x20, 0x80, 0x00];
    let gzip = &gzipped(bytes)[5..];
    let (header, rest) = gzip.split_at(10);
    [header, &empty_blocks.repeat(padding / 5), rest].concat()
}

/// An HTTP/2 connection that grants each stream 64 KiB until it is read.
#[derive(Clone)]
pub struct Http2(SendRequest<Bytes>);

impl Http2 {
    pub async fn connect(address: SocketAddr) -> Self {
        Self::with_window(address, 65_535).await
    }

    pub async fn with_window(address: SocketAddr, bytes: u32) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(bytes).initial_connection_window_size(1 << 30);
        let (requests, connection) = settings.handshake(socket).await.unwrap();
        tokio::spawn(connection);
        Self(requests)
    }

    /// Sends `body`, and ends the request if it is `whole`.
    pub async fn request(
        &mut self,
        head: http::request::Builder,
        body: Vec<u8>,
        whole: bool,
    ) -> Result<(ResponseFuture, SendStream<Bytes>), h2::Error> {
        soon(std::future::poll_fn(|cx| self.0.poll_ready(cx))).await?;
        let (response, mut stream) = self.0.send_request(head.body(()).unwrap(), false)?;
        stream.send_data(body.into(), whole)?;
        Ok((response, stream))
    }

    /// Any request at all.
    pub async fn send(
        &mut self,
        method: &str,
        path: &str,
        kind: &str,
        body: Vec<u8>,
    ) -> http::Response<RecvStream> {
        soon(self.request(head(path, kind).method(method), body, true).await.unwrap().0)
            .await
            .unwrap()
    }

    /// Starts a call, and leaves its request unfinished.
    pub async fn begin(
        &mut self,
        method: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> (ResponseFuture, SendStream<Bytes>) {
        self.request(grpc_head(method, headers), body, false).await.unwrap()
    }

    pub async fn start(
        &mut self,
        method: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> (ResponseFuture, SendStream<Bytes>) {
        self.request(grpc_head(method, headers), body, true).await.unwrap()
    }

    /// Starts a call and waits for its head, but reads no further.
    pub async fn open(
        &mut self,
        method: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> http::Response<RecvStream> {
        soon(self.start(method, headers, body).await.0).await.unwrap()
    }

    pub async fn call(&mut self, method: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Status {
        finish(self.open(method, headers, body).await).await.1
    }
}

fn head(path: &str, kind: &str) -> http::request::Builder {
    http::Request::post(format!("http://server{path}")).header("content-type", kind)
}

/// `method` is one of the game's, or a whole path.
pub fn grpc_head(method: &str, headers: &[(&str, &str)]) -> http::request::Builder {
    let path = if method.starts_with('/') { method } else { &format!("/{SERVICE}/{method}") };
    let head = head(path, "application/grpc");
    headers.iter().fold(head, |head, &(name, value)| head.header(name, value))
}

/// Reads a response to its end.
pub async fn finish(mut response: http::Response<RecvStream>) -> (Vec<u8>, Status) {
    let mut bytes = Vec::new();
    while let Some(chunk) = soon(response.body_mut().data()).await {
        let chunk = chunk.unwrap();
        response.body_mut().flow_control().release_capacity(chunk.len()).unwrap();
        bytes.extend(chunk);
    }
    let trailers = response.body_mut().trailers().await.unwrap();
    (bytes, Status::from_header_map(trailers.as_ref().unwrap_or(response.headers())).unwrap())
}

pub async fn socket_that_said(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    socket
}

/// Waits for the server to close `socket`, and returns what it sent.
pub async fn until_closed(mut socket: impl AsyncReadExt + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    // A reset is a close too.
    let _ = soon(socket.read_to_end(&mut bytes)).await;
    bytes
}

/// One HTTP/1.0 exchange: the head in lower case, and the body.
pub async fn http1(
    address: SocketAddr,
    request: &str,
    headers: &[&str],
    body: &[u8],
) -> (String, Vec<u8>) {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("{request} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n", body.len());
    let answer =
        until_closed(socket_that_said(address, &[head.as_bytes(), body].concat()).await).await;
    let end = answer.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
    (String::from_utf8_lossy(&answer[..end + 2]).to_lowercase(), answer[end + 4..].to_vec())
}

pub fn h2_frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = &(payload.len() as u32).to_be_bytes()[1..];
    [length, &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// The kind, flags, stream and payload of the next frame, or `None` once the socket is closed.
pub async fn read_frame(socket: &mut TcpStream) -> Option<(u8, u8, u32, Vec<u8>)> {
    let mut head = [0; 9];
    soon(socket.read_exact(&mut head)).await.ok()?;
    let [a, b, c, kind, flags, stream @ ..] = head;
    let mut payload = vec![0; u32::from_be_bytes([0, a, b, c]) as usize];
    soon(socket.read_exact(&mut payload)).await.ok()?;
    Some((kind, flags, u32::from_be_bytes(stream), payload))
}

/// The frames of a whole call.
pub fn h2_call(stream: u32, method: &str, request: &impl Message) -> Vec<u8> {
    [h2_frame(1, 4, stream, &h2_head(method)), h2_frame(0, 1, stream, &framed(request))].concat()
}

/// The start of a connection whose windows never close, as curl's hardly do.
pub fn h2_start() -> Vec<u8> {
    let (stream_window, gibibyte) = ([0, 4, 64, 0, 0, 0], [64, 0, 0, 0]);
    [PREFACE, &h2_frame(4, 0, 0, &stream_window), &h2_frame(8, 0, 0, &gibibyte)].concat()
}

/// A call's headers in HPACK: POST, http, then a literal :path and content-type.
pub fn h2_head(method: &str) -> Vec<u8> {
    let path = format!("/{SERVICE}/{method}");
    [&[0x83, 0x86, 4, path.len() as u8], path.as_bytes(), b"\x0f\x10\x10application/grpc"].concat()
}

/// An HTTP/1.1 request for a call in JSON.
pub fn json_call(method: &str, json: &str) -> Vec<u8> {
    let headers = format!("content-type: application/json\r\ncontent-length: {}", json.len());
    format!("POST /{SERVICE}/{method} HTTP/1.1\r\n{headers}\r\n\r\n{json}").into()
}

/// Reads up to the first `end`.
pub async fn read_until(socket: &mut (impl AsyncReadExt + Unpin), end: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(end.as_bytes()) {
        bytes.push(soon(socket.read_u8()).await.unwrap());
    }
    String::from_utf8_lossy(&bytes).into()
}
