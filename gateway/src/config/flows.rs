//! `[[flows]]`: which events the gateway carries from one app to another.

use std::fmt;

use serde::Serialize;

use super::{KnownApps, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Flow {
    pub from: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub to: String,
}

pub fn read(list: &Value, known: &mut KnownApps) -> Option<Vec<Flow>> {
    let mut seen = Vec::new();
    list.list(|value| {
        let table = value.table()?;
        let from = table.required("from", r#""expense""#, |id| known.app_id(id));
        let kind = table.required("type", r#""expense.report.submitted""#, Value::line);
        let to = table.required("to", r#""approvals""#, |id| known.app_id(id));
        let flow = Flow { from: from?, kind: kind?, to: to? };
        if seen.contains(&flow) {
            return table.refuse("this flow is listed twice", "remove one");
        }
        seen.push(flow.clone());
        Some(flow)
    })
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.from, self.kind, self.to)
    }
}
