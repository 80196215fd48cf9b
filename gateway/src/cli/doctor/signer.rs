//! Where the doctor gets assertions that an app believes.
//!
//! An app trusts the keys that its issuer publishes. Those are the store's, or, while no gateway
//! holds a loopback issuer's port, whichever keys the doctor publishes there itself.

use std::{net::Ipv4Addr, sync::Arc};

use axum::{Router, routing::get};
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    base::{keys::Keys, store},
    config::PublicUrl,
};

pub struct Signer {
    pub(super) issuer: PublicUrl,
    pub(super) keys: Arc<Keys>,
    /// Why the keys were made for this one run, if they were.
    no_store: Option<String>,
    publisher: Option<AbortOnDropHandle<std::io::Result<()>>>,
}

impl Signer {
    /// Signs with the keys in `store`, or else with new ones. An error is why there is no store.
    pub async fn new(issuer: PublicUrl, store: Result<&str, &str>) -> anyhow::Result<Self> {
        let opened = match store {
            Ok(url) => store::open_existing(url).await.map_err(|cause| format!("{cause:#}")),
            Err(why) => Err(why.into()),
        };
        let no_store = opened.as_ref().err().cloned();
        let keys = match opened {
            Ok(database) => Keys::open(database).await?,
            Err(_) => new_keys().await?,
        };
        let publisher = publish(&issuer, &keys).await;
        Ok(Self { issuer, keys: keys.into(), no_store, publisher })
    }

    /// If no app can trust these keys: why, and what to do about it.
    pub(super) fn distrust(&self) -> Option<(&str, String)> {
        let why = self.no_store.as_ref().filter(|_| self.publisher.is_none())?;
        let issuer = &self.issuer;
        let stop = match can_stand_in(issuer) {
            true => ", or stop what listens there so that the doctor can stand in for it",
            false => "",
        };
        Some((why, format!("give --config of the gateway at {issuer}{stop}")))
    }
}

async fn new_keys() -> anyhow::Result<Keys> {
    let folder = tempfile::tempdir()?;
    let url = format!("sqlite:{}", folder.path().join("keys.db").display());
    let database = store::open(&url).await?;
    let keys = Keys::open(database.clone()).await?;
    database.close().await;
    Ok(keys)
}

fn can_stand_in(issuer: &PublicUrl) -> bool {
    issuer.is_loopback() && !issuer.is_https()
}

async fn publish(
    issuer: &PublicUrl,
    keys: &Keys,
) -> Option<AbortOnDropHandle<std::io::Result<()>>> {
    let port = issuer.url().port_or_known_default().filter(|_| can_stand_in(issuer))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.ok()?;
    let answer = ([(CONTENT_TYPE, "application/json")], keys.published());
    let router = Router::new().route("/.well-known/jwks.json", get(answer));
    Some(AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future())))
}
