//! The endpoints that a client posts to: registering, and getting and giving up tokens.

use axum::{
    body::{Body, to_bytes},
    extract::State,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::StatusCode;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::json;

use super::{Shared, authorize::parameters, check_resource};
use crate::{
    base::{
        refusal::bad_request,
        store::{transaction::TxError, unavailable},
    },
    identity::oauth::{
        Client, consents,
        tokens::{self, Exchange, Grant},
    },
    server::reply,
};

const MAX_BODY_BYTES: usize = 16 * 1024;

#[derive(Deserialize)]
struct Form {
    grant_type: Option<String>,
    client_id: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    resource: Option<String>,
    token: Option<String>,
}

/// A refusal in OAuth's shape.
pub struct Error(Refusal);

pub async fn register(State(gateway): Shared, body: Body) -> Result<Response, Error> {
    let config = &gateway.snapshot().config;
    let mcp = config.mcp.as_ref().filter(|mcp| mcp.registration).ok_or_else(|| {
        Refusal::forbidden("access_denied", "This gateway allows only the agents that it knows.")
    })?;
    let metadata = serde_json::from_slice(&read(body).await?).map_err(|cause| {
        bad_request("invalid_client_metadata", format!("The metadata cannot be read: {cause}."))
    })?;
    let (client_id, client) = Client::register(metadata, config, mcp)?;
    let registered = json!({
        "client_id": client_id,
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    Ok(reply::json(StatusCode::CREATED, &registered))
}

pub async fn exchange(State(gateway): Shared, body: Body) -> Result<Response, Error> {
    let (config, form) = (&gateway.snapshot().config, parameters::<Form>(&read(body).await?)?);
    let grant = match required("grant_type", &form.grant_type)? {
        "authorization_code" => Grant::Code {
            code: required("code", &form.code)?,
            verifier: required("code_verifier", &form.code_verifier)?,
            redirect_uri: form.redirect_uri.as_deref(),
        },
        "refresh_token" => Grant::Refresh(required("refresh_token", &form.refresh_token)?),
        _ => {
            Err(bad_request("unsupported_grant_type", "Use authorization_code or refresh_token."))?
        }
    };
    let client_id = required("client_id", &form.client_id)?;
    check_resource(form.resource.as_deref(), &config.public_url)?;
    match tokens::exchange(&gateway.database, config, client_id, grant).await {
        Ok(Exchange::Issued(tokens)) => Ok(reply::json(StatusCode::OK, &tokens)),
        Ok(Exchange::Reused(stored)) => {
            gateway.disconnect(&stored, "token_reused").await?;
            let message = "This refresh token was replaced long ago, so the connection has ended.";
            Err(bad_request("invalid_grant", message).into())
        }
        Err(TxError::Refused(refusal)) => Err(refusal.into()),
        Err(TxError::Failed(cause)) => Err(unavailable(cause).into()),
    }
}

/// Whoever holds a token may give it up. An unknown one is no error.
pub async fn revoke(State(gateway): Shared, body: Body) -> Result<StatusCode, Error> {
    let (database, form) = (&gateway.database, parameters::<Form>(&read(body).await?)?);
    let id = tokens::connection_of(database, required("token", &form.token)?).await;
    if let Some(id) = id.map_err(unavailable)?
        && let Some(stored) = consents::find(database, &id).await.map_err(unavailable)?
    {
        gateway.disconnect(&stored, "revoked").await?;
    }
    Ok(StatusCode::OK)
}

async fn read(body: Body) -> Result<Bytes, Refusal> {
    to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| Refusal {
        status: StatusCode::PAYLOAD_TOO_LARGE,
        ..bad_request("invalid_request", "The body is over 16 KiB, or did not all arrive.")
    })
}

fn required<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str, Refusal> {
    value.as_deref().ok_or_else(|| bad_request("invalid_request", format!("`{name}` is missing.")))
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Refusal { status, code, message, .. } = self.0;
        let code = if status.is_server_error() { "temporarily_unavailable" } else { &code };
        reply::json(status, &json!({ "error": code, "error_description": message }))
    }
}
