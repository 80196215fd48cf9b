//! What the page's audit view reads.

use std::sync::Arc;

use axum::{
    Router,
    extract::{RawQuery, State},
    middleware::from_fn,
    routing::get,
};
use loggia_protocol::Refusal;
use serde::Serialize;
use tokio::{
    sync::{Mutex, Semaphore},
    time::Instant,
};

use super::{Reply, Shared, SignedIn, deadline};
use crate::{
    audit::{
        catch_up_or_warn,
        export::Line,
        search::{self, Filter, Page},
        verify::{self, Report},
    },
    server::{Gateway, reply},
};

/// Keeps those who read the log from taking the connections that sessions are looked up on.
pub struct Readers {
    searches: Semaphore,
    /// The last verification, and when it began.
    verified: Mutex<Option<(Instant, Report)>>,
}

#[derive(Serialize)]
struct Found {
    entries: Vec<Line>,
    next: Option<i64>,
    /// Whether the caller may read other people's entries.
    everyone: bool,
}

impl Default for Readers {
    fn default() -> Self {
        Self { searches: Semaphore::new(2), verified: Mutex::default() }
    }
}

pub fn router() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/_loggia/audit/entries", get(entries).layer(from_fn(deadline::layer)))
        // It takes as long as the log needs, and has a deadline for each step instead.
        .route("/_loggia/audit/verification", get(verification))
}

async fn entries(
    State(gateway): Shared,
    SignedIn(session): SignedIn,
    RawQuery(query): RawQuery,
) -> Reply {
    let mut filter: Filter = reply::parameters("bad_filter", query.unwrap_or_default().as_bytes())?;
    let person = &session.person;
    let everyone = gateway.snapshot().config.is_auditor(&person.roles);
    if !everyone && *filter.person.get_or_insert_with(|| person.sub.clone()) != person.sub {
        return Err(not_an_auditor().into());
    }
    let _turn = gateway.audit_readers.searches.acquire().await;
    catch_up_or_warn(&gateway.database).await;
    let Page { entries, next } = search::page(&gateway.database, &filter).await?;
    reply::ok(&Found { entries, next, everyone })
}

/// Walks the whole chain. Those who ask during one walk share the next.
async fn verification(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    if !gateway.snapshot().config.is_auditor(&session.person.roles) {
        return Err(not_an_auditor().into());
    }
    let asked = Instant::now();
    let mut last = gateway.audit_readers.verified.lock().await;
    let (_, report) = match &mut *last {
        Some(recent) if recent.0 > asked => recent,
        outdated => {
            let (began, keys) = (Instant::now(), gateway.keys.all_public());
            catch_up_or_warn(&gateway.database).await;
            outdated.insert((began, verify::store(&gateway.database, &keys, None, drop).await?))
        }
    };
    reply::ok(report)
}

fn not_an_auditor() -> Refusal {
    let message = "You can read only your own entries. The whole log is for auditors.";
    Refusal::forbidden("role_required", message)
}
