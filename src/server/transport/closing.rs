//! How the server closes a connection: it drains it, cuts off the calls that outlast the grace
//! period, and lingers until the client has read the last response.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::liveness::IDLE_TIMEOUT;
use super::session::Session;
use crate::server::shutdown::Phase;
use crate::throttle::warn_rarely;

/// How often a connection checks whether it should drain to give memory back.
const MEMORY_POLL: Duration = Duration::from_secs(1);
/// How long a client that cannot be told of a close has for a request that is on its way.
const LAST_CALL: Duration = Duration::from_millis(250);
/// How long a client has to read that its calls were cut off.
const LAST_READ: Duration = Duration::from_secs(1);
/// How long an HTTP/1 client that is still uploading has to notice the response that refused it.
const HTTP1_LINGER: Duration = Duration::from_secs(5);

/// Begins a drain when one is due, and completes when hyper should shut the connection down.
pub async fn drain(session: &Session, max_age: Duration) {
    let connection = &session.connection;
    let wastes_memory = async {
        while !(connection.allowance.account.budget.is_half_spent() && connection.is_oversized()) {
            sleep(MEMORY_POLL).await;
        }
    };
    tokio::select! {
        () = must_end(session) => {}
        () = sleep(jitter(max_age)), if !max_age.is_zero() => {}
        () = wastes_memory => {}
    }
    session.begin_drain();
    // Only a response can tell an HTTP/1 client to go, so it waits for one more request.
    if session.is_http1() {
        last_call(session).await;
    } else if !session.is_http2() {
        sleep(LAST_CALL).await;
    }
}

/// Completes when a connection with no call must close, even if its client cannot be told.
pub async fn last_call(session: &Session) {
    must_end(session).await;
    sleep(LAST_CALL).await;
}

/// Ends the calls that outlast `grace`, and completes when the connection must be dropped.
pub async fn cut_off(session: &Session, grace: Duration) {
    must_end(session).await;
    sleep(grace).await;
    session.connection.grace_over.cancel();
    sleep(LAST_READ).await;
    warn_rarely!("dropping connections that are still open after the grace period");
}

/// Completes in a shutdown, or when the client's certificate is trusted no longer.
async fn must_end(session: &Session) {
    session
        .distrusted
        .run_until_cancelled(session.connection.shutdown.reaches(Phase::Draining))
        .await;
}

/// The kernel answers data for a closed socket with a reset, which costs the client the responses
/// that it has not read yet (RFC 9112, section 9.6). So the socket stays until the client closes it.
pub async fn linger(session: &Session, has_failed: bool) {
    let _ = session.socket.shut_down();
    if has_failed || session.may_still_send() || session.socket.has_unread_input() {
        let longest = if session.is_http2() { IDLE_TIMEOUT } else { HTTP1_LINGER };
        let _ = timeout(longest, session.socket.discard_input()).await;
    }
}

/// A tenth either way, as in gRFC A9, so that clients do not all come back at once.
fn jitter(age: Duration) -> Duration {
    let random = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    age.mul_f64(0.9 + 0.2 * random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_age_within_a_tenth_either_way() {
        let ages: std::collections::BTreeSet<_> =
            (0..400).map(|_| jitter(Duration::from_secs(100)).as_secs()).collect();
        assert!(ages.len() > 15 && ages.iter().all(|age| (90..=110).contains(age)), "{ages:?}");
    }
}
