//! Verifies the gateway's assertion, which every request must carry.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};
use jsonwebtoken::{Algorithm, Validation, errors::ErrorKind};
use loggia_protocol::{Claims, Refusal, Scope, header};
use moka::sync::Cache;
use serde::de::DeserializeOwned;
use tracing::Instrument;
use url::Url;

use crate::{Result, keys::Keys};

/// How far the gateway's clock may be behind this machine's.
const SKEW_SECONDS: u64 = 30;

pub(crate) struct Verifier {
    keys: Keys,
    validation: Validation,
    /// Tells `loggia try` and `loggia doctor` which assertions this app takes.
    expected: serde_json::Value,
    verified: Cache<Vec<u8>, Arc<Claims>>,
}

/// Middleware that puts the request's `Arc<Claims>` among its extensions, or refuses it.
pub(crate) async fn require(
    State((verifier, scope)): State<(Arc<Verifier>, Scope)>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let token = request.headers().get(header::ASSERTION);
    let token = token.ok_or_else(|| {
        unauthorized("there is none; go through the gateway").with_data(&verifier.expected)
    })?;
    let who = verifier.claims(token.as_bytes()).await?;
    if who.scope != scope {
        let message =
            format!("This path needs an assertion with scope {}.", serde_json::json!(scope));
        return Err(Refusal::forbidden("wrong_scope", message).into());
    }
    request.extensions_mut().insert(who);
    // The gateway's log has the same id. At this level, the span shows whenever a failure does.
    let id = request.headers().get("x-request-id").and_then(|id| id.to_str().ok());
    let span = tracing::error_span!("request", id);
    Ok(next.run(request).instrument(span).await)
}

fn unauthorized(why: &str) -> Refusal {
    let message = format!("The assertion is not accepted: {why}.");
    Refusal::new(StatusCode::UNAUTHORIZED, "invalid_assertion", message)
}

impl Verifier {
    pub fn new(issuer: &str, audience: &str, jwks_url: Url) -> reqwest::Result<Self> {
        let mut validation = Validation::new(Algorithm::ES256);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        validation.leeway = SKEW_SECONDS;
        let lifetime = Duration::from_secs(Claims::LIFETIME_SECONDS.unsigned_abs());
        let verified = Cache::builder().max_capacity(100_000).time_to_live(lifetime).build();
        let expected = serde_json::json!({ "iss": issuer, "aud": audience });
        Ok(Self { keys: Keys::new(jwks_url)?, validation, expected, verified })
    }

    async fn claims(&self, token: &[u8]) -> Result<Arc<Claims>, Refusal> {
        let earliest = jiff::Timestamp::now().as_second() - SKEW_SECONDS.cast_signed();
        if let Some(claims) = self.verified.get(token).filter(|claims| claims.exp >= earliest) {
            return Ok(claims);
        }
        let claims = Arc::<Claims>::new(self.decode(token, Claims::TYPE, unauthorized).await?);
        self.verified.insert(token.into(), claims.clone());
        Ok(claims)
    }

    /// The payload of a current JWT of type `kind` that the gateway signed for this app.
    pub async fn decode<T: DeserializeOwned>(
        &self,
        token: &[u8],
        kind: &str,
        refuse: impl Fn(&str) -> Refusal,
    ) -> Result<T, Refusal> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("it is not a JWT"))?;
        if header.alg != Algorithm::ES256 || header.typ.as_deref() != Some(kind) {
            return Err(refuse(&format!("it is not an ES256 token of type {kind}")));
        }
        let kid = header.kid.ok_or_else(|| refuse("it names no key"))?;
        let key = self.keys.find(&kid).await.map_err(|_| {
            let message = "The app cannot fetch the gateway's keys. Its log says why.";
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "keys_unreachable", message)
        })?;
        let key = key.ok_or_else(|| refuse("the gateway does not publish its key"))?;
        let decoded = jsonwebtoken::decode(token, &key, &self.validation);
        decoded.map(|token| token.claims).map_err(|error| {
            refuse(match error.kind() {
                ErrorKind::ExpiredSignature => "it has expired",
                ErrorKind::InvalidIssuer => "its issuer is not this app's --issuer",
                ErrorKind::InvalidAudience => "it is for another app than this one's --id",
                ErrorKind::InvalidSignature => "its signature is wrong",
                _ => "it is malformed",
            })
        })
    }
}
