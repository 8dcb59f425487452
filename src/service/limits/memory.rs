//! The memory budget. Whatever keeps bytes while it waits for something reserves them here.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::sys::mi_option_purge_delay;

use crate::service::Error;

/// An account this small has one plain `Solve` or health check open.
const HIGH_PRIORITY_BYTES: usize = 24 << 10;
/// The same for reflection: a few streams, each with the schema unread.
const HIGH_PRIORITY_REFLECTION_BYTES: usize = 192 << 10;
/// An account this small has a few games open.
const MEDIUM_PRIORITY_BYTES: usize = 512 << 10;
/// The most of the budget that is kept from accounts of low priority.
const MAX_HEADROOM_BYTES: usize = 32 << 20;

/// The memory that all connections and calls may reserve together.
pub struct Budget {
    pub limit: usize,
    reserved: AtomicUsize,
}

/// What one connection has reserved for one purpose. The more that is, the lower its priority, so
/// a small caller still gets in when the large ones are refused.
pub struct Account {
    pub budget: Arc<Budget>,
    purpose: Purpose,
    reserved: AtomicUsize,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Calls,
    /// People need it to make any other call, so it stays open when memory is short.
    Reflection,
    /// A connection that cannot read has to be closed, so these may take the last bytes.
    Buffers,
    /// One job in the pool, which must fit even in the smallest budget.
    Workspace,
}

/// Bytes that go back to the budget when this is dropped.
pub struct Reservation {
    account: Arc<Account>,
    bytes: usize,
}

#[derive(Clone, Copy)]
enum Priority {
    High,
    Medium,
    Low,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, reserved: AtomicUsize::new(0) })
    }

    pub fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    pub fn is_half_spent(&self) -> bool {
        self.reserved() > self.limit / 2
    }

    pub fn account(self: &Arc<Self>, purpose: Purpose) -> Arc<Account> {
        Arc::new(Account { budget: Arc::clone(self), purpose, reserved: AtomicUsize::new(0) })
    }

    /// How far a reservation of this priority may fill the budget.
    fn ceiling(&self, priority: Priority) -> usize {
        let headroom = (self.limit / 4).min(MAX_HEADROOM_BYTES);
        match priority {
            Priority::High => self.limit,
            Priority::Medium => self.limit - headroom / 2,
            Priority::Low => self.limit - headroom,
        }
    }

    fn take(&self, bytes: usize, priority: Priority) -> Result<(), Error> {
        let ceiling = self.ceiling(priority);
        let add = |reserved: usize| Some(reserved + bytes).filter(|&total| total <= ceiling);
        self.reserved.try_update(Relaxed, Relaxed, add).map_err(|_| self.refusal())?;
        self.tune_allocator();
        Ok(())
    }

    fn refusal(&self) -> Error {
        Error::TooMuchMemory(self.limit)
    }

    /// The allocator keeps freed pages for a second, which saves a tenth of a call's time but
    /// would let resident memory outrun the budget. So once much is reserved, it keeps none.
    fn tune_allocator(&self) {
        let is_busy = self.reserved() > (self.limit / 16).min(16 << 20);
        let delay_millis = if is_busy { 0 } else { 1000 };
        if mimalloc::option_get(mi_option_purge_delay) != delay_millis {
            mimalloc::option_set(mi_option_purge_delay, delay_millis);
        }
    }
}

impl Account {
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Error> {
        let mut reservation = self.empty_reservation();
        reservation.grow_to(bytes)?;
        Ok(reservation)
    }

    pub fn empty_reservation(self: &Arc<Self>) -> Reservation {
        Reservation { account: Arc::clone(self), bytes: 0 }
    }

    fn take(&self, bytes: usize) -> Result<(), Error> {
        let (most_at_high_priority, most) = match self.purpose {
            Purpose::Calls => (HIGH_PRIORITY_BYTES, self.budget.limit / 2),
            Purpose::Reflection => (HIGH_PRIORITY_REFLECTION_BYTES, self.budget.limit / 8),
            Purpose::Buffers => (usize::MAX, usize::MAX),
            Purpose::Workspace => (HIGH_PRIORITY_BYTES, usize::MAX),
        };
        let priority = match self.reserved.load(Relaxed) + bytes {
            total if total <= most_at_high_priority => Priority::High,
            ..=MEDIUM_PRIORITY_BYTES => Priority::Medium,
            total if total <= most => Priority::Low,
            _ => return Err(self.budget.refusal()),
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

    /// Reserves at least `bytes` in all, even past the budget, which then refuses all others.
    pub fn overdraw_to(&mut self, bytes: usize) {
        if bytes > self.bytes {
            self.account.reserved.fetch_add(bytes - self.bytes, Relaxed);
            self.account.budget.reserved.fetch_add(bytes - self.bytes, Relaxed);
            self.bytes = bytes;
        }
    }

    /// Reserves at least `bytes` in all, or fails and stays as it is.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        if bytes > self.bytes {
            self.account.take(bytes - self.bytes)?;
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
