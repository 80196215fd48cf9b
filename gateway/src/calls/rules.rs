//! The policy's steps in a call.

use loggia_protocol::Refusal;

use super::{Call, Checked, Pipeline};
use crate::{
    apps::AppAccess,
    policy::{Allowance, Policy, Verdict},
    tools::VettedTool,
};

impl Pipeline {
    /// Refuses a call that a rule denies. The allowance is spent when the call is forwarded.
    pub(super) async fn apply_rules<'p>(
        &self,
        policy: &'p Policy,
        access: &AppAccess,
        tool: &VettedTool,
        call: &Call,
    ) -> Result<(Verdict<'p>, Allowance), Refusal> {
        let subject = tool.called_by(access);
        let candidates = policy.candidates(subject, &call.arguments, call.caller);
        let untrusted = match candidates.depend_on_history() {
            true => Box::pin(self.history.untrusted(&access.session.id)).await?,
            false => Vec::new(),
        };
        let verdict = candidates.verdict(&untrusted);
        if let Some(refusal) = verdict.refusal() {
            return Err(refusal);
        }
        let allowance = self.limits.allowance(&verdict, subject);
        Ok((verdict, allowance))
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
        // Only a rule that is added later could use this mark, so the call does not wait for it.
        self.tasks.spawn(mark);
        Ok(())
    }
}
