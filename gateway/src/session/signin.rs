//! Starting and ending a browser's session.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{RawForm, State, rejection::RawFormRejection},
    response::Response,
};
use http::{HeaderMap, header::SET_COOKIE};
use loggia_database::Transaction;
use loggia_protocol::{Digest, Refusal};
use serde::Deserialize;
use serde_json::json;

use super::{Person, cookie, jar, personas, store};
use crate::{
    Gateway,
    audit::{self, Kind},
    config::PublicUrl,
    oidc::{self, logout::Farewell},
    reply::{self, Refused},
};

#[derive(Deserialize)]
struct PersonaForm {
    persona: String,
    #[serde(default)]
    next: String,
}

pub async fn persona(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    form: Result<RawForm, RawFormRejection>,
) -> Result<Response, Refused> {
    let personas = personas::of(&gateway.estate().config);
    if personas.is_empty() {
        return Err(reply::not_found().into());
    }
    let not_a_form = reply::bad_request("bad_form", "This request is not the sign-in form.");
    let RawForm(form) = form.map_err(|cause| reply::with_cause(not_a_form, cause))?;
    let form: PersonaForm = reply::parameters("bad_form", &form)?;
    let Some(person) = personas.iter().find(|it| it.sub == form.persona) else {
        let ids: Vec<_> = personas.iter().map(|it| it.sub.as_str()).collect();
        let message = format!("There is no such persona. Choose one of {}.", ids.join(", "));
        let refusal = reply::bad_request("unknown_persona", message);
        note_failure(&gateway, &refusal);
        return Err(refusal.into());
    };
    let arrival = Arrival::begin(&gateway, &headers, person, true).await?;
    Ok(arrival.complete(&gateway, &form.next).await?)
}

/// Records a sign-in that failed. Anyone can cause one, so past a few they are only counted.
pub fn note_failure(gateway: &Gateway, refusal: &Refusal) {
    if gateway.audit.allow_signed_out(&refusal.code) {
        gateway.audit.note(&audit::Entry::new(Kind::Signin, &refusal.code));
    }
}

/// A sign-in that is not yet committed.
pub struct Arrival {
    pub transaction: Transaction,
    pub session: String,
    cookie: String,
    previous: Option<String>,
    /// Empties what apps keep on the page's own host, if it is another person's.
    clearing: HeaderMap,
}

impl Arrival {
    /// Gives the browser a new cookie in place of any that it had. `proved` says that the person
    /// has just been made to prove who they are.
    pub async fn begin(
        gateway: &Gateway,
        headers: &HeaderMap,
        person: &Person,
        proved: bool,
    ) -> sqlx::Result<Self> {
        let mut transaction = gateway.database.write().await?;
        let previous = match take_cookie(&mut transaction, headers).await? {
            Some(holder) => Some(holder),
            // Tabs that come back together have no cookie yet. A second session would outlive the
            // sign-out of the first, and with it any app host's cookie.
            None => oidc::session_of_browser(&mut transaction, headers).await?,
        };
        let session = match &previous {
            // Coming back from the provider, a person keeps their other tabs and waiting approvals.
            Some((id, sub)) if *sub == person.sub && !person.subject.is_empty() => {
                store::set_person(&mut transaction, id, person).await?;
                id.clone()
            }
            _ => {
                if let Some((id, sub)) = &previous {
                    store::sign_out(&mut transaction, id, sub, "ok").await?;
                }
                store::create(&mut transaction, person, gateway.estate().config.session).await?
            }
        };
        if proved {
            store::mark_proved(&mut transaction, &session).await?;
        }
        let cookie = store::add_cookie(&mut transaction, &session, None).await?;

        let mut detail = json!({ "roles": person.roles });
        if !person.subject.is_empty() {
            (detail["subject"], detail["forced"]) = (json!(person.subject), json!(proved));
        }
        let entry = audit::Entry::new(Kind::Signin, "ok").with_detail(detail);
        let entry =
            audit::Entry { sub: Some((&person.sub).into()), session: Some(&session), ..entry };
        audit::append(&mut transaction, &entry).await?;
        tracing::info!(sub = person.sub, session, "signed in");
        let mut clearing = HeaderMap::new();
        if gateway.estate().config.apps.iter().any(|app| app.shared_origin) {
            jar::claim(&person.sub, headers, &mut clearing);
        }
        Ok(Self { transaction, session, cookie, previous: previous.map(|(id, _)| id), clearing })
    }

    /// Commits, and sends the browser on to `next`.
    pub async fn complete(self, gateway: &Gateway, next: &str) -> sqlx::Result<Response> {
        self.transaction.commit().await?;
        if let Some(id) = &self.previous {
            gateway.sessions.outdate(id).await;
        }
        let config = &gateway.estate().config;
        let cookie = cookie::set(cookie::SESSION, &self.cookie, config.session.lifetime);
        let mut response = reply::redirect(&local_target(&config.public_url, next), [cookie]);
        for (name, value) in &self.clearing {
            response.headers_mut().append(name, value.clone());
        }
        Ok(response)
    }
}

pub async fn sign_out(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Response, Refused> {
    let mut farewell = None;
    // A stranger's request takes no write lock.
    if let Some(value) = cookie::get(&headers, cookie::SESSION)
        && let Some((id, None)) =
            store::find_cookie(&gateway.database, Digest::of_bytes(value)).await?
    {
        farewell = Farewell::prepare(&gateway, &id).await?;
        let mut transaction = gateway.database.write().await?;
        if let Some((_, sub)) = store::holder(&mut transaction, value).await? {
            store::sign_out(&mut transaction, &id, &sub, "ok").await?;
        }
        transaction.commit().await?;
        gateway.sessions.outdate(&id).await;
    }
    let mut response = match farewell {
        Some(farewell) => farewell.send(&gateway, &headers).await,
        None => reply::redirect("/", []),
    };
    response.headers_mut().append(SET_COOKIE, cookie::set(cookie::SESSION, "", Duration::ZERO));
    Ok(response)
}

/// Makes the request's cookie worthless. Returns the id and the `sub` of its session.
async fn take_cookie(
    transaction: &mut Transaction,
    headers: &HeaderMap,
) -> sqlx::Result<Option<(String, String)>> {
    let Some(value) = cookie::get(headers, cookie::SESSION) else { return Ok(None) };
    let holder = store::holder(transaction, value).await?;
    if holder.is_some() {
        store::remove_cookie(transaction, value).await?;
    }
    Ok(holder)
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
