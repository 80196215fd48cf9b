//! The life of a tool call. Every front end hands its calls to [`Pipeline::call`].

mod admission;
mod answer;
mod approval;
mod detach;
pub mod endpoint;
mod explain;
mod find;
mod forward;
mod in_page;
mod lookup;
mod own;
mod record;
mod resend;
mod rules;

use std::{sync::Arc, time::Duration};

use loggia_database::Database;
use loggia_protocol::{Caller, Refusal};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;

use self::{
    admission::{Admission, Permit},
    answer::Answer,
    approval::Authorized,
    detach::Detach,
    record::Record,
    resend::{KeyClaim, Resends},
};
use crate::{
    approval::Approvals,
    audit::{Audit, Kind},
    estate::{Entry, Estate},
    policy::{Allowance, History, Limits},
    route::Trace,
    session::{self, Session},
    store,
    surface::{self, Frames, Offer, VettedTool},
    tool_result::CallError,
};

pub const PATH: &str = "/_loggia/call/";
/// Agent clients give up after 20 seconds or so, and an answer must reach them first.
const TIME_LIMIT: Duration = Duration::from_secs(19);

pub struct Pipeline {
    audit: Arc<Audit>,
    approvals: Arc<Approvals>,
    admission: Admission,
    resends: Resends,
    limits: Limits,
    history: History,
    /// Work that a drain waits for.
    tasks: TaskTracker,
}

pub struct Call {
    pub session: Option<Arc<Session>>,
    /// The registered name.
    pub tool: String,
    pub arguments: Value,
    /// The page tools of the tab that calls.
    pub frames: Frames,
    pub caller: Caller,
    pub context: Option<String>,
    pub idempotency_key: Option<String>,
    pub trace: Option<Trace>,
    pub deadline: Instant,
    pub _permit: Permit,
}

/// A call that has passed every check but the approval.
struct Checked {
    call: Call,
    entry: Entry,
    tool: Arc<VettedTool>,
    /// The list that the call was checked against, unless it repeats one that withdrew its tool.
    offer: Option<Arc<Offer>>,
    allowance: Allowance,
}

type Ending = Result<Answer, CallError>;

impl Pipeline {
    pub fn new(
        database: &Database,
        audit: Arc<Audit>,
        approvals: Arc<Approvals>,
        tasks: TaskTracker,
    ) -> Self {
        Self {
            admission: Admission::default(),
            resends: Resends::new(database.clone()),
            limits: Limits::default(),
            history: History::new(database.clone()),
            audit,
            approvals,
            tasks,
        }
    }

    /// Runs a call, and leaves an audit entry however it ends.
    pub async fn call(self: &Arc<Self>, estate: Arc<Estate>, mut call: Call) -> Ending {
        let (pipeline, detach) = (self.clone(), Detach::default());
        let armed = detach.clone();
        let work = Box::pin(async move {
            let unwrapped = own::unwrap_call_tool(&mut call);
            let mut record = Record::open(&pipeline.audit, &estate, &call, armed)?;
            let ending = match unwrapped {
                Ok(()) => pipeline.run(&estate, call, &mut record).await,
                Err(refusal) => Err(refusal.into()),
            };
            record.close(&ending);
            ending
        });
        detach.run(&self.tasks, work).await
    }

    async fn run(&self, estate: &Estate, call: Call, record: &mut Record<'_>) -> Ending {
        let deadline = call.deadline;
        if let Some((own, tool)) = surface::own::named(&call.tool) {
            let ran = Box::pin(own::run(&self.approvals, estate, own, tool, call));
            return Ok(with_deadline(deadline, ran).await.inspect(|_| record.mark(Kind::Call))?);
        }
        let resend = self.resends.begin(&call, record).await?;
        if let Some(first_answer) = resend.remembered() {
            record.mark(Kind::Repeat);
            return Ok(first_answer);
        }
        let ending = match with_deadline(deadline, self.authorize(estate, call)).await {
            Ok(authorized) => self.deliver(estate, authorized, resend.claim(), record).await,
            Err(refusal) => Err(refusal),
        };
        resend.finish(ending, record, deadline).await
    }

    async fn authorize(&self, estate: &Estate, mut call: Call) -> Result<Authorized, CallError> {
        // 1. A session.
        let session = call.session.clone().ok_or_else(session::not_signed_in)?;

        // 2. Access to the app.
        let entry = Entry::admit(session, lookup::app_of(estate, &call).await?)?;

        // 3. A tool that is open to these roles, and arguments that fit its schema.
        let named = self.named_approval(&entry, &mut call).await?;
        let (tool, offer) = match lookup::fitting_tool(estate, &entry, &call).await {
            Ok((tool, offer)) => (tool, Some(offer)),
            Err(why) => (self.tool_already_sent(&entry, &call, &named, why).await?, None),
        };

        // 4. The rules.
        let policy = &estate.config.policy;
        let (verdict, allowance) = self.apply_rules(policy, &entry, &tool, &call).await?;

        // 5. A person's approval, if the tool or a rule wants one.
        let checked = Checked { call, entry, tool, offer, allowance };
        let authorized = self.require_approval(estate, checked, &verdict, named).await?;
        self.note_untrusted(policy, authorized.checked()).await?;
        Ok(authorized)
    }

    async fn deliver(
        &self,
        estate: &Estate,
        authorized: Authorized,
        claim: KeyClaim,
        record: &mut Record<'_>,
    ) -> Ending {
        // 6. The call counts against its rate limits, and uses up its approval or its key.
        let spent = self.spend(authorized, claim, record).await?;

        // 7. The audit log, then the app.
        let sent = match record.commit_intent(&spent).await {
            Ok(recorded) => forward::send(recorded, &estate.config.policy).await,
            Err(refusal) => Err(refusal),
        };

        // 8. The approval gets the result. A call that was never sent gets back what it spent.
        self.settle(spent, sent, record).await
    }
}

/// Refuses once a call's `deadline` has passed, which a query to a store that hangs would outlast.
async fn with_deadline<T, E: From<Refusal>>(
    deadline: Instant,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    // A step that waits for an app has the same deadline, and the better explanation.
    let finished = timeout_at(deadline + Duration::from_millis(250), step).await;
    finished.unwrap_or_else(|_| Err(store::unavailable(loggia_database::no_answer()).into()))
}
