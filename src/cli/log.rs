//! The log. A thread of its own writes it, so a standard error that nobody reads stops no call.

use std::io::{self, Write};
use std::sync::Once;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Past this many bytes that wait to be written, lines are dropped.
const MAX_BACKLOG: usize = 1024 * 1024;
/// While the log keeps up, a line is out before the work goes on, and so survives a crash.
const WAIT_FOR_A_LINE: Duration = Duration::from_millis(50);
const WAIT_AT_EXIT: Duration = Duration::from_secs(1);

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog {
    text: Vec::new(),
    dropped: 0,
    is_written: true,
    is_slow: false,
});
static HAS_LINES: Condvar = Condvar::new();
static IS_WRITTEN: Condvar = Condvar::new();

struct Backlog {
    text: Vec<u8>,
    dropped: usize,
    is_written: bool,
    /// A wait for the writer has timed out, so nobody waits again until it has caught up.
    is_slow: bool,
}

/// Takes a whole line with each write.
struct Lines;

pub(super) fn start(is_verbose: bool) {
    let level = match is_verbose {
        true => LevelFilter::DEBUG,
        false => LevelFilter::INFO,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| Lines)
        .with_target(false)
        .log_internal_errors(false);
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let _already_set = tracing_subscriber::registry()
        .with(own)
        .with(lines)
        .try_init();
}

pub(super) fn finish() {
    IS_WRITTEN.wait_while_for(&mut BACKLOG.lock(), |it| !it.is_written, WAIT_AT_EXIT);
}

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        static WRITER: Once = Once::new();
        WRITER.call_once(|| drop(std::thread::Builder::new().spawn(keep_writing)));
        let mut backlog = BACKLOG.lock();
        match backlog.text.len() < MAX_BACKLOG {
            true => backlog.text.extend_from_slice(line),
            false => backlog.dropped += 1,
        }
        backlog.is_written = false;
        HAS_LINES.notify_one();
        if !backlog.is_slow {
            IS_WRITTEN.wait_for(&mut backlog, WAIT_FOR_A_LINE);
            backlog.is_slow = !backlog.is_written;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn keep_writing() {
    let mut backlog = BACKLOG.lock();
    loop {
        while backlog.text.is_empty() {
            (backlog.is_written, backlog.is_slow) = (true, false);
            IS_WRITTEN.notify_all();
            HAS_LINES.wait(&mut backlog);
        }
        let mut text = std::mem::take(&mut backlog.text);
        if let dropped @ 1.. = std::mem::take(&mut backlog.dropped) {
            let warning =
                format!("{dropped} lines of the log were dropped: nothing was reading it\n");
            text.extend_from_slice(warning.as_bytes());
        }
        let _nowhere_to_report =
            MutexGuard::unlocked(&mut backlog, || io::stderr().write_all(&text));
    }
}
