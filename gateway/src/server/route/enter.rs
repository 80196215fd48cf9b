//! Lets a request into an app: as a person, as a service, or as nobody on an open route.

use std::sync::Arc;

use axum::response::Response;
use http::{Method, Request, header};
use hyper::body::Incoming;
use loggia_protocol::Refusal;

use super::{Client, RequestLog};
use crate::{
    apps::{App, AppAccess, Readings, Via, Visitor},
    base::{fetch_dest::FetchDest, refusal::not_signed_in},
    config::ServiceAccess,
    identity::session::cookie,
    proxy::{Routed, callers},
    server::{endpoints::handoff, gateway::Snapshot},
};

impl Client {
    /// `allowed` is what the origin check made of the request.
    pub(super) async fn enter_app<'a>(
        &self,
        mut request: Request<Incoming>,
        snapshot: &Snapshot,
        (app, via): (&'a Arc<App>, Via),
        allowed: Result<(), Refusal>,
        log: &mut RequestLog<'a>,
    ) -> Result<Response, Refusal> {
        log.app = Some(app.id());
        let caller = callers::caller(app, &request).filter(|_| via == Via::Host);
        if let Some(answer) = caller.as_ref().and_then(|it| callers::preflight(it, &request)) {
            return Ok(answer);
        }
        let session =
            match snapshot.services.authenticate(request.headers(), ServiceAccess::Apps)? {
                Some(service) => {
                    request.headers_mut().remove(header::AUTHORIZATION);
                    Some(service)
                }
                None => {
                    let host_of = (via == Via::Host).then_some(app.id());
                    self.gateway.sessions.find(request.headers(), host_of).await?
                }
            };
        let path = &log.uri.path()[app.addresses(via).prefix.len()..];
        let can_hand_off = via == Via::Host && request.method() == Method::GET;

        let visitor = if let Some(session) = session {
            allowed?;
            log.session = snapshot.config.log.access.then(|| session.clone());
            let access = AppAccess::check(session, app)?;
            if access.is_restricted() {
                Readings::of(&request, path).check_roles(&access)?;
            }
            Visitor::Known(access)
        } else if !app.config.routes.is_empty()
            // In a frame it is a signed-in person, whose cookie for this host is yet to be made.
            && !(can_hand_off && log.dest == FetchDest::Frame)
            && Readings::of(&request, path).is_open(&app.config)
        {
            // It gets no cookie through, so another origin gains nothing by causing it.
            allowed.or_else(|it| if it.code == "cross_origin" { Ok(()) } else { Err(it) })?;
            Visitor::Anonymous(app.clone())
        } else {
            allowed?;
            if can_hand_off && log.dest.is_navigation() {
                let to = request.uri().path_and_query().map_or("/", |target| target.as_str());
                return Ok(handoff::begin(snapshot, app, request.headers(), to));
            }
            hint_at_routes(app, &request, path);
            return Err(not_signed_in());
        };

        if caller.is_none() {
            app.require_pages()?;
        }
        let forwarded_for = self.peer.forwarded_for(request.headers(), &snapshot.config);
        let routed = Routed {
            via,
            dest: log.dest,
            path: log.uri.path(),
            forwarded_for,
            trace: &log.trace,
            caller,
        };
        snapshot.proxy.forward(&visitor, routed, request).await
    }
}

/// A browser, or a script whose session has ended, needs only to sign in.
fn hint_at_routes(app: &App, request: &Request<Incoming>, path: &str) {
    let headers = request.headers();
    if headers.contains_key("sec-fetch-site") || cookie::pairs(headers).any(cookie::is_reserved) {
        return;
    }
    let asked = format!("{} {path}", request.method()).replace('`', "%60");
    let message = format!(
        "A client with no browser was refused `{asked:.120}`. If it is one of yours, make it a \
         service. Or, if the app checks a token of its own there, add a route with \
         `session = \"optional\"`."
    );
    app.hints.note("routes", message);
}
