//! What calls may use, and for how long. This module limits three things.
//!
//! **Memory.** The [`Budget`] is all of it. An [`Account`] counts one connection's part, for one
//! [`Purpose`], and the larger an account is, the sooner it is refused. A [`Reservation`] holds
//! some bytes of an account. [`estimates`] says how many each thing needs. The last part of the
//! budget is the headroom, which large accounts must leave to small ones. A limit on the count of
//! calls would not do, since answers range from 30 bytes to 1 MB.
//!
//! **Open games.** Each has a slot, of which there is a fixed number.
//!
//! **CPU time.** Each job states its [`Work`]. Light work runs on the thread that serves its
//! connection, which on our own server the [`Scheduler`] shares out in slices. Heavy work runs in
//! the [`Pool`], on other threads. A call's [`Ticket`] gets it admitted there, and gives each of
//! its jobs a [`Place`](lanes::Place) in the [`Lane`] for work of that cost. A job
//! runs in steps, between which other lanes get the thread.
//!
//! Who owns what:
//!
//! - A server has one [`Limits`], with the budget, the slots and the pool.
//! - A connection has an [`Allowance`], which is its way to all three, and a scheduler.
//! - A call has a ticket and its reservations, and a game has its slot. Dropping one gives it back,
//!   so nothing is lost however a call ends.
//!
//! What cannot be had is a [`Refusal`], which the metrics count by its [`Limit`]. The edge adds
//! two limits of its own, on connections and on a request's size.

pub mod estimates;
mod lanes;
mod memory;
mod order;
mod pool;
pub mod scheduler;
#[cfg(test)]
mod tests;
mod ticket;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use strum::EnumCount;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::lanes::Lane;
pub use self::memory::{Account, Budget, Purpose, Reservation};
use self::order::Order;
use self::pool::Pool;
pub use self::scheduler::Scheduler;
pub use self::ticket::{Ticket, Work};

pub const DEFAULT_MAX_GAMES: usize = 4096;
/// The default budget has this much for each game, which holds one with the longest opening.
pub const DEFAULT_BYTES_PER_GAME: usize = 128 << 10;

/// The pool always admits one call of each connection to the short lane, and one to the longer
/// lanes. Beyond those it admits this many of either kind, from all connections together.
const BACKLOG: usize = 1024;
/// A request is large if it has more than this. See [`Allowance::hold_request`].
const LARGE_REQUEST_BYTES: usize = 24 << 10;

/// The limits of one server, which all its connections share.
pub struct Limits {
    pub budget: Arc<Budget>,
    pool: Pool,
    /// What is left of the [`BACKLOG`]: for short calls, and for longer ones.
    backlog: [Arc<Semaphore>; 2],
    /// The calls that are admitted to the pool, and have not ended.
    heavy_calls: AtomicUsize,
    game_slots: Arc<Semaphore>,
    max_games: usize,
}

/// One connection's access to the [`Limits`]. Memory and the pool go by connection, so that one
/// caller cannot crowd the others out.
pub struct Allowance {
    pub account: Arc<Account>,
    /// The number by which the pool knows this connection.
    connection: u64,
    /// Its own admission for a short call, and for a longer one. Neither counts in the [`BACKLOG`].
    own_admissions: [Arc<Semaphore>; 2],
    /// The order of its calls in each lane.
    orders: [Order; Lane::COUNT],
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
            backlog: [BACKLOG; 2].map(|calls| Semaphore::new(calls).into()),
            heavy_calls: AtomicUsize::new(0),
            game_slots: Semaphore::new(max_games).into(),
            max_games,
        }))
    }

    /// The limits that `divisor-game serve` has when it is given no flags.
    pub fn with_defaults() -> io::Result<Arc<Self>> {
        let memory = DEFAULT_MAX_GAMES * DEFAULT_BYTES_PER_GAME;
        let threads = default_threads(memory);
        Self::new(Budget::new(memory, threads, |_| ()), threads, DEFAULT_MAX_GAMES)
    }

    pub fn allowance(self: &Arc<Self>) -> Arc<Allowance> {
        Arc::new(Allowance {
            account: self.budget.account(Purpose::Calls),
            connection: next_number(),
            own_admissions: [1; 2].map(|calls| Semaphore::new(calls).into()),
            orders: Default::default(),
            limits: Arc::clone(self),
        })
    }

    pub fn open_games(&self) -> usize {
        self.max_games - self.game_slots.available_permits()
    }

    pub fn heavy_calls(&self) -> usize {
        self.heavy_calls.load(Relaxed)
    }
}

impl Allowance {
    pub fn game_slot(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let Limits { game_slots, max_games, .. } = &*self.limits;
        Arc::clone(game_slots).try_acquire_owned().map_err(|_| Refusal::Streams(*max_games))
    }

    /// Grows `memory` to hold a request that is arriving. While heavy calls are under
    /// way, a large one is refused early, or it would take the memory that their answers need.
    pub fn hold_request(&self, memory: &mut Reservation, bytes: usize) -> Result<(), Refusal> {
        memory.grow(bytes, bytes > LARGE_REQUEST_BYTES && self.limits.heavy_calls() > 0)
    }

    fn order(&self, lane: Lane) -> &Order {
        &self.orders[lane as usize]
    }

    /// Admits a heavy call. Short ones are counted apart, so that long ones cannot get them refused.
    fn admit(&self, lane: Lane) -> Result<OwnedSemaphorePermit, Refusal> {
        let kind = if lane == Lane::Short { 0 } else { 1 };
        let take = |from: &[Arc<Semaphore>; 2]| Arc::clone(&from[kind]).try_acquire_owned();
        let admission = take(&self.own_admissions).or_else(|_| take(&self.limits.backlog));
        admission.map_err(|_| Refusal::Work(BACKLOG))
    }
}

/// One for each core, but no more than a budget of `memory` bytes pays for.
pub fn default_threads(memory: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
    cores.min(Budget::threads_paid_by(memory))
}

/// A positive number that is higher than any before it, for a connection, or for a call that joins
/// a lane.
fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}
