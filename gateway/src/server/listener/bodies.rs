//! Bounds the request bodies that the gateway reads itself. An app's are streamed to the app.

use std::{io, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, Request},
    middleware::map_request,
};
use futures_util::{StreamExt, stream};
use tokio::time::sleep;

const MAX_FORM_BYTES: usize = 64 * 1024;
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub fn bounded(endpoints: Router) -> Router {
    let limit_time = async |request: Request| request.map(|body| with_deadline(TIME_LIMIT, body));
    endpoints.layer(DefaultBodyLimit::max(MAX_FORM_BYTES)).layer(map_request(limit_time))
}

fn with_deadline(limit: Duration, body: Body) -> Body {
    let mut chunks = body.into_data_stream().take_until(Box::pin(sleep(limit)));
    Body::from_stream(stream::poll_fn(move |context| {
        let late = |()| Err(axum::Error::new(io::Error::other("the body took too long to arrive")));
        chunks.poll_next_unpin(context).map(|it| it.or_else(|| chunks.take_result().map(late)))
    }))
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;

    use super::*;

    #[tokio::test]
    async fn a_body_that_trickles_fails_and_never_passes_for_whole() {
        let drops = stream::repeat("x").then(async |drop| {
            sleep(Duration::from_millis(2)).await;
            io::Result::Ok(drop)
        });
        let trickle = with_deadline(Duration::from_millis(20), Body::from_stream(drops));
        let error = to_bytes(trickle, usize::MAX).await.unwrap_err();
        assert_eq!(error.to_string(), "the body took too long to arrive");
        assert_eq!(to_bytes(with_deadline(TIME_LIMIT, "whole".into()), 5).await.unwrap(), "whole");
    }
}
