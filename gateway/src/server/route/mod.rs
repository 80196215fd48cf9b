//! The life of a request: where it is addressed, who may send it, and what answers it.

mod address;
mod enter;
mod form;
mod log;
mod origin;
mod peer;

use std::{net::IpAddr, sync::Arc};

use axum::{Router, body::Body, response::Response};
use http::{HeaderValue, Method, Request, Version, header};
use hyper::body::{Body as _, Incoming};
use loggia_protocol::Refusal;
use tower::ServiceExt;

pub use self::log::RequestLog;
use self::{address::Address, peer::Peer};
use super::{
    Gateway,
    endpoints::{assets, call, handoff, surface},
    gateway::Snapshot,
    mcp, reply,
};
use crate::{
    apps::Via,
    audit::from_address,
    base::{fetch_dest::FetchDest, trace::REQUEST_ID},
};

/// Without `includeSubDomains`: each app's host sends it for itself, and others are not ours.
const ONE_YEAR: &str = "max-age=31536000";

/// One connection's far end.
pub struct Client {
    pub gateway: Arc<Gateway>,
    pub peer: Peer,
    endpoints: Router,
}

impl Client {
    pub fn new(gateway: Arc<Gateway>, endpoints: Router, ip: IpAddr) -> Self {
        Self { gateway, peer: Peer::new(ip), endpoints }
    }

    pub async fn handle(&self, request: Request<Incoming>) -> Response {
        let snapshot = self.gateway.snapshot();
        let mut log = RequestLog::begin(&request, &self.peer, &snapshot);
        let has_http1_body = request.version() < Version::HTTP_2 && !request.body().is_end_stream();
        let routed = self.route(request, &snapshot, &mut log).await;
        let may_leave_body_unread = has_http1_body && routed.is_err();
        let status = routed.as_ref().map_or_else(|refusal| refusal.status, Response::status);
        log.finish(&self.gateway, status, routed.as_ref().err());

        let (request_id, home) = (log.trace.request_id(), snapshot.config.public_url.url());
        let mut response = routed.unwrap_or_else(|refusal| match log.dest {
            FetchDest::Document => reply::refusal_page(&refusal, request_id, home.as_str()),
            FetchDest::Frame => reply::refusal_in_frame(&refusal, request_id, &log.method),
            FetchDest::Resource | FetchDest::Data => reply::refusal_json(refusal),
        });
        // Over HTTP/2 hyper would send the body, which clients take for a broken stream.
        if log.method == Method::HEAD
            && let Some(length @ 1..) = response.body().size_hint().exact()
        {
            response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
            *response.body_mut() = Body::empty();
        }
        let headers = response.headers_mut();
        if may_leave_body_unread {
            // hyper then closes the connection. Unwarned, a client would lose its next request on it.
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        headers.insert(REQUEST_ID, log.trace.request_id_header());
        if snapshot.config.public_url.is_https() {
            headers.insert(header::STRICT_TRANSPORT_SECURITY, HeaderValue::from_static(ONE_YEAR));
        }
        response
    }

    async fn route<'a>(
        &self,
        request: Request<Incoming>,
        snapshot: &'a Snapshot,
        log: &mut RequestLog<'a>,
    ) -> Result<Response, Refusal> {
        let (gateway, dest) = (&self.gateway, log.dest);
        let address = Address::of(&request, snapshot)?;
        let allowed = origin::check(&request, dest, &address, snapshot);
        match address {
            Address::Call => log.note_call(&request.uri().path()[call::PATH.len()..]),
            // A route may be open to other origins.
            Address::App(app, _) if !app.config.routes.is_empty() => {}
            _ => allowed.clone()?,
        }

        let ip = || self.peer.client(request.headers(), &snapshot.config);
        match address {
            Address::App(_, Via::Mount) if dest == FetchDest::Document => {
                allowed.map(|()| assets::page(snapshot))
            }
            Address::App(app, via) => {
                let mut request = request.map(|body| match body.is_end_stream() {
                    true => Body::empty(),
                    false => Body::new(body),
                });
                self.enter_app(&mut request, snapshot, (app, via), allowed, log).await
            }
            // Boxed, so that their larger states do not weigh on every proxied request.
            Address::Call => {
                Box::pin(from_address(
                    ip(),
                    call::endpoint(gateway, snapshot, request, allowed, log),
                ))
                .await
            }
            Address::Surface if request.method() == Method::POST => {
                Box::pin(surface::vet_frames(gateway, snapshot, request)).await
            }
            Address::Surface => Box::pin(surface::endpoint(gateway, snapshot, request)).await,
            Address::Handoff(app) => {
                Box::pin(handoff::endpoint(gateway, snapshot, app, request, dest)).await
            }
            Address::Mcp => {
                Ok(Box::pin(from_address(ip(), mcp::endpoint(gateway, snapshot, request, log)))
                    .await)
            }
            Address::Endpoint | Address::Oauth => {
                Box::pin(from_address(ip(), self.endpoint(request))).await
            }
            Address::Page => Ok(assets::page(snapshot)),
            Address::SharedFile => assets::shared_file(snapshot, &request),
            Address::Bridge => Ok(assets::bridge(&snapshot.proxy.scripts, request.uri())),
            Address::Keys => Ok(assets::keys(&gateway.keys)),
            Address::Alias => Ok(assets::redirect_to_public_url(snapshot, request.uri())),
        }
    }

    async fn endpoint(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let Ok(mut response) = self.endpoints.clone().oneshot(request.map(Body::new)).await;
        response.extensions_mut().remove::<Refusal>().map_or(Ok(response), Err)
    }
}
