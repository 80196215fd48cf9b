//! The three kinds of client: named in the config, self-registered, and described by a document.
//!
//! Registering stores nothing. Anyone may register anything, so the `client_id` simply holds what
//! was registered, and is checked again each time that it is used.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loggia_protocol::{Digest, Refusal, random_id};
use serde::Deserialize;
use url::Url;

use super::metadata_document;
use crate::{
    base::refusal::bad_request,
    config::{Config, McpEndpoint, RedirectUri},
};

const DYNAMIC: &str = "dynamic:";
const MAX_NAME_CHARS: usize = 80;
/// A `client_id` travels in a URL, beside the client's `state`.
const MAX_ID_BYTES: usize = 1500;

#[derive(Clone)]
pub struct Client {
    /// As rules and the audit log know it.
    pub id: String,
    pub name: String,
    pub is_named: bool,
    pub redirect_uris: Vec<RedirectUri>,
}

/// What a client says of itself, in a registration or a document.
#[derive(Clone, Deserialize)]
pub struct Metadata {
    pub client_name: Option<String>,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
}

impl Client {
    pub fn needs_fetching(client_id: &str) -> bool {
        client_id.starts_with("https://")
    }

    pub async fn find(client_id: &str, config: &Config) -> Result<Self, Refusal> {
        let mcp = config.mcp.as_ref().ok_or_else(unknown)?;
        if let Some(named) = mcp.clients.iter().find(|it| it.id == client_id) {
            let (id, name) = (named.id.clone(), named.name.clone());
            return Ok(Self {
                id,
                name,
                is_named: true,
                redirect_uris: named.redirect_uris.clone(),
            });
        }
        if client_id.len() > MAX_ID_BYTES || !is_kind_allowed(client_id, mcp) {
            return Err(unknown());
        }
        let Some(registered) = client_id.strip_prefix(DYNAMIC) else {
            let metadata = metadata_document::fetch(client_id).await?;
            return Self::unnamed(client_id.into(), metadata, config, mcp);
        };
        let text = BASE64_URL_SAFE_NO_PAD.decode(registered).ok();
        let text = text.and_then(|it| String::from_utf8(it).ok()).ok_or_else(unknown)?;
        let mut lines = text.lines().skip(1).map(String::from);
        let metadata = Metadata { client_name: lines.next(), redirect_uris: lines.collect() };
        let id = format!("{DYNAMIC}{}", &Digest::of_bytes(client_id).to_string()[..12]);
        Self::unnamed(id, metadata, config, mcp)
    }

    /// Gives the new `client_id`, and what it stands for.
    pub fn register(
        metadata: Metadata,
        config: &Config,
        mcp: &McpEndpoint,
    ) -> Result<(String, Self), Refusal> {
        let client = Self::unnamed(String::new(), metadata, config, mcp)?;
        let mut lines = vec![random_id()[..8].to_owned(), client.name.clone()];
        lines.extend(client.redirect_uris.iter().map(ToString::to_string));
        let client_id = format!("{DYNAMIC}{}", BASE64_URL_SAFE_NO_PAD.encode(lines.join("\n")));
        match client_id.len() <= MAX_ID_BYTES {
            true => Ok((client_id, client)),
            false => {
                Err(bad_request("invalid_client_metadata", "The redirect URIs pass 1,000 bytes."))
            }
        }
    }

    /// Whether a client that was let in could still be, so that a reload shuts one out at once.
    pub fn is_still_allowed(id: &str, redirect: &RedirectUri, mcp: &McpEndpoint) -> bool {
        match mcp.clients.iter().find(|it| it.id == id) {
            Some(named) => named.redirect_uris.iter().any(|it| it.allows(redirect)),
            None => is_kind_allowed(id, mcp) && is_listed(redirect, mcp),
        }
    }

    /// Keeps the redirect URIs that can be used: a client may list one for each place that it runs.
    fn unnamed(
        id: String,
        metadata: Metadata,
        config: &Config,
        mcp: &McpEndpoint,
    ) -> Result<Self, Refusal> {
        let mut problem = String::from("`redirect_uris` names none.");
        let usable = metadata.redirect_uris.iter().filter_map(|text| {
            let checked = text.parse().and_then(|uri: RedirectUri| match () {
                () if uri.is_on_a_host_of(&config.public_url) => Err("it is on the gateway's host"),
                () if !is_listed(&uri, mcp) => Err("the gateway's operator has not allowed it"),
                () => Ok(uri),
            });
            checked.map_err(|why| problem = format!("A redirect URI cannot be used: {why}.")).ok()
        });
        let redirect_uris = Vec::from_iter(usable);
        if redirect_uris.is_empty() {
            return Err(bad_request("invalid_redirect_uri", problem));
        }
        let name = plain_name(&metadata.client_name.unwrap_or_default());
        Ok(Self { id, name, is_named: false, redirect_uris })
    }
}

fn is_kind_allowed(id: &str, mcp: &McpEndpoint) -> bool {
    if !Client::needs_fetching(id) {
        return mcp.registration && id.starts_with(DYNAMIC);
    }
    Url::parse(id).is_ok_and(|url| {
        url.domain().is_some_and(|host| mcp.metadata_hosts.iter().any(|it| it == "*" || it == host))
    })
}

fn is_listed(uri: &RedirectUri, mcp: &McpEndpoint) -> bool {
    mcp.redirect_uris.as_ref().is_none_or(|listed| listed.iter().any(|it| it.allows(uri)))
}

/// One short line, with nothing that reorders or hides the text around it.
fn plain_name(claimed: &str) -> String {
    let is_invisible = |c: &char| {
        c.is_control()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
    };
    let name = String::from_iter(claimed.chars().filter(|c| !is_invisible(c)).take(MAX_NAME_CHARS));
    if name.trim().is_empty() { "Unnamed agent".into() } else { name.trim().into() }
}

fn unknown() -> Refusal {
    bad_request("invalid_client", "This gateway does not know this agent, or does not allow it.")
}
