//! What the calls on one connection have in common.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use crate::server::observe::Metrics;
use crate::server::router::{Router, StandardServices};
use crate::server::shutdown::Signal;
use crate::service::limits::{Account, Purpose, Queue, Scheduler};
use crate::service::{GameService, Shared};

/// The parts of the server from which each [`Connection`] is made.
pub struct Services {
    pub shared: Arc<Shared>,
    standard: StandardServices,
    pub metrics: Arc<Metrics>,
    pub shutdown: Signal,
}

impl Services {
    pub fn new(
        shared: Arc<Shared>,
        metrics: Arc<Metrics>,
        shutdown: Signal,
    ) -> anyhow::Result<Self> {
        let standard = StandardServices::new(shutdown.clone())?;
        Ok(Self { shared, standard, metrics, shutdown })
    }
}

pub struct Connection {
    pub peer: SocketAddr,
    pub account: Arc<Account>,
    pub reflection_account: Arc<Account>,
    pub scheduler: Scheduler,
    pub pool: Arc<Queue>,
    pub router: Router,
    /// The calls that a drain waits for.
    pub open_calls: TaskTracker,
    pub metrics: Arc<Metrics>,
    pub shutdown: Signal,

    // What the transport and the protocols tell each other, since hyper stands between them.
    pub is_http1: AtomicBool,
    pub is_draining: AtomicBool,
    /// Whether the body of the last request has not been read to its end.
    pub has_unread_body: AtomicBool,
    /// Bytes from the socket that may still sit in a buffer, as part of some headers.
    pub unparsed: AtomicUsize,
    pub client_may_have_left: Arc<Notify>,
}

impl Connection {
    pub fn new(peer: SocketAddr, services: &Services) -> Arc<Self> {
        let game = GameService::new(&services.shared);
        Arc::new(Self {
            peer,
            account: Arc::clone(&game.account),
            reflection_account: services.shared.budget.account(Purpose::Reflection),
            client_may_have_left: Arc::clone(&game.client_may_have_left),
            scheduler: Scheduler::new(),
            pool: Arc::clone(&game.pool),
            router: Router::new(game, services.standard.clone()),
            open_calls: TaskTracker::new(),
            metrics: Arc::clone(&services.metrics),
            shutdown: services.shutdown.clone(),
            is_http1: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            has_unread_body: AtomicBool::new(false),
            unparsed: AtomicUsize::new(0),
        })
    }

    /// Notes that what was read so far has left hyper's buffer.
    pub fn note_parsed(&self) {
        self.unparsed.store(0, Relaxed);
    }
}
