//! An app's tools: listing them, calling them, and hearing that they changed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Outcome, Refusal, is_false};

/// A tool in WebMCP's shape, under the app's own name for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub description: String,
    #[serde(default = "any_object")]
    pub input_schema: Value,
    #[serde(default)]
    pub annotations: Annotations,
    /// Runs only from a button on the app's page. It is never registered or found for an agent.
    #[serde(default, skip_serializing_if = "is_false")]
    pub person_only: bool,
}

fn any_object() -> Value {
    json!({ "type": "object", "properties": {} })
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Annotations {
    /// The call changes nothing.
    #[serde(skip_serializing_if = "is_false")]
    pub read_only_hint: bool,
    /// The result can hold text that somebody else wrote.
    #[serde(skip_serializing_if = "is_false")]
    pub untrusted_content_hint: bool,
    /// A person must approve each call.
    #[serde(skip_serializing_if = "is_false")]
    pub consequential_hint: bool,
}

/// The answer to `GET /_loggia/tools`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolList<T = Tool> {
    pub tools: Vec<T>,
    #[serde(default = "Vec::<Withheld<T>>::new", skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld<T>>,
    /// Everyone with the same roles gets this list, so the gateway asks once for them all.
    #[serde(default, skip_serializing_if = "is_false")]
    pub depends_only_on_roles: bool,
}

/// A tool that the app has but does not offer now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Withheld<T = Tool> {
    pub name: String,
    pub refusal: Refusal,
    /// Present when only the app's state withholds the tool. The gateway then forwards a call and
    /// the app decides. Without it the gateway answers 403 with `refusal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<T>,
}

/// The answer to `POST /_loggia/tools/{name}`, and to any request that an app refuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer<L = ToolList> {
    pub result: Outcome,
    /// The caller's new list, if the call may have changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<L>,
    /// What the agent is now working on, in at most 256 visible ASCII characters. Its later calls
    /// from this tab carry the value in `X-Loggia-Context`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
}

impl From<Outcome> for Answer {
    fn from(result: Outcome) -> Self {
        Self { result, list: None, context: None }
    }
}

/// Who made a call. This is attribution, not proof: proof is an approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    #[default]
    Agent,
    /// A button on a page.
    Person,
}

impl Caller {
    /// Reads `X-Loggia-Caller`. Anything but `person` is the agent.
    pub fn from_headers(headers: &http::HeaderMap) -> Self {
        match headers.get(crate::header::CALLER) {
            Some(value) if value == Self::Person.as_str() => Self::Person,
            _ => Self::Agent,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Person => "person",
        }
    }
}

/// The `data` of one server-sent event from `GET /_loggia/changes`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "changed", rename_all = "snake_case")]
pub enum Change {
    /// Tool lists may differ, and pages with them.
    Tools {
        /// Whose; everybody's when absent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sub: Option<String>,
    },
    /// Pages show something else, and no tool list differs.
    Pages {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sub: Option<String>,
    },
    /// The outbox has a new event.
    Outbox,
    /// This replica is about to stop, so new requests should go to another.
    Draining,
}
