//! `serve`

use std::net::{SocketAddr, TcpListener};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::game::Table;
use crate::{server, typed};

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free port
    #[arg(long, env = "DIVISOR_GAME_LISTEN", default_value = "127.0.0.1:50051", value_parser = typed::listen_address)]
    listen: SocketAddr,
    /// The last board whose game length is known; each costs one byte
    #[arg(long, env = "DIVISOR_GAME_TABLE_LIMIT", default_value_t = Table::DEFAULT_LIMIT, value_parser = |text: &str| typed::number(text, 1..=Table::MAX_LIMIT))]
    table_limit: u32,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { listen, table_limit } = self;
        let listener =
            TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let table = Table::build(table_limit, |_| ())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        println!("listening on {}", listener.local_addr()?);
        server::serve(listener, table, async { interrupt.recv().await.unwrap_or(()) }).await
    }
}
