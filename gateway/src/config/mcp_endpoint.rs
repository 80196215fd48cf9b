//! `[mcp]`: which clients may connect to `/mcp`.

use super::{PublicUrl, RedirectUri, Value, signin::check_id};

#[derive(Clone, Debug)]
pub struct McpEndpoint {
    /// Whether a client may register itself.
    pub registration: bool,
    /// Hosts from which a client's metadata document is fetched. `*` is any public one.
    pub metadata_hosts: Vec<String>,
    /// The only ones that a client which is not named here may use.
    pub redirect_uris: Option<Vec<RedirectUri>>,
    pub clients: Vec<NamedClient>,
}

#[derive(Clone, Debug)]
pub struct NamedClient {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<RedirectUri>,
}

pub fn read(value: &Value, public: Option<&PublicUrl>) -> Option<McpEndpoint> {
    let table = value.table()?;
    let registration = table.or("registration", "true", Value::flag);
    let metadata_hosts = table.or("metadata_hosts", "[]", |list| list.list(host));
    let redirect_uris = table.optional("redirect_uris", |list| redirect_uris(list, public));
    let clients = table.or("clients", "{}", |map| map.map(|id, value| client(id, value, public)));
    Some(McpEndpoint {
        registration: registration?,
        metadata_hosts: metadata_hosts?,
        redirect_uris,
        clients: clients?.collect(),
    })
}

fn client(id: &str, value: &Value, public: Option<&PublicUrl>) -> Option<NamedClient> {
    let table = value.table()?;
    let name = table.required("name", r#""Claude Code""#, Value::line);
    let example = r#"["http://localhost/callback"]"#;
    let uris = table.required("redirect_uris", example, |list| redirect_uris(list, public));
    Some(NamedClient { id: check_id(id, "client", &table)?, name: name?, redirect_uris: uris? })
}

fn redirect_uris(list: &Value, public: Option<&PublicUrl>) -> Option<Vec<RedirectUri>> {
    list.some(|value| {
        value.parse(r#"write it like "http://localhost/callback""#, |text| {
            let uri: RedirectUri = text.parse()?;
            match public.is_some_and(|public| uri.is_on_a_host_of(public)) {
                true => Err("it is on the host of the page or of an app"),
                false => Ok(uri),
            }
        })
    })
}

fn host(value: &Value) -> Option<String> {
    value.parse(r#"write a host's name, like "claude.ai", or "*""#, |text| {
        match url::Host::parse(text) {
            Ok(url::Host::Domain(name)) if name == "*" || !name.contains('*') => Ok(name),
            _ => Err(format!("{text:?} is not a host's name")),
        }
    })
}
