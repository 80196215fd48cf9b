//! Events that the gateway carries from one app's outbox to another's inbox.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::Refusal;

/// A CloudEvent 1.0 in its JSON format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub specversion: SpecVersion,
    /// Random, so that a sender restored from a backup never uses one twice.
    pub id: String,
    /// The sending app's id. The gateway sets it, whatever the sender wrote.
    #[serde(default)]
    pub source: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// `null` is a payload, which an event with `data_base64` or with no payload must not gain.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// `time`, `subject`, `data_base64` and any extension attribute, passed on unchanged.
    #[serde(flatten)]
    pub attributes: Map<String, Value>,
}

/// Another version gives the members other meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SpecVersion {
    #[serde(rename = "1.0")]
    V1,
}

impl Event {
    /// An event with JSON data and only the required attributes.
    pub fn new(id: String, source: &str, kind: &str, data: Value) -> Self {
        Self {
            specversion: SpecVersion::V1,
            id,
            source: source.into(),
            kind: kind.into(),
            data: Some(data),
            attributes: Map::new(),
        }
    }

    /// The JSON data, or `null` if there is none.
    pub fn json(&self) -> &Value {
        self.data.as_ref().unwrap_or(&Value::Null)
    }
}

fn present<'de, D: Deserializer<'de>>(member: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(member).map(Some)
}

/// The query of `GET /_loggia/events`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EventQuery {
    #[serde(rename = "type")]
    pub kind: String,
    /// The id to read on from. Without it, or if the sender does not know it, from the oldest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    pub limit: u32,
}

/// The answer to `GET /_loggia/events`, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EventPage<E = Event> {
    pub events: Vec<E>,
}

/// The body of `POST /_loggia/inbox`. One without events only asks where to resume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery<E = Event> {
    pub source: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// Where the gateway believes that the receiver is. If the receiver is elsewhere, as after a
    /// restore, it takes nothing and says so in its receipt.
    pub after: Option<String>,
    pub events: Vec<E>,
}

/// The answer to `POST /_loggia/inbox`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The last event from this source and of this type that the receiver took or already had.
    pub resume_after: Option<String>,
    /// The event at which the receiver stopped. The gateway offers it again later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<RefusedEvent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedEvent {
    pub id: String,
    pub refusal: Refusal,
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn event_with(member: &str, value: Value) -> Value {
        let mut event =
            json!({ "specversion": "1.0", "id": "a", "source": "shop", "type": "sale" });
        event[member] = value;
        event
    }

    #[test]
    fn an_event_is_passed_on_with_no_member_gained_or_lost() {
        for event in [
            event_with("data", json!({ "total": 1.5 })),
            event_with("data", Value::Null),
            event_with("data_base64", json!("AAE=")),
            event_with("time", Value::Null),
            event_with("partition", json!(7)),
        ] {
            assert_eq!(json!(from_value::<Event>(event.clone()).unwrap()), event);
        }
    }

    #[test]
    fn another_version_is_no_event() {
        assert!(from_value::<Event>(event_with("specversion", json!("0.3"))).is_err());
    }
}
