//! What the demo prints when it is ready.

use std::path::Path;

use loggia::config::PublicUrl;

pub fn text(url: &PublicUrl, data: &Path) -> String {
    let data = data.display();
    let mcp = url.for_mcp_clients();
    let profile = r#"--user-data-dir="$(mktemp -d)""#;
    // Chromium refuses to start as root, as in a container, with its sandbox on.
    let sandbox = if nix::unistd::geteuid().is_root() { " --no-sandbox" } else { "" };
    // The cookie travels as a header, since older curls keep no Secure cookie from plain HTTP.
    format!(
        r#"
Loggia is running at {url}

Everything works by hand in any browser. To connect Claude Code ({url}/agents has other clients):

  claude mcp add --transport http loggia {mcp}

An agent in the browser needs WebMCP: turn on chrome://flags/#enable-webmcp-testing, or start one with

  chromium --enable-features=WebMCP{sandbox} {profile} {url}

Or sign in, list the tools and call one from a shell:

  cookie=$(curl -si -d persona=chen {url}/_loggia/signin/demo | grep -o '__Host-loggia=[^;]*')
  curl -s -H "Cookie: $cookie" {url}/_loggia/surface
  curl -s -H "Cookie: $cookie" -H 'Content-Type: application/json' -d '{{}}' {url}/_loggia/call/expense_get_session_scope

The data is in {data}. Ctrl-C stops the demo."#
    )
}
