//! Lets the calls on one thread compute in short turns, one connection after another.
//!
//! If each merely yielded, a health check would wait behind one slice of every open game.
//! Here the thread looks at its sockets between turns, however many calls are queued.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::{pending, poll};
use tokio::sync::Mutex;

const TURN: Duration = Duration::from_micros(250);

thread_local! {
    /// Whoever locks this has the turn. It holds when the sockets were last looked at.
    static THREAD: Arc<Mutex<Instant>> = Arc::new(Mutex::new(Instant::now()));
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// One connection's place in the rotation.
pub struct Turns {
    front: Mutex<()>,
    thread: Arc<Mutex<Instant>>,
}

impl Turns {
    pub fn on_this_thread() -> Self {
        Self { front: Mutex::new(()), thread: THREAD.with(Arc::clone) }
    }

    /// Polls `work` only in a turn. The caller must keep polling, or drop the future, since
    /// others queue behind it. For the same reason `work` may not ask for a turn itself.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let (front, mut looked) = (self.front.lock().await, self.thread.lock().await);
            if looked.elapsed() > TURN {
                // Returns once the runtime has polled for I/O.
                tokio::task::yield_now().await;
                *looked = Instant::now();
            }
            TURN_ENDS.set(Some(Instant::now() + TURN));
            if let Poll::Ready(done) = poll!(&mut work) {
                return done;
            }
            drop((looked, front));
            pending!();
        }
    }
}

/// Whether long work should now wake itself and return `Pending`.
pub fn is_over() -> bool {
    TURN_ENDS.get().is_some_and(|end| Instant::now() > end)
}
