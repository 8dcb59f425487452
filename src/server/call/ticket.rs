//! What a request holds until the last byte of its answer is written.
//!
//! hyper drops a body as soon as its bytes are queued, and keeps them for as long as the
//! client does not read. So the bytes themselves own the ticket.

use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::server::shutdown::Shutdown;
use crate::service::Caller;
use crate::service::limits::memory::Hold;

/// With fewer bytes than this still unwritten, a stream may produce more.
pub const ROOM: usize = 4 << 10;
/// What a queued chunk costs beside its bytes.
const CHUNK: usize = 512;

/// What the requests on one connection have in common.
pub struct Peer {
    pub address: SocketAddr,
    pub caller: Arc<Caller>,
    pub shutdown: Shutdown,
}

pub struct Ticket {
    pub peer: Arc<Peer>,
    pub memory: Hold,
    open: OnceLock<TaskTrackerToken>,
    unwritten: AtomicUsize,
    written: Notify,
}

impl Ticket {
    pub fn issue(peer: &Arc<Peer>) -> Arc<Self> {
        Arc::new(Self {
            memory: peer.caller.share.memory.empty_hold(),
            peer: Arc::clone(peer),
            open: OnceLock::new(),
            unwritten: AtomicUsize::new(0),
            written: Notify::new(),
        })
    }

    pub fn delay_shutdown(&self) {
        self.open.get_or_init(|| self.peer.shutdown.delay());
    }

    /// Ties the ticket to a chunk of the answer.
    pub fn attach(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        self.unwritten.fetch_add(CHUNK + bytes.len(), Relaxed);
        Bytes::from_owner(Queued(bytes, Arc::clone(self)))
    }

    pub async fn room(&self) {
        while self.unwritten.load(Relaxed) >= ROOM {
            self.written.notified().await;
        }
    }
}

struct Queued(Bytes, Arc<Ticket>);

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.1.unwritten.fetch_sub(CHUNK + self.0.len(), Relaxed);
        self.1.written.notify_one();
    }
}
