//! Starting a browser's session.

use http::HeaderMap;
use loggia_database::{Database, Transaction};
use serde_json::json;

use super::{Person, Sessions, cookie, store};
use crate::{
    audit::{self, Kind},
    base::store::lock::{self, Lock},
    config::SessionLimits,
    identity::oidc,
};

/// A sign-in that is not yet committed.
pub struct PendingSignIn {
    pub transaction: Transaction,
    pub session: String,
    pub sub: String,
    cookie: String,
    previous: Option<String>,
}

impl PendingSignIn {
    /// Gives the browser a new cookie in place of any that it had. `proved` says that the person
    /// has just been made to prove who they are. With `resumes`, the same person keeps their session,
    /// and so their other tabs, waiting approvals and agents.
    pub async fn begin(
        database: &Database,
        limits: SessionLimits,
        headers: &HeaderMap,
        person: &Person,
        proved: bool,
        resumes: bool,
    ) -> sqlx::Result<Self> {
        let (mut transaction, previous) = lock_browser(database, headers, &person.sub).await?;
        let session = match &previous {
            Some((id, sub)) if *sub == person.sub && resumes => {
                store::set_person(&mut transaction, id, person).await?;
                if proved {
                    store::remove_page_cookies(&mut transaction, id).await?;
                }
                id.clone()
            }
            _ => {
                if let Some((id, sub)) = &previous {
                    store::sign_out(&mut transaction, id, sub, "ok").await?;
                }
                store::create(&mut transaction, person, limits).await?
            }
        };
        if proved {
            store::mark_proved(&mut transaction, &session).await?;
        }
        let cookie = store::add_cookie(&mut transaction, &session, None).await?;

        let mut detail = json!({ "roles": person.roles });
        if !person.subject.is_empty() {
            // Not the subject itself, which can be a name, and could not be erased from the chain.
            detail["forced"] = json!(proved);
        }
        let entry = audit::Entry::new(Kind::Signin, "ok").with_detail(detail);
        let entry = entry.by(&person.sub, &session);
        audit::append(&mut transaction, &entry).await?;
        tracing::info!(sub = person.sub, session, "signed in");
        let (sub, previous) = (person.sub.clone(), previous.map(|(id, _)| id));
        Ok(Self { transaction, session, sub, cookie, previous })
    }

    /// Returns the value of the browser's new cookie.
    pub async fn commit(self, sessions: &Sessions) -> sqlx::Result<String> {
        self.transaction.commit().await?;
        if let Some(id) = &self.previous {
            sessions.invalidate(id);
        }
        Ok(self.cookie)
    }
}

/// Locks the browser, `sub`, and whoever the browser is signed in as. Returns the id and the `sub`
/// of that session.
async fn lock_browser(
    database: &Database,
    headers: &HeaderMap,
    sub: &str,
) -> sqlx::Result<(Transaction, Option<(String, String)>)> {
    let mut other = sub.to_owned();
    loop {
        let mut locks = vec![Lock::Person(sub), Lock::Person(&other)];
        for name in [cookie::SESSION, cookie::SIGNIN] {
            locks.extend(cookie::get(headers, name).map(Lock::Browser));
        }
        let mut transaction = lock::begin_all(database, locks).await?;
        let previous = match take_cookie(&mut transaction, headers).await? {
            Some(holder) => Some(holder),
            // Tabs that come back together have no cookie yet. A second session would outlive the
            // sign-out of the first, and with it any app host's cookie.
            None => oidc::session_of_browser(&mut transaction, headers).await?,
        };
        match previous {
            Some((_, holder)) if holder != sub && holder != other => other = holder,
            _ => return Ok((transaction, previous)),
        }
        transaction.rollback().await?;
    }
}

/// Makes the request's cookie worthless. Returns the id and the `sub` of its session.
async fn take_cookie(
    transaction: &mut Transaction,
    headers: &HeaderMap,
) -> sqlx::Result<Option<(String, String)>> {
    let Some(value) = cookie::get(headers, cookie::SESSION) else { return Ok(None) };
    let holder = store::holder(&mut **transaction, value).await?;
    if holder.is_some() {
        store::remove_cookie(transaction, value).await?;
    }
    Ok(holder)
}
