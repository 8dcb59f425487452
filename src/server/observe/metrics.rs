//! Prometheus metrics. Every series exists from the start, so that `rate()` sees its first step.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts,
    PullingGauge, Registry, Result, TextEncoder,
};
use tonic::Code;

use crate::server::methods::{METHODS, Method};
use crate::server::shutdown::Shutdown;
use crate::service::Shared;

/// From a lookup to a long, paced game.
const BUCKETS: [f64; 14] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 300.0,
];

/// Each limit's label, and the reason that a call gets from it, if any.
const LIMITS: [(&str, &str); 5] = [
    ("connections", ""),
    ("memory", "TOO_MUCH_MEMORY"),
    ("request_size", "REQUEST_TOO_LARGE"),
    ("streams", "TOO_MANY_STREAMS"),
    ("work", "TOO_MUCH_WORK"),
];

/// The log belongs to the process, and so does this.
pub static DROPPED_LINES: LazyLock<IntCounter> = LazyLock::new(|| {
    IntCounter::new("divisor_game_log_lines_dropped_total", "Lines that stderr had no room for.")
        .expect("a valid name")
});

/// Clones count together. Each worker has one, so that cores share no reference count.
#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    /// In the order of [`METHODS`], and then all others, so that a call looks up no labels.
    methods: Arc<[MethodMetrics]>,
    refused: IntCounterVec,
    pub failed_handshakes: IntCounter,
}

struct MethodMetrics {
    started: IntCounter,
    seconds: Histogram,
    handled: [IntCounter; Code::Unauthenticated as usize + 1],
}

impl Metrics {
    pub fn new(shared: &Arc<Shared>, shutdown: &Shutdown, build_time: Duration) -> Result<Self> {
        let registry = Registry::new();
        let counters = |name, help, labels| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let labels = ["grpc_service", "grpc_method", "grpc_code"];
        let started = counters("grpc_server_started_total", "Calls started.", &labels[..2])?;
        let handled =
            counters("grpc_server_handled_total", "Calls ended, by final code.", &labels)?;
        let seconds = HistogramOpts::new("grpc_server_handling_seconds", "How long calls took.");
        let seconds =
            register(&registry, HistogramVec::new(seconds.buckets(BUCKETS.into()), &labels[..2]))?;
        let methods =
            METHODS.iter().map(Some).chain([None]).map(Method::labels).map(|[service, name]| {
                MethodMetrics {
                    started: started.with_label_values(&[service, name]),
                    seconds: seconds.with_label_values(&[service, name]),
                    handled: std::array::from_fn(|code| {
                        handled.with_label_values(&[
                            service,
                            name,
                            &label(Code::from_i32(code as i32)),
                        ])
                    }),
                }
            });

        let refused =
            counters("divisor_game_refused_total", "Calls and connections refused.", &["limit"])?;
        for (limit, _) in LIMITS {
            refused.with_label_values(&[limit]);
        }
        let failed =
            IntCounter::new("divisor_game_tls_handshake_failures_total", "Failed handshakes.");
        let build = Opts::new("divisor_game_build_info", "Always 1.");
        let build = build.const_label("version", env!("CARGO_PKG_VERSION"));
        register(&registry, IntGauge::with_opts(build))?.set(1);
        register(&registry, Ok(shared.moves_sent.clone()))?;
        register(&registry, Ok(DROPPED_LINES.clone()))?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let failed_handshakes = register(&registry, failed)?;
        let this = Self { methods: methods.collect(), refused, failed_handshakes, registry };

        let (games, memory, open) =
            (Arc::clone(shared), Arc::clone(&shared.limits.memory), shutdown.clone());
        let (budget, boards) = (memory.limit as f64, shared.table.limit().into());
        this.gauge("open_games", "Games that hold a slot.", move || {
            games.limits.open_games() as f64
        })?;
        this.gauge("open_connections", "Connections.", move || open.open_work() as f64)?;
        this.gauge("held_bytes", "The budget in use.", move || memory.held() as f64)?;
        this.gauge("max_memory_bytes", "The budget.", move || budget)?;
        this.gauge("table_limit", "The table's last board.", move || boards)?;
        this.gauge("table_build_seconds", "How long it took.", move || build_time.as_secs_f64())?;
        Ok(this)
    }

    pub fn watch_expiry(&self, read: impl Fn() -> f64 + Send + Sync + 'static) -> Result<()> {
        self.gauge("tls_expiry_timestamp_seconds", "The certificate's end.", read)
    }

    /// Adds a gauge that is read at each scrape.
    fn gauge(
        &self,
        name: &str,
        help: &str,
        read: impl Fn() -> f64 + Send + Sync + 'static,
    ) -> Result<()> {
        self.registry.register(Box::new(PullingGauge::new(
            format!("divisor_game_{name}"),
            help,
            Box::new(read),
        )?))
    }

    fn of(&self, method: Option<&Method>) -> &MethodMetrics {
        &self.methods[method.map_or(METHODS.len(), |method| method.index)]
    }

    pub fn started(&self, method: Option<&Method>) {
        self.of(method).started.inc();
    }

    pub fn handled(
        &self,
        method: Option<&Method>,
        code: Code,
        reason: Option<&str>,
        took: Duration,
    ) {
        self.of(method).seconds.observe(took.as_secs_f64());
        self.of(method).handled[code as usize].inc();
        if let Some((limit, _)) = LIMITS.iter().find(|limit| Some(limit.1) == reason) {
            self.refused(limit);
        }
    }

    pub fn refused(&self, limit: &str) {
        self.refused.with_label_values(&[limit]).inc();
    }

    pub fn text(&self) -> String {
        // Encoding fails only on a family without a name or a sample, and those are left out.
        TextEncoder.encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: Result<M>) -> Result<M> {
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
