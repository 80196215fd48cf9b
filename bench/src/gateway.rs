//! The gateway under test, with default settings and every check on.

use std::{fs, process::Command};

use loggia_database::Database;
use loggia_protocol::{Digest, random_id};
use loggia_tests::{Client, Port, Process, binary};
use reqwest::{Response, header};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    load::Load,
    measure::{SERVER_CORE, pinned},
};

pub const HOST: &str = "loggia.localhost";

pub struct Gateway {
    pub process: Process,
    pub port: Port,
    pub client: Client,
    pub folder: TempDir,
}

pub fn app(id: &str, upstream: &Port, tools: &str) -> String {
    format!("[apps.{id}]\nupstream = '{}'\nroles = ['staff']\ntools = '{tools}'\n", upstream.url())
}

pub fn cookies_set_by(response: &Response) -> String {
    let set = response.headers().get_all(header::SET_COOKIE).iter();
    let pairs: Vec<_> = set.filter_map(|it| it.to_str().ok()?.split(';').next()).collect();
    pairs.join("; ")
}

impl Gateway {
    pub async fn start(config: &str) -> Self {
        Self::start_with(config, loggia_tests::http(), |_| {}).await
    }

    pub async fn start_with(
        config: &str,
        http: reqwest::Client,
        adjust: impl FnOnce(&mut Command),
    ) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let scheme = if config.contains("[tls]") { "https" } else { "http" };
        let origin = format!("{scheme}://{HOST}:{}", port.number());
        let file = folder.path().join("loggia.toml");
        let persona = "signin.demo.personas.chen = { name = 'Chen Xiao', roles = ['staff'] }";
        let text = format!("public_url = '{origin}'\nlisten = '{port}'\n{persona}\n{config}");
        fs::write(&file, text).unwrap();
        let mut serve = binary("loggia");
        adjust(serve.args(["serve", "--config"]).arg(file));
        let process = Process::serve(pinned(SERVER_CORE, &serve), &port).await;
        let client = Client { http, origin, cookie: None }.sign_in("chen").await;
        Self { process, port, client, folder }
    }

    /// A signed-in request to the page's host.
    pub fn load(&self, path: &str) -> Load {
        Load::get(&self.port, HOST, path, self.client.cookie.as_ref().unwrap())
    }

    /// A signed-in request from an app's frame, with the cookies that a browser would have there.
    pub async fn frame_load(&self, id: &str, path: &str) -> Load {
        let get = async |url: &str, cookie: &str| {
            let request = self.client.http.get(url).header("sec-fetch-dest", "document");
            let response = request.header(header::COOKIE, cookie).send().await.unwrap();
            let next = response.headers()[header::LOCATION].to_str().unwrap().to_owned();
            (next, cookies_set_by(&response))
        };
        let (at_page, mark) =
            get(&self.client.origin.replace("://", &format!("://{id}.")), "").await;
        let (with_ticket, _) = get(&at_page, self.client.cookie.as_ref().unwrap()).await;
        let (_, own) = get(&with_ticket, &mark).await;
        Load::get(&self.port, &format!("{id}.{HOST}"), path, &format!("{mark}; {own}"))
    }

    /// Cookies of `count` people's sessions, written to the store as a sign-in would write them.
    pub async fn add_sessions(&self, count: usize) -> Vec<String> {
        let url = format!("sqlite:{}/loggia.db", self.folder.path().display());
        let store = Database::open(&url).await.unwrap();
        let mut cookies = Vec::new();
        // In batches, so that the gateway's own writes are not starved.
        for batch in Vec::from_iter(0..count).chunks(2000) {
            let mut transaction = store.write().await.unwrap();
            for number in batch {
                let (id, cookie, sub) = (random_id(), random_id(), format!("person-{number}"));
                let person = json!({ "sub": sub, "name": sub, "email": "", "roles": ["staff"] });
                let session = sqlx::query(
                    "INSERT INTO sessions (id, sub, person, signed_in_ms, expires_ms)
                     SELECT $1, $2, $3, now_ms, now_ms + 3600000 FROM clock",
                );
                let session = session.bind(&id).bind(sub).bind(person.to_string());
                session.execute(&mut *transaction).await.unwrap();
                let row = sqlx::query("INSERT INTO cookies (digest, session) VALUES ($1, $2)");
                let row = row.bind(Digest::of_bytes(&cookie).to_string()).bind(&id);
                row.execute(&mut *transaction).await.unwrap();
                cookies.push(format!("__Host-loggia={cookie}"));
            }
            transaction.commit().await.unwrap();
        }
        cookies
    }
}
