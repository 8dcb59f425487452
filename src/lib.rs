//! A gRPC service that solves and replays the Divisor Game.

#[doc(hidden)]
pub mod cli;
mod game;
pub mod proto;
mod server;
mod service;
mod typed;
