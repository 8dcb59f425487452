//! A client's socket, with bounds on what the layers above it can pile up.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::drain::SlowReader;
use crate::server::call::Connection;
use crate::service::limits::Reservation;
use crate::service::limits::estimates::{CALL_SLOT_BYTES, UNPARSED_BYTES};

/// After reading this much in one go, a connection lets its calls, and other connections, run.
const BURST_BYTES: usize = 16 << 10;
/// h2 allocates for every call in a burst before any of them can be refused. So once memory is
/// short, bursts are small.
const SMALL_BURST_BYTES: usize = 1 << 10;
/// What a connection's buffers hold without growing.
const FREE_BYTES: usize = 4 << 10;

fn configure(socket: std::net::TcpStream, keepalive: Duration) -> io::Result<TcpStream> {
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

/// What hyper reads and writes.
pub struct Socket {
    reader: OwnedReadHalf,
    pub handle: Arc<Handle>,
    connection: Arc<Connection>,
    /// The connection's buffers, which never shrink, and their size when they were new.
    memory: Reservation,
    first_bytes: usize,
    /// Fires when a client has been silent for `patience`.
    silence: Pin<Box<Sleep>>,
    patience: Duration,
    /// While a write is blocked, the end of a response may wait in a buffer of hyper or rustls,
    /// with its call already over. This keeps a drain waiting for it.
    blocked_write: Option<TaskTrackerToken>,
}

/// What the connection's task keeps of its socket, since hyper does not give one back.
pub struct Handle {
    writer: OwnedWriteHalf,
    /// What has been read since the connection last let others run.
    burst: AtomicUsize,
    slow_reader: Mutex<SlowReader>,
}

impl Socket {
    pub fn new(
        socket: std::net::TcpStream,
        connection: &Arc<Connection>,
        memory: Reservation,
        keepalive: Duration,
    ) -> io::Result<Self> {
        let (reader, writer) = configure(socket, keepalive)?.into_split();
        Ok(Self {
            reader,
            handle: Arc::new(Handle {
                writer,
                burst: AtomicUsize::new(0),
                slow_reader: Mutex::new(SlowReader::new()),
            }),
            connection: Arc::clone(connection),
            first_bytes: memory.bytes(),
            memory,
            silence: Box::pin(sleep(2 * keepalive)),
            patience: 2 * keepalive,
            blocked_write: None,
        })
    }

    /// `None` if the client leaves without a word.
    pub async fn first_byte(&mut self) -> io::Result<Option<u8>> {
        let mut byte = [0];
        Ok((self.reader.peek(&mut byte).await? > 0).then_some(byte[0]))
    }

    /// Charges the budget for what half-sent headers and open calls have made the buffers grow to.
    fn charge(&mut self) -> io::Result<()> {
        let Connection { unparsed, open_calls, .. } = &*self.connection;
        let unparsed = unparsed.load(Relaxed).saturating_sub(FREE_BYTES).min(UNPARSED_BYTES);
        let bytes = self.first_bytes + unparsed + open_calls.len() * CALL_SLOT_BYTES;
        if open_calls.is_empty() {
            return self.memory.grow_to(bytes).map_err(io::Error::other);
        }
        // An error would close the connection, and so lose calls that were accepted.
        self.memory.overdraw_to(bytes);
        Ok(())
    }

    /// Fails once a client has fallen silent in the middle of its headers. hyper's own timeout
    /// for that cannot tell such a client from an idle one, which may stay far longer.
    fn poll_stalled(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.connection.unparsed.load(Relaxed) == 0 {
            return Poll::Pending;
        }
        self.silence.as_mut().poll(cx).map(|()| Err(ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let is_short = self.connection.account.budget.is_half_spent();
        let burst = self.handle.burst.load(Relaxed);
        let allowed = if is_short { SMALL_BURST_BYTES } else { BURST_BYTES }.saturating_sub(burst);
        if allowed == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }

        let before = buffer.filled().len();
        let mut reader = (&mut self.reader).take(allowed as u64);
        if Pin::new(&mut reader).poll_read(cx, buffer)?.is_pending() {
            return self.poll_stalled(cx);
        }
        let read = buffer.filled().len() - before;
        self.handle.burst.store(burst + read, Relaxed);
        self.connection.unparsed.fetch_add(read, Relaxed);
        let stalled_at = Instant::now() + self.patience;
        self.silence.as_mut().reset(stalled_at);
        Poll::Ready(self.charge())
    }
}

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // Most of HTTP/2's frames reach no request, but a write shows that they were understood.
        self.connection.note_parsed();
        self.charge()?;
        let written = self.handle.poll_write(cx, slices);
        self.blocked_write = written.is_pending().then(|| self.connection.open_calls.token());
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
    /// Lets `http` read one burst each time that it is polled. The socket cannot tell when that
    /// is, since h2 tries to read again after each call that it hands out.
    pub async fn in_bursts<T>(&self, mut http: Pin<&mut impl Future<Output = T>>) -> T {
        let poll = |cx: &mut Context<'_>| {
            self.burst.store(0, Relaxed);
            http.as_mut().poll(cx)
        };
        std::future::poll_fn(poll).await
    }

    fn poll_write(&self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.writer.as_ref().poll_write_ready(cx))?;
            match self.writer.try_write_vectored(slices) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Poll::Ready(Err(error)),
                Ok(written) => {
                    self.slow_reader.lock().expect("nothing panics under it").add(written);
                    return Poll::Ready(Ok(written));
                }
            }
        }
    }

    /// When a slow client will have read all that was written.
    pub fn read_by(&self) -> Instant {
        self.slow_reader.lock().expect("nothing panics under it").done
    }

    pub fn shut_down(&self) -> io::Result<()> {
        SockRef::from(self.writer.as_ref()).shutdown(Shutdown::Write)
    }

    /// Waits for the client to say something, and drops that. `false` means that it has left.
    pub async fn discard(&self) -> bool {
        let stream = self.writer.as_ref();
        let read = || (&*SockRef::from(stream)).read(&mut [0; 4096]);
        matches!(stream.async_io(Interest::READABLE, read).await, Ok(1..))
    }

    /// Completes when the client has surely left, which hyper does not notice during a response.
    ///
    /// A client that has left looks like one that has only shut its sending side, until a write
    /// to it is answered with a reset. So the end of its input makes its game hurry one move.
    pub async fn broken(&self, connection: &Connection) {
        // This interest is the only one that sees the end of the input behind unread bytes.
        #[cfg(target_os = "linux")]
        let _ = self.writer.ready(Interest::PRIORITY | Interest::ERROR).await;
        connection.client_may_have_left.notify_waiters();
        let _ = self.writer.ready(Interest::ERROR).await;
    }
}
