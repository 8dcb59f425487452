//! Every estimate of memory that the budget is charged, in bytes.
//!
//! "Measured" means the growth of a release build's resident memory on Linux, over hundreds of
//! such connections or calls, or its peak during one job. `cargo bench -- memory` checks the sum.

const KIB: usize = 1024;

/// An HTTP/2 connection measured 24 KiB after one call, with its two 16 KiB buffers barely used.
pub const CONNECTION_BYTES: usize = 48 * KIB;
/// TLS measured 9 KiB more, and rustls may come to buffer a 16 KiB record each way.
pub const TLS_BYTES: usize = 32 * KIB;
/// The most that half-sent headers add to a connection's buffers, which double as they grow.
/// A connection with 64 KiB of them measured 84 KiB.
pub const UNPARSED_BYTES: usize = 128 * KIB;
/// h2 keeps room for as many calls as a connection ever had open. Each measured 1.3 KiB.
pub const CALL_SLOT_BYTES: usize = 1536;

/// A call that waits for its request measured 6 KiB. The rest allows for what it then needs: the
/// decoded request, and a short response.
pub const CALL_BYTES: usize = 18 * KIB;
/// An unread `Solve` measured 4 KiB: its task, and its state in hyper and h2.
pub const RESPONSE_OVERHEAD_BYTES: usize = 4 * KIB;
/// An unread game measured 23 KiB, most of it one chunk from the codec.
pub const STREAM_BYTES: usize = 28 * KIB;
/// A request that waits behind another on its stream, beside its bytes: the size of its entry in
/// the queue, and of the smallest buffer that it can keep alive.
pub const QUEUED_REQUEST_BYTES: usize = 256;

/// Ranking the 161,279 moves of the board that has the most measured 4.2 MiB.
pub const RANKING_BYTES: usize = 6 * KIB * KIB;
/// One move of lookahead measured 1.2 to 2.3 MiB, the most from a board with 46,079 takes.
pub const LOOKAHEAD_BYTES: usize = 3 * KIB * KIB;

/// A bound, for a search that visits every board. One from 100,000 measured 0.4 MiB.
pub fn search_bytes(board: i64) -> usize {
    64 * board as usize
}

/// A batch of 10,000 measured 1.3 MiB, with its encoded response.
pub fn batch_bytes(boards: usize) -> usize {
    128 * boards
}

/// The response to a batch of 10,000 measured 10 MiB as dynamic messages and JSON.
pub fn json_bytes(input: usize) -> usize {
    (50 * input).min(10 * KIB * KIB)
}
