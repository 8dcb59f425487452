//! `serve`: what belongs to the process around the server, which is its log, limits and signals.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, bail};
use futures_util::StreamExt;
use mimalloc::sys::mi_option_purge_delay;
use tokio::sync::{Notify, oneshot};

use super::log::{self, Log};
use super::{Reported, signals, variables};
use crate::server::bind;
use crate::{Server, Settings, thread, typed};

pub const LISTEN_VARIABLE: &str = "DIVISOR_GAME_LISTEN";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:50051";

// There is no `--port`, because Kubernetes sets `DIVISOR_GAME_PORT=tcp://…` in every pod
// beside a Service of this name.
#[derive(clap::Args)]
pub struct Serve {
    #[arg(help = "The address to listen on; [::] is every address, and port 0 picks a free port")]
    #[arg(long, env = LISTEN_VARIABLE, value_name = "ADDR", default_value = DEFAULT_LISTEN)]
    #[arg(value_parser = typed::listen_address)]
    listen: SocketAddr,
    #[command(flatten)]
    settings: Settings,
    /// The format of the log on stderr; RUST_LOG sets its level
    #[arg(long, env = "DIVISOR_GAME_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(ignore_case = true)]
    log_format: log::Format,
}

impl Serve {
    pub fn flags() -> clap::Command {
        let mut flags = <Self as clap::Args>::augment_args(clap::Command::new("serve"));
        // clap can print a flag only once its command is built.
        flags.build();
        flags
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let mut log = Log::start(self.log_format)?;
        variables::warn_of_unknown(&Self::flags());
        let served = Self::serve(self.listen, self.settings).await;
        if let Err(error) = &served {
            log.write_all(self.log_format.failure(&format!("{error:#}")).as_bytes())?;
        }
        log.finish();
        Ok(served.map_err(|_| Reported)?)
    }

    async fn serve(listen: SocketAddr, mut settings: Settings) -> anyhow::Result<()> {
        settings.on_load = tune_allocator;
        let reload = Arc::new(Notify::new());
        #[cfg(unix)]
        {
            make_room_for(&settings);
            // Without TLS the signal keeps its meaning, so that closing a terminal ends the server.
            if settings.has_tls() {
                notify_on_hangup(Arc::clone(&reload))?;
            }
        }
        // Before the build: as process 1 of a container, a signal with no handler is ignored.
        let mut signals = pin!(signals::listen()?);

        let listener = bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let server = tokio::select! {
            built = thread::run(|| Server::new(listener, settings)) => built??,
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
            served = server.run_reloading(async { stopped.await.unwrap_or(()) }, reload) => Ok(served?),
            () = two_signals => bail!("a second signal cut the shutdown short"),
        }
    }
}

/// The allocator keeps freed pages for a second, which saves a tenth of a call's time but would let
/// resident memory outrun the budget. So while the server is busy, it keeps none.
fn tune_allocator(is_busy: bool) {
    let delay_millis = if is_busy { 0 } else { 1000 };
    if mimalloc::option_get(mi_option_purge_delay) != delay_millis {
        mimalloc::option_set(mi_option_purge_delay, delay_millis);
    }
}

/// Raises the soft limit on open files, which is often 1,024.
#[cfg(unix)]
fn make_room_for(settings: &Settings) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let needed = (settings.max_connections + 64 + 4 * settings.threads()) as u64;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let Some(current) = current.filter(|&current| current < needed) else { return };
    let allowed = maximum.unwrap_or(needed).min(needed);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), maximum });
    let limit = if raised.is_ok() { allowed } else { current };
    if limit < needed {
        tracing::warn!(limit, needed, "raise the limit on open files, or lower --max-connections");
    }
}

#[cfg(unix)]
fn notify_on_hangup(reload: Arc<Notify>) -> io::Result<()> {
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            reload.notify_one();
        }
    });
    Ok(())
}
