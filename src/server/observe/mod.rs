//! The log and the metrics.

mod metrics;
mod record;

pub use self::metrics::{DROPPED_LINES, Metrics};
pub use self::record::Record;
