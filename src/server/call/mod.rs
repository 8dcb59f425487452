//! One call, from its headers to its last byte. It knows neither framings nor codecs.
//!
//! The numbered steps are those of "The life of a call" in `docs/development.md`.

mod connection;
mod messages;
mod permit;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::OptionFuture;
use http::HeaderMap;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, sleep_until};
use tonic::{Code, Result, Status};

pub use self::connection::{Connection, Services};
pub use self::messages::{Input, Part, Payload, Reply, Requests, Translate};
pub use self::permit::{Chunk, Permit};
use super::observe::Record;
use super::router::Responses;
use super::rpc::{Class, Rpc};
use super::shutdown::Phase;
use crate::service::Error;
use crate::service::limits::estimates::{CALL_BYTES, QUEUED_REQUEST_BYTES, STREAM_BYTES};

/// Decoding a longer or a compressed request takes too long for a call to run inline.
const MAX_INLINE_BYTES: usize = 128;

struct Call<T> {
    connection: Arc<Connection>,
    rpc: &'static Rpc,
    translator: T,
    deadline: Option<Instant>,
    permit: Arc<Permit>,
    /// One of the connection's places for calls that skip the scheduler.
    inline_slot: Option<OwnedSemaphorePermit>,
    record: Record,
    parts: mpsc::UnboundedSender<Part>,
    has_responded: AtomicBool,
}

/// Step 1: counts the call, and reserves its memory or refuses it. This happens before the future
/// is first polled, so the calls of a burst are charged one by one as they arrive.
///
/// `input` is an error if the protocol has found one in the headers, such as an unknown RPC.
pub fn admit<T: Translate, S: Requests>(
    connection: &Arc<Connection>,
    rpc: Option<&'static Rpc>,
    headers: &HeaderMap,
    translator: T,
    input: Result<Input<S>>,
) -> Result<impl Future<Output = Reply> + use<T, S>, Reply> {
    let mut record = Record::start(&connection.metrics, rpc, connection.peer, headers);
    let permit = Permit::new(connection, rpc);
    let check = || {
        // This comes first, since a client can leave even an error unread.
        permit.grow_to(CALL_BYTES)?;
        input
    };
    let input = check().map_err(|refusal| {
        record.end(Some(&refusal));
        Reply { first: Part::End(Err(refusal)), rest: None, permit: Arc::clone(&permit) }
    })?;

    let (parts, receiver) = mpsc::unbounded_channel();
    let is_cheap = input.rpc.class == Class::Inline;
    let call = Call {
        connection: Arc::clone(connection),
        rpc: input.rpc,
        translator,
        deadline: input.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        permit: Arc::clone(&permit),
        inline_slot: if is_cheap { connection.scheduler.try_inline() } else { None },
        record,
        parts,
        has_responded: AtomicBool::new(false),
    };
    Ok(first_part(Box::pin(call.run(input)), receiver, permit))
}

/// Runs `call` until its response has begun. Most calls have ended by then.
async fn first_part(
    mut call: impl Future<Output = ()> + Send + Unpin + 'static,
    mut parts: mpsc::UnboundedReceiver<Part>,
    permit: Arc<Permit>,
) -> Reply {
    let first = tokio::select! {
        biased;
        () = &mut call => parts.try_recv().ok(),
        first = parts.recv() => {
            // hyper does not poll a body that nobody reads, so a deadline inside one would never
            // fire. In a task of its own, it does.
            tokio::spawn(call);
            first
        }
    };
    Reply { first: first.expect("every call sends its end"), rest: Some(parts), permit }
}

impl<T: Translate> Call<T> {
    /// Every call ends here: by itself, by its client's leaving, by its deadline or by a shutdown.
    async fn run(mut self, input: Input<impl Requests>) {
        let deadline = async { OptionFuture::from(self.deadline.map(sleep_until)).await };
        let grace_over = async { self.connection.shutdown.reaches(Phase::GraceOver).await };
        let end = tokio::select! {
            biased;
            end = self.serve(input) => end,
            () = self.parts.closed() => return,
            Some(()) = deadline => {
                let can_resume = self.rpc.class == Class::Game && self.has_responded.load(Relaxed);
                Err(Error::DeadlinePassed { can_resume }.into())
            }
            () = grace_over, if self.rpc.class != Class::Background => {
                Err(Error::ShuttingDown.into())
            }
        };
        self.record.end(end.as_ref().err());
        let _ = self.parts.send(Part::End(end));
    }

    async fn serve(&self, mut input: Input<impl Requests>) -> Result<()> {
        if input.is_stream {
            return Box::pin(self.serve_each(input.messages)).await;
        }
        let request = receive(&mut input.messages, self.translator).await?;
        let is_inline = self.inline_slot.is_some()
            && !request.is_gzipped
            && request.bytes.len() <= MAX_INLINE_BYTES;
        let work = pin!(async {
            let responses = self.route(request).await?;
            // This gives back the memory of the request.
            drop(input);
            self.respond(responses).await
        });
        if is_inline { work.await } else { self.connection.scheduler.run(work).await }
    }

    /// Answers each of a stream of requests by itself, which is all that reflection needs.
    async fn serve_each(&self, mut requests: impl Requests) -> Result<()> {
        // A client may wait for the response's headers before it sends anything.
        self.send(Bytes::new())?;
        // Requests are taken as they come. Left in h2's buffers, they would escape the budget.
        let (sender, mut queue) = mpsc::unbounded_channel();
        let read = async move {
            while let Some(request) = requests.try_next().await? {
                let bytes = QUEUED_REQUEST_BYTES + 2 * request.bytes.len();
                let _ = sender.send((request, self.connection.reflection_account.reserve(bytes)?));
            }
            Ok(())
        };
        let answer = async {
            while let Some((request, _memory)) = queue.recv().await {
                let work = async { self.respond(self.route(request).await?).await };
                self.connection.scheduler.run(work).await?;
            }
            Ok(())
        };
        tokio::try_join!(read, answer).map(|((), ())| ())
    }

    /// Step 3: decodes the request, and hands it to its service.
    async fn route(&self, request: Payload) -> Result<Responses> {
        let message = self.translate(request.decompress(self.translator)?, T::decode).await?;
        self.record.note_request(&message);
        self.connection.router.route(self.rpc, message).await.map_err(|status| {
            // tonic's own internal error, unlike ours, means that the message is not protobuf.
            let is_malformed = status.code() == Code::Internal && Error::behind(&status).is_none();
            if is_malformed { self.translator.malformed(status.message()) } else { status }
        })
    }

    /// Step 4: encodes the response. A stream is computed only as fast as it is read.
    async fn respond(&self, mut responses: Responses) -> Result<()> {
        if !self.rpc.descriptor.is_server_streaming() {
            let response = responses.try_next().await?.unwrap_or_default();
            let encode = |translator: T, rpc: &_, mut whole| Ok(translator.encode(rpc, &mut whole));
            return self.send(self.translate(response, encode).await?);
        }
        self.permit.grow_to(STREAM_BYTES)?;
        while let Some(mut messages) = responses.try_next().await? {
            while !messages.is_empty() {
                self.send(self.translator.encode(self.rpc, &mut messages))?;
                self.permit.has_room().await;
            }
        }
        Ok(())
    }

    fn send(&self, chunk: Bytes) -> Result<()> {
        self.permit.add_unwritten(chunk.len())?;
        self.has_responded.store(true, Relaxed);
        self.parts.send(Part::Chunk(chunk)).map_err(|_| Status::cancelled("the client has left"))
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

/// Step 2: waits for the one message and for the end of the request. Decoding waits until then,
/// since a decoded message can be far larger than the bytes that its client was charged for.
async fn receive(messages: &mut impl Requests, translator: impl Translate) -> Result<Payload> {
    let message = messages.try_next().await?;
    let message = message.ok_or_else(|| translator.malformed("the request has no message"))?;
    match messages.try_next().await? {
        None => Ok(message),
        Some(_) => Err(translator.malformed("the request has more than one message")),
    }
}
