//! What gRPC puts before each message: a byte of flags, and its length in four bytes.

use bytes::{Buf, Bytes};

pub const PREFIX_BYTES: usize = 5;

pub fn wrap(flags: u8, message: &[u8]) -> Vec<u8> {
    [&[flags], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

/// The flags and the length, once the whole prefix has arrived.
pub fn peek(mut bytes: &[u8]) -> Option<(u8, usize)> {
    Some((bytes.try_get_u8().ok()?, bytes.try_get_u32().ok()? as usize))
}

/// Takes the first of some whole messages.
pub fn unwrap_first(messages: &mut Bytes) -> Option<Bytes> {
    let (_flags, length) = peek(messages)?;
    messages.advance(PREFIX_BYTES);
    Some(messages.split_to(length))
}
