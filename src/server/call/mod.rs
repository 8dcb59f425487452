//! One call, from its headers to its last byte. It knows neither framings nor codecs.
//!
//! The numbered steps are those of "The life of a call" in `docs/development.md`.

mod connection;
mod messages;
mod permit;
mod stream;
#[cfg(test)]
mod tests;

use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::{FutureExt, TryStreamExt};
use http::HeaderMap;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tonic::{Code, Result, Status};

pub use self::connection::{Connection, ServerState};
use self::messages::gunzip;
pub use self::messages::{Input, Part, Payload, Reply, Requests, Translate};
pub use self::permit::{Chunk, Permit};
use super::observe::Record;
use super::router::Responses;
use super::rpc::{Class, Rpc};
use crate::limits::{Ticket, Work, estimates};
use crate::service::Error;

/// Decoding a longer or a compressed request takes too long for a call to run inline.
const MAX_INLINE_BYTES: usize = 128;
/// Padding can make gzip cost far more for each byte than its output would suggest. Up to this
/// size, the worst of it fits in a slice.
const MAX_LIGHT_GZIP_BYTES: usize = 1 << 10;
/// About what the largest requests take to decode. None is counted as short, since it may turn out
/// to be a batch that takes seconds.
const DECODING_TIME: Duration = Duration::from_millis(5);

struct Call<T> {
    connection: Arc<Connection>,
    rpc: &'static Rpc,
    translator: T,
    deadline: Option<Instant>,
    permit: Arc<Permit>,
    /// Present if the call may skip the scheduler, as only so many on a connection may.
    inline: Option<OwnedSemaphorePermit>,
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
    let mut refuse = |status: Status, permit| {
        record.end(Some(&status));
        Reply::whole(Err(status), permit)
    };
    let permit = Permit::new(connection, rpc)
        .map_err(|refusal| refuse(refusal.into(), Permit::for_refusal(connection)))?;
    let input = input.map_err(|mistake| refuse(mistake, Some(Arc::clone(&permit))))?;

    let is_cheap = input.rpc.class == Class::Inline;
    let mut call = Call {
        connection: Arc::clone(connection),
        rpc: input.rpc,
        translator,
        deadline: input.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        permit,
        inline: if is_cheap { connection.scheduler.try_inline() } else { None },
        record,
        can_resume: AtomicBool::new(false),
    };
    Ok(async move {
        if call.rpc.streams {
            return call.stream(input).await;
        }
        let respond = |responses, ticket| call.respond(responses, ticket);
        let response = call.run(pin!(call.serve(input.messages, respond))).await;
        call.record.end(response.as_ref().err());
        Reply::whole(response, Some(call.permit))
    })
}

impl<T: Translate> Call<T> {
    /// Runs steps 2 to 4, unless a deadline, a drain or a panic ends them first. They come pinned,
    /// so that this future does not hold a second copy of them.
    async fn run<R>(&self, steps: Pin<&mut impl Future<Output = Result<R>>>) -> Result<R> {
        let deadline = async { OptionFuture::from(self.deadline.map(sleep_until)).await };
        // Boxed, since most calls are over before they come to wait for it.
        let cut_off = async { Box::pin(self.cut_off()).await };
        tokio::select! {
            biased;
            end = AssertUnwindSafe(steps).catch_unwind() => end.map_err(|_| Error::Bug)?,
            Some(()) = deadline => {
                Err(Error::DeadlinePassed { can_resume: self.can_resume.load(Relaxed) }.into())
            }
            () = cut_off => Err(Error::ShuttingDown.into()),
        }
    }

    /// Completes when the connection or the server waits for this call no longer.
    async fn cut_off(&self) {
        let grace_over = &self.connection.grace_over;
        if !self.rpc.is_reflection() {
            return grace_over.cancelled().await;
        }
        self.connection.drained().await;
        if grace_over.is_cancelled() {
            // grpcurl needs it to print why its call was just cut off, and then leaves by itself.
            std::future::pending().await
        }
    }

    /// Steps 2 to 4, for a call with one request. `respond` is the last of them.
    async fn serve<R, F: Future<Output = Result<R>>>(
        &self,
        mut requests: impl Requests,
        respond: impl FnOnce(Responses, Arc<Ticket>) -> F,
    ) -> Result<R> {
        let request = self.receive(&mut requests).await?;
        let is_inline =
            self.inline.is_some() && !request.is_gzipped && request.bytes.len() <= MAX_INLINE_BYTES;
        let work = pin!(async {
            let ticket = Ticket::new(&self.connection.allowance);
            let responses = self.route(request, &ticket).await?;
            // This gives back the memory of the request.
            drop(requests);
            respond(responses, ticket).await
        });
        if is_inline { work.await } else { self.connection.scheduler.run(work).await }
    }

    /// Step 2: waits for the one message and for the end of the request. Decoding waits until then,
    /// since a decoded message can be far larger than the bytes that its client was charged for.
    async fn receive(&self, requests: &mut impl Requests) -> Result<Payload> {
        let Some(message) = requests.try_next().await? else {
            return Err(Status::unimplemented("the request has no message, but needs one"));
        };
        match requests.try_next().await? {
            None => Ok(message),
            Some(_) => Err(Status::unimplemented("the request has more than one message")),
        }
    }

    /// Step 3: decodes the request, and hands it to its service.
    async fn route(&self, request: Payload, ticket: &Arc<Ticket>) -> Result<Responses> {
        let message = self.decode(request, ticket).await?;
        self.record.note_request(&message);
        self.connection.router.route(self.rpc, message, ticket).await.map_err(|status| {
            // tonic's own internal error, unlike ours, means that the message is not protobuf.
            let is_malformed = status.code() == Code::Internal && Error::behind(&status).is_none();
            if is_malformed { self.translator.malformed(status.message()) } else { status }
        })
    }

    /// Undoes gzip and then the codec. Either is heavy work if its input is large.
    async fn decode(&self, request: Payload, ticket: &Ticket) -> Result<Bytes> {
        let Self { translator, rpc, .. } = *self;
        let Payload { bytes: mut message, is_gzipped } = request;
        let decoding = |is_heavy, input_bytes, result_bytes| match is_heavy {
            true => Work::Heavy { time: DECODING_TIME, input_bytes, result_bytes },
            false => Work::Light,
        };
        if is_gzipped {
            let length = message.len();
            let work = decoding(length > MAX_LIGHT_GZIP_BYTES, length, estimates::GUNZIP_BYTES);
            message = ticket.run(work, move || gunzip(&message, translator)).await??;
        }
        let length = message.len();
        let work = decoding(translator.is_heavy(length), length, 2 * length);
        Ok(ticket.run(work, move || translator.decode(rpc, message)).await??)
    }

    /// Step 4: encodes the one response.
    async fn respond(&self, mut responses: Responses, ticket: Arc<Ticket>) -> Result<Bytes> {
        let Self { translator, rpc, .. } = *self;
        let mut response = responses.try_next().await?.unwrap_or_default();
        // This frees the encoder's buffers, which the budget does not know of.
        drop(responses);
        // A call that has been light so far is encoded here. Its answer has a few kilobytes at
        // most, and the pool might refuse the call now that its work is done.
        let work = match translator.is_heavy(response.len()) && ticket.is_admitted() {
            true => Work::Heavy {
                // Asking for no time keeps the call in its lane.
                time: Duration::ZERO,
                input_bytes: response.len(),
                result_bytes: estimates::json_bytes(response.len()),
            },
            false => Work::Light,
        };
        let response = ticket.run(work, move || translator.encode(rpc, &mut response)).await?;
        self.permit.add_unwritten(response.len())?;
        Ok(response)
    }
}
