//! Closes a socket only once its client has stopped talking.
//!
//! A client that is still reading sends window updates. If they meet a closed socket, the
//! kernel answers with a reset, and the client loses the end of its answer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// How long a closing connection waits for what may still be on its way.
pub const LINGER: Duration = Duration::from_millis(250);

pub struct Lingering<S> {
    socket: S,
    calls: TaskTracker,
    /// Once our side is shut: the wait for silence, which a shutdown counts as an open call.
    closing: Option<(Pin<Box<Sleep>>, TaskTrackerToken)>,
}

impl<S> Lingering<S> {
    pub fn new(socket: S, calls: TaskTracker) -> Self {
        Self { socket, calls, closing: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Lingering<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Lingering<S> {
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { socket, calls, closing } = self.get_mut();
        let (silence, _) = match closing {
            Some(closing) => closing,
            None => {
                ready!(Pin::new(&mut *socket).poll_shutdown(cx))?;
                closing.insert((Box::pin(sleep(LINGER)), calls.token()))
            }
        };
        let mut discard = [0; 1024];
        loop {
            let mut buffer = ReadBuf::new(&mut discard);
            match Pin::new(&mut *socket).poll_read(cx, &mut buffer) {
                Poll::Pending => return silence.as_mut().poll(cx).map(Ok),
                Poll::Ready(Ok(())) if !buffer.filled().is_empty() => {
                    silence.as_mut().reset(Instant::now() + LINGER);
                }
                Poll::Ready(_) => return Poll::Ready(Ok(())),
            }
        }
    }

    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_waits_until_the_client_leaves_or_falls_silent() {
        let gap = Duration::from_millis(200);
        for (leaves, expected) in [(true, 5 * gap), (false, 5 * gap + LINGER)] {
            let ((ours, mut theirs), start) = (duplex(64), Instant::now());
            let close = async {
                Lingering::new(ours, TaskTracker::new()).shutdown().await.unwrap();
                start.elapsed()
            };
            let talk = async {
                for _ in 0..5 {
                    sleep(gap).await;
                    theirs.write_all(b"more, please").await.unwrap();
                }
                (!leaves).then_some(theirs)
            };
            assert_eq!(tokio::join!(close, talk).0, expected);
        }
    }
}
