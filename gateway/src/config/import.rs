//! `[apps.ID.openapi]` and `[apps.ID.mcp]`: tools imported from what an app already has.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use glob::Pattern;
use http::{HeaderMap, HeaderValue};
use url::Url;

use super::{Table, Value, app};

/// What the two tables share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImportConfig {
    /// Where the tools are served, if that is apart from the app's pages.
    pub upstreams: Option<Vec<Url>>,
    /// Sent with tool traffic only. The values may be secrets.
    pub headers: HeaderMap,
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    /// Changing tools that need no approval.
    pub unattended: Vec<Pattern>,
    /// Tools that change something although they claim to read.
    pub changing: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenApiConfig {
    pub document: Document,
    /// In place of the path in the document's `servers` or `basePath`.
    pub base_path: Option<String>,
    /// Path parameters whose slashes are sent as they are.
    pub keep_slashes: Vec<String>,
    pub import: ImportConfig,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    /// A path on the upstream.
    Served(String),
    /// With the folder that a team's file must resolve into.
    File { path: PathBuf, within: Option<PathBuf> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct McpConfig {
    pub path: String,
    pub import: ImportConfig,
}

/// Which file an app's table is in. A team could otherwise send itself the gateway's secrets.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Central,
    Team,
}

pub fn openapi(value: &Value, owner: Owner, has_claim_headers: bool) -> Option<OpenApiConfig> {
    let table = value.table()?;
    let served = table
        .optional("document", |value| app::target(value, "/openapi.json").map(Document::Served));
    let file = table.optional("file", |value| document_file(value, owner));
    let base_path = table.optional("base_path", |value| app::target(value, "/api/v1"));
    let keep_slashes = table.or("keep_slashes", "[]", |list| list.list(|name| name.text()));
    let import = import(&table, owner);
    if table.has("document") == table.has("file") {
        let fix = r#"add one of `document = "/openapi.json"` and `file = "api.json"`"#;
        return table.refuse("the document comes from one place", fix);
    }
    let import = import?;
    let includes_all = import.include.iter().any(|glob| glob.as_str().bytes().all(|it| it == b'*'));
    if includes_all && !has_claim_headers && has_credential(&import.headers) {
        return table.peek("include")?.refuse(
            "everyone would get every operation as the one account in `headers`",
            "name the operations that everyone may use, or send the person in `claim_headers`",
        );
    }
    Some(OpenApiConfig {
        document: served.or(file)?,
        base_path,
        keep_slashes: keep_slashes?,
        import,
    })
}

pub fn mcp(value: &Value, owner: Owner) -> Option<McpConfig> {
    let table = value.table()?;
    let path = table.or("path", "'/mcp'", |value| app::target(value, "/mcp"));
    let import = import(&table, owner);
    Some(McpConfig { path: path?, import: import? })
}

fn import(table: &Table, owner: Owner) -> Option<ImportConfig> {
    let include = table.required("include", r#"["list*", "get*"]"#, |list| list.some(glob));
    let [exclude, unattended, changing] = ["exclude", "unattended", "changing"]
        .map(|key| table.or(key, "[]", |list| list.list(glob)));
    let upstreams = table.optional("upstream", app::upstreams);
    let headers =
        table.or("headers", "{}", |value| app::headers(value, |value| header_value(value, owner)));
    Some(ImportConfig {
        upstreams,
        headers: headers?.into_iter().collect(),
        include: include?,
        exclude: exclude?,
        unattended: unattended?,
        changing: changing?,
    })
}

fn glob(value: &Value) -> Option<Pattern> {
    value.parse(r#"write it like "repoGet" or "issue*""#, |text| {
        let pattern =
            Pattern::new(&text.replace('[', "[[]")).ok().filter(|_| !text.trim().is_empty());
        pattern.ok_or(format!("{text:?} is not a name with `*` and `?` as wildcards"))
    })
}

fn header_value(value: &Value, owner: Owner) -> Option<HeaderValue> {
    let text = match owner {
        Owner::Central => value.secret()?,
        Owner::Team if value.is_table() => {
            let fix = "have the platform team move this app to the central file";
            return value.refuse("only the central file names a secret by `env` or `file`", fix);
        }
        Owner::Team => value.text()?,
    };
    let Ok(mut header) = HeaderValue::try_from(text) else {
        return value.refuse("a header's value is one line", "remove the line break");
    };
    header.set_sensitive(true);
    Some(header)
}

/// Any header may be one, unless its name is known to be harmless.
fn has_credential(headers: &HeaderMap) -> bool {
    let is_harmless = |name: &str| {
        name.starts_with("accept") || name.ends_with("version") || name == "user-agent"
    };
    headers.keys().any(|name| !is_harmless(name.as_str()))
}

fn document_file(value: &Value, owner: Owner) -> Option<Document> {
    let written = value.text()?;
    let within = (owner == Owner::Team).then(|| value.resolve("."));
    let stays = Path::new(&written)
        .components()
        .all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    if within.is_some() && !stays {
        return value
            .refuse("a team's file stays in its folder", "put the document beside this file");
    }
    Some(Document::File { path: value.resolve(&written), within })
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Served(path) => path.fmt(f),
            Self::File { path, .. } => path.display().fmt(f),
        }
    }
}

impl ImportConfig {
    /// Offers every tool, with approval for each that may change something.
    pub fn everything() -> Self {
        Self { include: vec![Pattern::new("*").expect("it is a glob")], ..Self::default() }
    }

    pub fn offers(&self, name: &str) -> bool {
        matches_any(&self.include, name) && !matches_any(&self.exclude, name)
    }

    /// `claims_to_read` is what the document or the server says of the tool.
    pub fn reads_only(&self, name: &str, claims_to_read: bool) -> bool {
        claims_to_read && !matches_any(&self.changing, name)
    }

    pub fn is_unattended(&self, name: &str) -> bool {
        matches_any(&self.unattended, name)
    }
}

fn matches_any(globs: &[Pattern], name: &str) -> bool {
    globs.iter().any(|glob| glob.matches(name))
}
