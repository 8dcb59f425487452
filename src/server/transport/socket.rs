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

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

/// While input lies unread, a socket is always ready, so a close behind it has to be polled for.
const POLL_FOR_CLOSE: Duration = Duration::from_millis(250);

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
    pub fn new(socket: std::net::TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        // The kernel would queue megabytes for a client that does not read.
        #[cfg(target_os = "linux")]
        SockRef::from(&socket).set_tcp_notsent_lowat(64 << 10)?;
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

    pub fn options(&self) -> SockRef<'_> {
        SockRef::from(self.writer.as_ref())
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    /// Whether the client has sent or read since this was last asked.
    pub fn take_activity(&self) -> bool {
        self.has_acted.swap(false, Relaxed)
    }

    /// Completes when the client has answered a write with a reset, and so has surely left.
    pub async fn reset(&self) {
        let _ = self.writer.ready(Interest::ERROR).await;
    }

    /// Completes when the client has closed its sending side, even behind bytes that are unread.
    pub async fn read_closed(&self) {
        while self.writer.ready(Interest::READABLE).await.is_ok_and(|it| !it.is_read_closed()) {
            tokio::time::sleep(POLL_FOR_CLOSE).await;
        }
    }

    pub fn shut_down(&self) -> io::Result<()> {
        self.options().shutdown(Shutdown::Write)
    }

    pub fn has_unread_input(&self) -> bool {
        matches!(self.options().peek(&mut [MaybeUninit::uninit()]), Ok(1..))
    }

    /// Drops whatever the client sends, until it closes its side.
    pub async fn discard_input(&self) {
        let read = || (&*self.options()).read(&mut [0; 4096]);
        while let Ok(1..) = self.writer.as_ref().async_io(Interest::READABLE, read).await {}
    }
}
