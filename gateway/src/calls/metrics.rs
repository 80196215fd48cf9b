//! Counts of calls and their durations, for each tool.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::{
    audit::{ABANDONED, Kind, PERMITTED},
    base::histogram::Histogram,
};

/// Apps choose their tools' names, and a page can choose new ones without end.
const MAX_TOOLS_PER_APP: usize = 256;
/// Stands for the tools past that limit.
const OTHER: &str = "other";
/// Stands for a name that no app has listed.
const UNKNOWN: &str = "unknown";

const OUTCOMES: [&str; 9] = [
    "ok",
    "approval",
    "denied",
    "rate_limited",
    "paused",
    "refused",
    "app_refused",
    "failed",
    ABANDONED,
];

/// By app, then by tool.
#[derive(Default)]
pub struct ToolMetrics(papaya::HashMap<String, papaya::HashMap<String, Arc<ToolCounts>>>);

#[derive(Default)]
pub struct ToolCounts {
    outcomes: [AtomicU64; OUTCOMES.len()],
    pub durations: Histogram,
}

impl ToolMetrics {
    /// `kind` and `code` are those of the call's audit entry.
    pub fn count(&self, app: &str, tool: Option<&str>, kind: Kind, code: &str, took: Duration) {
        let apps = self.0.pin();
        let tools =
            apps.get(app).unwrap_or_else(|| apps.get_or_insert_with(app.into(), <_>::default));
        let (tools, tool) = (tools.pin(), tool.unwrap_or(UNKNOWN));
        let counts = tools.get(tool).unwrap_or_else(|| {
            let has_room = tools.len() < MAX_TOOLS_PER_APP || tool == UNKNOWN;
            tools.get_or_insert_with(if has_room { tool } else { OTHER }.into(), Arc::default)
        });
        let outcome = outcome(kind, code);
        let at = OUTCOMES.iter().position(|it| *it == outcome).expect("a listed outcome");
        counts.outcomes[at].fetch_add(1, Relaxed);
        counts.durations.record(took);
    }

    /// App, tool and counts, in order.
    pub fn read(&self) -> Vec<(String, String, Arc<ToolCounts>)> {
        let mut all = Vec::new();
        for (app, tools) in self.0.pin().iter() {
            let tools = tools.pin();
            all.extend(tools.iter().map(|(tool, it)| (app.clone(), tool.clone(), it.clone())));
        }
        all.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
        all
    }
}

impl ToolCounts {
    /// Each outcome with its count, unless that is zero.
    pub fn outcomes(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.outcomes.iter().map(|count| count.load(Relaxed));
        OUTCOMES.into_iter().zip(counts).filter(|(_, count)| *count > 0)
    }
}

/// Apps choose their codes too, so a code is never a label.
fn outcome(kind: Kind, code: &str) -> &'static str {
    match code {
        "ok" | PERMITTED => "ok",
        ABANDONED => ABANDONED,
        "app_unavailable" | "outcome_unknown" | "store_unavailable" | "audit_unavailable" => {
            "failed"
        }
        _ if kind != Kind::Refusal => "app_refused",
        "approval_required" | "approval_pending" => "approval",
        "denied_by_policy" => "denied",
        "rate_limited" => "rate_limited",
        "paused" => "paused",
        _ => "refused",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_bounded_for_each_app() {
        let metrics = ToolMetrics::default();
        let count = |app, tool: &str| {
            metrics.count(app, Some(tool), Kind::Call, tool, Duration::ZERO);
        };
        (0..1000).for_each(|at| count("page", &format!("page_{at}")));
        count("shop", "shop_buy");
        let all = metrics.read();
        assert_eq!(all.len(), MAX_TOOLS_PER_APP + 2);
        assert_eq!(all[0].1, OTHER);
        let overflow = 1000 - MAX_TOOLS_PER_APP as u64;
        assert_eq!(Vec::from_iter(all[0].2.outcomes()), [("app_refused", overflow)]);
        assert_eq!(all.last().unwrap().1, "shop_buy");
    }
}
