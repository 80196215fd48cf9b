//! Bounds the memory that one person's calls take while they run. Further calls wait their turn.

use std::sync::Arc;

use http::StatusCode;
use loggia_protocol::Refusal;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use crate::{base::per_person::PerPerson, identity::session::Session};

/// A call takes one for its result, and more for large arguments.
const MEBIBYTES_PER_PERSON: usize = 128;
/// Parsed and checked, arguments can take this many times the room of their text.
const GROWTH: usize = 128;

#[derive(Default)]
pub struct Admission(PerPerson<Budget>);

struct Budget(Arc<Semaphore>);

/// A call's share of its person's budget, until it is dropped.
pub struct Permit {
    _share: Option<OwnedSemaphorePermit>,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(MEBIBYTES_PER_PERSON).into())
    }
}

impl Admission {
    /// Waits until there is room for a call whose request has `bytes`. With no session only
    /// built-in tools run, and they wait for nothing.
    pub async fn admit(
        &self,
        session: Option<&Session>,
        bytes: usize,
        deadline: Instant,
    ) -> Result<Permit, Refusal> {
        let Some(session) = session else { return Ok(Permit { _share: None }) };
        let share = (1 + ((bytes * GROWTH) >> 20)).min(MEBIBYTES_PER_PERSON / 2);
        let budget = self.0.of(&session.person.sub).0.clone();
        match timeout_at(deadline, budget.acquire_many_owned(share as u32)).await {
            Ok(Ok(share)) => Ok(Permit { _share: Some(share) }),
            _ => Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too_many_calls",
                "This person's other calls are still running, so this one did not start. Wait for \
                 their answers.",
            )),
        }
    }
}
