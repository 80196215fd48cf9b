//! The life of a tool call. An agent's call and a button's click both take these steps.

mod answer;
mod approval;
mod explain;
mod find;
mod forward;
mod granted;
mod in_page;
mod lookup;
mod once;
mod own;
mod record;
mod request;
mod rules;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::response::Response;
use http::Request;
use hyper::body::Incoming;
use loggia_protocol::Refusal;

use self::{answer::Answer, approval::Approved, record::Record, request::Call};
pub use self::{granted::GrantedCalls, once::RecentCalls};
use crate::{
    Gateway,
    audit::Kind,
    estate::{Entry, Estate},
    policy::{Allowance, Policy},
    reply, session, store,
    surface::{self, Offer, VettedTool},
};

pub const PATH: &str = "/_loggia/call/";

/// A call that has passed every check. Only [`authorize`] makes one, and only one can be forwarded.
struct Authorized {
    call: Call,
    entry: Entry,
    tool: Arc<VettedTool>,
    /// The list that the call was checked against, unless it repeats one that withdrew its tool.
    offer: Option<Arc<Offer>>,
    policy: Arc<Policy>,
    allowance: Allowance,
}

/// `on_tool` hears which tool is called, which for `call_tool` is not the one in the address.
pub async fn endpoint(
    gateway: &Arc<Gateway>,
    estate: Arc<Estate>,
    request: Request<Incoming>,
    on_tool: impl FnOnce(&str),
) -> Result<Response, Refusal> {
    let session = gateway.sessions.find(request.headers(), None).await?;
    let mut record = Record::open(gateway, &estate, session.clone(), &request)?;
    let ending = match Call::read(&estate, request, session).await.and_then(Call::unwrap_call_tool)
    {
        Ok(call) => {
            on_tool(&call.tool);
            run(gateway, &estate, call, &mut record).await
        }
        Err(unreadable) => Err(unreadable),
    };
    record.close(&ending);
    ending.map(|answer| reply::json(answer.result.outcome.status(), &answer))
}

/// Records a call that was turned away for where it came from.
pub async fn refuse(
    gateway: &Arc<Gateway>,
    estate: &Arc<Estate>,
    request: Request<Incoming>,
    refusal: Refusal,
) -> Result<Response, Refusal> {
    let session = gateway.sessions.find(request.headers(), None).await?;
    Record::open(gateway, estate, session, &request)?.close(&Err(refusal.clone()));
    Err(refusal)
}

async fn run(
    gateway: &Arc<Gateway>,
    estate: &Estate,
    call: Call,
    record: &mut Record,
) -> Result<Answer, Refusal> {
    record.describe(&call);
    let (deadline, key) = (call.deadline, once::key_of(&call));
    if let Some((own, tool)) = surface::own::named(&call.tool) {
        let ending = in_time(deadline, own::run(gateway, estate, own, tool, call)).await;
        return ending.inspect(|_| record.mark(Kind::Call));
    }
    if let Some(first_ending) = once::remembered(gateway, key, record) {
        return first_ending.await;
    }
    match in_time(deadline, authorize(gateway, estate, call)).await {
        Ok((authorized, approved)) => deliver(gateway, authorized, approved, record).await,
        Err(why) => Err(Box::pin(once::unless_sent(gateway, key, record, why, deadline)).await),
    }
}

async fn authorize(
    gateway: &Gateway,
    estate: &Estate,
    mut call: Call,
) -> Result<(Authorized, Option<Approved>), Refusal> {
    // 1. A session.
    let session = call.session.clone().ok_or_else(session::not_signed_in)?;

    // 2. Entry to the app.
    let entry = Entry::admit(session, lookup::app_of(estate, &call).await?)?;

    // 3. A tool that is open to these roles, and arguments that fit its schema.
    let named = approval::named(gateway, &entry, &mut call).await?;
    let (tool, offer) = match lookup::fitting_tool(estate, &entry, &call).await {
        Ok((tool, offer)) => (tool, Some(offer)),
        Err(why) => (approval::tool_already_sent(gateway, &entry, &call, &named, why).await?, None),
    };

    // 4. The rules.
    let policy = &estate.config.policy;
    let (verdict, allowance) = rules::apply(gateway, policy, &entry, &tool, &call).await?;
    let checked = Authorized { call, entry, tool, offer, policy: policy.clone(), allowance };

    // 5. A person's approval, if the tool or a rule wants one.
    if verdict.needs_confirmation() && named.is_none() {
        return Err(Box::pin(approval::ask(gateway, &checked, &verdict)).await);
    }
    rules::note_untrusted(gateway, policy, &checked.entry, &checked.tool).await?;
    Ok((checked, named.map(|approval| Approved { approval, rules_digest: verdict.digest() })))
}

/// 6. The audit log, then the app. The more a call can change, the more it takes to send it once.
async fn deliver(
    gateway: &Arc<Gateway>,
    authorized: Authorized,
    approved: Option<Approved>,
    record: &mut Record,
) -> Result<Answer, Refusal> {
    match approved {
        Some(approved) => Box::pin(granted::forward(gateway, authorized, approved, record)).await,
        None if authorized.tool.is_changing() => once::forward(gateway, authorized, record).await,
        None => {
            authorized.allowance.spend(Instant::now())?;
            forward::send(record.clear(authorized, None).await?).await
        }
    }
}

/// Refuses once a call's `deadline` has passed, which a query to a store that hangs would outlast.
async fn in_time<T>(
    deadline: tokio::time::Instant,
    step: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Refusal> {
    // A step that waits for an app has the same deadline, and the better explanation.
    let finished = tokio::time::timeout_at(deadline + Duration::from_millis(250), step).await;
    finished.unwrap_or_else(|_| Err(store::unavailable(loggia_database::no_answer())))
}
