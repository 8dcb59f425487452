//! The limit on open games.

use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::error::Error;

pub struct Slots {
    limit: usize,
    free: Arc<Semaphore>,
}

/// Comes back when it is dropped or its deadline passes, whichever is first.
pub struct Slot {
    _permit: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
    _timer: Option<AbortOnDropHandle<()>>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { limit, free: Arc::new(Semaphore::new(limit)) }
    }

    pub fn taken(&self) -> usize {
        self.limit - self.free.available_permits()
    }

    pub fn take(&self, deadline: Option<Instant>) -> Result<Slot, Error> {
        let permit = Arc::clone(&self.free).try_acquire_owned();
        let permit =
            Arc::new(Mutex::new(Some(permit.map_err(|_| Error::TooManyStreams(self.limit))?)));
        // hyper does not poll a stream that nobody reads, so this timer cannot live inside it.
        let timer = deadline.map(|deadline| {
            let permit = Arc::downgrade(&permit);
            AbortOnDropHandle::new(tokio::spawn(async move {
                sleep_until(deadline).await;
                if let Some(permit) = permit.upgrade()
                    && let Ok(mut permit) = permit.lock()
                {
                    *permit = None;
                }
            }))
        });
        Ok(Slot { _permit: permit, _timer: timer })
    }
}
