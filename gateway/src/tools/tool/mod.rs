//! A tool that the gateway has vetted: safe to register, with its schema compiled.

pub mod fan_out;
mod formats;
mod lookaround;
pub mod schema;
#[cfg(test)]
mod tests;
mod union;
mod vet;

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use loggia_protocol::{Refusal, Tool};
use serde::Deserialize;
use serde_json::{Value, json};

use self::schema::Schema;
pub use self::vet::name_in;
use super::{
    ToolResult,
    trim::{self, FIELDS_ARGUMENT},
};
use crate::{
    apps::AppAccess,
    base::{
        json::{self, Json},
        tool_name::ToolName,
    },
    config::rules::{Subject, User},
    identity::session::Person,
};

/// The argument with which a call names its approval.
pub const ID_ARGUMENT: &str = "approval_id";
pub struct VettedTool {
    pub name: ToolName,
    /// As the app declared it.
    pub declared: Arc<Tool>,
    /// As the surface lists it.
    pub listed: Json,
    /// From an OpenAPI document or an MCP server, whose results are made to fit a model.
    pub is_imported: bool,
    /// Only a page tool can. The argument is then the app's, and no call of it can be approved.
    pub has_own_approval_id: bool,
    /// Whether its schema marks a field as one that the audit log must not give away.
    pub has_secret_fields: bool,
    /// Whether `result_fields` is among its arguments, as the gateway's.
    takes_fields: bool,
    /// A page tool's or a generated one is compiled only when a call needs it.
    schema: Arc<OnceLock<Result<Schema, String>>>,
    approvable: OnceLock<Arc<Self>>,
}

impl VettedTool {
    /// The same tool, listed with `approval_id` in its schema.
    pub fn approvable(&self) -> &Arc<Self> {
        self.approvable.get_or_init(|| {
            let mut listed = json!(self.listed);
            // An agent may discard a result that does not fit, as `approval_required` would not.
            listed.as_object_mut().and_then(|fields| fields.shift_remove("outputSchema"));
            if !self.has_own_approval_id {
                let schema = &mut listed["inputSchema"];
                schema["type"] = json!("object");
                schema["properties"][ID_ARGUMENT] = json!({
                    "type": "string",
                    "description": "Leave out at first. After approval_required, repeat with its id.",
                });
            }
            Arc::new(Self {
                name: self.name.clone(),
                declared: self.declared.clone(),
                listed: json::raw(&listed),
                schema: self.schema.clone(),
                approvable: OnceLock::new(),
                ..*self
            })
        })
    }

    /// `arguments` without the gateway's own.
    pub fn for_app<'a>(&self, arguments: &'a Value) -> Cow<'a, Value> {
        let mut arguments = Cow::Borrowed(arguments);
        if self.takes_fields && arguments.get(FIELDS_ARGUMENT).is_some() {
            arguments.to_mut().as_object_mut().map(|it| it.shift_remove(FIELDS_ARGUMENT));
        }
        arguments
    }

    pub fn fit_result(&self, result: &mut ToolResult, arguments: &Value) {
        if self.is_imported {
            trim::fit(result, &self.fields(arguments).unwrap_or_default(), !self.is_changing());
        }
    }

    fn fields<'a>(&self, arguments: &'a Value) -> Result<Vec<&'a str>, Refusal> {
        let named = arguments.get(FIELDS_ARGUMENT).filter(|it| self.takes_fields && !it.is_null());
        let fields = named.map_or(Ok(Vec::new()), Vec::deserialize).ok();
        fields.filter(|it| it.len() <= trim::MAX_FIELDS).ok_or_else(|| {
            let problem = format!("it is a list of at most {} names", trim::MAX_FIELDS);
            Refusal::invalid_argument(FIELDS_ARGUMENT, problem)
        })
    }

    pub fn called_by<'a>(&'a self, access: &'a AppAccess) -> Subject<'a> {
        let Person { sub, name, email, roles, .. } = &access.session.person;
        let client = access.connection.as_ref().map(|it| &*it.agent.client);
        let user = User { sub, name, email, roles };
        Subject { user, client, tool: &self.name, annotations: self.declared.annotations }
    }

    pub fn is_changing(&self) -> bool {
        let hints = self.declared.annotations;
        !hints.read_only_hint || hints.consequential_hint
    }

    /// Why the person's consent keeps a connected agent from this tool.
    pub fn outside_scope(&self, access: &AppAccess) -> Option<Refusal> {
        access.connection.as_ref().filter(|_| self.is_changing())?.scope.refuse_change()
    }

    pub fn check_arguments(&self, arguments: &Value) -> Result<(), Refusal> {
        let schema = self.compiled().map_err(|why| {
            let message = format!("The policy reads this tool's arguments, and {why}.");
            Refusal::forbidden("denied_by_policy", message)
        })?;
        self.fields(arguments)?;
        schema.check(&self.for_app(arguments))
    }

    pub fn pattern_bytes(&self) -> usize {
        match self.schema.get() {
            Some(compiled) => compiled.as_ref().map_or(0, |schema| schema.pattern_bytes),
            // A document's tool, whose patterns are kept only if they are small.
            None if self.is_imported => 0,
            None => Schema::most_pattern_bytes(&self.declared.input_schema),
        }
    }

    fn compiled(&self) -> Result<&Schema, &str> {
        let compiled = self.schema.get_or_init(|| Schema::compile(&self.declared.input_schema));
        compiled.as_ref().map_err(String::as_str)
    }
}
