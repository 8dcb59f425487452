//! What gRPC puts before each message: a byte of flags, and its length in four bytes.

use bytes::{Buf, Bytes};

pub const PREFIX_BYTES: usize = 5;

pub fn wrap(flags: u8, message: &[u8]) -> Vec<u8> {
    let mut envelope = Vec::with_capacity(PREFIX_BYTES + message.len());
    append(&mut envelope, flags, |bytes| bytes.extend_from_slice(message));
    envelope
}

/// Adds an envelope to `bytes`, around the message that `write` adds.
pub fn append(bytes: &mut Vec<u8>, flags: u8, write: impl FnOnce(&mut Vec<u8>)) {
    bytes.extend([flags, 0, 0, 0, 0]);
    let start = bytes.len();
    write(bytes);
    let length = (bytes.len() - start) as u32;
    bytes[start - 4..start].copy_from_slice(&length.to_be_bytes());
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
