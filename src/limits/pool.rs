//! Runs heavy work off the threads that serve connections.
//!
//! Each connection has a queue of jobs, and the threads take one job from each queue in rotation.
//! They do so by themselves, so none stands idle while a busy worker gets round to a caller.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::{io, thread};

use tokio::sync::{Semaphore, oneshot};

use super::{Budget, Purpose, Refusal};

/// How many jobs may wait behind an earlier one from their own connection.
pub const BACKLOG: usize = 1024;

/// The threads end once this and every [`Queue`] are dropped.
#[derive(Clone)]
pub struct Pool {
    /// The queues that have a job, in the order in which they are served.
    rotation: mpsc::Sender<Arc<Queue>>,
    backlog: Arc<Semaphore>,
    budget: Arc<Budget>,
}

/// One connection's jobs.
pub struct Queue {
    pool: Pool,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    /// By number, so that a caller who leaves can take its job out.
    jobs: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    last_number: u64,
    is_in_rotation: bool,
}

impl Pool {
    pub fn start(threads: usize, budget: &Arc<Budget>) -> io::Result<Self> {
        let (rotation, queues) = mpsc::channel::<Arc<Queue>>();
        let queues = Arc::new(Mutex::new(queues));
        for _ in 0..threads {
            let queues = Arc::clone(&queues);
            let next_queue = move || queues.lock().ok()?.recv().ok();
            thread::Builder::new().name("pool".to_owned()).spawn(move || {
                while let Some(queue) = next_queue() {
                    queue.run_first();
                }
            })?;
        }
        Ok(Self { rotation, backlog: Semaphore::new(BACKLOG).into(), budget: Arc::clone(budget) })
    }

    pub fn queue(&self) -> Arc<Queue> {
        Arc::new(Queue { pool: self.clone(), waiting: Mutex::default() })
    }
}

impl Queue {
    /// Runs `work`, whose result keeps `result_bytes` until the caller has taken it.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        result_bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let is_behind = !self.waiting().jobs.is_empty();
        let place = is_behind.then(|| Arc::clone(&self.pool.backlog).try_acquire_owned());
        let place = place.transpose().map_err(|_| Refusal::Work(BACKLOG))?;
        // The connection's waiting calls may have filled its account. If the job were charged to
        // that too, none of them could ever run.
        let account = self.pool.budget.account(Purpose::Result);
        let job = move || {
            drop(place);
            account.reserve(result_bytes).map(|memory| (work(), memory))
        };
        Arc::clone(self).run_step(job).await.map(|(result, _memory)| result)
    }

    /// Runs one small step of a call that is under way, and so must not be refused. Every such
    /// call has reserved memory, which bounds how many of them wait.
    ///
    /// Dropping the future withdraws the job, so nothing is started for a caller who has left.
    pub async fn run_step<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (sender, outcome) = oneshot::channel();
        let job = move || drop(sender.send(catch_unwind(AssertUnwindSafe(work))));
        let _ticket = self.push(Box::new(job));
        let outcome = outcome.await.expect("a job is run unless it is withdrawn");
        // A panic belongs to the call, and the thread goes on.
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn push<'a>(self: &'a Arc<Self>, job: Box<dyn FnOnce() + Send>) -> Ticket<'a> {
        let mut waiting = self.waiting();
        waiting.last_number += 1;
        let number = waiting.last_number;
        waiting.jobs.insert(number, job);
        self.join_rotation(&mut waiting);
        Ticket { queue: self, number }
    }

    fn run_first(self: Arc<Self>) {
        let mut waiting = self.waiting();
        let first = waiting.jobs.pop_first();
        waiting.is_in_rotation = false;
        self.join_rotation(&mut waiting);
        drop(waiting);
        if let Some((_, job)) = first {
            job();
        }
    }

    fn join_rotation(self: &Arc<Self>, waiting: &mut Waiting) {
        if !waiting.is_in_rotation && !waiting.jobs.is_empty() {
            waiting.is_in_rotation = self.pool.rotation.send(Arc::clone(self)).is_ok();
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().expect("no job runs under this lock")
    }
}

/// Withdraws a job when it is dropped, unless that job has begun.
struct Ticket<'a> {
    queue: &'a Queue,
    number: u64,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.queue.waiting().jobs.remove(&self.number);
    }
}
