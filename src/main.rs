//! The `divisor-game` program.

use clap::Parser;
use divisor_game::cli::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut args: Vec<_> = std::env::args_os().collect();
    if args.len() == 1 {
        args.push("serve".into());
    }
    Command::parse_from(args).run().await
}
