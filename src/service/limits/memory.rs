//! The memory budget. Whatever keeps bytes while it waits for something reserves them here.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::sys::mi_option_purge_delay;

use crate::service::Error;

/// An account this small has one plain `Solve` or health check open.
const HIGH_PRIORITY_BYTES: usize = 24 << 10;
/// An account this small has a few games open, or grpcurl with its reflection stream.
const MEDIUM_PRIORITY_BYTES: usize = 512 << 10;
/// The most of the budget that is kept from accounts of low priority.
const MAX_HEADROOM_BYTES: usize = 32 << 20;

/// The memory that all connections and calls may reserve together.
pub struct Budget {
    pub limit: usize,
    reserved: AtomicUsize,
}

/// What one connection's calls have reserved together. The more that is, the lower their
/// priority, so a small caller still gets in when the large ones are refused.
pub struct Account {
    budget: Arc<Budget>,
    reserved: AtomicUsize,
    /// The priority, if it does not depend on what is reserved.
    fixed_priority: Option<Priority>,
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

    pub fn account(self: &Arc<Self>) -> Arc<Account> {
        self.account_with(None)
    }

    /// An account for a connection's own buffers. They may take the budget's last bytes, since
    /// a connection that cannot read has to be closed.
    pub fn account_for_buffers(self: &Arc<Self>) -> Arc<Account> {
        self.account_with(Some(Priority::High))
    }

    fn account_with(self: &Arc<Self>, fixed_priority: Option<Priority>) -> Arc<Account> {
        let budget = Arc::clone(self);
        Arc::new(Account { budget, reserved: AtomicUsize::new(0), fixed_priority })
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
        let total = self.reserved.load(Relaxed) + bytes;
        let priority = match total {
            ..=HIGH_PRIORITY_BYTES => Priority::High,
            _ if total <= MEDIUM_PRIORITY_BYTES => Priority::Medium,
            _ if total <= self.budget.limit / 2 => Priority::Low,
            _ => return Err(self.budget.refusal()),
        };
        self.budget.take(bytes, self.fixed_priority.unwrap_or(priority))?;
        self.reserved.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn give_back(&self, bytes: usize) {
        self.reserved.fetch_sub(bytes, Relaxed);
        self.budget.reserved.fetch_sub(bytes, Relaxed);
    }
}

impl Reservation {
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
