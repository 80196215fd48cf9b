//! The gateway's public keys, fetched when they are needed.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use futures_util::TryFutureExt;
use jsonwebtoken::{
    DecodingKey,
    jwk::{Jwk, JwkSet},
};
use loggia_protocol::Fetched;
use url::Url;

const FETCH_GAP: Duration = Duration::from_millis(500);

pub(crate) struct Keys {
    url: Url,
    client: reqwest::Client,
    known: Fetched<ById, Unreachable>,
}

type ById = HashMap<String, DecodingKey>;

#[derive(Clone, Copy)]
pub(crate) struct Unreachable;

impl Keys {
    pub fn new(url: Url) -> reqwest::Result<Self> {
        let mut client = reqwest::Client::builder()
            .timeout(Duration::from_secs(5))
            .redirect(reqwest::redirect::Policy::none());
        let host = url.host_str().unwrap_or_default();
        // Browsers resolve these names themselves, and many systems do not.
        if host.ends_with(".localhost") || ["localhost", "127.0.0.1", "[::1]"].contains(&host) {
            let loopback = [(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()];
            client = client.resolve_to_addrs(host, &loopback).no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's certificates fails on a machine that has none.
            client = client.tls_certs_only([]);
        }
        let client = client.build()?;
        Ok(Self { url, client, known: Fetched::new(FETCH_GAP) })
    }

    pub async fn find(&self, kid: &str) -> Result<Option<DecodingKey>, Unreachable> {
        let fetch = self.fetch().map_err(|error| {
            tracing::error!("cannot fetch the gateway's keys from {}: {error:#}", self.url);
            Unreachable
        });
        Ok(self.known.get(|keys| keys.contains_key(kid), fetch).await?.get(kid).cloned())
    }

    async fn fetch(&self) -> anyhow::Result<ById> {
        let response = self.client.get(self.url.clone()).send().await?.error_for_status()?;
        let set: JwkSet = response.json().await?;
        let usable =
            |jwk: &Jwk| Some((jwk.common.key_id.clone()?, DecodingKey::from_jwk(jwk).ok()?));
        Ok(set.keys.iter().filter_map(usable).collect())
    }
}
