//! Takes a request in, within the memory budget.

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;

use crate::service::MAX_REQUEST_BYTES;
use crate::service::limits::memory::Hold;

/// What a client may send on one stream before we read it. A full batch or opening fits.
pub const WINDOW: usize = 128 << 10;
/// A stream of requests is read only as it is answered, so it may fill its window.
pub const STREAMED: usize = WINDOW + (192 << 10);
/// gRPC puts a flag for compression and a length before each message. JSON has neither.
const PREFIX: usize = 5;
/// A request up to this size is counted with its head.
const TINY: usize = 128;

/// What a request's head holds: its call's task, the read buffer that it pins, and its fields.
pub fn head_bytes(headers: &HeaderMap) -> usize {
    let fields = headers.iter().map(|(name, value)| 128 + name.as_str().len() + value.len());
    (18 << 10) + fields.sum::<usize>()
}

/// Reads a request of one message to its end, or until it is plainly too large.
///
/// tonic would unpack and decode the message first, and then wait for the end with a list of
/// eight bytes an item in hand.
pub async fn read(mut body: Body, held: &Hold) -> Result<Bytes, Status> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
        held.raise_to(bytes.capacity().saturating_sub(TINY))?;
        let declared = match *bytes {
            [0 | 1, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]),
            _ => 0,
        };
        if declared as usize > MAX_REQUEST_BYTES || bytes.len() > PREFIX + MAX_REQUEST_BYTES {
            break;
        }
    }
    Ok(bytes.into())
}

/// Whether it is short and uncompressed, as gRPC or as JSON.
pub fn is_tiny(request: &[u8]) -> bool {
    request.len() <= TINY && matches!(request, [0 | b'{', ..])
}
