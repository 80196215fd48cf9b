//! Input past each limit, against a gateway whose memory is capped.

mod clients;
mod http2;
mod lists;
mod memory;

use std::process::Command;

use loggia_tests::{Estate, Process};

/// Threads' stacks count against the cap, so their number must not depend on the machine.
const MEMORY_CAP: &str = "ulimit -d 393216; export TOKIO_WORKER_THREADS=2";

/// Restarts the gateway from a shell that has run `setup`.
pub async fn restart_after(estate: &mut Estate, setup: &str) {
    let serve = estate.loggia(&["serve"]);
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{setup}; exec \"$0\" \"$@\"")]);
    shell.arg(serve.get_program()).args(serve.get_args()).current_dir(estate.directory());
    estate.process("gateway").kill();
    *estate.process("gateway") = Process::spawn(shell);
    estate.process("gateway").wait_for_line("taking connections").await;
}

async fn capped(config: &str) -> Estate {
    let mut estate = Estate::gateway(config).await;
    restart_after(&mut estate, MEMORY_CAP).await;
    estate
}
