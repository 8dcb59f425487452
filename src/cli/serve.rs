//! `serve`: what belongs to the process around the server, which is its log and its signals.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::pin::pin;

use anyhow::{Context, bail};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::oneshot;
use tracing_subscriber::filter::{EnvFilter, LevelFilter};

use super::output::wants_colour;
use crate::{Server, Settings, typed};

pub const LISTEN_VARIABLE: &str = "DIVISOR_GAME_LISTEN";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:50051";

// There is no `--port`, because Kubernetes sets `DIVISOR_GAME_PORT=tcp://…` in every pod
// beside a Service of this name.
#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free port
    #[arg(long, env = LISTEN_VARIABLE, value_name = "ADDR", default_value = DEFAULT_LISTEN)]
    #[arg(value_parser = typed::listen_address)]
    listen: SocketAddr,
    #[command(flatten)]
    settings: Settings,
    /// The format of the log on stderr; RUST_LOG sets its level
    #[arg(long, env = "DIVISOR_GAME_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { listen, settings, log_format } = self;
        start_log(log_format);
        warn_of_unknown_variables();
        // Before the build: as process 1 of a container, a signal with no handler is ignored.
        let mut signals = pin!(signals()?);

        let listener =
            TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let server = tokio::select! {
            built = tokio::task::spawn_blocking(|| Server::new(listener, settings)) => built??,
            _ = signals.next() => {
                tracing::info!("stopped before the table was built");
                return Ok(());
            }
        };
        // A closed stdout is no reason not to serve.
        let _ = writeln!(io::stdout(), "listening on {address}");

        let (stop, stopped) = oneshot::channel::<()>();
        let two_signals = async {
            signals.next().await;
            drop(stop);
            signals.next().await;
        };
        tokio::select! {
            served = server.run(async { stopped.await.unwrap_or(()) }) => Ok(served?),
            () = two_signals => bail!("a second signal cut the shutdown short"),
        }
    }
}

fn start_log(format: LogFormat) {
    // Dependencies warn of what callers do wrong, which would let a caller flood the log.
    let filter = match std::env::var("RUST_LOG") {
        Ok(levels) if !levels.is_empty() => EnvFilter::builder()
            .with_default_directive(LevelFilter::INFO.into())
            .parse_lossy(levels),
        _ => EnvFilter::new("error,divisor_game=info"),
    };
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    // Its report of a failed write would go to stderr too, and panic.
    let log = log.log_internal_errors(false);
    match format {
        LogFormat::Text => log.with_ansi(wants_colour(&io::stderr())).with_target(false).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

/// A mistyped name would leave its setting off without a word, mutual TLS for one.
fn warn_of_unknown_variables() {
    let flags = <Serve as clap::Args>::augment_args(clap::Command::new("serve"));
    for (variable, _) in std::env::vars_os() {
        let name = variable.to_str().and_then(|name| name.strip_prefix("DIVISOR_GAME_"));
        // Kubernetes sets these two kinds in every pod beside a Service of this name.
        if name.is_some_and(|name| !name.starts_with("PORT") && !name.starts_with("SERVICE_"))
            && flags.get_arguments().all(|flag| flag.get_env() != Some(&variable))
        {
            tracing::warn!(?variable, "ignoring a variable that names no flag");
        }
    }
}

#[cfg(unix)]
fn signals() -> io::Result<impl Stream<Item = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let [mut interrupt, mut terminate] =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    Ok(stream::select(
        stream::poll_fn(move |cx| interrupt.poll_recv(cx)),
        stream::poll_fn(move |cx| terminate.poll_recv(cx)),
    ))
}

#[cfg(windows)]
fn signals() -> io::Result<impl Stream<Item = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |cx| interrupt.poll_recv(cx)))
}
