//! Prometheus metrics, and the endpoint that serves them.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use http::{Request, Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts,
    Registry, TextEncoder,
};
use tokio::sync::Semaphore;
use tonic::Code;

use super::listener::Listener;
use super::methods::METHODS;
use crate::service::Shared;

/// From a lookup to a long, paced game.
const BUCKETS: [f64; 14] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 300.0,
];
const MAX_SCRAPES: usize = 16;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Metrics {
    registry: Registry,
    /// In the order of [`METHODS`], so that a call looks up no labels.
    methods: Vec<MethodMetrics>,
    handled: IntCounterVec,
    open_games: IntGauge,
    moves_sent: Mutex<IntCounter>,
    shared: Arc<Shared>,
}

struct MethodMetrics {
    started: IntCounter,
    seconds: Histogram,
    /// By code, each made on first use.
    handled: [OnceLock<IntCounter>; Code::Unauthenticated as usize + 1],
}

impl Metrics {
    pub fn new(
        shared: Arc<Shared>,
        table_limit: u32,
        build_time: Duration,
    ) -> prometheus::Result<Self> {
        let registry = Registry::new();
        let labels = ["grpc_service", "grpc_method", "grpc_code"];

        let started = Opts::new("grpc_server_started_total", "Calls started.");
        let started = register(&registry, IntCounterVec::new(started, &labels[..2]))?;
        let handled = Opts::new("grpc_server_handled_total", "Calls ended, by final code.");
        let handled = register(&registry, IntCounterVec::new(handled, &labels))?;
        let seconds = HistogramOpts::new("grpc_server_handling_seconds", "How long calls took.");
        let seconds =
            register(&registry, HistogramVec::new(seconds.buckets(BUCKETS.into()), &labels[..2]))?;
        let methods = METHODS.iter().map(|method| MethodMetrics {
            started: started.with_label_values(&[method.service, method.name]),
            seconds: seconds.with_label_values(&[method.service, method.name]),
            handled: Default::default(),
        });

        let open_games = IntGauge::new("divisor_game_open_games", "Games that hold a slot.");
        let moves_sent = IntCounter::new("divisor_game_moves_sent_total", "Moves streamed.");
        let limit = IntGauge::new("divisor_game_table_limit", "The table's last board.");
        let build = Gauge::new("divisor_game_table_build_seconds", "How long the table took.");
        register(&registry, limit)?.set(table_limit.into());
        register(&registry, build)?.set(build_time.as_secs_f64());
        Ok(Self {
            methods: methods.collect(),
            handled,
            open_games: register(&registry, open_games)?,
            moves_sent: Mutex::new(register(&registry, moves_sent)?),
            shared,
            registry,
        })
    }

    pub fn started(&self, method: usize) {
        self.methods[method].started.inc();
    }

    pub fn handled(&self, method: usize, code: Code, took: Duration) {
        let (names, metrics) = (&METHODS[method], &self.methods[method]);
        let counter = || self.handled.with_label_values(&[names.service, names.name, &label(code)]);
        metrics.seconds.observe(took.as_secs_f64());
        metrics.handled[code as usize].get_or_init(counter).inc();
    }

    /// Answers one request on each connection, for ever.
    pub async fn serve(self: Arc<Self>, listener: Listener) {
        let scrapes = Arc::new(Semaphore::new(MAX_SCRAPES));
        loop {
            let (permit, metrics) = (Arc::clone(&scrapes).acquire_owned().await, Arc::clone(&self));
            let socket = listener.accept().await;
            tokio::spawn(tokio::time::timeout(SCRAPE_TIMEOUT, async move {
                let _permit = permit;
                let socket = TokioIo::new(tokio::net::TcpStream::from_std(socket)?);
                let service = service_fn(|request| std::future::ready(metrics.answer(&request)));
                anyhow::Ok(
                    http1::Builder::new()
                        .keep_alive(false)
                        .serve_connection(socket, service)
                        .await?,
                )
            }));
        }
    }

    fn answer<B>(&self, request: &Request<B>) -> anyhow::Result<Response<String>> {
        if request.uri().path() != "/metrics" {
            return Ok(Response::builder()
                .status(StatusCode::NOT_FOUND)
                .body("try /metrics\n".into())?);
        }
        self.open_games.set(self.shared.open_games() as i64);
        if let Ok(moves_sent) = self.moves_sent.lock() {
            moves_sent.inc_by(self.shared.moves_sent() - moves_sent.get());
        }
        let text = TextEncoder.encode_to_string(&self.registry.gather())?;
        Ok(Response::builder().header(header::CONTENT_TYPE, prometheus::TEXT_FORMAT).body(text)?)
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// Spelt as grpc-go spells it, which is what dashboards match on.
pub fn label(code: Code) -> String {
    match code {
        Code::Ok => "OK".to_owned(),
        Code::Cancelled => "Canceled".to_owned(),
        _ => format!("{code:?}"),
    }
}
