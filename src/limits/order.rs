//! Which of a connection's calls in one lane goes first.
//!
//! As a rule it is the oldest. But in an overload that lasts, the oldest call has the least time
//! left, so each one would be given up half done, and none answered. So when work is wasted in that
//! way, the next few calls go ahead of the older ones, the newest first.
//!
//! No deadline is read. Some callers only cancel, and grpc-go writes its `grpc-timeout` before it
//! waits for a free stream, so the server would see time that is long gone.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::next_number;

/// How many calls go ahead after one is wasted. More would waste less work, and keep the older
/// calls waiting for longer.
const CALLS_AHEAD: u32 = 16;

/// Each lane has its own, or a connection's short calls would use up what its long ones need.
#[derive(Default)]
pub struct Order {
    /// How many more calls are to go ahead.
    ahead: AtomicU32,
}

impl Order {
    /// The number of a new call. It is negative for one that goes ahead.
    pub fn next_call(&self) -> i64 {
        let goes_ahead =
            self.ahead.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let number = next_number().cast_signed();
        if goes_ahead { -number } else { number }
    }

    /// Notes that `call` was given up after it had begun. That counts only if it had waited for its
    /// turn, or a caller who always gives up would keep the older calls waiting for ever.
    pub fn note_waste(&self, call: i64) {
        if call > 0 {
            self.ahead.store(CALLS_AHEAD, Relaxed);
        }
    }
}
