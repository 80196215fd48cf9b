//! A session's access to an app, and the assertions that are signed for the pair.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::body::Body;
use http::{HeaderMap, HeaderName, HeaderValue, Request};
use loggia_protocol::{Claims, Refusal, Scope, header::ASSERTION};
use serde_json::json;

use super::{App, AppRegistry, routes::barred};
use crate::{
    base::Current,
    config::{Claim, Route},
    identity::{
        oauth::Connection,
        session::{Session, Sessions},
    },
};

/// Proof that a session may enter an app. Nothing is sent for a person without one.
#[derive(Clone)]
pub struct AppAccess {
    pub session: Arc<Session>,
    pub app: Arc<App>,
    /// Set for an agent on `/mcp`.
    pub connection: Option<Arc<Connection>>,
    assertions: Arc<Assertions>,
}

#[derive(Default)]
pub struct Assertions {
    browse: ArcSwapOption<Token>,
    tools: ArcSwapOption<Token>,
}

struct Token {
    value: HeaderValue,
    /// Unix seconds. A monotonic clock would stand still while the machine sleeps.
    signed_at: i64,
}

impl AppAccess {
    pub fn check(session: Arc<Session>, app: &Arc<App>) -> Result<Self, Refusal> {
        if !app.config.admits(&session.person.roles) {
            let (title, roles) = (&app.config.title, &app.config.roles);
            let message = format!(
                "{title} is open to the role {}, which {} does not have. Ask someone who does.",
                roles.join(" or "),
                session.person.name,
            );
            let data = json!({ "required_roles": roles });
            return Err(Refusal::forbidden("app_forbidden", message).with_data(data));
        }
        let assertions = app.assertions.of(&session);
        Ok(Self { assertions, app: app.clone(), session, connection: None })
    }

    /// The same access, for an agent that the person has connected.
    pub fn through(self, connection: Option<&Arc<Connection>>) -> Self {
        Self { connection: connection.cloned(), ..self }
    }

    /// Tells the app who the person is: in the assertion, and in its `claim_headers`.
    pub fn identify(&self, headers: &mut HeaderMap, scope: Scope) {
        let cache =
            if scope == Scope::Browse { &self.assertions.browse } else { &self.assertions.tools };
        headers.insert(ASSERTION, self.assertion(cache, scope));
        for (name, claim) in &self.app.config.claim_headers {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), self.claim(*claim).try_into())
            {
                headers.insert(name, value);
            }
        }
    }

    /// A request for a list, a review or a call: a POST if it has a JSON body.
    pub fn tool_request(&self, target: &str, json: Option<Vec<u8>>) -> Request<Body> {
        let mut request = App::request(target, HeaderValue::from_static(""), json);
        self.identify(request.headers_mut(), Scope::Tools);
        request
    }

    /// The person's roles that the app may know of.
    pub fn roles(&self) -> Vec<String> {
        self.app.roles_among(&self.session.person.roles)
    }

    /// Completes when the session has ended or may no longer enter the app.
    pub async fn revoked(mut self, sessions: &Sessions, registry: &Current<AppRegistry>) {
        loop {
            let retired = self.app.retired.child_token();
            retired.run_until_cancelled(self.session.invalidated()).await;
            let session = match self.session.is_service() {
                true => Some(self.session.clone()).filter(|it| !it.is_invalidated()),
                false => sessions.current(&self.session.id).await.ok().flatten(),
            };
            let Some(session) = session else { return };
            let registry = registry.load();
            let app = registry.app(self.app.id()).filter(|app| !app.retired.is_cancelled());
            let Some(Ok(access)) = app.map(|app| Self::check(session, app)) else { return };
            // The app was told of these roles when the connection opened, and cannot be told again.
            if !self.roles().iter().all(|role| access.roles().contains(role)) {
                return;
            }
            if !access.barred_routes().all(|route| self.barred_routes().any(|it| it == route)) {
                return;
            }
            self = access;
        }
    }

    /// Whether any of the app's routes wants a role that the session lacks.
    pub fn is_restricted(&self) -> bool {
        self.barred_routes().next().is_some()
    }

    fn barred_routes(&self) -> impl Iterator<Item = &Route> {
        barred(&self.app.config, &self.session.person.roles).map(|(route, _)| route)
    }

    fn claim(&self, claim: Claim) -> String {
        let person = &self.session.person;
        match claim {
            Claim::Sub => person.sub.clone(),
            Claim::Name => person.name.clone(),
            Claim::Email => person.email.clone(),
            Claim::Subject => person.subject.clone(),
            Claim::Username => person.username().into(),
            Claim::Roles => self.roles().join(","),
        }
    }

    /// Reuses a token for half its life.
    fn assertion(&self, cache: &ArcSwapOption<Token>, scope: Scope) -> HeaderValue {
        let now = jiff::Timestamp::now().as_second();
        if let Some(token) = &*cache.load()
            && (0..Claims::LIFETIME_SECONDS / 2).contains(&(now - token.signed_at))
        {
            return token.value.clone();
        }
        let value = self.app.assertion(Some(&self.session), scope);
        cache.store(Some(Arc::new(Token { value: value.clone(), signed_at: now })));
        value
    }
}
