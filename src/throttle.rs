//! Keeps a condition that callers can cause from flooding the log.

/// `tracing::warn!`, at most once a minute from each place that uses it.
macro_rules! warn_rarely {
    ($($event:tt)+) => {{
        use std::time::{Duration, Instant};

        static LAST: std::sync::Mutex<Option<Instant>> = std::sync::Mutex::new(None);
        if let Ok(mut last) = LAST.try_lock()
            && last.is_none_or(|last| last.elapsed() >= Duration::from_secs(60))
        {
            *last = Some(Instant::now());
            tracing::warn!($($event)+);
        }
    }};
}

pub(crate) use warn_rarely;
