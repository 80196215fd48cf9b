//! The page tools that a session's tabs have had, kept in the store for its connected agents.
//!
//! A page's tools come and go as it is used, and MCP wants a steady list. So a tool stays listed
//! once it has been seen. Whether it can run now is for the tab that takes the call to say.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use loggia_protocol::Refusal;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use sqlx::AnyExecutor;
use tokio_util::sync::CancellationToken;

use crate::{
    base::{
        json,
        store::{
            lock::{self, Lock},
            notices::{self, Notice},
            unavailable,
        },
    },
    identity::{
        oauth::Bearer,
        session::{PerSession, Session},
    },
    tools::{Catalog, Frames, MAX_PAGE_TOOLS, Report, name_in},
};

const MAX_BYTES_PER_APP: usize = 256 * 1024;

/// Each app's id, and its tools as a JSON array.
type Lists = Arc<[(String, String)]>;

pub struct PageTools {
    database: Database,
    /// Valid until its token is cancelled.
    cached: PerSession<Mutex<Option<(CancellationToken, Lists)>>>,
}

impl PageTools {
    pub fn new(database: Database) -> Self {
        Self { database, cached: PerSession::default() }
    }

    pub(super) async fn known_to(
        &self,
        catalog: &Catalog,
        bearer: &Bearer,
    ) -> Result<Frames, Refusal> {
        if !catalog.config.apps.iter().any(|app| app.tools.runs_in_page()) {
            return Ok(Frames::default());
        }
        let (session, cached) = (&bearer.session, self.cached.of(&bearer.session));
        let kept = cached.lock().clone().filter(|(changed, _)| !changed.is_cancelled());
        let lists = match kept {
            Some((_, lists)) => lists,
            None => {
                let lists =
                    with_timeout(QUERY_TIMEOUT, stored(self.database.readers(), session)).await;
                let lists = lists.map_err(unavailable)?;
                *cached.lock() = Some((bearer.connection.changed.clone(), lists.clone()));
                lists
            }
        };
        let reports = lists.iter().map(|(app, tools)| {
            (app.clone(), Report { tools: descriptors(tools), needs_signin: false })
        });
        Ok(Frames::vet(catalog, session, reports.collect()))
    }

    /// Stores the tools that a tab reports. Returns whether any list changed.
    pub async fn record(
        &self,
        catalog: &Catalog,
        session: &Session,
        reports: HashMap<String, Report<'_>>,
    ) -> sqlx::Result<bool> {
        let news = |stored: Lists| {
            let merged = reports.iter().filter_map(|(id, report)| {
                let app = &catalog.app(id)?.app.config;
                let known =
                    stored.iter().find(|(app, _)| app == id).map_or("[]", |(_, tools)| tools);
                let is_open = app.tools.runs_in_page() && app.admits(&session.person.roles);
                let merged = merge(descriptors(known), report.tools.clone());
                (is_open && merged != known && merged.len() <= MAX_BYTES_PER_APP)
                    .then_some((id, merged))
            });
            Vec::from_iter(merged)
        };
        if news(stored(self.database.readers(), session).await?).is_empty() {
            return Ok(false);
        }
        let mut transaction =
            lock::begin(&self.database, Lock::Person(&session.person.sub)).await?;
        // Again, since another tab may have reported meanwhile.
        for (app, tools) in news(stored(&mut *transaction, session).await?) {
            let query = sqlx::query(
                "INSERT INTO page_tools SELECT id, $2, $3 FROM sessions WHERE id = $1
                 ON CONFLICT (session, app) DO UPDATE SET tools = excluded.tools",
            );
            query.bind(&session.id).bind(app).bind(tools).execute(&mut *transaction).await?;
        }
        let notice = Notice::ConnectionsChanged { session: session.id.clone(), sub: None };
        notices::post(&mut transaction, &notice).await?;
        transaction.commit().await.map(|()| true)
    }
}

async fn stored(store: impl AnyExecutor<'_>, session: &Session) -> sqlx::Result<Lists> {
    let query = sqlx::query_as("SELECT app, tools FROM page_tools WHERE session = $1");
    Ok(query.bind(&session.id).fetch_all(store).await?.into())
}

fn descriptors(list: &str) -> Vec<&RawValue> {
    serde_json::from_str(list).unwrap_or_default()
}

/// The tools that a frame has `now`, and as many of the others as fit.
fn merge<'a>(mut known: Vec<&'a RawValue>, now: Vec<&'a RawValue>) -> String {
    let name = |tool: &RawValue| name_in(tool.get());
    let present = HashSet::<_>::from_iter(now.iter().map(|tool| name(tool)));
    let mut room = MAX_BYTES_PER_APP.saturating_sub(json::raw(&now).get().len());
    known.retain(|tool| {
        let fits = !present.contains(&name(tool)) && tool.get().len() < room;
        room -= if fits { tool.get().len() + 1 } else { 0 };
        fits
    });
    let mut all = Vec::from_iter(now.into_iter().chain(known).take(MAX_PAGE_TOOLS));
    all.sort_by_cached_key(|tool| name(tool));
    json::raw(&all).to_string()
}
