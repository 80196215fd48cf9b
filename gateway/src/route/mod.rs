//! The life of a request: where it is addressed, who may send it, and what answers it.

mod address;
mod origin;
pub mod path;
mod peer;
mod record;
mod trace;

use std::{net::IpAddr, sync::Arc};

use axum::{Router, body::Body, response::Response};
use http::{HeaderValue, Method, Request, Version, header};
use hyper::body::{Body as _, Incoming};
use loggia_protocol::Refusal;
use tower::ServiceExt;

use self::{address::Address, peer::Peer};
pub use self::{address::Via, origin::Fetch, peer::FORWARDED_FOR, record::Record, trace::Trace};
use crate::{
    Gateway, call,
    estate::{App, Entry, Estate},
    proxy, reply,
    session::{self, handoff},
    surface, web,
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
        let estate = self.gateway.estate();
        let mut record = Record::begin(&request, &self.peer, &estate);
        let has_http1_body = request.version() < Version::HTTP_2 && !request.body().is_end_stream();
        let routed = self.route(request, &estate, &mut record).await;
        let may_leave_body_unread = has_http1_body && routed.is_err();
        let status = routed.as_ref().map_or_else(|refusal| refusal.status, Response::status);
        record.finish(&self.gateway, status, routed.as_ref().err());

        let (request_id, home) = (record.trace.request_id(), estate.config.public_url.url());
        let mut response = routed.unwrap_or_else(|refusal| match record.fetch {
            Fetch::Document => reply::refusal_page(&refusal, request_id, Some(home.as_str())),
            Fetch::Frame => reply::refusal_page(&refusal, request_id, None),
            Fetch::Resource | Fetch::Data => reply::refusal_json(refusal),
        });
        // Over HTTP/2 hyper would send the body, which clients take for a broken stream.
        if record.method == Method::HEAD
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
        headers.insert(trace::REQUEST_ID, record.trace.request_id_header());
        if estate.config.public_url.is_https() {
            headers.insert(header::STRICT_TRANSPORT_SECURITY, HeaderValue::from_static(ONE_YEAR));
        }
        response
    }

    async fn route<'a>(
        &self,
        mut request: Request<Incoming>,
        estate: &'a Arc<Estate>,
        record: &mut Record<'a>,
    ) -> Result<Response, Refusal> {
        let (gateway, fetch) = (&self.gateway, record.fetch);
        let address = Address::of(&request, estate)?;
        let allowed = origin::check(&request, fetch, &address, estate);
        match address {
            Address::Call => record.note_call(&request.uri().path()[call::PATH.len()..]),
            _ => allowed.clone()?,
        }

        match address {
            Address::App(_, Via::Mount) if fetch == Fetch::Document => Ok(web::page(estate)),
            Address::App(app, via) => self.enter_app(request, estate, app, via, record).await,
            // Boxed, so that their larger states do not weigh on every proxied request.
            Address::Call => {
                request.extensions_mut().insert(record.trace.clone());
                let count_as = |tool: &str| record.note_call(tool);
                Box::pin(call::endpoint::call(gateway, estate, request, allowed, count_as)).await
            }
            Address::Surface if request.method() == Method::POST => {
                Box::pin(surface::frames::endpoint(gateway, estate, request)).await
            }
            Address::Surface => Box::pin(surface::endpoint(gateway, estate, request)).await,
            Address::Handoff(app) => {
                Box::pin(handoff::endpoint(gateway, estate, app, request, fetch)).await
            }
            Address::Endpoint => Box::pin(self.endpoint(request)).await,
            Address::Page => Ok(web::page(estate)),
            Address::SharedFile => web::shared_file(estate, &request),
            Address::Bridge(bridge) => Ok(web::bridge(bridge, request.uri())),
            Address::Keys => Ok(web::keys(&gateway.keys)),
            Address::Alias => Ok(web::redirect_to_public_url(estate, request.uri())),
        }
    }

    async fn enter_app<'a>(
        &self,
        request: Request<Incoming>,
        estate: &Estate,
        app: &'a Arc<App>,
        via: Via,
        record: &mut Record<'a>,
    ) -> Result<Response, Refusal> {
        record.app = Some(app);
        let host_of = (via == Via::Host).then_some(app.id());
        let Some(session) = self.gateway.sessions.find(request.headers(), host_of).await? else {
            let can_hand_off = via == Via::Host && request.method() == Method::GET;
            return match can_hand_off && record.fetch.is_navigation() {
                true => {
                    let to = request.uri().path_and_query().map_or("/", |target| target.as_str());
                    Ok(handoff::begin(estate, app, request.headers(), to))
                }
                false => Err(session::not_signed_in()),
            };
        };
        record.session = estate.config.log.access.then(|| session.clone());
        let entry = Entry::admit(session, app)?;
        proxy::forward(self, app, entry, via, record, request).await
    }

    async fn endpoint(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let Ok(mut response) = self.endpoints.clone().oneshot(request.map(Body::new)).await;
        response.extensions_mut().remove::<Refusal>().map_or(Ok(response), Err)
    }
}
