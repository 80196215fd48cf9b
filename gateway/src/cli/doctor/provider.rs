//! Checks the sign-in provider, as far as that goes with nobody signing in.

use std::fmt::Display;

use http::StatusCode;
use serde::Serialize;
use url::Url;

use super::{Finding, Level};
use crate::{
    config::{Claim, Config, OidcSignIn},
    identity::oidc::{CALLBACK, Metadata, Provider, ProviderError, Rejection},
};

const INVITE: &str =
    "set `forced_sign_in = false`, and give each person a link from `loggia passkeys invite`";

#[derive(Serialize)]
pub struct ProviderReport {
    pub issuer: String,
    pub findings: Vec<Finding>,
}

pub async fn examine(config: &Config, settings: &OidcSignIn) -> ProviderReport {
    let mut report = ProviderReport { issuer: settings.issuer.clone(), findings: Vec::new() };
    let provider = Provider::new(settings.clone());
    let callback = config.public_url.url().join(CALLBACK).expect("a path joins an origin");
    match provider.metadata().await {
        Ok(metadata) => {
            report.check_keys(&provider, &metadata).await;
            report.check_client(&provider, &metadata, &callback).await;
            report.check_claims(config, settings, &metadata);
        }
        Err(error) => report.unusable("no_discovery", error, "correct `issuer`, or `ca`"),
    }
    report
}

impl ProviderReport {
    pub fn passed(&self) -> bool {
        self.findings.iter().all(|finding| finding.level == Level::Warning)
    }

    async fn check_keys(&mut self, provider: &Provider, metadata: &Metadata) {
        let fix = "have the provider sign ID tokens with a key pair, such as RS256";
        let algorithms = &metadata.id_token_signing_alg_values_supported;
        let is_unusable = |name: &String| name == "none" || name.starts_with("HS");
        match provider.keys(|_| true).await {
            Ok(keys) if keys.is_empty() => {
                self.add(Level::Fault, "no_keys", "it publishes no usable key", fix);
            }
            Ok(_) if !algorithms.is_empty() && algorithms.iter().all(is_unusable) => {
                let problem = format!("it signs only with {}", algorithms.join(", "));
                self.add(Level::Fault, "no_keys", problem, fix);
            }
            Ok(_) => {}
            Err(error) => self.unusable("no_keys", error, "let this machine reach its `jwks_uri`"),
        }
    }

    async fn check_client(&mut self, provider: &Provider, metadata: &Metadata, callback: &Url) {
        if let Err(error) = provider.probe_token_endpoint(callback).await {
            self.unusable("client_refused", error, "compare the client with its registration");
        }
        match provider.probe_authorization(callback, false).await {
            Ok(None) => self.check_forced_sign_in(provider, metadata, callback).await,
            Ok(Some(Rejection::OwnPage(status))) => self.add(
                // A firewall may forbid whatever is not a browser.
                if status == StatusCode::FORBIDDEN { Level::Warning } else { Level::Fault },
                "request_refused",
                format!("it answers a request to sign in with {status}"),
                format!("check `client_id`, and register the redirect URI {callback}"),
            ),
            Ok(Some(Rejection::Error(error))) => self.add(
                Level::Fault,
                "request_refused",
                format!("it refuses a request to sign in ({error})"),
                format!(
                    "check `parameters`, and let the client use codes and the `scopes` {}",
                    metadata.scopes(&provider.settings).join(", ")
                ),
            ),
            // People's browsers may reach it where this machine does not.
            Err(error) => {
                let problem = format!("its sign-in page was not checked: {}", reason(error));
                self.add(Level::Warning, "request_unchecked", problem, "sign in once, to be sure");
            }
        }
    }

    async fn check_forced_sign_in(
        &mut self,
        provider: &Provider,
        metadata: &Metadata,
        callback: &Url,
    ) {
        let claims = &metadata.claims_supported;
        let (problem, fix) = if !provider.settings.forced_sign_in {
            ("it cannot force a sign-in", "give each person a link from `loggia passkeys invite`")
        } else if let Ok(Some(_)) = provider.probe_authorization(callback, true).await {
            ("it refuses a forced sign-in", INVITE)
        } else if !claims.is_empty() && !claims.iter().any(|claim| claim == "auth_time") {
            ("it lists no `auth_time` claim, and may be unable to prove a forced sign-in", INVITE)
        } else {
            return;
        };
        let problem = format!("{problem}, which people need to add a first passkey by themselves");
        self.add(Level::Warning, "no_forced_signin", problem, fix);
    }

    fn check_claims(&mut self, config: &Config, settings: &OidcSignIn, metadata: &Metadata) {
        let asked = metadata.scopes(settings);
        if settings.reads_groups() && metadata.has_scope("groups") && !asked.contains(&"groups") {
            let problem = "roles come from `groups`, and its scope is not asked for";
            self.add(Level::Warning, "no_groups", problem, "add `groups` to `scopes`");
        }
        let has_groups = metadata.has_scope("groups")
            || metadata.claims_supported.iter().any(|claim| claim == "groups");
        if settings.reads_groups() && !has_groups && !metadata.claims_supported.is_empty() {
            let problem =
                "roles come from `groups`, which it lists neither as a claim nor as a scope";
            let fix = "have it send that claim, or name another in `roles_claim`";
            self.add(Level::Warning, "no_groups", problem, fix);
        }
        let is_at = |url: &Url, path| url.as_str() == format!("{}/{path}", settings.issuer);
        let is_dex =
            is_at(&metadata.authorization_endpoint, "auth") && is_at(&metadata.jwks_uri, "keys");
        if is_dex && !settings.one_refresh_token {
            let problem =
                "it looks like Dex, where signing in from a second browser ends the first";
            self.add(
                Level::Warning,
                "one_refresh_token",
                problem,
                "set `one_refresh_token = true`",
            );
        }
        let is_authentik = metadata.authorization_endpoint.path().contains("/application/o/");
        let mut claims = config.apps.iter().flat_map(|app| app.claim_headers.values());
        if is_authentik && !settings.trust_unverified_email && claims.any(|it| *it == Claim::Email)
        {
            self.add(
                Level::Warning,
                "unverified_email",
                "authentik marks every address unverified by default, and apps then get none",
                "have its email mapping say `email_verified`, or set `trust_unverified_email = true`",
            );
        }
    }

    fn unusable(&mut self, code: &'static str, error: ProviderError, fix: &str) {
        self.add(Level::Fault, code, reason(error), fix);
    }

    fn add(&mut self, level: Level, code: &'static str, problem: impl Display, fix: impl Display) {
        self.findings.push(Finding {
            level,
            code,
            problem: problem.to_string(),
            fix: fix.to_string(),
        });
    }
}

fn reason(error: ProviderError) -> String {
    use ProviderError::{Refused, Unavailable, Untrusted};
    let (Unavailable(why) | Refused(why) | Untrusted(why)) = error;
    why
}
