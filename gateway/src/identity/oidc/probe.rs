//! For the doctor: the parts of a sign-in that can be tried with no person.

use http::{StatusCode, header::LOCATION};
use loggia_protocol::random_id;
use url::Url;

use super::{LoginAttempt, LoginOptions, Provider, ProviderError, short_line};

/// How the provider turned a request to sign in away, before it asked who was there.
pub enum Rejection {
    /// It would not send the browser back, as for an unknown client or redirect URI.
    OwnPage(StatusCode),
    /// It sent the browser back with this error.
    Error(String),
}

impl Provider {
    pub async fn probe_authorization(
        &self,
        callback: &Url,
        forced: bool,
    ) -> Result<Option<Rejection>, ProviderError> {
        let options = LoginOptions { next: "/".into(), forced, is_retry: false };
        let attempt = LoginAttempt::new(&random_id(), options);
        let answer = self.http.visit(attempt.url(self, &*self.metadata().await?, callback)).await?;
        if matches!(answer.status(), StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN) {
            return Ok(Some(Rejection::OwnPage(answer.status())));
        }
        let sent_to = answer.headers().get(LOCATION).and_then(|it| it.to_str().ok()?.parse().ok());
        let back: Option<Url> = sent_to.filter(|it: &Url| it.path() == callback.path());
        let pairs = back.iter().flat_map(Url::query_pairs);
        let error: Vec<_> =
            pairs.filter(|(name, _)| name.starts_with("error")).map(|(_, text)| text).collect();
        Ok((!error.is_empty()).then(|| Rejection::Error(short_line(&error.join(": ")))))
    }

    /// Redeems a code that was never issued. A provider that refuses only the code knows the client.
    pub async fn probe_token_endpoint(&self, callback: &Url) -> Result<(), ProviderError> {
        match self.redeem(&random_id(), random_id() + &random_id(), callback.clone()).await {
            Ok(_) | Err(ProviderError::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
