//! Runs a connected agent's call of a page tool in one of its session's tabs.
//!
//! The tabs may be on other gateways, so the call waits in the store. One tab takes it, sends it
//! through the pipeline with its frame's list, runs it, and leaves the result for the agent.

use std::time::Duration;

use http::{HeaderName, StatusCode};
use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use loggia_protocol::{Caller, Refusal, random_id};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::call::Outcome;
use crate::{
    apps::App,
    base::{
        refusal::not_signed_in,
        store::{
            lock::{self, Lock},
            notices,
            transaction::decode,
            unavailable,
        },
        tool_name::ToolName,
    },
    calls::Call,
    identity::{
        oauth::Bearer,
        session::{Session, cookie::looks_issued},
    },
    server::Gateway,
    tools::{Catalog, outcome_unknown},
};

/// Marks a tab's call as the one that it has taken.
pub const HEADER: HeaderName = HeaderName::from_static("x-loggia-agent-call");
/// A notice, and then a background tab's timer, can each take a second.
const TAKE_TIMEOUT: Duration = Duration::from_secs(4);
/// The page gives up after 19.5 seconds.
const RESULT_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub struct Request {
    name: ToolName,
    input: Value,
}

/// The page app whose tool this is, if the agent could have a tab run it.
pub(super) fn app_of<'a>(
    catalog: &'a Catalog,
    bearer: &Bearer,
    tool: &ToolName,
) -> Option<&'a App> {
    let app = &*catalog.app_for(tool.app(), Some(&bearer.connection))?.app;
    let is_open =
        || app.config.admits(&bearer.session.person.roles) && !bearer.session.is_service();
    (app.config.tools.runs_in_page() && is_open()).then_some(app)
}

pub(super) async fn run(
    gateway: &Gateway,
    catalog: &Catalog,
    bearer: &Bearer,
    app: &App,
    call: Call,
) -> Outcome {
    let (id, tool, allowed) = (random_id(), call.tool.clone(), gateway.calls.pauses.check(&call));
    let request = json!(Request { name: call.tool, input: call.arguments }).to_string();
    // The tab's call needs room in the app's queue, so this one must not hold it.
    drop(call.permit);
    let waiting =
        gateway.calls.admission.admit_tab_call(&bearer.session, request.len(), call.deadline).await;
    let allowed = allowed.and(waiting);
    let relayed = async {
        with_timeout(QUERY_TIMEOUT, offer(gateway, bearer, &id, &tool, request)).await?;
        with_timeout(RESULT_TIMEOUT, wait(&gateway.database, &id)).await
    };
    let refusal = match allowed {
        Ok(_permit) => match relayed.await {
            Ok(Some(outcome)) => return outcome,
            Ok(None) => no_tab(app),
            // Even an offer that timed out may have been committed, and taken.
            Err(_) => return outcome_unknown(StatusCode::BAD_GATEWAY, &tool).into(),
        },
        Err(refusal) => refusal,
    };
    gateway
        .calls
        .refuse(catalog, call.session, call.connection, &tool, Caller::Agent, refusal)
        .into()
}

async fn offer(
    gateway: &Gateway,
    bearer: &Bearer,
    id: &str,
    tool: &str,
    request: String,
) -> sqlx::Result<()> {
    let session = &bearer.session;
    let message = json!({ "type": "agent_call", "id": id, "name": tool });
    let mut transaction = lock::begin(&gateway.database, Lock::Person(&session.person.sub)).await?;
    sqlx::query("INSERT INTO tab_calls SELECT $1, $2, $3, $4, 0, NULL, now_ms FROM clock")
        .bind(id)
        .bind(&session.id)
        .bind(&bearer.connection.agent.connection)
        .bind(request)
        .execute(&mut *transaction)
        .await?;
    notices::post(&mut transaction, &gateway.tabs.notice(&session.id, message.clone())).await?;
    transaction.commit().await?;
    gateway.tabs.send_here(&session.id, &message);
    Ok(())
}

/// `None` once it is certain that no tab will run it.
async fn wait(database: &Database, id: &str) -> sqlx::Result<Option<Outcome>> {
    let began = Instant::now();
    loop {
        sleep((began.elapsed() / 4).clamp(Duration::from_millis(5), MAX_POLL_INTERVAL)).await;
        let query = sqlx::query_as("SELECT taken, result FROM tab_calls WHERE id = $1").bind(id);
        let (taken, result): (i64, Option<String>) = query.fetch_one(database.readers()).await?;
        if result.is_none() && (taken == 1 || began.elapsed() < TAKE_TIMEOUT) {
            continue;
        }
        let delete = sqlx::query("DELETE FROM tab_calls WHERE id = $1 AND taken = $2");
        let deleted = delete.bind(id).bind(taken).execute(database.writers()).await;
        match result {
            Some(result) => return decode(&result).map(Some),
            None if deleted?.rows_affected() == 1 => return Ok(None),
            None => {}
        }
    }
}

/// Succeeds for one of the session's tabs.
pub async fn take(database: &Database, session: &Session, id: &str) -> Result<Request, Refusal> {
    let query = sqlx::query_scalar::<_, String>(
        "UPDATE tab_calls SET taken = 1 WHERE id = $1 AND session = $2 AND taken = 0
         AND asked_ms > (SELECT now_ms FROM clock) - $3 RETURNING request",
    );
    let query = query.bind(checked(id)?).bind(&session.id).bind(TAKE_TIMEOUT.as_millis() as i64);
    let taken = query.fetch_all(database.writers()).await.map_err(unavailable)?;
    decode(taken.first().ok_or_else(gone)?).map_err(unavailable)
}

/// Makes a tab's call the agent's own. Of what the tab sent, only its frames' lists still count.
pub async fn take_over(gateway: &Gateway, id: &str, call: &mut Call) -> Result<(), Refusal> {
    let session = call.session.as_ref().ok_or_else(not_signed_in)?;
    let query = sqlx::query_as::<_, (String, String)>(
        "SELECT connection, request FROM tab_calls
         WHERE id = $1 AND session = $2 AND taken = 1 AND result IS NULL",
    );
    let query = query.bind(checked(id)?).bind(&session.id);
    let found = with_timeout(QUERY_TIMEOUT, async {
        let Some((connection, request)) = query.fetch_optional(gateway.database.readers()).await?
        else {
            return Ok(None);
        };
        Ok(gateway.connections.by_id(session, &connection).await?.zip(Some(decode(&request)?)))
    });
    let (connection, Request { name, input }) =
        found.await.map_err(unavailable)?.ok_or_else(gone)?;
    (call.connection, call.caller) = (Some(connection), Caller::Agent);
    (call.tool, call.arguments, call.idempotency_key) = (name, input, Some(id.into()));
    Ok(())
}

/// Only the first result counts.
pub async fn finish(
    database: &Database,
    session: &Session,
    id: &str,
    outcome: &Outcome,
) -> Result<(), Refusal> {
    let query = sqlx::query(
        "UPDATE tab_calls SET result = $3 WHERE id = $1 AND session = $2 AND taken = 1 AND result IS NULL",
    );
    let query = query.bind(checked(id)?).bind(&session.id).bind(json!(outcome).to_string());
    query.execute(database.writers()).await.map(drop).map_err(unavailable)
}

fn checked(id: &str) -> Result<&str, Refusal> {
    looks_issued(id).then_some(id).ok_or_else(gone)
}

fn gone() -> Refusal {
    Refusal::not_found(
        "unknown_call",
        "Another tab has this call, or its agent no longer wants it.",
    )
}

fn no_tab(app: &App) -> Refusal {
    let url = format!("{}/apps/{}/", app.public_url, app.id());
    let message = format!(
        "Nothing ran. The tools of {} run in the person's browser, and the browser that connected \
         this agent has no Loggia tab open. Ask them to open {url} there, then repeat the call.",
        app.config.title
    );
    Refusal::conflict("no_open_tab", message).with_data(json!({ "url": url }))
}
