//! A call's way through the pool.
//!
//! Its first heavy work gets it admitted, or refused with `TOO_MUCH_WORK`. That is not asked again
//! for its later work, though any of it may still be refused for memory. Its estimated time chooses
//! its lane, and [`lanes`](super::lanes) decides when it runs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use super::lanes::{Lane, Place};
use super::{Allowance, Purpose, Refusal};

/// After this long, a job of many items lets other lanes have its thread.
const STEP: Duration = Duration::from_millis(1);
/// Reading the clock after each of the cheapest items would add a tenth to their cost.
const ITEMS_PER_CLOCK_READ: usize = 4;

/// What a job asks for.
#[derive(Clone, Copy)]
pub enum Work {
    /// It is done on the spot, since it is too little to hand to another thread.
    Light,
    /// It is done in the pool.
    Heavy {
        /// An estimate of its CPU time, which chooses its lane.
        time: Duration,
        /// What it keeps while it waits, and until it is done.
        input_bytes: usize,
        /// What its result keeps until the call has taken it.
        result_bytes: usize,
    },
}

/// Each call has one, and a game takes a new one for each of its jobs.
pub struct Ticket {
    allowance: Arc<Allowance>,
    /// Set once the call is admitted.
    admission: OnceLock<OwnedSemaphorePermit>,
    /// Where its latest job was queued.
    place: Mutex<Option<Place>>,
}

impl Ticket {
    pub fn new(allowance: &Arc<Allowance>) -> Arc<Self> {
        Arc::new(Self {
            allowance: Arc::clone(allowance),
            admission: OnceLock::new(),
            place: Mutex::new(None),
        })
    }

    pub fn is_admitted(&self) -> bool {
        self.admission.get().is_some()
    }

    /// Runs `job`: here if the `work` is light, and otherwise in the pool.
    pub async fn run<T: Send + 'static>(
        &self,
        work: Work,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        match work {
            Work::Light => Ok(job()),
            Work::Heavy { time, input_bytes, result_bytes } => {
                // Boxed, so that the future of a light call stays small.
                Box::pin(self.run_heavy(time, input_bytes, result_bytes, one_step(job))).await
            }
        }
    }

    /// [`Self::run`] for a job on each of `items`. In the pool it stops when its call does.
    pub async fn map<I: Send + 'static, T: Send + 'static>(
        &self,
        work: Work,
        items: Vec<I>,
        job: impl Fn(I) -> T + Send + 'static,
    ) -> Result<Vec<T>, Refusal> {
        let mut results = items.into_iter().map(job);
        let Work::Heavy { time, input_bytes, result_bytes } = work else {
            return Ok(results.collect());
        };
        let mut done = Vec::new();
        let step = move || {
            let start = Instant::now();
            done.reserve_exact(results.len());
            while results.len() > 0 && start.elapsed() < STEP {
                done.extend(results.by_ref().take(ITEMS_PER_CLOCK_READ));
            }
            (results.len() == 0).then(|| std::mem::take(&mut done))
        };
        self.run_heavy(time, input_bytes, result_bytes, step).await
    }

    /// Runs `job` in the pool for a game, which is never refused, since it has its slot.
    pub async fn run_for_game<T: Send + 'static>(
        self: Arc<Self>,
        lane: Lane,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        self.run_in_pool(lane, one_step(job)).await
    }

    async fn run_heavy<T: Send + 'static>(
        &self,
        time: Duration,
        input_bytes: usize,
        result_bytes: usize,
        mut step: impl FnMut() -> Option<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let Allowance { account, limits, .. } = &*self.allowance;
        let lane = Lane::for_call_of(time);
        let _input = account.reserve(input_bytes)?;
        if !self.is_admitted() {
            self.admit(lane)?;
        }

        // The connection's waiting calls may have filled its account. If the result were charged to
        // that too, none of them could ever run.
        let job_account = limits.budget.account(Purpose::Calls);
        let mut memory = job_account.empty_reservation();
        let paid_step = move || {
            if let Err(refusal) = memory.grow_to(result_bytes) {
                return Some(Err(refusal));
            }
            let result = step()?;
            Some(Ok((result, std::mem::replace(&mut memory, job_account.empty_reservation()))))
        };
        let (result, _memory) = self.run_in_pool(lane, paid_step).await?;
        Ok(result)
    }

    async fn run_in_pool<T: Send + 'static>(
        &self,
        lane: Lane,
        step: impl FnMut() -> Option<T> + Send + 'static,
    ) -> T {
        let place = self.next_place(lane);
        let guard = WithdrawOnDrop { allowance: &self.allowance, place };
        let result = self.allowance.limits.pool.run(place, step).await;
        std::mem::forget(guard);
        result
    }

    fn admit(&self, lane: Lane) -> Result<(), Refusal> {
        if self.admission.set(self.allowance.admit(lane)?).is_ok() {
            self.allowance.limits.heavy_calls.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// A call may have several jobs: to decode its JSON, to solve, and to encode the answer. The
    /// later ones count as begun, or a finished batch would wait at the back to be encoded. Only a
    /// job that needs a longer lane than its call has had so far queues anew.
    fn next_place(&self, lane: Lane) -> Place {
        let mut latest = self.place.lock().expect("nothing panics under this lock");
        let connection = self.allowance.connection;
        let next = match *latest {
            Some(place) if lane <= place.lane => Place { has_begun: true, ..place },
            _ => {
                let call = self.allowance.order(lane).next_call();
                Place { lane, connection, call, has_begun: false }
            }
        };
        *latest.insert(next)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.is_admitted() {
            self.allowance.limits.heavy_calls.fetch_sub(1, Relaxed);
        }
    }
}

/// Withdraws the job of a call that is given up, so that nothing is done for a caller who has left.
struct WithdrawOnDrop<'a> {
    allowance: &'a Allowance,
    place: Place,
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let had_begun = self.allowance.limits.pool.withdraw(self.place);
        if had_begun {
            self.allowance.order(self.place.lane).note_waste(self.place.call);
        }
    }
}

/// `job`, as the only step of some work.
fn one_step<T>(job: impl FnOnce() -> T) -> impl FnMut() -> Option<T> {
    let mut job = Some(job);
    move || job.take().map(|job| job())
}
