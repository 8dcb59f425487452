//! The memory budget. Whatever keeps bytes while it waits for something reserves them here.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Refusal;
use super::estimates::THREAD_BYTES;

/// An account this small has one call open, or a few small ones.
const NEWCOMER_BYTES: usize = 24 << 10;
/// An account this small has a burst of small calls open, or a few streams of reflection.
const SMALL_BYTES: usize = 256 << 10;
/// An account this small has a few games open.
const MEDIUM_BYTES: usize = 512 << 10;
/// The most of the budget that is kept from large accounts.
const MAX_HEADROOM_BYTES: usize = 32 << 20;

/// The memory that threads, connections and calls may use together.
pub struct Budget {
    pub limit: usize,
    /// What the threads leave of the limit.
    available: usize,
    reserved: AtomicUsize,
    /// Is told at each reservation whether much is reserved. The program then has its allocator give
    /// freed pages back at once.
    on_load: fn(bool),
}

/// What one connection has reserved for one purpose, or one job for its result. The more that is,
/// the lower its priority, so a small caller still gets in when the large ones are refused.
pub struct Account {
    pub budget: Arc<Budget>,
    purpose: Purpose,
    reserved: AtomicUsize,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Calls,
    /// `Solve`, health, reflection and the page. They are not refused for what their connection's
    /// games hold, since a proxy mixes everybody's calls on one.
    SmallCalls,
    /// The answer to a call that was refused, which its client may leave unread.
    Refusal,
    /// A new connection.
    Connection,
}

/// Bytes that go back to the budget when this is dropped.
pub struct Reservation {
    account: Arc<Account>,
    bytes: usize,
}

/// How far a reservation may fill the budget. Each value is what it must leave free, in eighths of
/// the headroom.
#[derive(Clone, Copy)]
enum Priority {
    Newcomer = 0,
    Small = 4,
    Medium = 5,
    Large = 8,
    /// A large request that is still arriving. It leaves a second headroom, for answers.
    LargeRequest = 16,
}

impl Budget {
    pub fn new(limit: usize, threads: usize, on_load: fn(bool)) -> Arc<Self> {
        let further_threads = threads.min(Self::threads_paid_by(limit)) - 1;
        let available = limit - further_threads * THREAD_BYTES;
        Arc::new(Self { limit, available, reserved: AtomicUsize::new(0), on_load })
    }

    /// The first thread counts as part of the program. The others may have an eighth of `limit`.
    pub fn threads_paid_by(limit: usize) -> usize {
        1 + limit / 8 / THREAD_BYTES
    }

    pub fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    pub fn is_half_spent(&self) -> bool {
        self.reserved() > self.available / 2
    }

    pub fn left_for_refusals(&self) -> usize {
        self.ceiling(Priority::Small).saturating_sub(self.reserved())
    }

    pub fn account(self: &Arc<Self>, purpose: Purpose) -> Arc<Account> {
        Arc::new(Account { budget: Arc::clone(self), purpose, reserved: AtomicUsize::new(0) })
    }

    fn headroom(&self) -> usize {
        (self.available / 4).min(MAX_HEADROOM_BYTES)
    }

    /// How far a reservation of this priority may fill the budget.
    fn ceiling(&self, priority: Priority) -> usize {
        self.available - self.headroom() / 8 * priority as usize
    }

    fn take(&self, bytes: usize, priority: Priority) -> Result<(), Refusal> {
        let ceiling = self.ceiling(priority);
        let add = |reserved: usize| Some(reserved + bytes).filter(|&total| total <= ceiling);
        let before = self.reserved.try_update(Relaxed, Relaxed, add).map_err(|_| self.refusal())?;
        (self.on_load)(before + bytes > (self.limit / 16).min(16 << 20));
        Ok(())
    }

    fn refusal(&self) -> Refusal {
        Refusal::Memory(self.limit)
    }
}

impl Account {
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Refusal> {
        let mut reservation = self.empty_reservation();
        reservation.grow_to(bytes)?;
        Ok(reservation)
    }

    pub fn empty_reservation(self: &Arc<Self>) -> Reservation {
        Reservation { account: Arc::clone(self), bytes: 0 }
    }

    fn take(&self, bytes: usize, is_large_request: bool) -> Result<(), Refusal> {
        let (total, limit) = (self.reserved.load(Relaxed) + bytes, self.budget.limit);
        let priority = match (self.purpose, total) {
            // A connection may use half of the budget. Its answers count in that half, so its large
            // requests must leave a headroom there too.
            _ if is_large_request && total + self.budget.headroom() > limit / 2 => {
                return Err(self.budget.refusal());
            }
            _ if is_large_request => Priority::LargeRequest,
            (Purpose::Refusal, _) => Priority::Small,
            (Purpose::Connection, _) | (_, ..=NEWCOMER_BYTES) => Priority::Newcomer,
            (Purpose::SmallCalls, ..=SMALL_BYTES) => Priority::Small,
            (_, ..=MEDIUM_BYTES) => Priority::Medium,
            (Purpose::Calls, _) if total > limit / 2 => return Err(self.budget.refusal()),
            (Purpose::SmallCalls, _) if total > limit / 8 => return Err(self.budget.refusal()),
            _ => Priority::Large,
        };
        self.budget.take(bytes, priority)?;
        self.reserved.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn give_back(&self, bytes: usize) {
        self.reserved.fetch_sub(bytes, Relaxed);
        self.budget.reserved.fetch_sub(bytes, Relaxed);
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Reserves at least `bytes` in all, or fails and stays as it is.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.grow(bytes, false)
    }

    pub(super) fn grow(&mut self, bytes: usize, is_large_request: bool) -> Result<(), Refusal> {
        if bytes > self.bytes {
            self.account.take(bytes - self.bytes, is_large_request)?;
            self.bytes = bytes;
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.account.give_back(self.bytes);
        }
    }
}
