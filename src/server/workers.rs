//! One single-threaded runtime for each core, with each connection staying on one.
//!
//! A connection and its calls then never wake or lock each other across threads. The price
//! is that a connection gets one core at most, so heavy work must leave it or take turns.

use std::net::TcpStream;
use std::sync::Arc;

use anyhow::Context;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{self, Transport};
use super::routes::Routes;
use crate::service::cores;
use crate::throttle::warn_rarely;

/// Dropping this ends the threads, and every connection with them.
pub struct Workers {
    workers: Vec<Worker>,
    transport: Arc<Transport>,
    max_connections: usize,
    draining: CancellationToken,
}

struct Worker {
    runtime: Handle,
    routes: Arc<Routes>,
    connections: TaskTracker,
    _alive: oneshot::Sender<()>,
}

impl Workers {
    /// `routes` is called once inside each runtime.
    pub fn start(
        transport: Transport,
        max_connections: usize,
        routes: impl Fn() -> Routes,
    ) -> anyhow::Result<Self> {
        let workers = (0..cores()).map(|_| Worker::start(&routes).context("cannot start a worker"));
        Ok(Self {
            workers: workers.collect::<Result<_, _>>()?,
            transport: Arc::new(transport),
            max_connections,
            draining: CancellationToken::new(),
        })
    }

    pub fn connections(&self) -> usize {
        self.workers.iter().map(|worker| worker.connections.len()).sum()
    }

    /// Serves `socket` on the worker with the fewest, or closes it if there are too many.
    pub fn assign(&self, socket: TcpStream) {
        if self.connections() >= self.max_connections {
            warn_rarely!(
                limit = self.max_connections,
                "refusing connections: --max-connections is reached"
            );
        } else if let Some(worker) =
            self.workers.iter().min_by_key(|worker| worker.connections.len())
        {
            let (transport, routes) = (Arc::clone(&self.transport), Arc::clone(&worker.routes));
            let serve = connection::serve(socket, transport, routes, self.draining.child_token());
            worker.connections.spawn_on(serve, &worker.runtime);
        }
    }

    /// Asks every connection to close once its calls are done, and waits until all have.
    pub async fn drain(&self) {
        self.draining.cancel();
        for worker in &self.workers {
            worker.connections.close();
            worker.connections.wait().await;
        }
    }
}

impl Worker {
    fn start(routes: impl Fn() -> Routes) -> anyhow::Result<Self> {
        let runtime =
            runtime::Builder::new_current_thread().enable_all().thread_name("heavy").build()?;
        let handle = runtime.handle().clone();
        let (_alive, dropped) = oneshot::channel();
        std::thread::Builder::new()
            .name("worker".to_owned())
            .spawn(move || runtime.block_on(dropped))?;
        let routes = {
            let _inside = handle.enter();
            Arc::new(routes())
        };
        Ok(Self { runtime: handle, routes, connections: TaskTracker::new(), _alive })
    }
}
