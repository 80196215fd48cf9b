//! A private PostgreSQL cluster, on loopback and in a temporary folder.

use std::{
    env, fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::Signal,
    unistd::{User, geteuid},
};
use tempfile::TempDir;

use crate::{Port, Process, WAIT_TIMEOUT, eventually};

const SETTINGS: [&str; 7] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=400",
    "shared_buffers=32MB",
    "dynamic_shared_memory_type=mmap",
    "fsync=off",
    "log_line_prefix=%e ",
];

pub struct Postgres {
    server: Process,
    port: Port,
    password: String,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Each of `settings` is `name=value`.
    pub async fn start_with(settings: &[&str]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let (port, password) = (Port::reserve(), loggia_protocol::random_id());
        fs::write(folder.path().join("password"), &password).expect("the password is written");

        let mut initdb = program("initdb", &folder);
        initdb.args(["--username=loggia", "--auth=password", "--pwfile=password"]);
        initdb.args(["--encoding=UTF8", "--no-locale", "--no-sync"]);
        let made = Process::run(initdb).await;
        assert!(made.status.success(), "{}", made.output);

        let mut server = program("postgres", &folder);
        server.args(["-p", &port.number().to_string()]);
        server.args(SETTINGS.iter().chain(settings).flat_map(|setting| ["-c", setting]));
        let postgres = Self { server: Process::spawn(server), port, password, folder };
        postgres.wait_until_ready().await;
        postgres
    }

    pub fn url(&self) -> String {
        self.url_through(&self.port)
    }

    /// For a proxy that listens on `port`.
    pub fn url_through(&self, port: &Port) -> String {
        format!("postgres://loggia:{}@{port}/postgres?sslmode=disable", self.password)
    }

    pub(crate) fn password(&self) -> &str {
        &self.password
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    /// Ends every connection, and keeps the data.
    pub async fn stop(&mut self) {
        self.server.signal(Signal::SIGINT);
        self.server.wait_for_exit().await;
    }

    pub async fn start_again(&mut self) {
        self.server.respawn();
        self.wait_until_ready().await;
    }

    /// Fails if a query so far had bad syntax or types, even one whose error nobody passed on.
    #[track_caller]
    pub fn assert_every_query_was_understood(&self) {
        let log = self.server.log();
        // A missing table, 42P01, is how a probe finds an empty database.
        let is_fault = |line: &&str| {
            ["42", "22", "0A"].iter().any(|class| line.starts_with(class))
                && !line.starts_with("42P01")
                && (line.contains(" ERROR: ") || line.contains(" STATEMENT: "))
        };
        let faults: Vec<_> = log.lines().filter(is_fault).collect();
        assert!(faults.is_empty(), "PostgreSQL refused queries:\n{}", faults.join("\n"));
    }

    async fn wait_until_ready(&self) {
        eventually("PostgreSQL to start", async || {
            let opened = loggia_database::Database::open(&self.url()).await;
            opened.map(drop).map_err(|cause| cause.to_string())
        })
        .await;
    }
}

/// Its children leave the process group, and only an orderly end frees its shared memory.
impl Drop for Postgres {
    fn drop(&mut self) {
        let (lock, began) = (self.folder.path().join("data/postmaster.pid"), Instant::now());
        if lock.exists() {
            self.server.signal(Signal::SIGQUIT);
        }
        while lock.exists() && began.elapsed() < WAIT_TIMEOUT {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

fn program(name: &str, folder: &TempDir) -> Command {
    let mut command = Command::new(programs().join(name));
    as_nobody(command.args(["-D", "data"]), folder);
    command
}

/// Runs `command` in `folder`, and not as root, which these servers refuse.
pub fn as_nobody(command: &mut Command, folder: &TempDir) {
    command.current_dir(folder);
    if geteuid().is_root() {
        let nobody = User::from_name("nobody").ok().flatten().expect("the user nobody");
        let (uid, gid) = (nobody.uid.as_raw(), nobody.gid.as_raw());
        chown(folder, Some(uid), Some(gid)).expect("the folder changes hands");
        command.uid(uid).gid(gid);
    }
}

/// Debian keeps them off `PATH`.
fn programs() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut places = env::split_paths(&path).chain(versions.map(|it| it.path().join("bin")));
    let found = places.find(|place| place.join("initdb").is_file());
    found.expect("PostgreSQL is missing: use tests/run, or put its initdb on PATH")
}
