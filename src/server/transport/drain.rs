//! How a connection closes without losing a call, at its age or in a shutdown.
//!
//! It tells its client to go elsewhere when a drain [is due](due), waits until it is [`idle`],
//! and then [`linger`]s.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::TaskTracker;

use crate::server::shutdown::{Phase, Signal};

/// The time that a new connection gets to make the call that it was opened for.
const FIRST_CALL: Duration = Duration::from_millis(100);
/// How long a closing connection waits for what may still be on its way.
const SILENCE: Duration = Duration::from_millis(250);
/// How long it waits at most for that silence.
const MAX_TALK: Duration = Duration::from_secs(5);
/// The slowest reader that a closing connection waits for, and how long it does at most.
const SLOWEST_BYTES_PER_SECOND: f64 = 8_000.0;
const MAX_READING: Duration = Duration::from_secs(10 * 60);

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

/// How far behind a slow client may be. What it has really read cannot be seen, since the kernel
/// and proxies take a whole response at once.
pub struct SlowReader {
    pub done: Instant,
}

impl SlowReader {
    pub fn new() -> Self {
        Self { done: Instant::now() }
    }

    pub fn add(&mut self, written: usize) {
        let now = Instant::now();
        let reading = Duration::from_secs_f64(written as f64 / SLOWEST_BYTES_PER_SECOND);
        self.done = (self.done.max(now) + reading).min(now + MAX_READING);
    }
}

/// Waits until the client closes its side, or has had until `read_by` and is silent. `discard`
/// waits for its next bytes, and gives `false` at their end.
///
/// A client that is still reading sends window updates. If they meet a closed socket, the
/// kernel answers with a reset, and the client loses the end of its response.
pub async fn linger<F: Future<Output = bool>>(read_by: Instant, mut discard: impl FnMut() -> F) {
    let silence = async {
        let patience = || read_by.max(Instant::now() + SILENCE);
        while timeout_at(patience(), discard()).await == Ok(true) {}
    };
    let _ = timeout_at(read_by.max(Instant::now()) + MAX_TALK, silence).await;
}

#[cfg(test)]
mod tests {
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
    async fn a_socket_lingers_until_its_client_leaves_or_has_had_time_to_read() {
        let (gap, second) = (Duration::from_millis(200), Duration::from_secs(1));
        for (written, mut words, leaves, expected) in [
            (0, 5, true, second),
            (0, 5, false, second + SILENCE),
            (0, 100, false, MAX_TALK),
            (320_000, 5, true, second),
            (320_000, 5, false, 40 * second),
            (320_000, 1000, false, 40 * second + MAX_TALK),
            (usize::MAX >> 8, 0, false, MAX_READING),
        ] {
            let (mut reader, start) = (SlowReader::new(), Instant::now());
            reader.add(written / 2);
            reader.add(written / 2);
            let discard = || {
                words -= 1;
                let talks = words >= 0;
                async move {
                    match (talks, leaves) {
                        (true, _) => sleep(gap).await,
                        (false, true) => {}
                        (false, false) => std::future::pending().await,
                    }
                    talks
                }
            };
            linger(reader.done, discard).await;
            assert_eq!(start.elapsed(), expected);
        }
    }
}
