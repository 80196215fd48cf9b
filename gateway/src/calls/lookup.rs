//! Finds the app and the tool that a call names.

use std::sync::Arc;

use loggia_protocol::{Caller, Refusal};
use serde_json::json;

use super::Call;
use crate::{
    apps::AppAccess,
    base::store,
    identity::oauth::Connection,
    tools::{
        AppTools, Availability, Catalog, Freshness, Listing, Surface, ToolSet, VettedTool,
        person_only,
    },
};

type Found = (Arc<VettedTool>, Arc<ToolSet>);

pub async fn app_of<'a>(catalog: &'a Catalog, call: &Call) -> Result<&'a Arc<AppTools>, Refusal> {
    match catalog.app_for(call.tool.app(), call.connection.as_ref()) {
        Some(app) => Ok(app),
        None => Err(Box::pin(unknown(catalog, call)).await),
    }
}

/// The tool, if the call may use it and its arguments fit the schema.
pub async fn callable_tool(
    catalog: &Catalog,
    source: &AppTools,
    access: &AppAccess,
    call: &Call,
) -> Result<Found, Refusal> {
    // A cached list may let a call through, since the app checks again. Only a fresh one refuses.
    let (listing, freshness) = source.cached(access, &call.frames);
    let found = match (find(listing, access, call), freshness) {
        (found, Freshness::Exact) | (found @ Some(Ok(_)), Freshness::Current) => found,
        _ => find(Box::pin(source.fetch(access, true)).await, access, call),
    };
    let Some((tool, list)) = found.transpose()? else {
        return Err(Box::pin(unknown(catalog, call)).await);
    };

    // A browser holds no input to its schema, so a page app may count on seeing all of it. But
    // where a rule reads the arguments, a value of another type could slip past it.
    if !access.app.config.tools.runs_in_page()
        || catalog.policy.reads_arguments(tool.called_by(access))
    {
        tool.check_arguments(&call.arguments)?;
    }
    match call.arguments.is_object() {
        true => Ok((tool, list)),
        false => Err(Refusal::invalid_argument("arguments", "it is not an object")),
    }
}

/// What a connected agent is working on. A change does not rely on a notice having arrived.
pub async fn context(
    connection: &Connection,
    source: &AppTools,
    tool: &VettedTool,
) -> Result<Option<String>, Refusal> {
    let app = source.app.id();
    match tool.is_changing() && source.has_contexts() {
        true => Box::pin(connection.stored_context(app)).await.map_err(store::unavailable),
        false => Ok(connection.cached_context(app)),
    }
}

fn find(listing: Listing, access: &AppAccess, call: &Call) -> Option<Result<Found, Refusal>> {
    if let Some(refusal) = listing.refusal {
        return Some(Err(refusal));
    }
    let list = listing.tools?;
    Some(match list.get(&call.tool)? {
        Availability::Closed(refusal) => Err(refusal.clone()),
        Availability::Available(tool) | Availability::NotNow(tool, _) => {
            match tool.declared.person_only && call.caller != Caller::Person {
                true => Err(person_only(access)),
                false => tool.outside_scope(access).map_or(Ok((tool.clone(), list.clone())), Err),
            }
        }
    })
}

async fn unknown(catalog: &Catalog, call: &Call) -> Refusal {
    unknown_tool(&call.surface(catalog).await, &call.tool)
}

/// Suggests the nearest of the person's tools, or the same name with its prefix.
pub fn unknown_tool(surface: &Surface, name: &str) -> Refusal {
    let distance = |tool: &VettedTool| {
        strsim::levenshtein(name, &tool.name).min(strsim::levenshtein(name, &tool.declared.name))
    };
    let nearest = surface.listed().map(|tool| (distance(tool), &tool.name)).min();
    let advice = match nearest.filter(|(distance, _)| *distance <= 3) {
        Some((_, nearest)) => format!("Did you mean `{nearest}`?"),
        None => "find_tools searches the tools that there are.".into(),
    };
    Refusal::not_found("unknown_tool", format!("There is no tool named `{name}`. {advice}"))
        .with_next("find_tools", json!({ "query": name.replace('_', " ") }))
}
