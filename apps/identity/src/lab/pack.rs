//! A policy pack: a static list of tools, and the evidence that cuts it down.

use loggia_kit::{Caller, Refusal};
use serde::Deserialize;

use crate::recovery::{
    authority::Tool,
    run::{Run, Settings},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    pub id: String,
    pub title: String,
    pub summary: String,
    /// The step that only the person can take. It is never a tool.
    pub person_step: String,
    /// Steps of the real recovery, for a pack without a `proof`.
    #[serde(default)]
    pub replay: Vec<Tool>,
    pub proof: Option<Proof>,
}

/// A scenario with no system behind it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    pub rule: String,
    pub evidence: Vec<String>,
    pub tools: Vec<ProofTool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProofTool {
    pub name: String,
    pub description: String,
    #[serde(default)]
    needs: Vec<String>,
    #[serde(default)]
    until: Vec<String>,
}

/// One tool of the static list.
pub struct StaticTool<'a> {
    pub name: &'a str,
    pub offered: bool,
}

impl Pack {
    /// A run of the real recovery, brought to this pack's boundary.
    pub fn rehearse(&self, settings: Settings, now_ms: i64) -> Run {
        let mut run = Run::default();
        for &tool in &self.replay {
            // The replay includes a stale challenge, whose refusal the run records.
            run.step(tool, Caller::Agent, settings, now_ms).ok();
        }
        run
    }

    /// What a page that registers everything once would list, and which of it the rules keep.
    pub fn static_list(&self, run: &Run) -> Vec<StaticTool<'_>> {
        let listed =
            |tool: Tool| StaticTool { name: tool.name(), offered: run.rule().offers(tool) };
        self.proof.as_ref().map_or_else(|| Tool::ALL.map(listed).into(), Proof::static_list)
    }
}

impl Proof {
    pub fn static_list(&self) -> Vec<StaticTool<'_>> {
        let offered = |tool| self.permits(tool).is_ok();
        let own =
            self.tools.iter().map(|tool| StaticTool { name: &tool.name, offered: offered(tool) });
        own.chain(Tool::ALWAYS.map(|tool| StaticTool { name: tool.name(), offered: true }))
            .collect()
    }

    pub fn permits(&self, tool: &ProofTool) -> Result<(), Refusal> {
        let known = |fact: &&String| self.evidence.contains(fact);
        let reason = if let Some(fact) = tool.until.iter().find(known) {
            format!("{fact} withdrew this tool.")
        } else if let Some(fact) = tool.needs.iter().find(|fact| !known(fact)) {
            format!("This tool needs {fact}.")
        } else {
            return Ok(());
        };
        Err(Refusal::conflict("wrong_gate", format!("{reason} The rule is {}.", self.rule))
            .with_next(Tool::ExplainAuthorityDecision.name(), serde_json::json!({})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_offered_from_what_it_needs_until_what_ends_it() {
        let tool = ProofTool {
            name: "pay".into(),
            description: "Pays.".into(),
            needs: vec!["A".into(), "B".into()],
            until: vec!["C".into()],
        };
        for (facts, offered) in [("", false), ("A", false), ("AB", true), ("ABC", false)] {
            let evidence = facts.chars().map(String::from).collect();
            let proof = Proof { rule: "RULE".into(), evidence, tools: Vec::new() };
            assert_eq!(proof.permits(&tool).is_ok(), offered, "{facts}");
        }
    }
}
