//! Prometheus metrics.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, PullingGauge,
    Registry, TextEncoder,
};
use tonic::Code;

use crate::server::methods::{METHODS, Method};
use crate::service::Shared;

/// From a lookup to a long, paced game.
const BUCKETS: [f64; 14] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 300.0,
];

/// Clones count together. Each worker has one, so that cores share no reference count.
#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    /// In the order of [`METHODS`], and then all others, so that a call looks up no labels.
    methods: Arc<[MethodMetrics]>,
    handled: IntCounterVec,
}

struct MethodMetrics {
    started: IntCounter,
    seconds: Histogram,
    /// By code, each made on first use.
    handled: [OnceLock<IntCounter>; Code::Unauthenticated as usize + 1],
}

impl Metrics {
    pub fn new(
        shared: &Arc<Shared>,
        table_limit: u32,
        built_in: Duration,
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
        let methods = METHODS.iter().map(Some).chain([None]).map(|method| MethodMetrics {
            started: started.with_label_values(&Method::labels(method)),
            seconds: seconds.with_label_values(&Method::labels(method)),
            handled: Default::default(),
        });

        register(&registry, Ok(shared.moves_sent.clone()))?;
        let gauge = |name, help, read: Box<dyn Fn() -> f64 + Send + Sync>| {
            register(&registry, PullingGauge::new(format!("divisor_game_{name}"), help, read))
        };
        let shared = Arc::clone(shared);
        gauge(
            "open_games",
            "Games that hold a slot.",
            Box::new(move || shared.limits.open_games() as f64),
        )?;
        gauge("table_limit", "The table's last board.", Box::new(move || table_limit.into()))?;
        gauge(
            "table_build_seconds",
            "How long the table took.",
            Box::new(move || built_in.as_secs_f64()),
        )?;
        Ok(Self { methods: methods.collect(), handled, registry })
    }

    fn of(&self, method: Option<&Method>) -> &MethodMetrics {
        &self.methods[method.map_or(METHODS.len(), |method| method.index)]
    }

    pub fn started(&self, method: Option<&Method>) {
        self.of(method).started.inc();
    }

    pub fn handled(&self, method: Option<&Method>, code: Code, took: Duration) {
        let counter = || {
            let [service, name] = Method::labels(method);
            self.handled.with_label_values(&[service, name, &label(code)])
        };
        self.of(method).seconds.observe(took.as_secs_f64());
        self.of(method).handled[code as usize].get_or_init(counter).inc();
    }

    pub fn text(&self) -> String {
        // Encoding fails only on a family without a name or a sample, and those are left out.
        TextEncoder.encode_to_string(&self.registry.gather()).unwrap_or_default()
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
