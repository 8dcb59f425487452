//! A client's socket, with bounds on what the layers above it can pile up.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedMutexGuard;

use crate::service::limits::Reservation;
use crate::service::limits::estimates::UNPARSED_BYTES;

/// After reading this much in one go, a connection lets its calls, and other connections, run.
const BURST: usize = 16 << 10;

pub fn configure(socket: std::net::TcpStream, keepalive: Duration) -> io::Result<TcpStream> {
    socket.set_nonblocking(true)?;
    socket.set_nodelay(true)?;
    // HTTP/1 has no pings, and HTTP/2 cannot say goodbye through a full socket, so the
    // kernel watches for dead peers too. It takes whole seconds, up to nine hours.
    let quiet = keepalive.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
    let options = SockRef::from(&socket);
    options.set_tcp_keepalive(&TcpKeepalive::new().with_time(quiet).with_interval(quiet))?;
    #[cfg(target_os = "linux")]
    {
        options.set_tcp_user_timeout(Some(2 * quiet))?;
        // The kernel would queue megabytes for a client that does not read.
        options.set_tcp_notsent_lowat(64 << 10)?;
    }
    TcpStream::from_std(socket)
}

pub struct Socket {
    /// On loan, since hyper does not give a socket back.
    stream: OwnedMutexGuard<TcpStream>,
    burst: usize,
    /// Bytes read since the last write. They may all sit in a buffer, as part of a header.
    unanswered: usize,
    /// What `memory` covers with no bytes unanswered.
    base: usize,
    memory: Reservation,
}

impl Socket {
    pub fn new(stream: OwnedMutexGuard<TcpStream>, memory: Reservation, base: usize) -> Self {
        Self { stream, burst: 0, unanswered: 0, base: base - (4 << 10), memory }
    }

    /// Waits to see whether the client leaves without a word.
    pub async fn is_empty(&self) -> io::Result<bool> {
        Ok(self.stream.peek(&mut [0]).await? == 0)
    }

    fn count(&mut self, read: usize) -> io::Result<()> {
        self.burst += read;
        self.unanswered = UNPARSED_BYTES.min(self.unanswered + read);
        // Buffers do not shrink, so neither does the reservation.
        self.memory.grow_to(self.base + self.unanswered).map_err(io::Error::other)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        if self.burst >= BURST {
            cx.waker().wake_by_ref();
        } else if Pin::new(&mut *self.stream).poll_read(cx, buffer)?.is_ready() {
            return Poll::Ready(self.count(buffer.filled().len() - before));
        }
        self.burst = 0;
        Poll::Pending
    }
}

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.unanswered = 0;
        Pin::new(&mut *self.stream).poll_write_vectored(cx, slices)
    }

    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(cx)
    }
}
