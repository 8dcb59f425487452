//! The memory budget. Whatever keeps bytes while it waits for something holds them here.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::sys::mi_option_purge_delay;

use crate::service::Error;

/// Enough for a few games, or for grpcurl with its reflection stream.
const MODEST: usize = 512 << 10;

pub struct Budget {
    pub limit: usize,
    held: AtomicUsize,
}

/// What one holder has taken from the budget.
pub struct Account {
    budget: Arc<Budget>,
    small: usize,
    held: AtomicUsize,
}

/// Bytes that go back when this is dropped.
pub struct Hold {
    account: Arc<Account>,
    bytes: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, held: AtomicUsize::new(0) })
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// An account whose first `small` bytes may be the budget's last.
    pub fn account(self: &Arc<Self>, small: usize) -> Arc<Account> {
        Arc::new(Account { budget: Arc::clone(self), small, held: AtomicUsize::new(0) })
    }

    /// The allocator keeps freed pages for a second, which saves a tenth of a call's time but
    /// would let resident memory outrun the budget. So once `held` is high, it keeps none.
    fn tune_allocator(&self, held: usize) {
        let millis = if held > (self.limit / 16).min(16 << 20) { 0 } else { 1000 };
        if mimalloc::option_get(mi_option_purge_delay) != millis {
            mimalloc::option_set(mi_option_purge_delay, millis);
        }
    }
}

impl Account {
    pub fn hold(self: &Arc<Self>, bytes: usize) -> Result<Hold, Error> {
        let hold = self.empty_hold();
        hold.raise_to(bytes).map(|()| hold)
    }

    pub fn empty_hold(self: &Arc<Self>) -> Hold {
        Hold { account: Arc::clone(self), bytes: AtomicUsize::new(0) }
    }

    /// How far an account may fill the budget if it then holds `total`. The more it holds,
    /// the more it must leave, so there is room for a small call when all else is refused.
    fn ceiling(&self, total: usize) -> usize {
        let limit = self.budget.limit;
        let reserve = (limit / 4).min(32 << 20);
        match total {
            _ if total <= self.small => limit,
            _ if total <= MODEST => limit - reserve / 2,
            _ if total <= limit / 2 => limit - reserve,
            _ => 0,
        }
    }
}

impl Hold {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Holds at least `total` bytes, or fails and stays as it is.
    pub fn raise_to(&self, total: usize) -> Result<(), Error> {
        let bytes @ 1.. = total.saturating_sub(self.bytes()) else { return Ok(()) };
        let Account { budget, held, .. } = &*self.account;
        let ceiling = self.account.ceiling(held.load(Relaxed) + bytes);
        let add = |all: usize| Some(all + bytes).filter(|&all| all <= ceiling);
        let taken = budget.held.try_update(Relaxed, Relaxed, add);
        budget.tune_allocator(bytes + taken.map_err(|_| Error::TooMuchMemory(budget.limit))?);
        held.fetch_add(bytes, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let bytes @ 1.. = self.bytes() else { return };
        self.account.held.fetch_sub(bytes, Relaxed);
        self.account.budget.held.fetch_sub(bytes, Relaxed);
    }
}
