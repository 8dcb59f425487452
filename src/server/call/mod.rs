//! One call, from its headers to its last byte. It knows neither framings nor codecs.
//!
//! The numbered steps are those of "The life of a call" in `docs/development.md`.

mod connection;
mod messages;
mod permit;
mod stream;
#[cfg(test)]
mod tests;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::OptionFuture;
use http::HeaderMap;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tonic::{Code, Result};

pub use self::connection::{Connection, Services};
pub use self::messages::{Input, Part, Payload, Reply, Requests, Translate};
pub use self::permit::{Chunk, Permit};
use super::observe::Record;
use super::router::Responses;
use super::rpc::{Class, Rpc};
use super::shutdown::Phase;
use crate::service::Error;
use crate::service::limits::estimates::CALL_BYTES;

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
    /// Whether it is a game that has begun.
    can_resume: AtomicBool,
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
        Reply::whole(Err(refusal), Arc::clone(&permit))
    })?;

    let is_cheap = input.rpc.class == Class::Inline;
    let mut call = Call {
        connection: Arc::clone(connection),
        rpc: input.rpc,
        translator,
        deadline: input.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        permit,
        inline_slot: if is_cheap { connection.scheduler.try_inline() } else { None },
        record,
        can_resume: AtomicBool::new(false),
    };
    Ok(async move {
        if call.rpc.streams {
            return call.stream(input).await;
        }
        let respond = |responses| call.respond(responses);
        let response = call.run(pin!(call.serve(input.messages, respond))).await;
        call.record.end(response.as_ref().err());
        Reply::whole(response, call.permit)
    })
}

impl<T: Translate> Call<T> {
    /// Runs steps 2 to 4, unless a deadline or a shutdown ends them first. They come pinned, so that
    /// this future does not hold a second copy of them.
    async fn run<R>(&self, steps: Pin<&mut impl Future<Output = Result<R>>>) -> Result<R> {
        let deadline = async { OptionFuture::from(self.deadline.map(sleep_until)).await };
        let grace_over = async { self.connection.shutdown.reaches(Phase::GraceOver).await };
        tokio::select! {
            biased;
            end = steps => end,
            Some(()) = deadline => {
                Err(Error::DeadlinePassed { can_resume: self.can_resume.load(Relaxed) }.into())
            }
            () = grace_over, if self.rpc.class != Class::Background => {
                Err(Error::ShuttingDown.into())
            }
        }
    }

    /// Steps 2 to 4, for a call with one request. `respond` is the last of them.
    async fn serve<R, F: Future<Output = Result<R>>>(
        &self,
        mut requests: impl Requests,
        respond: impl FnOnce(Responses) -> F,
    ) -> Result<R> {
        let request = self.receive(&mut requests).await?;
        let is_inline = self.inline_slot.is_some()
            && !request.is_gzipped
            && request.bytes.len() <= MAX_INLINE_BYTES;
        let work = pin!(async {
            let responses = self.route(request).await?;
            // This gives back the memory of the request.
            drop(requests);
            respond(responses).await
        });
        if is_inline { work.await } else { self.connection.scheduler.run(work).await }
    }

    /// Step 2: waits for the one message and for the end of the request. Decoding waits until then,
    /// since a decoded message can be far larger than the bytes that its client was charged for.
    async fn receive(&self, requests: &mut impl Requests) -> Result<Payload> {
        let Some(message) = requests.try_next().await? else {
            return Err(self.translator.malformed("the request has no message"));
        };
        match requests.try_next().await? {
            None => Ok(message),
            Some(_) => Err(self.translator.malformed("the request has more than one message")),
        }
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

    /// Step 4: encodes the one response.
    async fn respond(&self, mut responses: Responses) -> Result<Bytes> {
        let response = responses.try_next().await?.unwrap_or_default();
        let encode = |translator: T, rpc: &_, mut whole| Ok(translator.encode(rpc, &mut whole));
        let response = self.translate(response, encode).await?;
        self.permit.add_unwritten(response.len())?;
        Ok(response)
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
