//! A call whose response is a stream. It sends the parts of its reply through a channel.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio::sync::mpsc;
use tonic::{Result, Status};

use super::{Call, Input, Part, Reply, Requests, Translate};
use crate::limits::Ticket;
use crate::limits::estimates::{QUEUED_REQUEST_BYTES, STREAM_BYTES};
use crate::server::router::Responses;
use crate::server::rpc::Class;

type Parts = mpsc::UnboundedSender<Part>;

impl<T: Translate> Call<T> {
    /// Runs the call until its response has begun. A short game has ended by then.
    pub(super) fn stream(self, input: Input<impl Requests>) -> impl Future<Output = Reply> {
        let (sender, mut parts) = mpsc::unbounded_channel();
        let permit = Some(Arc::clone(&self.permit));
        let streams = self.connection.streams.clone();
        let mut call = Box::pin(self.send_all(input, sender));
        async move {
            let first = tokio::select! {
                biased;
                () = &mut call => parts.try_recv().ok(),
                first = parts.recv() => {
                    // hyper does not poll a body that nobody reads, so a deadline inside one would
                    // never fire. In a task of its own, it does.
                    streams.spawn(call);
                    first
                }
            };
            Reply { first: first.expect("every call sends its end"), rest: Some(parts), permit }
        }
    }

    /// Runs the call to its end, or until nobody is left to read `parts`.
    async fn send_all(mut self, input: Input<impl Requests>, parts: Parts) {
        let end = {
            let steps = pin!(async {
                if input.is_stream {
                    return Box::pin(self.serve_each(input.messages, &parts)).await;
                }
                // A game does not keep its ticket, since its slot has admitted it.
                let respond = |responses, _ticket| self.respond_in_chunks(responses, &parts);
                self.serve(input.messages, respond).await
            });
            tokio::select! {
                biased;
                end = self.run(steps) => end,
                () = parts.closed() => return,
            }
        };
        self.record.end(end.as_ref().err());
        let _ = parts.send(Part::End(end));
    }

    /// Answers each of a stream of requests by itself, which is all that reflection needs.
    async fn serve_each(&self, mut requests: impl Requests, parts: &Parts) -> Result<()> {
        // A client may wait for the response's headers before it sends anything.
        self.send(Bytes::new(), parts)?;
        // Requests are taken as they come. Left in h2's buffers, they would escape the budget.
        let (sender, mut queue) = mpsc::unbounded_channel();
        let read = async move {
            while let Some(request) = requests.try_next().await? {
                let bytes = QUEUED_REQUEST_BYTES + 2 * request.bytes.len();
                let _ = sender.send((request, self.connection.small_calls_account.reserve(bytes)?));
            }
            Ok(())
        };
        let answer = async {
            while let Some((request, _memory)) = queue.recv().await {
                let work = async {
                    let responses =
                        self.route(request, &Ticket::new(&self.connection.allowance)).await?;
                    self.respond_in_chunks(responses, parts).await
                };
                self.connection.scheduler.run(work).await?;
            }
            Ok(())
        };
        tokio::try_join!(read, answer).map(|((), ())| ())
    }

    /// Step 4, for a stream, which is computed only as fast as it is read.
    async fn respond_in_chunks(&self, mut responses: Responses, parts: &Parts) -> Result<()> {
        self.permit.grow_to(STREAM_BYTES)?;
        while let Some(mut messages) = responses.try_next().await? {
            while !messages.is_empty() {
                self.send(self.translator.encode(self.rpc, &mut messages), parts)?;
                self.permit.wait_for_reader().await;
            }
        }
        Ok(())
    }

    fn send(&self, chunk: Bytes, parts: &Parts) -> Result<()> {
        self.permit.add_unwritten(chunk.len())?;
        self.can_resume.store(self.rpc.class == Class::Game, Relaxed);
        parts.send(Part::Chunk(chunk)).map_err(|_| Status::cancelled("the client has left"))
    }
}
