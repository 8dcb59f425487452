//! Bytes: from the listening socket to HTTP requests.
//!
//! A connection's bytes pass its `socket`, TLS and the `meter` on their way to hyper. The
//! `session` hands hyper's requests on, and `connection` runs it all from handshake to close.

mod clients;
mod connection;
mod drain;
mod listener;
mod meter;
pub mod metrics_port;
mod session;
mod socket;
mod tls;
mod upload;
mod workers;

pub use self::connection::Transport;
pub use self::listener::{Listener, bind};
pub use self::tls::Tls;
pub use self::workers::Workers;
