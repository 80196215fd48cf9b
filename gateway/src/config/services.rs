//! `[signin.services.ID]`: scripts and headless agents, which send a token and have no browser.

use loggia_protocol::Digest;

use super::{Value, signin::check_id};

const MIN_TOKEN_CHARS: usize = 32;
const SUB_PREFIX: &str = "service:";

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub id: String,
    /// The token itself is not kept.
    pub token: Digest,
    pub roles: Vec<String>,
    pub access: ServiceAccess,
}

impl Service {
    /// It is also the id of the service's one session.
    pub fn sub(&self) -> String {
        format!("{SUB_PREFIX}{}", self.id)
    }
}

/// Whether a session's id, or a `sub`, is a service's.
pub fn is_service_id(id: &str) -> bool {
    id.starts_with(SUB_PREFIX)
}

/// What a service's token opens. Never both, or an agent could go around the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceAccess {
    /// The MCP endpoint.
    Tools,
    /// The apps' own paths, through the proxy.
    Apps,
}

pub fn read(value: &Value) -> Option<Vec<Service>> {
    let mut seen = Vec::new();
    let services = value.map(|id, value| {
        let table = value.table()?;
        let token = table.required("token", r#"{ env = "CI_TOKEN" }"#, |it| token(it, &mut seen));
        let roles = table.required("roles", r#"["deployer"]"#, |value| value.some(Value::role));
        let access = table.required("access", r#""tools""#, |value| {
            value.choice(&[("tools", ServiceAccess::Tools), ("apps", ServiceAccess::Apps)])
        });
        let id = check_id(id, "service", &table);
        Some(Service { id: id?, token: token?, roles: roles?, access: access? })
    });
    services.map(Iterator::collect)
}

fn token(value: &Value, seen: &mut Vec<Digest>) -> Option<Digest> {
    let token = value.secret()?;
    let (digest, fix) = (Digest::of_bytes(&token), "make one with `openssl rand -hex 32`");
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return value.refuse("a token is printable ASCII, with no space", fix);
    }
    if token.len() < MIN_TOKEN_CHARS {
        return value.refuse(format!("a token has at least {MIN_TOKEN_CHARS} characters"), fix);
    }
    if seen.contains(&digest) {
        return value.refuse("another service has the same token", fix);
    }
    seen.push(digest);
    Some(digest)
}
