//! The gateway's own endpoints on the page's host. Calls and the surface are too frequent for a
//! router, and `route` reaches them directly.

mod agents;
mod approvals;
pub mod assets;
pub mod audit;
mod blocked;
pub mod call;
mod deadline;
mod extract;
pub mod handoff;
mod live;
mod oidc;
mod passkeys;
mod pauses;
mod signin;
mod status;
pub mod surface;

use std::sync::Arc;

use axum::{
    Router,
    body::to_bytes,
    extract::State,
    middleware::{from_fn, map_response},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use loggia_protocol::Refusal;
use serde_json::json;

pub use self::extract::SignedIn;
use super::{
    Gateway, oauth,
    reply::{self, Refused},
};
use crate::base::{fetch_dest::FetchDest, refusal};

pub(super) type Shared = State<Arc<Gateway>>;
type Id = axum::extract::Path<String>;
type Reply = Result<Response, Refused>;

pub fn router(gateway: &Arc<Gateway>) -> Router {
    let mut router = Router::new()
        .route("/_loggia/site", get(site))
        .route("/_loggia/signin/demo", post(signin::persona))
        .route("/_loggia/signout", post(signin::sign_out))
        .merge(oidc::routes())
        .route("/_loggia/status", get(status::endpoint))
        .route("/_loggia/blocked", post(blocked::endpoint))
        .route("/_loggia/live", any(live::endpoint))
        .merge(agents::routes())
        .merge(oauth::routes(gateway))
        .merge(approvals::routes())
        .merge(passkeys::routes())
        .merge(pauses::routes())
        .layer(from_fn(deadline::layer))
        .merge(audit::routes())
        .route("/_loggia/{*file}", assets::files(&assets::FILES))
        .fallback(async || Refused(refusal::not_found()));
    if let Some(demo) = &gateway.demo {
        router = router.nest("/_loggia/demo", demo.clone());
    }
    router.layer(map_response(as_refusal)).with_state(gateway.clone())
}

/// axum turns a wrong method, path or upgrade away in plain text, for neither script nor person.
async fn as_refusal(request: HeaderMap, response: Response) -> Response {
    let kind = response.headers().get(CONTENT_TYPE);
    let is_plain = kind.is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let status = response.status();
    if !status.is_client_error() || !is_plain || response.extensions().get::<Refusal>().is_some() {
        return response;
    }
    let text = to_bytes(response.into_body(), 1024).await.unwrap_or_default();
    let refusal = match status {
        StatusCode::METHOD_NOT_ALLOWED => {
            Refusal::new(status, "method_not_allowed", "This address cannot be used in this way.")
        }
        _ => refusal::with_cause(
            Refusal::new(status, "bad_request", "This request cannot be understood."),
            String::from_utf8_lossy(&text),
        ),
    };
    // A script's answer is made here, so that it keeps the `Allow` that axum is about to add.
    match FetchDest::of(&request).is_navigation() {
        true => Refused(refusal).into_response(),
        false => reply::refusal_json(refusal),
    }
}

/// What the page needs before anyone has signed in.
async fn site(State(gateway): Shared) -> Response {
    let snapshot = gateway.snapshot();
    let personas = snapshot.config.signin.demo.iter().flat_map(|demo| &demo.personas);
    let personas: Vec<_> =
        personas.map(|it| json!({ "id": it.id, "name": it.name, "roles": it.roles })).collect();
    let provider = snapshot.config.signin.oidc.as_ref().map(|oidc| &oidc.name);
    let mut site =
        json!({ "personas": personas, "provider": provider, "demo": gateway.demo.is_some() });
    if snapshot.config.mcp.is_some() {
        site["mcp"] = json!(snapshot.config.public_url.for_mcp_clients());
    }
    reply::json(StatusCode::OK, &site)
}
