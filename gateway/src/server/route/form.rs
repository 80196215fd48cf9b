//! Holds a POST to the routes of the method that its body names.

use std::time::Duration;

use axum::body::Body;
use http::{Request, StatusCode, header};
use hyper::body::Body as _;
use loggia_protocol::Refusal;
use tokio::time::Instant;

use crate::{
    apps::{BodyFormats, Readings, Visitor},
    base::refusal::not_signed_in,
    server::reply::read_body,
};

const MAX_FORM_BYTES: usize = 1 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// For a POST that the routes allow. Its body is read only where they refuse another method.
pub async fn check(
    request: &mut Request<Body>,
    visitor: &Visitor,
    path: &str,
) -> Result<(), Refusal> {
    let (app, mut readings) = (&visitor.app().config, Readings::of(request, path));
    let held = match visitor {
        Visitor::Known(access) => &access.session.person.roles[..],
        Visitor::Anonymous(_) => &[],
    };
    if request.body().is_end_stream() || !readings.has_barred_method(app, held) {
        return Ok(());
    }
    let Some(formats) = BodyFormats::of(request.headers()) else { return Ok(()) };
    let unreadable = |status, code, unless: &str| {
        let message = format!(
            "Your roles allow only some methods in this part of {}, so a form must {unless}.",
            app.title
        );
        Refusal::new(status, code, message)
    };
    if request.headers().contains_key(header::CONTENT_ENCODING) {
        return Err(unreadable(StatusCode::BAD_REQUEST, "bad_request", "not be compressed"));
    }
    let read = read_body(request.body_mut(), MAX_FORM_BYTES, Instant::now() + READ_TIMEOUT).await;
    let body = read.map_err(|refusal| match refusal.status {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            unreadable(status, "too_large", "be at most 1 MiB")
        }
        status => unreadable(status, "incomplete_body", "arrive within 20 seconds"),
    })?;
    readings.read_body(formats, &body);
    *request.body_mut() = body.into();
    match visitor {
        Visitor::Known(access) => readings.check_roles(access),
        Visitor::Anonymous(_) => readings.is_open(app).then_some(()).ok_or_else(not_signed_in),
    }
}
