//! `search_audit_log`: the stories that the person could read on the page.

use std::collections::BTreeSet;

use loggia_protocol::{Caller, Refusal};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    audit::{
        Filter, Scope,
        search::Page,
        story::{self, Arguments, Story},
    },
    base::{json, refusal::not_signed_in, store::unavailable},
    calls::{Answer, Call, Pipeline},
    tools::{Catalog, ToolResult},
};

const PAGE: usize = 20;
/// The most that is shown of one story's arguments.
const MAX_BYTES_IN_A_LIST: usize = 1024;
const MAX_BYTES_ALONE: usize = 32 * 1024;

#[derive(Serialize)]
struct Found {
    stories: Vec<Story>,
    next: Option<i64>,
    everyone: bool,
}

pub async fn search(
    pipeline: &Pipeline,
    catalog: &Catalog,
    call: &Call,
) -> Result<Answer, Refusal> {
    let (session, config) = (call.session.as_ref().ok_or_else(not_signed_in)?, &catalog.config);
    let everyone = config.is_auditor(&session.person.roles);
    let scope = Scope {
        apps: call.connection.as_ref().and_then(|it| it.scope.apps.clone()),
        ..Scope::of(session.person.named(), everyone)
    };
    let (database, _turn) = (&pipeline.database, pipeline.audit_searches.acquire().await);
    let query = filter(&call.arguments)?.resolve(database, &config.apps, scope).await?;
    let found = story::search(database, &query, &config.apps, PAGE).await;
    let Page { mut found, next } = found.map_err(unavailable)?;

    // What was sent to an app is as little to be trusted as what came from it.
    for app in BTreeSet::from_iter(found.iter().filter_map(|story| story.app.clone())) {
        if !pipeline.history.is_marked(&session.id, &app) {
            pipeline.history.clone().mark(session.id.clone(), app).await?;
        }
    }
    let max_bytes = if query.is_for_one() { MAX_BYTES_ALONE } else { MAX_BYTES_IN_A_LIST };
    for story in &mut found {
        story.entries.clear();
        // A person-only action is how an app takes what its person's agent must not see.
        let is_own = story.person.as_ref().is_some_and(|it| it.sub == session.person.sub);
        if is_own && story.caller == Some(Caller::Person) && story.arguments.take().is_some() {
            story.arguments_are = Some(Arguments::Withheld);
        }
        story.limit_arguments(max_bytes);
    }
    Ok(Answer::new(ToolResult::done(json::raw(&Found { stories: found, next, everyone }))))
}

fn filter(arguments: &Value) -> Result<Filter, Refusal> {
    // Some models fill in every property.
    let given = arguments.as_object().into_iter().flatten();
    let given = given.filter(|(_, value)| **value != "" && **value != 0);
    let mut given = Value::from_iter(given.map(|(name, value)| (name.clone(), value.clone())));
    if given.as_object_mut().and_then(|it| it.shift_remove("changes")) == Some(json!(true)) {
        given["kind"] = json!("intent");
    }
    serde_path_to_error::deserialize(given)
        .map_err(|cause| Refusal::invalid_argument(&cause.path().to_string(), cause.inner()))
}
