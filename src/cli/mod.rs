//! The command line.

use std::net::{SocketAddr, TcpListener};

use anyhow::Context;
use clap::Parser;

use crate::game::{Table, TableError};
use crate::{server, typed};

/// Solves and replays the Divisor Game, over gRPC.
#[derive(Parser)]
#[command(version)]
pub enum Command {
    /// Run the gRPC server (the default)
    Serve {
        /// The address to listen on; port 0 picks a free port
        #[arg(long, env = "DIVISOR_GAME_LISTEN", default_value = "127.0.0.1:50051", value_parser = typed::listen_address)]
        listen: SocketAddr,
        /// The last board whose game length is known; each costs one byte
        #[arg(long, env = "DIVISOR_GAME_TABLE_LIMIT", default_value_t = Table::DEFAULT_LIMIT, value_parser = |text: &str| typed::number(text, Table::MAX_LIMIT))]
        table_limit: u32,
    },
}

impl Command {
    /// Runs the command to its end.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Serve { listen, table_limit } = self;
        let listener =
            TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let table: Result<_, TableError> = Table::build(table_limit, |_| ());
        let table = table?;
        let mut interrupt =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        println!("listening on {}", listener.local_addr()?);
        server::serve(listener, table, async { interrupt.recv().await.unwrap_or(()) }).await
    }
}
