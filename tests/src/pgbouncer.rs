//! PgBouncer in front of a private cluster, with its defaults but for what it needs to run.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::{Port, Postgres, Process, postgres::as_nobody};

pub struct PgBouncer {
    _server: Process,
    url: String,
    _port: Port,
    _folder: TempDir,
}

impl PgBouncer {
    /// `settings` are more lines of its `[pgbouncer]` section.
    pub async fn in_front_of(postgres: &Postgres, settings: &str) -> Self {
        let (folder, port) = (TempDir::new().expect("a temporary folder"), Port::reserve());
        let (own, server) = (port.number(), postgres.port().number());
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={server}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {own}\nunix_socket_dir =\n\
             auth_file = users\n{settings}\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), config).expect("the config is written");
        let users = format!("\"loggia\" \"{}\"\n", postgres.password());
        fs::write(folder.path().join("users"), users).expect("the users are written");

        // Debian keeps it off an ordinary user's `PATH`.
        let debian = Path::new("/usr/sbin/pgbouncer");
        let mut command = Command::new(if debian.exists() { debian } else { "pgbouncer".as_ref() });
        as_nobody(command.arg("pgbouncer.ini"), &folder);
        let url = postgres.url_through(&port);
        Self { _server: Process::serve(command, &port).await, url, _port: port, _folder: folder }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }
}
