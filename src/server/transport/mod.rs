//! Bytes: from the listening socket to HTTP requests.
//!
//! A connection's bytes pass its `socket`, TLS and the `meter` on their way to hyper, and its
//! `session` hands hyper's requests on. `serve` runs all that, until the client closes, `liveness`
//! finds it dead, or `closing` sends it away.

mod authorities;
mod closing;
mod http;
mod issuer;
mod listener;
mod liveness;
mod meter;
pub mod metrics_port;
mod revocation;
mod serve;
mod session;
mod socket;
mod tls;
mod upload;
mod verifier;
mod workers;

pub use self::listener::{Listener, bind};
pub use self::serve::Transport;
pub use self::tls::Tls;
pub use self::workers::Workers;
