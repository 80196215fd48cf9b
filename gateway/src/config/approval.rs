//! `[approval]`.

use std::time::Duration;

use loggia_protocol::Method;

use super::Value;

#[derive(Clone, Copy, Debug)]
pub struct ApprovalConfig {
    /// The least that is accepted. A person who has a passkey always needs it.
    pub method: Method,
    pub answer_within: Duration,
    pub use_within: Duration,
}

pub fn read(value: &Value) -> Option<ApprovalConfig> {
    let table = value.table()?;
    let method = table
        .key(
            "method",
            "How a person approves. `click` is for demos, and still asks for the passkey \
             of a person who has one.",
        )
        .or("'passkey'", |it| it.choice(&[("passkey", Method::Passkey), ("click", Method::Click)]));
    let answer_within = table
        .key("answer_within", "A request that nobody answers lapses after this long.")
        .or("'300s'", Value::duration);
    let use_within = table
        .key("use_within", "An approval that is not used lapses after this long.")
        .or("'120s'", Value::duration);
    Some(ApprovalConfig { method: method?, answer_within: answer_within?, use_within: use_within? })
}
