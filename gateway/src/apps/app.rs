//! One app: its addresses, its replicas, and the requests that the gateway itself sends it.

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderValue, Method, Request, StatusCode, header};
use loggia_protocol::{Claims, Refusal, Scope, header::ASSERTION};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::{
    access::Assertions,
    hints::Hints,
    upstream::{Failure, Replicas},
};
use crate::{
    base::{headers::interned, keys::Keys},
    config::{AppConfig, Open, PublicUrl},
    identity::session::{PerSession, Session},
};

/// Tokens are dated this far back, for apps whose clocks are behind.
const CLOCK_SKEW_SECONDS: i64 = 10;

pub struct App {
    pub config: AppConfig,
    /// The origin on which its frames run.
    pub origin: String,
    /// `/apps/{id}`
    pub mount: String,
    pub public_url: PublicUrl,
    pub replicas: Replicas,
    /// Where its tools are served, if that is apart from its pages.
    pub(super) tool_upstream: Option<Replicas>,
    /// A replica has gone down or come up.
    pub health_changed: watch::Sender<()>,
    /// The app's outbox has a new event.
    pub outbox_changed: watch::Sender<()>,
    /// Cancelled when a new config removes or replaces the app.
    pub retired: CancellationToken,
    pub hints: Hints,
    /// Held while its `host_header` is checked, and for a while after.
    pub(super) host_check: Arc<Mutex<()>>,
    pub(super) assertions: PerSession<Assertions>,
    keys: Arc<Keys>,
    on_host: Addresses,
    on_mount: Addresses,
}

/// How the browser reaches an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// `{id}.{public host}`
    Host,
    /// `/apps/{id}/` on the page's host.
    Mount,
}

/// Where the browser sees the app, in the forms that headers need.
pub struct Addresses {
    pub origin: String,
    pub scheme: HeaderValue,
    pub host: HeaderValue,
    pub prefix: HeaderValue,
}

impl Addresses {
    fn new(origin: String, prefix: &str) -> Self {
        let (scheme, host) = origin.split_once("://").unwrap_or_default();
        Self { scheme: interned(scheme), host: interned(host), prefix: interned(prefix), origin }
    }
}

impl App {
    pub fn new(config: AppConfig, public_url: &PublicUrl, keys: Arc<Keys>) -> Self {
        let mount = format!("/apps/{}", config.id);
        let apart = config.tools.import().and_then(|it| it.upstreams.as_ref());
        let origin = match config.shared_origin {
            true => public_url.origin().into(),
            false => public_url.app_origin(&config.id),
        };
        Self {
            on_host: Addresses::new(public_url.app_origin(&config.id), ""),
            on_mount: Addresses::new(public_url.origin().into(), &mount),
            origin,
            public_url: public_url.clone(),
            replicas: Replicas::at(&config.upstreams, &config.ca),
            tool_upstream: apart.map(|urls| Replicas::at(urls, &config.ca)),
            health_changed: watch::Sender::default(),
            outbox_changed: watch::Sender::default(),
            hints: Hints::default(),
            host_check: Arc::default(),
            assertions: PerSession::default(),
            retired: CancellationToken::new(),
            mount,
            config,
            keys,
        }
    }

    pub fn id(&self) -> &str {
        &self.config.id
    }

    pub fn tool_replicas(&self) -> &Replicas {
        self.tool_upstream.as_ref().unwrap_or(&self.replicas)
    }

    pub fn addresses(&self, via: Via) -> &Addresses {
        match via {
            Via::Host => &self.on_host,
            Via::Mount => &self.on_mount,
        }
    }

    pub fn require_pages(&self) -> Result<(), Refusal> {
        match self.config.open {
            Open::Frame | Open::Tab => Ok(()),
            Open::Never => {
                let message = format!("{} has tools, and no pages to open.", self.config.title);
                Err(Refusal::not_found("no_pages", message))
            }
        }
    }

    /// The root of the app's frame.
    pub fn frame_url(&self) -> String {
        let path = if self.config.shared_origin { &self.mount } else { "" };
        format!("{}{path}/", self.origin)
    }

    /// Signs an assertion for a session, or for the gateway itself.
    pub fn assertion(&self, session: Option<&Session>, scope: Scope) -> HeaderValue {
        let mut claims = Self::own_claims(&self.public_url, self.id(), scope);
        if let Some(Session { id, person, .. }) = session {
            claims.sid.clone_from(id);
            claims.sub.clone_from(&person.sub);
            claims.name.clone_from(&person.name);
            claims.email.clone_from(&person.email);
            claims.username = person.username().into();
            claims.roles = self.roles_among(&person.roles);
        }
        self.sign(Claims::TYPE, &claims)
    }

    /// What the gateway says of itself to the app `id`.
    pub fn own_claims(issuer: &PublicUrl, id: &str, scope: Scope) -> Claims {
        let iat = jiff::Timestamp::now().as_second() - CLOCK_SKEW_SECONDS;
        Claims {
            iss: issuer.to_string(),
            aud: id.into(),
            sub: "loggia".into(),
            sid: String::new(),
            name: "Loggia".into(),
            email: String::new(),
            username: String::new(),
            roles: Vec::new(),
            iat,
            exp: iat + Claims::LIFETIME_SECONDS,
            scope,
        }
    }

    /// A JWT whose `typ` is `kind`, as a header's value.
    pub fn sign(&self, kind: &str, claims: &impl serde::Serialize) -> HeaderValue {
        let mut value =
            HeaderValue::try_from(self.keys.sign(kind, claims)).expect("a JWT is ASCII");
        value.set_sensitive(true);
        value
    }

    /// The roles that the app may know of.
    pub fn roles_among(&self, held: &[String]) -> Vec<String> {
        self.config.roles.iter().filter(|role| held.contains(role)).cloned().collect()
    }

    /// A request of the gateway's own: a POST if it has a JSON body.
    pub fn request(target: &str, assertion: HeaderValue, json: Option<Vec<u8>>) -> Request<Body> {
        let mut request = Request::builder().uri(target).header(ASSERTION, assertion);
        if json.is_some() {
            let kind = HeaderValue::from_static("application/json");
            request = request.method(Method::POST).header(header::CONTENT_TYPE, kind);
        }
        request.body(json.map(Body::from).unwrap_or_default()).expect("the target is a path")
    }

    /// Logs why the app gave no answer, and words that for the caller without its address.
    pub fn unavailable(&self, failure: &Failure) -> Refusal {
        tracing::warn!(app = self.id(), cause = %failure, "an app gave no answer");
        let status = match failure {
            Failure::Unreachable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Failure::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            Failure::Broken(_) | Failure::Invalid(_) => StatusCode::BAD_GATEWAY,
        };
        let message = match failure {
            Failure::Invalid(how) => format!("{} gave an answer that {how}.", self.config.title),
            _ => format!("{} is not answering. Try again shortly.", self.config.title),
        };
        Refusal::new(status, "app_unavailable", message)
    }
}
