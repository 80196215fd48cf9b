//! Checks and runs a call or its review.

use std::sync::Arc;

use loggia_protocol::{Answer, Caller, Claims, Grant, Outcome, Refusal, Review};
use serde_json::Value;

use crate::{
    Action, App, Call, Error, Kit, Result, Traffic, Tx, action, call::ReplyOptions, grant,
};

/// A request whose assertion and grant are verified.
pub(crate) struct Request {
    pub action: String,
    pub arguments: Value,
    pub who: Arc<Claims>,
    pub caller: Caller,
    pub context: Option<String>,
    pub grant: Option<Grant>,
}

pub(crate) async fn call<A: App>(kit: Kit<A>, request: Request) -> Result<Answer> {
    let action = kit.action(&request.action)?;
    let writes = !action.tool.annotations.read_only_hint || request.grant.is_some();
    let tx = if writes { kit.write().await? } else { kit.read().await? };
    let mut call = begin(&kit, tx, &request).await?;

    let stored = match &request.grant {
        Some(grant) => grant::stored_answer(&mut call.tx, grant).await?,
        None => None,
    };
    let (mut answer, withheld) = match stored {
        Some(answer) => (answer, false),
        None => run_once(&kit, action, &mut call, &request.arguments).await?,
    };

    let Call { mut tx, mut state, who, caller, .. } = call;
    let (action, arguments, result) = (&*request.action, &request.arguments, &answer.result);
    let traffic = Traffic::Call { action, caller, arguments, result, withheld };
    let has_own_list = !action::depend_only_on_roles(kit.actions());
    if writes {
        if A::OBSERVES {
            kit.app().observe(&mut tx, &who, traffic).await?;
        }
        if has_own_list {
            state = kit.app().state(&mut tx, &who).await?;
        }
        tx.commit().await?;
    } else {
        drop(tx);
        kit.observe(&who, traffic).await?;
    }
    // A call of a withheld tool suggests that the caller's list is stale, so it gets a new one.
    if (writes || withheld) && has_own_list {
        answer.list = Some(action::list(kit.actions(), &who, &state));
    }
    Ok(answer)
}

/// `None` when the call would be let through and the action has nothing to show.
pub(crate) async fn review<A: App>(kit: Kit<A>, request: Request) -> Result<Option<Outcome>> {
    let action = kit.action(&request.action)?;
    let mut call = begin(&kit, kit.read().await?, &request).await?;
    let review = async {
        check_offered(action, &call)?;
        action.schema.check(&request.arguments)?;
        run_review(action, &mut call, &request.arguments).await
    };
    let result = match review.await {
        Ok(None) => return Ok(None),
        Ok(Some(review)) => Outcome::done(review),
        Err(Error::Refused(refusal)) => refusal.into(),
        Err(failure) => return Err(failure),
    };
    drop(call);
    let (action, arguments) = (&*request.action, &request.arguments);
    kit.observe(&request.who, Traffic::Review { action, arguments, result: &result }).await?;
    Ok(Some(result))
}

async fn begin<A: App>(kit: &Kit<A>, mut tx: Tx, request: &Request) -> Result<Call<A>> {
    Ok(Call {
        state: kit.app().state(&mut tx, &request.who).await?,
        tx,
        app: kit.app().clone(),
        who: request.who.clone(),
        caller: request.caller,
        context: request.context.clone(),
        grant: request.grant.clone(),
        reply: ReplyOptions::default(),
    })
}

/// Returns the answer, and whether the action was withheld. A refusal uses up the grant too.
async fn run_once<A: App>(
    kit: &Kit<A>,
    action: &Action<A>,
    call: &mut Call<A>,
    arguments: &Value,
) -> Result<(Answer, bool)> {
    let (result, withheld) = match check_offered(action, call) {
        Ok(()) => (run_in_savepoint(kit, action, call, arguments).await?, false),
        Err(refusal) => (refusal.into(), true),
    };
    let answer = Answer { result, list: None, context: call.reply.context.take() };
    if let Some(grant) = &call.grant {
        grant::store_answer(&mut call.tx, grant, &answer).await?;
    }
    Ok((answer, withheld))
}

fn check_offered<A: App>(action: &Action<A>, call: &Call<A>) -> Result<(), Refusal> {
    action.check_roles(&call.who)?;
    if action.tool.person_only && call.caller != Caller::Person {
        return Err(action::person_only_refusal::<A>());
    }
    action.check_state(&call.state)
}

async fn run_in_savepoint<A: App>(
    kit: &Kit<A>,
    action: &Action<A>,
    call: &mut Call<A>,
    arguments: &Value,
) -> Result<Outcome> {
    if action.tool.annotations.read_only_hint {
        return run(action, call, arguments).await;
    }
    let savepoint = call.tx.savepoint().await?;
    let outcome = run(action, call, arguments).await?;
    if outcome.refusal().is_some() && !call.reply.keep_on_refusal {
        call.tx.rollback_to(savepoint).await?;
    } else if action::depend_only_on_roles(kit.actions()) {
        call.tx.pages_changed(&call.who.sub);
    } else {
        call.tx.tools_changed(&call.who.sub);
    }
    Ok(outcome)
}

async fn run<A: App>(action: &Action<A>, call: &mut Call<A>, arguments: &Value) -> Result<Outcome> {
    let handled = async {
        action.schema.check(arguments)?;
        check_approved(action, call, arguments).await?;
        (action.handler)(call, arguments).await
    };
    match handled.await {
        Ok(data) => Ok(Outcome::Done { data, next: call.reply.next.take() }),
        Err(Error::Refused(refusal)) => Ok(refusal.into()),
        Err(failure) => Err(failure),
    }
}

/// A consequential call needs a grant for the state that its review describes now.
async fn check_approved<A: App>(
    action: &Action<A>,
    call: &mut Call<A>,
    arguments: &Value,
) -> Result<()> {
    let Some(review) = run_review(action, call, arguments).await? else { return Ok(()) };
    let refusal = match &call.grant {
        Some(grant) if grant.state_digest == review.state_digest => return Ok(()),
        Some(_) => Refusal::conflict(
            "snapshot_mismatch",
            "What the person approved has changed since they saw it, so nothing was done. \
             Make the call again for a new approval.",
        ),
        None => Refusal::forbidden("grant_required", "A person must approve this call first."),
    };
    Err(refusal.into())
}

async fn run_review<A: App>(
    action: &Action<A>,
    call: &mut Call<A>,
    arguments: &Value,
) -> Result<Option<Review>> {
    let Some(review) = &action.review else { return Ok(None) };
    // Hidden, so that the review is the same before and after the person approves.
    let grant = call.grant.take();
    let review = review(call, arguments).await;
    call.grant = grant;
    review.map(Some)
}
