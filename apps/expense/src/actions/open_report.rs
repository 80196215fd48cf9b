//! Keeps a call from landing on another report than the one that its caller saw.
//!
//! A session has one open report, and its tabs, its agents and the person can all change it. An
//! agent's calls carry the id that it last saw as their context; a page names its report.

use loggia_kit::{Caller, Refusal, Result};
use serde_json::json;

use super::Call;
use crate::{session::CheckedReport, store::reports};

/// The open report, if it is the one that the caller means.
pub fn require(call: &mut Call, named: Option<&str>) -> Result<CheckedReport, Refusal> {
    let checked = call.state.open()?.clone();
    let open = checked.report.id.as_str();
    if let Some(expected) = named.or(last_seen(call)).filter(|expected| *expected != open) {
        let message = format!(
            "Nothing was done: this call is for report {expected}, but {open} is now the open one. \
             Open the report that you mean, then try again."
        );
        return Err(Refusal::conflict("report_changed", message)
            .with_next("open_expense_report", json!({ "report_id": expected })));
    }
    set_agent_context(call, open);
    Ok(checked)
}

pub async fn set(call: &mut Call, id: &str) -> Result<()> {
    reports::set_open(&mut call.tx, &call.who.sid, id).await?;
    set_agent_context(call, id);
    Ok(())
}

pub fn last_seen(call: &Call) -> Option<&str> {
    call.context.as_deref().filter(|_| call.caller == Caller::Agent)
}

/// What the person does on the page is not something that the agent saw.
fn set_agent_context(call: &mut Call, id: &str) {
    if call.caller == Caller::Agent {
        call.set_context(id);
    }
}

/// For a result that only mentions the open report. It sets the context of an agent that has
/// none yet, and leaves any other alone.
pub fn mention(call: &mut Call) -> Option<String> {
    let open = call.state.open_id()?.to_owned();
    if call.context.is_none() {
        set_agent_context(call, &open);
    }
    Some(open)
}
