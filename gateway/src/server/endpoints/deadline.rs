//! A query that was sent to a database that then vanished waits for minutes. No request does.

use axum::{body::Body, extract::Request, middleware::Next, response::Response};
use http_body_util::BodyExt;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{base::store::REQUEST_TIMEOUT, server::reply::Refused};

/// Gives up on an endpoint after [`REQUEST_TIMEOUT`]. The time runs from when the request's body has been
/// read or dropped, so that a slow sender is not taken for a silent store.
pub async fn layer(request: Request, next: Next) -> Result<Response, Refused> {
    let received = CancellationToken::new();
    let receiving = received.clone().drop_guard();
    let request = request.map(|body| {
        Body::new(body.map_err(move |cause| {
            let _held_by_the_body = &receiving;
            cause
        }))
    });
    let too_late = async {
        received.cancelled().await;
        sleep(REQUEST_TIMEOUT).await;
    };
    tokio::select! {
        response = next.run(request) => Ok(response),
        () = too_late => Err(loggia_database::no_answer().into()),
    }
}
