//! Reads numbers and addresses as people type them, for flags, arguments and stdin.
//!
//! Each error quotes the text and says what would work.

use std::net::{SocketAddr, ToSocketAddrs};

const FORMS: &str = "write a whole number like 1000000, 1_000_000, 1e6 or 2^20";

/// A whole number from 1 to `max`, read exactly.
pub fn number<T>(text: &str, max: T) -> Result<T, String>
where
    T: Copy + Into<i64> + TryFrom<u64>,
{
    let max = max.into();
    let out_of_range =
        |side| format!("{} is too {side}; write a number from 1 to {max}", quote(text));
    match magnitude(text.strip_prefix('-').unwrap_or(text)) {
        None => Err(format!("{} {}; {FORMS}", quote(text), diagnose(text))),
        Some(n) if n == 0 || text.starts_with('-') => Err(out_of_range("small")),
        Some(n) if n > max as u64 => Err(out_of_range("large")),
        Some(n) => T::try_from(n).map_err(|_| out_of_range("large")),
    }
}

/// The value of one of the accepted spellings. It saturates, far above any valid number.
fn magnitude(text: &str) -> Option<u64> {
    let power = |base: u64, exponent| {
        Some(base.saturating_pow(digits(exponent)?.try_into().unwrap_or(u32::MAX)))
    };
    if let Some((mantissa, exponent)) = text.split_once('e') {
        Some(digits(mantissa)?.saturating_mul(power(10, exponent)?))
    } else if let Some((base, exponent)) = text.split_once('^') {
        power(digits(base)?, exponent)
    } else {
        digits(text)
    }
}

/// Decimal digits, with single underscores between them.
fn digits(text: &str) -> Option<u64> {
    if text.split('_').any(str::is_empty) {
        return None;
    }
    text.chars().filter(|&c| c != '_').try_fold(0_u64, |value, c| {
        Some(value.saturating_mul(10).saturating_add(c.to_digit(10)?.into()))
    })
}

/// Names the cause for the spellings that spreadsheets and habit produce.
fn diagnose(text: &str) -> &'static str {
    let only = |others: &str| {
        text.starts_with(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_digit() || others.contains(c))
    };
    if only(".,") {
        "has a comma or a point, which could mark thousands, a fraction or a list"
    } else if only(".,E+") && text.contains("E+") {
        "is in a spreadsheet's scientific notation, which may have dropped digits"
    } else {
        "is not a number in a known form"
    }
}

pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    // `localhost` may resolve to `::1` first, while most clients try 127.0.0.1.
    let address = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| {
        format!("{} is not an address; write one like 127.0.0.1:50051 or [::]:50051", quote(text))
    })
}

/// Someone's text for a message: in quotes, escaped, and cut if it is long.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepted_spellings_are_read_exactly() {
        for (text, n) in [
            ("1", 1),
            ("007", 7),
            ("1_000_000", 1_000_000),
            ("1e6", 1_000_000),
            ("9e18", 9_000_000_000_000_000_000),
            ("9007199254740993e1", 90_071_992_547_409_930),
            ("2^20", 1 << 20),
            ("3^39", 4_052_555_153_018_976_267),
            ("1^99999999999999999999999", 1),
            ("9223372036854775807", i64::MAX),
        ] {
            assert_eq!(number(text, i64::MAX), Ok(n), "{text}");
        }
    }

    #[test]
    fn other_text_is_quoted_with_the_cause() {
        let causes: [(&str, &[&str]); 5] = [
            ("too small", &["0", "-5", "0e5", "0^3", "0e99999999999", "-1e400"]),
            (
                "too large",
                &["2^63", "1e19", "1e400", "9223372036854775808", "18446744073709551617"],
            ),
            ("comma or a point", &["1.5", "1,000", "1.000", "12.0"]),
            ("spreadsheet", &["1E+06", "1.23457E+15"]),
            (
                "known form",
                &["", "_1", "1__0", "1e", "e5", "1e-3", "1.5e6", "2^3^2", "0x10", "+5", "١"],
            ),
        ];
        for (cause, texts) in causes {
            for text in texts {
                let message = number(text, i64::MAX).unwrap_err();
                assert!(message.starts_with(&format!("\"{text}\"")), "{message}");
                assert!(message.contains(cause), "{message}");
            }
        }
    }

    #[test]
    fn quoted_text_is_short_and_inert() {
        assert_eq!(quote("\u{1b}[2J\n"), r#""\u{1b}[2J\n""#);
        assert_eq!(quote(&"é".repeat(1000)), format!("\"{}\"...", "é".repeat(60)));
    }
}
