//! Extractors for the session of a request to the page's host.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::request::Parts;
use loggia_protocol::Refusal;

use crate::{
    audit::not_an_auditor,
    base::refusal::not_signed_in,
    config::Config,
    identity::session::Session,
    server::{Gateway, reply::Refused},
};

/// Extracts the session of a request to the page's host, or refuses with 401.
pub struct SignedIn(pub Arc<Session>);

/// Refuses anyone without a role in `[operators]`.
pub struct OperatorSession(pub Arc<Session>);

/// Refuses anyone without a role in `audit.roles`.
pub struct Auditor;

impl FromRequestParts<Arc<Gateway>> for SignedIn {
    type Rejection = Refused;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Refused> {
        let session = gateway.sessions.find(&parts.headers, None).await?;
        Ok(Self(session.ok_or_else(not_signed_in)?))
    }
}

impl FromRequestParts<Arc<Gateway>> for OperatorSession {
    type Rejection = Refused;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Refused> {
        let message = "The status is for the people who operate this gateway.";
        let session = with_role(parts, gateway, Config::is_operator).await?;
        Ok(Self(session.ok_or_else(|| Refusal::forbidden("role_required", message))?))
    }
}

impl FromRequestParts<Arc<Gateway>> for Auditor {
    type Rejection = Refused;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Refused> {
        with_role(parts, gateway, Config::is_auditor).await?.ok_or_else(not_an_auditor)?;
        Ok(Self)
    }
}

/// The session, or `None` if its person lacks the role.
async fn with_role(
    parts: &mut Parts,
    gateway: &Arc<Gateway>,
    has_role: fn(&Config, &[String]) -> bool,
) -> Result<Option<Arc<Session>>, Refused> {
    let SignedIn(session) = SignedIn::from_request_parts(parts, gateway).await?;
    Ok(has_role(&gateway.snapshot().config, &session.person.roles).then_some(session))
}
