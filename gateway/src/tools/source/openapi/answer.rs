//! Turns an app's HTTP answer into a call's result. It is never checked against the document.

use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, StatusCode, Uri, header};
use loggia_protocol::Refusal;
use serde_json::{Value, json};

use super::text::{essence, is_json, prose};
use crate::{
    base::json::{self, Json},
    tools::ToolResult,
};

pub const MAX_BYTES: usize = 16 << 20;

/// Where the common error formats have their message, best first.
const MESSAGES: [&str; 9] = [
    "/message",
    "/detail",
    "/error/message",
    "/error_description",
    "/errorMessage",
    "/errors/0/message",
    "/errors/0/detail",
    "/title",
    "/error",
];
const MAX_MESSAGE_CHARS: usize = 500;
const MAX_ERROR_BYTES: usize = 4096;
const MAX_PARSED_ERROR_BYTES: usize = 64 * 1024;

/// `body` is already decompressed, or `None` if it is larger than [`MAX_BYTES`].
pub fn result(
    is_changing: bool,
    status: StatusCode,
    headers: &HeaderMap,
    body: Option<&[u8]>,
) -> ToolResult {
    let content = Content::read(headers, body.unwrap_or_default());
    // Only its path: the host is the app's private one, and a query can hold a signature.
    let location = headers.get(header::LOCATION).and_then(|it| Uri::try_from(it.as_bytes()).ok());
    let mut facts = json!({ "status": status.as_u16() });
    if let Some(location) = location {
        facts["location"] = location.path().into();
    }
    let (own_status, code, advice) = match status.as_u16() {
        200..300 if body.is_none() && is_changing => {
            facts["note"] = "The call ran. Its answer is too large to show.".into();
            return ToolResult::done(json::raw(&facts));
        }
        200..300 if body.is_none() => (
            StatusCode::BAD_GATEWAY,
            "too_large",
            " The answer is larger than 16 MiB. Ask for less, with a filter or a smaller page.",
        ),
        200..300 => return ToolResult::done(content.into_data(facts)),
        303 if is_changing => return ToolResult::done(json::raw(&facts)),
        // A 301 or 302 may follow a change that was made, or lead to a sign-in page.
        301 | 302 | 408 | 500.. if is_changing => (
            StatusCode::BAD_GATEWAY,
            "outcome_unknown",
            " The call may or may not have run. Read the app's present state before you repeat it.",
        ),
        // From the gateway, these would mean that the person is signed out.
        401 | 407 => (
            StatusCode::BAD_GATEWAY,
            "app_refused",
            " It does not accept the gateway's credentials, which the app's team can fix.",
        ),
        400..500 => (status, "app_refused", ""),
        300..400 => (StatusCode::BAD_GATEWAY, "app_redirected", " Redirects are not followed."),
        _ => (StatusCode::BAD_GATEWAY, "app_failed", ""),
    };
    let message = match content.message() {
        said if said.is_empty() => format!("The app answered {status}.{advice}"),
        said => format!("The app answered {status}: {}.{advice}", said.trim_end_matches('.')),
    };
    if let Content::Json(details) = content
        && details.get().len() <= MAX_ERROR_BYTES
    {
        facts["body"] = json::parse(details.get()).unwrap_or_default();
    }
    Refusal::new(own_status, code, message).with_data(facts).into()
}

enum Content {
    Empty,
    Json(Json),
    Text { kind: String, text: String },
    Binary { kind: String, bytes: usize },
}

impl Content {
    fn read(headers: &HeaderMap, body: &[u8]) -> Self {
        if body.is_empty() {
            return Self::Empty;
        }
        let declared = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let declared = declared.unwrap_or_default().to_ascii_lowercase();
        let kind = essence(&declared);
        let charset = declared.split(';').find_map(|it| it.trim().strip_prefix("charset="));
        let encoding = charset.and_then(|it| Encoding::for_label(it.trim_matches('"').as_bytes()));
        let (text, _, is_malformed) = encoding.unwrap_or(UTF_8).decode(body);
        // Go and PHP label JSON as text unless they are told otherwise.
        let looks_like_json = matches!(kind.as_str(), "" | "text/plain" | "text/html")
            && text.starts_with(['{', '[']);
        if (is_json(&kind) || looks_like_json)
            && let Ok(value) = json::parse(text.as_bytes())
        {
            return Self::Json(value);
        }
        match (is_malformed && !kind.starts_with("text/")) || text.contains('\0') {
            true => Self::Binary { kind, bytes: body.len() },
            false => Self::Text { kind, text: text.into() },
        }
    }

    fn into_data(self, facts: Value) -> Json {
        json::raw(&match self {
            Self::Empty => facts,
            Self::Json(value) => return value,
            Self::Text { kind, text } => json!({ "content_type": kind, "text": text }),
            Self::Binary { kind, bytes } => {
                let note = "The answer is not text, so it is left out.";
                json!({ "content_type": kind, "bytes": bytes, "note": note })
            }
        })
    }

    fn message(&self) -> String {
        let said = match self {
            Self::Json(text) if text.get().len() > MAX_PARSED_ERROR_BYTES => text.get().into(),
            Self::Json(text) => {
                let value: &Value = &json::parse(text.get()).unwrap_or_default();
                let mut places = MESSAGES.iter().filter_map(|pointer| value.pointer(pointer));
                let text = places.find(|it| it.is_string()).unwrap_or(value);
                text.as_str().map_or_else(|| value.to_string(), String::from)
            }
            // An error page is mostly markup.
            Self::Text { kind, text } if kind != "text/html" => text.clone(),
            _ => String::new(),
        };
        prose(&said.into(), MAX_MESSAGE_CHARS)
    }
}
