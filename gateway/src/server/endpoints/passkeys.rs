//! Listing, adding and removing the person's passkeys.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    routing::{get, post},
};
use http::{HeaderMap, Uri};
use loggia_database::Transaction;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::{Value, json};
use webauthn_rs::prelude::{PublicKeyCredential, RegisterPublicKeyCredential};

use super::{Id, Reply, Shared, SignedIn, oidc};
use crate::{
    audit::{self, Kind},
    base::{
        refusal::not_signed_in,
        store::{
            lock::{self, Lock},
            transaction::{TxError, TxResult, commit},
        },
    },
    identity::{
        passkey::{Ceremony, Purpose, invitation, manage::is_fresh, store},
        session::{Session, cookie, store::holder},
    },
    server::{
        Gateway,
        reply::{self, Refused, SmallJson},
    },
};

const MAX_NAME_CHARS: usize = 60;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/passkeys", get(list).post(add))
        .route("/_loggia/passkeys/challenge", post(challenge_to_add))
        .route("/_loggia/passkeys/invitation", post(options_to_add))
        .route(invitation::PATH, get(follow_invitation))
        .route("/_loggia/passkeys/{id}/challenge", post(challenge_to_remove))
        .route("/_loggia/passkeys/{id}/remove", post(remove))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Proof {
    assertion: Option<PublicKeyCredential>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Enrolment {
    name: String,
    credential: RegisterPublicKeyCredential,
}

#[derive(Deserialize)]
struct Invited {
    code: String,
}

async fn list(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let mut tx = gateway.database.read().await?;
    let passkeys = store::list(&mut *tx, &session.person.sub).await?;
    let fresh = is_fresh(&mut tx, &session.id).await?;
    let provider = gateway.oidc.provider().filter(|_| !session.person.subject.is_empty());
    let can_force = provider.is_none_or(|provider| provider.settings.forced_sign_in);
    reply::ok(&json!({ "passkeys": passkeys, "fresh": fresh, "forced_sign_in": can_force }))
}

/// The link that `loggia passkeys invite` prints.
async fn follow_invitation(State(gateway): Shared, uri: Uri, headers: HeaderMap) -> Reply {
    let query = uri.query().unwrap_or_default();
    let Invited { code } = reply::parameters("unknown_invitation", query.as_bytes())?;
    let Some(session) = gateway.sessions.find(&headers, None).await? else {
        gateway.oidc.provider().ok_or_else(not_signed_in)?;
        return Ok(oidc::sign_in_then(&format!("{}?{query}", invitation::PATH)));
    };
    let (_, mut tx) = begin(&gateway, &session).await?;
    let accepted = invitation::accept(&mut tx, &session, &code).await;
    let value = record(accepted, tx, &session).await?;
    gateway.sessions.invalidate(&session.id);
    let cookie = cookie::set(cookie::SESSION, &value, gateway.snapshot().config.session.lifetime);
    Ok(reply::redirect("/#passkeys", [cookie]))
}

async fn challenge_to_add(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
    finish(ceremony.challenge(&mut tx, Purpose::Add).await, tx, &session).await
}

async fn options_to_add(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    headers: HeaderMap,
    SmallJson(proof): SmallJson<Proof>,
) -> Reply {
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
    // Another gateway may have just replaced the cookie, which this one's cache does not know yet.
    let presented = cookie::get(&headers, cookie::SESSION).unwrap_or_default();
    holder(&mut *tx, presented).await?.ok_or_else(not_signed_in)?;
    finish(ceremony.begin_adding(&mut tx, proof.assertion).await, tx, &session).await
}

async fn add(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    SmallJson(Enrolment { name, credential }): SmallJson<Enrolment>,
) -> Reply {
    let name = name.trim();
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
        let problem = format!("a passkey's name is one line of 1 to {MAX_NAME_CHARS} characters");
        return Err(Refusal::invalid_argument("name", problem).into());
    }
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
    finish(ceremony.add(&mut tx, name, &credential).await, tx, &session).await
}

async fn challenge_to_remove(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    Path(id): Id,
) -> Reply {
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
    finish(ceremony.begin_removing(&mut tx, &id).await, tx, &session).await
}

async fn remove(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    Path(id): Id,
    SmallJson(proof): SmallJson<Proof>,
) -> Reply {
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
    finish(ceremony.remove(&mut tx, &id, proof.assertion).await, tx, &session).await
}

async fn begin<'a>(
    gateway: &Gateway,
    session: &'a Session,
) -> sqlx::Result<(Ceremony<'a>, Transaction)> {
    let ceremony = Ceremony::new(&gateway.snapshot().config, session);
    Ok((ceremony, lock::begin(&gateway.database, Lock::Person(&session.person.sub)).await?))
}

async fn finish(done: TxResult<Value>, tx: Transaction, session: &Session) -> Reply {
    reply::ok(&record(done, tx, session).await?)
}

/// Commits. A refusal is recorded, and a challenge that it spent stays spent.
async fn record<T>(
    done: TxResult<T>,
    mut tx: Transaction,
    session: &Session,
) -> Result<T, Refused> {
    if let Err(TxError::Refused(refusal)) = &done {
        let entry =
            audit::Entry::new(Kind::Passkey, &refusal.code).by(&session.person.sub, &session.id);
        audit::append(&mut tx, &entry).await?;
    }
    Ok(commit(tx, done).await?)
}
