//! A client's socket, and what the kernel knows of the client.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use crate::server::patience;

/// What TLS or hyper reads and writes.
pub struct Socket {
    reader: OwnedReadHalf,
    pub handle: Arc<Handle>,
}

/// What the connection's task keeps of its socket, since hyper does not give one back.
pub struct Handle {
    writer: OwnedWriteHalf,
    /// Whether the client has sent something, or read enough to make room, since the last look.
    has_acted: AtomicBool,
    /// Whether the last write found no room.
    is_full: AtomicBool,
}

impl Socket {
    pub fn new(socket: std::net::TcpStream, keepalive: Duration) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        // HTTP/1 has no pings, so the kernel watches for dead peers too. It takes whole seconds,
        // up to nine hours.
        let quiet = keepalive.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
        let options = SockRef::from(&socket);
        options.set_tcp_keepalive(&TcpKeepalive::new().with_time(quiet).with_interval(quiet))?;
        // The kernel would queue megabytes for a client that does not read.
        #[cfg(target_os = "linux")]
        options.set_tcp_notsent_lowat(64 << 10)?;
        let (reader, writer) = TcpStream::from_std(socket)?.into_split();
        let handle = Handle { writer, has_acted: false.into(), is_full: false.into() };
        Ok(Self { reader, handle: handle.into() })
    }

    /// `None` if the client leaves without a word.
    pub async fn first_byte(&mut self) -> io::Result<Option<u8>> {
        let mut byte = [0];
        Ok((self.reader.peek(&mut byte).await? > 0).then_some(byte[0]))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        self.handle.has_acted.store(true, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.handle.poll_write(cx, slices);
        let was_full = self.handle.is_full.swap(written.is_pending(), Relaxed);
        if was_full && written.is_ready() {
            self.handle.has_acted.store(true, Relaxed);
        }
        written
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

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.handle.shut_down())
    }
}

impl Handle {
    fn poll_write(&self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.writer.as_ref().poll_write_ready(cx))?;
            match self.writer.try_write_vectored(slices) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
        }
    }

    /// Has the kernel drop a client that acknowledges nothing, or makes no room, for this long.
    pub fn set_patience(&self, _patience: Duration) {
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(self.writer.as_ref())
            .set_tcp_user_timeout(Some(_patience.max(Duration::from_secs(2))));
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    /// Completes when the client has neither sent nor read for `patience`.
    pub async fn inactive(&self, patience: Duration) {
        patience::runs_out(patience, || self.has_acted.swap(false, Relaxed)).await;
    }

    /// Completes when the client has shut its sending side. Only Linux can tell that behind
    /// unread bytes, and only with this interest.
    pub async fn half_closed(&self) {
        #[cfg(target_os = "linux")]
        let _ = self.writer.ready(Interest::PRIORITY | Interest::ERROR).await;
        #[cfg(not(target_os = "linux"))]
        std::future::pending::<()>().await;
    }

    /// Completes when the client has answered a write with a reset, and so has surely left.
    pub async fn reset(&self) {
        let _ = self.writer.ready(Interest::ERROR).await;
    }

    pub fn shut_down(&self) -> io::Result<()> {
        SockRef::from(self.writer.as_ref()).shutdown(Shutdown::Write)
    }

    pub fn has_unread_input(&self) -> bool {
        matches!(SockRef::from(self.writer.as_ref()).peek(&mut [MaybeUninit::uninit()]), Ok(1..))
    }

    /// Drops whatever the client sends, until it closes its side.
    pub async fn discard_input(&self) {
        let stream = self.writer.as_ref();
        let read = || (&*SockRef::from(stream)).read(&mut [0; 4096]);
        while let Ok(1..) = stream.async_io(Interest::READABLE, read).await {}
    }
}
