//! The browser's trips to the sign-in provider and back, and the provider's own logout requests.

use std::{sync::Arc, time::Duration};

use axum::{
    Form, Router,
    extract::{Query, RawQuery, State, rejection::FormRejection},
    response::Response,
    routing::{get, post},
};
use http::{HeaderMap, StatusCode, Uri, header};
use loggia_protocol::{Refusal, random_id};
use maud::html;
use serde::Deserialize;
use serde_json::json;

use super::{Reply, Shared, SignedIn, signin};
use crate::{
    base::{fetch_dest::FetchDest, refusal, store::unavailable},
    identity::{
        oidc::{
            CALLBACK, Callback, LoginAttempt, LoginOptions, Provider, ProviderError, ProviderLogout,
        },
        session::cookie,
    },
    server::{Gateway, reply},
};

const START: &str = "/_loggia/signin/oidc";
/// It travels in the provider's URLs, which have limits of their own.
const MAX_NEXT_BYTES: usize = 1024;
const RESUME: &str = "/_loggia/signin/resume";
const NEXT_LIFETIME: Duration = Duration::from_secs(1800);
const COOKIE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

const INVALID: &str = "invalid_request";
const UNAVAILABLE: &str = "temporarily_unavailable";

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route(START, get(start))
        .route(RESUME, get(resume))
        .route(CALLBACK, get(callback))
        .route("/_loggia/signin/claims", get(claims))
        .route("/_loggia/signout/backchannel", post(back_channel))
}

/// Sends a browser to sign in, and then on to `next`.
pub fn sign_in_then(next: &str) -> Response {
    let next = String::from_iter(form_urlencoded::byte_serialize(next.as_bytes()));
    reply::redirect(&format!("{START}?next={next}"), [])
}

async fn start(State(gateway): Shared, RawQuery(query): RawQuery, headers: HeaderMap) -> Reply {
    let provider = gateway.oidc.provider().ok_or_else(refusal::not_found)?;
    let query = form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes());
    let value = |name| query.into_iter().find(|(key, _)| key == name).unwrap_or_default().1;
    let next = signin::local_target(&gateway.snapshot().config.public_url, &value("next"));
    // A long address, such as an agent's request for consent, waits in a cookie instead.
    let is_long = next.len() > MAX_NEXT_BYTES;
    let kept = is_long
        .then(|| cookie::set_if_fits(cookie::NEXT, &next.replace(';', "%3B"), NEXT_LIFETIME));
    let next = if is_long { RESUME.into() } else { next };
    let options = LoginOptions { next, forced: value("fresh") == "1", is_retry: false };
    let sent = redirect_to_provider(&gateway, &provider, &headers, options.clone()).await;
    let mut response =
        sent.or_else(|refusal| explain(&gateway, refusal, &headers, Some(&options)))?;
    if let Some(cookie) = kept {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}

async fn resume(State(gateway): Shared, headers: HeaderMap) -> Response {
    let next = cookie::get(&headers, cookie::NEXT).unwrap_or_default();
    let next = signin::local_target(&gateway.snapshot().config.public_url, next);
    reply::redirect(&next, [cookie::set(cookie::NEXT, "", Duration::ZERO)])
}

async fn callback(State(gateway): Shared, uri: Uri, headers: HeaderMap) -> Reply {
    let provider = gateway.oidc.provider().ok_or_else(refusal::not_found)?;
    let answer = Query::<Callback>::try_from_uri(&uri).ok().map(|Query(answer)| answer);
    let attempt = answer.as_ref().and_then(|it| provider.attempts.open::<LoginAttempt>(&it.state));
    let Some((attempt, answer)) = attempt.zip(answer) else {
        let refusal = refusal::bad_request("bad_state", "This gateway did not begin this sign-in.");
        return explain(&gateway, refusal, &headers, None);
    };
    let done = if attempt.can_be_finished_by(cookie::get(&headers, cookie::SIGNIN)) {
        match gateway.oidc.finish_sign_in(&provider, &headers, &attempt, answer).await {
            Ok(pending) => signin::complete(&gateway, pending, &headers, &attempt.options.next)
                .await
                .map_err(unavailable),
            Err(refusal) => Err(refusal),
        }
    } else if attempt.options.is_retry {
        let message = "This sign-in has expired, or began in another browser. Check that this \
                       site may set cookies.";
        Err(refusal::bad_request("bad_state", message))
    } else {
        // The form was left open, or two first tabs each set the cookie. The code is dropped, and
        // the provider, which now knows the person, sends another.
        let options = LoginOptions { is_retry: true, ..attempt.options.clone() };
        redirect_to_provider(&gateway, &provider, &headers, options).await
    };
    done.or_else(|refusal| explain(&gateway, refusal, &headers, Some(&attempt.options)))
}

/// Which claims arrived for the signed-in person, or `null` for a persona.
async fn claims(State(gateway): Shared, SignedIn(session): SignedIn) -> Reply {
    reply::ok(&gateway.oidc.claims_report(&session.id).await?)
}

async fn redirect_to_provider(
    gateway: &Gateway,
    provider: &Provider,
    headers: &HeaderMap,
    options: LoginOptions,
) -> Result<Response, Refusal> {
    let value = cookie::get(headers, cookie::SIGNIN).filter(|it| cookie::looks_issued(it));
    let value = value.map_or_else(random_id, Into::into);
    let url = gateway.oidc.authorization_url(provider, &value, options).await?;
    Ok(reply::redirect(url.as_str(), [cookie::set(cookie::SIGNIN, &value, COOKIE_LIFETIME)]))
}

/// Reloading the callback cannot work, so a person is given a way to begin again.
fn explain(
    gateway: &Gateway,
    refusal: Refusal,
    headers: &HeaderMap,
    options: Option<&LoginOptions>,
) -> Reply {
    signin::note_failure(gateway, &refusal);
    if !FetchDest::of(headers).is_navigation() {
        return Err(refusal.into());
    }
    let mut again = form_urlencoded::Serializer::for_suffix(format!("{START}?"), START.len() + 1);
    again.extend_pairs(options.map(|options| ("next", &options.next)));
    again.extend_pairs(options.filter(|options| options.forced).map(|_| ("fresh", "1")));
    let body = html! {
        (reply::explanation(&refusal))
        @if options.is_some_and(|options| options.forced) {
            p {
                "Some providers cannot ask you to sign in again. If this keeps happening, ask your \
                 administrator for a link to add your first passkey. They make it with "
                code { "loggia passkeys invite" } "."
            }
        }
        p { code { (refusal.code) } }
        .actions {
            a.button.primary href=(again.finish()) { "Try again" }
            a.button href="/" { "Back to Loggia" }
        }
    };
    Ok(reply::page(refusal.status, "Sign-in did not finish", body))
}

pub async fn sign_out_at_provider(
    gateway: &Gateway,
    logout: ProviderLogout,
    headers: &HeaderMap,
) -> Response {
    let body = match logout.url(gateway.snapshot().config.public_url.url()).await {
        Ok(None) => return reply::redirect("/", []),
        Ok(Some(url)) if !FetchDest::of(headers).is_navigation() => {
            return reply::redirect(url.as_str(), []);
        }
        // The page's `form-action 'self'` also stops a redirect, so a new document leaves instead.
        Ok(Some(url)) => html! {
            meta http-equiv="refresh" content={ "0; url=" (url) };
            p { "Signing you out of " (logout.provider_name()) " too…" }
            a.button href=(url) { "Continue" }
        },
        Err(_) => html! {
            p { "The sign-in provider cannot be reached, so you may still be signed in there." }
            a.button href="/" { "Back to Loggia" }
        },
    };
    reply::page(StatusCode::OK, "Signed out of Loggia", body)
}

#[derive(Deserialize)]
struct BackChannel {
    logout_token: String,
}

/// The provider says that a person, or one of their sessions, has signed out.
async fn back_channel(
    State(gateway): Shared,
    form: Result<Form<BackChannel>, FormRejection>,
) -> Reply {
    let provider = gateway.oidc.provider().ok_or_else(refusal::not_found)?;
    let Ok(Form(form)) = form else {
        return Ok(reject(INVALID, "send a form of up to 64 KiB with `logout_token`"));
    };
    Ok(match provider.logout_token(&form.logout_token).await {
        Ok(token) => match gateway.oidc.end_sessions(&provider, token).await {
            Ok(true) => reply::json(StatusCode::OK, &json!({})),
            Ok(false) => reject(INVALID, "the token's `jti` was used before"),
            Err(cause) => reject(UNAVAILABLE, &unavailable(cause).message),
        },
        Err(ProviderError::Untrusted(why)) => reject(INVALID, &why),
        Err(error) => reject(UNAVAILABLE, &error.to_string()),
    })
}

/// Back-Channel Logout, section 2.8, has 400 for a logout that failed as well as for a bad request.
fn reject(error: &str, why: &str) -> Response {
    reply::json(StatusCode::BAD_REQUEST, &json!({ "error": error, "error_description": why }))
}
