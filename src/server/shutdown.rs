//! How the server stops and how a connection closes, with every timer that takes part.
//!
//! 1. [`Shutdown::begin`]: health turns `NOT_SERVING`, and clients are told to go elsewhere.
//! 2. Each connection ends once it has no open call, and then [`linger`]s.
//! 3. After the grace period, open calls end with `UNAVAILABLE`.
//! 4. After [`LAST_WORD`], whatever is left is dropped.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{info, warn};

/// The time that a new connection gets to make the call that it was opened for.
const FIRST_CALL: Duration = Duration::from_millis(100);
/// How long a closing connection waits for what may still be on its way.
const SILENCE: Duration = Duration::from_millis(250);
/// How long it waits at most for that silence.
const LAST_MOMENT: Duration = Duration::from_secs(5);
/// How long clients have to read that their calls were ended.
const LAST_WORD: Duration = Duration::from_secs(1);

/// The server's, whose open work is connections, or a connection's, whose open work is calls.
#[derive(Clone, Default)]
pub struct Shutdown {
    begun: CancellationToken,
    grace_over: CancellationToken,
    open: TaskTracker,
}

impl Shutdown {
    pub fn for_connection(&self) -> Self {
        let (begun, grace_over) = (self.begun.child_token(), self.grace_over.child_token());
        Self { begun, grace_over, open: TaskTracker::new() }
    }

    /// Counts as open work until the token is dropped.
    pub fn delay(&self) -> TaskTrackerToken {
        self.open.token()
    }

    pub fn open_work(&self) -> usize {
        self.open.len()
    }

    pub fn begin(&self) {
        self.begun.cancel();
    }

    pub fn has_begun(&self) -> bool {
        self.begun.is_cancelled()
    }

    pub fn begun(&self) -> impl Future<Output = ()> + use<> {
        self.begun.clone().cancelled_owned()
    }

    pub async fn grace_is_over(&self) {
        self.grace_over.cancelled().await;
    }

    /// Waits for the server's connections to end.
    pub async fn finish(&self, grace: Duration, open_games: impl Fn() -> usize) {
        self.open.close();
        if timeout(grace, self.open.wait()).await.is_err() {
            info!(open_games = open_games(), "the grace period is over");
            self.grace_over.cancel();
            if timeout(LAST_WORD, self.open.wait()).await.is_err() {
                warn!(connections = self.open_work(), "dropping clients that do not read");
            }
        }
    }

    /// Completes when a new connection should tell its client to go elsewhere. At `max_age` it
    /// begins a shutdown of its own, whose grace never ends.
    pub async fn time_to_leave(&self, max_age: Option<Duration>) {
        let settled = Instant::now() + FIRST_CALL;
        // A tenth either way, as in gRFC A9, so that clients do not all come back at once.
        let jitter = 0.9 + 0.2 * (RandomState::new().hash_one(()) as f64 / u64::MAX as f64);
        let _ =
            timeout(max_age.map_or(Duration::MAX, |age| age.mul_f64(jitter)), self.begun()).await;
        sleep_until(settled).await;
        self.begin();
    }

    /// Completes when a connection has no open call left. hyper's graceful shutdown alone
    /// would also wait for a health `Watch`, or for a peer that never answers.
    pub async fn drained(&self) {
        self.begun().await;
        self.open.close();
        loop {
            self.open.wait().await;
            sleep(SILENCE).await;
            if self.open.is_empty() {
                return;
            }
        }
    }
}

/// Shuts our side of a socket, and waits for its client to stop talking.
///
/// A client that is still reading sends window updates. If they meet a closed socket, the
/// kernel answers with a reset, and the client loses the end of its answer.
pub async fn linger(mut socket: impl AsyncRead + AsyncWrite + Unpin) {
    let talk = async {
        let (_, mut discard) = (socket.shutdown().await, vec![0; 4096]);
        while let Ok(Ok(1..)) = timeout(SILENCE, socket.read(&mut discard)).await {}
    };
    let _ = timeout(LAST_MOMENT, talk).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn connections_age_within_a_tenth_either_way_and_leave_the_server_alone() {
        let (server, mut ages) = (Shutdown::default(), std::collections::BTreeSet::new());
        for _ in 0..400 {
            let start = Instant::now();
            server.for_connection().time_to_leave(Some(Duration::from_secs(100))).await;
            ages.insert(start.elapsed().as_secs());
        }
        assert!(ages.len() > 15 && ages.iter().all(|age| (90..=110).contains(age)), "{ages:?}");
        assert!(!server.has_begun());
    }

    #[tokio::test(start_paused = true)]
    async fn a_socket_lingers_until_its_client_leaves_or_falls_silent_or_the_last_moment() {
        let gap = Duration::from_millis(200);
        for (words, leaves, expected) in
            [(5, true, 5 * gap), (5, false, 5 * gap + SILENCE), (100, false, LAST_MOMENT)]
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
