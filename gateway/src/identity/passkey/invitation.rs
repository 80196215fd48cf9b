//! A one-time link that stands in for a forced sign-in, where the provider has none.
//!
//! It works only in a session of the person whom it names, so neither the link nor a cookie is
//! enough alone.

use std::time::Duration;

use jiff::Timestamp;
use loggia_database::{Database, Transaction};
use loggia_protocol::{Digest, Refusal, random_id};
use serde_json::json;

use super::store;
use crate::{
    audit::{self, Entry, Kind},
    base::store::{
        lock::{self, Lock},
        transaction::TxResult,
    },
    identity::session::{self, Session},
};

/// Followed by `?code=`. No log has a query.
pub const PATH: &str = "/_loggia/passkeys/invited";

pub struct Invitation {
    pub code: String,
    pub expires: Timestamp,
}

/// Replaces any that the person had. `None` if they have a passkey, which alone can vouch for another.
pub async fn create(
    database: &Database,
    sub: &str,
    lifetime: Duration,
) -> anyhow::Result<Option<Invitation>> {
    let mut transaction = lock::begin(database, Lock::Person(sub)).await?;
    if store::any(&mut *transaction, sub).await? {
        return Ok(None);
    }
    let now = Timestamp::from_millisecond(loggia_database::now_ms(&mut transaction).await?)?;
    let invitation = Invitation { code: random_id(), expires: now + lifetime };
    withdraw(&mut transaction, sub).await?;
    sqlx::query("INSERT INTO passkey_invitations VALUES ($1, $2, $3)")
        .bind(sub)
        .bind(Digest::of_bytes(&invitation.code).to_string())
        .bind(invitation.expires.as_millisecond())
        .execute(&mut *transaction)
        .await?;
    let entry = Entry { sub: Some(sub.into()), ..Entry::new(Kind::Passkey, "invited") };
    let entry = entry.with_detail(json!({ "expires": invitation.expires }));
    audit::append(&mut transaction, &entry).await?;
    transaction.commit().await?;
    Ok(Some(invitation))
}

/// Uses the invitation up. The session may then add a first passkey, as after a forced sign-in,
/// and only with the new cookie that this returns.
pub async fn accept(
    transaction: &mut Transaction,
    session: &Session,
    code: &str,
) -> TxResult<String> {
    let sub = &session.person.sub;
    let take = sqlx::query(
        "DELETE FROM passkey_invitations
         WHERE sub = $1 AND digest = $2 AND expires_ms > (SELECT now_ms FROM clock)",
    );
    let take = take.bind(sub).bind(Digest::of_bytes(code).to_string());
    if take.execute(&mut **transaction).await?.rows_affected() == 0 {
        let message = format!(
            "This link has been used, has expired, or is for someone other than {}. Ask your \
             administrator for a new one.",
            session.person.name
        );
        return Err(Refusal::forbidden("unknown_invitation", message).into());
    }
    session::store::remove_page_cookies(transaction, &session.id).await?;
    session::store::mark_proved(transaction, &session.id).await?;
    let entry = Entry::new(Kind::Passkey, "invitation_used").by(sub, &session.id);
    audit::append(transaction, &entry).await?;
    Ok(session::store::add_cookie(transaction, &session.id, None).await?)
}

pub(super) async fn withdraw(transaction: &mut Transaction, sub: &str) -> sqlx::Result<()> {
    let query = sqlx::query("DELETE FROM passkey_invitations WHERE sub = $1");
    query.bind(sub).execute(&mut **transaction).await.map(drop)
}
