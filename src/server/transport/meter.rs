//! Keeps what hyper and h2 allocate for a burst of new calls within the budget.
//!
//! They allocate for all that they read before any of it can be refused. So the meter, which sits
//! between them and TLS, lets them read only in bursts that the budget can pay for.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use crate::limits::Budget;

/// After reading this much in one go, a connection lets its calls, and other connections, run.
const LARGEST_BURST_BYTES: usize = 16 << 10;
/// The few calls that fit in this are part of what every connection is charged.
const SMALLEST_BURST_BYTES: usize = 128;
/// The most memory that one byte can cause. Twelve of them open a call, whose refusal and state
/// take up to 6 KiB.
const MEMORY_PER_BYTE: usize = 512;

/// The side of a [`Metered`] stream that stays with the connection, once hyper has the stream.
pub struct Meter {
    budget: Arc<Budget>,
    /// What has been read since the connection last let others run.
    burst: AtomicUsize,
}

struct Metered<R> {
    reader: R,
    meter: Arc<Meter>,
}

impl Meter {
    pub fn wrap(
        stream: impl AsyncRead + AsyncWrite,
        budget: Arc<Budget>,
    ) -> (Arc<Self>, impl AsyncRead + AsyncWrite) {
        let meter = Arc::new(Self { budget, burst: AtomicUsize::new(0) });
        let (reader, writer) = tokio::io::split(stream);
        (Arc::clone(&meter), tokio::io::join(Metered { reader, meter }, writer))
    }

    /// Lets `http` read one burst each time that it is polled. The stream cannot tell when that
    /// is, since h2 tries to read again after each call that it hands out.
    pub async fn in_bursts<T>(&self, mut http: Pin<&mut impl Future<Output = T>>) -> T {
        let poll = |cx: &mut Context<'_>| {
            self.burst.store(0, Relaxed);
            http.as_mut().poll(cx)
        };
        std::future::poll_fn(poll).await
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Metered<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { reader, meter } = &mut *self;
        let affordable = meter.budget.left_for_refusals() / MEMORY_PER_BYTE;
        let burst = affordable.clamp(SMALLEST_BURST_BYTES, LARGEST_BURST_BYTES);
        let allowed = burst.saturating_sub(meter.burst.load(Relaxed));
        if allowed == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }

        let before = buffer.filled().len();
        ready!(Pin::new(&mut reader.take(allowed as u64)).poll_read(cx, buffer))?;
        meter.burst.fetch_add(buffer.filled().len() - before, Relaxed);
        Poll::Ready(Ok(()))
    }
}
