//! What the calls on one connection have in common.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio_util::task::TaskTracker;

use crate::server::observe::Metrics;
use crate::server::router::{Router, StandardServices};
use crate::server::shutdown::Signal;
use crate::service::limits::{Account, Queue, Scheduler};
use crate::service::{GameService, Shared};

/// The parts of the server from which each [`Connection`] is made.
pub struct Services {
    pub shared: Arc<Shared>,
    standard: StandardServices,
    pub metrics: Arc<Metrics>,
    pub shutdown: Signal,
}

impl Services {
    pub fn new(shared: Arc<Shared>, shutdown: Signal) -> anyhow::Result<Self> {
        let standard = StandardServices::new(shutdown.clone())?;
        Ok(Self { shared, standard, metrics: Arc::new(Metrics::new()?), shutdown })
    }
}

pub struct Connection {
    pub peer: SocketAddr,
    pub account: Arc<Account>,
    pub scheduler: Scheduler,
    pub pool: Arc<Queue>,
    pub router: Router,
    /// The calls that a drain waits for.
    pub open_calls: TaskTracker,
    pub metrics: Arc<Metrics>,
    pub shutdown: Signal,
}

impl Connection {
    pub fn new(peer: SocketAddr, services: &Services) -> Arc<Self> {
        let game = GameService::new(&services.shared);
        Arc::new(Self {
            peer,
            account: Arc::clone(&game.account),
            scheduler: Scheduler::new(),
            pool: Arc::clone(&game.pool),
            router: Router::new(game, services.standard.clone()),
            open_calls: TaskTracker::new(),
            metrics: Arc::clone(&services.metrics),
            shutdown: services.shutdown.clone(),
        })
    }
}
