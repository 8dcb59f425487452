//! What ends a call early: the caller's deadline, or the server stopping.

use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::metadata::MetadataMap;

use super::error::Error;

/// tonic's own timeout covers only the wait for a response's head, so we keep the deadline.
#[derive(Clone)]
pub struct Cutoff {
    deadline: Option<Instant>,
    stopping: CancellationToken,
}

impl Cutoff {
    pub fn new(metadata: &MetadataMap, stopping: &CancellationToken) -> Self {
        let timeout = metadata.get("grpc-timeout").and_then(|value| timeout(value.to_str().ok()?));
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { deadline, stopping: stopping.clone() }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Waits for `work`, unless the call is cut off first.
    pub async fn race<T>(self, work: impl Future<Output = T>) -> Result<T, Error> {
        let passed = OptionFuture::from(self.deadline.map(sleep_until));
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => Err(Error::ShuttingDown),
            Some(()) = passed => Err(Error::DeadlinePassed),
            done = work => Ok(done),
        }
    }
}

/// Reads a `grpc-timeout` header: digits and a unit.
fn timeout(header: &str) -> Option<Duration> {
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(amount.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_read_and_nonsense_is_not() {
        for header in ["2H", "120M", "7200S", "7200000m"] {
            assert_eq!(timeout(header), Some(Duration::from_secs(7200)));
        }
        for header in ["5000u", "5000000n"] {
            assert_eq!(timeout(header), Some(Duration::from_millis(5)));
        }
        for header in ["", "S", "5", "5s", "-5S", "1.5S", "99999999999999999999H"] {
            assert_eq!(timeout(header), None);
        }
    }
}
