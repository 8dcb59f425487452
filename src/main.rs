//! Parses the arguments, runs the command, and turns an error into an exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use divisor_game::cli::{BadUsage, Command, Reported};

/// Unlike glibc's allocator, it can be told without `unsafe` to give freed memory back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The heap is meant to be in small pages, which can be given back one by one, and the table
    // in huge ones. mimalloc's `no_thp` gives the first, but by forbidding huge pages to the whole
    // process. This lifts that ban; mimalloc still never asks for them.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(false);

    let Err(error) = Command::from_args().run() else {
        return ExitCode::SUCCESS;
    };
    // The reader has seen enough, as with `| head`.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() {
        let _ = writeln!(io::stderr(), "error: {error:#}");
    }
    ExitCode::from(if error.is::<BadUsage>() { 2 } else { 1 })
}
