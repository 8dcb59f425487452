//! Puts the service on a socket: start, accept, shut down.
//!
//! A request crosses [`transport`], [`protocols`], the [`call`] layer and the [`router`], and
//! imports point the same way. `docs/development.md` follows one through.
//!
//! tonic's own transport is not used, since this edge puts gRPC, gRPC-Web, Connect and the page
//! under one memory budget, with deadlines and metrics that last to a stream's end. That is not
//! faster: our speed comes from keeping each connection on one core, which tonic can do too, and
//! the edge spends about a quarter of it.

mod call;
mod envelope;
mod health;
mod observe;
mod protocols;
mod reflection;
mod router;
mod rpc;
mod settings;
mod shutdown;
mod silence;
mod transport;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::info;

use self::call::ServerState;
pub(crate) use self::observe::DROPPED_LINES;
use self::observe::Metrics;
pub use self::settings::Settings;
use self::shutdown::{Phase, Trigger};
pub(crate) use self::transport::bind;
use self::transport::{Listener, Tls, Transport, Workers, metrics_port};
use crate::game::Table;
use crate::limits::{Budget, Limits};
use crate::service::StartError;
use crate::typed::reachable;

/// The service with health, reflection, gRPC-Web, Connect and the page, on threads of its own.
pub struct Server {
    listener: TcpListener,
    metrics_port: Option<Workers>,
    tls: Option<Arc<Tls>>,
    transport: Arc<Transport>,
    workers: Workers,
    shutdown: Trigger,
}

impl Server {
    /// Gets ready to serve on `listener`. This blocks while the table is built.
    pub fn new(listener: TcpListener, settings: Settings) -> Result<Self, StartError> {
        Self::prepare(listener, settings).map_err(StartError)
    }

    fn prepare(listener: TcpListener, settings: Settings) -> anyhow::Result<Self> {
        // Whatever can fail quickly comes before the table.
        let tls = Tls::load(&settings)?;
        let metrics = Arc::new(Metrics::new()?);
        let (shutdown, signal) = shutdown::channel();
        let start = |address| metrics_port::start(address, Arc::clone(&metrics), signal.clone());
        let metrics_port = settings.metrics_listen.map(start).transpose()?;

        let threads = settings.threads();
        let budget = Budget::new(settings.max_memory(), threads, settings.on_load);
        let no_threads = || format!("cannot start the threads; lower --threads, now {threads}");
        let limits = Limits::new(budget, threads, settings.max_streams).with_context(no_threads)?;
        let workers = Workers::start(threads).with_context(no_threads)?;

        let (table, build_time) = build_table(settings.table_limit, threads)?;
        metrics.watch_table(table.limit(), build_time)?;
        metrics.watch_limits(&limits)?;
        if let Some(tls) = tls.clone() {
            let name = "tls_expiry_timestamp_seconds";
            metrics.gauge(name, "The certificate's end.", move || tls.expiry())?;
        }

        let server = ServerState { table: table.into(), limits, metrics, shutdown: signal };
        let transport = Transport::new(settings, tls.clone(), server);
        let open = transport.connections.clone();
        let metrics = &transport.server.metrics;
        metrics.gauge("open_connections", "Connections.", move || open.len() as f64)?;
        shutdown.enter(Phase::Serving);
        Ok(Self { listener, metrics_port, tls, transport, workers, shutdown })
    }

    /// Serves until `shutdown` completes, then lets open calls finish within the grace
    /// period. Dropping the future stops the server at once.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> io::Result<()> {
        self.run_reloading(shutdown, Arc::default()).await
    }

    /// [`Self::run`], which also reloads the TLS files whenever `reload` is notified.
    pub(crate) async fn run_reloading(
        self,
        shutdown: impl Future<Output = ()>,
        reload: Arc<Notify>,
    ) -> io::Result<()> {
        let Self { listener, transport, workers, .. } = self;
        let mut background = JoinSet::new();
        log_start(&transport.settings, listener.local_addr()?);
        if let Some(tls) = self.tls {
            background.spawn(Arc::clone(&tls).warn_of_expiry());
            let failures = transport.server.metrics.failed_reloads.clone();
            background.spawn(tls.reload_on_change(reload, failures));
        }

        let listener = Listener::new(listener)?;
        let accept = async {
            loop {
                transport.admit(listener.accept().await, &workers);
            }
        };
        tokio::select! {
            biased;
            () = shutdown => {}
            () = accept => {}
        }

        self.shutdown.enter(Phase::Draining);
        for socket in listener.close()? {
            transport.admit(socket, &workers);
        }
        stop(&transport).await;
        drop(self.metrics_port);
        Ok(())
    }
}

/// Waits for the draining connections, each of which cuts its calls off when the grace is over.
async fn stop(Transport { connections, server, settings, .. }: &Transport) {
    let grace = settings.shutdown_grace;
    let open_games = || server.limits.open_games();
    info!(open_games = open_games(), grace_seconds = grace.as_secs_f64(), "shutting down");
    connections.close();
    if timeout(grace, connections.wait()).await.is_err() {
        info!(open_games = open_games(), "the grace period is over");
        connections.wait().await;
    }
    info!("stopped");
}

fn log_start(settings: &Settings, address: SocketAddr) {
    info!(
        %address,
        page = %format_args!("{}://{}/", settings.scheme(), reachable(address)),
        tls = settings.has_tls(),
        mutual_tls = settings.tls_client_ca.is_some(),
        max_memory = settings.max_memory(),
        threads = settings.threads(),
        version = env!("CARGO_PKG_VERSION"),
        "serving"
    );
}

/// Builds the table, and logs its progress once a second.
fn build_table(limit: u32, threads: usize) -> anyhow::Result<(Table, Duration)> {
    let start = Instant::now();
    let mut logged = 0;
    let table = Table::build_on(threads, limit, |done| {
        let seconds = start.elapsed().as_secs();
        if std::mem::replace(&mut logged, seconds) < seconds {
            info!(percent = done as u64 * 100 / u64::from(limit), "building the table");
        }
    })?;
    let took = start.elapsed();
    info!(limit, seconds = took.as_secs_f64(), "built the table");
    Ok((table, took))
}
