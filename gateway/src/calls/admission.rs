//! Bounds the memory that one person's calls take while they run. Further calls wait their turn.

use std::{collections::HashMap, sync::Arc};

use http::StatusCode;
use loggia_protocol::Refusal;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use crate::{
    base::{per_person::PerPerson, tool_name::ToolName},
    identity::session::Session,
    tools::{Catalog, builtin},
};

/// A call counts as 1 MiB for its result, and more for large arguments.
const MEBIBYTES_PER_PERSON: usize = 128;
/// So that one app that hangs leaves room for calls to the others.
const MEBIBYTES_PER_QUEUE: usize = 88;
/// Parsed and checked, arguments can take this many times the room of their text.
const PARSED_SIZE_FACTOR: usize = 128;
/// The queues that belong to no app. No app's id starts with a slash.
const BODY_QUEUE: &str = "/bodies";
const TAB_QUEUE: &str = "/tabs";

#[derive(Default)]
pub struct Admission(PerPerson<Budget>);

struct Budget {
    all: Arc<Semaphore>,
    queues: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// A call's share of its person's budget, until every clone is dropped.
#[derive(Clone)]
pub struct Permit {
    _shares: Option<Arc<[OwnedSemaphorePermit; 2]>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { all: Semaphore::new(MEBIBYTES_PER_PERSON).into(), queues: Mutex::default() }
    }
}

impl Admission {
    /// Each app has a queue, and so does each built-in tool.
    pub async fn admit_call(
        &self,
        catalog: &Catalog,
        session: Option<&Session>,
        tool: &ToolName,
        bytes: usize,
        deadline: Instant,
    ) -> Result<Permit, Refusal> {
        let app = catalog.app(tool.app()).map(|it| it.app.id());
        let queue = app.or_else(|| builtin::named(tool).map(|(_, it)| &*it.name));
        self.admit(session, queue.unwrap_or_default(), bytes, deadline).await
    }

    /// For a body that is being read, and takes no more room than its text.
    pub async fn admit_text(
        &self,
        session: &Session,
        bytes: usize,
        deadline: Instant,
    ) -> Result<Permit, Refusal> {
        self.admit(Some(session), BODY_QUEUE, bytes / PARSED_SIZE_FACTOR, deadline).await
    }

    /// For a call that waits for a tab. In one queue with bodies, such calls would keep out the
    /// results that they wait for.
    pub async fn admit_tab_call(
        &self,
        session: &Session,
        bytes: usize,
        deadline: Instant,
    ) -> Result<Permit, Refusal> {
        self.admit(Some(session), TAB_QUEUE, bytes / PARSED_SIZE_FACTOR, deadline).await
    }

    /// Waits until there is room for a request of `bytes`. With no session only built-in tools run,
    /// and they wait for nothing.
    pub(super) async fn admit(
        &self,
        session: Option<&Session>,
        queue: &str,
        bytes: usize,
        deadline: Instant,
    ) -> Result<Permit, Refusal> {
        let Some(session) = session else { return Ok(Permit { _shares: None }) };
        let share = (1 + ((bytes * PARSED_SIZE_FACTOR) >> 20)).min(MEBIBYTES_PER_PERSON / 2);
        let budget = self.0.of(&session.person.sub);
        let new_queue = || Semaphore::new(MEBIBYTES_PER_QUEUE).into();
        let queue = budget.queues.lock().entry(queue.into()).or_insert_with(new_queue).clone();
        let acquire = async {
            let of_queue = queue.acquire_many_owned(share as u32).await.ok()?;
            Some([of_queue, budget.all.clone().acquire_many_owned(share as u32).await.ok()?])
        };
        match timeout_at(deadline, acquire).await {
            Ok(Some(shares)) => Ok(Permit { _shares: Some(shares.into()) }),
            _ => Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too_many_calls",
                "This person's other calls are still running, so this one did not start. Wait for \
                 their answers.",
            )),
        }
    }
}
