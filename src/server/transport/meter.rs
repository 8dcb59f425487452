//! Keeps what hyper and h2 allocate for a connection within the budget.
//!
//! They allocate for all that they read before any of it can be refused. So the meter, which sits
//! between them and TLS, lets them read only in bursts that the budget can pay for.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use crate::limits::estimates::UNPARSED_BYTES;
use crate::limits::{Budget, Purpose, Reservation};

/// After reading this much in one go, a connection lets its calls, and other connections, run.
const LARGEST_BURST_BYTES: usize = 16 << 10;
/// The few calls that fit in this are part of what every connection is charged.
const SMALLEST_BURST_BYTES: usize = 128;
/// The most memory that one byte can cause. Twelve of them open a call, whose refusal and state
/// take up to 6 KiB.
const MEMORY_PER_BYTE: usize = 512;
/// What a connection's buffers hold without growing.
const FREE_BYTES: usize = 4 << 10;

/// An interim response, which every HTTP/1.1 client skips.
const PROBE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// The side of a [`Metered`] stream that stays with the connection, once hyper has the stream.
#[derive(Default)]
pub struct Meter {
    /// What has been read since the connection last let others run.
    burst: AtomicUsize,
    /// What has been read since a request last got anything. At most that much of it is headers
    /// that are still being put together.
    unparsed: AtomicUsize,
    wants_probe: AtomicBool,
}

pub struct Metered<S> {
    stream: S,
    meter: Arc<Meter>,
    budget: Arc<Budget>,
    /// What long headers have made the buffers grow by. They never shrink.
    growth: Reservation,
}

impl Meter {
    pub fn wrap<S>(self: &Arc<Self>, stream: S, budget: &Arc<Budget>) -> Metered<S> {
        let growth = budget.account(Purpose::Buffers).empty_reservation();
        Metered { stream, meter: Arc::clone(self), budget: Arc::clone(budget), growth }
    }

    pub fn note_parsed(&self) {
        self.unparsed.store(0, Relaxed);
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

    /// Sets whether hyper's next flush writes a probe, for which hyper has no call of its own.
    pub fn set_probe(&self, is_wanted: bool) {
        self.wants_probe.store(is_wanted, Relaxed);
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, meter, budget, growth } = &mut *self;
        let affordable = budget.room() / MEMORY_PER_BYTE;
        let burst = affordable.clamp(SMALLEST_BURST_BYTES, LARGEST_BURST_BYTES);
        let allowed = burst.saturating_sub(meter.burst.load(Relaxed));
        if allowed == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }

        let before = buffer.filled().len();
        ready!(Pin::new(&mut stream.take(allowed as u64)).poll_read(cx, buffer))?;
        let read = buffer.filled().len() - before;
        meter.burst.fetch_add(read, Relaxed);
        let unparsed = meter.unparsed.fetch_add(read, Relaxed) + read;
        let grown = unparsed.saturating_sub(FREE_BYTES).min(UNPARSED_BYTES);
        Poll::Ready(growth.grow_to(grown).map_err(io::Error::other))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.meter.wants_probe.load(Relaxed) {
            let written = ready!(Pin::new(&mut self.stream).poll_write(cx, PROBE))?;
            self.meter.set_probe(false);
            if written < PROBE.len() {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
