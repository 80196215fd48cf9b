//! The log. A thread of its own writes it, so that no request waits for standard error's reader.

use std::{
    io::{self, IsTerminal, Write},
    mem, thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use tracing_subscriber::EnvFilter;
pub use tracing_subscriber::filter::LevelFilter;

/// Past this much unwritten text, new lines are dropped and counted.
const MAX_QUEUED_BYTES: usize = 4 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static QUEUE: Mutex<Queue> = Mutex::new(Queue { text: Vec::new(), dropped: 0, is_busy: false });
static QUEUED: Condvar = Condvar::new();
static DRAINED: Condvar = Condvar::new();

struct Queue {
    text: Vec<u8>,
    dropped: u64,
    /// Whether any line has yet to reach standard error.
    is_busy: bool,
}

/// Flushes the log when it is dropped.
#[must_use]
pub struct Log(());

impl Log {
    /// Logs at `level`, unless `RUST_LOG` sets another.
    pub fn start(json: bool, level: LevelFilter) -> Self {
        let filter = EnvFilter::builder().with_default_directive(level.into()).from_env_lossy();
        // The pool has a line for each connection that it replaces, and the cause is logged once.
        let filter = filter.add_directive("sqlx_core::pool=error".parse().expect("a directive"));
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| Enqueue);
        match json {
            true => logger.json().flatten_event(true).init(),
            false => logger.with_ansi(io::stderr().is_terminal()).init(),
        }
        thread::spawn(write_out);
        Self(())
    }

    /// Waits a moment for what was logged to be written.
    pub fn flush(&self) {
        DRAINED.wait_while_for(&mut QUEUE.lock(), |queue| queue.is_busy, FLUSH_TIMEOUT);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Is given one whole line for each write.
struct Enqueue;

impl Write for Enqueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = QUEUE.lock();
        if queue.text.len() < MAX_QUEUED_BYTES {
            queue.text.extend_from_slice(line);
        } else {
            queue.dropped += 1;
        }
        queue.is_busy = true;
        QUEUED.notify_one();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_out() {
    loop {
        let mut queue = QUEUE.lock();
        while queue.text.is_empty() {
            queue.is_busy = false;
            DRAINED.notify_all();
            QUEUED.wait(&mut queue);
        }
        let (text, dropped) = (mem::take(&mut queue.text), mem::take(&mut queue.dropped));
        drop(queue);
        if dropped > 0 {
            tracing::error!(dropped, "log lines were dropped while standard error was not read");
        }
        // A log that cannot be written, as on a full disk, has nowhere to say so.
        _ = io::stderr().write_all(&text);
    }
}
