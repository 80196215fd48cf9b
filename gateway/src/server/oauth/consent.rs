//! The screen on which a person allows or denies an agent.

use axum::response::Response;
use http::{HeaderValue, StatusCode, header};
use loggia_protocol::Refusal;
use maud::{Markup, html};

use super::{CONSENT, authorize::Request};
use crate::{
    config::{AppConfig, Config, RedirectUri},
    identity::session::Session,
    server::reply,
};

/// What the form sends.
#[derive(Default)]
pub struct Form {
    pub query: String,
    /// The one that was shown the form.
    pub session: String,
    pub apps: Vec<String>,
    pub read_only: bool,
    pub allows: bool,
}

impl Form {
    pub fn parse(form: &[u8]) -> Self {
        let mut answer = Self::default();
        for (name, value) in form_urlencoded::parse(form) {
            match &*name {
                "query" => answer.query = value.into(),
                "session" => answer.session = value.into(),
                "app" => answer.apps.push(value.into()),
                "read_only" => answer.read_only = true,
                "answer" => answer.allows = value == "allow",
                _ => {}
            }
        }
        answer
    }
}

/// The apps that the person can choose from.
pub fn apps<'a>(session: &'a Session, config: &'a Config) -> impl Iterator<Item = &'a AppConfig> {
    config.apps.iter().filter(|app| app.tools.has_tools() && app.admits(&session.person.roles))
}

pub fn page(request: &Request, query: &str, session: &Session, config: &Config) -> Response {
    let Request { client, redirect_uri, .. } = request;
    let form = html! {
        link rel="stylesheet" href="/_loggia/page/agents/agents.css";
        script type="module" src="/_loggia/page/agents/consent.js" {}
        form.card.stack.consent method="post" action=(CONSENT) {
            input type="hidden" name="query" value=(query);
            input type="hidden" name="session" value=(session.id);
            dl.facts {
                div {
                    dt { "Agent" }
                    dd {
                        strong { bdi { (client.name) } } " "
                        @if client.is_named { span.badge.ok { "Named by your company" } }
                        @else { span.badge.warn { "Unverified name" } }
                    }
                }
                @if client.id.starts_with("https://") {
                    div { dt { "Described at" } dd { code { (client.id) } } }
                }
                div { dt { "Access goes to" } dd { (destination(redirect_uri)) } }
                div { dt { "It will act as" } dd { (session.person.name) } }
            }
            p.notice.warn {
                "Allow only if you have just asked this agent to connect."
                @if redirect_uri.is_local() { " Any program on this computer can give any name." }
            }
            fieldset.stack.tight {
                legend { "Apps that it may use" }
                @for app in apps(session, config) {
                    label.check { input type="checkbox" name="app" value=(app.id) checked; (app.title) }
                }
                p.hint { "With all of them ticked, it also gets apps that you are given later." }
            }
            label.check {
                input type="checkbox" name="read_only";
                "Read-only: it can look, and change nothing"
            }
            p.small.muted {
                "It gets only what your roles allow, and cannot approve anything. It is disconnected \
                 when you sign out."
            }
            .actions.end {
                button name="answer" value="deny" { "Deny" }
                button.primary name="answer" value="allow" { "Allow" }
            }
        }
    };
    let mut response = reply::page(StatusCode::OK, "Connect an agent?", form);
    // No `form-action`, which would also bind the redirect to the client.
    let policy = format!(
        "default-src 'none'; script-src {0}/_loggia/; style-src {0}/_loggia/; img-src data:; \
         base-uri 'none'; frame-ancestors 'none'",
        config.public_url
    );
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, policy.try_into().expect("an origin is ASCII"));
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    response
}

pub fn refusal_page(refusal: &Refusal, redirect_uri: &RedirectUri, link: &str) -> Response {
    let body = html! {
        p { (destination(redirect_uri)) " sent a request that Loggia cannot accept." }
        details {
            summary { "Details for its developer" }
            (reply::explanation(refusal))
            p { code { (refusal.code) } }
        }
        a.button href=(link) rel="noreferrer" { "Go back and tell the agent" }
    };
    reply::page(refusal.status, "This agent cannot connect", body)
}

fn destination(uri: &RedirectUri) -> Markup {
    let url = uri.url();
    let place = &url[..url::Position::BeforePath];
    html! {
        @if uri.is_local() { "A program on this computer, at " } @else { "The site " }
        strong { (place) }
    }
}
