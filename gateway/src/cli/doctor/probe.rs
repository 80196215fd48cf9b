//! The requests that the doctor sends to one replica of an app.

use std::{slice, time::Duration};

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header::CONTENT_TYPE};
use loggia_protocol::{Answer, Claims, Refusal, Scope, ToolList, header::ASSERTION};
use serde::{Deserialize, de::IgnoredAny};
use tokio::time::{Instant, timeout};
use url::Url;

use super::Signer;
use crate::{
    apps::{
        App, host_check,
        upstream::{Failure, Replicas},
    },
    config::{AppConfig, HostHeader, Open},
    tools::names::claims,
};

pub const LIST: &str = "/_loggia/tools";
pub const CHANGES: &str = "/_loggia/changes";
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Probe<'a> {
    pub app: &'a AppConfig,
    signer: &'a Signer,
    replica: Replicas,
}

/// The assertions that an app says it accepts. It is the app's word, and nothing proves it.
#[derive(Default, Deserialize)]
pub struct Expectations {
    pub iss: Option<String>,
    pub aud: Option<String>,
}

/// An app's answer to a proper request for its list.
pub enum Listed {
    Tools(Bytes),
    /// It speaks the protocol, and gave no list.
    Refused(Refusal),
    /// It gave something else, with this status.
    Other(StatusCode),
}

/// Asks an app that no config names.
pub async fn expectations(url: &Url) -> anyhow::Result<Expectations> {
    Ok(Expectations::of(&Replicas::at(slice::from_ref(url), &[])).await?)
}

/// Asks an app's first replica for the list of a person with all of its roles.
pub async fn listed(app: &AppConfig, signer: &Signer) -> anyhow::Result<Listed> {
    Ok(Probe::new(app, &app.upstreams[0], signer).list(&app.roles).await?)
}

impl Expectations {
    /// Asks with no assertion, and reads the `data` of the refusal.
    async fn of(replica: &Replicas) -> Result<Self, Failure> {
        let (_, body) = replica.fetch(request(LIST, None, None), Instant::now() + TIMEOUT).await?;
        let data = refusal_in(&body).and_then(|refusal| refusal.data);
        Ok(data.and_then(|data| serde_json::from_value(*data).ok()).unwrap_or_default())
    }
}

impl<'a> Probe<'a> {
    pub fn new(app: &'a AppConfig, url: &Url, signer: &'a Signer) -> Self {
        Self { app, signer, replica: Replicas::at(slice::from_ref(url), &app.ca) }
    }

    /// Claims that the app should accept, for a person who has no data in it.
    pub fn claims(&self, scope: Scope, roles: &[String]) -> Claims {
        claims(&self.signer.issuer, &self.app.id, scope, roles)
    }

    /// What to do about an app that refuses those claims.
    pub async fn how_to_trust(&self) -> String {
        let (issuer, id) = (self.signer.issuer.origin(), &self.app.id);
        match Expectations::of(&self.replica).await.unwrap_or_default() {
            Expectations { aud: Some(aud), .. } if aud != *id => {
                format!("it expects the id {aud:?}, and has {id:?} here; change one of them")
            }
            Expectations { iss: Some(iss), .. } if iss != issuer => {
                format!("it expects the issuer {iss:?}; start it with {issuer}")
            }
            _ => format!(
                "have it accept the issuer {issuer} and the audience `{id}`, and let it reach the \
                 gateway's keys"
            ),
        }
    }

    pub fn sign(&self, claims: &Claims) -> String {
        self.signer.keys.sign(Claims::TYPE, claims)
    }

    pub async fn ask(
        &self,
        path: &str,
        assertion: Option<String>,
        json: Option<&str>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        self.replica.fetch(request(path, assertion, json), Instant::now() + TIMEOUT).await
    }

    /// The status and content type of an answer whose body may never end.
    pub async fn head(&self, request: Request<Body>) -> Option<(StatusCode, String)> {
        let response = timeout(TIMEOUT, self.replica.send(request)).await.ok()?.ok()?;
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        Some((response.status(), kind.unwrap_or_default().into()))
    }

    /// How the app turns away the `Host` that the proxy would send, if it serves its own.
    pub async fn refusal_of_public_host(&self) -> Option<StatusCode> {
        let (app, page) = (self.app, &self.signer.issuer);
        if app.host_header == HostHeader::Upstream || app.open == Open::Never {
            return None;
        }
        let origin =
            if app.shared_origin { page.origin().into() } else { page.app_origin(&app.id) };
        let host = origin.split_once("://")?.1.parse().ok()?;
        host_check::refusal_of(&self.replica, &host, || request("/", None, None)).await
    }

    pub async fn list(&self, roles: &[String]) -> Result<Listed, Failure> {
        let assertion = self.sign(&self.claims(Scope::Tools, roles));
        let (status, body) = self.ask(LIST, Some(assertion), None).await?;
        if status.is_success() && serde_json::from_slice::<ToolList<IgnoredAny>>(&body).is_ok() {
            return Ok(Listed::Tools(body));
        }
        Ok(refusal_in(&body).map_or(Listed::Other(status), Listed::Refused))
    }
}

pub fn request(path: &str, assertion: Option<String>, json: Option<&str>) -> Request<Body> {
    let value = HeaderValue::try_from(assertion.as_deref().unwrap_or_default());
    let mut request = App::request(path, value.expect("a JWT is ASCII"), json.map(Into::into));
    if assertion.is_none() {
        request.headers_mut().remove(ASSERTION);
    }
    request
}

pub fn refusal_in(body: &[u8]) -> Option<Refusal> {
    serde_json::from_slice::<Answer<IgnoredAny>>(body).ok()?.result.refusal().cloned()
}
