//! The server's log. A thread of its own writes it, so that a full stderr stalls nobody.
//!
//! `tracing-appender` would do, but that it prints a complaint at exit, and blocks on that.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::time::{Duration, SystemTime};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::output::wants_colour;
use super::variables;
use crate::server::DROPPED_LINES;
use crate::thread;
use crate::typed::quote;

const QUEUE: usize = 1024;
const FLUSH: Duration = Duration::from_millis(500);
/// Dependencies warn of what callers do wrong, which would let a caller flood the log.
const DEFAULT_FILTER: &str = "error,divisor_game=info";
/// The beginnings of the targets that log anything in this program.
const TARGETS: [&str; 7] = ["divisor_game", "h2", "hyper", "rustls", "tokio", "tonic", "tower"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// The process's last line, which no filter holds back.
    pub fn failure(self, message: &str) -> String {
        match self {
            Self::Text => format!("error: {message}\n"),
            Self::Json => {
                let timestamp = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
                let line = serde_json::json!({ "timestamp": timestamp, "level": "ERROR", "message": message });
                format!("{line}\n")
            }
        }
    }
}

enum Entry {
    Line(Vec<u8>),
    /// Its sender is dropped once all before it is written.
    Flush(mpsc::Sender<()>),
}

#[derive(Clone)]
pub struct Log(SyncSender<Entry>);

impl Log {
    pub fn start(format: Format) -> anyhow::Result<Self> {
        let (queue, entries) = mpsc::sync_channel(QUEUE);
        thread::start(move || {
            for entry in entries {
                match entry {
                    Entry::Line(line) => drop(io::stderr().write_all(&line)),
                    Entry::Flush(written) => drop(written),
                }
            }
        })?;

        let asked = variables::read("RUST_LOG").unwrap_or(DEFAULT_FILTER.to_owned());
        let levels = filter(&asked).or_else(|| filter(DEFAULT_FILTER));
        let log = tracing_subscriber::registry().with(levels);
        let writer = Self(queue.clone());
        let lines = tracing_subscriber::fmt::layer().with_writer(move || writer.clone());
        match format {
            Format::Text => {
                log.with(lines.with_ansi(wants_colour(&io::stderr())).with_target(false)).init()
            }
            Format::Json => log.with(lines.json().flatten_event(true)).init(),
        }
        if filter(&asked).is_none() {
            let hint = "write a level (error, warn, info, debug, trace, off) or divisor_game=LEVEL";
            tracing::warn!("ignoring RUST_LOG={}; {hint}", quote(&asked));
        }
        Ok(Self(queue))
    }

    /// Waits a moment for the queued lines to be written.
    pub fn finish(self) {
        let (written, waiting) = mpsc::channel();
        // Only a full queue needs a thread to wait for it, and threads may be what the process lacks.
        if let Err(TrySendError::Full(flush)) = self.0.try_send(Entry::Flush(written)) {
            let _ = thread::start(move || drop(self.0.send(flush)));
        }
        let _ = waiting.recv_timeout(FLUSH);
    }
}

/// Each write is one whole line.
impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.try_send(Entry::Line(line.into())).is_err() {
            DROPPED_LINES.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `None` if it cannot mean what it says: a word that is no level would be taken for a target,
/// and all else silenced. Levels for other programs' targets may stand beside ours.
fn filter(text: &str) -> Option<Targets> {
    let directives: Vec<_> = text.split(',').map(str::trim).filter(|one| !one.is_empty()).collect();
    let applies = |one: &&str| {
        one.parse::<LevelFilter>().is_ok() || TARGETS.iter().any(|target| one.starts_with(target))
    };
    let is_sound = |one: &&str| {
        !one.contains(['-', '[', ' ']) && !one.ends_with('=') && (applies(one) || one.contains('='))
    };
    let is_meant = directives.iter().all(is_sound) && directives.iter().any(applies);
    directives.join(",").parse().ok().filter(|_| is_meant)
}
