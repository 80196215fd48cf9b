//! The headers in which other proxies name a person. An app may trust one that its `claim_headers`
//! leave out.

use super::headers::{is_like, starts_like};

const FAMILIES: &[&str] = &[
    "auth-user",
    "cf-access-authenticated-",
    "oidc-claim-",
    "remote-",
    "ssl-client-",
    "tailscale-user-",
    "x-amzn-oidc-",
    "x-auth-email",
    "x-auth-group",
    "x-auth-name",
    "x-auth-role",
    "x-auth-subject",
    "x-auth-user",
    "x-authenticated-",
    "x-authentik-",
    "x-email",
    "x-goog-authenticated-",
    "x-ms-client-principal",
    "x-pomerium-",
    "x-remote-",
    "x-ssl-client-",
    "x-user-email",
    "x-user-group",
    "x-user-name",
    "x-user-role",
    "x-userinfo",
    "x-username",
    "x-vouch-",
    "x-webauth-",
];

/// `X-User` is no family, since `X-User-Token` and the like are apps' own credentials.
pub fn names_a_person(name: &str) -> bool {
    is_like(name, "x-user") || FAMILIES.iter().any(|family| starts_like(name, family))
}
