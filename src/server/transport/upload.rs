//! A request's body, whose rest is taken even if the request is refused.
//!
//! HTTP lets a response come before the end of its request. But a proxy or a client that is still
//! sending then sees its stream reset, and reports that in place of the response.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::time::timeout;

/// How long a refusal waits for the rest of its request. A stream of requests may never end.
const MAX_WAIT: Duration = Duration::from_secs(2);

pub struct Upload {
    /// `None` once it has ended.
    body: Option<(Incoming, oneshot::Sender<Rest>)>,
    /// Whether its reader is waiting for more of it.
    is_awaited: bool,
}

/// `None` if the reader gave up waiting for it, as at a deadline. Then so do we.
type Rest = Option<Box<Incoming>>;

/// Gets the rest of an [`Upload`] that is dropped before its end.
pub struct Leftover(oneshot::Receiver<Rest>);

impl Upload {
    pub fn new(body: Incoming) -> (Self, Leftover) {
        let (sender, receiver) = oneshot::channel();
        (Self { body: Some((body, sender)), is_awaited: false }, Leftover(receiver))
    }
}

impl Leftover {
    /// Takes the rest of the request, if it `may_wait`. Returns whether the request has ended.
    pub async fn take(mut self, may_wait: bool) -> bool {
        match self.0.try_recv() {
            Ok(Some(rest)) if may_wait => {
                let discard = rest.into_data_stream().try_for_each(async |_| Ok(()));
                // Boxed, so that the future of a call that is not refused stays small.
                matches!(Box::pin(timeout(MAX_WAIT, discard)).await, Ok(Ok(())))
            }
            Err(TryRecvError::Closed) => true,
            // With `Empty`, a call that takes a stream of requests is still reading it.
            Ok(_) | Err(TryRecvError::Empty) => false,
        }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some((body, _)) = &mut self.body else { return Poll::Ready(None) };
        let frame = Pin::new(body).poll_frame(cx);
        self.is_awaited = frame.is_pending();
        if let Poll::Ready(None) = frame {
            self.body = None;
        }
        frame
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some((body, leftover)) = self.body.take().filter(|(body, _)| !body.is_end_stream()) {
            let _ = leftover.send((!self.is_awaited).then(|| Box::new(body)));
        }
    }
}
