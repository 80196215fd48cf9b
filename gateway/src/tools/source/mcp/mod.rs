//! Tools from an MCP server, over Streamable HTTP, with or without sessions.
//!
//! The official SDK's client is not used. It parses every result into a tree, which rounds long
//! numbers, and passes each call through the tasks of its session.

mod body;
mod changes;
mod client;
mod connection;
mod handshake;
mod list;
mod message;
mod mirror;
mod rejection;
mod result;
mod session;

use std::{io, sync::Arc};

use loggia_database::Database;
use loggia_protocol::Digest;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use tokio::time::Instant;

pub use self::list::{Inspection, inspect};
use self::{
    client::{Client, Server},
    connection::Connection,
    list::Pages,
    rejection::Error,
    result::Round,
    session::Sessions,
};
use super::{ToolCall, definitions};
use crate::{
    apps::{App, AppAccess, upstream::Failure},
    base::{json::Json, mcp::HEADER_MISMATCH},
    config::McpConfig,
    identity::session::PerSession,
    tools::{AppTools, ToolResult, ToolSet},
};

/// How often a server may ask to be called again with its state.
const MAX_ROUNDS: usize = 10;

pub struct Mcp {
    server: Arc<Server>,
    sessions: Sessions,
    last_list: PerSession<LastList>,
    database: Database,
}

/// A session's last vetted list, with the digest of the server's text for it.
type LastList = Mutex<Option<(Digest, Arc<ToolSet>)>>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallParams<'a> {
    name: &'a str,
    arguments: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<&'a RawValue>,
}

impl Mcp {
    pub fn new(app: &Arc<App>, config: &Arc<McpConfig>, database: &Database) -> Self {
        let server = Arc::new(Server::new(app.clone(), config.clone()));
        Self {
            sessions: Sessions::new(server.clone()),
            last_list: PerSession::default(),
            database: database.clone(),
            server,
        }
    }

    pub async fn list(
        &self,
        tools: &AppTools,
        access: &AppAccess,
        deadline: Instant,
    ) -> Result<Arc<ToolSet>, Failure> {
        let mut pages = Pages::default();
        while let Some(params) = pages.next_params()? {
            let request = |connection: &Connection| connection.request("tools/list", &params);
            pages.add(&self.sessions.ask(access, true, deadline, request).await?)?;
        }

        let (last_list, digest) = (self.last_list.of(&access.session), pages.digest());
        if let Some((_, list)) = last_list.lock().as_ref().filter(|(last, _)| *last == digest) {
            return Ok(list.clone());
        }
        let list =
            pages.tool_set(&self.server.config, &tools.vetted, &access.session.person.sub)?;
        // No tool is offered before its definition is on record.
        definitions::record(&self.database, tools.app.id(), &list, deadline).await?;
        *last_list.lock() = Some((digest, list.clone()));
        Ok(list)
    }

    pub async fn call(&self, call: &ToolCall<'_>) -> Result<ToolResult, Failure> {
        let mut state = None;
        for _ in 0..MAX_ROUNDS {
            match self.call_once(call, state).await? {
                Round::Last(result) => return Ok(result),
                Round::Again(next) if !call.tool.is_changing() => state = Some(next),
                Round::Again(_) => break,
            }
        }
        Err(Failure::Invalid("asks for the call to be sent again".into()))
    }

    /// Lists are never marked as watched, so each is cached for seconds only. The SDKs promise
    /// notifications on behalf of servers that send none, and a tool may stop being read-only.
    pub async fn watch(&self, tools: &AppTools) {
        tokio::join!(self.server.changes.pass_on(tools), changes::subscribe(&self.server));
    }

    async fn call_once(&self, call: &ToolCall<'_>, state: Option<Json>) -> Result<Round, Failure> {
        let (tool, arguments) = (&call.tool.declared, &*call.arguments);
        let params = CallParams { name: &tool.name, arguments, request_state: state.as_deref() };
        let request = |connection: &Connection| {
            let (id, mut request) = connection.request("tools/call", &params);
            call.add_headers(request.headers_mut());
            if connection.is_modern() {
                mirror::add(request.headers_mut(), &tool.name, &tool.input_schema, arguments);
            }
            (id, request)
        };
        let can_repeat = !call.tool.is_changing();
        match self.sessions.ask(call.access, can_repeat, call.deadline, request).await {
            Ok(result) => result::read(&result),
            Err(Error::NotRun(cause)) => Err(Failure::Unreachable(io::Error::other(cause))),
            Err(Error::Rejected(rejection)) if !rejection.is_server_failure() => {
                if rejection.error.code == HEADER_MISMATCH {
                    // The headers follow the tool's schema, so that has changed.
                    Client::of(&self.server, call.access).report_change();
                }
                Ok(Round::Last(result::refusal(&rejection).into()))
            }
            Err(error) => Err(error.into()),
        }
    }
}
