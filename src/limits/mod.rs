//! What calls may use, and for how long. Each limit is a value that the work owns, so it comes
//! back however the work ends.

pub mod estimates;
mod lanes;
mod memory;
mod pool;
pub mod scheduler;
#[cfg(test)]
mod tests;
mod ticket;

use std::io;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::lanes::Lane;
pub use self::memory::{Account, Budget, Purpose, Reservation};
use self::pool::{Flow, Pool};
pub use self::scheduler::Scheduler;
use self::ticket::{BACKLOG, Room};
pub use self::ticket::{Ticket, Work};

/// The limits of one server, which all its connections share.
pub struct Limits {
    pub budget: Arc<Budget>,
    pool: Arc<Pool>,
    /// For the heavy calls that do not fit in their connection's own room.
    backlog: Room,
    game_slots: Arc<Semaphore>,
    max_games: usize,
}

/// One connection's access to the [`Limits`]. Memory and the pool go by connection, so that one
/// caller cannot crowd the others out.
pub struct Allowance {
    pub account: Arc<Account>,
    pub flow: Arc<Flow>,
    /// A connection can always have one heavy call, however many the others have.
    own_room: Room,
    limits: Arc<Limits>,
}

/// A limit that is reached, with its value.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("all {0} slots for games are taken; try again later or on another replica")]
    Streams(usize),
    #[error("{0} heavy calls are already waiting; try again later or on another replica")]
    Work(usize),
    #[error(
        "the server's {0} bytes for calls are in use, or the half that one connection may reserve; \
         read or cancel open calls, or try again later or on another replica"
    )]
    Memory(usize),
}

/// Each limit that refuses calls or connections. Its name is a label in the metrics.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    Connections,
    Memory,
    RequestSize,
    Streams,
    Work,
}

impl Limits {
    /// Fails if the pool's threads cannot be started.
    pub fn new(budget: Arc<Budget>, threads: usize, max_games: usize) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            budget,
            pool: Pool::start(threads)?,
            backlog: Room::new(BACKLOG),
            game_slots: Semaphore::new(max_games).into(),
            max_games,
        }))
    }

    pub fn allowance(self: &Arc<Self>) -> Arc<Allowance> {
        Arc::new(Allowance {
            account: self.budget.account(Purpose::Calls),
            flow: self.pool.flow(),
            own_room: Room::new(1),
            limits: Arc::clone(self),
        })
    }

    pub fn open_games(&self) -> usize {
        self.max_games - self.game_slots.available_permits()
    }
}

impl Allowance {
    pub fn game_slot(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let Limits { game_slots, max_games, .. } = &*self.limits;
        Arc::clone(game_slots).try_acquire_owned().map_err(|_| Refusal::Streams(*max_games))
    }
}
