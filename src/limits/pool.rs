//! The threads that run heavy work, away from those that serve connections.
//!
//! A thread queues a job's next step itself. If the call had to, the pool would stand idle whenever
//! that call's worker was busy.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;
use std::{io, thread};

use tokio::sync::oneshot;

use super::lanes::{Lanes, Place};

const NOT_POISONED: &str = "no job runs under this lock";

/// Dropping this ends the threads.
pub struct Pool(Arc<Shared>);

/// What the threads wait on.
#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lanes: Lanes,
    is_closed: bool,
}

impl Pool {
    pub fn start(threads: usize) -> io::Result<Self> {
        let pool = Self(Arc::default());
        for _ in 0..threads {
            let shared = Arc::clone(&pool.0);
            thread::Builder::new().name("pool".to_owned()).spawn(move || shared.serve())?;
        }
        Ok(pool)
    }

    /// Has `step` called until it gives a result, or until the future is dropped. Other lanes get
    /// the thread in between.
    pub fn run<T: Send + 'static>(
        &self,
        place: Place,
        mut step: impl FnMut() -> Option<T> + Send + 'static,
    ) -> impl Future<Output = T> {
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
        self.0.state().lanes.insert(place, Box::new(job));
        self.0.changed.notify_one();
        async {
            let outcome = outcome.await.expect("a job is run unless it is withdrawn");
            // A panic belongs to the call, and the thread goes on.
            outcome.unwrap_or_else(|panic| resume_unwind(panic))
        }
    }

    /// Drops the job of `place`, unless a thread has it. Returns whether its call had begun.
    pub fn withdraw(&self, place: Place) -> bool {
        // Named, so that the job's memory is freed after the lock is released.
        let withdrawn = self.0.state().lanes.remove(place);
        withdrawn.is_none_or(|(place, _)| place.has_begun)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state().is_closed = true;
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state();
        while !state.is_closed {
            let Some((place, mut job)) = state.lanes.pop() else {
                state = self.changed.wait(state).expect(NOT_POISONED);
                continue;
            };
            drop(state);
            let start = Instant::now();
            let unfinished = job().then_some(job);
            let took = start.elapsed();

            state = self.state();
            state.lanes.charge(place.lane, took);
            if let Some(job) = unfinished {
                state.lanes.insert(Place { has_begun: true, ..place }, job);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(NOT_POISONED)
    }
}
