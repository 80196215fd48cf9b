//! A call's side of an approval: asking for one, naming it, spending it and finishing it.

use std::time::Duration;

use loggia_protocol::{Caller, Digest, Refusal};
use serde_json::{Value, json};

use super::{
    Approval, Approvals, Request, Sender, Sends, State, Terms,
    state::Event,
    store,
    transaction::ApprovalTx,
    wording::{self, Mismatch},
};
use crate::{
    base::{
        json,
        store::{transaction::TxResult, unavailable},
        tool_name::ToolName,
    },
    identity::oauth::{Agent, Connection},
    tools::{CallError, Delivery, ToolResult},
};

/// How long a call that was sent and not answered can be sent again.
pub(super) const RESEND_WINDOW: Duration = Duration::from_secs(3600);
/// How long a call that cannot be sent again waits for its answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Counts those that are open, or sent and not answered. Each of the person's tabs fetches them
/// all.
const MAX_LIVE_PER_PERSON: i64 = 100;
/// So that one runaway agent or app leaves room for the others.
const MAX_OPEN_PER_APP: usize = 25;
const MAX_LIVE_BYTES_PER_PERSON: i64 = 16 << 20;

/// A call that names an approval.
pub struct Repeat<'a> {
    pub id: &'a str,
    pub sub: &'a str,
    pub session: &'a str,
    pub agent: Option<&'a Agent>,
    pub tool: &'a ToolName,
    pub arguments: &'a Value,
    pub caller: Caller,
}

impl Approvals {
    /// The caller's live approval for this request, which is new unless there was one.
    pub async fn ask(
        &self,
        request: Request,
        terms: &Terms,
        within: Duration,
    ) -> Result<Approval, Refusal> {
        let sub = request.sub.clone();
        let mut tx = self.begin(&sub).await?;
        let asked = ask(&mut tx, request, terms, within).await;
        tx.commit(asked).await
    }

    /// The approval that a call names, if it is for exactly that call and can be spent. This
    /// writes nothing: [`Self::spend`] decides.
    pub async fn named_by(&self, repeat: Repeat<'_>) -> Result<Approval, CallError> {
        let found = store::find(self.database.readers(), repeat.sub, repeat.id).await;
        let with_retry =
            |refusal: Refusal| refusal.with_next(repeat.tool, repeat.arguments.clone());
        let mut approval =
            found.map_err(unavailable)?.ok_or_else(|| with_retry(wording::unknown()))?;
        if let Some(mismatch) = mismatch(&approval.request, &repeat) {
            return Err(with_retry(mismatch.refusal()).into());
        }
        approval.state = approval.current_state();
        let Repeat { caller, session, agent, .. } = repeat;
        approval.sender = Some(Sender { caller, session: session.into(), agent: agent.cloned() });
        match approval.state.after(Event::Forward) {
            Some(_) => Ok(approval),
            None => Err(approval.call_error()),
        }
    }

    pub async fn has_untrusted_result(&self, sub: &str, id: &str) -> Result<bool, Refusal> {
        let found = store::find(self.database.readers(), sub, id).await.map_err(unavailable)?;
        let declared = found.and_then(|it| json::parse::<Value>(it.request.declared.get()).ok());
        Ok(declared.is_none_or(|it| it["annotations"]["untrustedContentHint"] == true))
    }

    /// Marks the approval as forwarded, if it meets the `terms` that apply now. With a
    /// grant it can be spent again until it is finished. `charge` runs the first time only, and can
    /// refuse.
    pub async fn spend(
        &self,
        approval: &Approval,
        terms: &Terms,
        delivery: Delivery,
        charge: impl FnOnce() -> Result<(), Refusal>,
    ) -> Result<Approval, CallError> {
        let mut tx = self.begin(&approval.request.sub).await?;
        let spent = async {
            let mut approval = tx.reread(approval).await?;
            if approval.state == State::Approved && !approval.request.meets(terms) {
                tx.settle(&mut approval, Event::Outdate).await?;
            }
            let can_resend = delivery == Delivery::Grant && approval.delivery() == delivery;
            match (approval.state, &mut approval.consent) {
                (State::Approved, Some(consent)) => {
                    charge()?;
                    consent.sends = Sends { delivery, count: 1, use_by_ms: approval.expires_ms };
                    let lifetime =
                        if delivery == Delivery::Grant { RESEND_WINDOW } else { ANSWER_TIMEOUT };
                    tx.advance(&mut approval, Event::Forward, lifetime, json!({})).await?;
                }
                (State::Forwarded, Some(consent)) if can_resend => {
                    // A row with no count was sent before they were counted.
                    consent.sends.count = consent.sends.count.max(1) + 1;
                    store::save(&mut tx.transaction, &approval).await?;
                }
                _ => return Ok(Err(approval.call_error())),
            }
            Ok(Ok(approval))
        };
        let spent = spent.await;
        tx.commit(spent).await?
    }

    /// Takes back a [`spend`](Self::spend) whose call was never sent. Unless another was, the
    /// approval is as it was before, with its own deadline.
    pub async fn unspend(&self, approval: &Approval) -> Result<Approval, Refusal> {
        let mut tx = self.begin(&approval.request.sub).await?;
        let restored = async {
            let mut approval = tx.reread(approval).await?;
            if let (State::Forwarded, Some(consent)) = (approval.state, &mut approval.consent) {
                consent.sends.count -= 1;
                match consent.sends {
                    Sends { count: 0, use_by_ms, .. } => {
                        tx.unsend(&mut approval, use_by_ms).await?
                    }
                    _ => store::save(&mut tx.transaction, &approval).await?,
                }
            }
            Ok(approval)
        };
        let restored = restored.await;
        tx.commit(restored).await
    }

    /// Gives up on the answer to a call that cannot be sent again.
    pub async fn abandon(&self, approval: &Approval) -> Result<Approval, Refusal> {
        self.refuse(&approval.request.sub, &approval.id, Event::Lapse).await
    }

    /// Records the result. This succeeds once, on any gateway, and is `no_change` after that.
    pub async fn finish(&self, approval: &Approval, result: ToolResult) -> Result<(), CallError> {
        let mut tx = self.begin(&approval.request.sub).await?;
        let finished = async {
            let mut approval = tx.reread(approval).await?;
            if approval.state == State::Done {
                return Ok(Err(approval.call_error()));
            }
            approval.outcome = Some(result);
            tx.settle(&mut approval, Event::Finish).await.map(Ok)
        };
        let finished = finished.await;
        tx.commit(finished).await?
    }

    /// Records the page's report of whether it ran an approved page tool.
    pub async fn finish_permit(
        &self,
        sub: &str,
        session: &str,
        id: &str,
        ran: bool,
    ) -> Result<(), Refusal> {
        let found = store::find(self.database.readers(), sub, id).await.map_err(unavailable)?;
        let found = found.filter(|it| it.request.belongs_to(session, it.request.agent.as_ref()));
        let found = found.filter(|it| it.delivery() == Delivery::Permit);
        let message = "The app's page ran it. The gateway does not see a page tool's result.";
        let result = match ran {
            true => ToolResult::done(json::raw(&json!({ "message": message }))),
            false => Refusal::conflict("not_run", "The app's page could not run it.").into(),
        };
        match self.finish(&found.ok_or_else(wording::unknown)?, result).await {
            Err(CallError::Gateway(refusal)) => Err(refusal),
            Ok(()) | Err(CallError::App(_)) => Ok(()),
        }
    }

    /// The `data` of `get_approval_state`.
    pub async fn report(
        &self,
        sub: &str,
        session: &str,
        connection: Option<&Connection>,
        id: Option<&str>,
    ) -> Result<Value, Refusal> {
        let readers = self.database.readers();
        let found = match id {
            Some(id) => store::find(readers, sub, id).await.map(Vec::from_iter),
            None => store::recent(readers, sub, session).await,
        };
        let mut approvals = found.map_err(unavailable)?;
        approvals.retain(|Approval { request, .. }| {
            request.belongs_to(session, connection.map(|it| &it.agent))
                && connection.is_none_or(|it| it.scope.allows_app(&request.app))
        });
        if id.is_some() && approvals.is_empty() {
            return Err(wording::unknown());
        }
        let reports = approvals.into_iter().map(|mut approval| {
            approval.state = approval.current_state();
            approval.report(session)
        });
        Ok(json!({ "approvals": Value::from_iter(reports) }))
    }
}

async fn ask(
    tx: &mut ApprovalTx<'_>,
    request: Request,
    terms: &Terms,
    within: Duration,
) -> TxResult<Approval> {
    let mut earlier = tx.live_in(&request.session).await?;
    earlier.retain(|it| {
        it.request.app == request.app
            && it.request.belongs_to(&request.session, request.agent.as_ref())
    });
    let arguments = request.arguments_digest();
    let is_same_call = |it: &Request| it.tool == request.tool && it.arguments_digest() == arguments;
    // In another context, such as another open report, the same arguments may be another request.
    // A button has no context, so it matches its agent's request in any.
    let state = request.state_digest();
    let is_current = |it: &Request| {
        let has_same_subject = state.is_some() || it.context == request.context;
        it.meets(terms)
            && it.state_digest() == state
            && (has_same_subject || request.caller == Caller::Person)
    };
    let awaits_removed_rule =
        |it: &Approval| it.unmet().any(|rule| !terms.approver_rules.contains(&rule.digest));
    let same = Vec::from_iter(earlier.iter().filter(|it| is_same_call(&it.request)));

    // A call that may have run is settled first, or a second approval could run it twice.
    let unanswered = same.iter().find(|it| it.state == State::Forwarded);
    let current = same.iter().find(|it| is_current(&it.request) && !awaits_removed_rule(it));
    if let Some(held) = unanswered.or(current) {
        return match held.request.is_visible_to(request.caller) {
            true => Ok((*held).clone()),
            false => Err(held.another_is_open().into()),
        };
    }
    let mut open = earlier.iter().filter(|it| it.state.is_open()).count();
    for stale in same {
        if stale.request.context == request.context && stale.request.is_visible_to(request.caller) {
            tx.settle(&mut stale.clone(), Event::Outdate).await?;
            open -= 1;
        }
    }
    if open >= MAX_OPEN_PER_APP {
        return Err(wording::too_many(format!("This app has {open} open requests")).into());
    }
    let (count, bytes) = store::live_size(&mut tx.transaction, &request.sub).await?;
    if count >= MAX_LIVE_PER_PERSON || bytes >= MAX_LIVE_BYTES_PER_PERSON {
        return Err(
            wording::too_many(format!("The person has {count} unfinished approvals")).into()
        );
    }
    Ok(tx.add(request, within).await?)
}

fn mismatch(request: &Request, repeat: &Repeat) -> Option<Mismatch> {
    if !request.belongs_to(repeat.session, repeat.agent) {
        Some(if request.session == repeat.session { Mismatch::Agent } else { Mismatch::Session })
    } else if !request.is_visible_to(repeat.caller) {
        Some(Mismatch::Caller)
    } else if request.tool != *repeat.tool {
        Some(Mismatch::Tool)
    } else if request.arguments_digest() != Digest::of(repeat.arguments) {
        Some(Mismatch::Arguments)
    } else {
        None
    }
}
