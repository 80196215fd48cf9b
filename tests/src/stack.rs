//! The gateway and its apps, running for one test.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use loggia_database::{
    Database,
    testing::{new_database, new_schema},
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use toml::{Table, Value};

use crate::{
    Client, Finished, Port, Postgres, Process, Profile, Tab, WAIT_TIMEOUT, binary, eventually,
    skip_postgres_pass, workspace,
};

pub const APPS: [&str; 3] = ["expense", "approvals", "identity"];

/// Its servers are named `gateway` (which the demo binary is, too) and by their app ids.
pub struct Stack {
    /// The gateway's origin, such as `http://loggia.localhost:40123`.
    pub url: String,
    processes: BTreeMap<&'static str, Process>,
    ports: BTreeMap<&'static str, Port>,
    databases: BTreeMap<&'static str, String>,
    directory: TempDir,
}

impl Stack {
    /// The demo binary, with its fixtures.
    pub async fn demo(flags: &[&str]) -> Self {
        skip_postgres_pass();
        let mut stack = Self::reserve(&[]);
        let mut demo = binary("loggia-demo");
        demo.arg("--port").arg(stack.port("gateway").number().to_string());
        demo.arg("--data").arg(stack.directory()).args(flags);
        stack.processes.insert("gateway", Process::spawn(demo));
        stack.wait_for_start("gateway").await;
        stack
    }

    /// The gateway and the three apps as four processes, with empty databases.
    /// See [`Self::write_config`] for `extra_config`.
    pub async fn processes(extra_config: &str) -> Self {
        Self::with_apps(&APPS, extra_config).await
    }

    /// The gateway with the demo's personas and only the apps in `extra_config`.
    pub async fn gateway(extra_config: &str) -> Self {
        Self::with_apps(&[], extra_config).await
    }

    /// The gateway and some of the three apps.
    pub async fn with_apps(apps: &[&'static str], extra_config: &str) -> Self {
        Self::start(apps, extra_config, async |file| new_database(file).await).await
    }

    /// [`Self::with_apps`], with every database on `postgres`.
    pub async fn on(postgres: &Postgres, apps: &[&'static str], extra_config: &str) -> Self {
        Self::with_databases(apps, extra_config, async |_| new_schema(&postgres.url()).await).await
    }

    /// [`Self::with_apps`], on the URL that `new_database` gives for each server's `{name}.db`.
    pub async fn with_databases(
        apps: &[&'static str],
        extra_config: &str,
        new_database: impl AsyncFn(&Path) -> String,
    ) -> Self {
        skip_postgres_pass();
        Self::start(apps, extra_config, new_database).await
    }

    async fn start(
        apps: &[&'static str],
        extra_config: &str,
        new_database: impl AsyncFn(&Path) -> String,
    ) -> Self {
        let mut stack = Self::reserve(apps);
        for name in stack.ports.keys() {
            let file = stack.directory.path().join(format!("{name}.db"));
            stack.databases.insert(name, new_database(&file).await);
        }
        for app in apps {
            let command = stack.app_command(app, app, stack.port(app));
            stack.processes.insert(app, Process::spawn(command));
        }
        for app in apps {
            stack.wait_for_start(app).await;
        }
        stack.write_config(extra_config);
        stack.processes.insert("gateway", Process::spawn(stack.loggia(&["serve"])));
        stack.wait_for_start("gateway").await;
        stack
    }

    /// Starts the server `name`: one more replica of `app`, on its database.
    pub async fn add_replica(&mut self, app: &str, name: &'static str) {
        self.ports.insert(name, Port::reserve());
        self.processes.insert(name, Process::spawn(self.app_command(app, app, self.port(name))));
        self.wait_for_start(name).await;
    }

    /// Starts the server `name`: one more gateway, with the config as it is now and this `store`.
    pub async fn add_gateway(&mut self, name: &'static str, store: &str) {
        self.ports.insert(name, Port::reserve());
        let mut config = parse(&fs::read_to_string(self.config_file()).expect("the config"));
        merge(&mut config, parse(&format!("listen = '{}'\nstore = {store:?}", self.port(name))));
        let file = self.directory().join(format!("{name}.toml"));
        fs::write(&file, config.to_string()).expect("the config is written");
        let mut command = binary("loggia");
        command.args(["serve", "--config"]).arg(file);
        self.processes.insert(name, Process::spawn(command));
        self.wait_for_start(name).await;
    }

    /// Writes config/demo.toml without its rules, and merges this stack's addresses and `extra` into
    /// it: tables merge key by key, `[[arrays]]` of tables grow, and any other value is replaced.
    pub fn write_config(&self, extra: &str) {
        let demo = fs::read_to_string(workspace().join("config/demo.toml")).expect("demo.toml");
        let mut config = parse(&demo);
        let absent = |app: &str| !self.ports.contains_key(app);
        if let Some(Value::Table(apps)) = config.get_mut("apps") {
            apps.retain(|id, _| !absent(id));
        }
        config.remove("rules");
        if APPS.into_iter().any(absent) {
            config.remove("flows");
        }
        let (url, listen, store) = (&self.url, self.port("gateway"), self.database("gateway"));
        let mut own = format!("public_url = {url:?}\nlisten = \"{listen}\"\nstore = {store:?}\n");
        for app in APPS.into_iter().filter(|app| !absent(app)) {
            own += &format!("apps.{app}.upstream = {:?}\n", self.port(app).url());
        }
        merge(&mut config, parse(&own));
        merge(&mut config, parse(extra));
        // Renamed into place, so that a running gateway never reads half of it.
        let draft = self.directory().join("loggia.draft");
        fs::write(&draft, config.to_string()).expect("the config is written");
        fs::rename(draft, self.config_file()).expect("the config is in place");
    }

    /// The files of a server's SQLite database: the main one, and its write-ahead log.
    pub fn sqlite_files(&self, name: &str) -> [PathBuf; 2] {
        skip_postgres_pass();
        ["db", "db-wal"].map(|extension| self.directory().join(format!("{name}.{extension}")))
    }

    /// Holds the config, and each server's database as `{name}.db`.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn config_file(&self) -> PathBuf {
        self.directory().join("loggia.toml")
    }

    /// The URL of a server's database.
    pub fn database(&self, name: &str) -> String {
        let file = || format!("sqlite:{}/{name}.db", self.directory().display());
        self.databases.get(name).cloned().unwrap_or_else(file)
    }

    /// `loggia ARGUMENTS --config FILE`, with this stack's config.
    pub fn loggia(&self, arguments: &[&str]) -> Command {
        let mut command = binary("loggia");
        command.args(arguments).arg("--config").arg(self.config_file());
        command.current_dir(self.directory());
        command
    }

    /// Runs [`Self::loggia`] to its end.
    pub async fn run(&self, arguments: &[&str]) -> Finished {
        Process::run(self.loggia(arguments)).await
    }

    /// The output of a command that must succeed.
    pub async fn run_ok(&self, arguments: &[&str]) -> String {
        let Finished { status, output } = self.run(arguments).await;
        assert!(status.success(), "loggia {arguments:?} failed: {output}");
        output
    }

    /// The gateway's database.
    pub async fn store(&self) -> Database {
        Database::open(&self.database("gateway")).await.expect("the store opens")
    }

    /// Runs statements on the gateway's database, in one transaction.
    pub async fn change_store(&self, sql: &str) {
        let store = self.store().await;
        let mut transaction = store.write().await.expect("the write lock");
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut *transaction).await.expect(sql);
        transaction.commit().await.expect("the change commits");
    }

    /// For a test that reads the `audit` table, which on PostgreSQL is a moment behind.
    pub async fn chain_audit_log(&self) {
        let store = self.store().await;
        let waiting = sqlx::query("SELECT 1 FROM audit_pending LIMIT 1");
        if waiting.fetch_optional(store.readers()).await.is_ok_and(|row| row.is_some()) {
            self.run(&["audit", "verify"]).await;
        }
    }

    pub fn port(&self, name: &str) -> &Port {
        self.ports.get(name).unwrap_or_else(|| panic!("this stack has no {name}"))
    }

    pub fn process(&mut self, name: &str) -> &mut Process {
        self.processes.get_mut(name).unwrap_or_else(|| panic!("this stack has no {name}"))
    }

    /// Starts a server again, on its port and its data. One that still runs is killed first.
    pub async fn restart(&mut self, name: &str) {
        self.process(name).respawn();
        self.wait_for_start(name).await;
    }

    /// The origin of an app's own host.
    pub fn app_url(&self, id: &str) -> String {
        self.url.replacen("://", &format!("://{id}."), 1)
    }

    pub fn anonymous(&self) -> Client {
        Client::new(&self.url)
    }

    /// A script's new session, once every app has given its tools or failed to.
    pub async fn client(&self, persona: &str) -> Client {
        let client = self.anonymous().sign_in(persona).await;
        eventually("every app's list", async || {
            let apps = client.surface().await["apps"].take();
            let late = apps.as_array().into_iter().flatten().any(|app| app["status"] == "loading");
            if late { Err(apps.to_string()) } else { Ok(()) }
        })
        .await;
        client
    }

    pub async fn clients<const N: usize>(&self, personas: [&str; N]) -> [Client; N] {
        let clients = futures_util::future::join_all(personas.map(|it| self.client(it))).await;
        clients.try_into().unwrap_or_else(|_| unreachable!("one for each persona"))
    }

    /// Signs a browser profile in, and opens `path` in a new tab.
    pub async fn open_as(&self, profile: &Profile, persona: &str, path: &str) -> Tab {
        let cookie = self.client(persona).await.cookie.expect("a session cookie");
        profile.set_cookie(&self.url, &cookie).await;
        profile.open(&format!("{}{path}", self.url)).await
    }

    fn reserve(apps: &[&'static str]) -> Self {
        let names = apps.iter().copied().chain(["gateway"]);
        let ports: BTreeMap<_, _> = names.map(|name| (name, Port::reserve())).collect();
        Self {
            url: format!("http://loggia.localhost:{}", ports["gateway"].number()),
            processes: BTreeMap::new(),
            ports,
            databases: BTreeMap::new(),
            directory: TempDir::new().expect("a temporary folder"),
        }
    }

    /// Serves one of the three apps as `id`, on the database of that name.
    pub fn app_command(&self, app: &str, id: &str, port: &Port) -> Command {
        let mut command = binary(&format!("loggia-{app}"));
        command.args(["--listen", &port.to_string(), "--issuer", &self.url, "--id", id]);
        command.args(["--database", &self.database(id)]);
        command.arg("--data").arg(workspace().join(format!("config/data/{app}.toml")));
        command
    }

    async fn wait_for_start(&mut self, name: &str) {
        let process = self.processes.get_mut(name).expect("a started process");
        process.wait_for_port(&self.ports[name]).await;
        // A server may listen before it has opened its database. Any reply, TLS's alert included,
        // shows that it has.
        let mut socket = TcpStream::connect(self.ports[name].address()).await.expect("a socket");
        let request = b"GET /.well-known/jwks.json HTTP/1.1\r\nHost: localhost\r\n\r\n";
        socket.write_all(request).await.expect("the request is sent");
        let reply = timeout(WAIT_TIMEOUT, socket.read(&mut [0; 4096])).await;
        assert!(matches!(reply, Ok(Ok(_))), "{name} listens and does not answer: {reply:?}");
    }
}

fn parse(config: &str) -> Table {
    config.parse().unwrap_or_else(|cause| panic!("the test's config is not TOML: {cause}"))
}

fn merge(base: &mut Table, extra: Table) {
    for (key, value) in extra {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(extra)) => merge(base, extra),
            (Some(Value::Array(base)), Value::Array(extra))
                if extra.iter().any(Value::is_table) =>
            {
                base.extend(extra);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
