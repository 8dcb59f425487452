//! One call, from its headers to its last byte. It knows neither framings nor codecs.
//!
//! The numbered steps are those of "The life of a call" in `docs/development.md`.

mod connection;
mod handler;
mod messages;
mod permit;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::OptionFuture;
use http::HeaderMap;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, sleep_until};
use tonic::{Result, Status};

pub use self::connection::{Connection, Services};
use self::handler::{Chunks, Handler};
pub use self::messages::{Input, Output, Part, Payload, Reply, Requests, Translate};
pub use self::permit::{Chunk, Permit};
use super::observe::Record;
use super::rpc::{Class, Rpc};
use super::shutdown::Phase;
use crate::service::Error;
use crate::service::limits::estimates::{
    CALL_BYTES, REQUEST_STREAM_BYTES, RESPONSE_OVERHEAD_BYTES, STREAM_BYTES,
};

/// Decoding a longer or a compressed request takes too long for a call to run inline.
const MAX_INLINE_BYTES: usize = 128;

pub struct Call<T> {
    handler: Handler<T>,
    deadline: Option<Instant>,
    permit: Arc<Permit>,
    inline_permit: Option<OwnedSemaphorePermit>,
    record: Record,
}

/// Step 1: counts the call, and reserves its memory or refuses it. This is not async, so that
/// the calls of a burst are charged one by one as they arrive.
///
/// `request` is an error if the protocol has found one in the headers.
pub fn admit<T, S>(
    connection: &Arc<Connection>,
    rpc: Option<&'static Rpc>,
    headers: &HeaderMap,
    translator: T,
    request: Result<Input<S>>,
) -> Result<(Call<T>, Input<S>), Reply> {
    let mut record = Record::start(&connection.metrics, rpc, connection.peer, headers);
    let class = rpc.map(|rpc| rpc.class);
    let permit = Permit::new(connection, class != Some(Class::Background));
    let check = || {
        let rpc =
            rpc.ok_or_else(|| Status::unimplemented("no such method; reflection lists them"))?;
        permit.grow_to(CALL_BYTES)?;
        Ok((rpc, request?))
    };
    let (rpc, input) = match check() {
        Ok(admitted) => admitted,
        Err(status) => {
            record.end(Some(&status));
            return Err(Reply { permit, outcome: Err(status) });
        }
    };
    let call = Call {
        handler: Handler { connection: Arc::clone(connection), rpc, translator },
        deadline: input.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        permit,
        inline_permit: (rpc.class == Class::Inline)
            .then(|| connection.scheduler.try_inline())
            .flatten(),
        record,
    };
    Ok((call, input))
}

impl<T: Translate> Call<T> {
    /// Runs the call up to its first chunk, and leaves the rest of a stream to a task.
    pub async fn run(mut self, input: Input<impl Requests>) -> Reply {
        let begun = tokio::select! {
            biased;
            begun = self.begin(input) => begun,
            status = self.cutoff(Error::DeadlinePassed) => Err(status),
        };
        let permit = Arc::clone(&self.permit);
        let outcome = match begun {
            Ok((first, Some(chunks))) => {
                // hyper does not poll a body that nobody reads, so a deadline inside one would
                // never fire. A task of its own keeps the stream's time.
                let (sender, receiver) = mpsc::unbounded_channel();
                tokio::spawn(self.stream(!first.is_empty(), chunks, sender));
                Ok(Output { first, rest: Some(receiver) })
            }
            ended => {
                self.record.end(ended.as_ref().err());
                ended.map(|(first, _)| Output { first, rest: None })
            }
        };
        Reply { permit, outcome }
    }

    async fn begin(&self, mut input: Input<impl Requests>) -> Result<(Bytes, Option<Chunks>)> {
        if input.is_stream {
            self.permit.grow_to(REQUEST_STREAM_BYTES)?;
            return Ok((Bytes::new(), Some(self.handler.clone().respond_to_each(input.messages))));
        }

        let request = receive(&mut input.messages).await?;

        // Step 3: compute, inline or in a turn.
        let is_inline = self.inline_permit.is_some()
            && !request.is_gzipped
            && request.bytes.len() <= MAX_INLINE_BYTES;
        let work = pin!(async {
            let message = self.handler.decode(request).await?;
            self.record.note_request(&message);
            self.handler.respond(message).await
        });
        let scheduler = &self.handler.connection.scheduler;
        let (first, rest) = if is_inline { work.await? } else { scheduler.run(work).await? };

        drop(input);
        let least = if rest.is_some() { STREAM_BYTES } else { 0 };
        self.permit.grow_to(least.max(RESPONSE_OVERHEAD_BYTES + first.len()))?;
        Ok((first, rest))
    }

    /// Step 4: computes a chunk whenever the one before it has been written.
    async fn stream(
        mut self,
        has_first: bool,
        mut chunks: Chunks,
        sender: mpsc::UnboundedSender<Part>,
    ) {
        let Handler { connection, rpc, .. } = &self.handler;
        let send_all = async {
            if has_first {
                self.permit.chunk_written().await;
            }
            while let Some(chunk) = connection.scheduler.run(chunks.try_next()).await? {
                self.permit.grow_to(RESPONSE_OVERHEAD_BYTES + chunk.len())?;
                let _ = sender.send(Part::Chunk(chunk));
                self.permit.chunk_written().await;
            }
            Ok(())
        };
        let late = match rpc.class {
            Class::Game => Error::DeadlinePassedInGame,
            Class::Inline | Class::Scheduled | Class::Background => Error::DeadlinePassed,
        };
        let end = tokio::select! {
            biased;
            () = sender.closed() => return,
            end = send_all => end,
            status = self.cutoff(late) => Err(status),
        };
        self.record.end(end.as_ref().err());
        let _ = sender.send(Part::End(end));
    }

    /// Completes when the call must end early: with `late` at its deadline, or for a shutdown.
    async fn cutoff(&self, late: Error) -> Status {
        let ends_with_grace = self.handler.rpc.class != Class::Background;
        // Boxed, since most calls end before this is first polled.
        Box::pin(async {
        tokio::select! {
            Some(()) = OptionFuture::from(self.deadline.map(sleep_until)) => late.into(),
            () = self.handler.connection.shutdown.reaches(Phase::GraceOver), if ends_with_grace => {
                Error::ShuttingDown.into()
            }
            else => std::future::pending().await,
        }
    })
    .await
    }
}

/// Step 2: waits for the one message and for the end of the request. Decoding waits until then,
/// since a decoded message can be far larger than the bytes that its client was charged for.
async fn receive(messages: &mut impl Requests) -> Result<Payload> {
    let message = messages.try_next().await?;
    let message = message.ok_or_else(|| Status::internal("the request has no message"))?;
    match messages.try_next().await? {
        None => Ok(message),
        Some(_) => Err(Status::internal("the request has more than one message")),
    }
}
