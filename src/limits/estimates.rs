//! Every estimate of memory that the budget is charged, in bytes.
//!
//! "Measured" means the growth of a release build's resident memory on Linux, over hundreds of
//! such connections or calls, or its peak during one job. `cargo bench -- memory` checks the sum.

const KIB: usize = 1024;

/// What a worker and a thread of the pool need to compute, and what their allocators keep. The
/// largest job, a full batch as JSON, measured 10 MiB.
pub const THREAD_BYTES: usize = 12 * KIB * KIB;

/// An HTTP/2 connection measured 24 KiB after one call, with its two 16 KiB buffers barely used.
/// What long headers or reset streams can add is not charged. "Memory" in `docs/operations.md`
/// allows for it.
pub const CONNECTION_BYTES: usize = 48 * KIB;
/// TLS measured 9 KiB more, and rustls may come to buffer a 16 KiB record each way.
pub const TLS_BYTES: usize = 32 * KIB;
/// h2 keeps state for as many calls as a connection ever had open. Each measured 1.3 KiB.
pub const CALL_STATE_BYTES: usize = 1536;

/// A call that waits for its request measured 6 KiB. The rest allows for what it then needs: the
/// decoded request, and a short response.
pub const CALL_BYTES: usize = 18 * KIB;
/// The same for a call whose request and response are both tiny.
pub const SMALL_CALL_BYTES: usize = 8 * KIB;
/// An unread `Solve` measured 4 KiB: its task, and its state in hyper and h2.
pub const RESPONSE_OVERHEAD_BYTES: usize = 4 * KIB;
/// An unread game measured 23 KiB, most of it one chunk from the codec. This covers the most that a
/// game can leave unwritten, even in base64, so none is refused memory once it has begun.
pub const STREAM_BYTES: usize = 29 * KIB;
/// A request that waits behind another on its stream, beside its bytes: the size of its entry in
/// the queue, and of the smallest buffer that it can keep alive.
pub const QUEUED_REQUEST_BYTES: usize = 256;

/// A request that is being unpacked from gzip, into a buffer that doubles as it grows.
pub const GUNZIP_BYTES: usize = KIB * KIB;

/// The answers of a batch, or the moves of a page. A full batch measured 1.3 MiB, with its
/// encoded response.
pub fn items_bytes(count: usize) -> usize {
    128 * count
}

/// A message in JSON, from its length in protobuf. Small boards grow the most, about tenfold.
pub fn json_bytes(length: usize) -> usize {
    (10 * length).min(2560 * KIB)
}
