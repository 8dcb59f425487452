//! A request's body, whose rest is taken even if the request is refused.
//!
//! HTTP lets a response come before the end of its request. But a proxy or a client that is still
//! sending then sees its stream reset, and reports that in place of the response.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::time::timeout;

use super::meter::Meter;

/// Twice what a gRPC server takes by default, so that an honest mistake is answered.
const MAX_REST_BYTES: usize = 8 << 20;
/// A client may be waiting for the response before it sends more.
const MAX_PAUSE: Duration = Duration::from_secs(1);

pub struct Upload {
    /// `None` once it has ended.
    body: Option<Incoming>,
    meter: Arc<Meter>,
    /// Whether its reader is waiting for more of it.
    is_awaited: bool,
    leftover: Option<oneshot::Sender<Box<Upload>>>,
}

/// Gets an [`Upload`] that is dropped before its end.
pub struct Leftover(oneshot::Receiver<Box<Upload>>);

impl Upload {
    pub fn new(body: Incoming, meter: &Arc<Meter>) -> (Self, Leftover) {
        let (sender, receiver) = oneshot::channel();
        let (body, meter) = (Some(body), Arc::clone(meter));
        (Self { body, meter, is_awaited: false, leftover: Some(sender) }, Leftover(receiver))
    }

    /// Returns whether it came to the end.
    async fn discard(&mut self) -> bool {
        let mut taken = 0;
        while taken <= MAX_REST_BYTES {
            match timeout(MAX_PAUSE, self.frame()).await {
                Ok(Some(Ok(frame))) => taken += frame.data_ref().map_or(0, Bytes::len),
                Ok(None) => return true,
                Ok(Some(Err(_))) | Err(_) => return false,
            }
        }
        false
    }
}

impl Leftover {
    /// Takes the rest of the request, if it `may_wait`. Returns whether the request has ended.
    pub async fn take(mut self, may_wait: bool) -> bool {
        match self.0.try_recv() {
            // If its reader gave up waiting, as at a deadline, then so do we.
            Ok(mut rest) => may_wait && !rest.is_awaited && Box::pin(rest.discard()).await,
            Err(TryRecvError::Closed) => true,
            // A call that takes a stream of requests is still reading it.
            Err(TryRecvError::Empty) => false,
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
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let frame = Pin::new(body).poll_frame(cx);
        self.is_awaited = frame.is_pending();
        match frame {
            Poll::Ready(Some(_)) => self.meter.note_parsed(),
            Poll::Ready(None) => (self.body, self.leftover) = (None, None),
            Poll::Pending => {}
        }
        frame
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let body = self.body.take().filter(|body| !body.is_end_stream());
        if let (Some(_), Some(leftover)) = (&body, self.leftover.take()) {
            let (meter, is_awaited) = (Arc::clone(&self.meter), self.is_awaited);
            let _ = leftover.send(Box::new(Self { body, meter, is_awaited, leftover: None }));
        }
    }
}
