//! The gateway's own responses: JSON for programs, and a small page for a person.

use axum::{
    BoxError,
    body::{Body, HttpBody, to_bytes},
    extract::{FromRequest, Request},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use loggia_protocol::{Answer, Outcome, Refusal};
use maud::{DOCTYPE, Markup, html};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout_at};

use crate::{
    base::{
        headers::{NOSNIFF, ORIGIN_AGENT_CLUSTER},
        refusal,
    },
    proxy::inject::script::PLAIN_PATH,
};

const PAGE_POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:";
const NO_STORE: (HeaderName, HeaderValue) =
    (header::CACHE_CONTROL, HeaderValue::from_static("no-store"));

/// The error of an endpoint. The refusal travels in the response's extensions, so that the router
/// alone decides how to show it.
pub struct Refused(pub Refusal);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<sqlx::Error> for Refused {
    fn from(cause: sqlx::Error) -> Self {
        Self(crate::base::store::unavailable(cause))
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0.status, axum::Extension(self.0)).into_response()
    }
}

/// Extracts a JSON body of at most 64 KiB.
pub struct SmallJson<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for SmallJson<T> {
    type Rejection = Refused;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refused> {
        let bytes = to_bytes(request.into_body(), 64 * 1024).await.map_err(|_| {
            let message = "The body is over the limit of 64 KiB, or did not all arrive.";
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
        })?;
        let value = serde_json::from_slice(&bytes)
            .map_err(|cause| refusal::malformed_json("The body", cause))?;
        Ok(Self(value))
    }
}

/// Reads a query or a form. A refusal has `code`, and names the parameter that is at fault.
pub fn parameters<T: DeserializeOwned>(code: &'static str, encoded: &[u8]) -> Result<T, Refusal> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(encoded));
    serde_path_to_error::deserialize(pairs).map_err(|error| {
        let message = match error.path().iter().next() {
            Some(name) => format!("This request's “{name}” is not valid."),
            None => "A part of this request is missing, or is given twice.".into(),
        };
        refusal::with_cause(refusal::bad_request(code, message), error.inner())
    })
}

/// A request's whole body, which must be within `limit` bytes and arrive by `deadline`.
pub async fn read_body<B: HttpBody<Error: Into<BoxError>>>(
    body: B,
    limit: usize,
    deadline: Instant,
) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    match timeout_at(deadline, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large(limit)),
        _ => Err(refusal::bad_request("incomplete_body", "The arguments did not all arrive.")),
    }
}

pub fn too_large(limit: usize) -> Refusal {
    let message = format!("The arguments are over the limit of {limit} bytes.");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
}

pub fn json(status: StatusCode, value: &impl Serialize) -> Response {
    json_holding(status, value, ())
}

/// Keeps `guard` until the body is written, so that a client that does not read still counts.
pub fn json_holding(
    status: StatusCode,
    value: &impl Serialize,
    guard: impl Send + 'static,
) -> Response {
    struct Guarded<G>(Vec<u8>, G);
    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let body = serde_json::to_vec(value).expect("the gateway's own types have a JSON form");
    let mut response = Response::new(Body::from(Bytes::from_owner(Guarded(body, guard))));
    *response.status_mut() = status;
    let kind = (header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().extend([kind, NOSNIFF, NO_STORE]);
    response
}

pub fn ok(value: &impl Serialize) -> Result<Response, Refused> {
    Ok(json(StatusCode::OK, value))
}

pub fn refusal_json(refusal: Refusal) -> Response {
    let wait = refusal.data.as_ref().and_then(|data| data["retry_after_seconds"].as_u64());
    let mut response = json(refusal.status, &Answer::from(Outcome::from(refusal)));
    response.headers_mut().extend(wait.map(|seconds| (header::RETRY_AFTER, seconds.into())));
    response
}

pub fn refusal_page(refusal: &Refusal, request_id: &str, home: &str) -> Response {
    refusal_with(refusal, request_id, html! { a.button href=(home) { "Back to Loggia" } })
}

/// It has no link home, since a frame cannot navigate the page and has the sidebar beside it.
pub fn refusal_in_frame(refusal: &Refusal, request_id: &str, method: &Method) -> Response {
    if !matches!(&*refusal.code, "cross_origin" | "wrong_origin") {
        return refusal_with(refusal, request_id, html! {});
    }
    // A redirect may have brought an app's own frame here. The script tells the page, which knows.
    let posted = (method != Method::GET).then_some("true");
    let script = html! { script src=(PLAIN_PATH) data-refused="true" data-posted=[posted] {} };
    let mut response = refusal_with(refusal, request_id, script);
    let policy = format!("{PAGE_POLICY}; script-src 'self'").try_into().expect("it is ASCII");
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, policy);
    response
}

fn refusal_with(refusal: &Refusal, request_id: &str, ending: Markup) -> Response {
    let title = refusal.status.canonical_reason().unwrap_or("Error");
    let body = html! {
        (explanation(refusal))
        p { code { (refusal.code) } " · request " code { (request_id) } }
        (ending)
    };
    page(refusal.status, title, body)
}

/// A refusal's message on a page. One that is worded for an agent or an operator is replaced.
pub fn explanation(refusal: &Refusal) -> Markup {
    let message = html! {
        p {
            @for (at, part) in refusal.message.split('`').enumerate() {
                @if at % 2 == 1 { code { (part) } } @else { (part) }
            }
        }
    };
    match &*refusal.code {
        "not_signed_in" => html! { p { "You are not signed in." } },
        "provider_unavailable" | "provider_untrusted" => html! {
            p { "The sign-in provider is not answering as it should. Try again shortly." }
            details { summary { "Details for your administrator" } (message) }
        },
        _ => message,
    }
}

pub fn page(status: StatusCode, title: &str, body: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) " · Loggia" }
            link rel="icon" href="data:,";
            link rel="stylesheet" href="/_loggia/ui.css";
            main.empty {
                h1 { (title) }
                (body)
            }
        }
    };
    let policy = (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(PAGE_POLICY));
    (status, [policy, ORIGIN_AGENT_CLUSTER, NO_STORE], page).into_response()
}

/// A 303 that sets `cookies`.
pub fn redirect(to: &str, cookies: impl IntoIterator<Item = HeaderValue>) -> Response {
    let mut response =
        (StatusCode::SEE_OTHER, [NO_STORE], [(header::LOCATION, to)]).into_response();
    for cookie in cookies {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    response
}

/// Whether the request's `If-None-Match` names `etag`.
pub fn is_fresh(request: &http::HeaderMap, etag: &str) -> bool {
    let listed = request.get(header::IF_NONE_MATCH).and_then(|value| value.to_str().ok());
    listed.is_some_and(|listed| listed.contains(etag))
}

pub fn require_method(used: &Method, wanted: Method) -> Result<(), Refusal> {
    if used == wanted {
        return Ok(());
    }
    let message = format!("This address takes {wanted}, not {used}.");
    Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message))
}
