//! One sign-in attempt. It is encrypted into the `state`, so the gateway stores
//! nothing for a stranger, any gateway can finish it, and any number of tabs share one cookie.

use loggia_protocol::{Digest, random_id};
use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    ProviderError,
    claims::Claims,
    provider::{Metadata, Provider},
    verify::{CLOCK_SKEW_SECONDS, now, time},
};

const LIFETIME_SECONDS: i64 = 900;
/// Entra ID dates its tokens this far back.
const BACKDATED_SECONDS: i64 = 300;

#[derive(Serialize, Deserialize)]
pub struct LoginAttempt {
    id: String,
    /// The digest of the sign-in cookie of the browser that began it.
    browser: Digest,
    began: i64,
    pub options: LoginOptions,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LoginOptions {
    /// A path on the page's host.
    pub next: String,
    /// The person must prove who they are, even if the provider remembers them.
    pub forced: bool,
    pub is_retry: bool,
}

impl LoginAttempt {
    pub fn new(cookie: &str, options: LoginOptions) -> Self {
        Self { id: random_id(), browser: Digest::of_bytes(cookie), began: now(), options }
    }

    pub fn can_be_finished_by(&self, cookie: Option<&str>) -> bool {
        cookie.map(Digest::of_bytes) == Some(self.browser) && now() - self.began <= LIFETIME_SECONDS
    }

    pub fn nonce(&self) -> String {
        Digest::of(&("nonce", &self.id)).to_string()
    }

    pub fn pkce_verifier(&self) -> String {
        Digest::of(&("pkce_verifier", &self.id)).to_string()
    }

    pub fn url(&self, provider: &Provider, metadata: &Metadata, callback: &Url) -> Url {
        let settings = &provider.settings;
        let pkce_verifier = PkceCodeVerifier::new(self.pkce_verifier());
        let mut url = metadata.authorization_endpoint.clone();
        let mut query = url.query_pairs_mut();
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", &settings.client_id),
            ("redirect_uri", callback.as_str()),
            ("scope", &metadata.scopes(settings).join(" ")),
            ("state", &provider.attempts.seal(self)),
            ("nonce", &self.nonce()),
            (
                "code_challenge",
                PkceCodeChallenge::from_code_verifier_sha256(&pkce_verifier).as_str(),
            ),
            ("code_challenge_method", "S256"),
        ]);
        let (prompt, others): (Vec<_>, Vec<_>) =
            settings.parameters.iter().partition(|(name, _)| name == "prompt");
        // Google's way to ask for a refresh token. Other providers ignore what they do not know.
        if !metadata.has_scope("offline_access") && !others.iter().any(|it| it.0 == "access_type") {
            query.append_pair("access_type", "offline");
        }
        query.extend_pairs(others);
        let mut prompts: Vec<_> = prompt.iter().flat_map(|(_, words)| words.split(' ')).collect();
        if self.options.forced {
            query.append_pair("max_age", "0");
            // Some providers take a zero for no limit.
            prompts.retain(|word| *word == "consent");
            prompts.push("login");
        }
        if !prompts.is_empty() {
            query.append_pair("prompt", &prompts.join(" "));
        }
        drop(query);
        url
    }

    /// Whether this ID token answers this attempt.
    pub fn check(&self, claims: &Claims) -> Result<(), ProviderError> {
        if claims.get("nonce").is_none_or(|nonce| *nonce != self.nonce()) {
            return Err(ProviderError::untrusted("the token's `nonce` is not this sign-in's"));
        }
        if !self.options.forced {
            return Ok(());
        }
        let proved = time(claims, "auth_time").ok_or_else(|| {
            ProviderError::untrusted("the token has no `auth_time`, which a first passkey needs")
        })?;
        // The gateway's clock needs an allowance. The provider's own, in `iat`, needs none.
        let age = time(claims, "iat").unwrap_or_default() - proved;
        let since_start =
            self.began - BACKDATED_SECONDS - CLOCK_SKEW_SECONDS..=now() + CLOCK_SKEW_SECONDS;
        if since_start.contains(&proved) && age <= now() - self.began + 1 {
            return Ok(());
        }
        Err(ProviderError::untrusted(
            "by the token's `auth_time`, nobody was asked to sign in again",
        ))
    }
}
