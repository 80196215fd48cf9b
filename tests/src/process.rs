//! Child processes that keep a log and never outlive their test.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::net::TcpStream;

use crate::{Port, eventually};

pub struct Process {
    command: Command,
    child: Child,
    /// Leads the child's process group, and kills it if the tests die without dropping anything.
    watchdog: Child,
    log: NamedTempFile,
}

/// A process that has run to its end.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    /// Standard output and standard error, interleaved.
    pub output: String,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let watchdog = Command::new("sh")
            .args(["-c", "read -r line; kill -9 0"])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("sh starts");
        let log = tempfile::Builder::new().append(true).tempfile().expect("a log file");
        let sink = || log.as_file().try_clone().expect("a handle on the log");
        command.process_group(pid(&watchdog).as_raw());
        command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).env("NO_COLOR", "1");
        Self { child: launch(&mut command), command, watchdog, log }
    }

    /// Starts a server, and waits until it listens.
    pub async fn serve(command: Command, port: &Port) -> Self {
        let mut process = Self::spawn(command);
        process.wait_for_port(port).await;
        process
    }

    /// Runs a command that ends by itself.
    pub async fn run(command: Command) -> Finished {
        let mut process = Self::spawn(command);
        Finished { status: process.wait_for_exit().await, output: process.log() }
    }

    /// All that it has printed, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("the log is readable")).into_owned()
    }

    /// The first whole line of the log that contains `text`.
    pub async fn wait_for_line(&mut self, text: &str) -> String {
        eventually(&format!("{} to print {text:?}", self.name()), async || {
            let ended = self.exit_status();
            let log = self.log();
            match log.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n'))
            {
                Some(line) => Ok(line.trim_end().to_owned()),
                None if ended.is_some() => panic!("{} ended without {text:?}", self.name()),
                None => Err("it has not".into()),
            }
        })
        .await
    }

    pub async fn wait_for_port(&mut self, port: &Port) {
        eventually(&format!("{} to listen on {port}", self.name()), async || {
            if let Some(status) = self.exit_status() {
                panic!("{} ended with {status} before it listened", self.name());
            }
            TcpStream::connect(port.address()).await.map(drop).map_err(|cause| cause.to_string())
        })
        .await;
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        let what = format!("{} to end", self.name());
        eventually(&what, async || self.exit_status().ok_or("it still runs".into())).await
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(pid(&self.child), signal).expect("the process is there to signal");
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().expect("the process can be killed");
        self.child.wait().expect("the process ends");
    }

    /// Sends SIGTERM, and waits for the process to drain.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait_for_exit().await
    }

    /// Runs the same command again, after killing the process if it still runs.
    pub fn respawn(&mut self) {
        self.kill();
        self.child = launch(&mut self.command);
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the process can be waited for")
    }

    fn name(&self) -> String {
        self.command.get_program().display().to_string()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = killpg(pid(&self.watchdog), Signal::SIGKILL);
        let _ = self.child.wait();
        let _ = self.watchdog.wait();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(20)..].join("\n");
            eprintln!("--- the end of the log of {}\n{tail}", self.name());
        }
    }
}

fn launch(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|cause| panic!("{command:?} does not start: {cause}"))
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}
