//! Bytes: from the listening socket to HTTP requests.

mod connection;
mod drain;
mod listener;
pub mod metrics_port;
mod socket;
mod tls;
mod workers;

pub use self::connection::Transport;
pub use self::listener::Listener;
pub use self::tls::Tls;
pub use self::workers::Workers;
