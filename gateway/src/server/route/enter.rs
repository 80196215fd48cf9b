//! Lets a request into an app: as a person, as a service, or as nobody on an open route.

use std::sync::Arc;

use axum::{body::Body, response::Response};
use http::{Method, Request, header};
use loggia_protocol::Refusal;

use super::{Client, RequestLog, form};
use crate::{
    apps::{App, AppAccess, Readings, Via, Visitor, hints},
    base::{
        fetch_dest::FetchDest,
        refusal::{not_found, not_signed_in},
    },
    config::ServiceAccess,
    identity::session::{Session, cookie},
    proxy::{Routed, callers},
    server::{endpoints::handoff, gateway::Snapshot},
};

impl Client {
    /// `allowed` is what the origin check made of the request.
    pub(super) async fn enter_app<'a>(
        &self,
        request: &mut Request<Body>,
        snapshot: &Snapshot,
        (app, via): (&'a Arc<App>, Via),
        allowed: Result<(), Refusal>,
        log: &mut RequestLog<'a>,
    ) -> Result<Response, Refusal> {
        log.app = Some(app.id());
        let caller = callers::caller(app, request).filter(|_| via == Via::Host);
        if let Some(answer) = caller.as_ref().and_then(|it| callers::preflight(it, request)) {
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
        // In a frame it is a signed-in person, whose cookie for this host is yet to be made.
        let is_framed = can_hand_off && log.dest == FetchDest::Frame;

        let visitor = if let Some(session) = session {
            allowed?;
            log.session = snapshot.config.log.access.then(|| session.clone());
            if caller.is_some() {
                check_caller(request, &session, snapshot)?;
            }
            let access = AppAccess::check(session, app)?;
            if access.is_restricted() {
                Readings::of(request, path).check_roles(&access)?;
            }
            Visitor::Known(access)
        } else if !is_framed && Readings::of(request, path).is_open(&app.config) {
            // It gets no cookie through, so another origin gains nothing by causing it.
            allowed.or_else(|it| if it.code == "cross_origin" { Ok(()) } else { Err(it) })?;
            Visitor::Anonymous(app.clone())
        } else {
            allowed?;
            if can_hand_off && log.dest.is_navigation() {
                let to = request.uri().path_and_query().map_or("/", |target| target.as_str());
                return Ok(handoff::begin(snapshot, app, request.headers(), to));
            }
            hint_at_routes(app, request, path);
            return Err(not_signed_in());
        };

        if caller.is_none() || matches!(visitor, Visitor::Anonymous(_)) {
            app.require_pages()?;
        }
        if !app.config.routes.is_empty() && request.method().as_str().eq_ignore_ascii_case("POST") {
            Box::pin(form::check(request, &visitor, path)).await?;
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

/// Any client can write an `Origin`, so it counts only for someone who may enter that app.
fn check_caller<B>(
    request: &Request<B>,
    session: &Arc<Session>,
    snapshot: &Snapshot,
) -> Result<(), Refusal> {
    let id = callers::sender(request, &snapshot.config.public_url);
    let caller = id.and_then(|id| snapshot.registry.app(id)).ok_or_else(not_found)?;
    AppAccess::check(session.clone(), caller).map(drop)
}

/// A browser, or a script whose session has ended, needs only to sign in.
fn hint_at_routes(app: &App, request: &Request<Body>, path: &str) {
    let headers = request.headers();
    if headers.contains_key("sec-fetch-site") || cookie::pairs(headers).any(cookie::is_reserved) {
        return;
    }
    let asked = hints::quoted(&format!("{} {path}", request.method()));
    let message = format!(
        "A client with no browser was refused {asked}. If it is one of yours, make it a \
         service. Or, if the app checks a token of its own there, add a route with \
         `session = \"optional\"`."
    );
    app.hints.note("routes", message);
}
