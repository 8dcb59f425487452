//! A protocol is two choices, a framing and a codec, which a request's headers make.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, Request, Version, header};
use tonic::Status;

use super::json;
use crate::server::call::Translate;
use crate::server::envelope;
use crate::server::rpc::Rpc;
use crate::service::Error;
use crate::service::limits::estimates;

/// A stream is turned into JSON about this much at a time, and a larger message in the pool.
const JSON_CHUNK_BYTES: usize = 6 << 10;

#[derive(Clone, Copy)]
pub struct Protocol {
    pub framing: Framing,
    pub codec: Codec,
}

/// Where a message ends, and how the status travels.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Messages in envelopes, and the status in trailers.
    Grpc,
    /// Messages in envelopes, and the status in a last one. Either body may be in base64.
    GrpcWeb { base64_request: bool, base64_response: bool },
    /// Each body is one message, and the status is HTTP's.
    ConnectUnary,
    /// A response message on each line, and an error on the last.
    Lines,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Protobuf,
    Json,
}

impl Protocol {
    /// `None` if the request is no call.
    pub fn of<B>(request: &Request<B>, rpc: Option<&Rpc>) -> Option<Self> {
        if request.method() != Method::POST {
            return None;
        }
        let content_type = header_text(request.headers(), header::CONTENT_TYPE);
        let after_grpc = content_type.strip_prefix("application/grpc");
        if after_grpc.is_some_and(|rest| rest.is_empty() || rest.starts_with(['+', ';'])) {
            let is_json = content_type.starts_with("application/grpc+json");
            let codec = if is_json { Codec::Json } else { Codec::Protobuf };
            let grpc = Self { framing: Framing::Grpc, codec };
            return (request.version() == Version::HTTP_2).then_some(grpc);
        }
        if let Some(base64_request) = grpc_web_is_base64(content_type) {
            let accept = header_text(request.headers(), header::ACCEPT);
            let base64_response = grpc_web_is_base64(accept) == Some(true);
            let framing = Framing::GrpcWeb { base64_request, base64_response };
            return Some(Self { framing, codec: Codec::Protobuf });
        }
        let media_type = content_type.split(';').next()?.trim();
        let streams = rpc?.descriptor.is_server_streaming();
        let framing = if streams { Framing::Lines } else { Framing::ConnectUnary };
        let json = Self { framing, codec: Codec::Json };
        media_type.eq_ignore_ascii_case("application/json").then_some(json)
    }

    pub fn response_type(self) -> &'static str {
        match self.framing {
            Framing::Grpc if self.codec == Codec::Json => "application/grpc+json",
            Framing::Grpc => "application/grpc",
            Framing::GrpcWeb { base64_response: false, .. } => "application/grpc-web+proto",
            Framing::GrpcWeb { base64_response: true, .. } => "application/grpc-web-text+proto",
            Framing::ConnectUnary => "application/json",
            Framing::Lines => "application/x-ndjson",
        }
    }
}

impl Framing {
    pub fn has_envelopes(self) -> bool {
        match self {
            Self::Grpc | Self::GrpcWeb { .. } => true,
            Self::ConnectUnary | Self::Lines => false,
        }
    }

    /// Bytes of the response body, as they are sent.
    pub fn transfer(self, bytes: Bytes) -> Bytes {
        match self {
            Self::GrpcWeb { base64_response: true, .. } => BASE64_STANDARD.encode(bytes).into(),
            _ => bytes,
        }
    }
}

impl Translate for Protocol {
    fn decode(self, rpc: &Rpc, message: Bytes) -> Result<Bytes, Error> {
        match self.codec {
            Codec::Protobuf => Ok(message),
            Codec::Json => json::to_protobuf(rpc.descriptor.input(), &message),
        }
    }

    fn encode(self, rpc: &Rpc, messages: &mut Bytes) -> Bytes {
        if self.codec == Codec::Protobuf {
            return self.framing.transfer(std::mem::take(messages));
        }
        let mut chunk = Vec::with_capacity(256);
        while chunk.len() < JSON_CHUNK_BYTES
            && let Some(message) = envelope::unwrap_first(messages)
        {
            let write = |chunk: &mut Vec<u8>| json::write(rpc.descriptor.output(), message, chunk);
            if self.framing.has_envelopes() {
                envelope::append(&mut chunk, 0, write);
            } else {
                write(&mut chunk);
                chunk.push(b'\n');
            }
        }
        // The budget is charged for the length, so no spare capacity may stay.
        chunk.into_boxed_slice().into()
    }

    fn workspace(self, length: usize) -> Option<usize> {
        let is_heavy = self.codec == Codec::Json && length > JSON_CHUNK_BYTES;
        is_heavy.then(|| estimates::json_bytes(length))
    }

    fn bad_gzip(self, cause: std::io::Error) -> Status {
        match self.codec {
            Codec::Protobuf => Status::internal(format!("the message is not gzip: {cause}")),
            Codec::Json => Error::BadJson(format!("it is not gzip: {cause}")).into(),
        }
    }
}

/// `None` if the content type is not gRPC-Web's.
fn grpc_web_is_base64(content_type: &str) -> Option<bool> {
    match content_type.strip_prefix("application/grpc-web")? {
        "" | "+proto" => Some(false),
        "-text" | "-text+proto" => Some(true),
        _ => None,
    }
}

/// Empty if the header is absent, or is not text.
pub fn header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
