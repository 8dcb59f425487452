//! Puts the service on a socket: start, accept, shut down.

mod call;
mod connection;
mod linger;
mod listener;
mod methods;
mod metrics;
mod routes;
mod settings;
mod tls;
mod web;
mod workers;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tracing::{info, warn};

use self::connection::Transport;
use self::listener::Listener;
use self::metrics::Metrics;
use self::routes::{Routes, Standard};
pub use self::settings::Settings;
use self::workers::Workers;
use crate::game::Table;
use crate::proto::SERVICE_NAME;
use crate::service::Shared;

/// After the grace period, how long clients have to read that their games were ended.
const LAST_WORD: Duration = Duration::from_secs(1);

/// The service with health, reflection and gRPC-Web, on threads of its own.
pub struct Server {
    listener: TcpListener,
    metrics: Option<(TcpListener, Arc<Metrics>)>,
    workers: Workers,
    health: HealthReporter,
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
        let transport = Transport::new(&settings)?;
        let bind = |address| {
            TcpListener::bind(address)
                .with_context(|| format!("cannot listen for metrics on {address}"))
        };
        let metrics_listener = settings.metrics_listen.map(bind).transpose()?;

        let (table, build_time) = build_table(settings.table_limit)?;
        let shared = Shared::new(table, settings.max_streams);
        let metrics = metrics_listener
            .is_some()
            .then(|| {
                Metrics::new(Arc::clone(&shared), settings.table_limit, build_time).map(Arc::new)
            })
            .transpose()?;
        let health = HealthReporter::new();
        let standard = Standard::new(&health)?;
        let workers = Workers::start(transport, settings.max_connections, || {
            Routes::new(&shared, standard.clone(), metrics.clone(), &settings.allow_origin)
        })?;
        let metrics = metrics_listener.zip(metrics);
        Ok(Self { listener, metrics, workers, health, shared, settings })
    }

    /// Serves until `shutdown` completes, then lets open calls finish within the grace
    /// period. Dropping the future stops the server at once.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> io::Result<()> {
        let Self { listener, metrics, workers, health, shared, settings } = self;
        let grace = settings.shutdown_grace;
        let _metrics = match metrics {
            Some((listener, metrics)) => {
                info!(address = %listener.local_addr()?, "serving metrics");
                Some(AbortOnDropHandle::new(tokio::spawn(metrics.serve(Listener::new(listener)?))))
            }
            None => None,
        };
        report(&health, ServingStatus::Serving).await;
        info!(
            address = %listener.local_addr()?,
            tls = settings.tls_cert.is_some(),
            mutual_tls = settings.tls_client_ca.is_some(),
            version = env!("CARGO_PKG_VERSION"),
            "serving"
        );
        let listener = Listener::new(listener)?;
        let accept = async {
            loop {
                workers.assign(listener.accept().await);
            }
        };
        tokio::select! {
            () = shutdown => {}
            () = accept => {}
        }

        info!(
            open_games = shared.open_games(),
            grace_seconds = grace.as_secs_f64(),
            "shutting down"
        );
        report(&health, ServingStatus::NotServing).await;
        listener.close()?.into_iter().for_each(|socket| workers.assign(socket));
        if timeout(grace, workers.drain()).await.is_err() {
            info!(open_games = shared.open_games(), "the grace period is over");
            shared.stop();
            if timeout(LAST_WORD, workers.drain()).await.is_err() {
                warn!(connections = workers.connections(), "dropping clients that do not read");
            }
        }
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

async fn report(health: &HealthReporter, status: ServingStatus) {
    for service in ["", SERVICE_NAME] {
        health.set_service_status(service, status).await;
    }
}
