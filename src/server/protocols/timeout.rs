//! The time that a caller allows, as each protocol writes it.

use std::time::Duration;

use http::{HeaderMap, HeaderName};

use crate::service::Error;

const GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const CONNECT_TIMEOUT: HeaderName = HeaderName::from_static("connect-timeout-ms");

pub fn of_grpc(headers: &HeaderMap) -> Option<Duration> {
    timeout(headers.get(GRPC_TIMEOUT)?.to_str().ok()?)
}

pub fn of_connect(headers: &HeaderMap) -> Result<Option<Duration>, Error> {
    let Some(header) = headers.get(CONNECT_TIMEOUT) else { return Ok(None) };
    let digits = header.to_str().unwrap_or_default();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::Unreadable("Connect-Timeout-Ms is not a whole number".into()));
    }
    // A number too large to parse is no limit at all.
    Ok(digits.parse().ok().map(Duration::from_millis))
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
