//! The authorization request, and the person's answer to it.
//!
//! Nothing is stored until the person allows it. The consent form carries the request's query, and
//! its answer is checked from the start.

use axum::{
    extract::{RawForm, State},
    response::Response,
};
use http::request::Parts;
use loggia_protocol::{Digest, Refusal, random_id};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{AUTHORIZE, Shared, check_resource, consent, issuer, own_origin};
use crate::{
    audit::{self, Kind},
    base::refusal::bad_request,
    config::{Config, RedirectUri},
    identity::oauth::{
        Agent, Client, Scope,
        consents::{self, Consent},
    },
    server::{
        endpoints::{SignedIn, assets},
        reply::{self, Refused},
    },
};

/// What a sign-in can carry, with the path before it.
const MAX_QUERY_BYTES: usize = 3500;

#[derive(Deserialize)]
pub struct Query {
    client_id: Option<String>,
    redirect_uri: Option<String>,
    response_type: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    resource: Option<String>,
    state: Option<String>,
    /// The gateway's own: the loopback name under which the request first arrived.
    via: Option<Url>,
}

/// A request whose client is known, and whose redirect URI is that client's.
pub struct Request {
    pub client: Client,
    pub redirect_uri: RedirectUri,
    issuer: String,
    query: Query,
}

pub async fn ask(State(gateway): Shared, head: Parts) -> Result<Response, Refused> {
    let (snapshot, query) = (gateway.snapshot(), head.uri.query().unwrap_or_default());
    let public = &snapshot.config.public_url;
    let used = issuer(&head, public);
    if used != public.origin() {
        // The person's cookie is on the page's host.
        let via = serde_urlencoded::to_string([("via", used)]).unwrap_or_default();
        return Ok(reply::redirect(&format!("{public}{AUTHORIZE}?{query}&{via}"), []));
    }
    let session = gateway.sessions.find(&head.headers, None).await?;
    let parsed = Query::parse(query)?;
    // The page has the person sign in, and comes back. No stranger makes the gateway fetch.
    if session.is_none() && parsed.client_id.as_deref().is_some_and(Client::needs_fetching) {
        return Ok(assets::page(&snapshot));
    }
    let request = Request::check(parsed, &snapshot.config).await?;
    Ok(match (request.challenge(&snapshot.config), session) {
        (Err(refusal), _) => request.refuse(&refusal),
        (Ok(_), Some(session)) => consent::page(&request, query, &session, &snapshot.config),
        (Ok(_), None) => assets::page(&snapshot),
    })
}

pub async fn answer(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    RawForm(form): RawForm,
) -> Result<Response, Refused> {
    let (config, form) = (&gateway.snapshot().config, consent::Form::parse(&form));
    let request = Request::check(Query::parse(&form.query)?, config).await?;
    let code_challenge = request.challenge(config)?.into();
    if form.session != session.id {
        let message = "Somebody has signed in since this was asked. Connect the agent again.";
        return Err(bad_request("session_changed", message).into());
    }
    let Client { id, name, is_named, .. } = request.client.clone();
    let agent =
        Agent { connection: random_id(), client: id, client_name: name, is_verified: is_named };
    if !form.allows {
        gateway.audit.check_room(config.audit.max_queued)?;
        let entry =
            audit::Entry::new(Kind::Connection, "denied").by(&session.person.sub, &session.id);
        gateway.audit.note(&entry.through(Some(agent.for_audit())));
        return Ok(reply::redirect(&request.answer(&[("error", "access_denied")]), []));
    }
    let offered = Vec::from_iter(consent::apps(&session, config).map(|app| &app.id));
    let chosen =
        Vec::from_iter(offered.iter().copied().filter(|id| form.apps.contains(id)).cloned());
    let consent = Consent {
        agent,
        scope: Scope {
            apps: (chosen.len() < offered.len()).then_some(chosen),
            read_only: form.read_only,
        },
        client_id: Digest::of_bytes(request.query.client_id.as_deref().unwrap_or_default()),
        redirect_uri: request.redirect_uri.clone(),
        code_challenge,
        resource: config.public_url.to_string(),
    };
    let code = consents::allow(&gateway.database, &session, &consent).await?;
    Ok(reply::redirect(&request.answer(&[("code", &code)]), []))
}

/// An empty parameter counts as absent, and one that is repeated is refused.
pub fn parameters<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Refusal> {
    let given = form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
    let given = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    reply::parameters("invalid_request", given.as_bytes())
}

impl Query {
    pub fn parse(query: &str) -> Result<Self, Refusal> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(bad_request(
                "invalid_request",
                "The agent's request is longer than 3,500 bytes.",
            ));
        }
        parameters(query.as_bytes())
    }
}

impl Request {
    /// What fails here is shown to the person, since there is nowhere safe to send it.
    pub async fn check(query: Query, config: &Config) -> Result<Self, Refusal> {
        let client = Client::find(query.client_id.as_deref().unwrap_or_default(), config).await?;
        let redirect_uri = match (&query.redirect_uri, &client.redirect_uris[..]) {
            (Some(text), registered) => {
                text.parse().ok().filter(|uri| registered.iter().any(|it| it.allows(uri)))
            }
            (None, [only]) => Some(only.clone()),
            (None, _) => None,
        };
        let redirect_uri = redirect_uri.ok_or_else(|| {
            bad_request(
                "invalid_request",
                "The agent wants its answer at an address that is not its own.",
            )
        })?;
        let issuer = query.via.as_ref().and_then(|via| own_origin(via, &config.public_url));
        let issuer = issuer.unwrap_or_else(|| config.public_url.to_string());
        Ok(Self { client, redirect_uri, issuer, query })
    }

    /// Checks the rest of the request.
    pub fn challenge(&self, config: &Config) -> Result<&str, Refusal> {
        let Query { response_type, code_challenge, code_challenge_method, resource, .. } =
            &self.query;
        match response_type.as_deref() {
            Some("code") => check_resource(resource.as_deref(), &config.public_url)?,
            Some(_) => {
                return Err(bad_request("unsupported_response_type", "Only `code` is supported."));
            }
            None => return Err(bad_request("invalid_request", "`response_type` is missing.")),
        }
        let is_digest = |text: &&str| {
            text.len() == 43
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let challenge = code_challenge.as_deref().filter(is_digest);
        challenge
            .filter(|_| code_challenge_method.as_deref() == Some("S256"))
            .ok_or_else(|| bad_request("invalid_request", "PKCE with S256 is required."))
    }

    /// Anyone can register any site, so the browser goes to one only on a click.
    fn refuse(&self, refusal: &Refusal) -> Response {
        let to = self.answer(&[("error", &refusal.code), ("error_description", &refusal.message)]);
        match self.client.is_named || self.redirect_uri.url().scheme() == "http" {
            true => reply::redirect(&to, []),
            false => consent::refusal_page(refusal, &self.redirect_uri, &to),
        }
    }

    pub fn answer(&self, fields: &[(&str, &str)]) -> String {
        let mut url = self.redirect_uri.url().clone();
        let state = self.query.state.as_ref().map(|state| ("state", state));
        url.query_pairs_mut()
            .extend_pairs(fields)
            .extend_pairs(state)
            .append_pair("iss", &self.issuer);
        url.into()
    }
}
