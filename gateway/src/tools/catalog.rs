//! Every app's tools, as one config describes them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use loggia_database::Database;
use loggia_protocol::Refusal;
use serde::Serialize;
use tokio::time::timeout;

use super::{Frames, ToolCache, ToolSet, list_cache::ListCache, source::Source};
use crate::{
    apps::{App, AppAccess, AppRegistry},
    base::push::{Push, PushHub},
    config::Config,
    identity::oauth::Connection,
    policy::Policy,
};

const LIST_RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub struct Catalog {
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    /// In the config's order.
    pub apps: Vec<Arc<AppTools>>,
    /// Differs for each config that is put in force.
    pub version: u64,
    by_id: HashMap<String, Arc<AppTools>>,
}

/// One app's source of tools, and what is known of each session's list.
pub struct AppTools {
    pub app: Arc<App>,
    pub vetted: Arc<ToolCache>,
    pub(super) source: Source,
    pub(super) lists: ListCache,
    pub(super) push: Arc<PushHub>,
}

/// What one session has from one app.
#[derive(Clone)]
pub struct Listing {
    pub status: Status,
    pub tools: Option<Arc<ToolSet>>,
    /// Why no call can be made now.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Up,
    Down,
    Loading,
    /// Only a frame can tell: the app has a login of its own to pass.
    NeedsSignin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Asking the app would tell no more.
    Exact,
    /// The app has announced no change since.
    Current,
    Stale,
}

impl Catalog {
    /// An app that `previous` has too keeps its cached lists.
    pub fn new(
        registry: &AppRegistry,
        previous: Option<&Self>,
        push: &Arc<PushHub>,
        database: &Database,
    ) -> Self {
        let apps = registry.apps.iter().map(|app| {
            let kept =
                previous.and_then(|it| it.app(app.id())).filter(|it| Arc::ptr_eq(&it.app, app));
            kept.cloned().unwrap_or_else(|| AppTools::start(app.clone(), push.clone(), database))
        });
        let apps = Vec::from_iter(apps);
        Self {
            config: registry.config.clone(),
            policy: Policy::new(&registry.config).into(),
            by_id: apps.iter().map(|tools| (tools.app.id().into(), tools.clone())).collect(),
            version: rand::random(),
            apps,
        }
    }

    pub fn app(&self, id: &str) -> Option<&Arc<AppTools>> {
        self.by_id.get(id)
    }

    /// To a connected agent, an app that it was not given does not exist.
    pub fn app_for(
        &self,
        id: &str,
        connection: Option<&Arc<Connection>>,
    ) -> Option<&Arc<AppTools>> {
        self.app(id).filter(|_| connection.is_none_or(|it| it.scope.allows_app(id)))
    }

    pub fn apps_for(
        &self,
        connection: Option<&Arc<Connection>>,
    ) -> impl Iterator<Item = &Arc<AppTools>> {
        self.apps
            .iter()
            .filter(move |tools| connection.is_none_or(|it| it.scope.allows_app(tools.app.id())))
    }
}

impl AppTools {
    /// Follows the app until it is retired.
    fn start(app: Arc<App>, push: Arc<PushHub>, database: &Database) -> Arc<Self> {
        let (source, vetted) = (Source::new(&app, database), ToolCache::new(app.id()).into());
        let tools = Arc::new(Self { app, source, vetted, lists: ListCache::default(), push });
        let watched = tools.clone();
        tokio::spawn(tools.app.retired.clone().run_until_cancelled_owned(async move {
            tokio::join!(watched.follow_health(), watched.watch());
        }));
        tools
    }

    /// What is known of a session's tools without asking the app.
    pub fn cached(&self, access: &AppAccess, frames: &Frames) -> (Listing, Freshness) {
        self.list_at_hand(frames)
            .map_or_else(|| self.lists.get(access), |it| (it, Freshness::Exact))
    }

    /// Asks the app, unless that has just been done. With `fresh`, only an answer to a request
    /// from now on will do.
    pub async fn fetch(&self, access: &AppAccess, fresh: bool) -> Listing {
        self.lists.fetch(access, fresh, async |deadline| self.list(access, deadline).await).await
    }

    /// Invalidates one person's lists, or everybody's, and tells the tabs that it concerns.
    pub(super) fn changed(&self, sub: Option<&str>) {
        self.lists.invalidate(sub);
        self.push.send(sub, Push::Tools { app: self.app.id().into() });
    }

    async fn follow_health(&self) {
        let mut health = self.app.health_changed.subscribe();
        loop {
            if timeout(LIST_RETRY_INTERVAL, health.changed()).await.is_ok() {
                self.changed(None);
            }
            if self.app.tool_replicas().any_up() {
                // Only their tabs ask again. If all did, an app that is behind would never catch up.
                self.lists.take_failures().iter().for_each(|sub| self.changed(Some(sub)));
            }
        }
    }
}

impl Listing {
    pub fn of(tools: Arc<ToolSet>) -> Self {
        Self { status: Status::Up, tools: Some(tools), refusal: None }
    }

    pub fn without_tools(status: Status) -> Self {
        Self { status, tools: None, refusal: None }
    }
}
