//! What a request keeps until the last byte of its response is written.
//!
//! hyper drops a body as soon as its bytes are queued, and keeps those for as long as the client
//! does not read. So each chunk of bytes shares in the permit.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::{Buf, Bytes};
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Connection;
use crate::server::rpc::{Class, Rpc};
use crate::service::Error;
use crate::service::limits::Reservation;
use crate::service::limits::estimates::RESPONSE_OVERHEAD_BYTES;

/// A stream pauses while this much of it is unwritten. Most games are shorter, and never do.
const MAX_UNWRITTEN_BYTES: usize = 4 << 10;

pub struct Permit {
    usage: Mutex<Usage>,
    chunk_written: Notify,
    _open_call: Option<TaskTrackerToken>,
}

struct Usage {
    memory: Reservation,
    unwritten: usize,
}

impl Permit {
    pub fn new(connection: &Connection, rpc: Option<&Rpc>) -> Arc<Self> {
        let account = match rpc {
            Some(rpc) if rpc.is_reflection() => &connection.reflection_account,
            _ => &connection.account,
        };
        let usage = Usage { memory: account.empty_reservation(), unwritten: 0 };
        let delays_drain = rpc.is_none_or(|rpc| rpc.class != Class::Background);
        Arc::new(Self {
            usage: Mutex::new(usage),
            chunk_written: Notify::new(),
            _open_call: delays_drain.then(|| connection.open_calls.token()),
        })
    }

    pub fn grow_to(&self, bytes: usize) -> Result<(), Error> {
        self.usage().memory.grow_to(bytes)
    }

    pub fn add_unwritten(&self, bytes: usize) -> Result<(), Error> {
        let Usage { memory, unwritten } = &mut *self.usage();
        *unwritten += bytes;
        memory.grow_to(RESPONSE_OVERHEAD_BYTES + *unwritten)
    }

    pub async fn has_room(&self) {
        while self.usage().unwritten >= MAX_UNWRITTEN_BYTES {
            self.chunk_written.notified().await;
        }
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().expect("nothing panics under this lock")
    }
}

/// A piece of a response body. hyper drops it once it is written.
pub struct Chunk {
    bytes: Bytes,
    length: usize,
    permit: Option<Arc<Permit>>,
}

impl Chunk {
    pub fn new(bytes: Bytes, permit: Option<Arc<Permit>>) -> Self {
        Self { length: bytes.len(), bytes, permit }
    }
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
        let Some(permit) = &self.permit else { return };
        let mut usage = permit.usage();
        // The bytes of a status or of a page were never added.
        usage.unwritten = usage.unwritten.saturating_sub(self.length);
        permit.chunk_written.notify_one();
    }
}
