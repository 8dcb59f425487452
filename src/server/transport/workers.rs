//! One single-threaded runtime for each core, with each connection staying on one.
//!
//! A connection and its calls then never wake or lock each other across threads. The price
//! is that a connection gets one core at most, so heavy work must leave it or take turns.

use std::net::TcpStream;
use std::sync::Arc;

use anyhow::Context;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::Transport;
use crate::server::call::ticket::Peer;
use crate::server::protocols::Protocols;
use crate::server::shutdown::Shutdown;
use crate::service::limits::cores;
use crate::service::{Caller, Shared};
use crate::throttle::warn_rarely;

/// Dropping this ends the threads, and every connection with them.
pub struct Workers {
    workers: Vec<Worker>,
    transport: Arc<Transport>,
    max_connections: usize,
}

struct Worker {
    runtime: Handle,
    protocols: Arc<Protocols>,
    connections: TaskTracker,
    _alive: oneshot::Sender<()>,
}

impl Workers {
    /// `stack` is called once for each worker.
    pub fn start(
        transport: Transport,
        max_connections: usize,
        stack: impl Fn() -> Protocols,
    ) -> anyhow::Result<Self> {
        let workers = (0..cores()).map(|_| Worker::start(stack()).context("cannot start a worker"));
        let workers = workers.collect::<Result<_, _>>()?;
        Ok(Self { workers, transport: Arc::new(transport), max_connections })
    }

    /// Serves `socket` on the worker with the fewest, or closes it if there is no room.
    pub fn assign(&self, socket: TcpStream, shared: &Arc<Shared>, shutdown: &Shutdown) {
        if shutdown.open_work() >= self.max_connections {
            let limit = self.max_connections;
            self.transport.metrics.refused("connections");
            return warn_rarely!(limit, "refusing connections: --max-connections is reached");
        }
        let Ok(memory) = self.transport.hold_buffers(&shared.limits.memory) else {
            self.transport.metrics.refused("memory");
            return warn_rarely!("refusing connections: --max-memory is reached");
        };
        let emptiest = self.workers.iter().min_by_key(|worker| worker.connections.len());
        let Worker { runtime, protocols, connections, .. } = emptiest.expect("there is a core");
        let (transport, protocols) = (Arc::clone(&self.transport), Arc::clone(protocols));
        let (shared, open, shutdown) =
            (Arc::clone(shared), shutdown.delay(), shutdown.for_connection());
        let serve = async move {
            let (_open, Ok(address)) = (open, socket.peer_addr()) else { return };
            let peer = Arc::new(Peer { address, caller: Caller::new(shared), shutdown });
            if let Err(error) = transport.serve(socket, memory, peer, protocols).await {
                tracing::debug!(peer = %address, error, "a connection failed");
            }
        };
        connections.spawn_on(serve, runtime);
    }
}

impl Worker {
    fn start(protocols: Protocols) -> anyhow::Result<Self> {
        // Tasks here are short or take turns, so tokio need not poll for I/O after every 61.
        let runtime = runtime::Builder::new_current_thread()
            .event_interval(255)
            .enable_all()
            .thread_name("heavy")
            .build()?;
        let handle = runtime.handle().clone();
        let (_alive, dropped) = oneshot::channel();
        std::thread::Builder::new()
            .name("worker".to_owned())
            .spawn(move || runtime.block_on(dropped))?;
        Ok(Self {
            runtime: handle,
            protocols: protocols.into(),
            connections: TaskTracker::new(),
            _alive,
        })
    }
}
