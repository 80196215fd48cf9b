//! Sign-in with OpenID Connect.
//!
//! `flow` signs a person in, `refresh` keeps asking the provider about them, and `logout` ends
//! their session from either side. The other modules are their steps.

mod attempt;
mod claims;
mod flow;
mod http;
mod links;
pub mod logout;
mod probe;
mod provider;
pub mod refresh;
mod seal;
mod shared_token;
mod verify;

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::http::StatusCode;
use loggia_database::Database;
use loggia_protocol::Refusal;

pub use self::{
    attempt::{LoginAttempt, LoginOptions},
    claims::is_sub,
    flow::Callback,
    links::session_of_browser,
    logout::ProviderLogout,
    probe::Rejection,
    provider::{Metadata, Provider},
};
use super::session::Sessions;
use crate::{base::Current, config::Config};

pub const CALLBACK: &str = "/_loggia/signin/callback";

pub struct Oidc {
    config: Current<Config>,
    database: Database,
    sessions: Arc<Sessions>,
    /// Kept, with what was fetched from it, until its settings change.
    provider: ArcSwapOption<Provider>,
}

impl Oidc {
    pub fn new(config: Current<Config>, database: Database, sessions: Arc<Sessions>) -> Self {
        Self { config, database, sessions, provider: ArcSwapOption::empty() }
    }

    pub fn provider(&self) -> Option<Arc<Provider>> {
        let config = self.config.load();
        let settings = config.signin.oidc.as_ref()?;
        let kept = self.provider.load_full().filter(|kept| kept.settings == *settings);
        Some(kept.unwrap_or_else(|| {
            let provider = Arc::new(Provider::new(settings.clone()));
            self.provider.store(Some(provider.clone()));
            provider
        }))
    }
}

/// Why the provider did not confirm someone. The text never holds a secret, a code or a token.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ProviderError {
    /// It said nothing about the person: it is down, or one side is set up wrongly.
    #[error("The sign-in provider cannot be used: {0}.")]
    Unavailable(String),
    #[error("The sign-in provider refused: {0}.")]
    Refused(String),
    #[error("The sign-in provider's answer cannot be trusted: {0}.")]
    Untrusted(String),
}

impl ProviderError {
    fn untrusted(why: &str) -> Self {
        Self::Untrusted(why.into())
    }
}

impl From<ProviderError> for Refusal {
    fn from(error: ProviderError) -> Self {
        let (status, code) = match error {
            ProviderError::Unavailable(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, "provider_unavailable")
            }
            ProviderError::Refused(_) => (StatusCode::FORBIDDEN, "provider_refused"),
            ProviderError::Untrusted(_) => (StatusCode::BAD_GATEWAY, "provider_untrusted"),
        };
        Self::new(status, code, error.to_string())
    }
}

/// Another party's text, cut to fit a header, a log line or a page.
fn short_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(256).collect()
}
