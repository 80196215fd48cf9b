//! Sessions: who a cookie stands for.

pub mod admin;
mod cache;
pub mod cookie;
mod expiry;
pub mod jar;
mod lookup;
mod per_session;
pub mod personas;
pub mod services;
pub mod signin;
pub mod store;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::per_session::Attachments;
pub use self::{cache::Sessions, per_session::PerSession};
use crate::audit::people::Named;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Person {
    pub sub: String,
    pub name: String,
    pub email: String,
    pub roles: Vec<String>,
    /// The provider's own `sub`. A persona has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub username: String,
}

impl Person {
    pub fn named(&self) -> Named {
        Named::new(&self.sub, &self.name, &self.email)
    }

    /// A persona signs in as its id.
    pub fn username(&self) -> &str {
        if self.subject.is_empty() { &self.sub } else { &self.username }
    }
}

/// A session as it was when it was loaded. It never changes: when the stored one does, this one
/// is invalidated, and whoever holds it asks [`Sessions::current`] for its successor.
pub struct Session {
    pub id: String,
    pub person: Person,
    attachments: Attachments,
    /// The second in which a request last used it, on the cache's clock.
    used_at: AtomicU64,
    /// When its idle deadline was last pushed back, on the same clock.
    renewed_at: AtomicU64,
    /// Cancelled once the provider has confirmed the session recently enough to serve it.
    confirmed: CancellationToken,
    /// Mirrors `invalidated`, which takes a lock to read.
    is_invalidated: AtomicBool,
    invalidated: CancellationToken,
}

impl Session {
    fn new(id: String, person: Person, is_stale: bool) -> Self {
        let session = Self {
            id,
            person,
            attachments: Attachments::default(),
            used_at: AtomicU64::default(),
            renewed_at: AtomicU64::default(),
            confirmed: CancellationToken::new(),
            is_invalidated: AtomicBool::default(),
            invalidated: CancellationToken::new(),
        };
        if !is_stale {
            session.mark_confirmed();
        }
        session
    }

    pub fn mark_confirmed(&self) {
        self.confirmed.cancel();
    }

    pub fn is_confirmed(&self) -> bool {
        self.confirmed.is_cancelled()
    }

    /// Completes when the session has ended or changed.
    pub async fn invalidated(&self) {
        self.invalidated.cancelled().await;
    }

    pub fn is_invalidated(&self) -> bool {
        self.is_invalidated.load(Ordering::Acquire)
    }

    fn invalidate(&self) {
        self.is_invalidated.store(true, Ordering::Release);
        self.invalidated.cancel();
    }
}

#[cfg(test)]
impl Session {
    pub fn of_employee(id: &str, sub: &str) -> std::sync::Arc<Self> {
        let person = Person { sub: sub.into(), roles: vec!["employee".into()], ..<_>::default() };
        Self::new(id.into(), person, false).into()
    }
}
