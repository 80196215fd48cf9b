//! Verifies a grant, and stores its call's answer so that a resend does not run again.

use axum::http::StatusCode;
use loggia_protocol::{Answer, Claims, Digest, Grant, Outcome, Refusal};
use serde_json::Value;

use crate::{Db, Result, assertion::Verifier};

/// The gateway sends a grant again for an hour at most. The margin covers clock skew and restores.
const RETENTION_MS: i64 = 30 * 24 * 3_600_000;

pub(crate) async fn verify(
    verifier: &Verifier,
    token: &[u8],
    who: &Claims,
    action: &str,
    arguments: &Value,
) -> Result<Grant, Refusal> {
    let invalid = |why: &str| {
        Refusal::forbidden("invalid_grant", format!("The grant is not accepted: {why}."))
    };
    let grant: Grant = verifier.decode(token, Grant::TYPE, invalid).await?;
    if grant.sub != who.sub {
        Err(invalid("another person approved it"))
    } else if grant.tool != action {
        Err(invalid("it is for another tool"))
    } else if grant.arguments_digest != Digest::of(arguments) {
        Err(invalid("it is for other arguments"))
    } else {
        Ok(grant)
    }
}

pub(crate) async fn stored_answer(db: &mut Db, grant: &Grant) -> Result<Option<Answer>> {
    let stored = sqlx::query_as("SELECT status, answer FROM kit_grants WHERE id = $1");
    let stored: Option<(i64, String)> = stored.bind(&grant.id).fetch_optional(db).await?;
    let Some((status, answer)) = stored else { return Ok(None) };
    let mut answer: Answer = serde_json::from_str(&answer)?;
    if let Outcome::Refused(refusal) = &mut answer.result {
        refusal.status = StatusCode::from_u16(status.try_into()?)?;
    }
    Ok(Some(answer))
}

pub(crate) async fn store_answer(db: &mut Db, grant: &Grant, answer: &Answer) -> Result<()> {
    sqlx::query("DELETE FROM kit_grants WHERE stored_ms < (SELECT now_ms FROM clock) - $1")
        .bind(RETENTION_MS)
        .execute(&mut *db)
        .await?;
    sqlx::query("INSERT INTO kit_grants SELECT $1, $2, $3, now_ms FROM clock")
        .bind(&grant.id)
        .bind(i64::from(answer.result.status().as_u16()))
        .bind(serde_json::to_string(answer)?)
        .execute(db)
        .await?;
    Ok(())
}
