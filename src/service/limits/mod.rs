//! What calls may use, and for how long. Each limit is a permit that the work owns, so it comes
//! back however the work ends.

pub mod estimates;
mod memory;
mod pool;
pub mod scheduler;

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::memory::{Account, Budget, Reservation};
pub use self::pool::{Pool, Queue};
pub use self::scheduler::Scheduler;
use super::Error;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The limits of the whole server.
pub struct Limits {
    pub budget: Arc<Budget>,
    pub pool: Arc<Pool>,
    max_games: usize,
    game_slots: Arc<Semaphore>,
}

impl Limits {
    pub fn new(max_memory: usize, max_games: usize) -> Self {
        let budget = Budget::new(max_memory);
        Self {
            pool: Pool::new(cores(), &budget),
            budget,
            max_games,
            game_slots: Arc::new(Semaphore::new(max_games)),
        }
    }

    pub fn take_game_slot(&self) -> Result<OwnedSemaphorePermit, Error> {
        let slot = Arc::clone(&self.game_slots).try_acquire_owned();
        slot.map_err(|_| Error::TooManyStreams(self.max_games))
    }

    pub fn open_games(&self) -> usize {
        self.max_games - self.game_slots.available_permits()
    }
}
