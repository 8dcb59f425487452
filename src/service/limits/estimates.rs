//! Every estimate of memory that the budget is charged, in bytes.

const KIB: usize = 1024;

pub const CONNECTION_BYTES: usize = 48 * KIB;
pub const TLS_BYTES: usize = 32 * KIB;
pub const UNPARSED_BYTES: usize = 128 * KIB;
pub const CALL_BYTES: usize = 18 * KIB;
pub const RESPONSE_OVERHEAD_BYTES: usize = 4 * KIB;
pub const STREAM_BYTES: usize = 28 * KIB;
pub const REQUEST_STREAM_BYTES: usize = 320 * KIB;
pub const RANKING_BYTES: usize = 6 * KIB * KIB;

pub fn search_bytes(board: i64) -> usize {
    64 * board as usize
}

pub fn batch_bytes(boards: usize) -> usize {
    128 * boards
}

pub fn json_bytes(input: usize) -> usize {
    (50 * input).min(10 * KIB * KIB)
}
