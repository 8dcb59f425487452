//! The real binary, through real sockets.

mod analysis;
mod commands;
mod harness;
#[path = "../naive/mod.rs"]
mod naive;
mod play_game;
mod solve;
mod startup;
