//! Signing in: the authorization code flow, with PKCE.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Query, RawQuery, State},
    response::Response,
};
use http::{HeaderMap, StatusCode, Uri};
use loggia_protocol::{Refusal, random_id};
use maud::html;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{
    CALLBACK, Fault, START,
    attempt::{Attempt, Wish},
    claims::{self, Identity},
    links::{self, Tokens},
    provider::Provider,
    short_line, verify,
};
use crate::{
    Gateway,
    reply::{self, Refused},
    route::Fetch,
    session::{SignedIn, cookie, signin},
};

/// It travels in the provider's URLs, which have limits of their own.
const MAX_NEXT_BYTES: usize = 1024;
/// Short of an endpoint's deadline, so that a slow provider is not taken for a silent store.
const REDEEM_WITHIN: Duration = Duration::from_secs(15);
const COOKIE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
struct Callback {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

pub async fn start(
    State(gateway): State<Arc<Gateway>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Refused> {
    let provider = super::provider(&gateway).ok_or_else(reply::not_found)?;
    let query = form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes());
    let value = |name| query.into_iter().find(|(key, _)| key == name).unwrap_or_default().1;
    let next = signin::local_target(&gateway.estate().config.public_url, &value("next"));
    let next = if next.len() > MAX_NEXT_BYTES { "/".into() } else { next };
    let wish = Wish { next, forced: value("fresh") == "1", is_retry: false };
    let sent = set_out(&gateway, &provider, &headers, wish.clone()).await;
    sent.or_else(|refusal| explain(&gateway, refusal, &headers, Some(&wish)))
}

pub async fn callback(
    State(gateway): State<Arc<Gateway>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refused> {
    let provider = super::provider(&gateway).ok_or_else(reply::not_found)?;
    let Some((attempt, answer)) =
        Query::<Callback>::try_from_uri(&uri).ok().and_then(|Query(answer)| {
            Some((provider.attempts.open::<Attempt>(&answer.state)?, answer))
        })
    else {
        let refusal = reply::bad_request("bad_state", "This gateway did not begin this sign-in.");
        return explain(&gateway, refusal, &headers, None);
    };
    let done = if attempt.can_be_finished_by(cookie::get(&headers, cookie::SIGNIN)) {
        finish(&gateway, &provider, &headers, &attempt, answer).await
    } else if attempt.wish.is_retry {
        let message = "This sign-in has expired, or began in another browser. Check that this \
                       site may set cookies.";
        Err(reply::bad_request("bad_state", message))
    } else {
        // The form was left open, or two first tabs each set the cookie. The code is dropped, and
        // the provider, which now knows the person, sends another.
        set_out(&gateway, &provider, &headers, Wish { is_retry: true, ..attempt.wish.clone() })
            .await
    };
    done.or_else(|refusal| explain(&gateway, refusal, &headers, Some(&attempt.wish)))
}

/// Which claims arrived for the signed-in person, or `null` for a persona.
pub async fn claims(
    State(gateway): State<Arc<Gateway>>,
    SignedIn(session): SignedIn,
) -> Result<Response, Refused> {
    let link = links::find(gateway.database.readers(), &session.id).await?;
    let report: Option<Value> = link.and_then(|link| serde_json::from_str(&link.report).ok());
    Ok(reply::json(StatusCode::OK, &report))
}

async fn set_out(
    gateway: &Gateway,
    provider: &Provider,
    headers: &HeaderMap,
    wish: Wish,
) -> Result<Response, Refusal> {
    let metadata = provider.metadata().await?;
    let value = cookie::get(headers, cookie::SIGNIN).filter(|it| cookie::looks_issued(it));
    let value = value.map_or_else(random_id, Into::into);
    let url = Attempt::new(&value, wish).url(provider, &metadata, &callback_url(gateway));
    Ok(reply::redirect(url.as_str(), [cookie::set(cookie::SIGNIN, &value, COOKIE_LIFETIME)]))
}

async fn finish(
    gateway: &Gateway,
    provider: &Provider,
    headers: &HeaderMap,
    attempt: &Attempt,
    answer: Callback,
) -> Result<Response, Refusal> {
    let code = answer.code(provider).await?;
    let vouched = timeout(REDEEM_WITHIN, redeem(provider, attempt, &code, callback_url(gateway)));
    let vouched = vouched.await.unwrap_or(Err(Fault::Unavailable("it is too slow".into())));
    let (identity, tokens, sid) = vouched.inspect_err(|fault| tracing::warn!("{fault}"))?;
    identity.log_missing_roles();
    if tokens.refresh.is_none() {
        tracing::warn!(
            "the provider issued no refresh token, so this session ends after `refresh` and \
             `grace`. Let the client use refresh tokens, and check `scopes`"
        );
    }
    let keep = async {
        let Wish { next, forced, .. } = &attempt.wish;
        let mut arrival =
            signin::Arrival::begin(gateway, headers, &identity.person, *forced).await?;
        let (transaction, session) = (&mut arrival.transaction, &arrival.session);
        links::create(transaction, provider, session, sid.as_deref(), &tokens, headers).await?;
        links::vouch(transaction, &provider.settings, session, &identity.report).await?;
        arrival.complete(gateway, next).await
    };
    keep.await.map_err(crate::store::unavailable)
}

async fn redeem(
    provider: &Provider,
    attempt: &Attempt,
    code: &str,
    callback: Url,
) -> Result<(Identity, Tokens, Option<String>), Fault> {
    let issued = provider.redeem(code, attempt.proof(), callback).await?;
    let token = issued.extra_fields().id_token.as_ref();
    let token = provider.id_token(token.ok_or(Fault::untrusted("it has no ID token"))?).await?;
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
    async fn code(self, provider: &Provider) -> Result<String, Fault> {
        // RFC 9207. An error is not taken for the provider's before this either.
        let metadata = provider.metadata().await?;
        let must_name_itself = metadata.authorization_response_iss_parameter_supported;
        if self.iss.map_or(must_name_itself, |named| named != metadata.issuer) {
            return Err(Fault::untrusted("its `iss` is missing, or another provider"));
        }
        if let Some(error) = self.error {
            let detail = self.error_description.map(|it| format!(" ({it})")).unwrap_or_default();
            return Err(Fault::Refused(short_line(&(error + &detail))));
        }
        self.code.ok_or(Fault::untrusted("it has no code"))
    }
}

fn callback_url(gateway: &Gateway) -> Url {
    gateway.estate().config.public_url.url().join(CALLBACK).expect("a path joins an origin")
}

/// Reloading the callback cannot work, so a person is given a way to begin again.
fn explain(
    gateway: &Gateway,
    refusal: Refusal,
    headers: &HeaderMap,
    wish: Option<&Wish>,
) -> Result<Response, Refused> {
    signin::note_failure(gateway, &refusal);
    if !Fetch::of(headers).is_navigation() {
        return Err(refusal.into());
    }
    let mut again = form_urlencoded::Serializer::for_suffix(format!("{START}?"), START.len() + 1);
    again.extend_pairs(wish.map(|wish| ("next", &wish.next)));
    again.extend_pairs(wish.filter(|wish| wish.forced).map(|_| ("fresh", "1")));
    let body = html! {
        (reply::explanation(&refusal))
        p { code { (refusal.code) } }
        .actions {
            a.button.primary href=(again.finish()) { "Try again" }
            a.button href="/" { "Back to Loggia" }
        }
    };
    Ok(reply::page(refusal.status, "Sign-in did not finish", body))
}
