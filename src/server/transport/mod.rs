//! Bytes: from the listening socket to HTTP requests.

mod connection;
mod listener;
mod socket;
mod tls;
mod workers;

pub use self::connection::Transport;
pub use self::listener::Listener;
pub use self::tls::Tls;
pub use self::workers::Workers;
