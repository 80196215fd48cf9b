//! The life of a tool call. Every front end hands its calls to [`Pipeline::call`].

mod admission;
mod answer;
pub mod approval;
mod authorized;
mod builtin;
mod detach;
mod forward;
mod lookup;
mod metrics;
pub mod pauses;
mod record;
mod resend;
mod rules;
#[cfg(test)]
mod tests;
mod upkeep;

use std::{sync::Arc, time::Duration};

use loggia_database::Database;
use loggia_protocol::{Caller, Refusal};
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};
use tokio_util::task::TaskTracker;

use self::{
    admission::Admission,
    approval::Approvals,
    authorized::Authorized,
    detach::Detach,
    pauses::Pauses,
    record::CallRecord,
    resend::{ClaimResult, Resends},
};
pub use self::{admission::Permit, record::plain_code};
pub use self::{answer::Answer, metrics::ToolMetrics};
use crate::{
    apps::AppAccess,
    audit::{Audit, Kind},
    base::{refusal::not_signed_in, store, tool_name::ToolName, trace::Trace},
    identity::{
        oauth::{Agent, Connection},
        session::Session,
    },
    policy::{Allowance, History, Limits, Observations, Observed},
    tools::{
        self, AppTools, CallError, Catalog, Frames, ID_ARGUMENT, Surface, ToolCall, ToolSet,
        VettedTool,
    },
};

/// Agent clients give up after 20 seconds or so, and an answer must reach them first.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(19);

pub struct Pipeline {
    database: Database,
    audit: Arc<Audit>,
    /// Limits audit searches, which share their connections with session lookups.
    pub audit_searches: Semaphore,
    approvals: Arc<Approvals>,
    pub admission: Admission,
    resends: Resends,
    limits: Limits,
    history: History,
    pub pauses: Pauses,
    pub observations: Observations,
    pub metrics: ToolMetrics,
    /// Work that a drain waits for.
    tasks: TaskTracker,
}

/// One call of a tool. It is boxed, so that each step's future holds a pointer and not a copy.
pub struct Call {
    pub session: Option<Arc<Session>>,
    /// Set for a call through `/mcp`.
    pub connection: Option<Arc<Connection>>,
    pub tool: ToolName,
    pub arguments: Value,
    /// The page tools of the tab that calls.
    pub frames: Frames,
    pub caller: Caller,
    pub context: Option<String>,
    pub idempotency_key: Option<String>,
    pub trace: Option<Trace>,
    pub deadline: Instant,
    pub permit: Permit,
}

/// A call that has passed every check but the approval.
struct Checked {
    call: Box<Call>,
    access: AppAccess,
    source: Arc<AppTools>,
    tool: Arc<VettedTool>,
    /// The list that the call was checked against. `None` for a resend whose tool has been
    /// withdrawn.
    list: Option<Arc<ToolSet>>,
    allowance: Allowance,
    observed: Observed,
}

type CallResult = Result<Answer, CallError>;

impl Pipeline {
    pub fn new(
        database: &Database,
        audit: Arc<Audit>,
        approvals: Arc<Approvals>,
        tasks: TaskTracker,
    ) -> Self {
        Self {
            database: database.clone(),
            audit_searches: Semaphore::new(2),
            admission: Admission::default(),
            resends: Resends::new(database.clone()),
            limits: Limits::default(),
            history: History::new(database.clone()),
            pauses: Pauses::new(database.clone()),
            observations: Observations::new(database.clone()),
            metrics: ToolMetrics::default(),
            audit,
            approvals,
            tasks,
        }
    }

    /// Runs a call, and leaves an audit entry however it ends.
    pub async fn call(self: &Arc<Self>, catalog: Arc<Catalog>, mut call: Box<Call>) -> CallResult {
        let (pipeline, detach) = (self.clone(), Detach::default());
        let armed = detach.clone();
        let work = Box::pin(async move {
            let unwrapped = pipeline.unwrap_call_tool(&mut call);
            let mut record = CallRecord::open(&pipeline, &catalog, &call, armed)?;
            let outcome = match unwrapped {
                Ok(()) => pipeline.run(&catalog, call, &mut record).await,
                Err(refusal) => Err(refusal.into()),
            };
            record.close(&outcome);
            outcome
        });
        detach.run(&self.tasks, work).await
    }

    /// Turns a call of `call_tool` into the call that it names, which then takes every step.
    pub fn unwrap_call_tool(&self, call: &mut Call) -> Result<(), Refusal> {
        let allowed = self.pauses.check_wrapper(call);
        builtin::unwrap_call_tool(call).and(allowed)
    }

    async fn run(
        &self,
        catalog: &Catalog,
        call: Box<Call>,
        record: &mut CallRecord<'_>,
    ) -> CallResult {
        let deadline = call.deadline;
        if let Some((builtin, tool)) = tools::builtin::named(&call.tool) {
            self.pauses.check(&call)?;
            tool.check_arguments(&call.arguments)?;
            record.keep_arguments(tool, &call);
            let ran = Box::pin(builtin::run(self, catalog, builtin, *call));
            return Ok(with_deadline(deadline, ran).await.inspect(|_| record.mark(Kind::Call))?);
        }
        let resend = self.resends.begin(&call, record).await?;
        if let Some(first_answer) = resend.remembered() {
            record.mark(Kind::Repeat);
            return Ok(first_answer);
        }
        let outcome = match with_deadline(deadline, self.authorize(catalog, call, record)).await {
            Ok(authorized) => self.deliver(catalog, authorized, resend.claim(), record).await,
            Err(refusal) => Err(refusal),
        };
        resend.finish(outcome, record, deadline).await
    }

    async fn authorize(
        &self,
        catalog: &Catalog,
        mut call: Box<Call>,
        record: &mut CallRecord<'_>,
    ) -> Result<Authorized, CallError> {
        // 1. A session, and no pause.
        let session = call.session.clone().ok_or_else(not_signed_in)?;
        self.pauses.check(&call)?;

        // 2. Access to the app.
        let source = lookup::app_of(catalog, &call).await?.clone();
        let access = AppAccess::check(session, &source.app)?.through(call.connection.as_ref());

        // 3. A tool that is open to these roles, and arguments that fit its schema.
        let named = self.named_approval(&source, &access, &mut call).await?;
        let (tool, list) = match lookup::callable_tool(catalog, &source, &access, &call).await {
            Ok((tool, list)) => (tool, Some(list)),
            Err(why) => (self.tool_already_sent(&access, &call, &named, why).await?, None),
        };
        record.keep_arguments(&tool, &call);

        if let Some(connection) = call.connection.as_ref().filter(|_| named.is_none()) {
            call.context = lookup::context(connection, &source, &tool).await?;
        }

        // 4. The rules.
        let policy = &catalog.policy;
        let (verdict, allowance, observed) =
            self.apply_rules(policy, &access, &tool, &call).await?;

        // 5. A person's approval, if the tool or a rule wants one.
        let checked = Box::new(Checked { call, access, source, tool, list, allowance, observed });
        let authorized = self.require_approval(catalog, checked, &verdict, named).await?;
        self.note_untrusted(policy, &authorized.checked).await?;
        Ok(authorized)
    }

    async fn deliver(
        &self,
        catalog: &Catalog,
        authorized: Authorized,
        claim: ClaimResult,
        record: &mut CallRecord<'_>,
    ) -> CallResult {
        // 6. The call counts against its rate limits, and uses up its approval or its key.
        let spent = self.spend(authorized, claim, record).await?;
        let findings = rules::note_observed(&spent, record);

        // 7. The audit log, then the app.
        let sent = match record.commit_intent(&spent).await {
            Ok(recorded) => {
                self.observations.count(&findings, &spent.checked.tool.name);
                forward::send(recorded, &catalog.policy).await
            }
            Err(refusal) => Err(refusal),
        };

        // 8. The approval gets the result. A call that was never sent gets back what it spent.
        self.settle(spent, sent, record).await
    }
}

impl Call {
    /// The approval that the call names. Some models fill in every property, so `""` names none.
    pub fn approval_id(&self) -> Option<&str> {
        self.arguments[ID_ARGUMENT].as_str().filter(|id| !id.is_empty())
    }

    fn agent(&self) -> Option<&Agent> {
        self.connection.as_ref().map(|connection| &connection.agent)
    }

    async fn surface<'a>(&self, catalog: &'a Catalog) -> Surface<'a> {
        Surface::compose(catalog, self.session.clone(), self.connection.as_ref(), &self.frames)
            .await
    }
}

impl Checked {
    fn for_source(&self) -> ToolCall<'_> {
        let Self { call, access, tool, .. } = self;
        ToolCall {
            access,
            tool,
            arguments: tool.for_app(&call.arguments),
            caller: call.caller,
            context: call.context.as_deref(),
            idempotency_key: call.idempotency_key.as_deref(),
            trace: call.trace.as_ref(),
            deadline: call.deadline,
        }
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
