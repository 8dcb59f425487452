//! Lets the calls on one thread compute in short slices of time, with connections in rotation.
//!
//! If each call merely yielded, a health check would wait until every open game had run once.
//! Here the thread looks at its sockets between slices, however many calls are queued.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{pending, poll};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

pub const SLICE: Duration = Duration::from_micros(500);
/// How many calls may run in one slice. Short ones all fit in it, and their responses then leave
/// in one write.
const RUNNABLE_PER_THREAD: usize = 32;
/// Only so many of them may be from one connection, so that others can interleave with it.
const RUNNABLE_PER_CONNECTION: usize = 16;
/// How many calls of one connection may run inline at a time. Any more wait for a slice.
pub const INLINE_PER_CONNECTION: usize = 32;

thread_local! {
    static RUN_QUEUE: Arc<RunQueue> = RunQueue::start();
    /// `None` until a call starts to use the slice.
    static SLICE_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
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

    /// Lets a cheap call run inline, which is without waiting for a slice.
    pub fn try_inline(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.inline).try_acquire_owned().ok()
    }

    /// Polls `work` only within a slice. The caller must keep polling, or drop the future, since
    /// others queue behind it.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            self.wait_for_slice().await;
            if let Poll::Ready(output) = poll!(&mut work) {
                return output;
            }
            // The work has our waker, so this returns when it can go on.
            pending!();
        }
    }

    async fn wait_for_slice(&self) {
        let queue = RUN_QUEUE.with(Arc::clone);
        let _connection_permit = self.runnable.acquire().await;
        let _thread_permit = queue.runnable.acquire().await;
        while slice_is_over() {
            queue.slice_wanted.notify_one();
            queue.slice_begun.notified().await;
        }
        if SLICE_ENDS.get().is_none() {
            SLICE_ENDS.set(Some(Instant::now() + SLICE));
        }
    }
}

/// `Pending` if long work must now let its thread go. It is woken to go on.
///
/// On another server than ours there are no slices, so tokio's own budget for a task counts too.
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<()> {
    if slice_is_over() {
        cx.waker().wake_by_ref();
        return Poll::Pending;
    }
    tokio::task::coop::poll_proceed(cx).map(|budget| budget.made_progress())
}

fn slice_is_over() -> bool {
    SLICE_ENDS.get().is_some_and(|end| Instant::now() >= end)
}

/// The calls on one thread that wait for a slice.
struct RunQueue {
    runnable: Semaphore,
    slice_wanted: Notify,
    slice_begun: Notify,
}

impl RunQueue {
    fn start() -> Arc<Self> {
        let queue = Arc::new(Self {
            runnable: Semaphore::new(RUNNABLE_PER_THREAD),
            slice_wanted: Notify::new(),
            slice_begun: Notify::new(),
        });
        tokio::spawn(Arc::clone(&queue).begin_slices());
        queue
    }

    async fn begin_slices(self: Arc<Self>) {
        loop {
            self.slice_wanted.notified().await;
            // This returns only after the runtime has polled its sockets.
            tokio::task::yield_now().await;
            SLICE_ENDS.set(None);
            self.slice_begun.notify_waiters();
        }
    }
}
