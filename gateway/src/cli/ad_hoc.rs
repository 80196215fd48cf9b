//! Apps that are named on the command line, and a config for them that no file holds.

use std::{net::SocketAddr, str::FromStr};

use anyhow::{Context, anyhow, ensure};
use serde_json::{Map, json};
use url::Url;

use super::doctor;
use crate::config::{Config, PublicUrl, ToolSource};

pub const DEFAULT_PORT: u16 = 8080;

/// `URL` or `ID=URL`.
#[derive(Clone)]
pub struct Address {
    pub id: Option<String>,
    pub url: Url,
}

pub struct AdHocApp {
    pub id: String,
    pub url: Url,
    pub tools: ToolSource,
    /// The gateway that the app says it trusts.
    pub issuer: Option<PublicUrl>,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = text.split_once('=').filter(|(id, _)| !id.contains([':', '/']));
        let (id, text) = named.map_or((None, text), |(id, url)| (Some(id.into()), url));
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{text}")).map_err(|cause| cause.to_string())?;
        let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
        match is_origin && matches!(url.scheme(), "http" | "https") {
            true => Ok(Self { id, url }),
            false => Err("give the app's origin, like http://127.0.0.1:3000, with no path".into()),
        }
    }
}

impl Address {
    /// Asks the app what it expects. Its id is the one given, or its own, or made from its URL.
    pub async fn discover(self) -> anyhow::Result<AdHocApp> {
        let Self { id, url } = self;
        let expects = doctor::expectations(&url).await;
        let expects = expects.with_context(|| format!("is an app running at {url}?"))?;
        Ok(AdHocApp {
            id: id.or(expects.aud).unwrap_or_else(|| id_from(&url)),
            issuer: expects.iss.and_then(|issuer| issuer.parse().ok()),
            tools: ToolSource::Server,
            url,
        })
    }
}

/// `wiki` for `https://wiki.example.com`, and `app-3000` for `http://localhost:3000`.
fn id_from(url: &Url) -> String {
    let label = url.domain().and_then(|name| name.split_once('.')).map(|(label, _)| label);
    let label = label.filter(|label| label.starts_with(|c: char| c.is_ascii_lowercase()));
    let port = url.port_or_known_default().unwrap_or_default();
    label.map_or(format!("app-{port}"), |label| label.replace('_', "-"))
}

pub fn loopback_url(port: u16) -> PublicUrl {
    format!("http://loggia.localhost:{port}").parse().expect("the name is a loopback one")
}

/// Every app admits `roles`, and the one persona has them all.
pub fn config(
    ad_hoc_apps: &[AdHocApp],
    roles: &[String],
    public_url: &PublicUrl,
    listen: SocketAddr,
    store: &str,
) -> anyhow::Result<Config> {
    let mut apps = Map::new();
    for AdHocApp { id, url, tools, .. } in ad_hoc_apps {
        let app = json!({ "upstream": url, "roles": roles, "tools": tools.name() });
        let is_new = apps.insert(id.clone(), app).is_none();
        ensure!(is_new, "two apps would have the id `{id}`; name one, like other={url}");
    }
    let you = json!({ "name": "You", "email": "you@example.com", "roles": roles });
    let text = toml::to_string(&json!({
        "public_url": public_url.origin(),
        "listen": listen,
        "store": store,
        "approval": { "method": "click" },
        "audit": { "roles": roles },
        "operators": { "roles": roles },
        "signin": { "demo": { "personas": { "you": you } } },
        "mcp": {},
        "apps": apps,
    }))?;
    Config::parse("", &text).map_err(|mistakes| {
        let first = &mistakes.0[0];
        match first.place.key.strip_prefix("apps.").filter(|id| !id.contains('.')) {
            Some(id) => anyhow!("`{id}`: {}; {}, and give it as ID=URL", first.problem, first.fix),
            None if first.place.key.ends_with(".roles") => anyhow!("--roles: {}", first.problem),
            None => anyhow!("{}: {}; {}", first.place.key, first.problem, first.fix),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_an_origin_and_gives_an_id() {
        for (text, id) in [
            ("localhost:3000", "app-3000"),
            ("http://127.0.0.1:81/", "app-81"),
            ("https://Team_Wiki.example.com", "team-wiki"),
            ("docs=[::1]:9", "docs"),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!(address.id.unwrap_or_else(|| id_from(&address.url)), id);
        }
        for text in ["", "localhost:3000/app", "ftp://host", "http://me@host", "http://h/?a=b"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
