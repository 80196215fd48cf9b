//! The protocol's endpoints, each behind the scope that it needs.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{self, DefaultBodyLimit, FromRequest, Path, Query, State},
    http::{StatusCode, request::Parts},
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use loggia_protocol::{
    Answer, Caller, Claims, Delivery, EventPage, EventQuery, MAX_ARGUMENT_BYTES, Receipt, Refusal,
    Scope, ToolList, header, strict_json, well_formed,
};

use crate::{
    App, Error, Kit, Result, action, assertion, assets, changes, dispatch, grant, page, relay,
};

const MAX_DELIVERY_BYTES: usize = 16 * 1024 * 1024;

pub(crate) fn router<A: App>(kit: Kit<A>) -> Router {
    let scope = |scope| from_fn_with_state((kit.verifier().clone(), scope), assertion::require);
    let tools = Router::new()
        .route("/_loggia/tools", get(list))
        .route("/_loggia/tools/{name}", post(call))
        .route("/_loggia/tools/{name}/review", post(review))
        .layer(DefaultBodyLimit::max(MAX_ARGUMENT_BYTES))
        .layer(scope(Scope::Tools));
    let relay = Router::new()
        .route("/_loggia/changes", get(changes))
        .route("/_loggia/events", get(outbox))
        .route("/_loggia/inbox", post(inbox))
        .layer(DefaultBodyLimit::max(MAX_DELIVERY_BYTES))
        .layer(scope(Scope::Relay));
    let pages = A::pages()
        .fallback(page::not_found)
        .layer(from_fn_with_state(kit.clone(), page::finish))
        .merge(assets::router())
        .layer(scope(Scope::Browse));
    tools.merge(relay).merge(pages).with_state(kit)
}

async fn list<A: App>(
    State(kit): State<Kit<A>>,
    Extension(who): Extension<Arc<Claims>>,
) -> Result<Json<ToolList>> {
    let state = kit.app().state(kit.read().await?.db(), &who).await?;
    Ok(Json(action::list(kit.actions(), &who, &state)))
}

async fn call<A: App>(State(kit): State<Kit<A>>, request: dispatch::Request) -> Result<Response> {
    kit.uninterrupted(dispatch::call(kit.clone(), request)).await.map(respond)
}

async fn review<A: App>(State(kit): State<Kit<A>>, request: dispatch::Request) -> Result<Response> {
    Ok(match dispatch::review(kit, request).await? {
        Some(outcome) => respond(outcome.into()),
        None => StatusCode::NOT_FOUND.into_response(),
    })
}

fn respond(answer: Answer) -> Response {
    (answer.result.status(), Json(answer)).into_response()
}

async fn changes<A: App>(State(kit): State<Kit<A>>) -> Response {
    let (changes, stopping) = kit.subscribe();
    changes::stream(changes, stopping).into_response()
}

async fn outbox<A: App>(
    State(kit): State<Kit<A>>,
    Query(query): Query<EventQuery>,
) -> Result<Json<EventPage>> {
    relay::outbox(&kit, query).await.map(Json)
}

async fn inbox<A: App>(State(kit): State<Kit<A>>, body: Bytes) -> Result<Json<Receipt>> {
    let delivery: Delivery = serde_json::from_slice(&well_formed(&body)).map_err(|cause| {
        let message = format!("The delivery cannot be read: {cause}.");
        Refusal::new(StatusCode::BAD_REQUEST, "malformed_json", message)
    })?;
    kit.uninterrupted(relay::inbox(kit.clone(), delivery)).await.map(Json)
}

impl<A: App> FromRequest<Kit<A>> for dispatch::Request {
    type Rejection = Error;

    async fn from_request(request: extract::Request, kit: &Kit<A>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let Path(action) = axum::RequestPartsExt::extract::<Path<String>>(&mut parts).await?;
        let who = claims(&parts)?;
        let caller = Caller::from_headers(&parts.headers);
        let context = parts.headers.get(header::CONTEXT);
        let context = context.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        let token = parts.headers.remove(header::GRANT);

        let body = Bytes::from_request(extract::Request::from_parts(parts, body), kit).await;
        let body = body.map_err(|rejection| {
            let message =
                format!("The arguments must arrive whole, in {MAX_ARGUMENT_BYTES} bytes.");
            Refusal::new(rejection.status(), "invalid_body", message)
        })?;
        let arguments = strict_json::parse(&body).map_err(|error| {
            let message = format!("The arguments are not JSON: {error}.");
            Refusal::new(StatusCode::BAD_REQUEST, "invalid_json", message)
        })?;
        let grant = match token {
            Some(token) => Some(
                grant::verify(kit.verifier(), token.as_bytes(), &who, &action, &arguments).await?,
            ),
            None => None,
        };
        Ok(Self { action, arguments, who, caller, context, grant })
    }
}

pub(crate) fn claims(parts: &Parts) -> Result<Arc<Claims>> {
    let who = parts.extensions.get().cloned();
    Ok(who.ok_or_else(|| anyhow::anyhow!("the route is outside the kit's assertion check"))?)
}
