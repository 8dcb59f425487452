//! What the calls on one connection have in common.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::game::Table;
use crate::limits::estimates::{CALL_STATE_BYTES, CONNECTION_BYTES};
use crate::limits::{Account, Allowance, Limits, Purpose, Refusal, Reservation, Scheduler};
use crate::server::health::Health;
use crate::server::observe::Metrics;
use crate::server::router::Router;
use crate::server::shutdown::Signal;
use crate::service::GameService;

/// The parts of the server from which each [`Connection`] is made.
pub struct ServerState {
    pub table: Arc<Table>,
    pub limits: Arc<Limits>,
    pub metrics: Arc<Metrics>,
    pub shutdown: Signal,
}

pub struct Connection {
    pub peer: SocketAddr,
    pub allowance: Arc<Allowance>,
    pub metrics: Arc<Metrics>,
    pub shutdown: Signal,
    /// Fires when the calls that are still open must end.
    pub grace_over: CancellationToken,
    pub(super) small_calls_account: Arc<Account>,
    pub(super) scheduler: Scheduler,
    pub(super) router: Router,
    /// The tasks of the calls whose response is a stream that has begun.
    pub(super) streams: TaskTracker,
    /// The calls that a drain waits for. A drain closes it.
    foreground: TaskTracker,
    /// The calls that a drain ends, since they would stay open for as long as their client lives.
    background: TaskTracker,
    /// The state that h2 keeps for the most calls that were ever open. It never shrinks.
    call_state: Mutex<Reservation>,
}

impl Connection {
    pub fn new(peer: SocketAddr, server: &ServerState) -> Arc<Self> {
        let ServerState { table, limits, metrics, shutdown } = server;
        let allowance = limits.allowance();
        let moves_sent = Some(metrics.moves_sent.clone());
        let game =
            GameService::for_connection(Arc::clone(table), Arc::clone(&allowance), moves_sent);
        let foreground = TaskTracker::new();
        let health = Health { shutdown: shutdown.clone(), other_calls: foreground.clone() };
        Arc::new(Self {
            peer,
            allowance,
            metrics: Arc::clone(metrics),
            shutdown: shutdown.clone(),
            grace_over: CancellationToken::new(),
            small_calls_account: limits.budget.account(Purpose::SmallCalls),
            scheduler: Scheduler::new(),
            router: Router::new(game, health),
            streams: TaskTracker::new(),
            foreground,
            background: TaskTracker::new(),
            call_state: Mutex::new(limits.budget.account(Purpose::SmallCalls).empty_reservation()),
        })
    }

    /// Counts a call as open for as long as the result is kept.
    pub(super) fn open_call(&self, is_background: bool) -> Result<TaskTrackerToken, Refusal> {
        let mut call_state = self.call_state.lock().expect("nothing panics under this lock");
        call_state.grow_to((self.open_calls() + 1) * CALL_STATE_BYTES)?;
        Ok(if is_background { &self.background } else { &self.foreground }.token())
    }

    pub fn open_calls(&self) -> usize {
        self.foreground.len() + self.background.len()
    }

    pub fn open_streams(&self) -> usize {
        self.streams.len()
    }

    /// Whether it keeps state for far more calls than it has, so that a new one would cost less.
    pub fn is_oversized(&self) -> bool {
        let kept = self.call_state.lock().expect("nothing panics under this lock").bytes();
        kept > CONNECTION_BYTES && kept > 8 * self.open_calls() * CALL_STATE_BYTES
    }

    pub fn begin_drain(&self) {
        self.foreground.close();
    }

    pub fn is_draining(&self) -> bool {
        self.foreground.is_closed()
    }

    /// Completes when a drain has begun, and only background calls are left.
    pub(super) async fn drained(&self) {
        self.foreground.wait().await;
    }
}
