//! What the page gets back from a call.

use std::{collections::HashSet, sync::Arc};

use serde::Serialize;

use crate::{
    base::{json::Json, tool_name::ToolName},
    tools::{AppSurface, ToolResult},
};

#[serde_with::skip_serializing_none]
#[derive(Clone, Default, Serialize)]
pub struct Answer {
    pub result: AgentResult,
    /// The app's part of the surface, if the call changed it.
    pub surface: Option<Arc<AppSurface>>,
    pub context: Option<Context>,
    pub open: Option<Open>,
    pub run: Option<Run>,
}

/// What the agent reads.
#[derive(Clone, Default, Serialize)]
pub struct AgentResult {
    #[serde(flatten)]
    pub result: ToolResult,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools_added: Vec<ToolName>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools_withdrawn: Vec<ToolName>,
}

#[derive(Clone, Serialize)]
pub struct Context {
    pub app: String,
    pub value: String,
}

/// What the page should show.
#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct Open {
    pub app: String,
    /// Without one, the app is shown where the person left it.
    pub path: Option<String>,
}

/// A page tool's call that the page may now run in the app's frame.
#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct Run {
    pub app: String,
    /// Without the prefix.
    pub name: String,
    pub input: Json,
    /// The page reports to this approval that the call ran.
    pub approval_id: Option<String>,
}

impl Answer {
    pub fn new(result: impl Into<ToolResult>) -> Self {
        Self { result: AgentResult { result: result.into(), ..<_>::default() }, ..Self::default() }
    }

    /// About how much memory it takes, without `surface`.
    pub fn bytes(&self) -> usize {
        let AgentResult { result, tools_added, tools_withdrawn } = &self.result;
        let names = tools_added.iter().chain(tools_withdrawn).map(|name| 32 + name.len());
        result.bytes()
            + names.sum::<usize>()
            + self.run.as_ref().map_or(0, |it| it.input.get().len())
    }

    /// Names the difference, for an agent whose own list lags behind.
    pub fn note_change(&mut self, before: &AppSurface, after: AppSurface) {
        let only_in = |one: &AppSurface, other: &AppSurface| {
            let others: HashSet<_> = other.listed().map(|tool| &tool.name).collect();
            let names = one.listed().map(|tool| &tool.name);
            names.filter(|name| !others.contains(name)).cloned().collect()
        };
        self.result.tools_added = only_in(&after, before);
        self.result.tools_withdrawn = only_in(before, &after);
        self.surface = Some(Arc::new(after));
    }
}
