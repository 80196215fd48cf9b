//! Signing in: the authorization code flow, with PKCE.

use std::time::Duration;

use http::HeaderMap;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{
    CALLBACK, Oidc, ProviderError,
    attempt::{LoginAttempt, LoginOptions},
    claims::{self, Identity},
    links::{self, Tokens},
    provider::Provider,
    shared_token, short_line, verify,
};
use crate::identity::session::signin::PendingSignIn;

/// Short of an endpoint's deadline, so that a slow provider is not taken for a silent store.
const REDEEM_TIMEOUT: Duration = Duration::from_secs(15);
#[derive(Deserialize)]
pub struct Callback {
    pub state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Oidc {
    /// Where a browser goes to sign in. `browser` is the value of the cookie that tells it apart.
    pub async fn authorization_url(
        &self,
        provider: &Provider,
        browser: &str,
        options: LoginOptions,
    ) -> Result<Url, ProviderError> {
        let metadata = provider.metadata().await?;
        Ok(LoginAttempt::new(browser, options).url(provider, &metadata, &self.callback_url()))
    }

    /// Which claims arrived for a session's person. A persona has none.
    pub async fn claims_report(&self, session: &str) -> sqlx::Result<Option<Value>> {
        let link = links::find(self.database.readers(), session).await?;
        Ok(link.and_then(|link| serde_json::from_str(&link.report).ok()))
    }

    pub async fn finish_sign_in(
        &self,
        provider: &Provider,
        headers: &HeaderMap,
        attempt: &LoginAttempt,
        answer: Callback,
    ) -> Result<PendingSignIn, Refusal> {
        let code = answer.code(provider).await?;
        let redeemed =
            timeout(REDEEM_TIMEOUT, redeem(provider, attempt, &code, self.callback_url()));
        let redeemed =
            redeemed.await.unwrap_or(Err(ProviderError::Unavailable("it is too slow".into())));
        let (identity, tokens, sid) = redeemed.inspect_err(|error| tracing::warn!("{error}"))?;
        identity.log_what_is_missing();
        if tokens.refresh.is_none() {
            let advice = provider.metadata().await?.how_to_get_refresh_tokens(&provider.settings);
            tracing::warn!(
                "the provider issued no refresh token, so this session ends after `refresh` and \
                 `grace`; {advice}"
            );
        }
        let keep = async {
            let (limits, forced) = (self.config.load().session, attempt.options.forced);
            let mut pending = PendingSignIn::begin(
                &self.database,
                limits,
                headers,
                &identity.person,
                forced,
                true,
            )
            .await?;
            let (transaction, session) = (&mut pending.transaction, &pending.session);
            links::create(transaction, provider, session, sid.as_deref(), &tokens, headers).await?;
            let (settings, report) = (&provider.settings, &identity.report);
            links::mark_confirmed(&mut **transaction, settings, session, None, report).await?;
            if settings.one_refresh_token && tokens.refresh.is_some() {
                shared_token::share_with_sessions(
                    transaction,
                    &pending.sub,
                    &provider.tokens.seal(&tokens),
                )
                .await?;
            }
            Ok(pending)
        };
        keep.await.map_err(crate::base::store::unavailable)
    }

    fn callback_url(&self) -> Url {
        self.config.load().public_url.url().join(CALLBACK).expect("a path joins an origin")
    }
}

async fn redeem(
    provider: &Provider,
    attempt: &LoginAttempt,
    code: &str,
    callback: Url,
) -> Result<(Identity, Tokens, Option<String>), ProviderError> {
    let issued = provider.redeem(code, attempt.pkce_verifier(), callback).await?;
    let token = issued.extra_fields().id_token.as_ref();
    let token =
        provider.id_token(token.ok_or(ProviderError::untrusted("it has no ID token"))?).await?;
    attempt.check(&token.claims)?;
    let sid = verify::text(&token.claims, "sid");
    let user_info = provider.user_info(&issued).await?;
    let sources: Vec<_> = [token.claims].into_iter().chain(user_info).collect();
    let identity = claims::identify(&provider.settings, &token.subject, &sources)?;
    let tokens =
        Tokens { nonce: attempt.nonce(), audiences: token.audiences, refresh: None, hint: None };
    Ok((identity, tokens.updated(&issued), sid))
}

impl Callback {
    async fn code(self, provider: &Provider) -> Result<String, ProviderError> {
        // RFC 9207. An error is not taken for the provider's before this either.
        let metadata = provider.metadata().await?;
        let must_name_itself = metadata.authorization_response_iss_parameter_supported;
        if self.iss.map_or(must_name_itself, |named| named != metadata.issuer) {
            return Err(ProviderError::untrusted("its `iss` is missing, or another provider"));
        }
        if let Some(error) = self.error {
            let detail = self.error_description.map(|it| format!(" ({it})")).unwrap_or_default();
            return Err(ProviderError::Refused(short_line(&(error + &detail))));
        }
        self.code.ok_or(ProviderError::untrusted("it has no code"))
    }
}
