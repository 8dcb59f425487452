//! Timing a client's silence, without blaming it for a time in which the server stood still.
//!
//! After SIGSTOP, or a paused virtual machine, every timer is overdue at once, and fires before
//! what the clients sent meanwhile has been read. So silence is counted in steps, and a pause of
//! any length counts as one.

use std::time::Duration;

const STEPS: u32 = 8;

/// Completes once `has_acted` has been false for `duration`. It is asked after each step.
pub async fn lasts(duration: Duration, mut has_acted: impl FnMut() -> bool) {
    let mut quiet_steps = 0;
    while quiet_steps < STEPS {
        tokio::time::sleep(duration / STEPS).await;
        quiet_steps = if has_acted() { 0 } else { quiet_steps + 1 };
    }
}
