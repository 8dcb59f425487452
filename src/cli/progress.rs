//! Progress on a terminal, for work that takes long and prints nothing there meanwhile.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Most work is over by then, and should leave no trace.
const QUIET: Duration = Duration::from_millis(500);

/// A table may be built in the middle of a long `solve`, and then two bars share the terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line on stderr, above any bar.
pub fn print_note(line: &str) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{line}"));
}

/// It draws on stderr if that is a terminal, and clears its line when it is dropped.
pub struct Progress {
    bar: ProgressBar,
    start: Instant,
}

impl Progress {
    /// Without a `total`, it only counts.
    pub fn new(task: &str, total: Option<u64>) -> Self {
        let (bar, figures) = match total {
            Some(total) => (ProgressBar::new(total), "{wide_bar} {percent}%, {eta} left"),
            None => (ProgressBar::no_length(), "{human_pos} boards"),
        };
        let style = ProgressStyle::with_template(&format!("{task} {figures}"));
        let bar = BARS.add(bar.with_style(style.expect("the template is ours")));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), start: Instant::now() }
    }

    pub fn set(&self, done: u64) {
        if self.start.elapsed() > QUIET {
            self.bar.set_position(done);
        }
    }
}
