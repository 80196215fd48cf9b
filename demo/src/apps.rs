//! The three apps, each on a loopback port of its own, as they would run without the demo.

use std::{
    fs,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::Context;
use loggia::config::Config;
use loggia_approvals::Approvals;
use loggia_expense::Expense;
use loggia_identity::Identity;
use loggia_kit::{App, Error, Kit, Settings, data};
use serde::de::DeserializeOwned;
use tokio::{net::TcpListener, sync::Mutex};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    fixtures,
    flags::{database_file, database_url},
};

pub struct Apps {
    expense: Kit<Expense>,
    approvals: Kit<Approvals>,
    identity: Kit<Identity>,
    servers: Servers,
    resetting: Mutex<()>,
}

impl Apps {
    /// Starts each app with its database in `folder`, and points `config` at it.
    pub async fn start(folder: &Path, config: &mut Config) -> anyhow::Result<Self> {
        let servers = Servers { folder: folder.into(), ..Servers::default() };
        let ids = [Expense::ID, Approvals::ID, Identity::ID];
        if !ids.iter().any(|id| database_file(folder, id).exists()) {
            fs::write(servers.unseeded_marker(), "")?;
        }
        let apps = Self {
            expense: servers.start(include_str!("../config/data/expense.toml"), config).await?,
            approvals: servers.start(include_str!("../config/data/approvals.toml"), config).await?,
            identity: servers.start(include_str!("../config/data/identity.toml"), config).await?,
            servers,
            resetting: Mutex::default(),
        };
        if apps.servers.unseeded_marker().exists() {
            apps.reset().await?;
        }
        Ok(apps)
    }

    /// Empties every app, and loads the fixtures.
    pub async fn reset(&self) -> anyhow::Result<()> {
        let _alone = self.resetting.lock().await;
        fs::write(self.servers.unseeded_marker(), "")?;
        self.empty_outboxes().await?;
        // Approvals goes last, or the relay would refill it from the identity app's outbox.
        self.expense.wipe().await?;
        self.identity.wipe().await?;
        self.approvals.wipe().await?;
        fixtures::seed(&self.approvals).await.map_err(Error::into_anyhow)?;
        Ok(fs::remove_file(self.servers.unseeded_marker())?)
    }

    /// Both at once, or the relay would restore the payment runs of one app from the other.
    async fn empty_outboxes(&self) -> anyhow::Result<()> {
        for mut tx in [self.expense.write().await?, self.approvals.write().await?] {
            sqlx::query("DELETE FROM kit_outbox").execute(tx.db()).await?;
            tx.commit().await.map_err(Error::into_anyhow)?;
        }
        Ok(())
    }

    pub async fn stop(&self) {
        self.servers.stop.cancel();
        self.servers.running.close();
        self.servers.running.wait().await;
    }
}

#[derive(Default)]
struct Servers {
    folder: PathBuf,
    running: TaskTracker,
    stop: CancellationToken,
}

impl Servers {
    async fn start<A>(&self, data_file: &str, config: &mut Config) -> anyhow::Result<Kit<A>>
    where
        A: App + DeserializeOwned,
    {
        let app = data::parse(&format!("config/data/{}.toml", A::ID), data_file)?;
        let settings = Settings {
            database: database_url(&self.folder, A::ID),
            issuer: config.public_url.to_string(),
            // A tunnel's name may not lead back here.
            jwks_url: Some(format!("http://{}/.well-known/jwks.json", reachable(config.listen))),
            id: None,
        };
        let kit = Kit::open(app, settings).await.context(A::TITLE)?;

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let entry = config.apps.iter_mut().find(|entry| entry.id == A::ID);
        let entry = entry.with_context(|| format!("config/demo.toml has no app {}", A::ID))?;
        entry.upstreams = vec![format!("http://{}", listener.local_addr()?).parse()?];
        self.running.spawn(kit.clone().serve(listener, self.stop.clone().cancelled_owned()));
        Ok(kit)
    }

    /// While this file exists the fixtures are incomplete, so an interrupted reset starts over.
    fn unseeded_marker(&self) -> PathBuf {
        self.folder.join("unseeded")
    }
}

fn reachable(listen: SocketAddr) -> SocketAddr {
    match listen {
        SocketAddr::V4(any) if any.ip().is_unspecified() => {
            (Ipv4Addr::LOCALHOST, any.port()).into()
        }
        SocketAddr::V6(any) if any.ip().is_unspecified() => {
            (Ipv6Addr::LOCALHOST, any.port()).into()
        }
        address => address,
    }
}
