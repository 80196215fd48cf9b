//! `[apps.ID]`.

use std::collections::BTreeMap;

use http::{HeaderName, uri::PathAndQuery};
use url::Url;

use super::{
    AppConfig, Claim, HostHeader, Table, ToolSource, Value, frame,
    import::{self, Owner},
    tls,
};
use crate::base::headers::is_hop_by_hop;

/// With one of these as its prefix, an app's tool could pass for one of the gateway's.
const RESERVED_IDS: &[&str] = &["loggia", "get", "explain", "open", "find", "call"];

const RESERVED_HEADERS: &str = "cookie forwarded host trailer x-forwarded-for x-forwarded-host \
    x-forwarded-prefix x-forwarded-proto";
const RESERVED_HEADER_PREFIXES: &[&str] = &["content-", "x-loggia-"];

/// Reads the keys that an app's own team may set. Keys that only the central file may set are
/// read by the caller.
pub fn read(id: &str, table: &Table, owner: Owner) -> Option<AppConfig> {
    let id = check_id(id, table);
    let title = table.optional("title", Value::line);
    let upstreams = table.required("upstream", r#""http://127.0.0.1:9101""#, upstreams);
    let ca = table.optional("ca", tls::authorities);
    let roles = table.required("roles", r#"["employee"]"#, |value| value.some(Value::role));
    let tools = tool_source(table, owner);
    let open = table.or("open", "'frame'", |value| frame::open(value, tools.as_ref()));
    let called_from = table.or("called_from", "[]", |value| value.list(frame::caller));
    let health_path = table.optional("health_path", |value| target(value, "/healthz"));
    let callback_paths = table.or("callback_paths", "[]", |value| value.list(callback_path));
    let claim_headers = table.or("claim_headers", "{}", claim_headers);
    let host_header = table.or("host_header", "'public'", |value| {
        value.choice(&[("public", HostHeader::Public), ("upstream", HostHeader::Upstream)])
    });
    let timeout = table.optional("timeout", Value::duration);
    Some(AppConfig {
        title: title.or(id.map(title_of))?,
        id: id?.into(),
        upstreams: upstreams?,
        ca: ca.unwrap_or_default(),
        roles: roles?,
        tools: tools?,
        open: open?,
        shared_origin: false,
        allow: Vec::new(),
        called_from: called_from?,
        callback_paths: callback_paths?,
        health_path,
        claim_headers: claim_headers?,
        host_header: host_header?,
        timeout,
        routes: Vec::new(),
    })
}

pub fn is_id(id: &str) -> bool {
    id.len() <= 63
        && id.starts_with(|c: char| c.is_ascii_lowercase())
        && id.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !id.ends_with('-')
}

fn check_id<'a>(id: &'a str, table: &Table) -> Option<&'a str> {
    if RESERVED_IDS.contains(&id) {
        let problem = format!("tools named `{id}_…` are the gateway's own");
        return table.refuse(problem, format!("choose another id, such as `{id}-app`"));
    }
    if !is_id(id) {
        let repaired = id.to_lowercase().replace(['_', ' ', '.'], "-");
        let example = if is_id(&repaired) { &repaired } else { "team-wiki" };
        return table.refuse(
            "an id is a host name and a tool prefix: a lower-case letter, then up to 62 \
             lower-case letters, digits and inner hyphens",
            format!("choose an id such as `{example}`"),
        );
    }
    Some(id)
}

/// `team-wiki` becomes `Team wiki`.
fn title_of(id: &str) -> String {
    id[..1].to_uppercase() + &id[1..].replace('-', " ")
}

pub fn upstreams(value: &Value) -> Option<Vec<Url>> {
    let mut seen = Vec::new();
    value.one_or_some(|value| {
        let origin = value.parse(r#"write it like "http://127.0.0.1:9101""#, origin)?;
        if seen.contains(&origin) {
            return value.refuse(format!("{origin} is listed twice"), "list each replica once");
        }
        seen.push(origin.clone());
        Some(origin)
    })
}

fn origin(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|cause| format!("it is not a URL: {cause}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("it does not start with http:// or https://".into());
    }
    if url.as_str().strip_suffix('/') != Some(&url.origin().ascii_serialization()) {
        return Err("an upstream is a scheme, a host and a port, with no path or user".into());
    }
    Ok(url)
}

fn tool_source(table: &Table, owner: Owner) -> Option<ToolSource> {
    let kind = table.or("tools", "'none'", |value| {
        value.choice(&["openapi", "mcp", "server", "page", "none"].map(|it| (it, it)))
    });
    let has_claim_headers = table.peek("claim_headers").is_some_and(|it| !it.is_empty_table());
    let openapi =
        table.optional("openapi", |value| import::openapi(value, owner, has_claim_headers));
    let mcp = table.optional("mcp", |value| import::mcp(value, owner));
    let kind = kind?;
    for name in ["openapi", "mcp"] {
        match (kind == name, table.has(name)) {
            (true, false) if table.lacks(name) => {
                let fix = format!("add `[{}.{name}]` with `include = [\"NAME\"]`", table.path);
                return table.refuse(format!("`tools = {name:?}` needs its table"), fix);
            }
            (false, true) => {
                return table
                    .peek(name)?
                    .refuse("this table is not used", format!("set `tools = {name:?}`"));
            }
            _ => {}
        }
    }
    Some(match kind {
        "openapi" => ToolSource::OpenApi(openapi?.into()),
        "mcp" => ToolSource::Mcp(mcp?.into()),
        "server" => ToolSource::Server,
        "page" => ToolSource::Page,
        _ => ToolSource::None,
    })
}

/// A path, which may have a query.
pub fn target(value: &Value, example: &str) -> Option<String> {
    value.parse(format_args!("write it like {example:?}"), |text| {
        match text.parse::<PathAndQuery>() {
            Ok(path) if text.starts_with('/') && path == text => Ok(text.to_owned()),
            _ => Err(format!("{text:?} is not a path")),
        }
    })
}

fn callback_path(value: &Value) -> Option<String> {
    value.parse(r#"write it like "/auth/callback""#, |text| match text.parse::<PathAndQuery>() {
        Ok(path) if text.starts_with('/') && path.path() == text && !text.contains('*') => {
            Ok(text.to_owned())
        }
        _ => Err(format!("{text:?} is not one exact path, without a query")),
    })
}

fn claim_headers(value: &Value) -> Option<BTreeMap<String, Claim>> {
    use Claim::{Email, Name, Roles, Sub, Subject, Username};
    let claims = [
        ("sub", Sub),
        ("name", Name),
        ("email", Email),
        ("roles", Roles),
        ("subject", Subject),
        ("username", Username),
    ];
    let headers = headers(value, |value| value.choice(&claims))?;
    Some(headers.into_iter().map(|(name, claim)| (name.to_string(), claim)).collect())
}

/// A table of headers that the gateway sets on its requests to an app.
pub fn headers<T>(
    value: &Value,
    read: impl Fn(&Value) -> Option<T>,
) -> Option<Vec<(HeaderName, T)>> {
    let mut seen = Vec::new();
    let headers = value.map(|name, value| {
        let read = read(value);
        let fix = "choose a name such as X-Forwarded-User";
        let Ok(header) = name.parse::<HeaderName>() else {
            return value.refuse("this is not a header's name", fix);
        };
        // Many servers read these three characters as one.
        let spelling = header.as_str().replace(['_', '.'], "-");
        if is_hop_by_hop(&spelling)
            || RESERVED_HEADERS.split(' ').any(|name| name == spelling)
            || RESERVED_HEADER_PREFIXES.iter().any(|prefix| spelling.starts_with(prefix))
        {
            return value.refuse("HTTP or the gateway already gives this header a meaning", fix);
        }
        if seen.contains(&spelling) {
            return value.refuse("this header is set twice", "keep one spelling");
        }
        seen.push(spelling);
        Some((header, read?))
    });
    headers.map(Iterator::collect)
}
