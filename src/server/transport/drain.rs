//! When a connection tells its client to go elsewhere. Its open calls then finish.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::sleep;

use super::session::Session;
use crate::server::shutdown::Phase;

/// How often a connection looks at what no event tells it of: its size, and its client's trust.
pub const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long a client that cannot be told of a close has for a request that is on its way.
pub const LAST_CALL: Duration = Duration::from_millis(250);

/// Completes when a connection that is new now should begin to drain.
pub async fn due(session: &Session, max_age: Option<Duration>) {
    let connection = &session.connection;
    let wastes_memory = async {
        while !(connection.allowance.account.budget.is_half_spent() && connection.is_oversized()) {
            sleep(LOOK_EVERY).await;
        }
    };
    tokio::select! {
        () = urgent(session) => {}
        () = sleep(max_age.map_or(Duration::MAX, jitter)) => {}
        () = wastes_memory => {}
    }
}

/// Completes when a connection must close even if its client cannot be told.
pub async fn overdue(session: &Session) {
    urgent(session).await;
    sleep(LAST_CALL).await;
}

async fn urgent(session: &Session) {
    tokio::select! {
        () = session.connection.shutdown.reaches(Phase::Draining) => {}
        () = session.withdrawn() => {}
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
