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
use tokio::sync::{Notify, Semaphore};

const TURN: Duration = Duration::from_micros(500);
/// How many calls of one connection, and of all, are offered a turn together. Short ones
/// share it, so their answers leave in one write.
const SEATS: (usize, usize) = (16, 32);

thread_local! {
    static THREAD: Arc<Thread> = Thread::start();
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
        TURN_ENDS.set(Some(Instant::now()));
        tokio::spawn(async move {
            loop {
                this.wanted.notified().await;
                // Returns once the runtime has polled for I/O.
                tokio::task::yield_now().await;
                TURN_ENDS.set(Some(Instant::now() + TURN));
                this.begun.notify_waiters();
            }
        });
        thread
    }
}

/// One connection's place in the rotation.
pub struct Turns(Semaphore);

impl Turns {
    pub fn new() -> Self {
        Self(Semaphore::new(SEATS.0))
    }

    /// Polls `work` only within a turn. The caller must keep polling, or drop the future, since
    /// others queue behind it.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let (thread, mut work) = (THREAD.with(Arc::clone), pin!(work));
        loop {
            let seats = (self.0.acquire().await, thread.seats.acquire().await);
            while is_over() {
                thread.wanted.notify_one();
                thread.begun.notified().await;
            }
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
