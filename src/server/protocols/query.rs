//! The query of a Connect GET, which holds its request message.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::percent_decode_str;

use crate::service::Error;

/// The value stays bytes. Turned into text, a binary message could change and still decode.
pub fn parameter(query: &str, name: &str) -> Option<Vec<u8>> {
    let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_decode_str(&value.replace('+', " ")).collect())
}

pub fn message(query: &str) -> Result<Vec<u8>, Error> {
    let missing = || Error::invalid("message", "is missing from the query");
    let mut message = parameter(query, "message").ok_or_else(missing)?;
    if parameter(query, "base64").is_none_or(|flag| flag != b"1") {
        return Ok(message);
    }
    while message.pop_if(|last| *last == b'=').is_some() {}
    BASE64_URL_SAFE_NO_PAD.decode(message).map_err(|_| {
        Error::invalid("message", "is not URL-safe base64, which has - and _ for + and /")
    })
}
