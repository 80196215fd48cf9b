//! The names that an agent may never set: whatever says who is calling, from where, or what the
//! request means.

use std::collections::HashSet;

use super::document::{Document, entries};
use crate::base::identity_headers::names_a_person;

/// Headers that begin with one of these.
const HEADER_FAMILIES: &[&str] = &[
    "cf-access-",
    "content-",
    "proxy-",
    "sec-",
    "x-auth-",
    "x-authent",
    "x-authuser",
    "x-authz",
    "x-forwarded",
    "x-http-method",
    "x-loggia-",
    "x-method-override",
    "x-original-",
    "x-rewrite-url",
];
const HEADERS: &[&str] = &[
    "accept",
    "accept-encoding",
    "cf-connecting-ip",
    "connection",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "origin",
    "proxy",
    "referer",
    "sudo",
    "te",
    "traceparent",
    "tracestate",
    "trailer",
    "transfer-encoding",
    "true-client-ip",
    "upgrade",
    "via",
    "x-client-ip",
    "x-real-ip",
];
/// Headers that have one of these anywhere, once hyphens are removed.
const HEADER_WORDS: &[&str] =
    &["apikey", "authorization", "cookie", "impersonate", "password", "secret", "token"];
const PAGING_WORDS: &[&str] = &["continuation", "next", "page"];
/// Credentials in a query, without hyphens. In a form they can be the operation's subject.
const QUERY_CREDENTIALS: &[&str] =
    &["apikey", "apitoken", "authtoken", "clientsecret", "password", "privatetoken", "token"];
/// Frameworks read these from a query and from a form alike.
const FIELDS: &[&str] = &["-method", "access-token", "x-http-method-override"];

pub struct Reserved {
    headers: HashSet<String>,
    fields: HashSet<String>,
}

impl Reserved {
    /// `own_headers` are those that the gateway sets for this app.
    pub fn new(document: &Document, own_headers: &[String]) -> Self {
        let mut headers: HashSet<_> = own_headers.iter().map(|name| fold(name)).collect();
        let mut fields: HashSet<_> = FIELDS.iter().map(|name| fold(name)).collect();
        let root = &document.root;
        let schemes = [&root["securityDefinitions"], &root["components"]["securitySchemes"]];
        for (_, scheme) in schemes.into_iter().flat_map(entries) {
            let scheme = document.resolve(scheme).unwrap_or(scheme);
            match (scheme["in"].as_str(), scheme["name"].as_str()) {
                (Some("header"), Some(name)) => headers.insert(fold(name)),
                (Some("query"), Some(name)) => fields.insert(fold(name)),
                _ => false,
            };
        }
        Self { headers, fields }
    }

    pub fn has_header(&self, name: &str) -> bool {
        let name = fold(name);
        let joined = name.replace('-', "");
        let has_any = |words: &[&str]| words.iter().any(|word| joined.contains(word));
        self.headers.contains(&name)
            || names_a_person(&name)
            || HEADERS.contains(&name.as_str())
            || HEADER_FAMILIES.iter().any(|family| name.starts_with(family))
            || (has_any(HEADER_WORDS) && !has_any(PAGING_WORDS))
    }

    pub fn has_query(&self, name: &str) -> bool {
        self.has_field(name) || QUERY_CREDENTIALS.contains(&&*field_key(name).replace('-', ""))
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.fields.contains(&field_key(name))
    }
}

/// What a lenient server files a query or form field under: `Sudo[]` is `sudo`.
pub fn field_key(name: &str) -> String {
    fold(name.split(['[', ']']).find(|part| !part.is_empty()).unwrap_or_default().trim())
}

/// To CGI-style servers, `_`, `.` and `-` are one character, and case does not count.
fn fold(name: &str) -> String {
    name.chars()
        .map(|it| if it.is_alphanumeric() { it.to_ascii_lowercase() } else { '-' })
        .collect()
}
