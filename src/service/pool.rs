//! Runs heavy work off the threads that serve connections.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::error::Error;

/// How many heavy calls may be running or waiting.
const CAPACITY: usize = 1024;

pub struct Pool {
    admitted: Semaphore,
    running: Arc<Semaphore>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { admitted: Semaphore::new(CAPACITY), running: Arc::new(Semaphore::new(threads)) }
    }

    /// Waits for a thread, first come first served. Dropping the future gives up the place,
    /// so nothing is started for a caller who has left.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _place = self.admitted.try_acquire().map_err(|_| Error::TooMuchWork(CAPACITY))?;
        let thread = Arc::clone(&self.running).acquire_owned().await;
        let job = tokio::task::spawn_blocking(move || {
            let _thread = thread;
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
    async fn waiting_work_is_bounded_and_dropped_with_its_caller() {
        static RAN: AtomicUsize = AtomicUsize::new(0);
        let pool = Pool::new(1);
        let job = || {
            Box::pin(tokio::task::unconstrained(
                pool.run(|| Ok(RAN.fetch_add(1, Ordering::SeqCst))),
            ))
        };

        let (release, released) = std::sync::mpsc::channel::<()>();
        let mut running = Box::pin(pool.run(move || Ok(released.recv())));
        assert!(poll!(&mut running).is_pending());
        let mut waiting: Vec<_> = (1..CAPACITY).map(|_| job()).collect();
        for job in &mut waiting {
            assert!(poll!(job).is_pending());
        }
        assert!(matches!(job().await, Err(Error::TooMuchWork(_))));

        drop((waiting, release));
        assert_eq!(job().await.unwrap(), 0, "work ran for a caller who had left");
    }
}
