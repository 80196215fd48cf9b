//! Forwards a browser's request to an app, and streams the answer back.

mod caching;
mod hop;
mod inbound;
pub mod inject;
mod outbound;

use std::io;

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

use self::inject::Injection;
use crate::{
    estate::{App, Entry},
    route::{Client, Record, Via},
    session::jar,
    upstream::{Failure, Pulse, is_event_stream},
};

pub async fn forward(
    client: &Client,
    app: &App,
    entry: Entry,
    via: Via,
    record: &Record<'_>,
    request: Request<Incoming>,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    let upgrade =
        head.extensions.remove::<OnUpgrade>().filter(|_| hop::is_websocket(&head.headers));
    let (fetch, asked) = (record.fetch, record.uri.path());
    inbound::rewrite(&mut head, client, record.estate, &entry, via);
    record.trace.pass_on(&mut head.headers);
    if upgrade.is_some() {
        hop::upgrade_to_websocket(&mut head.headers);
    } else if body.size_hint().exact().is_none() {
        // Said outright, or hyper would send a GET without its body.
        head.headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }

    let injection = Injection::begin(app, fetch, &mut head);
    let sent = app.copies.send(Request::from_parts(head, Body::new(body))).await;
    let (mut head, body) = sent.map_err(|failure| app.unavailable(&failure))?.into_parts();
    outbound::rewrite(&mut head, app, via, fetch, asked);
    if via == Via::Host || app.config.shared_origin {
        jar::note_paths(&mut head.headers, asked);
    }

    if head.status == StatusCode::SWITCHING_PROTOCOLS {
        let (upstream, pulse) = (head.extensions.remove(), head.extensions.remove());
        let (Some(browser), Some(upstream), Some(pulse)) = (upgrade, upstream, pulse) else {
            return Err(app.unavailable(&Failure::Garbled("switches protocols unasked".into())));
        };
        hop::upgrade_to_websocket(&mut head.headers);
        tokio::spawn(tunnel(browser, upstream, pulse, until_closing(client, entry)?));
        return Ok(Response::from_parts(head, Body::empty()));
    }
    let body = match body.size_hint().exact() {
        Some(_) => Body::new(body),
        // A drain waits for a download, but not for a stream that never ends.
        None if is_event_stream(&head.headers) => open_ended(body, until_closing(client, entry)?),
        None => open_ended(body, entry.revoked(client.gateway.clone())),
    };
    let body = match injection {
        Some(injection) => injection.finish(app, &mut head, body),
        None => Ok(body),
    };
    inject::keep_apart_in_caches(app, &mut head);
    Ok(Response::from_parts(head, body.map_err(|failure| app.unavailable(&failure))?))
}

fn until_closing(
    client: &Client,
    entry: Entry,
) -> Result<impl Future<Output = ()> + use<>, Refusal> {
    let counted = client.gateway.live.open_socket(&entry.session.id)?;
    let stopping = client.gateway.stopping.child_token();
    let revoked = entry.revoked(client.gateway.clone());
    Ok(async move {
        stopping.run_until_cancelled(revoked).await;
        drop(counted);
    })
}

async fn tunnel(
    browser: OnUpgrade,
    upstream: OnUpgrade,
    pulse: Pulse,
    closing: impl Future<Output = ()>,
) {
    let Ok((browser, upstream)) = tokio::try_join!(browser, upstream) else { return };
    let (mut browser, mut upstream) = (TokioIo::new(browser), TokioIo::new(upstream));
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut browser, &mut upstream) => {}
        () = pulse.stopped() => {}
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
