//! Puts the service on a socket: start, accept, shut down.
//!
//! A request crosses [`transport`], [`protocols`], the [`call`] layer and the [`router`].
//!
//! tonic's own server is not used. It cannot keep a connection on one core, which is where our
//! speed comes from. It also retries a failed `accept` with no back-off, offers only `h2` in
//! ALPN, and gives no way to count what a connection's buffers hold.

mod call;
mod health;
mod methods;
mod observe;
mod protocols;
mod reply;
mod router;
mod settings;
mod shutdown;
mod transport;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::info;

use self::call::Calls;
pub(crate) use self::observe::DROPPED_LINES;
use self::observe::Metrics;
use self::protocols::Protocols;
use self::router::Router;
pub use self::settings::Settings;
use self::shutdown::Shutdown;
use self::transport::{Listener, Tls, Transport, Workers};
use crate::game::Table;
use crate::service::Shared;
use crate::service::limits::Limits;
use crate::typed::reachable;

/// The service with health, reflection, gRPC-Web, JSON and the page, on threads of its own.
pub struct Server {
    listener: TcpListener,
    metrics_listener: Option<TcpListener>,
    metrics: Metrics,
    tls: Option<Arc<Tls>>,
    workers: Workers,
    shutdown: Shutdown,
    shared: Arc<Shared>,
    settings: Settings,
}

/// Why a [`Server`] could not start.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(anyhow::Error);

impl Server {
    /// Gets ready to serve on `listener`. This blocks while the table is built.
    pub fn new(listener: TcpListener, settings: Settings) -> Result<Self, StartError> {
        Self::prepare(listener, settings).map_err(StartError)
    }

    fn prepare(listener: TcpListener, settings: Settings) -> anyhow::Result<Self> {
        // Whatever can fail quickly comes before the table.
        let tls = Tls::load(&settings)?;
        let bind = |address| {
            TcpListener::bind(address)
                .with_context(|| format!("cannot listen for metrics on {address}"))
        };
        let metrics_listener = settings.metrics_listen.map(bind).transpose()?;

        let (table, build_time) = build_table(settings.table_limit)?;
        let shared = Shared::new(table, Limits::new(settings.max_memory(), settings.max_streams));
        let shutdown = Shutdown::default();
        let metrics = Metrics::new(&shared, &shutdown, build_time)?;
        if let Some(tls) = tls.clone() {
            metrics.watch_expiry(move || tls.expiry())?;
        }

        let transport = Transport::new(&settings, tls.clone(), metrics.clone());
        let router = Router::new(&shutdown)?;
        let workers = Workers::start(transport, settings.max_connections, || {
            let calls = Calls { router: router.clone(), metrics: Arc::new(metrics.clone()) };
            Protocols::new(calls, &settings, &shutdown)
        })?;
        Ok(Self { listener, metrics_listener, metrics, tls, workers, shutdown, shared, settings })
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
        let Self { listener, metrics, workers, shared, settings, .. } = self;
        let mut chores = JoinSet::new();
        if let Some(listener) = self.metrics_listener {
            info!(address = %listener.local_addr()?, "serving metrics");
            let listener = Listener::new(listener)?;
            chores.spawn(observe::endpoint::serve(listener, metrics, self.shutdown.clone()));
        }
        info!(
            address = %listener.local_addr()?,
            page = %format_args!("{}://{}/", settings.scheme(), reachable(listener.local_addr()?)),
            tls = settings.has_tls(),
            mutual_tls = settings.tls_client_ca.is_some(),
            max_memory = settings.max_memory(),
            version = env!("CARGO_PKG_VERSION"),
            "serving"
        );
        if let Some(tls) = self.tls {
            chores.spawn(tls.keep_fresh(reload));
        }
        let listener = Listener::new(listener)?;
        let assign = |socket| workers.assign(socket, &shared, &self.shutdown);
        tokio::select! {
            biased;
            () = shutdown => {}
            () = async { loop { assign(listener.accept().await) } } => {}
        }

        let (grace, open_games) = (settings.shutdown_grace, || shared.limits.open_games());
        info!(open_games = open_games(), grace_seconds = grace.as_secs_f64(), "shutting down");
        self.shutdown.begin();
        listener.close()?.into_iter().for_each(assign);
        self.shutdown.finish(grace, open_games).await;
        info!("stopped");
        Ok(())
    }
}

/// Builds the table, and logs its progress once a second.
fn build_table(limit: u32) -> anyhow::Result<(Table, Duration)> {
    let (start, mut logged) = (Instant::now(), 0);
    let table = Table::build(limit, |done| {
        let seconds = start.elapsed().as_secs();
        if std::mem::replace(&mut logged, seconds) < seconds {
            info!(percent = done as u64 * 100 / u64::from(limit), "building the table");
        }
    })?;
    let took = start.elapsed();
    info!(limit, seconds = took.as_secs_f64(), "built the table");
    Ok((table, took))
}
