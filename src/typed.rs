//! Reads numbers, durations and addresses as people type them, for flags, arguments and stdin.
//!
//! Each error quotes the text and says what would work.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::Duration;

use http::{HeaderValue, Uri};

use crate::game::{Board, Table};

const FORMS: &str = "write a whole number like 1000000, 1_000_000, 1e6 or 2^63-1";
pub const ROUNDED: &str =
    "is in a spreadsheet's scientific notation, which may have dropped digits";

pub fn board(text: &str) -> Result<Board, String> {
    let n = number(text, 1..=i64::MAX)?;
    Ok(Board::new(n).expect("the range starts at 1"))
}

/// One board, or a range like `1..20` with both ends included.
pub fn boards(text: &str) -> Result<RangeInclusive<i64>, String> {
    let Some((first, last)) = text.split_once("..") else {
        return board(text).map(|board| board.get()..=board.get());
    };
    if first.is_empty() || last.is_empty() || last.contains("..") {
        return Err(format!(
            "{} is no range like 1..20, which has two ends and no step",
            quote(text)
        ));
    }
    let end = |end| board(end).map_err(|why| format!("in a range like 1..20, {why}"));
    match (end(first)?.get(), end(last)?.get()) {
        (from, to) if from <= to => Ok(from..=to),
        _ => Err(format!("{} runs backwards; write {last}..{first}", quote(text))),
    }
}

/// With or without its sign.
pub fn percent(text: &str) -> Result<i32, String> {
    number(text.trim_end().strip_suffix('%').unwrap_or(text), 0..=100)
        .map_err(|_| format!("{} is not a whole number from 0 to 100", quote(text)))
}

pub fn any_integer(text: &str) -> Result<i64, String> {
    number(text, i64::MIN..=i64::MAX)
}

/// Takes between commas. There may be none.
pub fn takes(text: &str) -> Result<Vec<i64>, String> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    text.split(',').map(listed_take).collect()
}

fn listed_take(text: &str) -> Result<i64, String> {
    if text.trim().strip_prefix('0').is_some_and(|rest| rest.starts_with(char::is_numeric)) {
        return Err(format!(
            "{} has a leading zero, so a comma before it could mark thousands or the next take; \
             write each take in plain digits, like 1001 for one or 1,1 for two",
            quote(text)
        ));
    }
    any_integer(text)
}

/// A whole number within `range`, read exactly.
pub fn number<T>(text: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: Copy + Into<i128> + TryFrom<i128>,
{
    let Some(n) = value(text) else {
        return Err(format!("{} {}; {FORMS}", quote(text), diagnose(text)));
    };
    let (min, max) = ((*range.start()).into(), (*range.end()).into());
    T::try_from(n).ok().filter(|_| (min..=max).contains(&n)).ok_or_else(|| {
        let side = if n < min { "small" } else { "large" };
        format!("{} is too {side}; write a number from {min} to {max}", quote(text))
    })
}

pub fn table_limit(text: &str) -> Result<u32, String> {
    setting(text, 1..=Table::MAX_LIMIT)
}

/// A setting's [`number`]. Templates hold numbers as floats, and print `1e+07` or `4096.0`.
pub fn setting(text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    // `1.000` may mean a thousand.
    let float = decimal(text).filter(|_| text.contains(['e', 'E']) || text.ends_with(".0"));
    number(&float.map_or(text.to_owned(), |whole| whole.to_string()), range)
}

/// The value of one of the accepted spellings. It saturates, far above any valid number.
fn value(text: &str) -> Option<i128> {
    let text = text.trim();
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let Some(at) = text.find(['e', 'E', '^']) else { return Some(sign * digits(text)?) };
    let (first, rest) = (digits(&text[..at])?, &text[at + 1..]);
    let (exponent, offset) = rest.split_at(rest.find(['+', '-']).unwrap_or(rest.len()));
    let exponent = digits(exponent)?.try_into().unwrap_or(u32::MAX);
    let power = match &text[at..=at] {
        "^" => first.saturating_pow(exponent),
        _ => first.saturating_mul(10_i128.saturating_pow(exponent)),
    };
    let offset: i64 = if offset.is_empty() { 0 } else { offset.parse().ok()? };
    Some((sign * power).saturating_add(offset.into()))
}

/// The exact value of a number as programs print it, like `-12`, `3.0` or `1.5e+07`, if whole.
pub fn decimal(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok().filter(|_| !whole.is_empty())?;
    let shift = exponent.parse::<i64>().ok()?.checked_sub(fraction.len() as i64)?;
    let scale = 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
    if shift < 0 {
        (digits % scale == 0).then(|| digits / scale)
    } else {
        digits.checked_mul(scale)
    }
}

/// Whether a [`decimal`] looks like a large number that has passed through a float, as
/// `4.611686018427388E+18` has. People write `1.5e18`, and one that spells out every digit has
/// lost none.
pub fn looks_rounded(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return false };
    let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let omits_digits = exponent.parse().is_ok_and(|exponent: usize| exponent > decimals);
    decimals >= 4 && omits_digits && decimal(text).is_some_and(|n| n.unsigned_abs() > 1 << 53)
}

/// Decimal digits, with single underscores between them, or in threes as the page prints them.
/// A plain space does not join digits, since it may as well part two numbers.
fn digits(text: &str) -> Option<i128> {
    const THIN: [char; 3] = ['\u{2009}', '\u{202f}', '\u{a0}'];
    let mut groups = text.split(THIN).map(str::len);
    let in_threes = groups.next() <= Some(3) && groups.all(|len| len == 3);
    let parts = || text.split(THIN).flat_map(|group| group.split('_'));
    if parts().any(str::is_empty) || (text.contains(THIN) && !in_threes) {
        return None;
    }
    parts().flat_map(str::chars).try_fold(0_i128, |value, c| {
        Some(value.saturating_mul(10).saturating_add(c.to_digit(10)?.into()))
    })
}

/// Names the cause for the spellings that spreadsheets and habit produce.
fn diagnose(text: &str) -> &'static str {
    let only = |others: &str| {
        text.starts_with(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_digit() || others.contains(c))
    };
    if text.contains("..") {
        "is a range, which works only as an argument of solve or moves"
    } else if only(".,") {
        "has a comma or a point, which could mark thousands, a fraction or a list"
    } else if only(".,E+") && text.contains("E+") {
        ROUNDED
    } else if text.contains('\r') {
        "holds classic Mac line ends, so save it with Windows or Unix ones"
    } else if only("-") {
        "has a dash, where a range would be written like 1..20"
    } else if text.contains([',', ';', '\t']) {
        "has more than one column"
    } else {
        "is not a number in a known form"
    }
}

/// A duration like `250ms`, `0.5s` or `5m`, within `range`.
pub fn duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    humantime::parse_duration(text).ok().filter(|parsed| range.contains(parsed)).ok_or_else(|| {
        let [min, max] = [range.start(), range.end()].map(|&end| humantime::format_duration(end));
        format!(
            "{} is not a duration from {min} to {max}; write one like 250ms or 10s",
            quote(text)
        )
    })
}

/// A size in bytes, with the units of Kubernetes: `512M` is decimal, and `512Mi` binary.
pub fn size(text: &str, least_mebibytes: usize) -> Result<usize, String> {
    let bytes = parse_size::parse_size(text).ok().map(i128::from).or_else(|| value(text));
    let bytes = bytes.and_then(|bytes| usize::try_from(bytes).ok());
    bytes.filter(|bytes| (least_mebibytes..=1 << 30).contains(&(bytes >> 20))).ok_or_else(|| {
        format!(
            "{} is not a size from {least_mebibytes}MiB to 1PiB; write one like 512MiB, or 512M \
             for millions of bytes",
            quote(text)
        )
    })
}

pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    // `localhost` may resolve to `::1` first, while most clients try 127.0.0.1.
    let address = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| {
        format!("{} is not an address; write one like 127.0.0.1:50051 or [::]:50051", quote(text))
    })
}

/// Where this machine reaches a server that listens on `address`.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        // `[::]` takes IPv4 too, and a container often has no `::1`.
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

/// Origins between commas or spaces, perhaps in the brackets and quotes of a printed list.
pub fn origins(text: &str) -> Result<Vec<HeaderValue>, String> {
    let list = text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(text);
    let each = list.split(|c: char| c.is_whitespace() || ",\"'".contains(c));
    each.filter(|one| !one.is_empty()).map(origin).collect()
}

/// An origin in the form that browsers send: lower case, with no path or default port.
fn origin(text: &str) -> Result<HeaderValue, String> {
    let canonical = |uri: Uri| {
        let (scheme, host) = (uri.scheme_str()?, uri.host().filter(|host| !host.contains('*'))?);
        let port = match (scheme, uri.port_u16()) {
            (_, None) | ("http", Some(80)) | ("https", Some(443)) => String::new(),
            (_, Some(port)) => format!(":{port}"),
        };
        format!("{scheme}://{host}{port}").parse().ok().filter(|_| uri.path() == "/")
    };
    text.to_lowercase().parse().ok().and_then(canonical).ok_or_else(|| {
        format!(
            "{} is not one origin; write it like http://localhost:5173, with no path or *",
            quote(text)
        )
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

    /// The page's tests read the same list.
    #[test]
    fn the_listed_spellings_are_read_exactly_or_refused() {
        let cases: serde_json::Value = include_str!("../tests/numbers.json").parse().unwrap();
        for (text, n) in cases["accepted"].as_object().unwrap() {
            assert_eq!(board(text).unwrap().to_string(), n.as_str().unwrap(), "{text}");
        }
        for text in cases["refused"].as_array().unwrap() {
            assert!(board(text.as_str().unwrap()).is_err(), "{text}");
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
                &["", "_1", "1__0", "1e", "e5", "1e-3", "1.5e6", "2^3^2", "0x10", "+-5", "١"],
            ),
        ];
        for (cause, texts) in causes {
            for text in texts {
                let message = board(text).unwrap_err();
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
