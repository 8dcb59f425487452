//! The caller's deadline.

use std::time::Duration;

use http::{HeaderMap, HeaderName};
use tokio::time::Instant;

pub const HEADER: HeaderName = HeaderName::from_static("grpc-timeout");

pub fn of(headers: &HeaderMap) -> Option<Instant> {
    let timeout = timeout(headers.get(HEADER)?.to_str().ok()?)?;
    Instant::now().checked_add(timeout)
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
