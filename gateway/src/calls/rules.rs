//! The policy's steps in a call.

use std::time::Duration;

use loggia_protocol::Refusal;
use serde_json::json;
use tokio::time::timeout;

use super::{Call, Checked, Pipeline, authorized::Spent, record::CallRecord};
use crate::{
    apps::AppAccess,
    policy::{Allowance, Finding, Observed, Policy, Verdict},
    tools::VettedTool,
};

/// How long a call waits for the session's history, if only an observed rule needs it.
const OBSERVED_HISTORY_TIMEOUT: Duration = Duration::from_millis(250);

impl Pipeline {
    /// Refuses a call that a rule denies. The allowance is spent when the call is forwarded.
    pub(super) async fn apply_rules<'p>(
        &self,
        policy: &'p Policy,
        access: &AppAccess,
        tool: &VettedTool,
        call: &Call,
    ) -> Result<(Verdict<'p>, Allowance, Observed), Refusal> {
        let subject = tool.called_by(access);
        let candidates = policy.candidates(subject, &call.arguments, call.caller);
        let history = || Box::pin(self.history.untrusted(&access.session.id));
        let untrusted = if candidates.depend_on_history() {
            history().await?
        } else if candidates.observe_history() {
            let read = timeout(OBSERVED_HISTORY_TIMEOUT, history()).await;
            read.ok().and_then(Result::ok).unwrap_or_default()
        } else {
            Vec::new()
        };
        let verdict = candidates.verdict(&untrusted);
        if let Some(refusal) = verdict.refusal() {
            return Err(refusal);
        }
        let allowance = self.limits.allowance(&verdict, subject);
        let observed = Observed::new(&verdict, subject, &self.limits);
        Ok((verdict, allowance, observed))
    }

    /// Marks the session before a call that can bring untrusted content, so that no gateway sees
    /// the agent's next call without the mark.
    pub(super) async fn note_untrusted(
        &self,
        policy: &Policy,
        Checked { access, tool, .. }: &Checked,
    ) -> Result<(), Refusal> {
        let (session, app) = (&access.session.id, access.app.id());
        if !tool.declared.annotations.untrusted_content_hint || self.history.is_marked(session, app)
        {
            return Ok(());
        }
        let mark = Box::pin(self.history.clone().mark(session.clone(), app.into()));
        if policy.distrusts(app) {
            return mark.await;
        }
        // Only an observed or a future rule could use this mark, so the call does not wait for it.
        self.tasks.spawn(mark);
        Ok(())
    }
}

/// Records what observed rules would have done to a call that nothing else has stopped.
pub(super) fn note_observed(spent: &Spent, record: &mut CallRecord) -> Vec<Finding> {
    if spent.approval.as_ref().is_some_and(|approval| approval.is_resend()) {
        return Vec::new();
    }
    let findings = spent.checked.observed.findings();
    if !findings.is_empty() {
        record.add_detail("observed", json!(findings));
    }
    findings
}
