//! A line on standard error while a long command runs. It is drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts entries until it is dropped.
pub fn entries(doing: &'static str) -> ProgressBar {
    start(doing, "{spinner} {msg}: entry {human_pos} after {elapsed}")
}

/// Counts bytes until it is dropped.
pub fn bytes(doing: &'static str) -> ProgressBar {
    start(doing, "{spinner} {msg}: {bytes} in {elapsed}")
}

/// Counts rows towards `total` until it is dropped.
pub fn rows(doing: &'static str, total: u64) -> ProgressBar {
    let line = start(doing, "{spinner} {msg}: row {human_pos} of {human_len}, {eta} left");
    line.set_length(total);
    line
}

fn start(doing: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let line = ProgressBar::new_spinner().with_style(style).with_message(doing);
    line.enable_steady_tick(Duration::from_millis(100));
    line.with_finish(ProgressFinish::AndClear)
}
