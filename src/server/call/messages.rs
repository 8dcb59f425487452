//! What the call layer takes from a protocol, and what it gives back.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures_util::Stream;
use tokio::sync::mpsc;
use tonic::{Result, Status};

use super::Permit;
use crate::server::rpc::Rpc;
use crate::service::{Error, MAX_REQUEST_BYTES};

/// A call's request, with its messages still to be received.
pub struct Input<S> {
    pub rpc: &'static Rpc,
    pub timeout: Option<Duration>,
    pub messages: S,
    /// Whether any number of messages may come, and not exactly one.
    pub is_stream: bool,
}

/// A call's request messages, as its protocol reads them.
pub trait Requests: Stream<Item = Result<Payload>> + Send + Unpin + 'static {}

impl<S: Stream<Item = Result<Payload>> + Send + Unpin + 'static> Requests for S {}

/// One request message, as the client sent it.
pub struct Payload {
    pub bytes: Bytes,
    pub is_gzipped: bool,
}

/// Turns messages from the client's form into tonic's and back. The call layer runs it, so that
/// its time and memory count against the call's limits.
pub trait Translate: Copy + Send + Sync + 'static {
    /// One request message, as protobuf.
    fn decode(self, rpc: &Rpc, message: Bytes) -> Result<Bytes, Error>;

    /// Takes a chunk's worth off the front of `messages`, which are protobuf in envelopes.
    fn encode(self, rpc: &Rpc, messages: &mut Bytes) -> Bytes;

    /// Whether translating a message of this `length` is work for the pool.
    fn is_heavy(self, length: usize) -> bool;

    /// What the client is told of a request that breaks its protocol.
    fn malformed(self, why: &str) -> Status;
}

/// A call's response, once it has begun.
pub struct Reply {
    pub first: Part,
    /// `None` if `first` is all there is: an error, or the one response of a call that succeeded.
    pub rest: Option<mpsc::UnboundedReceiver<Part>>,
    /// `None` for a refusal that there is no memory to keep.
    pub permit: Option<Arc<Permit>>,
}

/// A stream is any number of chunks, and then its end.
pub enum Part {
    Chunk(Bytes),
    End(Result<()>),
}

impl Reply {
    pub(super) fn whole(response: Result<Bytes>, permit: Option<Arc<Permit>>) -> Self {
        let first = response.map_or_else(|status| Part::End(Err(status)), Part::Chunk);
        Self { first, rest: None, permit }
    }
}

pub(super) fn gunzip(gzip: &[u8], translator: impl Translate) -> Result<Bytes> {
    // Clients send an empty message as it is, whatever their header says.
    if gzip.is_empty() {
        return Ok(Bytes::new());
    }
    let mut message = Vec::new();
    let mut decoder = MultiGzDecoder::new(gzip).take(MAX_REQUEST_BYTES as u64 + 1);
    match decoder.read_to_end(&mut message) {
        // The budget is charged for the length, so no spare capacity may stay.
        Ok(..=MAX_REQUEST_BYTES) => Ok(message.into_boxed_slice().into()),
        Ok(_) => Err(Error::RequestInflatesTooFar.into()),
        Err(cause) => Err(translator.malformed(&format!("the message is not gzip: {cause}"))),
    }
}
