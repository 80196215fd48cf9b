//! What the config makes of the tools that an OpenAPI document or an MCP server has.

use glob::Pattern;
use serde::Serialize;

use super::{Level, Report, Signer, mcp, openapi};
use crate::{
    config::{AppConfig, ImportConfig, ToolSource},
    tools::{Availability, ToolSet},
};

/// The text stays within a screen. `--json` has every name.
const MAX_NAMED: usize = 6;

/// A source's operations or tools, by what becomes of them.
#[derive(Default, Serialize)]
pub struct Operations {
    pub reading: Vec<String>,
    pub need_approval: Vec<String>,
    pub unattended: Vec<String>,
    pub left_out: Vec<LeftOut>,
    pub not_included: usize,
}

#[derive(Serialize)]
pub struct LeftOut {
    name: String,
    reason: String,
}

/// Looks at the usual paths, and says what is there. An MCP server comes first, since its tools were
/// chosen for agents.
pub async fn discover(
    app: &AppConfig,
    signer: &Signer,
) -> Option<(ToolSource, String, Operations)> {
    if let Some((config, tools)) = mcp::discover(app, signer).await {
        let found = format!("an MCP server at {}", config.path);
        return Some((ToolSource::Mcp(config), found, tools));
    }
    let (config, operations) = openapi::discover(app, signer).await?;
    let found = format!("an OpenAPI document at {}", config.document);
    Some((ToolSource::OpenApi(config.into()), found, operations))
}

/// `names` has all that the source has, and `tools` those that the config includes.
pub fn check(
    config: &ImportConfig,
    noun: &str,
    names: &[String],
    tools: &ToolSet,
    report: &mut Report,
) {
    let ImportConfig { include, exclude, unattended, changing, .. } = config;
    for (key, globs, level) in [
        ("include", include, Level::Warning),
        ("unattended", unattended, Level::Warning),
        // A mistake in these two lets something through.
        ("exclude", exclude, Level::Fault),
        ("changing", changing, Level::Fault),
    ] {
        let is_idle = |glob: &&Pattern| !names.iter().any(|name| glob.matches(name));
        for glob in globs.iter().filter(is_idle).map(Pattern::as_str) {
            let nearest = names.iter().min_by_key(|it| strsim::levenshtein(it, glob));
            let fix = nearest.map_or("remove it".into(), |name| format!("did you mean {name:?}?"));
            let problem = format!("`{key}` has {glob:?}, which matches no {noun}");
            report.add(level, "unmatched_operation", problem, fix);
        }
    }
    let operations = Operations::of(names, tools);
    report.tools = operations.offered();
    if report.tools == 0 {
        report.fault("no_tools", format!("no {noun} is offered"), "name some in `include`");
    }
    report.names = Some(tools.tools.iter().map(|(name, _)| name.to_string()).collect());
    report.operations = Some(operations);
}

impl Operations {
    pub fn of(names: &[String], tools: &ToolSet) -> Self {
        let not_included = names.len().saturating_sub(tools.tools.len());
        let mut all = Self { not_included, ..Self::default() };
        for (name, availability) in &tools.tools {
            let tool = match availability {
                Availability::Available(tool) | Availability::NotNow(tool, _) => &tool.declared,
                Availability::Closed(why) => {
                    let (name, reason) = (name.local().into(), why.message.clone());
                    all.left_out.push(LeftOut { name, reason });
                    continue;
                }
            };
            let group = match tool.annotations {
                hints if hints.consequential_hint => &mut all.need_approval,
                hints if hints.read_only_hint => &mut all.reading,
                _ => &mut all.unattended,
            };
            group.push(tool.name.clone());
        }
        all
    }

    pub fn offered(&self) -> usize {
        self.reading.len() + self.need_approval.len() + self.unattended.len()
    }

    pub fn lines(&self) -> Vec<String> {
        let more = |count: usize| match count.saturating_sub(MAX_NAMED) {
            0 => None,
            more => Some(format!("and {more} more")),
        };
        let mut lines = Vec::new();
        for (label, names) in [
            ("read only", &self.reading),
            ("need approval", &self.need_approval),
            ("change without approval", &self.unattended),
        ] {
            let shown = names.iter().take(MAX_NAMED).cloned().chain(more(names.len()));
            let line = format!("{label} ({}): {}", names.len(), Vec::from_iter(shown).join(", "));
            lines.extend((!names.is_empty()).then_some(line));
        }
        if !self.left_out.is_empty() {
            lines.push(format!("left out ({}):", self.left_out.len()));
            let each = self.left_out.iter().map(|it| format!("{}: {}", it.name, it.reason));
            let shown = each.take(MAX_NAMED).chain(more(self.left_out.len()));
            lines.extend(shown.map(|line| format!("  {line}")));
        }
        if self.not_included > 0 {
            lines.push(format!("not included ({})", self.not_included));
        }
        lines
    }
}
