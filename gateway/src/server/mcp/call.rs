//! `tools/call`: hands a call to the pipeline, or to the tab that has its tool.

use std::{mem, sync::Arc};

use http::StatusCode;
use loggia_protocol::{Caller, Refusal, random_id};
use serde::{Deserialize, Serialize, ser::SerializeSeq};
use serde_json::{Value, json, value::RawValue};
use tokio::time::Instant;

use super::{
    Exchange, list,
    listen::{event, events_response},
    rpc::{self, Answer, Rpc},
    tab_calls,
};
use crate::{
    base::{
        json::{self, Json},
        tool_name::ToolName,
    },
    calls::{self, CALL_TIMEOUT, Call, Permit},
    identity::session::cookie::looks_issued,
    server::{endpoints::call::arguments, reply, route::RequestLog},
    tools::{CallError, Frames, ID_ARGUMENT, builtin},
};

/// The key of the one elicitation that the gateway makes.
const ELICITATION: &str = "approval";

/// A call's result, as the agent reads it.
#[derive(Default, Deserialize, Serialize)]
pub struct Outcome {
    /// The same JSON as on the page.
    pub text: String,
    /// A refusal's.
    pub code: Option<String>,
    #[serde(skip)]
    images: Vec<Json>,
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    permit: Option<Permit>,
}

#[derive(Serialize)]
struct CallResult<'a> {
    #[serde(serialize_with = "blocks")]
    content: &'a Outcome,
    #[serde(rename = "isError")]
    is_error: bool,
}

pub async fn answer<'m>(
    exchange: &Exchange<'_>,
    rpc: &Rpc<'m>,
    bytes: usize,
    log: &mut RequestLog<'_>,
) -> Result<Answer<'m>, rpc::Error> {
    let name =
        rpc.params.name.as_deref().ok_or_else(|| rpc.invalid_params("`name` is missing."))?;
    let input = rpc.params.arguments.map_or("", RawValue::get);
    if !input.is_empty() && !input.starts_with('{') {
        return Err(rpc.invalid_params("`arguments` is not an object."));
    }
    let Exchange { gateway, snapshot, bearer, .. } = exchange;
    gateway.sessions.touch(&bearer.session);

    let mut outcome = match read(exchange, rpc, name, input, bytes).await {
        Ok(mut call) => {
            log.note_call(&call.tool);
            call.trace = Some(log.trace.clone());
            let row = gateway.tabs.call_began(bearer, &call);
            let outcome = run(exchange, call).await?;
            row.end(&outcome);
            outcome
        }
        Err(why) => {
            let (session, connection) = (bearer.session.clone(), bearer.connection.clone());
            let catalog = &snapshot.catalog;
            gateway
                .calls
                .refuse(catalog, Some(session), Some(connection), name, Caller::Agent, why)
                .into()
        }
    };
    log.call_status = Some(outcome.status);

    let permit = outcome.permit.take();
    let result = CallResult { content: &outcome, is_error: outcome.code.is_some() };
    let may_elicit = || rpc.params.request_state.is_none() && rpc.opens_links(exchange.headers);
    Ok(match outcome.awaited_approval().filter(|_| may_elicit()) {
        Some(id) => elicit(rpc, &id, snapshot.config.public_url.origin(), &result),
        None => rpc.answer(&result, permit),
    })
}

async fn read(
    exchange: &Exchange<'_>,
    rpc: &Rpc<'_>,
    name: &str,
    input: &str,
    bytes: usize,
) -> Result<Box<Call>, Refusal> {
    let Exchange { gateway, snapshot, bearer, .. } = exchange;
    let (tool, deadline) = (ToolName::from(name), Instant::now() + CALL_TIMEOUT);
    let admission = &gateway.calls.admission;
    let permit =
        admission.admit_call(&snapshot.catalog, Some(&bearer.session), &tool, bytes, deadline);
    let mut call = Box::new(Call {
        permit: permit.await?,
        session: Some(bearer.session.clone()),
        connection: Some(bearer.connection.clone()),
        tool,
        arguments: arguments(input.as_bytes())?,
        frames: Frames::default(),
        caller: Caller::Agent,
        context: None,
        idempotency_key: None,
        trace: None,
        deadline,
    });
    gateway.calls.unwrap_call_tool(&mut call)?;
    if list::may_be_shortened(&call.tool)
        && let Some(full) = Box::pin(list::full_name(exchange, &call.tool)).await?
    {
        call.tool = full;
    }
    // The state is only an approval's id, which the pipeline checks as it would the argument.
    let responses = rpc.params.input_responses.and_then(|it| json::parse::<Value>(it.get()).ok());
    if let (Some(id), Some(responses)) = (&rpc.params.request_state, responses)
        && responses[ELICITATION]["action"] == "accept"
    {
        call.arguments[ID_ARGUMENT] = json!(**id);
    }
    Ok(call)
}

async fn run(exchange: &Exchange<'_>, mut call: Box<Call>) -> Result<Outcome, Refusal> {
    let Exchange { gateway, snapshot, bearer, .. } = exchange;
    let is_builtin = builtin::named(&call.tool).is_some();
    if let Some(id) = call.approval_id().filter(|_| !is_builtin) {
        let (sub, agent) = (&bearer.session.person.sub, &bearer.connection.agent);
        let waiting = Box::pin(gateway.approvals.wait_for_answer(sub, agent, id));
        gateway.stopping.run_until_cancelled(waiting).await;
    } else if bearer.holds_under(&snapshot.config) {
        return deliver(exchange, call, is_builtin).await;
    }
    let (snapshot, bearer) = Box::pin(exchange.authenticate_again()).await?;
    (call.session, call.connection) =
        (Some(bearer.session.clone()), Some(bearer.connection.clone()));
    call.deadline = Instant::now() + CALL_TIMEOUT;
    Box::pin(deliver(&Exchange { snapshot: &snapshot, bearer, ..*exchange }, call, is_builtin))
        .await
}

async fn deliver(
    exchange: &Exchange<'_>,
    mut call: Box<Call>,
    is_builtin: bool,
) -> Result<Outcome, Refusal> {
    let Exchange { gateway, snapshot, bearer, .. } = exchange;
    let (catalog, connection) = (&snapshot.catalog, &bearer.connection);
    if is_builtin {
        call.frames = gateway.page_tools.known_to(catalog, bearer).await?;
    } else if let Some(app) = tab_calls::app_of(catalog, bearer, &call.tool) {
        return Ok(Box::pin(tab_calls::run(gateway, catalog, bearer, app, *call)).await);
    }
    let permit = Some(call.permit.clone());
    let mut answer = match gateway.calls.call(Arc::clone(catalog), call).await {
        Ok(answer) => answer,
        Err(CallError::App(result)) => calls::Answer::new(result),
        Err(CallError::Gateway(refusal)) => calls::Answer::new(refusal),
    };
    // Here, and not in the pipeline: an agent that has hung up has not seen the new context.
    if let Some(context) = &answer.context
        && !connection.has_context(&context.app, &context.value)
    {
        let stored = Box::pin(connection.set_context(&context.app, &context.value)).await;
        gateway.connections.invalidate(&bearer.session.id);
        if stored.is_err() {
            let note = "The gateway could not remember what you are now working on. Name it in your next call.";
            answer.result.result.note = Some(json::raw(&note));
        }
    }
    // Loading a path can change something, so a read-only agent only gets its link.
    if let Some(open) =
        answer.open.as_ref().filter(|it| it.path.is_none() || !connection.scope.read_only)
    {
        gateway
            .tabs
            .send_everywhere(&bearer.session.id, json!({ "type": "agent_open", "open": open }));
    }
    Ok(Outcome { permit, ..answer.into() })
}

/// Has the client open the approval's link. Accepting that approves nothing.
fn elicit<'m>(rpc: &Rpc<'m>, id: &str, page: &str, refusal: &CallResult) -> Answer<'m> {
    let mut request = json!({
        "method": "elicitation/create",
        "params": {
            "mode": "url",
            "url": format!("{page}/approvals/{id}"),
            "message": "This call needs your approval in Loggia.",
        },
    });
    if rpc.is_modern {
        let result = json!({ "inputRequests": { ELICITATION: request }, "requestState": id });
        return Answer::Ready(reply::json(
            StatusCode::OK,
            &rpc.envelope("input_required", &result),
        ));
    }
    // Its response may reach another gateway, so the refusal does not wait for it.
    (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(random_id()));
    request["params"]["elicitationId"] = json!(id);
    let events = event(&request) + &event(&rpc.envelope("complete", refusal));
    Answer::Ready(events_response(events.into()))
}

impl Outcome {
    /// Only its id is taken, since an app can use this code too and must not choose the link.
    fn awaited_approval(&self) -> Option<String> {
        self.code.as_ref().filter(|code| *code == "approval_required")?;
        let result: Value = json::parse(&self.text).ok()?;
        let id = result["data"][ID_ARGUMENT].as_str().filter(|id| looks_issued(id));
        let is_theirs =
            result["data"]["state"] == "pending" && result["data"]["waits_for_person"] != false;
        id.filter(|_| is_theirs).map(Into::into)
    }
}

impl From<calls::Answer> for Outcome {
    fn from(calls::Answer { mut result, .. }: calls::Answer) -> Self {
        Self {
            images: mem::take(&mut result.result.images),
            code: result.result.code().map(Into::into),
            status: result.result.status,
            text: serde_json::to_string(&result).expect("a result has a JSON form"),
            permit: None,
        }
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        calls::Answer::new(refusal).into()
    }
}

fn blocks<S: serde::Serializer>(outcome: &&Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "text")]
    struct Text<'a> {
        text: &'a str,
    }
    let mut blocks = serializer.serialize_seq(None)?;
    blocks.serialize_element(&Text { text: &outcome.text })?;
    outcome.images.iter().try_for_each(|image| blocks.serialize_element(image))?;
    blocks.end()
}
