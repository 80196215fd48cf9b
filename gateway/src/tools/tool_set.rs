//! An app's tool list, vetted.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use loggia_protocol::{Digest, Refusal};

use super::{VettedTool, search::Index};
use crate::{
    base::{tool_name::ToolName, usage::Held},
    config::AppConfig,
};

/// The code of the refusal that stands for a tool that failed vetting.
pub const DROPPED: &str = "dropped";
const NAME_TWICE: &str =
    "the app lists its name twice, or another with the same ASCII letters, digits and hyphens";

#[derive(Default)]
pub struct ToolSet {
    pub digest: Digest,
    pub depends_only_on_roles: bool,
    /// By registered name, in the app's order.
    pub tools: Vec<(ToolName, Availability)>,
    positions: HashMap<ToolName, usize>,
    /// Its own memory, and its tools', which other lists may share.
    pub(super) held: Vec<Arc<Held>>,
    index: OnceLock<Index>,
}

pub enum Availability {
    Available(Arc<VettedTool>),
    /// Withheld by the app's state. A call is forwarded, since only the app refuses by state.
    NotNow(Arc<VettedTool>, Refusal),
    /// Withheld from these roles, or dropped by the gateway.
    Closed(Refusal),
}

impl Availability {
    /// The tool, if a call of it is forwarded.
    pub fn tool(&self) -> Option<&Arc<VettedTool>> {
        match self {
            Self::Available(tool) | Self::NotNow(tool, _) => Some(tool),
            Self::Closed(_) => None,
        }
    }
}

impl ToolSet {
    pub fn get(&self, name: &str) -> Option<&Availability> {
        self.positions.get(name).map(|at| &self.tools[*at].1)
    }

    /// The steady list: every tool that the roles allow, whether or not the app's state withholds
    /// it. It is sorted by name, so that no call changes even its order.
    pub fn steady(&self) -> Vec<&Arc<VettedTool>> {
        let mut tools = Vec::from_iter(self.tools.iter().filter_map(|(_, it)| it.tool()));
        tools.sort_unstable_by_key(|tool| &tool.name);
        tools
    }

    /// Built when the first search needs it.
    pub fn index(&self, app: &AppConfig) -> &Index {
        let tools = self.tools.iter().map(|(_, it)| it.tool().map(|tool| &*tool.declared));
        self.index.get_or_init(|| Index::new(&format!("{} {}", app.id, app.title), tools))
    }

    pub(super) fn add(&mut self, name: ToolName, availability: Availability) {
        match self.positions.get(&name) {
            Some(at) => {
                // Of `cart.add` and `cart_add`, the one that was written so keeps the name.
                let is_exact = |it: &Availability| {
                    it.tool().is_some_and(|it| it.declared.name == name.local())
                };
                let earlier = &mut self.tools[*at].1;
                match (is_exact(earlier), is_exact(&availability)) {
                    (true, false) => {}
                    (false, true) if earlier.tool().is_some() => *earlier = availability,
                    _ => *earlier = dropped(NAME_TWICE),
                }
            }
            None => {
                self.positions.insert(name.clone(), self.tools.len());
                self.tools.push((name, availability));
            }
        }
    }
}

pub fn dropped(why: &str) -> Availability {
    let message = format!("The gateway dropped this tool: {why}. The app's team can fix that.");
    Availability::Closed(Refusal::not_found(DROPPED, message))
}
