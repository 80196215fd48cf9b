//! Listing, adding and removing the person's passkeys.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    routing::{get, post},
};
use loggia_database::Transaction;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::{Value, json};
use webauthn_rs::prelude::{PublicKeyCredential, RegisterPublicKeyCredential};

use super::{Id, Reply, Shared, SignedIn};
use crate::{
    audit::{self, Kind},
    base::store::{
        lock::{self, Lock},
        transaction::{TxError, TxResult, commit},
    },
    identity::{
        passkey::{Ceremony, Purpose, manage::is_fresh, store},
        session::Session,
    },
    server::{
        Gateway,
        reply::{self, SmallJson},
    },
};

const MAX_NAME_CHARS: usize = 60;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/passkeys", get(list).post(add))
        .route("/_loggia/passkeys/challenge", post(challenge_to_add))
        .route("/_loggia/passkeys/invitation", post(invite))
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

async fn list(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let mut tx = gateway.database.read().await?;
    let passkeys = store::list(&mut *tx, &session.person.sub).await?;
    let fresh = is_fresh(&mut tx, &session.id).await?;
    reply::ok(&json!({ "passkeys": passkeys, "fresh": fresh }))
}

async fn challenge_to_add(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
    finish(ceremony.challenge(&mut tx, Purpose::Add).await, tx, &session).await
}

async fn invite(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    SmallJson(proof): SmallJson<Proof>,
) -> Reply {
    let (ceremony, mut tx) = begin(&gateway, &session).await?;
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

/// A refusal is recorded, and a challenge that it spent stays spent.
async fn finish(done: TxResult<Value>, mut tx: Transaction, session: &Session) -> Reply {
    if let Err(TxError::Refused(refusal)) = &done {
        let entry =
            audit::Entry::new(Kind::Passkey, &refusal.code).by(&session.person.sub, &session.id);
        audit::append(&mut tx, &entry).await?;
    }
    reply::ok(&commit(tx, done).await?)
}
