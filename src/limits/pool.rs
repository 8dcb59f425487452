//! The threads that run heavy work, away from those that serve connections.
//!
//! They go from step to step by themselves, so none stands idle while a busy worker gets round to
//! a caller.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;
use std::{io, thread};

use strum::EnumCount;
use tokio::sync::oneshot;

use super::lanes::{Key, Lane, Lanes};

const NOT_POISONED: &str = "no job runs under this lock";

/// The threads end once this and every [`Flow`] are dropped.
pub struct Pool(Arc<Queue>);

/// What the threads wait on.
#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lanes: Lanes,
    is_closed: bool,
}

/// One connection's calls in the pool, which fair queueing would call a flow.
pub struct Flow {
    pool: Arc<Pool>,
    calls_by_lane: [AtomicUsize; Lane::COUNT],
}

/// One call's position in a lane. Dropping it withdraws the call's job, so nothing is started for
/// a caller who has left.
pub struct Position {
    flow: Arc<Flow>,
    key: Key,
}

impl Pool {
    pub fn start(threads: usize) -> io::Result<Arc<Self>> {
        let pool = Self(Arc::default());
        for _ in 0..threads {
            let queue = Arc::clone(&pool.0);
            thread::Builder::new().name("pool".to_owned()).spawn(move || queue.serve())?;
        }
        Ok(Arc::new(pool))
    }

    pub fn flow(self: &Arc<Self>) -> Arc<Flow> {
        Arc::new(Flow { pool: Arc::clone(self), calls_by_lane: Default::default() })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state().is_closed = true;
        self.0.changed.notify_all();
    }
}

impl Queue {
    fn serve(&self) {
        let mut state = self.state();
        while !state.is_closed {
            let Some((key, mut job)) = state.lanes.pop() else {
                state = self.changed.wait(state).expect(NOT_POISONED);
                continue;
            };
            drop(state);
            let start = Instant::now();
            let unfinished = job().then_some(job);
            let took = start.elapsed();

            state = self.state();
            state.lanes.charge(key.lane, took);
            if let Some(job) = unfinished {
                state.lanes.insert(key, job);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(NOT_POISONED)
    }
}

impl Flow {
    /// A position behind this connection's other calls in `lane`.
    pub fn join(self: &Arc<Self>, lane: Lane) -> Position {
        let calls_ahead = self.calls_by_lane[lane as usize].fetch_add(1, Relaxed);
        let key = self.pool.0.state().lanes.key(lane, calls_ahead);
        Position { flow: Arc::clone(self), key }
    }
}

impl Position {
    pub fn lane(&self) -> Lane {
        self.key.lane
    }

    /// Runs `job`, and gives the position up.
    pub async fn run<T: Send + 'static>(self, job: impl FnOnce() -> T + Send + 'static) -> T {
        self.run_steps(one_step(job)).await
    }

    /// Has `step` called until it gives a result. Other lanes get the thread in between.
    ///
    /// A position runs one job at a time, and must outlive the future.
    pub fn run_steps<T: Send + 'static, S: FnMut() -> Option<T> + Send + 'static>(
        &self,
        mut step: S,
    ) -> impl Future<Output = T> + use<T, S> {
        let (sender, outcome) = oneshot::channel();
        let mut sender = Some(sender);
        let job = move || {
            let Some(caller) = sender.take().filter(|caller| !caller.is_closed()) else {
                return false;
            };
            match catch_unwind(AssertUnwindSafe(&mut step)).transpose() {
                Some(outcome) => drop(caller.send(outcome)),
                None => sender = Some(caller),
            }
            sender.is_some()
        };
        let queue = &self.flow.pool.0;
        queue.state().lanes.insert(self.key, Box::new(job));
        queue.changed.notify_one();
        async {
            let outcome = outcome.await.expect("a job is run unless it is withdrawn");
            // A panic belongs to the call, and the thread goes on.
            outcome.unwrap_or_else(|panic| resume_unwind(panic))
        }
    }
}

impl Drop for Position {
    fn drop(&mut self) {
        self.flow.calls_by_lane[self.key.lane as usize].fetch_sub(1, Relaxed);
        // Named, so that the job's memory is freed after the lock is released.
        let _withdrawn = self.flow.pool.0.state().lanes.remove(self.key);
    }
}

/// `job`, as the only step of some work.
pub fn one_step<T>(job: impl FnOnce() -> T) -> impl FnMut() -> Option<T> {
    let mut job = Some(job);
    move || job.take().map(|job| job())
}
