//! Turns a server's answer to a call into the result that the agent reads.

use std::borrow::Cow;

use http::StatusCode;
use loggia_protocol::Refusal;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::rejection::Rejection;
use crate::{
    apps::upstream::Failure,
    base::{
        json::{self, Json},
        mcp,
    },
    tools::ToolResult,
};

const REFUSED: &str = "app_refused";
const MAX_MESSAGE_CHARS: usize = 2000;
/// The limit on all of a result's images, in Base64. An image cannot be cut, so it is kept or left
/// out.
const MAX_IMAGE_BYTES: usize = 1 << 20;

pub enum Round {
    Last(ToolResult),
    /// The server wants the call again, with this state.
    Again(Json),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallResult<'a> {
    #[serde(borrow)]
    result_type: Option<Cow<'a, str>>,
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    input_requests: Option<&'a RawValue>,
    request_state: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    text: Option<&'a RawValue>,
}

pub fn read(result: &[u8]) -> Result<Round, Failure> {
    let result: CallResult = serde_json::from_slice(result)
        .map_err(|cause| Failure::Invalid(format!("is not a tool's result ({cause})")))?;
    let asks_person = result.input_requests.is_some_and(|it| it.get() != "{}");
    Ok(match (result.result_type.as_deref(), result.request_state) {
        (None | Some("complete"), _) => Round::Last(complete(&result)),
        (Some("input_required"), Some(state)) if !asks_person => Round::Again(state.to_owned()),
        (Some("input_required"), _) => Round::Last(input_required().into()),
        (Some(other), _) => {
            return Err(Failure::Invalid(format!("has the unknown type `{other:.40}`")));
        }
    })
}

pub fn refusal(rejection: &Rejection) -> Refusal {
    let status = match (rejection.error.code, rejection.status.as_u16()) {
        (mcp::MISSING_CAPABILITY | mcp::URL_ELICITATION_REQUIRED, _) => {
            return input_required();
        }
        // From the gateway, these would mean that the person is signed out.
        (_, 401 | 407) => StatusCode::BAD_GATEWAY,
        (_, 400..) => rejection.status,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    Refusal::new(status, REFUSED, format!("The app answered {rejection:.MAX_MESSAGE_CHARS$}."))
}

fn input_required() -> Refusal {
    let message = "The tool stopped to ask the person something, and the gateway does not pass on \
                   such questions. The person can do this in the app itself.";
    Refusal::conflict("input_required", message)
}

fn complete(result: &CallResult) -> ToolResult {
    let (mut parts, mut images) = (Vec::new(), Vec::new());
    for &block in result.content.iter().flatten() {
        match serde_json::from_str(block.get()).unwrap_or_default() {
            Block { kind: "image", .. } => images.push(block),
            Block { kind: "text", text: Some(text) } => parts.push(text),
            _ => parts.push(block),
        }
    }
    let mut made = match (result.is_error, result.structured_content) {
        (Some(true), data) => {
            let message =
                prose(&parts).unwrap_or_else(|| "The tool failed, and gave no reason.".into());
            let mut refusal = ToolResult::from(Refusal::unprocessable(REFUSED, message));
            refusal.data = data.map(ToOwned::to_owned);
            refusal
        }
        (_, Some(data)) => {
            // Text usually repeats the data, as JSON or as its one value.
            parts.retain(|part| {
                unquoted(part).get() == part.get() && !data.get().contains(part.get())
            });
            ToolResult::done(data.to_owned()).with_message(prose(&parts))
        }
        (_, None) => ToolResult::done(match parts[..] {
            [] => RawValue::NULL.to_owned(),
            [only] => unquoted(only),
            _ => json::raw(&Vec::from_iter(parts.into_iter().map(unquoted))),
        }),
    };
    let mut room = MAX_IMAGE_BYTES;
    for image in images {
        match room.checked_sub(image.get().len()) {
            Some(left) => {
                room = left;
                made.images.push(image.to_owned());
            }
            None => made.note = Some(json::raw(&"Images past the first 1 MiB are left out.")),
        }
    }
    made
}

fn looks_like_json(text: &RawValue) -> bool {
    text.get().starts_with("\"{") || text.get().starts_with("\"[")
}

/// Most servers send JSON inside a string. Taken out, its fields can be chosen and its lists cut.
fn unquoted(part: &RawValue) -> Json {
    let text = looks_like_json(part).then(|| json::parse(part.get()).ok()).flatten();
    text.and_then(|text| RawValue::from_string(text).ok()).unwrap_or_else(|| part.to_owned())
}

fn prose(parts: &[&RawValue]) -> Option<String> {
    let texts =
        parts.iter().map(|it| json::parse(it.get()).unwrap_or_else(|_| it.get().to_owned()));
    let mut text = Vec::from_iter(texts).join("\n");
    if let Some((end, _)) = text.char_indices().nth(MAX_MESSAGE_CHARS) {
        text.replace_range(end.., "…");
    }
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn as_read(result: &str) -> Value {
        let Ok(Round::Last(result)) = read(result.as_bytes()) else { panic!("{result}") };
        json::parse(json::raw(&result).get()).unwrap()
    }

    fn text(text: &str) -> Value {
        json!({ "type": "text", "text": text })
    }

    #[test]
    fn data_is_the_structured_content_or_else_the_blocks() {
        let link = json!({ "type": "resource_link", "uri": "hr://1" });
        for (content, structured, data, message) in [
            (json!([]), json!(null), json!(null), None),
            (json!([text("[draft] Hi")]), json!(null), json!("[draft] Hi"), None),
            (json!([text("{\n \"a\": 1\n}")]), json!(null), json!({ "a": 1 }), None),
            (json!([text("42"), text("[1]"), link]), json!(null), json!(["42", [1], link]), None),
            (json!([text("{\"a\": 1}")]), json!({ "a": 1 }), json!({ "a": 1 }), None),
            (json!([text("Hi")]), json!({ "result": "Hi" }), json!({ "result": "Hi" }), None),
            (
                json!([text("[WARNING] 3 failed")]),
                json!([1]),
                json!([1]),
                Some("[WARNING] 3 failed"),
            ),
            (json!([text("Page 1.")]), json!([1]), json!([1]), Some("Page 1.")),
        ] {
            let result = json!({ "content": content, "structuredContent": structured });
            let result = as_read(&result.to_string());
            assert_eq!((&result["data"], result["message"].as_str()), (&data, message));
        }
    }

    #[test]
    fn an_error_keeps_its_words_even_with_half_a_surrogate_pair() {
        let result = r#"{"isError":true,"content":[{"type":"text","text":"No \ud83d"}]}"#;
        assert_eq!(as_read(result)["message"], "No \u{fffd}");
    }

    #[test]
    fn an_image_that_is_too_large_is_left_out_and_that_is_said() {
        let image = |bytes| json!({ "type": "image", "data": "A".repeat(bytes) });
        let result = as_read(&json!({ "content": [image(MAX_IMAGE_BYTES), image(4)] }).to_string());
        assert_eq!(result["images"], json!([image(4)]));
        assert!(result["note"].as_str().unwrap().contains("left out"));
    }
}
