//! The signals that ask the process to end.

use std::io;

use futures_util::{Stream, StreamExt, stream};

/// The number of SIGINT, which is what Ctrl-C sends.
pub const INTERRUPT: i32 = 2;

/// The number of each signal that arrives. From now on, they no longer end the process.
#[cfg(unix)]
pub fn listen() -> io::Result<impl Stream<Item = i32>> {
    use tokio::signal::unix::{SignalKind, signal};

    let arrivals = |kind: SignalKind| {
        let mut signal = signal(kind)?;
        let arrivals = stream::poll_fn(move |cx| signal.poll_recv(cx));
        io::Result::Ok(arrivals.map(move |()| kind.as_raw_value()))
    };
    Ok(stream::select(arrivals(SignalKind::interrupt())?, arrivals(SignalKind::terminate())?))
}

#[cfg(windows)]
pub fn listen() -> io::Result<impl Stream<Item = i32>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |cx| interrupt.poll_recv(cx)).map(|()| INTERRUPT))
}

/// The kernel spares process 1, which is what a container makes of a command, every signal that it
/// does not handle. This has them end it all the same, but for one that the command `handles`.
pub fn obey_as_process_1(handles: Option<i32>) -> io::Result<()> {
    if std::process::id() == 1 {
        tokio::spawn(listen()?.for_each(move |signal| async move {
            if handles != Some(signal) {
                // As a shell reports a process that a signal has ended.
                std::process::exit(128 + signal);
            }
        }));
    }
    Ok(())
}
