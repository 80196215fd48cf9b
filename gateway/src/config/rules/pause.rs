//! A pause: a denial that an operator sets at once, without editing the config.

use glob::Pattern;
use loggia_protocol::{Caller, Refusal};
use serde_json::json;

#[derive(Clone, Debug, PartialEq)]
pub struct Pause {
    /// `None` for every call but a button's.
    pub tools: Option<Pattern>,
    pub reason: Option<String>,
}

impl Pause {
    pub fn covers(&self, tool: &str, caller: Caller) -> bool {
        self.tools.as_ref().map_or(caller != Caller::Person, |glob| glob.matches(tool))
    }

    pub fn pattern(&self) -> Option<&str> {
        self.tools.as_ref().map(Pattern::as_str)
    }

    pub fn refusal(&self) -> Refusal {
        let what = if self.tools.is_some() { "this tool" } else { "every agent" };
        let why = self.reason.as_ref().map_or(String::new(), |it| format!(" Reason: {it}"));
        let message = format!("An operator has paused {what}, so this call was not sent.{why}");
        Refusal::forbidden("paused", message)
            .with_data(json!({ "tools": self.pattern(), "reason": self.reason }))
    }
}
