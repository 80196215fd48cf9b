//! A call's side of an approval: asking for one, naming it, spending it and finishing it.

use std::time::Duration;

use loggia_protocol::{Caller, Digest, Outcome, Refusal};
use serde_json::{Value, json};

use super::{
    Approval, Approvals, Request, State,
    ledger::{self, Ledger},
    state::Event,
    wording::{self, Mismatch},
};
use crate::store::{attempt::Attempt, unavailable};

/// How long a call that was sent and not answered can be sent again.
pub(super) const REPEATABLE_FOR: Duration = Duration::from_secs(3600);
/// Open, or sent and not answered. Every tab of the person's fetches them all.
const MAX_LIVE_PER_PERSON: usize = 100;

/// A call that names an approval.
pub struct Repeat<'a> {
    pub id: &'a str,
    pub sub: &'a str,
    pub session: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub caller: Caller,
}

impl Approvals {
    /// The session's live approval for this request, which is new unless there was one.
    pub async fn ask(&self, request: Request, within: Duration) -> Result<Approval, Refusal> {
        let sub = request.sub.clone();
        let mut ledger = self.ledger(&sub).await?;
        let asked = ask(&mut ledger, request, within).await;
        ledger.conclude(asked).await
    }

    /// The approval that a call names, if it is for exactly that call and can be spent. This
    /// writes nothing: [`Self::spend`] decides.
    pub async fn named_by(&self, repeat: Repeat<'_>) -> Result<Approval, Refusal> {
        let found = ledger::find(self.database.readers(), repeat.sub, repeat.id).await;
        let anew = |refusal: Refusal| refusal.with_next(repeat.tool, repeat.arguments.clone());
        let mut approval = found.map_err(unavailable)?.ok_or_else(|| anew(wording::unknown()))?;
        if let Some(mismatch) = mismatch(&approval.request, &repeat) {
            return Err(anew(mismatch.refusal()));
        }
        approval.state = approval.present_state();
        approval.sender = Some(repeat.caller);
        match approval.state.after(Event::Forward) {
            Some(_) => Ok(approval),
            None => Err(approval.refusal()),
        }
    }

    /// Marks the approval as forwarded, if the rules that apply now are those that it binds. It can
    /// be spent again until it is finished. `charge` runs the first time only, and can refuse.
    pub async fn spend(
        &self,
        approval: &Approval,
        rules: Digest,
        charge: impl FnOnce() -> Result<(), Refusal>,
    ) -> Result<Approval, Refusal> {
        let mut ledger = self.ledger(&approval.request.sub).await?;
        let spent = async {
            let mut approval = ledger.reread(approval).await?;
            if approval.state == State::Approved {
                match approval.request.rules_digest == rules {
                    true => charge()?,
                    false => ledger.settle(&mut approval, Event::Outdate).await?,
                }
            }
            ledger.advance(&mut approval, Event::Forward, REPEATABLE_FOR, json!({})).await?;
            Ok(approval)
        };
        let spent = spent.await;
        ledger.conclude(spent).await
    }

    /// Records the outcome. This succeeds once, on any gateway, and is `no_change` after that.
    pub async fn finish(&self, approval: &Approval, outcome: Outcome) -> Result<Approval, Refusal> {
        let mut ledger = self.ledger(&approval.request.sub).await?;
        let finished = async {
            let mut approval = ledger.reread(approval).await?;
            approval.outcome.get_or_insert(outcome);
            ledger.settle(&mut approval, Event::Finish).await?;
            Ok(approval)
        };
        let finished = finished.await;
        ledger.conclude(finished).await
    }

    /// The `data` of `get_approval_state`.
    pub async fn report(
        &self,
        sub: &str,
        session: &str,
        id: Option<&str>,
    ) -> Result<Value, Refusal> {
        let readers = self.database.readers();
        let found = match id {
            Some(id) => ledger::find(readers, sub, id).await.map(Vec::from_iter),
            None => ledger::recent(readers, sub, session).await,
        };
        let mut approvals = found.map_err(unavailable)?;
        approvals.retain(|approval| approval.request.session == session);
        if id.is_some() && approvals.is_empty() {
            return Err(wording::unknown());
        }
        let reports = approvals.into_iter().map(|mut approval| {
            approval.state = approval.present_state();
            approval.report()
        });
        Ok(json!({ "approvals": Value::from_iter(reports) }))
    }
}

async fn ask(ledger: &mut Ledger<'_>, request: Request, within: Duration) -> Attempt<Approval> {
    let mut earlier = ledger.live().await?;
    let live = earlier.len();
    earlier.retain(|it| it.request.session == request.session && it.request.app == request.app);
    let arguments = request.arguments_digest();
    let is_same_call = |it: &Request| it.tool == request.tool && it.arguments_digest() == arguments;

    // A call that may have run is settled first, or a second approval could run it twice.
    let unanswered =
        earlier.iter().find(|it| it.state == State::Forwarded && is_same_call(&it.request));
    if let Some(mut held) = unanswered.or(earlier.iter().find(|it| it.state.is_open())).cloned() {
        if !is_same_call(&held.request) || !held.request.is_open_to(request.caller) {
            return Err(held.in_the_way().into());
        }
        if held.state == State::Forwarded || held.request.digest() == request.digest() {
            return Ok(held);
        }
        ledger.settle(&mut held, Event::Outdate).await?;
    } else if live >= MAX_LIVE_PER_PERSON {
        let message = format!(
            "The person has {MAX_LIVE_PER_PERSON} unfinished approvals. Ask again once they have \
             answered some."
        );
        let status = http::StatusCode::TOO_MANY_REQUESTS;
        return Err(Refusal::new(status, "too_many_approvals", message).into());
    }
    Ok(ledger.add(request, within).await?)
}

fn mismatch(request: &Request, repeat: &Repeat) -> Option<Mismatch> {
    if request.session != repeat.session {
        Some(Mismatch::Session)
    } else if !request.is_open_to(repeat.caller) {
        Some(Mismatch::Caller)
    } else if request.tool != repeat.tool {
        Some(Mismatch::Tool)
    } else if request.arguments_digest() != Digest::of(repeat.arguments) {
        Some(Mismatch::Arguments)
    } else {
        None
    }
}
