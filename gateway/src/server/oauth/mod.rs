//! The OAuth server's endpoints, and how a client discovers them.

pub mod authorize;
mod consent;
mod token;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::{HeaderName, HeaderValue, StatusCode, header, request::Parts};
use loggia_protocol::Refusal;
use serde_json::json;
use url::Url;

use super::{Gateway, endpoints::Shared, mcp, reply};
use crate::{
    base::refusal::{bad_request, not_found},
    config::{PublicUrl, is_loopback_name},
};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const MCP_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
const AUTHORIZE: &str = "/_loggia/oauth/authorize";
const TOKEN: &str = "/_loggia/oauth/token";
const REGISTER: &str = "/_loggia/oauth/register";
const REVOKE: &str = "/_loggia/oauth/revoke";
/// Unlike the others, this is a path of the page's, and only the page may post to it.
const CONSENT: &str = "/_loggia/oauth/consent";

pub fn is_for_clients(path: &str) -> bool {
    [RESOURCE_METADATA, MCP_METADATA, SERVER_METADATA, AUTHORIZE, TOKEN, REGISTER, REVOKE]
        .contains(&path)
}

pub fn routes(gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    Router::new()
        .route(RESOURCE_METADATA, get(resource_metadata))
        .route(MCP_METADATA, get(resource_metadata))
        .route(SERVER_METADATA, get(server_metadata))
        .route(AUTHORIZE, get(authorize::ask))
        .route(TOKEN, post(token::exchange))
        .route(REGISTER, post(token::register))
        .route(REVOKE, post(token::revoke))
        .route(CONSENT, post(authorize::answer))
        .route_layer(from_fn_with_state(gateway.clone(), guard))
}

/// No other site's page may use these endpoints or `/mcp`, whatever its name resolves to.
pub fn check_origin(request: &Parts, public: &PublicUrl) -> Result<(), Refusal> {
    match request.headers.get(header::ORIGIN) {
        Some(origin) if origin != public.origin() && *origin != issuer(request, public) => {
            Err(Refusal::forbidden("cross_origin", "No other site's page may send this request."))
        }
        _ => Ok(()),
    }
}

/// Tells a client without a good token where to begin.
pub fn challenge(request: &Parts, public: &PublicUrl) -> Option<(HeaderName, HeaderValue)> {
    let has_token = request.headers.contains_key(header::AUTHORIZATION);
    let error = if has_token { r#"error="invalid_token", "# } else { "" };
    let value =
        format!(r#"Bearer {error}resource_metadata="{}{MCP_METADATA}""#, issuer(request, public));
    Some((header::WWW_AUTHENTICATE, value.try_into().ok()?))
}

/// The gateway's origin, by the name that the client used.
fn issuer(request: &Parts, public: &PublicUrl) -> String {
    let host = request.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let host = request.uri.authority().map(|it| it.as_str()).or(host).unwrap_or_default();
    let used = Url::parse(&format!("{}://{host}", public.url().scheme())).ok();
    let alias = used.filter(|url| is_alias(url, public));
    alias.map_or_else(|| public.origin().into(), |url| url.origin().ascii_serialization())
}

fn is_alias(url: &Url, public: &PublicUrl) -> bool {
    public.is_loopback()
        && url.scheme() == public.url().scheme()
        && url.host_str().is_some_and(is_loopback_name)
}

/// `url`'s origin, if that is the gateway's. On another port, a loopback name is another program's.
fn own_origin(url: &Url, public: &PublicUrl) -> Option<String> {
    let is_alias = is_alias(url, public) && url.port() == public.url().port();
    Some(url.origin().ascii_serialization()).filter(|it| is_alias || it == public.origin())
}

/// A client that names no resource gets the only one that there is.
fn check_resource(resource: Option<&str>, public: &PublicUrl) -> Result<(), Refusal> {
    let is_ours = |url: Url| {
        let rest = own_origin(&url, public).and_then(|it| url.as_str().strip_prefix(&it));
        rest.is_some_and(|path| path.trim_end_matches('/') == mcp::PATH)
    };
    match resource.is_none_or(|it| Url::parse(it).is_ok_and(is_ours)) {
        true => Ok(()),
        false => Err(bad_request(
            "invalid_target",
            format!("The only resource here is {public}{}.", mcp::PATH),
        )),
    }
}

async fn guard(State(gateway): Shared, request: axum::extract::Request, next: Next) -> Response {
    let (config, (head, body)) = (gateway.snapshot().config.clone(), request.into_parts());
    let allowed = config.mcp.as_ref().ok_or_else(not_found);
    match allowed.and_then(|_| check_origin(&head, &config.public_url)) {
        Ok(()) => next.run(http::Request::from_parts(head, body)).await,
        Err(refusal) => reply::Refused(refusal).into_response(),
    }
}

async fn resource_metadata(State(gateway): Shared, request: Parts) -> Response {
    let issuer = issuer(&request, &gateway.snapshot().config.public_url);
    let metadata = json!({
        "resource": format!("{issuer}{}", mcp::PATH),
        "resource_name": "Loggia",
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
    });
    reply::json(StatusCode::OK, &metadata)
}

async fn server_metadata(State(gateway): Shared, request: Parts) -> Response {
    let config = &gateway.snapshot().config;
    let issuer = issuer(&request, &config.public_url);
    let mut metadata = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}{AUTHORIZE}"),
        "token_endpoint": format!("{issuer}{TOKEN}"),
        "revocation_endpoint": format!("{issuer}{REVOKE}"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
    });
    if config.mcp.as_ref().is_some_and(|mcp| mcp.registration) {
        metadata["registration_endpoint"] = json!(format!("{issuer}{REGISTER}"));
    }
    // A client that sees this does not try to register.
    if config.mcp.as_ref().is_some_and(|mcp| !mcp.metadata_hosts.is_empty()) {
        metadata["client_id_metadata_document_supported"] = json!(true);
    }
    reply::json(StatusCode::OK, &metadata)
}
