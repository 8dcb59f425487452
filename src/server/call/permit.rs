//! What a request keeps until the last byte of its response is written.
//!
//! hyper drops a body as soon as its bytes are queued, and keeps those for as long as the client
//! does not read. So each chunk of bytes shares in the permit.

use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Connection;
use crate::service::Error;
use crate::service::limits::Reservation;

pub struct Permit {
    memory: Mutex<Reservation>,
    _open_call: Option<TaskTrackerToken>,
    chunk_written: Notify,
}

impl Permit {
    pub fn new(connection: &Connection, delays_drain: bool) -> Arc<Self> {
        Arc::new(Self {
            memory: Mutex::new(connection.account.empty_reservation()),
            _open_call: delays_drain.then(|| connection.open_calls.token()),
            chunk_written: Notify::new(),
        })
    }

    pub fn grow_to(&self, bytes: usize) -> Result<(), Error> {
        self.memory.lock().expect("growing does not panic").grow_to(bytes)
    }

    /// Completes once for each chunk that hyper is done with.
    pub async fn chunk_written(&self) {
        self.chunk_written.notified().await;
    }
}

/// A piece of a response body.
pub struct Chunk {
    pub bytes: Bytes,
    pub permit: Option<Arc<Permit>>,
}

impl Buf for Chunk {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Some(permit) = &self.permit {
            permit.chunk_written.notify_one();
        }
    }
}
