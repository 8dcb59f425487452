//! Lets the calls on one thread compute in short turns, with connections in rotation.
//!
//! If each call merely yielded, a health check would wait behind one slice of every open game.
//! Here the thread looks at its sockets between turns, however many calls are queued.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::{pending, poll};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

pub const TURN: Duration = Duration::from_micros(500);
/// How many calls are offered a turn together. Short ones all fit in it, and their responses
/// then leave in one write.
const RUNNABLE_PER_THREAD: usize = 32;
/// One connection gets only some of those places, so that others can interleave with it.
const RUNNABLE_PER_CONNECTION: usize = 16;
/// How many calls of one connection may run inline at a time. A flood of them takes turns.
pub const INLINE_PER_CONNECTION: usize = 32;

thread_local! {
    static RUN_QUEUE: Arc<RunQueue> = RunQueue::start();
    /// `None` until a call starts to use the turn.
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// One connection's access to its thread.
pub struct Scheduler {
    runnable: Semaphore,
    inline: Arc<Semaphore>,
}

impl Scheduler {
    pub fn new() -> Self {
        Self {
            runnable: Semaphore::new(RUNNABLE_PER_CONNECTION),
            inline: Arc::new(Semaphore::new(INLINE_PER_CONNECTION)),
        }
    }

    /// A permit for a cheap call to run without waiting for a turn.
    pub fn try_inline(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.inline).try_acquire_owned().ok()
    }

    /// Polls `work` only within a turn. The caller must keep polling, or drop the future, since
    /// others queue behind it.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            self.wait_for_turn().await;
            if let Poll::Ready(output) = poll!(&mut work) {
                return output;
            }
            // The work has our waker, so this returns when it can go on.
            pending!();
        }
    }

    async fn wait_for_turn(&self) {
        let queue = RUN_QUEUE.with(Arc::clone);
        let _connection_permit = self.runnable.acquire().await;
        let _thread_permit = queue.runnable.acquire().await;
        while turn_is_over() {
            queue.turn_wanted.notify_one();
            queue.turn_begun.notified().await;
        }
        if TURN_ENDS.get().is_none() {
            TURN_ENDS.set(Some(Instant::now() + TURN));
        }
    }
}

/// Whether long work should now wake itself and return `Pending`.
pub fn turn_is_over() -> bool {
    TURN_ENDS.get().is_some_and(|end| Instant::now() >= end)
}

/// The calls on one thread that wait for a turn.
struct RunQueue {
    runnable: Semaphore,
    turn_wanted: Notify,
    turn_begun: Notify,
}

impl RunQueue {
    fn start() -> Arc<Self> {
        let queue = Arc::new(Self {
            runnable: Semaphore::new(RUNNABLE_PER_THREAD),
            turn_wanted: Notify::new(),
            turn_begun: Notify::new(),
        });
        tokio::spawn(Arc::clone(&queue).begin_turns());
        queue
    }

    async fn begin_turns(self: Arc<Self>) {
        loop {
            self.turn_wanted.notified().await;
            // This returns only after the runtime has polled its sockets.
            tokio::task::yield_now().await;
            TURN_ENDS.set(None);
            self.turn_begun.notify_waiters();
        }
    }
}
