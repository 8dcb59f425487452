//! A call's way through the pool. Heavy work follows three rules:
//!
//! 1. A call is admitted or refused once, before any of its work.
//! 2. Short work goes before long work, but never stops it altogether.
//! 3. Long calls finish one after another, about one for each thread at a time.
//!
//! The first is kept here, and the others by the order of [`lanes`](super::lanes).

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::lanes::Lane;
use super::pool::{Position, one_step};
use super::{Allowance, Purpose, Refusal};

/// How many short calls may be admitted beside another from their own connection, and how many
/// longer ones.
pub const BACKLOG: usize = 1024;
/// After this long, a job of many items lets other lanes have its thread.
const STEP: Duration = Duration::from_millis(1);
/// Reading the clock after each of the cheapest items would add a tenth to their cost.
const ITEMS_PER_CLOCK_READ: usize = 4;

/// What a call asks for.
#[derive(Clone, Copy, PartialEq)]
pub struct Work {
    /// An estimate of its CPU time, which chooses its lane.
    pub time: Duration,
    /// What its result keeps until the call has taken it.
    pub result_bytes: usize,
}

impl Work {
    /// Work that is done on the spot, since it is too little to hand to another thread.
    pub const LIGHT: Self = Self { time: Duration::ZERO, result_bytes: 0 };
}

/// Room for heavy calls. Short ones have their own, so that long ones cannot get them refused.
pub(super) struct Room {
    short: Arc<Semaphore>,
    longer: Arc<Semaphore>,
}

impl Room {
    pub(super) fn new(calls: usize) -> Self {
        Self { short: Semaphore::new(calls).into(), longer: Semaphore::new(calls).into() }
    }

    fn take(&self, lane: Lane) -> Option<OwnedSemaphorePermit> {
        let room = if lane == Lane::Short { &self.short } else { &self.longer };
        Arc::clone(room).try_acquire_owned().ok()
    }
}

/// Each call has one. Its first heavy work gets it admitted or refused, and that holds for the rest.
pub struct Ticket {
    allowance: Arc<Allowance>,
    admission: Mutex<Option<Admission>>,
}

struct Admission {
    position: Position,
    _room: OwnedSemaphorePermit,
}

impl Ticket {
    pub fn new(allowance: &Arc<Allowance>) -> Arc<Self> {
        Arc::new(Self { allowance: Arc::clone(allowance), admission: Mutex::new(None) })
    }

    pub fn is_admitted(&self) -> bool {
        self.admission().is_some()
    }

    /// Runs `job`: here if the `work` is light, and otherwise in the pool.
    pub async fn run<T: Send + 'static>(
        &self,
        work: Work,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        if work == Work::LIGHT {
            return Ok(job());
        }
        // Boxed, so that the future of a light call stays small.
        Box::pin(self.run_steps(work, one_step(job))).await
    }

    /// [`Self::run`] for a job on each of `items`. In the pool it stops when its call does.
    pub async fn map<I: Send + 'static, T: Send + 'static>(
        &self,
        work: Work,
        items: Vec<I>,
        job: impl Fn(I) -> T + Send + 'static,
    ) -> Result<Vec<T>, Refusal> {
        let mut results = items.into_iter().map(job);
        if work == Work::LIGHT {
            return Ok(results.collect());
        }
        let mut done = Vec::new();
        let step = move || {
            let start = Instant::now();
            done.reserve_exact(results.len());
            while results.len() > 0 && start.elapsed() < STEP {
                done.extend(results.by_ref().take(ITEMS_PER_CLOCK_READ));
            }
            (results.len() == 0).then(|| std::mem::take(&mut done))
        };
        self.run_steps(work, step).await
    }

    async fn run_steps<T: Send + 'static>(
        &self,
        work: Work,
        mut step: impl FnMut() -> Option<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        // The connection's waiting calls may have filled its account. If the result were charged to
        // that too, none of them could ever run.
        let account = self.allowance.account.budget.account(Purpose::Calls);
        let mut memory = account.empty_reservation();
        let paid_step = move || match memory.grow_to(work.result_bytes) {
            Ok(()) => {
                Some(Ok((step()?, std::mem::replace(&mut memory, account.empty_reservation()))))
            }
            Err(refusal) => Some(Err(refusal)),
        };
        let outcome = {
            let mut admission = self.admission();
            self.position(&mut admission, Lane::for_call_of(work.time))?.run_steps(paid_step)
        };
        outcome.await.map(|(result, _memory)| result)
    }

    /// Admits the call, unless that has been done, and gives its position for work in `lane`.
    fn position<'a>(
        &self,
        admission: &'a mut Option<Admission>,
        lane: Lane,
    ) -> Result<&'a Position, Refusal> {
        let Allowance { flow, own_room, limits, .. } = &*self.allowance;
        let admission = match admission {
            Some(admission) => admission,
            None => {
                let room = own_room.take(lane).or_else(|| limits.backlog.take(lane));
                let _room = room.ok_or(Refusal::Work(BACKLOG))?;
                admission.insert(Admission { position: flow.join(lane), _room })
            }
        };
        // Only once a request is decoded may it turn out to be a long one.
        if lane > admission.position.lane() {
            admission.position = flow.join(lane);
        }
        Ok(&admission.position)
    }

    fn admission(&self) -> MutexGuard<'_, Option<Admission>> {
        self.admission.lock().expect("nothing panics under this lock")
    }
}
