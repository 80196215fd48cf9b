//! Adding and removing passkeys. The first needs a fresh sign-in or an invitation, and every later
//! change needs one that the person has, so a session alone cannot give itself the right to approve.

use std::time::Duration;

use loggia_database::{Database, Transaction};
use loggia_protocol::Refusal;
use serde_json::{Value, json};
use webauthn_rs::prelude::{PublicKeyCredential, RegisterPublicKeyCredential};

use super::{Ceremony, Purpose, id_of, invitation, store};
use crate::{
    audit::{self, Entry, Kind},
    base::store::{
        lock::{self, Lock},
        notices::{self, Notice},
        transaction::TxResult,
    },
};

const MAX_SIGN_IN_AGE: Duration = Duration::from_secs(300);
const MAX_PASSKEYS: usize = 10;

/// Whether the person proved who they are so recently that the session may add their first passkey.
pub async fn is_fresh(transaction: &mut Transaction, session: &str) -> sqlx::Result<bool> {
    let query = "SELECT now_ms - proved_ms FROM sessions, clock WHERE id = $1";
    let age_ms: Option<i64> =
        sqlx::query_scalar(query).bind(session).fetch_optional(&mut **transaction).await?;
    Ok(age_ms.is_some_and(|age_ms| age_ms <= MAX_SIGN_IN_AGE.as_millis() as i64))
}

impl Ceremony<'_> {
    /// The options for `navigator.credentials.create`, if the person may add a passkey.
    pub async fn begin_adding(
        &self,
        transaction: &mut Transaction,
        assertion: Option<PublicKeyCredential>,
    ) -> TxResult<Value> {
        let existing = self.passkeys(transaction).await?;
        if !existing.is_empty() {
            self.verify(transaction, Purpose::Add, assertion).await?;
        } else if !is_fresh(transaction, self.session).await? {
            let message =
                "Your first passkey needs a fresh sign-in, or a link from your administrator.";
            return Err(Refusal::forbidden("fresh_signin_required", message).into());
        }
        check_room(existing.len())?;
        self.start_registration(transaction, &existing).await
    }

    pub async fn add(
        &self,
        transaction: &mut Transaction,
        name: &str,
        credential: &RegisterPublicKeyCredential,
    ) -> TxResult<Value> {
        let count = self.passkeys(transaction).await?.len();
        check_room(count)?;
        let passkey = self.finish_registration(transaction, count == 0, credential).await?;
        if !store::add(transaction, &self.person.sub, name, &passkey).await? {
            return Err(Refusal::conflict("passkey_exists", "This passkey is in use.").into());
        }
        invitation::withdraw(transaction, &self.person.sub).await?;
        let detail = json!({ "passkey": id_of(&passkey), "first": count == 0 });
        changed(transaction, &self.person.sub, Some(self.session), "added", detail).await?;
        Ok(json!({ "id": id_of(&passkey) }))
    }

    pub async fn begin_removing(&self, transaction: &mut Transaction, id: &str) -> TxResult<Value> {
        if !self.passkeys(transaction).await?.iter().any(|passkey| id_of(passkey) == id) {
            return Err(Refusal::not_found("unknown_passkey", "You have no such passkey.").into());
        }
        self.challenge(transaction, Purpose::Remove { id }).await
    }

    pub async fn remove(
        &self,
        transaction: &mut Transaction,
        id: &str,
        assertion: Option<PublicKeyCredential>,
    ) -> TxResult<Value> {
        let sub = &self.person.sub;
        self.verify(transaction, Purpose::Remove { id }, assertion).await?;
        store::remove(transaction, sub, id).await?;
        changed(transaction, sub, Some(self.session), "removed", json!({ "passkey": id })).await?;
        Ok(json!({ "id": id }))
    }
}

/// Removes all of a person's passkeys, for an operator. Returns how many there were.
pub async fn reset(database: &Database, sub: &str) -> sqlx::Result<usize> {
    let mut transaction = lock::begin(database, Lock::Person(sub)).await?;
    let ids: Vec<_> = store::credentials(&mut transaction, sub).await?.iter().map(id_of).collect();
    if ids.is_empty() {
        return Ok(0);
    }
    for id in &ids {
        store::remove(&mut transaction, sub, id).await?;
    }
    changed(&mut transaction, sub, None, "reset", json!({ "passkeys": ids })).await?;
    transaction.commit().await?;
    Ok(ids.len())
}

fn check_room(count: usize) -> Result<(), Refusal> {
    let message = format!("You have {MAX_PASSKEYS} passkeys, the most allowed. Remove one first.");
    if count < MAX_PASSKEYS { Ok(()) } else { Err(Refusal::conflict("too_many_passkeys", message)) }
}

async fn changed(
    transaction: &mut Transaction,
    sub: &str,
    session: Option<&str>,
    how: &str,
    detail: Value,
) -> sqlx::Result<()> {
    let entry = Entry { sub: Some(sub.into()), session, ..Entry::new(Kind::Passkey, how) };
    audit::append(transaction, &entry.with_detail(detail)).await?;
    // An open dialog asks for something else now.
    notices::post(transaction, &Notice::ApprovalsChanged { sub: sub.into() }).await
}
