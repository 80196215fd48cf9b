//! The names of a running gateway's server tools, asked for as the doctor does. People's own lists
//! would not do: they depend on who happens to be signed in.

use std::{collections::BTreeSet, sync::LazyLock, time::Duration};

use futures_util::future::join_all;
use loggia_protocol::{Claims, Scope, ToolList};
use moka::future::Cache;
use serde_json::Value;
use tokio::time::Instant;

use super::{Catalog, LIST_WAIT};
use crate::{
    apps::App,
    base::{json, tool_name::ToolName},
    config::PublicUrl,
    policy::ToolNames,
};

/// The status view asks every two seconds.
const CACHE_TTL: Duration = Duration::from_secs(10);

/// Short, since the app that gets the assertion could keep it.
const ASSERTION_LIFETIME_SECONDS: i64 = 60;

type Names = Option<BTreeSet<String>>;

/// The tools' names of each wanted app that answers.
pub async fn tool_names(catalog: &Catalog, is_wanted: impl Fn(&str) -> bool) -> ToolNames<'_> {
    static RECENT: LazyLock<Cache<(u64, String), Names>> =
        LazyLock::new(|| Cache::builder().time_to_live(CACHE_TTL).build());
    let apps = catalog.apps.iter().filter(|it| is_wanted(it.app.id()));
    let names = apps.map(|tools| async move {
        let id = tools.app.id();
        Some((id, RECENT.get_with((catalog.version, id.into()), tools.all_names()).await?))
    });
    join_all(names).await.into_iter().flatten().collect()
}

/// Asks an app that speaks the app protocol for its tools' names.
pub async fn ask(app: &App) -> Names {
    let (mut names, deadline) = (BTreeSet::new(), Instant::now() + 2 * LIST_WAIT);
    for roles in role_sets(&app.config.roles) {
        let claims = claims(&app.public_url, app.id(), Scope::Tools, roles);
        let assertion = app.sign(Claims::TYPE, &claims);
        let request = App::request("/_loggia/tools", assertion, None);
        let (_, body) = app.replicas.fetch(request, deadline).await.ok()?;
        let list: ToolList<Value> = json::parse(&body).ok()?;
        let offered = list.tools.iter().filter_map(|tool| tool["name"].as_str());
        let withheld = list.withheld.iter().map(|tool| tool.name.as_str());
        names.extend(offered.chain(withheld).map(|name| ToolName::new(app.id(), name).to_string()));
    }
    Some(names)
}

/// Claims for a made-up person, who has no data in the app.
pub fn claims(issuer: &PublicUrl, app: &str, scope: Scope, roles: &[String]) -> Claims {
    let (sub, name) = (String::from("loggia:doctor"), "Loggia doctor".into());
    let own = App::own_claims(issuer, app, scope);
    let exp = jiff::Timestamp::now().as_second() + ASSERTION_LIFETIME_SECONDS;
    let iat = exp - Claims::LIFETIME_SECONDS;
    Claims { sid: sub.clone(), sub, name, roles: roles.into(), iat, exp, ..own }
}

/// All of the roles together, then each alone.
pub fn role_sets(all: &[String]) -> Vec<&[String]> {
    let alone = all.iter().map(std::slice::from_ref).filter(|_| all.len() > 1);
    [all].into_iter().chain(alone).collect()
}
