//! The layer that owns a call from its headers to its last byte: its deadline, its part in a
//! shutdown, its memory, its turns, its log line and its metrics.

pub mod deadline;
pub mod request;
pub mod ticket;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::{FutureExt, StreamExt, poll, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, sleep_until};
use tonic::body::Body;
use tonic::service::Routes;
use tonic::{Code, Result, Status};
use tower::Service;

use self::ticket::{ROOM, Ticket};
use super::methods::Method;
use super::observe::{Metrics, Record, code_in};
use crate::service::{Caller, Error};

/// What an answer holds beside its bytes: its task, and its state in hyper.
pub const ANSWER: usize = 4 << 10;
/// What a stream may have unwritten: [`ROOM`], and one more chunk from the codec.
const STREAM: usize = 28 << 10;

const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");

type Answer = Result<Response<Body>, Infallible>;

#[derive(Clone)]
pub struct Calls {
    pub routes: Routes,
    pub metrics: Arc<Metrics>,
}

impl Service<Request<Body>> for Calls {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Answer>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let (method, ticket) = (Method::at(request.uri().path()), Ticket::of(&request));
        let caller = Caller::new(&ticket.peer.share);
        request.extensions_mut().insert(Arc::clone(&caller));
        let call = Call {
            pass: method
                .filter(|method| method.is_brief)
                .and_then(|_| ticket.peer.share.turns.pass()),
            method,
            deadline: deadline::of(request.headers()),
            record: Record::start(
                &self.metrics,
                method,
                ticket.peer.address,
                caller,
                request.headers(),
            ),
            ticket,
        };
        if !call.is_standing() {
            call.ticket.delay_shutdown();
        }
        call.answer(self.routes.clone(), request).boxed()
    }
}

struct Call {
    method: Option<&'static Method>,
    deadline: Option<Instant>,
    ticket: Arc<Ticket>,
    pass: Option<OwnedSemaphorePermit>,
    record: Record,
}

/// The frames that were ready at once, which are all of most answers, and the rest.
#[derive(Default)]
struct Begun {
    ready: Vec<Frame<Bytes>>,
    rest: Option<Body>,
}

impl Call {
    async fn answer(mut self, routes: Routes, request: Request<Body>) -> Answer {
        let mut response = tokio::select! {
            biased;
            begun = self.begin(routes, request) => begun.unwrap_or_else(Status::into_http),
            status = self.cutoff(Error::DeadlinePassed) => status.into_http(),
        };
        response.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        self.record.note(response.headers());
        Ok(response.map(|begun| self.send(begun)))
    }

    fn is_standing(&self) -> bool {
        self.method.is_some_and(|method| method.is_standing)
    }

    /// Completes when the call must end early, with `late` if that is for its deadline.
    async fn cutoff(&self, late: Error) -> Status {
        // A client may need reflection to read why its other calls were ended.
        let is_spared = self.is_standing();
        // Boxed, since most calls never get as far as polling this.
        Box::pin(async {
            tokio::select! {
                Some(()) = OptionFuture::from(self.deadline.map(sleep_until)) => late.into(),
                () = self.ticket.peer.shutdown.grace_is_over(), if !is_spared => Error::ShuttingDown.into(),
                else => std::future::pending().await,
            }
        })
        .await
    }

    async fn begin(&self, routes: Routes, request: Request<Body>) -> Result<Response<Begun>> {
        let unknown = || Status::unimplemented("no such method; reflection lists them");
        let (method, share) = (self.method.ok_or_else(unknown)?, &self.ticket.peer.share);
        let (head, mut body) = request.into_parts();
        let (memory, held) = (&self.ticket.memory, share.memory.empty_hold());
        memory.raise_to(request::head_bytes(&head.headers))?;
        let mut is_quick = false;
        if method.descriptor.is_client_streaming() {
            memory.raise_to(memory.bytes() + request::STREAMED)?;
        } else {
            let bytes = request::read(body, &held).await?;
            is_quick = self.pass.is_some() && request::is_tiny(&bytes);
            body = Body::new(Full::new(bytes));
        }

        let work = pin!(route(routes, method, Request::from_parts(head, body)));
        let response = if is_quick { work.await } else { share.turns.run(work).await }?;
        drop(held);
        let Begun { ready, rest } = response.body();
        let least = if rest.is_some() { STREAM } else { 0 };
        memory.raise_to(least.max(ANSWER + data_bytes(ready)))?;
        Ok(response)
    }

    fn send(mut self, Begun { ready, rest }: Begun) -> Body {
        ready
            .iter()
            .filter_map(Frame::trailers_ref)
            .for_each(|trailers| self.record.note(trailers));
        let (is_empty, ready) = (ready.is_empty(), stream::iter(ready));
        match rest {
            None if is_empty => Body::empty(),
            None => Body::new(StreamBody::new(ready.map(Ok::<_, Status>))),
            Some(rest) => {
                // hyper does not poll a body that nobody reads, so no timer inside one fires.
                let (sender, mut frames) = mpsc::channel(1);
                tokio::spawn(self.stream(rest, sender));
                let later = stream::poll_fn(move |cx| frames.poll_recv(cx));
                Body::new(StreamBody::new(ready.chain(later).map(Ok::<_, Status>)))
            }
        }
    }

    /// Produces a chunk whenever the one before it is written, and then the trailers.
    async fn stream(mut self, mut body: Body, sender: mpsc::Sender<Frame<Bytes>>) {
        let late =
            if self.is_standing() { Error::DeadlinePassed } else { Error::DeadlinePassedInGame };
        let pump = async {
            loop {
                let place = sender.reserve().await.map_err(|_| Status::cancelled(""))?;
                self.ticket.room().await;
                let frame = self.ticket.peer.share.turns.run(body.frame()).await;
                match frame.ok_or_else(|| Status::internal("no trailers"))??.into_trailers() {
                    Ok(trailers) => return Ok(trailers),
                    Err(data) => place.send(data),
                }
            }
        };
        let end = tokio::select! {
            biased;
            () = sender.closed() => return,
            end = pump => end,
            status = self.cutoff(late) => Err(status),
        };
        let trailers = end.unwrap_or_else(|status| {
            let mut trailers = HeaderMap::new();
            // Only a status with invalid metadata can fail, and ours have none.
            let _ = status.add_header(&mut trailers);
            trailers
        });
        self.record.note(&trailers);
        // The game and its slot go now, though the client may never read why.
        drop((body, self));
        let _ = sender.send(Frame::trailers(trailers)).await;
    }
}

/// Runs the handler, and takes as much of its answer as is ready.
async fn route(
    mut routes: Routes,
    method: &Method,
    request: Request<Body>,
) -> Result<Response<Begun>> {
    let Ok(response) = routes.call(request).await;
    let (head, mut body) = response.into_parts();
    // A status without details is tonic's, which uses these codes for its size limit alone.
    if let Some(code @ (Code::OutOfRange | Code::ResourceExhausted)) = code_in(&head.headers)
        && !head.headers.contains_key(Status::GRPC_STATUS_DETAILS)
    {
        return Err(Error::RequestTooLarge(code).into());
    }
    let (mut ready, mut is_over) = (Vec::with_capacity(2), body.is_end_stream());
    while !is_over
        && (data_bytes(&ready) < ROOM || !method.descriptor.is_server_streaming())
        && let Poll::Ready(Some(frame)) = poll!(body.frame())
    {
        let frame = frame?;
        is_over = frame.is_trailers();
        ready.push(frame);
    }
    Ok(Response::from_parts(head, Begun { ready, rest: (!is_over).then_some(body) }))
}

fn data_bytes(frames: &[Frame<Bytes>]) -> usize {
    frames.iter().filter_map(Frame::data_ref).map(Bytes::len).sum()
}
