//! The work of a call: decode a request message, route it, and encode what comes back.

use std::iter;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Peekable};
use futures_util::{Stream, StreamExt, TryStreamExt, poll};
use tonic::{Result, Status};

use super::{Connection, Payload, Requests, Translate};
use crate::server::router::Responses;
use crate::server::rpc::Rpc;
use crate::service::Error;

/// A stream whose first chunk is shorter than this has probably said all that it has.
const SHORT_CHUNK_BYTES: usize = 4 << 10;

/// The chunks of a stream that are still to be computed.
pub type Chunks = Peekable<BoxStream<'static, Result<Bytes>>>;

#[derive(Clone)]
pub struct Handler<T> {
    pub connection: Arc<Connection>,
    pub rpc: &'static Rpc,
    pub translator: T,
}

impl<T: Translate> Handler<T> {
    pub async fn decode(&self, request: Payload) -> Result<Bytes> {
        let message = request.decompress(self.translator)?;
        Ok(self.translate(message, T::decode).await?)
    }

    /// The response's first chunk, and the rest if there is any.
    pub async fn respond(&self, message: Bytes) -> Result<(Bytes, Option<Chunks>)> {
        let mut responses = self.connection.router.route(self.rpc, message).await?;
        if !self.rpc.descriptor.is_server_streaming() {
            let response = responses.try_next().await?.ok_or_else(no_response)?;
            let encode = |translator: T, rpc: &_, mut bytes| Ok(translator.encode(rpc, &mut bytes));
            return Ok((self.translate(response, encode).await?, None));
        }

        let mut chunks = self.encode_each(responses).boxed().peekable();
        let first = chunks.try_next().await?.unwrap_or_default();
        // Most games fit in one chunk. Seeing their end now saves each a task and a write.
        let has_ended = first.len() < SHORT_CHUNK_BYTES
            && matches!(poll!(Pin::new(&mut chunks).peek()), Poll::Ready(None));
        Ok((first, (!has_ended).then_some(chunks)))
    }

    /// Answers each of a stream of requests by itself, which is all that reflection needs.
    pub fn respond_to_each(self, requests: impl Requests) -> Chunks {
        let respond = move |request| {
            let handler = self.clone();
            async move {
                let message = handler.decode(request).await?;
                let responses = handler.connection.router.route(handler.rpc, message).await?;
                Ok(handler.encode_each(responses))
            }
        };
        requests.and_then(respond).try_flatten().boxed().peekable()
    }

    fn encode_each(&self, responses: Responses) -> impl Stream<Item = Result<Bytes>> + use<T> {
        let Self { translator, rpc, .. } = *self;
        let chunks_of = move |mut messages: Bytes| {
            let next =
                move || (!messages.is_empty()).then(|| translator.encode(rpc, &mut messages));
            stream::iter(iter::from_fn(next).map(Ok))
        };
        responses.map_ok(chunks_of).try_flatten()
    }

    /// Runs `step` here, or in the pool if the message makes it heavy work.
    async fn translate(
        &self,
        message: Bytes,
        step: fn(T, &Rpc, Bytes) -> Result<Bytes, Error>,
    ) -> Result<Bytes, Error> {
        let Self { translator, rpc, .. } = *self;
        let Some(workspace) = translator.workspace(message.len()) else {
            return step(translator, rpc, message);
        };
        let _queued = self.connection.account.reserve(message.len())?;
        // Boxed, so that the future of a light call stays small.
        Box::pin(self.connection.pool.run(workspace, move || step(translator, rpc, message))).await
    }
}

fn no_response() -> Status {
    Status::internal("the handler gave no response")
}
