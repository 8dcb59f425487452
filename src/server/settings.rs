//! The server's settings, each with its flag, variable and default.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use http::HeaderValue;

use crate::game::Table;
use crate::limits::{DEFAULT_BYTES_PER_GAME, DEFAULT_MAX_GAMES, default_threads};
use crate::typed;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Named, since clap would take a `Vec` in a `Vec` for groups of values.
type Origins = Vec<HeaderValue>;

/// How a [`Server`](super::Server) runs. The default is that of `divisor-game serve`.
#[derive(Args, Clone, Debug)]
pub struct Settings {
    /// The last board whose game length is known, up to 2147483647; each costs a byte and
    /// slows the start
    #[arg(long, env = "DIVISOR_GAME_TABLE_LIMIT", value_name = "N")]
    #[arg(default_value_t = Table::DEFAULT_LIMIT, allow_negative_numbers = true, value_parser = typed::table_limit)]
    pub(super) table_limit: u32,

    /// The memory that threads, connections and calls may use, beside the table [default: 512MiB, and
    /// more in step with --max-streams or --max-connections past 4096]
    #[arg(long, env = "DIVISOR_GAME_MAX_MEMORY", value_name = "SIZE")]
    #[arg(allow_negative_numbers = true, value_parser = |text: &str| typed::size(text, 16))]
    max_memory: Option<usize>,

    /// Threads that serve connections, with as many again for heavy work [default: one for each
    /// core, but no more than --max-memory pays for; each beyond that takes 12MiB extra]
    #[arg(long, env = "DIVISOR_GAME_THREADS", value_name = "N")]
    #[arg(allow_negative_numbers = true, value_parser = |text: &str| typed::setting(text, 1..=4096))]
    threads: Option<u32>,

    /// Open games over all connections
    #[arg(long, env = "DIVISOR_GAME_MAX_STREAMS", value_name = "N")]
    #[arg(default_value_t = DEFAULT_MAX_GAMES, allow_negative_numbers = true, value_parser = count)]
    pub(super) max_streams: usize,

    /// Open connections; the limit on open files is raised to fit
    #[arg(long, env = "DIVISOR_GAME_MAX_CONNECTIONS", value_name = "N")]
    #[arg(default_value = "4096", allow_negative_numbers = true, value_parser = count)]
    pub(crate) max_connections: usize,

    /// Open calls on one HTTP/2 connection, games included; its client queues any more
    #[arg(long, env = "DIVISOR_GAME_MAX_CALLS_PER_CONNECTION", value_name = "N")]
    #[arg(default_value = "256", allow_negative_numbers = true)]
    #[arg(value_parser = |text: &str| typed::setting(text, 1..=1_000_000))]
    pub(super) max_calls_per_connection: u32,

    /// Send clients elsewhere after about this long, so that they find new replicas; open calls
    /// finish
    #[arg(long, env = "DIVISOR_GAME_MAX_CONNECTION_AGE", value_name = "DURATION")]
    #[arg(default_value = "off", value_parser = age)]
    pub(super) max_connection_age: Duration,

    /// Ping a connection that is quiet for this long, and drop it if it neither sends nor reads
    /// for as long again
    #[arg(long, env = "DIVISOR_GAME_KEEPALIVE", value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = |text: &str| typed::duration(text, Duration::from_millis(1)..=DAY))]
    pub(super) keepalive: Duration,

    /// How long open games may go on after SIGTERM; longer cuts fewer, but slows a restart
    #[arg(
        long,
        env = "DIVISOR_GAME_SHUTDOWN_GRACE",
        value_name = "DURATION",
        default_value = "10s"
    )]
    #[arg(value_parser = |text: &str| typed::duration(text, Duration::ZERO..=DAY))]
    pub(super) shutdown_grace: Duration,

    /// Serve TLS only, with the certificate chain in this PEM file; the files reload when they
    /// change, and on SIGHUP
    #[arg(long, env = "DIVISOR_GAME_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,

    /// The private key of --tls-cert, in PEM
    #[arg(long, env = "DIVISOR_GAME_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,

    /// Admit only clients with a certificate from an authority in this PEM file, unless a
    /// revocation list in it names them
    #[arg(long, env = "DIVISOR_GAME_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_client_ca: Option<PathBuf>,

    /// Let this origin's pages call the server; repeat it, or separate with commas
    #[arg(long, env = "DIVISOR_GAME_ALLOW_ORIGIN", value_name = "ORIGIN")]
    #[arg(value_parser = typed::origins)]
    pub(super) allow_origin: Vec<Origins>,

    /// Serve Prometheus metrics at /metrics, and /healthz, on this address, in plaintext
    #[arg(long, env = "DIVISOR_GAME_METRICS_LISTEN", value_name = "ADDR")]
    #[arg(value_parser = typed::listen_address)]
    pub(super) metrics_listen: Option<SocketAddr>,

    /// Is told whether the server is busy. The allocator is the process's to tune, and not ours.
    #[arg(skip = drop as fn(bool))]
    pub(crate) on_load: fn(bool),
}

impl Settings {
    /// Sets the last board whose game length is known, from 1 to 2^31 − 1.
    #[must_use]
    pub fn with_table_limit(self, table_limit: u32) -> Self {
        Self { table_limit, ..self }
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.tls_cert.is_some()
    }

    pub(super) fn scheme(&self) -> &'static str {
        if self.has_tls() { "https" } else { "http" }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads.map_or(default_threads(self.max_memory()), |threads| threads as usize)
    }

    pub(super) fn max_memory(&self) -> usize {
        let games = self.max_streams.max(self.max_connections).max(DEFAULT_MAX_GAMES);
        self.max_memory.unwrap_or(games.saturating_mul(DEFAULT_BYTES_PER_GAME))
    }
}

impl Default for Settings {
    fn default() -> Self {
        let flags = Self::augment_args(Command::new("serve")).mut_args(|flag| flag.env(None));
        Self::from_arg_matches(&flags.get_matches_from(["serve"])).expect("no flag is required")
    }
}

fn count(text: &str) -> Result<usize, String> {
    typed::setting(text, 1..=100_000_000).map(|count| count as usize)
}

/// Zero stands for off.
fn age(text: &str) -> Result<Duration, String> {
    typed::duration(if text == "off" { "0s" } else { text }, Duration::ZERO..=30 * DAY)
}
