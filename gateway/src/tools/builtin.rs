//! The built-in tools. `calls/builtin` runs them.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::VettedTool;
use crate::base::tool_name::GATEWAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    GetSigninStatus,
    ExplainMissingTool,
    OpenApp,
    GetApprovalState,
    SearchAuditLog,
    FindTools,
    CallTool,
}

static TOOLS: LazyLock<[(Builtin, Arc<VettedTool>); 7]> = LazyLock::new(|| {
    use Builtin::*;
    [
        GetSigninStatus,
        ExplainMissingTool,
        OpenApp,
        GetApprovalState,
        SearchAuditLog,
        FindTools,
        CallTool,
    ]
    .map(|builtin| {
        let tool = VettedTool::parse(GATEWAY, &builtin.descriptor().to_string());
        (builtin, Arc::new(tool.expect("the gateway's own tools keep its rules")))
    })
});

pub fn named(name: &str) -> Option<(Builtin, &'static VettedTool)> {
    TOOLS.iter().find(|(_, tool)| *tool.name == *name).map(|(builtin, tool)| (*builtin, &**tool))
}

pub fn listed<'a>(is_signed_in: bool) -> impl Iterator<Item = &'a Arc<VettedTool>> {
    let listed = TOOLS.iter().filter(move |(builtin, _)| is_signed_in || !builtin.needs_session());
    listed.map(|(_, tool)| tool)
}

impl Builtin {
    pub fn needs_session(self) -> bool {
        !matches!(self, Self::GetSigninStatus | Self::ExplainMissingTool)
    }

    fn descriptor(self) -> Value {
        let text =
            |about: &str| json!({ "type": "string", "maxLength": 500, "description": about });
        let input = |properties: Value, required: &[&str]| {
            json!({
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": false,
            })
        };
        let read_only = json!({ "readOnlyHint": true });
        let (name, description, schema, annotations) = match self {
            Self::GetSigninStatus => (
                "get_signin_status",
                "Says who is signed in, with which roles, and which apps they can use. No tool \
                 signs in or changes a role: the person does that on the page.",
                input(json!({}), &[]),
                read_only,
            ),
            Self::ExplainMissingTool => (
                "explain_missing_tool",
                "Says why a tool is not offered now, and who or what can unlock it. The list of \
                 tools follows the person's roles and the state of their work. Without a name, \
                 covers everything that is withheld.",
                input(json!({ "name": text("The tool, with or without its app's prefix.") }), &[]),
                read_only,
            ),
            Self::OpenApp => (
                "open_app",
                "Shows an app to the person, so that they can watch or act. Its tools work whether \
                 or not it is shown.",
                input(
                    json!({
                        "app": text("The app's id, which is the prefix of its tools."),
                        "path": text("A path in the app, starting with /. Without it, the app is as the person left it."),
                    }),
                    &["app"],
                ),
                read_only,
            ),
            Self::GetApprovalState => (
                "get_approval_state",
                "Says where your requests for approval stand, and what to do next. One that needs a \
                 second person outlasts the session. No tool can approve.",
                input(
                    json!({ "approval_id": text("One request; otherwise all recent ones.") }),
                    &[],
                ),
                read_only,
            ),
            Self::SearchAuditLog => (
                "search_audit_log",
                "Finds who did what, newest first: calls with their approvals, outcomes and \
                 arguments. Auditors see everybody's, and anyone else their own.",
                input(
                    json!({
                        "person": text("A name or an email address."),
                        "tool": text("A tool or an app."),
                        "caller": { "type": "string", "enum": ["agent", "person"] },
                        "changes": { "type": "boolean", "description": "Only calls that change something." },
                        "outcome": text("ok, refused or a code."),
                        "rule": { "type": "string" },
                        "client": text("An MCP client."),
                        "since": text("An RFC 3339 time."),
                        "until": { "type": "string" },
                        "entry": { "type": "integer", "description": "A story's seq, to read it whole." },
                        "before": { "type": "integer", "description": "The last result's next." },
                    }),
                    &[],
                ),
                json!({ "readOnlyHint": true, "untrustedContentHint": true }),
            ),
            Self::FindTools => (
                "find_tools",
                "Searches every tool that the person can use now, in every app, including tools \
                 that are not in your list. Returns the best matches with input schemas for \
                 call_tool, and under not_now any that need another step first.",
                input(json!({ "query": text("What you want to do, in a few words.") }), &["query"]),
                read_only,
            ),
            Self::CallTool => (
                "call_tool",
                "Runs any permitted tool by name, with the same checks as a direct call. Use it \
                 for a tool that is not in your list yet: one that a result names in tools_added \
                 or next, or that find_tools returns.",
                input(
                    json!({
                        "tool": text("The tool's full name, with its app's prefix."),
                        "input": { "type": "object", "description": "The tool's arguments." },
                    }),
                    &["tool"],
                ),
                json!({ "untrustedContentHint": true }),
            ),
        };
        json!({
            "name": name,
            "description": description,
            "inputSchema": schema,
            "annotations": annotations,
        })
    }
}
