//! Lets the calls on one thread compute in short turns, with connections in rotation.
//!
//! If each call merely yielded, a health check would wait behind one slice of every open game.
//! Here the thread looks at its sockets between turns, however many calls are queued.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::{pending, poll};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

const TURN: Duration = Duration::from_micros(500);
/// How many calls of one connection, and of all, are offered a turn together. Short ones
/// share it, so their answers leave in one write.
const SEATS: (usize, usize) = (16, 32);
const PASSES: usize = 32;

thread_local! {
    static THREAD: Arc<Thread> = Thread::start();
    /// `None` until a call starts to use the turn.
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

struct Thread {
    seats: Semaphore,
    wanted: Notify,
    begun: Notify,
}

impl Thread {
    fn start() -> Arc<Self> {
        let (seats, wanted, begun) = (Semaphore::new(SEATS.1), Notify::new(), Notify::new());
        let thread = Arc::new(Self { seats, wanted, begun });
        let this = Arc::clone(&thread);
        tokio::spawn(async move {
            loop {
                this.wanted.notified().await;
                // Returns once the runtime has polled for I/O.
                tokio::task::yield_now().await;
                TURN_ENDS.set(None);
                this.begun.notify_waiters();
            }
        });
        thread
    }
}

/// One connection's place in the rotation.
pub struct Turns {
    seats: Semaphore,
    passes: Arc<Semaphore>,
}

impl Turns {
    pub fn new() -> Self {
        Self { seats: Semaphore::new(SEATS.0), passes: Semaphore::new(PASSES).into() }
    }

    /// Leave for a brief call to skip the queue, unless the connection floods us with them.
    pub fn pass(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.passes).try_acquire_owned().ok()
    }

    /// Polls `work` only within a turn. The caller must keep polling, or drop the future, since
    /// others queue behind it.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let (thread, mut work) = (THREAD.with(Arc::clone), pin!(work));
        loop {
            let seats = (self.seats.acquire().await, thread.seats.acquire().await);
            while is_over() {
                thread.wanted.notify_one();
                thread.begun.notified().await;
            }
            TURN_ENDS.set(TURN_ENDS.get().or_else(|| Some(Instant::now() + TURN)));
            if let Poll::Ready(done) = poll!(&mut work) {
                return done;
            }
            drop(seats);
            pending!();
        }
    }
}

/// Whether long work should now wake itself and return `Pending`.
pub fn is_over() -> bool {
    TURN_ENDS.get().is_some_and(|end| Instant::now() >= end)
}
