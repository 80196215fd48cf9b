//! `explain_missing_tool`: why a tool is absent, and who or what can unlock it.

use loggia_protocol::Refusal;
use serde_json::{Value, json};

use crate::{
    apps::AppAccess,
    base::{refusal::not_signed_in, tool_name::ToolName},
    calls::lookup::unknown_tool,
    tools::{Status, Surface},
};

/// Tools that are absent for one reason. An app whose tools cannot be seen at all is `{id}_*`.
struct Absence {
    tools: Vec<String>,
    refusal: Refusal,
}

pub fn missing_tool(surface: &Surface, name: Option<&str>) -> Result<Value, Refusal> {
    let Some(name) = name.map(str::trim) else {
        return Ok(json!({ "withheld": describe(absences(surface)) }));
    };
    // `/mcp` lists a long name in a shorter form.
    let is_named = |tool: &ToolName| **tool == *name || tool.for_mcp().as_deref() == Some(name);
    let is_meant = |registered: &str| {
        let tool = ToolName::from(registered);
        is_named(&tool) || tool.local() == name
    };
    let listed = surface.listed().filter(|tool| is_named(&tool.name) || tool.declared.name == name);
    let available: Vec<_> = listed.map(|tool| &tool.name).collect();
    let mut withheld = narrowed(absences(surface), is_meant);
    if available.is_empty() && withheld.is_empty() {
        // It may belong to an app whose tools this person cannot see.
        let covers =
            |app: &str| app.strip_suffix('*').is_some_and(|prefix| name.starts_with(prefix));
        withheld = narrowed(absences(surface), covers);
    }
    if available.is_empty() && withheld.is_empty() {
        let unseen = narrowed(absences(surface), |app| app.ends_with('*'));
        let data = json!({ "may_be_in": describe(unseen) });
        return Err(unknown_tool(surface, name).with_data(data));
    }
    Ok(json!({ "available": available, "withheld": describe(withheld) }))
}

fn absences(surface: &Surface) -> Vec<Absence> {
    let Some(session) = &surface.session else {
        return vec![Absence { tools: vec!["*".into()], refusal: not_signed_in() }];
    };
    let mut absences: Vec<Absence> = Vec::new();
    let mut add = |tool: String, refusal: &Refusal| match absences
        .iter_mut()
        .find(|absence| absence.refusal == *refusal)
    {
        Some(absence) => absence.tools.push(tool),
        None => absences.push(Absence { tools: vec![tool], refusal: refusal.clone() }),
    };
    for part in &surface.parts {
        let app = &part.access.app.config;
        if let (Status::NeedsSignin, Some(refusal)) = (part.listing.status, &part.listing.refusal) {
            add(format!("{}_*", app.id), refusal);
        } else if part.listing.status != Status::Up {
            let message = format!("{} is not answering. Its tools return when it does.", app.title);
            add(format!("{}_*", app.id), &Refusal::conflict("app_unavailable", message));
        }
        part.absent().for_each(|(name, refusal)| add(name.into(), &refusal));
    }
    for app in &surface.locked {
        if let Err(refusal) = AppAccess::check(session.clone(), app) {
            add(format!("{}_*", app.id()), &refusal);
        }
    }
    absences
}

fn narrowed(mut absences: Vec<Absence>, is_wanted: impl Fn(&str) -> bool) -> Vec<Absence> {
    absences.retain_mut(|absence| {
        absence.tools.retain(|tool| is_wanted(tool));
        !absence.tools.is_empty()
    });
    absences
}

fn describe(absences: Vec<Absence>) -> Value {
    let described = absences.into_iter().map(|Absence { tools, refusal }| {
        let mut described = json!(refusal);
        described["tools"] = json!(tools);
        described
    });
    described.collect()
}
