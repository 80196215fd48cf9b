//! Gives an app's host a cookie of its own, in three redirects:
//!
//! 1. The app's host marks the browser with a random cookie, and sends it to the page's host.
//! 2. The page's host, which has the session, issues a ticket for that app and that mark.
//! 3. The app's host trades the ticket for its cookie.
//!
//! A ticket works once, and only beside the mark, so one that leaks or is planted is useless.
//!
//! A service worker could answer a navigation's steps itself, so the page can also take them by
//! fetch. Each answer then names the next step, and does not redirect to it.

use std::sync::Arc;

use axum::response::Response;
use http::{HeaderMap, Request, StatusCode, header};
use loggia_database::with_timeout;
use loggia_protocol::{Digest, Refusal, random_id};
use serde::Deserialize;
use serde_json::json;

use super::signin::local_target;
use crate::{
    apps::{App, AppAccess},
    base::{
        fetch_dest::FetchDest,
        refusal::{self, not_signed_in},
        store::{REQUEST_TIMEOUT, unavailable},
    },
    identity::session::{
        cookie,
        jar::{self, FOREVER},
        store,
    },
    proxy::{callers, inject::frame},
    server::{Gateway, gateway::Snapshot, reply},
};

pub const PATH: &str = "/_loggia/enter";
/// How many tabs may make a browser's first visit to an app at the same moment.
const MAX_MARKS: usize = 16;

/// The query of a step.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    app: String,
    mark: Digest,
    ticket: String,
    /// Whom the page takes to be signed in. A frame starts here, in case its host has another.
    person: String,
    /// The path in the app that was asked for.
    to: String,
    /// Go on to the site to which a post last redirected the app's frame.
    onward: bool,
}

pub fn begin(snapshot: &Snapshot, app: &App, headers: &HeaderMap, to: &str) -> Response {
    // So that tabs can do this at once, a mark is kept, and a new one replaces no other.
    let kept = cookie::starting(headers, cookie::BROWSER).next();
    let mark = kept.map_or_else(random_id, String::from);
    let query = [("app", app.id()), ("mark", &Digest::of_bytes(&mark).to_string()), ("to", to)];
    let set_mark = kept
        .is_none()
        .then(|| cookie::set(&format!("{}.{}", cookie::BROWSER, &mark[..8]), &mark, FOREVER));
    reply::redirect(&step_url(snapshot.config.public_url.origin(), &query), set_mark)
}

pub async fn endpoint<B>(
    gateway: &Gateway,
    snapshot: &Snapshot,
    host_of: Option<&Arc<App>>,
    request: Request<B>,
    dest: FetchDest,
) -> Result<Response, Refusal> {
    let (request, _) = request.into_parts();
    let query = request.uri.query().unwrap_or_default();
    let mut step: Step = reply::parameters("bad_query", query.as_bytes())?;
    step.to = local_target(&snapshot.config.public_url, &step.to);
    let response = take_step(gateway, snapshot, host_of, &request, &step, dest).await?;
    let wants_json = request.headers.get(header::ACCEPT).is_some_and(|it| it == "application/json");
    Ok(match wants_json && dest == FetchDest::Data {
        true => for_fetch(response, snapshot, &request.headers, &step),
        false => response,
    })
}

pub fn is_from_the_page(headers: &HeaderMap, snapshot: &Snapshot) -> bool {
    headers.get(header::ORIGIN).is_some_and(|it| it == snapshot.config.public_url.origin())
}

fn for_fetch(
    redirect: Response,
    snapshot: &Snapshot,
    request: &HeaderMap,
    step: &Step,
) -> Response {
    let mut headers = redirect.into_parts().0.headers;
    let to = headers.remove(header::LOCATION);
    // The last step leads to a path in the app.
    let next = to.as_ref().and_then(|to| to.to_str().ok()).filter(|to| !to.starts_with('/'));
    if is_from_the_page(request, snapshot) {
        callers::allow_origin(&mut headers, request[header::ORIGIN].clone());
        // At once, since a person who may not enter the app never gets to the last step.
        if !step.person.is_empty() {
            jar::switch_person(&step.person, request, &mut headers);
        }
    }
    let mut response = reply::json(StatusCode::OK, &json!({ "next": next }));
    response.headers_mut().extend(headers);
    response
}

async fn take_step(
    gateway: &Gateway,
    snapshot: &Snapshot,
    host_of: Option<&Arc<App>>,
    request: &http::request::Parts,
    step: &Step,
    dest: FetchDest,
) -> Result<Response, Refusal> {
    match host_of {
        None => issue_ticket(gateway, snapshot, &request.headers, step, dest).await,
        Some(app) if step.ticket.is_empty() && !step.person.is_empty() => {
            let session = gateway.sessions.find(&request.headers, Some(app.id())).await?;
            Ok(match session.is_some_and(|session| session.person.sub == step.person) {
                true => {
                    let onward = frame::onward_address(&request.headers).filter(|_| step.onward);
                    reply::redirect(onward.as_ref().map_or(&*step.to, |url| url.as_str()), [])
                }
                false => begin(snapshot, app, &request.headers, &step.to),
            })
        }
        Some(app) => trade_ticket(gateway, snapshot, app, &request.headers, step).await,
    }
}

async fn issue_ticket(
    gateway: &Gateway,
    snapshot: &Snapshot,
    headers: &HeaderMap,
    step: &Step,
    dest: FetchDest,
) -> Result<Response, Refusal> {
    let app = snapshot.registry.app(&step.app).filter(|app| !app.config.shared_origin);
    let app = app.ok_or_else(refusal::not_found)?;
    let session = match gateway.sessions.find(headers, None).await? {
        Some(session) => session,
        None if dest == FetchDest::Document => {
            return Ok(reply::redirect(&format!("{}{}", app.mount, step.to), []));
        }
        None => return Err(not_signed_in()),
    };
    let AppAccess { session, .. } = AppAccess::check(session, app)?;
    let ticket = random_id();
    let digest = Digest::of(&(&ticket, app.id(), step.mark));
    let added =
        with_timeout(REQUEST_TIMEOUT, store::add_ticket(&gateway.database, digest, &session)).await;
    if !added.map_err(unavailable)? {
        let message = "This session is opening too many apps at once. Try again in a minute.";
        return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_many_tickets", message));
    }
    Ok(reply::redirect(&step_url(&app.origin, &[("ticket", &ticket), ("to", &step.to)]), []))
}

async fn trade_ticket(
    gateway: &Gateway,
    snapshot: &Snapshot,
    app: &App,
    headers: &HeaderMap,
    step: &Step,
) -> Result<Response, Refusal> {
    let marks = cookie::starting(headers, cookie::BROWSER).take(MAX_MARKS).map(Digest::of_bytes);
    let digest = |mark| Digest::of(&(&step.ticket, app.id(), mark)).to_string();
    let digests = Vec::from_iter(marks.map(digest));
    let trade = async {
        let taken = store::take_ticket(&gateway.database, &digests).await?;
        let Some((mut transaction, session, sub)) = taken else {
            let message = "This link was used, has expired, or is for another browser. Reload the \
                           page, and check that it may set cookies.";
            return Ok(Err(Refusal::forbidden("bad_ticket", message)));
        };
        let issued = store::count_cookies(&mut transaction, &session, app.id()).await?;
        if issued >= store::MAX_COOKIES_PER_APP {
            let message = "This browser keeps losing the app's cookie. Allow cookies, then sign \
                           out and in again.";
            let status = StatusCode::TOO_MANY_REQUESTS;
            return Ok(Err(Refusal::new(status, "too_many_cookies", message)));
        }
        let value = store::add_cookie(&mut transaction, &session, Some(app.id())).await?;
        transaction.commit().await.map(|()| Ok((value, sub)))
    };
    let (value, sub) = with_timeout(REQUEST_TIMEOUT, trade).await.map_err(unavailable)??;

    // A provider's POST to a callback carries no Lax cookie. The origin rule guards the other paths.
    let same_site = if app.config.callback_paths.is_empty() { "Lax" } else { "None" };
    let cookie = cookie::set_with(cookie::APP, &value, snapshot.config.session.lifetime, same_site);
    let mut response = reply::redirect(&step.to, [cookie]);
    jar::switch_person(&sub, headers, response.headers_mut());
    Ok(response)
}

fn step_url(origin: &str, query: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    format!("{origin}{PATH}?{query}")
}
