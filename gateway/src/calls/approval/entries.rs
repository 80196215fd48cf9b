//! The audit entries of an approval's steps.

use loggia_protocol::Caller;
use serde_json::{Value, json};

use super::{Approval, transaction::ApprovalTx};
use crate::{
    audit::{self, Kind},
    identity::{oauth::Agent, passkey::Ceremony},
};

impl ApprovalTx<'_> {
    /// Records the state that the approval has entered, unless `outcome` says what happened.
    pub async fn audit(
        &mut self,
        approval: &Approval,
        actor: Option<Caller>,
        outcome: Option<&str>,
        mut detail: Value,
    ) -> sqlx::Result<()> {
        let (request, state) = (&approval.request, json!(approval.state));
        if let Some(consent) = approval.consent {
            detail["method"] = json!(consent.method);
        }
        if !approval.answers.approvers.is_empty() {
            detail["approvers"] = approval.answers.approvers.iter().map(|it| &*it.sub).collect();
        }
        let (session, agent) = match approval.sender.as_ref().filter(|_| actor.is_some()) {
            Some(sender) => (&sender.session, &sender.agent),
            None => (&request.session, &request.agent),
        };
        let entry =
            audit::Entry::new(Kind::Approval, outcome.or(state.as_str()).unwrap_or_default());
        let entry = entry.by(&request.sub, session).through(agent.as_ref().map(Agent::for_audit));
        // If the asker did not cause this step, the client's address may be an approver's.
        let address = entry.address.filter(|_| actor.is_some() || outcome.is_some());
        self.append(approval, audit::Entry { caller: actor, address, ..entry }, detail).await
    }

    /// Records an approver's step, under their own name.
    pub async fn audit_approver(
        &mut self,
        approval: &Approval,
        by: &Ceremony<'_>,
        actor: Option<Caller>,
        outcome: &str,
        mut detail: Value,
    ) -> sqlx::Result<()> {
        detail["asker"] = json!(approval.request.sub);
        let entry = audit::Entry::new(Kind::Approval, outcome).by(&by.person.sub, by.session);
        self.append(approval, audit::Entry { caller: actor, ..entry }, detail).await
    }

    async fn append(
        &mut self,
        Approval { id, request, .. }: &Approval,
        entry: audit::Entry<'_>,
        mut detail: Value,
    ) -> sqlx::Result<()> {
        detail["approval"] = json!(id);
        detail["asked_by"] = json!(request.caller);
        detail["digest"] = json!(request.digest());
        let entry = audit::Entry {
            app: Some(&request.app),
            tool: Some(&request.tool),
            arguments: request.salt.is_none().then(|| request.arguments_digest()),
            ..entry
        };
        audit::append(&mut self.transaction, &entry.with_detail(detail)).await
    }
}
