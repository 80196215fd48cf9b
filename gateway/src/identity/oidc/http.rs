//! The connection to the provider: bounded in time and size, and following no redirect.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};
use serde::de::DeserializeOwned;
use url::Url;

use super::{ProviderError, short_line};
use crate::{
    base::trust,
    config::{OidcSignIn, PublicUrl},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// A client that could not be built, for want of system certificates, fails each request.
pub struct Http(Result<reqwest::Client, ProviderError>);

impl Http {
    pub fn new(settings: &OidcSignIn) -> Self {
        Self(client(settings).map_err(unreachable))
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        what: &str,
        url: &str,
        bearer: Option<&str>,
    ) -> Result<T, ProviderError> {
        let mut request = self.0.clone()?.get(url).header("accept", "application/json");
        if let Some(token) = bearer {
            request = request.bearer_auth(token);
        }
        let answer = self.execute(request.build()).await?;
        let problem = match (answer.status(), serde_json::from_slice(answer.body())) {
            (StatusCode::OK, Ok(document)) => return Ok(document),
            // The parser quotes what it read, which a token's holder alone may see.
            (StatusCode::OK, Err(_)) if bearer.is_some() => "is not a JSON object".into(),
            (StatusCode::OK, Err(cause)) => format!("is not what was expected ({cause})"),
            (status, _) => format!("came back as {status}"),
        };
        Err(ProviderError::Unavailable(format!("its {what} at {url} {}", short_line(&problem))))
    }

    /// The answer to a browser's first request for `url`.
    pub async fn visit(&self, url: Url) -> Result<HttpResponse, ProviderError> {
        self.execute(self.0.clone()?.get(url).header("accept", "text/html").build()).await
    }

    async fn execute(
        &self,
        request: reqwest::Result<reqwest::Request>,
    ) -> Result<HttpResponse, ProviderError> {
        let sent = self.0.clone()?.execute(request.map_err(unreachable)?).await;
        let (head, body) = http::Response::from(sent.map_err(unreachable)?).into_parts();
        if head.status.is_server_error() || head.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(ProviderError::Unavailable(format!("it answered {}", head.status)));
        }
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        let body = body
            .map_err(|_| ProviderError::Unavailable("its answer broke off or passed 1 MiB".into()));
        Ok(HttpResponse::from_parts(head, body?.to_bytes().into()))
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = ProviderError;
    type Future = BoxFuture<'c, Result<HttpResponse, ProviderError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.execute(request.try_into()))
    }
}

fn client(settings: &OidcSignIn) -> anyhow::Result<reqwest::Client> {
    let issuer = Url::parse(&settings.issuer).expect("the config checked it");
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("loggia/", env!("CARGO_PKG_VERSION")))
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    if is_loopback(&issuer) {
        // Browsers resolve `*.localhost` themselves, and many systems do not.
        let loopback = [(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()];
        client = client.resolve_to_addrs(issuer.domain().unwrap_or_default(), &loopback).no_proxy();
    }
    if !settings.ca.is_empty() {
        client = client.tls_backend_preconfigured(trust::only(&settings.ca)?);
    } else if issuer.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    Ok(client.build()?)
}

pub fn is_loopback(url: &Url) -> bool {
    url.origin().ascii_serialization().parse::<PublicUrl>().is_ok_and(|it| it.is_loopback())
}

fn unreachable(cause: impl Into<anyhow::Error>) -> ProviderError {
    let cause = cause.into();
    ProviderError::Unavailable(format!("it cannot be reached ({})", cause.root_cause()))
}
