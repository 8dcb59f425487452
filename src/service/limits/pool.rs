//! Runs heavy work off the threads that serve connections.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

use super::memory::Budget;
use crate::service::Error;

/// How many jobs may wait behind an earlier one from their own connection.
const BACKLOG: usize = 1024;

pub struct Pool {
    memory: Arc<Budget>,
    backlog: Semaphore,
    threads: Arc<Semaphore>,
}

/// A connection's way into the pool. Only its first job queues for a thread, so connections
/// are served in rotation, however many jobs each has.
pub struct Lane {
    pool: Arc<Pool>,
    front: Mutex<()>,
}

impl Pool {
    pub fn new(threads: usize, memory: Arc<Budget>) -> Arc<Self> {
        let (backlog, threads) = (Semaphore::new(BACKLOG), Semaphore::new(threads).into());
        Arc::new(Self { memory, backlog, threads })
    }

    pub fn lane(self: &Arc<Self>) -> Lane {
        Lane { pool: Arc::clone(self), front: Mutex::new(()) }
    }
}

impl Lane {
    /// Runs `work`, which needs `workspace` bytes while it does.
    ///
    /// Dropping the future gives up its place, so nothing is started for a caller who has left.
    pub async fn run<T: Send + 'static>(
        &self,
        workspace: usize,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let Pool { memory, backlog, threads } = &*self.pool;
        let front = match self.front.try_lock() {
            Ok(front) => front,
            Err(_) => {
                let _place = backlog.try_acquire().map_err(|_| Error::TooMuchWork(BACKLOG))?;
                self.front.lock().await
            }
        };
        let thread = Arc::clone(threads).acquire_owned().await;
        drop(front);
        // Not on the connection's account, which its waiting calls may have filled.
        let held = memory.account(0).hold(workspace)?;
        let job = tokio::task::spawn_blocking(move || {
            let _held = (thread, held);
            work()
        });
        job.await?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn waiting_work_is_bounded_and_dropped_with_its_caller_and_others_pass_it() {
        static RAN: AtomicUsize = AtomicUsize::new(0);
        let pool = Pool::new(1, Budget::new(0));
        let (busy, other) = (pool.lane(), pool.lane());
        let job = |lane| {
            let job = Lane::run(lane, 0, || Ok(RAN.fetch_add(1, Ordering::SeqCst)));
            Box::pin(tokio::task::unconstrained(job))
        };

        let (release, released) = std::sync::mpsc::channel::<()>();
        let mut running = Box::pin(busy.run(0, move || Ok(released.recv())));
        assert!(poll!(&mut running).is_pending());
        let mut waiting: Vec<_> = (0..=BACKLOG).map(|_| job(&busy)).collect();
        for job in &mut waiting {
            assert!(poll!(job).is_pending());
        }
        assert!(matches!(poll!(job(&busy)), std::task::Poll::Ready(Err(Error::TooMuchWork(_)))));

        let mut passing = job(&other);
        assert!(poll!(&mut passing).is_pending());
        drop((waiting.remove(0), release));
        assert_eq!(passing.await.unwrap(), 0, "it waited for another connection's backlog");
        drop(waiting);
        assert_eq!(job(&busy).await.unwrap(), 1, "work ran for a caller who had left");
    }
}
