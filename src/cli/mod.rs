//! The command line: one file for each command.

mod backend;
mod chart;
mod health;
mod log;
mod moves;
mod names;
mod output;
mod play;
mod progress;
mod remote;
mod replay;
mod resume;
mod review;
mod serve;
mod signals;
mod solve;
mod stdin;
mod variables;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::serve::Serve;

/// An error that is the user's to fix: exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUsage(String);

/// A failure that is already in the log: exit code 1.
#[derive(Debug, thiserror::Error)]
#[error("see the log")]
pub struct Reported;

/// Solves and replays the Divisor Game.
///
/// A board shows n. Alice and Bob in turn take a divisor 0 < x < n off it, and whoever
/// cannot move loses. Numbers may be written 1000000, 1_000_000, 1e6 or 2^63-1.
#[derive(Parser)]
#[command(
    name = "divisor-game",
    version,
    propagate_version = true,
    max_term_width = 100,
    after_help = "\
Examples:
  divisor-game serve --listen 0.0.0.0:50051
  divisor-game solve 1..20
  divisor-game moves 24
  divisor-game replay 1e6 --bob random
  divisor-game play 100
  divisor-game health"
)]
pub enum Command {
    /// Run the gRPC server (the default)
    #[command(
        after_help = "Example:\n  divisor-game serve --listen 0.0.0.0:50051 --table-limit 1e8"
    )]
    Serve(Serve),
    /// Say who wins from each board, and how
    #[command(after_help = "\
Examples:
  divisor-game solve 12 1e6 2^40
  divisor-game solve 1..20 --json
  divisor-game solve 1000 --method parity --explain
  divisor-game solve - < numbers.txt")]
    Solve(solve::Solve),
    /// List every move from each board, best first as far as lengths are known
    #[command(after_help = "Examples:\n  divisor-game moves 24\n  divisor-game moves 1..12 --csv")]
    Moves(moves::Moves),
    /// Show a game step by step, with its blunders and slips
    #[command(after_help = "\
Examples:
  divisor-game replay 1e6 --bob random --pace 200ms
  divisor-game replay 24 --opening 2,1 --server 127.0.0.1:50051")]
    Replay(replay::Replay),
    /// Play against the solver
    #[command(after_help = "Example:\n  divisor-game play 99 --as bob --random-percent 25")]
    Play(play::Play),
    /// Exit with 0 if a server is serving, for container probes
    ///
    /// Without --server it calls the address in DIVISOR_GAME_LISTEN, or else 127.0.0.1:50051.
    #[command(after_help = "Example:\n  divisor-game health --server 127.0.0.1:50051")]
    Health(health::Health),
}

impl Command {
    /// Reads the process's arguments, or exits with the reason why not.
    pub fn from_args() -> Self {
        let mut args: Vec<_> = std::env::args_os().collect();
        if Self::implies_serve(&args[1..]) {
            args.insert(1, "serve".into());
        }
        if args[1] != "serve" {
            return Self::parse_from(args);
        }

        let flags = Serve::flags();
        let added = flags.get_arguments().filter_map(|flag| variables::as_argument(flag, &args));
        let all: Vec<_> = args.iter().cloned().chain(added).collect();
        let parsed = Self::command()
            .mut_subcommand("serve", |serve| serve.mut_args(|flag| flag.env(None)))
            .try_get_matches_from(&all)
            .and_then(|matches| Self::from_arg_matches(&matches));
        match parsed {
            Ok(command) => command,
            Err(error) if error.use_stderr() => {
                refuse(&variables::blame(error, &flags, &args), &all)
            }
            // This prints the help, which lists the variables only if clap knows of them.
            Err(_) => Self::parse_from(args),
        }
    }

    /// Whether `args` are only flags for the default command. clap has no default commands.
    fn implies_serve(args: &[OsString]) -> bool {
        let Some(first) = args.first() else { return true };
        let names_command = args.iter().any(|arg| Self::command().find_subcommand(arg).is_some());
        let is_general = first == "--help" || first == "--version";
        first.to_string_lossy().starts_with("--") && !is_general && !names_command
    }

    /// Runs the command to its end.
    pub fn run(self) -> anyhow::Result<()> {
        // Another thread drives the runtime, so that a connection answers pings while this one
        // blocks on stdout. tokio's own workers would panic if they could not be started.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        crate::thread::start(move || runtime.block_on(std::future::pending()))?;
        handle.block_on(async {
            match self {
                Self::Serve(_) => {}
                Self::Play(_) => signals::obey_as_process_1(Some(signals::INTERRUPT))?,
                _ => signals::obey_as_process_1(None)?,
            }
            match self {
                Self::Serve(command) => command.run().await,
                Self::Solve(command) => command.run().await,
                Self::Moves(command) => command.run().await,
                Self::Replay(command) => command.run().await,
                Self::Play(command) => command.run().await,
                Self::Health(command) => command.run().await,
            }
        })
    }
}

/// Exits with the reason why `serve` cannot take `args`, in the log's format.
fn refuse(error: &clap::Error, args: &[OsString]) -> ! {
    // clap stops at the first bad argument, so it cannot say which format was asked for.
    let line = args.join("=".as_ref()).to_string_lossy().to_lowercase();
    if !line.contains("--log-format=json") {
        error.exit();
    }
    eprint!("{}", log::Format::Json.failure(error.to_string().trim_end()));
    std::process::exit(error.exit_code())
}
