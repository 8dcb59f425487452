//! The layer that owns a call from its headers to its last byte: its deadline, its part in a
//! shutdown, its memory, its turns, its log line and its metrics.

pub mod deadline;
pub mod request;
pub mod ticket;

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::{StreamExt, poll, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, sleep_until};
use tonic::body::Body;
use tonic::{Code, Result, Status};

use self::ticket::{ROOM, Ticket};
use super::methods::Method;
use super::observe::{Metrics, Record, code_in};
use super::router::{Answer, Route, Router};
use crate::service::{Error, GameService};

/// What an answer holds beside its bytes: its task, and its state in hyper.
pub const ANSWER: usize = 4 << 10;
/// What a stream may have unwritten: [`ROOM`], and one more chunk from the codec.
const STREAM: usize = 28 << 10;

const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");

/// Takes a request down its route, and may translate it and its answer on the way.
type Handler = fn(Route, Request<Body>) -> Answer;

/// Each worker has its own, so that cores share no reference count.
pub struct Calls {
    pub router: Router,
    pub metrics: Arc<Metrics>,
}

impl Calls {
    pub fn answer(&self, request: Request<Body>, ticket: &Arc<Ticket>, handler: Handler) -> Answer {
        let (method, peer) = (Method::at(request.uri().path()), &ticket.peer);
        let game = Arc::new(GameService::new(&peer.caller));
        let route = method.map(|method| self.router.route(method, &game));
        let mut call = Call {
            method,
            deadline: deadline::of(request.headers()),
            ticket: Arc::clone(ticket),
            pass: method.filter(|it| it.is_brief).and_then(|_| peer.caller.share.turns.pass()),
            record: Record::start(&self.metrics, method, peer.address, game, request.headers()),
        };
        if !call.is_standing() {
            ticket.delay_shutdown();
        }
        Box::pin(async move {
            let mut response = tokio::select! {
                biased;
                begun = call.begin(route, handler, request) => begun.unwrap_or_else(Status::into_http),
                status = call.cutoff(Error::DeadlinePassed) => status.into_http(),
            };
            response.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
            call.record.note(response.headers());
            Ok(response.map(|begun| call.send(begun)))
        })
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

    async fn begin(
        &self,
        route: Option<Route>,
        handler: Handler,
        request: Request<Body>,
    ) -> Result<Response<Begun>> {
        let unknown = || Status::unimplemented("no such method; reflection lists them");
        let (route, share) = (route.ok_or_else(unknown)?, &self.ticket.peer.caller.share);
        let (head, mut body) = request.into_parts();
        let (memory, held) = (&self.ticket.memory, share.memory.empty_hold());
        memory.raise_to(request::head_bytes(&head.headers))?;
        let mut is_quick = false;
        if route.method.descriptor.is_client_streaming() {
            memory.raise_to(memory.bytes() + request::STREAMED)?;
        } else {
            let bytes = request::read(body, &held).await?;
            is_quick = self.pass.is_some() && request::is_tiny(&bytes);
            body = Body::new(Full::new(bytes));
        }

        let work = pin!(run(route, handler, Request::from_parts(head, body)));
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
                let frame = self.ticket.peer.caller.share.turns.run(body.frame()).await;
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
async fn run(route: Route, handler: Handler, request: Request<Body>) -> Result<Response<Begun>> {
    let streams = route.method.descriptor.is_server_streaming();
    let Ok(response) = handler(route, request).await;
    let (head, mut body) = response.into_parts();
    // A status without details is tonic's, which uses these codes for its size limit alone.
    if let Some(code @ (Code::OutOfRange | Code::ResourceExhausted)) = code_in(&head.headers)
        && !head.headers.contains_key(Status::GRPC_STATUS_DETAILS)
    {
        return Err(Error::RequestTooLarge(code).into());
    }
    let (mut ready, mut is_over) = (Vec::with_capacity(2), body.is_end_stream());
    while !is_over
        && (data_bytes(&ready) < ROOM || !streams)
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
