//! What the page's audit view reads.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{FromRequestParts, RawQuery, State},
    middleware::from_fn,
    response::IntoResponse,
    routing::get,
};
use futures_util::stream;
use http::{header, request::Parts};
use loggia_protocol::Refusal;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{Reply, Shared, SignedIn, deadline, extract::Auditor};
use crate::{
    audit::{
        Filter, Line, Query, Scope, activity, catch_up_or_warn, people,
        search::{self, Page},
        status,
        story::{self, Story},
        verify::{self, Report},
    },
    base::store::unavailable,
    config::Config,
    server::{
        Gateway,
        reply::{self, Refused},
    },
};

const STORIES_PER_PAGE: usize = 50;
const MAX_ARGUMENT_BYTES_IN_A_LIST: usize = 16 * 1024;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// Lets only one verification of the whole chain run at a time.
#[derive(Default)]
pub struct Verifier {
    /// When the last verification began, and its report.
    last: Mutex<Option<(Instant, Report)>>,
    /// How many entries the running verification has checked.
    done: AtomicU64,
}

/// A request's filter, and what its person may read.
struct Search {
    filter: Filter,
    scope: Scope,
    config: Arc<Config>,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
struct Found {
    entries: Option<Vec<Line>>,
    stories: Option<Vec<Story>>,
    #[serialize_always]
    next: Option<i64>,
    /// Whether the caller may read other people's entries.
    everyone: bool,
}

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/audit/entries", get(entries))
        .route("/_loggia/audit/stories", get(stories))
        .route("/_loggia/audit/activity", get(activity))
        .route("/_loggia/audit/suggestions", get(suggestions))
        .route("/_loggia/audit/status", get(status))
        .layer(from_fn(deadline::layer))
        // It takes as long as the log needs, and has a deadline for each step instead.
        .route("/_loggia/audit/verification", get(verification).post(verification_with_progress))
}

async fn entries(State(gateway): Shared, search: Search) -> Reply {
    let _turn = gateway.calls.audit_searches.acquire().await;
    let query = search.query(&gateway).await?;
    let Page { found, next } = search::entries(&gateway.database, &query).await?;
    reply::ok(&Found { entries: Some(found), next, ..search.found() })
}

async fn stories(State(gateway): Shared, search: Search) -> Reply {
    let _turn = gateway.calls.audit_searches.acquire().await;
    let (query, apps) = (search.query(&gateway).await?, &search.config.apps);
    let Page { mut found, next } =
        story::search(&gateway.database, &query, apps, STORIES_PER_PAGE).await?;
    if !query.is_for_one() {
        found.iter_mut().for_each(|story| story.limit_arguments(MAX_ARGUMENT_BYTES_IN_A_LIST));
    }
    reply::ok(&Found { stories: Some(found), next, ..search.found() })
}

async fn activity(State(gateway): Shared, search: Search) -> Reply {
    let _turn = gateway.calls.audit_searches.acquire().await;
    let query = Search { filter: search.filter.for_activity(), ..search }.query(&gateway).await?;
    reply::ok(&activity::count(&gateway.database, &query).await?)
}

async fn suggestions(State(gateway): Shared, _: Auditor, RawQuery(query): RawQuery) -> Reply {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Typed {
        #[serde(default)]
        person: String,
    }
    let Typed { person } = reply::parameters("bad_filter", query.unwrap_or_default().as_bytes())?;
    let snapshot = gateway.snapshot();
    let apps = snapshot.config.apps.iter().map(|app| json!({ "id": app.id, "title": app.title }));
    let rules = snapshot.catalog.policy.rules().iter().map(|rule| &rule.name);
    let _turn = gateway.calls.audit_searches.acquire().await;
    let people = people::suggest(&gateway.database, &person).await?;
    reply::ok(
        &json!({ "people": people, "apps": Vec::from_iter(apps), "rules": Vec::from_iter(rules) }),
    )
}

async fn status(State(gateway): Shared, _: Auditor) -> Reply {
    reply::ok(&status::read(&gateway.database).await?)
}

async fn verification(State(gateway): Shared, _: Auditor) -> Reply {
    reply::ok(&verify(gateway).await?)
}

/// JSON Lines: `{"done"}` a few times a second, and then `{"report"}` or `{"error"}`.
async fn verification_with_progress(State(gateway): Shared, _: Auditor) -> Reply {
    // A task of its own, so that the result is kept though the auditor leaves the page.
    let walk = tokio::spawn(verify(gateway.clone()));
    let lines = stream::unfold(Some(walk), move |walk| {
        let gateway = gateway.clone();
        async move {
            let mut walk = walk?;
            let (line, walk) = match timeout(PROGRESS_INTERVAL, &mut walk).await {
                Ok(Ok(Ok(report))) => (json!({ "report": report }), None),
                Ok(Ok(Err(refusal))) => (json!({ "error": refusal }), None),
                Ok(Err(_)) => return None,
                Err(_) if gateway.stopping.is_cancelled() => return None,
                Err(_) => {
                    (json!({ "done": gateway.audit_verifier.done.load(Relaxed) }), Some(walk))
                }
            };
            Some((Ok::<_, Infallible>(format!("{line}\n")), walk))
        }
    });
    let headers =
        [(header::CONTENT_TYPE, "application/jsonl"), (header::CACHE_CONTROL, "no-store")];
    // The last one stops nginx from holding the lines back.
    Ok((headers, [("x-accel-buffering", "no")], Body::from_stream(lines)).into_response())
}

/// Walks the whole chain. Those who ask during one walk share the next.
async fn verify(gateway: Arc<Gateway>) -> Result<Report, Refusal> {
    let (asked, Verifier { last, done }) = (Instant::now(), &gateway.audit_verifier);
    let mut last = last.lock().await;
    if let Some((_, report)) = last.as_ref().filter(|(began, _)| *began > asked) {
        return Ok(report.clone());
    }
    let (began, keys) = (Instant::now(), gateway.keys.all_public());
    done.store(0, Relaxed);
    catch_up_or_warn(&gateway.database).await;
    let walk = verify::store(&gateway.database, &keys, None, |count| done.store(count, Relaxed));
    let report = walk.await.map_err(unavailable)?;
    status::record(&gateway.database, &report).await;
    Ok(last.insert((began, report)).1.clone())
}

impl Search {
    async fn query(&self, gateway: &Gateway) -> Result<Query, Refusal> {
        self.filter.resolve(&gateway.database, &self.config.apps, self.scope.clone()).await
    }

    fn found(&self) -> Found {
        Found { everyone: self.scope.person.is_none(), ..Found::default() }
    }
}

impl FromRequestParts<Arc<Gateway>> for Search {
    type Rejection = Refused;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Refused> {
        let SignedIn(session) = SignedIn::from_request_parts(parts, gateway).await?;
        let filter = reply::parameters("bad_filter", parts.uri.query().unwrap_or("").as_bytes())?;
        let (person, config) = (&session.person, gateway.snapshot().config.clone());
        let scope = Scope::of(person.named(), config.is_auditor(&person.roles));
        Ok(Self { filter, scope, config })
    }
}
