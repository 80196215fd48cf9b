//! Where an app's tools come from. A source lists, reviews, calls and watches, and says whether an
//! approved call may be sent again. Every match here names every source, so the compiler points
//! out what a new one must decide.

#![deny(clippy::wildcard_enum_match_arm)]

mod definitions;
pub mod import;
pub mod mcp;
pub mod openapi;
pub mod page;
pub mod server;

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use http::{HeaderMap, HeaderValue};
use loggia_database::Database;
use loggia_protocol::{Caller, Grant, Refusal, Review, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use self::mcp::Mcp;
use self::openapi::OpenApi;
use super::{AppTools, CallError, Frames, Listing, ToolResult, ToolSet, VettedTool};
use crate::{
    apps::{App, AppAccess, upstream::Failure},
    base::trace::Trace,
    config::ToolSource,
};

pub(super) enum Source {
    None,
    Server,
    Page,
    OpenApi(Box<OpenApi>),
    Mcp(Box<Mcp>),
}

/// How an approved call reaches its tool, which decides whether it may be sent again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// With a grant, for which the app acts once however often it arrives.
    #[default]
    Grant,
    /// Nothing would stop a second run, so a lost answer stays lost.
    AtMostOnce,
    /// Likewise, but the page runs it and then reports that it did.
    Permit,
}

/// A call that has been checked, as its source sees it.
pub struct ToolCall<'a> {
    pub access: &'a AppAccess,
    pub tool: &'a VettedTool,
    pub arguments: Cow<'a, Value>,
    pub caller: Caller,
    pub context: Option<&'a str>,
    pub idempotency_key: Option<&'a str>,
    pub trace: Option<&'a Trace>,
    pub deadline: Instant,
}

pub struct Reply {
    pub result: ToolResult,
    /// What the agent now works on, for its later calls to this app.
    pub context: Option<String>,
    /// The caller's new list, if the app sent one.
    pub tools: Option<Arc<ToolSet>>,
}

impl Source {
    pub(super) fn new(app: &Arc<App>, database: &Database) -> Self {
        match &app.config.tools {
            ToolSource::None => Self::None,
            ToolSource::Server => Self::Server,
            ToolSource::Page => Self::Page,
            ToolSource::Mcp(config) => Self::Mcp(Mcp::new(app, config, database).into()),
            ToolSource::OpenApi(config) => Self::OpenApi(OpenApi::new(config, database).into()),
        }
    }
}

impl AppTools {
    /// The session's tools, if the source has no app to ask for them.
    pub(super) fn list_at_hand(&self, frames: &Frames) -> Option<Listing> {
        match &self.source {
            Source::None => Some(Listing::of(Arc::default())),
            Source::Page => Some(page::list(&self.app, frames)),
            Source::Server | Source::Mcp(_) => None,
            Source::OpenApi(api) => api.list_at_hand(),
        }
    }

    pub(super) async fn list(
        &self,
        access: &AppAccess,
        deadline: Instant,
    ) -> Result<Arc<ToolSet>, Failure> {
        match &self.source {
            Source::None | Source::Page => Ok(Arc::default()),
            Source::Server => server::list(self, access, deadline).await,
            Source::OpenApi(api) => api.list(deadline).await,
            Source::Mcp(mcp) => mcp.list(self, access, deadline).await,
        }
    }

    /// The name of every tool that anyone could have, if the source can tell.
    pub(super) async fn all_names(&self) -> Option<BTreeSet<String>> {
        match &self.source {
            Source::None | Source::Page | Source::Mcp(_) => None,
            Source::Server => super::names::ask(&self.app).await,
            Source::OpenApi(api) => api.all_names(),
        }
    }

    /// Why the app's routes would refuse every call of a tool.
    pub(super) fn barred_by_routes(
        &self,
        access: &AppAccess,
        tool: &VettedTool,
    ) -> Option<Refusal> {
        match &self.source {
            Source::None | Source::Page | Source::Server | Source::Mcp(_) => None,
            Source::OpenApi(api) => api.barred_by_routes(access, tool),
        }
    }

    /// What the person should read besides the arguments. An error refuses the call.
    pub async fn review(&self, call: &ToolCall<'_>) -> Result<Option<Review>, CallError> {
        match &self.source {
            Source::None | Source::Page | Source::Mcp(_) => Ok(None),
            Source::Server => server::review(call).await,
            Source::OpenApi(api) => Ok(Some(api.review(call)?)),
        }
    }

    /// `grant` describes the approval, if the call has one.
    pub async fn call(&self, call: &ToolCall<'_>, grant: Option<Grant>) -> Result<Reply, Failure> {
        match &self.source {
            Source::None | Source::Page => Ok(page::permit().into()),
            Source::Server => server::call(self, call, grant).await,
            Source::OpenApi(api) => api.call(call).await.map(Reply::from),
            Source::Mcp(mcp) => Box::pin(mcp.call(call)).await.map(Reply::from),
        }
    }

    /// Whether its replies can have a `context`.
    pub fn has_contexts(&self) -> bool {
        match &self.source {
            Source::None | Source::Page | Source::OpenApi(_) | Source::Mcp(_) => false,
            Source::Server => true,
        }
    }

    pub fn delivery(&self) -> Delivery {
        match &self.source {
            Source::None | Source::OpenApi(_) | Source::Mcp(_) => Delivery::AtMostOnce,
            Source::Page => Delivery::Permit,
            Source::Server => Delivery::Grant,
        }
    }

    /// Reports the app's changes to [`Self::changed`] for as long as it is polled.
    pub(super) async fn watch(&self) {
        match &self.source {
            Source::None | Source::Page => {}
            Source::Server => server::watch(self).await,
            Source::OpenApi(api) => api.watch(self).await,
            Source::Mcp(mcp) => mcp.watch(self).await,
        }
    }
}

impl ToolCall<'_> {
    /// Says who calls, and names the request.
    fn add_headers(&self, headers: &mut HeaderMap) {
        headers.insert(header::CALLER, HeaderValue::from_static(self.caller.as_str()));
        self.trace.inspect(|trace| trace.pass_on(headers));
    }
}

impl From<ToolResult> for Reply {
    fn from(result: ToolResult) -> Self {
        Self { result, context: None, tools: None }
    }
}
