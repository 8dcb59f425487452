//! How a connection closes without losing a call, at its age or in a shutdown.
//!
//! It tells its client to go elsewhere when a drain [is due](due), waits until it is [`idle`],
//! and then [`linger`]s.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::TaskTracker;

use crate::server::shutdown::{Phase, Signal};

/// The time that a new connection gets to make the call that it was opened for.
const FIRST_CALL: Duration = Duration::from_millis(100);
/// How long a closing connection waits for what may still be on its way.
const SILENCE: Duration = Duration::from_millis(250);
/// How long it waits at most for that silence.
const MAX_LINGER: Duration = Duration::from_secs(5);

/// Completes when a connection that is new now should begin to drain.
pub async fn due(shutdown: &Signal, max_age: Option<Duration>) {
    let earliest = Instant::now() + FIRST_CALL;
    let age = max_age.map_or(Duration::MAX, jitter);
    let _ = timeout(age, shutdown.reaches(Phase::Draining)).await;
    sleep_until(earliest).await;
}

/// A tenth either way, as in gRFC A9, so that clients do not all come back at once.
fn jitter(age: Duration) -> Duration {
    let random = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    age.mul_f64(0.9 + 0.2 * random)
}

/// Completes when no call is open, and none has come for a moment. hyper's graceful shutdown
/// alone would also wait for a health `Watch`, or for a peer that never answers.
pub async fn idle(open_calls: &TaskTracker) {
    open_calls.close();
    loop {
        open_calls.wait().await;
        sleep(SILENCE).await;
        if open_calls.is_empty() {
            return;
        }
    }
}

/// Shuts our side of a socket, and waits for its client to stop talking.
///
/// A client that is still reading sends window updates. If they meet a closed socket, the
/// kernel answers with a reset, and the client loses the end of its response.
pub async fn linger(mut socket: impl AsyncRead + AsyncWrite + Unpin) {
    let _ = socket.shutdown().await;
    let mut discard = vec![0; 4096];
    let talk =
        async { while let Ok(Ok(1..)) = timeout(SILENCE, socket.read(&mut discard)).await {} };
    let _ = timeout(MAX_LINGER, talk).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn connections_age_within_a_tenth_either_way() {
        let (_trigger, signal) = crate::server::shutdown::channel();
        let mut ages = std::collections::BTreeSet::new();
        for _ in 0..400 {
            let start = Instant::now();
            due(&signal, Some(Duration::from_secs(100))).await;
            ages.insert(start.elapsed().as_secs());
        }
        assert!(ages.len() > 15 && ages.iter().all(|age| (90..=110).contains(age)), "{ages:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_socket_lingers_until_its_client_leaves_or_falls_silent_or_its_time_is_up() {
        let gap = Duration::from_millis(200);
        for (words, leaves, expected) in
            [(5, true, 5 * gap), (5, false, 5 * gap + SILENCE), (100, false, MAX_LINGER)]
        {
            let ((ours, mut theirs), start) = (duplex(64), Instant::now());
            let talk = async {
                for _ in 0..words {
                    sleep(gap).await;
                    let _ = theirs.write_all(b"more, please").await;
                }
                (!leaves).then_some(theirs)
            };
            let close = async {
                linger(ours).await;
                start.elapsed()
            };
            assert_eq!(tokio::join!(close, talk).0, expected);
        }
    }
}
