//! Forwards a browser's request to an app, and streams the answer back.

mod caching;
pub mod callers;
mod hop;
mod inbound;
pub mod inject;
mod outbound;

use std::{io, sync::Arc};

use axum::{body::Body, response::Response};
use futures_util::{StreamExt, stream};
use http::{HeaderValue, Request, StatusCode, header};
use http_body_util::{BodyStream, StreamBody};
use hyper::{
    body::{Body as _, Incoming},
    upgrade::OnUpgrade,
};
use hyper_util::rt::TokioIo;
use loggia_protocol::Refusal;
use tokio_util::sync::CancellationToken;

use self::inject::{Injection, script::Scripts};
use crate::{
    apps::{
        App, AppRegistry, Via, Visitor, host_check,
        upstream::{Activity, Failure, RESPONSE_TIMEOUT, is_event_stream},
    },
    base::{
        Current,
        fetch_dest::FetchDest,
        headers::{interned, is_websocket},
        path,
        push::PushHub,
        refusal,
        trace::Trace,
    },
    config::{AppConfig, PublicUrl, ToolSource},
    identity::session::{Sessions, jar},
};

/// The proxy, for one config.
pub struct Proxy {
    /// What is injected into apps' documents.
    pub scripts: Scripts,
    /// The policy that lets only an app itself and the page frame it.
    frame_ancestors: HeaderValue,
    registry: Current<AppRegistry>,
    sessions: Arc<Sessions>,
    push: Arc<PushHub>,
    stopping: CancellationToken,
}

/// What routing has learnt of a request.
pub struct Routed<'a> {
    pub via: Via,
    pub dest: FetchDest,
    /// As the client asked for it.
    pub path: &'a str,
    pub forwarded_for: HeaderValue,
    pub trace: &'a Trace,
    /// The origin of the other app whose page sent it.
    pub caller: Option<HeaderValue>,
}

impl Proxy {
    pub fn new(
        page: &PublicUrl,
        registry: Current<AppRegistry>,
        sessions: Arc<Sessions>,
        push: Arc<PushHub>,
        stopping: CancellationToken,
    ) -> Self {
        let frame_ancestors = interned(&format!("frame-ancestors 'self' {page}"));
        Self { scripts: Scripts::new(page), frame_ancestors, registry, sessions, push, stopping }
    }

    pub fn with_page(&self, page: &PublicUrl) -> Self {
        let Self { registry, sessions, push, stopping, .. } = self;
        Self::new(page, registry.clone(), sessions.clone(), push.clone(), stopping.clone())
    }

    pub async fn forward(
        self: &Arc<Self>,
        visitor: &Visitor,
        Routed { via, dest, path: asked, forwarded_for, trace, caller }: Routed<'_>,
        request: &mut Request<Body>,
    ) -> Result<Response, Refusal> {
        let app = visitor.app();
        let upgrade = request.extensions_mut().remove::<OnUpgrade>();
        let upgrade = upgrade.filter(|_| is_websocket(request.headers()));
        // These two read the gateway's cookies, which the app does not get.
        let notes = jar::Notes::of(request.headers());
        let injection = Injection::begin(visitor, self, dest, request);
        inbound::rewrite(request, visitor, via, forwarded_for);
        // Through the proxy, a script could call the tools with no rule, approval or audit entry.
        if reaches_mcp_endpoint(&app.config, request.uri().path()) {
            return Err(refusal::not_found());
        }
        trace.pass_on(request.headers_mut());
        if upgrade.is_some() {
            hop::upgrade_to_websocket(request.headers_mut());
        } else if request.body().size_hint().exact().is_none() {
            // Said outright, or hyper would send a GET without its body.
            let chunked = HeaderValue::from_static("chunked");
            request.headers_mut().insert(header::TRANSFER_ENCODING, chunked);
        }

        let sent = app.replicas.send_to_any(request).await;
        let (_, response) = sent.map_err(|failure| upstream_refusal(app, &failure))?;
        let (mut head, body) = response.into_parts();
        if host_check::may_refuse_host(head.status)
            && matches!(&asked[app.addresses(via).prefix.len()..], "" | "/")
        {
            host_check::begin(app, via);
        }
        if let Visitor::Anonymous(_) = visitor {
            // Any site can cause this request, and must not replace a person's login to the app.
            head.headers.remove(header::SET_COOKIE);
        }
        outbound::rewrite(&mut head, app, via, dest, asked, &self.frame_ancestors);
        if via == Via::Host || app.config.shared_origin {
            notes.add(&mut head.headers, asked);
        }
        if !app.config.called_from.is_empty() {
            callers::share(&mut head.headers, caller);
        }

        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            let (upstream, activity) = (head.extensions.remove(), head.extensions.remove());
            let (Some(browser), Some(upstream), Some(activity)) = (upgrade, upstream, activity)
            else {
                return Err(app.unavailable(&Failure::Invalid("switches protocols unasked".into())));
            };
            hop::upgrade_to_websocket(&mut head.headers);
            tokio::spawn(tunnel(browser, upstream, activity, self.until_closing(visitor)?));
            return Ok(Response::from_parts(head, Body::empty()));
        }
        let body = match body.size_hint().exact() {
            Some(_) => Body::new(body),
            // A drain waits for a download, but not for a stream that never ends.
            None if is_event_stream(&head.headers) => {
                open_ended(body, self.until_closing(visitor)?)
            }
            None => open_ended(body, self.until_revoked(visitor)),
        };
        let body = match injection {
            Some(injection) => injection.finish(app, &mut head, body),
            None => Ok(body),
        };
        inject::keep_apart_in_caches(app, &mut head);
        Ok(Response::from_parts(head, body.map_err(|failure| app.unavailable(&failure))?))
    }

    fn until_revoked(self: &Arc<Self>, visitor: &Visitor) -> impl Future<Output = ()> + use<> {
        let (proxy, visitor) = (self.clone(), visitor.clone());
        async move { visitor.revoked(&proxy.sessions, &proxy.registry).await }
    }

    /// Also ends at a drain, and counts as one of the session's sockets until then.
    fn until_closing(
        self: &Arc<Self>,
        visitor: &Visitor,
    ) -> Result<impl Future<Output = ()> + use<>, Refusal> {
        let counted = self.push.open_socket(visitor.socket_owner())?;
        let (stopping, revoked) = (self.stopping.child_token(), self.until_revoked(visitor));
        Ok(async move {
            stopping.run_until_cancelled(revoked).await;
            drop(counted);
        })
    }
}

fn reaches_mcp_endpoint(app: &AppConfig, path: &str) -> bool {
    let ToolSource::Mcp(mcp) = &app.tools else { return false };
    let servers = mcp.import.upstreams.as_ref().unwrap_or(&app.upstreams);
    servers.iter().any(|it| app.upstreams.contains(it)) && path::reaches(path, &mcp.path)
}

fn upstream_refusal(app: &App, failure: &Failure) -> Refusal {
    if matches!(failure, Failure::TimedOut) && app.replicas.all().iter().all(|it| it.is_up()) {
        let seconds = app.config.timeout.unwrap_or(RESPONSE_TIMEOUT).as_secs_f64();
        let message = format!(
            "A page had not begun its answer after {seconds} s. If it needs longer, raise `timeout`."
        );
        app.hints.note("timeout", message);
    }
    app.unavailable(failure)
}

async fn tunnel(
    browser: OnUpgrade,
    upstream: OnUpgrade,
    activity: Activity,
    closing: impl Future<Output = ()>,
) {
    let Ok((browser, upstream)) = tokio::try_join!(browser, upstream) else { return };
    let (mut browser, mut upstream) = (TokioIo::new(browser), TokioIo::new(upstream));
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut browser, &mut upstream) => {}
        () = activity.stopped() => {}
        () = closing => {}
    }
}

/// A body of no stated length may be an endless stream, so it is cut when the person's access ends.
/// It is cut with an error: a clean end would pass half a download off as the whole.
fn open_ended(body: Incoming, revoked: impl Future<Output = ()> + Send + 'static) -> Body {
    let mut frames = BodyStream::new(body).take_until(Box::pin(revoked));
    Body::new(StreamBody::new(stream::poll_fn(move |context| {
        frames.poll_next_unpin(context).map(|frame| match frame {
            Some(frame) => Some(frame.map_err(io::Error::other)),
            None => frames.take_result().map(|()| Err(io::Error::other("access was revoked"))),
        })
    })))
}
