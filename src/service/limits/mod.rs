//! What calls may hold, and for how long. Each limit is a permit that the work owns.

pub mod memory;
mod pool;
pub mod turns;

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::memory::{Account, Budget};
use self::pool::{Lane, Pool};
use self::turns::Turns;
use super::Error;

/// Enough for one plain `Solve` or health check.
const SMALL_CALL: usize = 24 << 10;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The whole server's.
pub struct Limits {
    pub memory: Arc<Budget>,
    max_games: usize,
    slots: Arc<Semaphore>,
    pool: Arc<Pool>,
}

/// One connection's part of the [`Limits`].
pub struct Share {
    pub memory: Arc<Account>,
    pub turns: Turns,
    pub pool: Lane,
}

impl Limits {
    pub fn new(max_memory: usize, max_games: usize) -> Self {
        let (memory, slots) = (Budget::new(max_memory), Semaphore::new(max_games).into());
        Self { pool: Pool::new(cores(), Arc::clone(&memory)), memory, max_games, slots }
    }

    pub fn share(&self) -> Share {
        let memory = self.memory.account(SMALL_CALL);
        Share { memory, turns: Turns::new(), pool: self.pool.lane() }
    }

    pub fn slot_for_game(&self) -> Result<OwnedSemaphorePermit, Error> {
        let slot = Arc::clone(&self.slots).try_acquire_owned();
        slot.map_err(|_| Error::TooManyStreams(self.max_games))
    }

    pub fn open_games(&self) -> usize {
        self.max_games - self.slots.available_permits()
    }
}
