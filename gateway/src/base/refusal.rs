//! Refusals that several layers give.

use std::fmt::Display;

use http::StatusCode;
use loggia_protocol::Refusal;
use serde_json::json;

pub fn not_signed_in() -> Refusal {
    let message = "Nobody is signed in. The person signs in on the page; no tool can do it.";
    Refusal::new(StatusCode::UNAUTHORIZED, "not_signed_in", message)
}

pub fn not_found() -> Refusal {
    Refusal::not_found("not_found", "There is nothing at this address.")
}

pub fn bad_request(code: &'static str, message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, code, message)
}

/// `what` starts the sentence, as "The body" does.
pub fn malformed_json(what: &str, cause: impl Display) -> Refusal {
    bad_request("malformed_json", format!("{what} cannot be read: {cause}."))
}

/// A library's error is for a programmer, so it goes in `data.cause`. The message may be shown to
/// a person.
pub fn with_cause(refusal: Refusal, cause: impl Display) -> Refusal {
    refusal.with_data(json!({ "cause": cause.to_string() }))
}
