//! The names of a running gateway's server tools, asked for as the doctor does. People's own lists
//! would not do: they depend on who happens to be signed in.

use std::{collections::BTreeSet, sync::LazyLock, time::Duration};

use futures_util::future::join_all;
use loggia_protocol::{Claims, Scope, ToolList};
use moka::future::Cache;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    tools::role_sets,
    visit::{LIST, claims},
};
use crate::{
    config::ToolSource,
    estate::{App, Estate},
    policy::ToolNames,
    surface::{PATIENCE, registered_name},
};

/// The status view asks every two seconds.
const LIFETIME: Duration = Duration::from_secs(10);

type Names = Option<BTreeSet<String>>;

/// Of the apps that a rule could cover, and that answer.
pub async fn tool_names(estate: &Estate) -> ToolNames<'_> {
    static RECENT: LazyLock<Cache<(u64, String), Names>> =
        LazyLock::new(|| Cache::builder().time_to_live(LIFETIME).build());
    let apps = estate.apps.iter().filter(|app| {
        app.config.tools == ToolSource::Server && estate.config.policy.may_cover(app.id())
    });
    let names = apps.map(|app| async move {
        Some((app.id(), RECENT.get_with((estate.version, app.id().into()), ask(app)).await?))
    });
    join_all(names).await.into_iter().flatten().collect()
}

async fn ask(app: &App) -> Names {
    let (mut names, deadline) = (BTreeSet::new(), Instant::now() + 2 * PATIENCE);
    for roles in role_sets(&app.config.roles) {
        let claims = claims(&app.public_url, app.id(), Scope::Tools, roles);
        let assertion = app.keys.sign(Claims::TYPE, &claims).try_into().ok()?;
        let (_, body) = app.copies.ask(App::request(LIST, assertion, None), deadline).await.ok()?;
        let list: ToolList<Value> = serde_json::from_slice(&body).ok()?;
        let offered = list.tools.iter().filter_map(|tool| tool["name"].as_str());
        let withheld = list.withheld.iter().map(|tool| tool.name.as_str());
        names.extend(offered.chain(withheld).map(|name| registered_name(app.id(), name)));
    }
    Some(names)
}
