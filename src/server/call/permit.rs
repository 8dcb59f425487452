//! What a request keeps until the last byte of its response is written.
//!
//! hyper drops a body as soon as its bytes are queued, and keeps those for as long as the client
//! does not read. So each chunk of bytes shares in the permit.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::{Buf, Bytes};
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Connection;
use crate::limits::estimates::{CALL_BYTES, RESPONSE_OVERHEAD_BYTES, SMALL_CALL_BYTES};
use crate::limits::{Purpose, Refusal, Reservation};
use crate::server::rpc::{Class, Rpc};

/// A stream pauses while this much of it is unwritten. Most games are shorter, and never do.
const MAX_UNWRITTEN_BYTES: usize = 4 << 10;

pub struct Permit {
    usage: Mutex<Usage>,
    chunk_written: Notify,
    _open_call: TaskTrackerToken,
}

struct Usage {
    memory: Reservation,
    unwritten: usize,
}

impl Permit {
    /// For a call of `rpc`, or for a request that is no call.
    pub fn new(connection: &Connection, rpc: Option<&Rpc>) -> Result<Arc<Self>, Refusal> {
        let Connection { allowance, small_calls_account, .. } = connection;
        let memory = match rpc {
            Some(rpc) if rpc.is_reflection() => small_calls_account.reserve(CALL_BYTES),
            Some(rpc) if rpc.class != Class::Inline => allowance.account.reserve(CALL_BYTES),
            _ => small_calls_account.reserve(SMALL_CALL_BYTES),
        }?;
        Self::with(connection, memory, rpc.is_some_and(|rpc| rpc.class == Class::Background))
    }

    /// For the answer to a request that got no permit of its own. Without even this one, the
    /// answer must have no body, since a client can leave one unread.
    pub fn for_refusal(connection: &Connection) -> Option<Arc<Self>> {
        let account = connection.allowance.account.budget.account(Purpose::Refusal);
        Self::with(connection, account.reserve(RESPONSE_OVERHEAD_BYTES).ok()?, false).ok()
    }

    fn with(
        connection: &Connection,
        memory: Reservation,
        is_background: bool,
    ) -> Result<Arc<Self>, Refusal> {
        Ok(Arc::new(Self {
            _open_call: connection.open_call(is_background)?,
            usage: Mutex::new(Usage { memory, unwritten: 0 }),
            chunk_written: Notify::new(),
        }))
    }

    pub fn grow_to(&self, bytes: usize) -> Result<(), Refusal> {
        self.usage().memory.grow_to(bytes)
    }

    pub fn add_unwritten(&self, bytes: usize) -> Result<(), Refusal> {
        let Usage { memory, unwritten } = &mut *self.usage();
        *unwritten += bytes;
        memory.grow_to(RESPONSE_OVERHEAD_BYTES + *unwritten)
    }

    /// Completes when so little is unwritten that a stream may go on.
    pub async fn wait_for_reader(&self) {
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
