//! Measures the table and the server beside their baselines. `docs/performance.md` has the method.
//!
//! `cargo bench` runs `table`, `factoring`, `lookahead`, `calls`, `edge`, `fairness`, `heavy`,
//! `overload` and `memory`. Name one after `--` to run it alone. `verify` compares a table of 10^9
//! with the plain DP, and runs only when named.

mod bare_tonic;
mod calls;
#[allow(
    dead_code,
    unused_imports,
    reason = "the game is private to the crate; only its table and strategies are used"
)]
#[path = "../../src/game"]
mod game {
    mod board;
    pub mod divisors;
    mod lookahead;
    mod ranking;
    mod rho;
    mod sieve;
    mod strategy;
    mod table;

    pub use board::{Board, Player};
    pub use lookahead::Effort;
    pub use ranking::best_take_with;
    pub use strategy::Strategy;
    pub use table::Table;
}
mod edge;
mod efforts;
mod factoring;
mod fairness;
mod h2load;
mod hard_boards;
mod heavy;
mod lookahead;
mod memory;
#[path = "../../tests/naive/mod.rs"]
mod naive;
mod overload;
mod plain;
mod process;
#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/e2e/raw.rs"]
mod raw;
mod report;
mod table;

mod proto {
    #![allow(missing_docs, dead_code, reason = "generated")]
    // The bare server gets tonic's own codec.
    pub use tonic_prost::ProstCodec as Codec;
    tonic::include_proto!("divisorgame.v1");
}

use report::Report;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let names: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let mut report = Report::default();
    match names.first().map(String::as_str) {
        None => {
            table::compare(&mut report)?;
            factoring::measure(&mut report);
            lookahead::measure(&mut report)?;
            lookahead::compare(&mut report).await?;
            efforts::compare(&mut report)?;
            efforts::compare_tenfold()?;
            calls::compare(&mut report).await?;
            edge::compare(&mut report).await?;
            fairness::measure().await?;
            fairness::measure_mix().await?;
            heavy::measure(&mut report).await?;
            overload::measure(&mut report).await?;
            memory::measure(&mut report).await?;
        }
        Some("table") => table::compare(&mut report)?,
        Some("factoring") => factoring::measure(&mut report),
        Some("lookahead") => {
            lookahead::measure(&mut report)?;
            lookahead::compare(&mut report).await?;
            efforts::compare(&mut report)?;
            efforts::compare_tenfold()?;
        }
        Some("calls") => calls::compare(&mut report).await?,
        Some("edge") => edge::compare(&mut report).await?,
        Some("fairness") => {
            fairness::measure().await?;
            fairness::measure_mix().await?;
        }
        Some("heavy") => heavy::measure(&mut report).await?,
        Some("overload") => overload::measure(&mut report).await?,
        Some("memory") => memory::measure(&mut report).await?,
        Some("verify") => table::verify()?,
        Some("bare-tonic") => bare_tonic::serve().await?,
        Some(other) => {
            anyhow::bail!(
                "{other:?} is not table, factoring, lookahead, calls, edge, fairness, heavy, overload, \
                 memory or verify"
            )
        }
    }
    report.print();
    Ok(())
}
