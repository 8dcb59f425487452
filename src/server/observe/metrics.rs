//! Prometheus metrics. Every series exists from the start, so that `rate()` sees its first step.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts,
    PullingGauge, Registry, Result, TextEncoder,
};
use strum::VariantArray;
use tonic::Code;

use crate::limits::{Limit, Limits};
use crate::server::rpc::{RPCS, Rpc};

/// From a lookup to a long, paced game.
const BUCKETS: [f64; 14] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 300.0,
];

/// The log belongs to the process, and so does this.
pub static DROPPED_LINES: LazyLock<IntCounter> = LazyLock::new(|| {
    IntCounter::new("divisor_game_log_lines_dropped_total", "Lines that stderr had no room for.")
        .expect("a valid name")
});

pub struct Metrics {
    registry: Registry,
    /// In the order of [`RPCS`], and then one for all others, so that a call looks up no labels.
    rpcs: Vec<RpcMetrics>,
    refused: IntCounterVec,
    pub moves_sent: IntCounter,
    pub failed_handshakes: IntCounter,
    pub failed_reloads: IntCounter,
}

struct RpcMetrics {
    started: IntCounter,
    seconds: Histogram,
    handled: [IntCounter; Code::Unauthenticated as usize + 1],
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        let opts = Opts::new("divisor_game_refused_total", "Calls and connections refused.");
        let refused = register(&registry, IntCounterVec::new(opts, &["limit"])?)?;
        for limit in Limit::VARIANTS {
            refused.with_label_values(&[<&str>::from(limit)]);
        }
        let opts = Opts::new("divisor_game_moves_sent_total", "Moves streamed.");
        let moves_sent = register(&registry, IntCounter::with_opts(opts)?)?;
        let opts = Opts::new("divisor_game_tls_handshake_failures_total", "Failed handshakes.");
        let failed_handshakes = register(&registry, IntCounter::with_opts(opts)?)?;
        let opts = Opts::new("divisor_game_tls_reload_failures_total", "TLS files not taken up.");
        let failed_reloads = register(&registry, IntCounter::with_opts(opts)?)?;

        let opts = Opts::new("divisor_game_build_info", "Always 1.");
        let opts = opts.const_label("version", env!("CARGO_PKG_VERSION"));
        register(&registry, IntGauge::with_opts(opts)?)?.set(1);
        register(&registry, DROPPED_LINES.clone())?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(Self {
            rpcs: RpcMetrics::for_all(&registry)?,
            refused,
            moves_sent,
            failed_handshakes,
            failed_reloads,
            registry,
        })
    }

    pub fn watch_table(&self, limit: u32, build_time: Duration) -> Result<()> {
        self.gauge("table_limit", "The table's last board.", move || limit.into())?;
        self.gauge("table_build_seconds", "How long it took.", move || build_time.as_secs_f64())
    }

    pub fn watch_limits(&self, limits: &Arc<Limits>) -> Result<()> {
        let gauge = |name, help, read: fn(&Limits) -> usize| {
            let limits = Arc::clone(limits);
            self.gauge(name, help, move || read(&limits) as f64)
        };
        gauge("open_games", "Games that have a slot.", |it| it.open_games())?;
        gauge("heavy_calls", "Heavy calls, admitted and unfinished.", |it| it.heavy_calls())?;
        gauge("held_bytes", "The reserved part of the budget.", |it| it.budget.reserved())?;
        gauge("max_memory_bytes", "The budget.", |it| it.budget.limit)
    }

    /// Adds a gauge that is read at each scrape.
    pub fn gauge(
        &self,
        name: &str,
        help: &str,
        read: impl Fn() -> f64 + Send + Sync + 'static,
    ) -> Result<()> {
        let gauge = PullingGauge::new(format!("divisor_game_{name}"), help, Box::new(read))?;
        self.registry.register(Box::new(gauge))
    }

    fn of(&self, rpc: Option<&Rpc>) -> &RpcMetrics {
        &self.rpcs[rpc.map_or(RPCS.len(), |rpc| rpc.index)]
    }

    pub fn started(&self, rpc: Option<&Rpc>) {
        self.of(rpc).started.inc();
    }

    pub fn handled(&self, rpc: Option<&Rpc>, code: Code, took: Duration) {
        self.of(rpc).seconds.observe(took.as_secs_f64());
        self.of(rpc).handled[code as usize].inc();
    }

    pub fn refused(&self, limit: Limit) {
        self.refused.with_label_values(&[<&str>::from(limit)]).inc();
    }

    pub fn text(&self) -> String {
        // Encoding fails only on a family without a name or a sample, and those are left out.
        TextEncoder.encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

impl RpcMetrics {
    fn for_all(registry: &Registry) -> Result<Vec<Self>> {
        let by_rpc = ["grpc_service", "grpc_method", "grpc_type"];
        let by_code = [&by_rpc[..], &["grpc_code"]].concat();
        let opts = Opts::new("grpc_server_started_total", "Calls started.");
        let started = register(registry, IntCounterVec::new(opts, &by_rpc)?)?;
        let opts = Opts::new("grpc_server_handled_total", "Calls ended, by final code.");
        let handled = register(registry, IntCounterVec::new(opts, &by_code)?)?;
        let opts = HistogramOpts::new("grpc_server_handling_seconds", "How long calls took.");
        let seconds =
            register(registry, HistogramVec::new(opts.buckets(BUCKETS.into()), &by_rpc)?)?;

        let all = RPCS.iter().map(Some).chain([None]).map(rpc_labels);
        let metrics = all.map(|labels| Self {
            started: started.with_label_values(&labels),
            seconds: seconds.with_label_values(&labels),
            handled: std::array::from_fn(|code| {
                let code = code_label(Code::from_i32(code as i32));
                handled.with_label_values(&[&labels[..], &[&code]].concat())
            }),
        });
        Ok(metrics.collect())
    }
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: M) -> Result<M> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// The service, the method and its type. A caller cannot add to these by making a path up.
pub fn rpc_labels(rpc: Option<&Rpc>) -> [&str; 3] {
    let Some(rpc) = rpc else { return ["unknown"; 3] };
    let kind = match (rpc.descriptor.is_client_streaming(), rpc.streams) {
        (false, false) => "unary",
        (false, true) => "server_stream",
        (true, false) => "client_stream",
        (true, true) => "bidi_stream",
    };
    [rpc.service.name(), rpc.name, kind]
}

/// Spelt as grpc-go spells it, which is what dashboards match on.
pub fn code_label(code: Code) -> String {
    match code {
        Code::Ok => "OK".to_owned(),
        Code::Cancelled => "Canceled".to_owned(),
        _ => format!("{code:?}"),
    }
}
