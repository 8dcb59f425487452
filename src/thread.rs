//! Blocking work for async code. tokio's `spawn_blocking` panics if it cannot start a thread.

use anyhow::Context;
use tokio::sync::oneshot;

/// Runs `work` on a thread of its own, which does not keep the process from ending.
pub async fn run<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> anyhow::Result<T> {
    let (sender, result) = oneshot::channel();
    start(move || drop(sender.send(work())))?;
    result.await.context("a thread has panicked")
}

pub fn start(work: impl FnOnce() + Send + 'static) -> anyhow::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop).context("cannot start a thread")
}
