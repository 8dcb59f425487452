//! The real binary, through real sockets.

mod analysis;
mod bad_bytes;
mod commands;
mod harness;
mod limits;
#[path = "../naive/mod.rs"]
mod naive;
mod observability;
mod play_game;
mod raw;
mod shutdown;
mod solve;
mod startup;
mod tls;
mod web;
