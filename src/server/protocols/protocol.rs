//! A protocol is two choices, a framing and a codec, which a request's headers make.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, Request, Version, header};
use tonic::Status;

use super::{json, query};
use crate::server::call::Translate;
use crate::server::envelope;
use crate::server::rpc::Rpc;
use crate::service::Error;

/// A stream is turned into JSON about this much at a time. A larger request or unary response is
/// translated in the pool.
const JSON_CHUNK_BYTES: usize = 6 << 10;

/// The media type of each protocol's requests.
const MEDIA_TYPES: [(&str, Framing, Codec); 14] = [
    ("application/grpc", Framing::Grpc, Codec::Protobuf),
    ("application/grpc+proto", Framing::Grpc, Codec::Protobuf),
    ("application/grpc+json", Framing::Grpc, Codec::Json),
    ("application/proto", Framing::ConnectUnary, Codec::Protobuf),
    ("application/json", Framing::ConnectUnary, Codec::Json),
    ("application/json", Framing::Lines, Codec::Json),
    ("application/connect+proto", Framing::ConnectStream, Codec::Protobuf),
    ("application/connect+json", Framing::ConnectStream, Codec::Json),
    ("application/grpc-web", GRPC_WEB, Codec::Protobuf),
    ("application/grpc-web+proto", GRPC_WEB, Codec::Protobuf),
    ("application/grpc-web+json", GRPC_WEB, Codec::Json),
    ("application/grpc-web-text", GRPC_WEB_TEXT, Codec::Protobuf),
    ("application/grpc-web-text+proto", GRPC_WEB_TEXT, Codec::Protobuf),
    ("application/grpc-web-text+json", GRPC_WEB_TEXT, Codec::Json),
];
const GRPC_WEB: Framing = Framing::GrpcWeb { base64_request: false, base64_response: false };
const GRPC_WEB_TEXT: Framing = Framing::GrpcWeb { base64_request: true, base64_response: false };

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
    /// The same, but with the request message in the URL's query.
    ConnectGet,
    /// Messages in envelopes, and the status as JSON in a last one.
    ConnectStream,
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
        let suits = |protocol: &Self| protocol.framing.suits(rpc);
        match *request.method() {
            Method::POST => {}
            Method::GET => return Self::of_query(request.uri().query()?).filter(suits),
            _ => return None,
        }
        let mut protocol = Self::named(request.headers(), header::CONTENT_TYPE).find(suits)?;
        if let Framing::GrpcWeb { base64_response, .. } = &mut protocol.framing {
            let mut accepted = Self::named(request.headers(), header::ACCEPT);
            *base64_response = accepted.any(|protocol| protocol.framing == GRPC_WEB_TEXT);
        }
        Some(protocol)
    }

    /// The protocols whose media type is in the header `name`.
    fn named(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = Self> {
        let media_type = header_text(headers, name).split(';').next().unwrap_or_default().trim();
        let known = MEDIA_TYPES.iter().filter(|(name, ..)| name.eq_ignore_ascii_case(media_type));
        known.map(|&(_, framing, codec)| Self { framing, codec })
    }

    fn of_query(query: &str) -> Option<Self> {
        let codec = match &*query::parameter(query, "encoding")? {
            b"proto" => Codec::Protobuf,
            b"json" => Codec::Json,
            _ => return None,
        };
        Some(Self { framing: Framing::ConnectGet, codec })
    }

    /// The media types in which `rpc` can be called, for `Accept-Post`.
    pub fn accepted(version: Version, rpc: &Rpc) -> String {
        let works = |framing: Framing| {
            framing.suits(Some(rpc)) && (framing != Framing::Grpc || version == Version::HTTP_2)
        };
        let suited = MEDIA_TYPES.iter().filter(|&&(_, framing, _)| works(framing));
        suited.map(|&(name, ..)| name).collect::<Vec<_>>().join(", ")
    }

    pub fn response_type(self) -> &'static str {
        match (self.framing, self.codec) {
            (Framing::Grpc, Codec::Protobuf) => "application/grpc",
            (Framing::Grpc, Codec::Json) => "application/grpc+json",
            (Framing::GrpcWeb { base64_response, .. }, codec) => match (base64_response, codec) {
                (false, Codec::Protobuf) => "application/grpc-web+proto",
                (false, Codec::Json) => "application/grpc-web+json",
                (true, Codec::Protobuf) => "application/grpc-web-text+proto",
                (true, Codec::Json) => "application/grpc-web-text+json",
            },
            (Framing::ConnectUnary | Framing::ConnectGet, Codec::Protobuf) => "application/proto",
            (Framing::ConnectUnary | Framing::ConnectGet, Codec::Json) => "application/json",
            (Framing::ConnectStream, Codec::Protobuf) => "application/connect+proto",
            (Framing::ConnectStream, Codec::Json) => "application/connect+json",
            (Framing::Lines, _) => "application/x-ndjson",
        }
    }
}

impl Framing {
    /// Only gRPC and gRPC-Web have a status for an unknown RPC. In Connect that is a plain 404.
    fn suits(self, rpc: Option<&Rpc>) -> bool {
        let streams = rpc.map(|rpc| rpc.streams);
        match self {
            Self::Grpc | Self::GrpcWeb { .. } => true,
            Self::ConnectUnary | Self::ConnectGet => streams == Some(false),
            Self::ConnectStream | Self::Lines => streams == Some(true),
        }
    }

    pub fn has_envelopes(self) -> bool {
        match self {
            Self::Grpc | Self::GrpcWeb { .. } | Self::ConnectStream => true,
            Self::ConnectUnary | Self::ConnectGet | Self::Lines => false,
        }
    }

    /// gRPC calls a request that cannot be decoded an internal error. Connect blames its client.
    pub fn malformed(self, why: &str) -> Status {
        match self {
            Self::Grpc | Self::GrpcWeb { .. } => Status::internal(why),
            _ => Error::Unreadable(why.to_owned()).into(),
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
            return match self.framing.has_envelopes() {
                true => self.framing.transfer(std::mem::take(messages)),
                false => envelope::unwrap_first(messages).unwrap_or_default(),
            };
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
        self.framing.transfer(chunk.into_boxed_slice().into())
    }

    fn is_heavy(self, length: usize) -> bool {
        self.codec == Codec::Json && length > JSON_CHUNK_BYTES
    }

    fn malformed(self, why: &str) -> Status {
        self.framing.malformed(why)
    }
}

/// Empty if the header is absent, or is not text.
pub fn header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
