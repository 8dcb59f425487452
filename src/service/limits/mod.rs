//! What calls may use, and for how long. Each limit is a permit that the work owns, so it comes
//! back however the work ends.

pub mod estimates;
mod memory;
mod pool;
pub mod scheduler;
#[cfg(test)]
mod tests;

use std::num::NonZero;

pub use self::memory::{Account, Budget, Purpose, Reservation};
pub use self::pool::{Pool, Queue};
pub use self::scheduler::Scheduler;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
