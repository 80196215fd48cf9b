//! Gateways on one PostgreSQL, which they reach through a link that can add to each round trip.
//! They share both cores with each other, the database and the load.

use std::{fs, time::Duration};

use futures_util::{StreamExt, stream};
use loggia_database::{Database, testing::new_schema};
use loggia_tests::{Client, Port, Postgres, Process, SlowLink, binary, http_builder};
use reqwest::header::{HOST, HeaderMap};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    calls,
    gateway::{self, app},
    peers::Peer,
    provider::{self, Provider},
};

pub const DELAY: Duration = Duration::from_millis(2);

/// What the gateways of a benchmark have in common.
pub struct Site {
    pub postgres: Postgres,
    pub link: SlowLink,
    pub provider: Provider,
    app: Peer,
}

pub struct Fleet {
    pub gateways: Vec<(Process, Port)>,
    /// Reached directly.
    pub store: Database,
    _folder: TempDir,
}

impl Site {
    /// The app has the tools `write`, and `pay`, which needs approval.
    pub async fn start() -> Self {
        let postgres = Postgres::start_with(&["fsync=on", "shared_buffers=512MB"]).await;
        let mut pay = calls::tool("pay", false);
        pay["annotations"]["consequentialHint"] = json!(true);
        let app = Peer::upstream(&json!([calls::tool("write", false), pay])).await;
        let link = SlowLink::to(postgres.port());
        link.set_delay(DELAY);
        Self { postgres, link, provider: Provider::start(), app }
    }

    /// `count` gateways on a new store, which they reach at `port`.
    pub async fn fleet(&self, count: usize, port: &Port) -> Fleet {
        let (folder, direct) = (TempDir::new().unwrap(), new_schema(&self.postgres.url()).await);
        let store = direct.replace(&self.postgres.url(), &self.postgres.url_through(port));
        let app = app("app", &self.app.port, "server");
        let rest = format!("approval.method = 'click'\n{}{app}", self.provider.config());
        let mut gateways = Vec::new();
        for number in 0..count {
            let (port, file) = (Port::reserve(), folder.path().join(format!("{number}.toml")));
            let host = gateway::HOST;
            let own =
                format!("public_url = 'http://{host}'\nlisten = '{port}'\nstore = '{store}'\n");
            fs::write(&file, own + &rest).unwrap();
            let mut serve = binary("loggia");
            serve.args(["serve", "--config"]).arg(file).env("RUST_LOG", "warn");
            gateways.push((Process::serve(serve, &port).await, port));
        }
        let fleet =
            Fleet { gateways, store: Database::open(&direct).await.unwrap(), _folder: folder };
        fleet.sign_in(1).await;
        fleet
    }
}

impl Fleet {
    /// A browser that a load balancer sends to this gateway.
    pub fn anonymous(&self, gateway: usize) -> Client {
        let host = HeaderMap::from_iter([(HOST, gateway::HOST.parse().unwrap())]);
        let http = http_builder().default_headers(host).build().unwrap();
        Client { http, origin: self.gateways[gateway].1.url(), cookie: None }
    }

    /// That many people, each at the first gateway.
    pub async fn sign_in(&self, people: usize) -> Vec<Client> {
        let browser = self.anonymous(0);
        let one = async |number| provider::sign_in(&browser, &format!("person-{number}")).await;
        stream::iter(0..people).map(one).buffered(24).collect().await
    }

    pub async fn restart_first(&mut self) {
        let (process, port) = &mut self.gateways[0];
        process.terminate().await;
        process.respawn();
        process.wait_for_port(port).await;
    }

    pub async fn number(&self, query: &'static str) -> i64 {
        sqlx::query_scalar(query).fetch_one(self.store.readers()).await.unwrap()
    }
}
