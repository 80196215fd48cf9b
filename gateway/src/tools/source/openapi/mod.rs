//! Tools from an app's OpenAPI document. The list is everybody's, and the last good one stays.

// Matches here are on JSON values, not on sources.
#![allow(clippy::wildcard_enum_match_arm)]

mod answer;
mod body;
pub mod document;
mod input;
mod keywords;
pub mod load;
pub mod operations;
mod parameter;
mod parse;
mod path;
mod request;
mod reserved;
mod schema;
mod style;
#[cfg(test)]
mod tests;
mod text;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use axum::body::Body;
use bytes::Bytes;
use http::Request;
use loggia_database::Database;
use loggia_protocol::{Refusal, Review};
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use self::{
    load::{Loaded, Loader},
    request::Operation,
};
use super::{definitions, import};
use crate::{
    apps::{
        AppAccess, Readings,
        upstream::{Failure, SendOnce, read_decoded},
    },
    config::OpenApiConfig,
    tools::{AppTools, Availability, Listing, ToolCall, ToolResult, ToolSet, VettedTool},
};

/// Of one app at once.
const MAX_LARGE_ANSWERS: usize = 4;
const RECORD_TIMEOUT: Duration = Duration::from_secs(30);
const RECORD_RETRY: Duration = Duration::from_secs(1);

pub struct OpenApi {
    config: OpenApiConfig,
    database: Database,
    state: watch::Sender<State>,
    large_answers: Semaphore,
}

enum State {
    Loading,
    /// No document has been usable so far.
    Failed,
    Ready(Arc<Loaded>),
}

impl OpenApi {
    pub fn new(config: &OpenApiConfig, database: &Database) -> Self {
        Self {
            config: config.clone(),
            database: database.clone(),
            state: watch::Sender::new(State::Loading),
            large_answers: Semaphore::new(MAX_LARGE_ANSWERS),
        }
    }

    pub fn list_at_hand(&self) -> Option<Listing> {
        Some(Listing::of(self.loaded()?.tools.clone()))
    }

    /// Waits for the first attempt to load the document.
    pub async fn list(&self, deadline: Instant) -> Result<Arc<ToolSet>, Failure> {
        let mut state = self.state.subscribe();
        _ = timeout_at(deadline, state.wait_for(|it| !matches!(it, State::Loading))).await;
        match &*self.state.borrow() {
            State::Ready(loaded) => Ok(loaded.tools.clone()),
            // The cause is in the log. It can name a file or an address.
            State::Failed => Err(Failure::Invalid("is not a usable OpenAPI document".into())),
            State::Loading => Err(Failure::TimedOut),
        }
    }

    pub fn all_names(&self) -> Option<BTreeSet<String>> {
        Some(self.loaded()?.names())
    }

    pub fn review(&self, call: &ToolCall) -> Result<Review, Refusal> {
        self.request(call)?;
        self.operation(call)?.review(&call.arguments)
    }

    pub async fn call(&self, call: &ToolCall<'_>) -> Result<ToolResult, Failure> {
        let mut request = match self.request(call) {
            Ok(request) => request.map(Body::from),
            Err(refusal) => return Ok(refusal.into()),
        };
        call.add_headers(request.headers_mut());
        let is_changing = call.tool.is_changing();
        if is_changing {
            request.extensions_mut().insert(SendOnce);
        }
        let exchange = async {
            let (app, access) = (&call.access.app, Some(call.access));
            let response = import::send(app, &self.config.import, access, request).await?;
            let (head, body) = response.into_parts();
            let read = read_decoded(&head.headers, body, answer::MAX_BYTES, &self.large_answers);
            Ok(answer::result(is_changing, head.status, &head.headers, read.await?.as_deref()))
        };
        timeout_at(call.deadline, exchange).await.unwrap_or(Err(Failure::TimedOut))
    }

    /// Loads the document, and again whenever it changes.
    pub async fn watch(&self, tools: &AppTools) {
        let (app, mut loader) = (&tools.app, Loader::default());
        let mut health = app.health_changed.subscribe();
        let mut last_problem = None;
        loop {
            match loader.load_if_changed(app, &self.config, &tools.vetted).await {
                Ok(None) => {}
                Ok(Some(loaded)) => {
                    self.record_definitions(app.id(), &loaded.tools).await;
                    tracing::info!(app = app.id(), "loaded an OpenAPI document");
                    last_problem = None;
                    self.state.send_replace(State::Ready(loaded.into()));
                    tools.changed(None);
                }
                Err(cause) if last_problem.as_ref() == Some(&cause) => {}
                Err(cause) => {
                    tracing::warn!(app = app.id(), cause, "cannot use the OpenAPI document");
                    last_problem = Some(cause);
                    if self.loaded().is_none() {
                        self.state.send_replace(State::Failed);
                    }
                }
            }
            // An app that comes back has often been deployed anew.
            _ = timeout(loader.pause, health.changed()).await;
        }
    }

    /// Waits out a store that takes no writes. The last list stays meanwhile.
    async fn record_definitions(&self, app: &str, list: &ToolSet) {
        let mut has_warned = false;
        while let Err(cause) =
            definitions::record(&self.database, app, list, Instant::now() + RECORD_TIMEOUT).await
        {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(app, %cause, "an OpenAPI document waits for the store");
            }
            sleep(RECORD_RETRY).await;
        }
    }

    fn loaded(&self) -> Option<Arc<Loaded>> {
        let State::Ready(loaded) = &*self.state.borrow() else { return None };
        Some(loaded.clone())
    }

    pub fn barred_by_routes(&self, access: &AppAccess, tool: &VettedTool) -> Option<Refusal> {
        let loaded = access.is_restricted().then(|| self.loaded())??;
        let operation = loaded.operations.get(&tool.declared.name)?;
        // Only a route's `*` matches this, and that would match any value.
        let path = operation.template.fill(|_| Ok::<_, ()>("*".into())).ok()?;
        let request = Request::builder().method(&operation.method).body(()).ok()?;
        check_routes(access, tool, &request, &path).err()
    }

    fn request(&self, call: &ToolCall) -> Result<Request<Bytes>, Refusal> {
        let request = self.operation(call)?.request(&call.arguments)?;
        if call.access.is_restricted() {
            check_routes(call.access, call.tool, &request, request.uri().path())?;
        }
        Ok(request)
    }

    /// The document may have changed since the call was checked, and given its name to another.
    fn operation(&self, call: &ToolCall) -> Result<Arc<Operation>, Refusal> {
        let checked = &call.tool.declared;
        let found = self.loaded().and_then(|loaded| {
            let listed = &loaded.tools.get(&call.tool.name).and_then(Availability::tool)?.declared;
            let is_same = Arc::ptr_eq(listed, checked) || listed == checked;
            loaded.operations.get(&checked.name).filter(|_| is_same).cloned()
        });
        let message = "The app has just changed this tool, so nothing ran. Call it again.";
        found.ok_or_else(|| Refusal::conflict("tool_changed", message))
    }
}

/// A role that a route wants of the app's pages is wanted of its tools too.
fn check_routes<B>(
    access: &AppAccess,
    tool: &VettedTool,
    request: &Request<B>,
    path: &str,
) -> Result<(), Refusal> {
    let mut readings = Readings::of(request, path);
    if tool.is_changing() && request.method().is_safe() {
        readings.count_as_post();
    }
    readings.check_roles(access)
}
