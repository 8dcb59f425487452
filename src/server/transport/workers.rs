//! One single-threaded runtime for each thread, with each connection staying on one.
//!
//! A connection and its calls then never wake or lock each other across threads. The price
//! is that a connection gets one core at most, so heavy work must leave it or run in slices.

use std::io;

use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

/// Dropping this ends the threads, and every connection with them.
pub struct Workers(Vec<Worker>);

struct Worker {
    runtime: Handle,
    tasks: TaskTracker,
    _alive: oneshot::Sender<()>,
}

impl Workers {
    pub fn start(count: usize) -> io::Result<Self> {
        (0..count).map(|_| Worker::start()).collect::<Result<_, _>>().map(Self)
    }

    /// Runs `task` on the worker that has the fewest.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let worker =
            self.0.iter().min_by_key(|worker| worker.tasks.len()).expect("there is a worker");
        worker.tasks.spawn_on(task, &worker.runtime);
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            // Tasks here are short or run in slices, so tokio need not poll for I/O after every 61.
            .event_interval(255)
            .enable_all()
            .build()?;
        let handle = runtime.handle().clone();
        let (_alive, dropped) = oneshot::channel();
        std::thread::Builder::new()
            .name("worker".to_owned())
            .spawn(move || runtime.block_on(dropped))?;
        Ok(Self { runtime: handle, tasks: TaskTracker::new(), _alive })
    }
}
