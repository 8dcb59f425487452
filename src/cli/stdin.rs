//! Lines from standard input, for async code.

use std::io::{self, Read};
use std::mem;

use tokio::sync::mpsc;

use crate::service::MAX_ITEMS;

const LONGEST_LINE: usize = 4096;

pub struct Line {
    pub number: u64,
    /// Trimmed. An overlong line is cut and ends in `…`, so that it never reads as a number.
    pub text: String,
}

/// Reads on a thread of its own, at most one batch ahead.
pub fn lines() -> anyhow::Result<mpsc::Receiver<io::Result<Line>>> {
    let (sender, receiver) = mpsc::channel(MAX_ITEMS);
    crate::thread::start(move || {
        // Once nobody listens, the process is about to end.
        let send = |line| drop(sender.blocking_send(line));
        if let Err(error) = split(|line| send(Ok(line))) {
            send(Err(error));
        }
    })?;
    Ok(receiver)
}

fn split(mut emit: impl FnMut(Line)) -> io::Result<()> {
    // Fed by hand: a decoding reader holds back a first line that is shorter than a byte order mark.
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    let (mut number, mut line, mut cut) = (1, String::new(), false);
    let mut emit = |number, line: String| emit(Line { number, text: line.trim().to_owned() });
    let mut bytes = [0; 8192];
    loop {
        let read = io::stdin().read(&mut bytes)?;
        let mut text = String::with_capacity(4 * bytes.len());
        let _ = decoder.decode_to_string(&bytes[..read], &mut text, read == 0);
        for c in text.chars() {
            match c {
                '\n' if cut => (number, cut) = (number + 1, false),
                '\n' => {
                    emit(number, mem::take(&mut line));
                    number += 1;
                }
                _ if cut => {}
                _ if line.len() < LONGEST_LINE => line.push(c),
                _ => {
                    emit(number, mem::take(&mut line) + "…");
                    cut = true;
                }
            }
        }
        if read == 0 {
            if !line.is_empty() {
                emit(number, line);
            }
            return Ok(());
        }
    }
}
