//! The approval steps: a call that needs a person either names their approval or asks for it, then
//! spends it, and leaves its result with it.

use std::{sync::Arc, time::Instant};

use http::StatusCode;
use loggia_protocol::{Digest, Refusal, random_id};
use serde_json::Value;

use super::{
    Call, CallResult, Checked, Pipeline,
    answer::Answer,
    approval::{Approval, Approvers, Asker, Repeat, Request, Requirement, State, Terms},
    record::CallRecord,
    resend::ClaimResult,
    with_deadline,
};
use crate::{
    apps::AppAccess,
    audit::{
        KeyClaim,
        kept::{Secrets, has_secret},
    },
    base::json,
    identity::session::Person,
    policy::Verdict,
    tools::{
        AppTools, CallError, Catalog, Delivery, ID_ARGUMENT, ToolResult, VettedTool,
        outcome_unknown,
    },
};

/// A call that needs no approval, or has it. Only [`Pipeline::require_approval`] makes one.
pub struct Authorized {
    pub(super) checked: Box<Checked>,
    approval: Option<(Box<Approval>, Terms)>,
}

/// An authorized call that has been counted, and whose approval is marked as forwarded.
pub struct Spent {
    /// Private, so that only [`Pipeline::spend`] makes one.
    _proof: (),
    pub(super) checked: Box<Checked>,
    pub(super) approval: Option<Box<Approval>>,
    pub(super) claim: Option<KeyClaim>,
}

impl Pipeline {
    /// Takes `approval_id` out of the arguments, and finds the approval. This comes before the tool
    /// is looked up, because a call that has run may have withdrawn its own tool.
    pub(super) async fn named_approval(
        &self,
        source: &AppTools,
        access: &AppAccess,
        call: &mut Call,
    ) -> Result<Option<Box<Approval>>, CallError> {
        // A page tool can have an `approval_id` of its own.
        let is_its_own = || {
            let list = source.cached(access, &call.frames).0.tools?;
            Some(list.get(&call.tool)?.tool()?.has_own_approval_id)
        };
        if call.arguments.get(ID_ARGUMENT).is_none() || is_its_own() == Some(true) {
            return Ok(None);
        }
        let id = match call.arguments.as_object_mut().and_then(|it| it.shift_remove(ID_ARGUMENT)) {
            Some(Value::String(id)) if !id.is_empty() => id,
            // Some models fill in every property.
            None | Some(Value::Null | Value::String(_)) => return Ok(None),
            Some(_) => Err(Refusal::invalid_argument(ID_ARGUMENT, "it is not a string"))?,
        };
        let approval = Box::pin(self.find_approval(access, call, &id)).await?;
        // Whoever repeats it, it runs as the call that the person approved.
        call.arguments = approval.request.arguments();
        call.caller = approval.request.caller;
        call.context.clone_from(&approval.request.context);
        // The approval already makes the call idempotent.
        call.idempotency_key = None;
        Ok(Some(Box::new(approval)))
    }

    /// The tool as it was when it was approved, if the call has been sent and only its answer is
    /// missing. Otherwise `refusal`, the reason that the tool cannot be called now, stands.
    pub(super) async fn tool_already_sent(
        &self,
        access: &AppAccess,
        call: &Call,
        named: &Option<Box<Approval>>,
        refusal: Refusal,
    ) -> Result<Arc<VettedTool>, CallError> {
        let Some(named) = named else { return Err(refusal.into()) };
        // Read again: another repeat may have sent it since.
        let approval = Box::pin(self.find_approval(access, call, &named.id)).await?;
        let tool = VettedTool::parse(access.app.id(), approval.request.declared.get()).ok();
        let is_open = |tool: &VettedTool| tool.outside_scope(access).is_none();
        Ok(tool
            .filter(|it| approval.state == State::Forwarded && is_open(it))
            .ok_or(refusal)?
            .into())
    }

    pub(super) async fn require_approval(
        &self,
        catalog: &Catalog,
        checked: Box<Checked>,
        verdict: &Verdict<'_>,
        named: Option<Box<Approval>>,
    ) -> Result<Authorized, CallError> {
        if verdict.needs_confirmation() && named.is_none() {
            return Err(Box::pin(self.ask(catalog, &checked, verdict)).await?.required().into());
        }
        let approval = named.map(|approval| (approval, terms(&checked.tool, verdict)));
        Ok(Authorized { checked, approval })
    }

    pub(super) async fn spend(
        &self,
        Authorized { checked, approval }: Authorized,
        claim: ClaimResult,
        record: &mut CallRecord<'_>,
    ) -> Result<Spent, CallError> {
        let charge = || checked.allowance.spend(Instant::now());
        let Some((approval, terms)) = approval else {
            let claim = if checked.tool.is_changing() { claim? } else { None };
            charge()?;
            return Ok(Spent { checked, approval: None, claim, _proof: () });
        };
        record.under_approval(&approval.id, &checked.tool, &checked.call);
        let delivery = checked.source.delivery();
        let spent = Box::pin(self.approvals.spend(&approval, &terms, delivery, charge));
        let approval = with_deadline(checked.call.deadline, spent).await?;
        Ok(Spent { checked, approval: Some(Box::new(approval)), claim: None, _proof: () })
    }

    /// An error in `sent` means that the app cannot have run the call.
    pub(super) async fn settle(
        &self,
        Spent { checked, approval, claim, .. }: Spent,
        sent: Result<Answer, Refusal>,
        record: &CallRecord<'_>,
    ) -> CallResult {
        if let Some(approval) = approval {
            return Box::pin(self.settle_approval(&checked, &approval, sent)).await;
        }
        if sent.is_err() && checked.tool.is_changing() {
            checked.allowance.refund();
            if let Some(claim) = claim.filter(|_| record.has_intent()) {
                self.audit.release(claim).await;
            }
        }
        Ok(sent?)
    }

    async fn settle_approval(
        &self,
        checked: &Checked,
        approval: &Approval,
        sent: Result<Answer, Refusal>,
    ) -> CallResult {
        let deadline = checked.call.deadline;
        let answer = match sent {
            Ok(answer) => answer,
            Err(mut unsent) => {
                let restored = with_deadline(deadline, self.approvals.unspend(approval)).await;
                if restored.as_ref().is_ok_and(|it| it.state == State::Approved) {
                    checked.allowance.refund();
                }
                let standing = restored.as_ref().unwrap_or(approval).refusal();
                unsent.message = format!("{} {}", unsent.message, standing.message);
                return Err(Refusal { next: standing.next, ..unsent }.into());
            }
        };

        let result = &answer.result.result;
        let delivery = approval.delivery();
        match delivery {
            // The page says later whether it ran the call.
            Delivery::Permit => return Ok(answer),
            Delivery::Grant if is_transient(result.status) => {
                return Err(approval.unanswered(result.clone()));
            }
            Delivery::AtMostOnce if result.code() == Some("outcome_unknown") => {
                _ = with_deadline(deadline, self.approvals.abandon(approval)).await;
                return Ok(answer);
            }
            Delivery::Grant | Delivery::AtMostOnce => {}
        }
        match with_deadline(deadline, self.approvals.finish(approval, result.clone())).await {
            Err(no_change @ CallError::App(_)) => Err(no_change),
            Err(_) if delivery == Delivery::Grant => {
                let lost = outcome_unknown(StatusCode::BAD_GATEWAY, &checked.call.tool);
                Err(approval.unanswered(ToolResult::from(lost)))
            }
            // Recorded or not, this is the only answer that the call will ever have.
            _ => Ok(answer),
        }
    }

    /// Asks the person.
    async fn ask(
        &self,
        catalog: &Catalog,
        checked: &Checked,
        verdict: &Verdict<'_>,
    ) -> Result<Approval, CallError> {
        let Checked { call, access, tool, allowance, .. } = checked;
        if access.session.is_service() && verdict.needs_own_approval() {
            let message = "This call needs a person's approval, which a service can never give. \
                           Ask a person to do it.";
            return Err(Refusal::forbidden("person_only", message).into());
        }
        if tool.has_own_approval_id {
            let message = "This call needs approval, and cannot name one, because the tool has an \
                           `approval_id` of its own. Ask the person to do it by hand.";
            return Err(Refusal::forbidden("person_only", message).into());
        }
        // Nobody is asked to approve what a limit, or the app, would refuse.
        allowance.check(Instant::now())?;
        let review = checked.source.review(&checked.for_source()).await;
        if review.is_err() {
            // The agent reads this refusal as it would the tool's result.
            self.note_untrusted(&catalog.policy, checked).await?;
        }
        let (terms, settings) = (terms(tool, verdict), catalog.config.approval);
        let approvers = approvers(&access.session.person, verdict, &terms);
        let within =
            if approvers.is_some() { settings.approvers_within } else { settings.answer_within };
        let has_link = approvers.is_some() || call.agent().is_some();
        let audit = &catalog.config.audit;
        let secrets = Secrets::new(&tool.declared.input_schema, &audit.redact);
        let has_secret = has_secret(&call.arguments, &secrets);
        let request = Request {
            session: access.session.id.clone(),
            sub: access.session.person.sub.clone(),
            app: access.app.id().into(),
            salt: (audit.keeps_arguments() || has_secret).then(random_id),
            tool: tool.name.clone(),
            declared: json::raw(&tool.declared),
            arguments: json::raw(&call.arguments),
            caller: call.caller,
            agent: call.agent().cloned(),
            page: has_link.then(|| catalog.config.public_url.to_string()),
            context: call.context.clone(),
            review: review?.as_ref().map(json::raw),
            reasons: verdict.confirm_reasons().into_iter().map(String::from).collect(),
            rules: verdict.confirming().map(|rule| rule.name.clone()).collect(),
            rules_digest: terms.digest,
            approvers,
        };
        Ok(self.approvals.ask(request, &terms, within).await?)
    }

    async fn find_approval(
        &self,
        access: &AppAccess,
        call: &Call,
        id: &str,
    ) -> Result<Approval, CallError> {
        let Call { tool, arguments, caller, .. } = call;
        let (sub, session) = (&access.session.person.sub, &access.session.id);
        let (caller, agent) = (*caller, call.agent());
        let repeat = Repeat { id, sub, session, agent, tool, arguments, caller };
        let named = self.approvals.named_by(repeat).await;
        // This refusal carries the app's result, which another session may have been the one to get.
        if let Err(CallError::App(_)) = named
            && self.approvals.has_untrusted_result(sub, id).await?
        {
            self.history.clone().mark(session.clone(), access.app.id().into()).await?;
        }
        named
    }
}

fn terms(tool: &VettedTool, verdict: &Verdict) -> Terms {
    Terms {
        digest: match tool.is_imported {
            true => Digest::of(&(verdict.digest(), &tool.declared)),
            false => verdict.digest(),
        },
        needs_asker: verdict.needs_own_approval(),
        approver_rules: verdict.with_approvers().map(|rule| rule.digest).collect(),
        definition: tool.is_imported.then(|| Digest::of(&tool.declared)),
    }
}

/// `None` unless some rule wants a second person.
fn approvers(asker: &Person, verdict: &Verdict, terms: &Terms) -> Option<Approvers> {
    let rules = Vec::from_iter(verdict.with_approvers().map(|rule| Requirement {
        rule: rule.name.clone(),
        digest: rule.digest,
        roles: rule.approvers.clone(),
    }));
    (!rules.is_empty()).then(|| Approvers {
        asker: Asker { name: asker.name.clone(), email: asker.email.clone() },
        needs_asker: terms.needs_asker,
        definition: terms.definition,
        rules,
    })
}

/// Whether a status says nothing of what became of the call.
fn is_transient(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}
