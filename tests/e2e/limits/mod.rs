//! Input past each limit, against a gateway whose memory is capped.

mod clients;
mod http2;
mod lists;
mod memory;

use std::process::Command;

use loggia_tests::{Process, Stack};

/// Threads' stacks count against the cap, so their number must not depend on the machine.
const MEMORY_CAP: &str = "ulimit -d 393216; export TOKIO_WORKER_THREADS=2";

/// Restarts the gateway from a shell that has run `setup`.
pub async fn restart_after(stack: &mut Stack, setup: &str) {
    let serve = stack.loggia(&["serve"]);
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{setup}; exec \"$0\" \"$@\"")]);
    shell.arg(serve.get_program()).args(serve.get_args()).current_dir(stack.directory());
    stack.process("gateway").kill();
    *stack.process("gateway") = Process::spawn(shell);
    stack.process("gateway").wait_for_line("taking connections").await;
}

async fn capped(config: &str) -> Stack {
    let mut stack = Stack::gateway(config).await;
    restart_after(&mut stack, MEMORY_CAP).await;
    stack
}
