//! Signing in as a persona, and signing out.

use std::time::Duration;

use axum::{
    extract::{RawForm, State, rejection::RawFormRejection},
    response::Response,
};
use http::{HeaderMap, header::SET_COOKIE};
use loggia_protocol::Refusal;
use serde::Deserialize;

use super::{Reply, Shared};
use crate::{
    audit::{self, Kind},
    base::{
        refusal,
        store::lock::{self, Lock},
    },
    config::PublicUrl,
    identity::session::{cookie, jar, personas, signin::PendingSignIn, store},
    server::{Gateway, reply},
};

#[derive(Deserialize)]
struct PersonaForm {
    persona: String,
    #[serde(default)]
    next: String,
    /// Stands for a provider's forced sign-in.
    fresh: Option<String>,
}

pub async fn persona(
    State(gateway): Shared,
    headers: HeaderMap,
    form: Result<RawForm, RawFormRejection>,
) -> Reply {
    let personas = personas::of(&gateway.snapshot().config);
    if personas.is_empty() {
        return Err(refusal::not_found().into());
    }
    let not_a_form = refusal::bad_request("bad_form", "This request is not the sign-in form.");
    let RawForm(form) = form.map_err(|cause| refusal::with_cause(not_a_form, cause))?;
    let form: PersonaForm = reply::parameters("bad_form", &form)?;
    let Some(person) = personas.iter().find(|it| it.sub == form.persona) else {
        let ids: Vec<_> = personas.iter().map(|it| it.sub.as_str()).collect();
        let message = format!("There is no such persona. Choose one of {}.", ids.join(", "));
        let refusal = refusal::bad_request("unknown_persona", message);
        note_failure(&gateway, &refusal);
        return Err(refusal.into());
    };
    let limits = gateway.snapshot().config.session;
    let resumes = form.fresh.is_some();
    let pending =
        PendingSignIn::begin(&gateway.database, limits, &headers, person, true, resumes).await?;
    Ok(complete(&gateway, pending, &headers, &form.next).await?)
}

/// Records a sign-in that failed. Anyone can cause one, so past a few they are only counted.
pub fn note_failure(gateway: &Gateway, refusal: &Refusal) {
    if gateway.audit.allow_signed_out(&refusal.code) {
        gateway.audit.note(&audit::Entry::new(Kind::Signin, &refusal.code));
    }
}

/// Commits a sign-in, and sends the browser on to `next`.
pub async fn complete(
    gateway: &Gateway,
    pending: PendingSignIn,
    request: &HeaderMap,
    next: &str,
) -> sqlx::Result<Response> {
    let (config, sub) = (&gateway.snapshot().config, pending.sub.clone());
    let value = pending.commit(&gateway.sessions).await?;
    let cookie = cookie::set(cookie::SESSION, &value, config.session.lifetime);
    let mut response = reply::redirect(&local_target(&config.public_url, next), [cookie]);
    if config.apps.iter().any(|app| app.shared_origin) {
        jar::switch_person(&sub, request, response.headers_mut());
    }
    Ok(response)
}

pub async fn sign_out(State(gateway): Shared, headers: HeaderMap) -> Reply {
    let mut logout = None;
    if let Some(value) = cookie::get(&headers, cookie::SESSION)
        && let Some((id, sub)) = store::holder(gateway.database.readers(), value).await?
    {
        logout = gateway.oidc.prepare_logout(&id).await?;
        let mut transaction = lock::begin(&gateway.database, Lock::Person(&sub)).await?;
        store::sign_out(&mut transaction, &id, &sub, "ok").await?;
        transaction.commit().await?;
        gateway.sessions.invalidate(&id);
    }
    let mut response = match logout {
        Some(logout) => super::oidc::sign_out_at_provider(&gateway, logout, &headers).await,
        None => reply::redirect("/", []),
    };
    response.headers_mut().append(SET_COOKIE, cookie::set(cookie::SESSION, "", Duration::ZERO));
    Ok(response)
}

/// `next` as a path on the host that redirects to it, or `/` if a browser would go elsewhere.
pub fn local_target(public: &PublicUrl, next: &str) -> String {
    let resolved = public.url().join(next).ok();
    let target = resolved.as_ref().and_then(|url| url.as_str().strip_prefix(public.origin()));
    target.filter(|it| it.starts_with('/') && !it.starts_with("//")).unwrap_or("/").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(next: &str) -> String {
        local_target(&"https://work.example.com".parse().unwrap(), next)
    }

    #[test]
    fn a_return_address_on_our_origin_is_kept() {
        assert_eq!(target("/apps/expense/r/1?tab=2#line"), "/apps/expense/r/1?tab=2#line");
        assert_eq!(target("https://WORK.example.com/é"), "/%C3%A9");
        assert_eq!(target(""), "/");
    }

    #[test]
    fn a_return_address_elsewhere_becomes_the_page() {
        for next in [
            "//other.example",
            "/\\other.example",
            "/\t/other.example",
            "/.//other.example",
            " https://other.example",
            "https://work.example.com.other.example/",
            "https://work.example.com@other.example/",
            "https://work.example.com:8443/",
            "javascript:alert(1)",
        ] {
            assert_eq!(target(next), "/", "{next}");
        }
    }
}
