//! `tools/list`: the steady list, cut to the budget.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use loggia_protocol::Refusal;
use serde_json::{Value, json};

use super::Exchange;
use crate::{
    base::{
        json,
        mcp::HEADER_MARK,
        tool_name::{MAX_MCP_CHARS, ToolName},
    },
    identity::oauth::Bearer,
    server::{Gateway, gateway::Snapshot},
    tools::{AppSurface, Status, Surface, VettedTool, builtin},
};

/// Many clients list once, so a slow app gets this many times the page's wait.
const ATTEMPTS: usize = 6;

pub async fn describe(exchange: &Exchange<'_>) -> Result<Vec<Value>, Refusal> {
    let Exchange { gateway, snapshot, bearer, .. } = exchange;
    gateway.sessions.touch(&bearer.session);
    Ok(select(gateway, snapshot, bearer).await?.iter().map(|tool| descriptor(tool)).collect())
}

/// A hash of the list.
pub async fn version(
    gateway: &Gateway,
    snapshot: &Snapshot,
    bearer: &Bearer,
) -> Result<u64, Refusal> {
    let mut hasher = DefaultHasher::new();
    for tool in select(gateway, snapshot, bearer).await? {
        tool.listed.get().hash(&mut hasher);
    }
    Ok(hasher.finish())
}

/// The name that rules and apps know, if `listed` is a shortened one.
pub async fn full_name(exchange: &Exchange<'_>, listed: &str) -> Result<Option<ToolName>, Refusal> {
    let (start, _) = listed.rsplit_once('_').unwrap_or_default();
    let surface = compose(exchange.gateway, exchange.snapshot, &exchange.bearer).await?;
    let lists = surface.parts.iter().filter_map(|part| part.listing.tools.as_ref());
    let names = lists.flat_map(|list| &list.tools).map(|(name, _)| name);
    let alike = Vec::from_iter(names.filter(|name| name.starts_with(start)));
    let full = alike.iter().find(|name| name.for_mcp().as_deref() == Some(listed));
    Ok(full.filter(|_| alike.iter().all(|name| ***name != *listed)).map(|name| (*name).clone()))
}

pub fn may_be_shortened(name: &str) -> bool {
    name.len() == MAX_MCP_CHARS
}

/// The built-in tools, then whole apps in order, passing over any that does not fit.
async fn select(
    gateway: &Gateway,
    snapshot: &Snapshot,
    bearer: &Bearer,
) -> Result<Vec<Arc<VettedTool>>, Refusal> {
    let budget = snapshot.config.surface.budget;
    let bytes =
        |tools: &[Arc<VettedTool>]| tools.iter().map(|it| it.listed.get().len()).sum::<usize>();
    let mut selected = Vec::from_iter(builtin::listed(true).cloned());
    for part in compose(gateway, snapshot, bearer).await?.parts {
        let before = selected.len();
        selected.extend(part.steady().take(budget.max_tools as usize).cloned());
        if selected.len() > budget.max_tools as usize
            || bytes(&selected) > budget.max_bytes as usize
        {
            selected.truncate(before);
        }
    }
    Ok(selected)
}

async fn compose<'a>(
    gateway: &Gateway,
    Snapshot { catalog, .. }: &'a Snapshot,
    bearer: &Bearer,
) -> Result<Surface<'a>, Refusal> {
    let frames = gateway.page_tools.known_to(catalog, bearer).await?;
    let is_late = |part: &AppSurface| part.listing.status == Status::Loading;
    let mut attempts = 1..ATTEMPTS;
    loop {
        let session = Some(bearer.session.clone());
        let surface = Surface::compose(catalog, session, Some(&bearer.connection), &frames).await;
        if !surface.parts.iter().any(is_late) || attempts.next().is_none() {
            return Ok(surface);
        }
    }
}

/// Without `outputSchema`, to which some clients hold even a refusal.
fn descriptor(tool: &VettedTool) -> Value {
    let mut listed: Value = json::parse(tool.listed.get()).unwrap_or_default();
    let mut schema = listed["inputSchema"].take();
    schema["type"] = json!("object");
    remove_header_marks(&mut schema);
    let hints = tool.declared.annotations;
    let mut annotations = json!({ "readOnlyHint": !tool.is_changing() });
    if hints.consequential_hint {
        annotations["destructiveHint"] = json!(true);
    }
    let mut descriptor = json!({
        "name": tool.name.for_mcp().as_deref().unwrap_or(&tool.name),
        "description": listed["description"],
        "inputSchema": schema,
        "annotations": annotations,
    });
    if listed["title"].is_string() {
        descriptor["title"] = listed["title"].take();
    }
    descriptor
}

/// They are for the app's own server, to which the gateway sends those headers itself.
fn remove_header_marks(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(remove_header_marks),
        Value::Object(entries) => {
            entries.retain(|key, value| key != HEADER_MARK || value.is_object());
            entries.values_mut().for_each(remove_header_marks);
        }
        _ => {}
    }
}
