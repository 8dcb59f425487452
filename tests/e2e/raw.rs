//! Clients below gRPC, for what a well-behaved one never does.

use std::net::SocketAddr;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Status;

use crate::harness::{SERVICE, soon};

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// gRPC's framing around `payload`.
pub fn frame(compressed: bool, payload: &[u8]) -> Vec<u8> {
    [&[compressed.into()][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

pub fn framed(message: &impl Message) -> Vec<u8> {
    frame(false, &message.encode_to_vec())
}

/// An HTTP/2 connection that grants each stream 64 KiB until it is read.
pub struct Http2(SendRequest<Bytes>);

impl Http2 {
    pub async fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut settings = h2::client::Builder::new();
        let handshake = settings.initial_connection_window_size(1 << 30).handshake(socket);
        let (requests, connection) = handshake.await.unwrap();
        tokio::spawn(connection);
        Self(requests)
    }

    /// `method` is one of the game's, or a whole path.
    pub async fn start(
        &mut self,
        method: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> (ResponseFuture, SendStream<Bytes>) {
        let path = if method.starts_with('/') {
            method.to_owned()
        } else {
            format!("/{SERVICE}/{method}")
        };
        let request = http::Request::post(format!("http://server{path}"))
            .header("content-type", "application/grpc");
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        soon(std::future::poll_fn(|cx| self.0.poll_ready(cx))).await.unwrap();
        let (response, mut stream) = self.0.send_request(request.body(()).unwrap(), false).unwrap();
        stream.send_data(body.into(), true).unwrap();
        (response, stream)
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
