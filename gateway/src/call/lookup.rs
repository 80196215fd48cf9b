//! Finds the app and the tool that a call names.

use std::sync::Arc;

use loggia_protocol::{Caller, Refusal};
use serde_json::json;

use super::{Call, in_page};
use crate::{
    config::ToolSource,
    estate::{App, Entry, Estate},
    surface::{Offer, Standing, Surface, VettedTool, person_only},
};

type Found = (Arc<VettedTool>, Arc<Offer>);

pub async fn app_of<'a>(estate: &'a Estate, call: &Call) -> Result<&'a Arc<App>, Refusal> {
    let app = call.tool.split_once('_').and_then(|(id, _)| estate.app(id));
    match app.filter(|app| app.config.tools != ToolSource::None) {
        Some(app) => Ok(app),
        None => Err(Box::pin(unknown(estate, call)).await),
    }
}

/// The tool, if the call may use it and its arguments fit the schema.
pub async fn fitting_tool(estate: &Estate, entry: &Entry, call: &Call) -> Result<Found, Refusal> {
    let (tool, offer) = open_tool(estate, entry, call).await?;
    match entry.app.config.tools {
        ToolSource::Page => in_page::check_arguments(&estate.config.policy, entry, &tool, call)?,
        _ => tool.check_arguments(&call.arguments)?,
    }
    Ok((tool, offer))
}

/// The tool, if it is open to this person's roles and to this caller. A cached list may let a call
/// through, since the app checks again, but only a list fetched for this call refuses one.
async fn open_tool(estate: &Estate, entry: &Entry, call: &Call) -> Result<Found, Refusal> {
    let lists = &entry.app.lists;
    let cached = lists.last(entry).filter(|listing| lists.is_current(entry, listing));
    if let Some(Ok(offer)) = cached.as_ref().map(|listing| &listing.offer)
        && let Some(Ok(found)) = judge(offer, entry, call)
    {
        return Ok(found);
    }
    let offer = match entry.app.config.tools {
        ToolSource::Page => in_page::offer(entry, call)?,
        _ => Box::pin(lists.fetch(entry, lists.now())).await.offer.clone()?,
    };
    match judge(&offer, entry, call) {
        Some(verdict) => verdict,
        None => Err(Box::pin(unknown(estate, call)).await),
    }
}

fn judge(offer: &Arc<Offer>, entry: &Entry, call: &Call) -> Option<Result<Found, Refusal>> {
    Some(match offer.standing(&call.tool)? {
        Standing::Closed(refusal) => Err(refusal.clone()),
        Standing::Offered(tool) | Standing::NotNow(tool, _) => {
            match tool.declared.person_only && call.caller != Caller::Person {
                true => Err(person_only(entry)),
                false => Ok((tool.clone(), offer.clone())),
            }
        }
    })
}

async fn unknown(estate: &Estate, call: &Call) -> Refusal {
    unknown_tool(
        &Surface::compose(estate, call.session.clone()).await.with(&call.frames),
        &call.tool,
    )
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
