//! Runs heavy work off the threads that serve connections.

use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};

use super::{Budget, Purpose, Reservation};
use crate::service::Error;

/// How many jobs may wait behind an earlier one from their own connection.
pub const BACKLOG: usize = 1024;

pub struct Pool {
    budget: Arc<Budget>,
    backlog: Semaphore,
    threads: Arc<Semaphore>,
}

/// One connection's jobs. Only the front one waits for a thread, so connections are served in
/// rotation, however many jobs each has.
pub struct Queue {
    pool: Arc<Pool>,
    front: Mutex<()>,
}

impl Pool {
    pub fn new(threads: usize, budget: &Arc<Budget>) -> Arc<Self> {
        Arc::new(Self {
            budget: Arc::clone(budget),
            backlog: Semaphore::new(BACKLOG),
            threads: Arc::new(Semaphore::new(threads)),
        })
    }

    pub fn queue(self: &Arc<Self>) -> Arc<Queue> {
        Arc::new(Queue { pool: Arc::clone(self), front: Mutex::new(()) })
    }
}

impl Queue {
    /// Runs `work`, which needs `workspace` bytes while it does.
    ///
    /// Dropping the future gives up its place, so nothing is started for a caller who has left.
    pub async fn run<T: Send + 'static>(
        &self,
        workspace: usize,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let front = match self.front.try_lock() {
            Ok(front) => front,
            Err(_) => {
                let place = self.pool.backlog.try_acquire();
                let _place = place.map_err(|_| Error::TooMuchWork(BACKLOG))?;
                self.front.lock().await
            }
        };
        let thread = self.wait_for_thread(front).await;
        // The connection's waiting calls may have filled its account. If the job were charged
        // to that too, none of them could ever run.
        let memory = self.pool.budget.account(Purpose::Workspace).reserve(workspace)?;
        spawn(thread, memory, work).await?
    }

    /// [`Self::run`] for one step of a call that is under way, and so must not be refused. The
    /// budget bounds how many of these wait, and the threads bound their memory.
    pub async fn run_step<T: Send + 'static>(
        self: Arc<Self>,
        workspace: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let thread = self.wait_for_thread(self.front.lock().await).await;
        let mut memory = self.pool.budget.account(Purpose::Workspace).empty_reservation();
        memory.overdraw_to(workspace);
        spawn(thread, memory, work).await
    }

    async fn wait_for_thread(&self, _front: MutexGuard<'_, ()>) -> OwnedSemaphorePermit {
        let thread = Arc::clone(&self.pool.threads).acquire_owned().await;
        thread.expect("the semaphore is never closed")
    }
}

async fn spawn<T: Send + 'static>(
    thread: OwnedSemaphorePermit,
    memory: Reservation,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    let job = tokio::task::spawn_blocking(move || {
        let _permits = (thread, memory);
        work()
    });
    Ok(job.await?)
}
