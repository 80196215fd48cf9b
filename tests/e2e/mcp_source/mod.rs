//! MCP servers as sources of tools: the official SDKs' servers, and a scripted one that misbehaves.

mod answers;
mod governed;
mod once;
mod script;
mod sdk;
mod sessions;

/// The config of the app `hr`. More keys of its `mcp` table can follow.
fn config(upstream: &[String]) -> String {
    format!(
        r#"
        [apps.hr]
        upstream = {upstream:?}
        roles = ["employee"]
        claim_headers = {{ X-User = "sub" }}
        tools = "mcp"
        open = "never"

        [apps.hr.mcp]
        path = "/mcp"
        include = ["*"]
        "#
    )
}
