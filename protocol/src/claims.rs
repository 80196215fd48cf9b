//! The two things that the gateway signs for an app: who is asking, and what they approved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// The payload of the ES256 JWT in `X-Loggia-Assertion`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claims {
    /// The gateway's public origin, without a trailing slash.
    pub iss: String,
    /// The id of the app that may accept this assertion.
    pub aud: String,
    /// The person: stable across sessions, and never an email address.
    pub sub: String,
    /// The session. This is not its cookie.
    pub sid: String,
    pub name: String,
    /// Empty when the sign-in gave none.
    pub email: String,
    /// What the person signs in as. Empty when the provider gave none.
    #[serde(default)]
    pub username: String,
    /// The person's roles among those that the app's config lists.
    pub roles: Vec<String>,
    pub iat: i64,
    pub exp: i64,
    pub scope: Scope,
}

impl Claims {
    /// The JWT's `typ` header.
    pub const TYPE: &str = "JWT";
    pub const LIFETIME_SECONDS: i64 = 300;

    pub fn has_role(&self, role: &str) -> bool {
        self.roles.iter().any(|held| held == role)
    }
}

/// What a request is for. A browser can cause only `browse` requests, so an app's protocol
/// endpoints refuse that scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// A proxied request.
    Browse,
    /// A tool list, a review or a call that passed the gateway's checks.
    Tools,
    /// The gateway acting for nobody: the change stream, the outbox and the inbox.
    Relay,
}

/// The payload of the ES256 JWT in `X-Loggia-Grant`: a person approved exactly this call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub iss: String,
    pub aud: String,
    pub sub: String,
    pub exp: i64,
    /// The approval's id. An app acts once for each id.
    pub id: String,
    /// The tool's name in the app, without the prefix.
    pub tool: String,
    /// Of the request's body.
    pub arguments_digest: Digest,
    /// The app's own [`Review::state_digest`](crate::Review::state_digest), if it gave one.
    pub state_digest: Option<String>,
    /// Of everything that the approval binds. The audit log has the same value.
    pub request_digest: Digest,
    /// How `sub` approved. If only approvers had to, how the last of them did.
    pub method: Method,
    /// Unix seconds.
    pub approved_at: i64,
    /// The other people who approved, if a rule asked for any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Approver>,
}

/// A second person, who is never the one who asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    pub sub: String,
    pub name: String,
    pub email: String,
    /// The names of the rules that they answered for.
    pub rules: Vec<String>,
    pub method: Method,
    /// Unix seconds.
    pub approved_at: i64,
}

impl Grant {
    /// The JWT's `typ` header, which keeps a grant from passing as an assertion.
    pub const TYPE: &str = "loggia-grant+jwt";
}

/// How a person showed their approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Passkey,
    Click,
}
