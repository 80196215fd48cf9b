//! Signing out at the provider, and being signed out by it.

use std::sync::Arc;

use loggia_protocol::Digest;
use url::Url;

use super::{
    Oidc, ProviderError, claims,
    links::{self, Tokens},
    provider::Provider,
    verify::LogoutToken,
};
use crate::{
    base::store::lock::{self, Lock},
    identity::session::store,
};

/// Entra ID shows an error for a longer one. The hint is optional, so it is what goes.
const MAX_URL_BYTES: usize = 2000;
/// The endpoints of Okta, Keycloak, authentik, Ory Hydra and IdentityServer, which want the hint.
const PATHS_NEEDING_HINT: [&str; 5] = [
    "/v1/logout",
    "/protocol/openid-connect/logout",
    "/end-session/",
    "/oauth2/sessions/logout",
    "/connect/endsession",
];

/// What it takes to end the provider's session too, read before the gateway's own is deleted.
pub struct ProviderLogout {
    provider: Arc<Provider>,
    hint: Option<String>,
}

impl ProviderLogout {
    pub fn provider_name(&self) -> &str {
        &self.provider.settings.name
    }

    /// Where to send the browser, as RP-Initiated Logout describes, if the provider has a place.
    pub async fn url(&self, back_to: &Url) -> Result<Option<Url>, ProviderError> {
        let Some(mut url) = self.provider.metadata().await?.end_session_endpoint.clone() else {
            return Ok(None);
        };
        url.query_pairs_mut().extend_pairs([
            ("client_id", self.provider.settings.client_id.as_str()),
            ("post_logout_redirect_uri", back_to.as_str()),
            // Cognito knows only this name for it.
            ("logout_uri", back_to.as_str()),
        ]);
        let mut hinted = url.clone();
        hinted.query_pairs_mut().extend_pairs(self.hint.iter().map(|it| ("id_token_hint", it)));
        let fits = hinted.as_str().len() <= MAX_URL_BYTES
            || PATHS_NEEDING_HINT.iter().any(|path| url.path().ends_with(path));
        Ok(Some(if fits { hinted } else { url }))
    }
}

impl Oidc {
    pub async fn prepare_logout(&self, session: &str) -> sqlx::Result<Option<ProviderLogout>> {
        let Some(provider) = self.provider().filter(|it| it.settings.sign_out) else {
            return Ok(None);
        };
        let link = links::find(self.database.readers(), session).await?;
        Ok(link.filter(|link| link.issuer == provider.settings.issuer).map(|link| {
            let hint = provider.tokens.open::<Tokens>(&link.tokens).and_then(|tokens| tokens.hint);
            ProviderLogout { provider, hint }
        }))
    }

    /// `false` if the token was used before.
    pub async fn end_sessions(
        &self,
        provider: &Provider,
        token: LogoutToken,
    ) -> sqlx::Result<bool> {
        let issuer = &provider.settings.issuer;
        let sub = token.subject.map(|subject| claims::sub(&provider.settings, &subject));
        let (sub, sid) = (sub.as_deref(), token.sid.as_deref());
        let before = links::named(self.database.readers(), issuer, sub, sid).await?;
        let mut people = Vec::from_iter(before.iter().map(|(_, sub)| Lock::Person(sub)));
        people.extend(sub.map(Lock::Person));
        let mut transaction = lock::begin_all(&self.database, people).await?;
        if !links::spend(&mut transaction, Digest::of(&(issuer, &token.id))).await? {
            return Ok(false);
        }
        let named = links::named(&mut *transaction, issuer, sub, sid).await?;
        for (id, sub) in &named {
            store::sign_out(&mut transaction, id, sub, "provider_logout").await?;
        }
        transaction.commit().await?;
        for (id, _) in &named {
            self.sessions.invalidate(id);
        }
        Ok(true)
    }
}
