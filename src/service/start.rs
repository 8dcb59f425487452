//! The ways to make a [`GameService`]: by itself, or as a part of our own server.

use std::fmt;
use std::sync::Arc;

use anyhow::Context;
use prometheus::IntCounter;

use super::GameService;
use crate::game::Table;
use crate::limits::{Allowance, Limits};

/// Why a [`GameService`] or a [`Server`](crate::Server) could not start.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(pub(crate) anyhow::Error);

impl GameService {
    /// Knows the length of every game up to `table_limit`, which is from 1 to 2^31 − 1. This blocks
    /// while it builds the table, at a byte for each board.
    pub fn new(table_limit: u32) -> Result<Self, StartError> {
        Self::with_progress(table_limit, |_| ()).map_err(StartError)
    }

    /// [`Self::new`], which tells `progress` now and then how many boards are done.
    pub(crate) fn with_progress(
        table_limit: u32,
        progress: impl FnMut(usize) + Send,
    ) -> anyhow::Result<Self> {
        let limits = Limits::with_defaults().context("cannot start a thread")?;
        let table = Table::build(table_limit, progress)?;
        // A service knows nothing of connections, so all of its calls count as those of one.
        Ok(Self::for_connection(table.into(), limits.allowance(), None))
    }

    pub(crate) fn for_connection(
        table: Arc<Table>,
        allowance: Arc<Allowance>,
        moves_sent: Option<IntCounter>,
    ) -> Self {
        Self { table, allowance, moves_sent }
    }
}

impl fmt::Debug for GameService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GameService").field("table_limit", &self.table.limit()).finish()
    }
}
