//! From the provider's claims to a person with roles.

use std::collections::BTreeSet;

use loggia_protocol::Digest;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{ProviderError, short_line, verify::text};
use crate::{config::OidcSignIn, identity::session::Person};

/// A report lists at most this many claims, and this many values.
const MAX_LISTED: usize = 50;

pub type Claims = Map<String, Value>;

pub struct Identity {
    pub person: Person,
    pub report: ClaimsReport,
}

/// What arrived, for a person who is missing a role.
#[derive(Serialize)]
pub struct ClaimsReport {
    claims: Vec<String>,
    roles_claims: Vec<String>,
    values: Vec<String>,
    value_count: usize,
    /// Entra sent a pointer in place of a long list of groups.
    overage: bool,
    /// An address came, and was dropped.
    unverified_email: bool,
}

/// The `sub` that apps see. No persona's id has a colon.
pub fn sub(settings: &OidcSignIn, subject: &str) -> String {
    format!("oidc:{:.32}", Digest::of(&(&settings.issuer, subject)).to_string())
}

/// Whether text has the shape of a [`sub`].
pub fn is_sub(text: &str) -> bool {
    let digest = text.strip_prefix("oidc:").unwrap_or_default();
    digest.len() == 32 && digest.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// `sources` are the ID token's claims and UserInfo, whichever came. The later one names the
/// person, and either can grant a role.
pub fn identify(
    settings: &OidcSignIn,
    subject: &str,
    sources: &[Claims],
) -> Result<Identity, ProviderError> {
    if sources.iter().any(|claims| text(claims, "sub").as_deref() != Some(subject)) {
        return Err(ProviderError::untrusted("its `sub` is another person's"));
    }
    let all = |name: &'static str| sources.iter().filter_map(move |claims| claims.get(name));
    let line = |name| {
        let lines = all(name).filter_map(Value::as_str).map(short_line);
        lines.rev().find(|line| !line.trim().is_empty())
    };
    // Some providers send the flag as text.
    let is_unverified = all("email_verified").any(|flag| flag == false || flag == "false");
    let unverified_email =
        is_unverified && !settings.trust_unverified_email && line("email").is_some();
    let email = line("email").filter(|_| !unverified_email);
    let username = line("preferred_username");
    let name = line("name").or(username.clone()).or(email.clone());

    let paths = &settings.roles_claims;
    // Anyone can claim an address that nobody has verified.
    let trusted = || paths.iter().filter(|path| !unverified_email || *path != "email");
    let found = sources.iter().flat_map(|it| trusted().filter_map(|path| find(it, path)));
    let values: BTreeSet<_> = found.flat_map(values).collect();
    let granted = settings.roles.iter().filter(|(_, by)| by.iter().any(|it| values.contains(it)));
    let person = Person {
        sub: sub(settings, subject),
        name: name.unwrap_or_else(|| short_line(subject)),
        email: email.unwrap_or_default(),
        roles: granted.map(|(role, _)| role.clone()).collect(),
        subject: subject.into(),
        username: username.unwrap_or_default(),
    };

    let overage = paths.iter().any(|path| {
        all("_claim_names").any(|pointers| pointers.get(path).is_some())
            || path == "groups" && all("hasgroups").next().is_some()
    });
    let names: BTreeSet<_> = sources.iter().flat_map(Map::keys).collect();
    let report = ClaimsReport {
        claims: names.into_iter().take(MAX_LISTED).map(|name| short_line(name)).collect(),
        roles_claims: paths.clone(),
        values: values.iter().take(MAX_LISTED).map(|value| short_line(value)).collect(),
        value_count: values.len(),
        overage,
        unverified_email,
    };
    Ok(Identity { person, report })
}

impl Identity {
    /// Tells the operator, once for each sign-in, what the page tells the person.
    pub fn log_what_is_missing(&self) {
        let (sub, ClaimsReport { claims, roles_claims, value_count, .. }) =
            (&self.person.sub, &self.report);
        if self.report.overage {
            tracing::warn!(
                sub,
                "group overage: the provider sent a pointer in place of this person's groups. In \
                 Entra, use app roles, or send only the groups assigned to the application"
            );
        } else if self.person.roles.is_empty() {
            tracing::warn!(sub, ?claims, ?roles_claims, value_count, "no claim grants a role");
        }
        if self.report.unverified_email {
            tracing::warn!(
                sub,
                "this person's email address is not passed on, since its `email_verified` is \
                 false. If people cannot change their own, set `trust_unverified_email = true`"
            );
        }
    }
}

/// A dot is part of a name where a claim has that name, and otherwise leads into an object.
fn find<'a>(claims: &'a Claims, path: &str) -> Option<&'a Value> {
    claims.get(path).or_else(|| {
        let inside = |(dot, _)| find(claims.get(&path[..dot])?.as_object()?, &path[dot + 1..]);
        path.rmatch_indices('.').find_map(inside)
    })
}

fn values(claim: &Value) -> Vec<String> {
    match claim {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Bool(_) | Value::Number(_) => vec![claim.to_string()],
        Value::Array(items) => items.iter().filter(|it| !it.is_object()).flat_map(values).collect(),
        Value::Object(members) => members.keys().cloned().collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_found_whatever_its_name_or_shape() {
        let claims = json!({
            "groups": ["a", "b c", 7, null, {"name": "no"}],
            "team": "one, two",
            "realm_access": {"roles": ["nested"]},
            "https://example.com/roles": ["url"],
            "https://example.com/app.data": {"roles": {"keyed": {}}},
            "resource_access": {"work.example.com": {"roles": ["dotted"]}},
        });
        for (path, expected) in [
            ("groups", &["a", "b c", "7"][..]),
            ("team", &["one, two"]),
            ("realm_access.roles", &["nested"]),
            ("https://example.com/roles", &["url"]),
            ("https://example.com/app.data.roles", &["keyed"]),
            ("resource_access.work.example.com.roles", &["dotted"]),
            ("realm_access.groups", &[]),
            ("team.", &[]),
        ] {
            let found = find(claims.as_object().unwrap(), path).map(values);
            assert_eq!(found.unwrap_or_default(), expected, "{path}");
        }
    }
}
