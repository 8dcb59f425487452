//! The real binary, through real sockets.

#![cfg_attr(not(unix), allow(dead_code, unused_imports, reason = "the tests of signals use them"))]

mod analysis;
mod bad_bytes;
mod closing;
mod commands;
mod fairness;
mod forms;
mod harness;
mod json;
mod limits;
mod memory;
#[path = "../naive/mod.rs"]
mod naive;
mod observability;
mod on_tonic;
mod play_game;
mod protocol;
mod raw;
mod reflection;
mod revocation;
mod settings;
#[cfg(unix)]
mod shutdown;
mod slow_clients;
mod solve;
mod startup;
mod tls;
mod web;
