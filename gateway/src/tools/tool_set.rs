//! An app's tool list, vetted. Equal lists and equal tools are held once, however many sessions
//! have them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use http::StatusCode;
use loggia_protocol::{Digest, Refusal, ToolList, well_formed};
use moka::sync::Cache;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::VettedTool;
use crate::{
    apps::upstream::Failure,
    base::{
        json,
        tool_name::ToolName,
        usage::{Held, Usage},
    },
};

const MAX_TOOLS: usize = 256;
/// Of `tools`, and of `withheld`. Those past it are not even explained.
const MAX_ENTRIES: usize = 2 * MAX_TOOLS;
const MAX_REFUSAL_BYTES: usize = 4096;
/// Enough of a bad name to recognize it by.
const SHOWN_NAME_CHARS: usize = 100;
/// What an entry takes besides its tool or its refusal.
const ENTRY_BYTES: usize = 400;
/// A cache's size does not bound the memory, since each session keeps its own list regardless.
const MAX_BYTES: usize = 256 << 20;
/// Of the lists and tools that one person was the first to get.
const MAX_BYTES_PER_PERSON: usize = 96 << 20;
/// Each of the two caches keeps at most this much alive.
const CACHED_BYTES: usize = 24 << 20;
const DROPPED: &str = "dropped";

type Parse = fn(&str, &str) -> Result<VettedTool, String>;

#[derive(Default)]
pub struct ToolSet {
    pub digest: Digest,
    pub depends_only_on_roles: bool,
    /// By registered name, in the app's order.
    pub tools: Vec<(ToolName, Availability)>,
    positions: HashMap<ToolName, usize>,
    /// Its own memory, and its tools', which other lists may share.
    held: Vec<Arc<Held>>,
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

    fn add(&mut self, name: ToolName, availability: Availability) {
        match self.positions.get(&name) {
            Some(at) => self.tools[*at].1 = dropped("the app lists its name twice"),
            None => {
                self.positions.insert(name.clone(), self.tools.len());
                self.tools.push((name, availability));
            }
        }
    }
}

/// The lists and tools that one app has been seen to offer.
pub struct ToolCache {
    app: String,
    lists: Cache<Digest, Arc<ToolSet>>,
    tools: Cache<Digest, (Vetted, Arc<Held>)>,
    memory: Usage,
}

/// The error says why the tool is dropped.
type Vetted = Result<Arc<VettedTool>, String>;

impl ToolCache {
    pub fn new(app: &str) -> Self {
        let lists =
            Cache::builder().max_capacity(CACHED_BYTES as u64).weigher(|_, list: &Arc<ToolSet>| {
                list.held.iter().map(|held| held.amount as u32).sum()
            });
        let tools = Cache::builder().max_capacity(CACHED_BYTES as u64);
        let tools = tools.weigher(|_, (_, held): &(Vetted, Arc<Held>)| held.amount as u32);
        Self {
            app: app.into(),
            lists: lists.build(),
            tools: tools.build(),
            memory: Usage::default(),
        }
    }

    /// `sub` is charged for whatever is new.
    pub fn list(&self, sub: &str, json: &[u8]) -> Result<Arc<ToolSet>, Failure> {
        let digest = Digest::of_bytes(json);
        if let Some(known) = self.lists.get(&digest) {
            return Ok(known);
        }
        if self.memory.total() > MAX_BYTES || self.memory.of(sub) > MAX_BYTES_PER_PERSON {
            let how = "is one more tool list, where other sessions' lists take all the room";
            return Err(Failure::Invalid(how.into()));
        }
        let json = well_formed(json);
        let list: ToolList<&RawValue> = serde_json::from_slice(&json)
            .map_err(|cause| Failure::Invalid(format!("is not a tool list ({cause})")))?;
        let list = Arc::new(self.vet_list(sub, digest, list, VettedTool::parse));
        self.lists.insert(digest, list.clone());
        // Left to themselves, the caches evict only after dozens of inserts.
        self.lists.run_pending_tasks();
        self.tools.run_pending_tasks();
        Ok(list)
    }

    /// A frame's list. Any browser can make these up, so only its tools are remembered.
    pub fn page_list(&self, sub: &str, mut tools: Vec<&RawValue>) -> Arc<ToolSet> {
        // One past the limit is enough to say that there is one.
        tools.truncate(MAX_TOOLS + 1);
        let list = ToolList { tools, withheld: Vec::new(), depends_only_on_roles: false };
        Arc::new(self.vet_list(sub, Digest::default(), list, VettedTool::parse_from_page))
    }

    /// Each tool that is dropped from a list that some session has now, with the reason.
    pub fn dropped(&self) -> BTreeMap<String, String> {
        let mut dropped = BTreeMap::new();
        // The cache and this loop each hold one reference.
        for (_, list) in self.lists.iter().filter(|(_, list)| Arc::strong_count(list) > 2) {
            dropped.extend(list.tools.iter().filter_map(
                |(name, availability)| match availability {
                    Availability::Closed(why) if why.code == DROPPED => {
                        Some((name.to_string(), why.message.clone()))
                    }
                    _ => None,
                },
            ));
        }
        dropped
    }

    fn vet_list(
        &self,
        sub: &str,
        digest: Digest,
        declared: ToolList<&RawValue>,
        parse: Parse,
    ) -> ToolSet {
        let (app, depends_only_on_roles) = (&*self.app, declared.depends_only_on_roles);
        let mut list = ToolSet { digest, depends_only_on_roles, ..ToolSet::default() };
        for (position, descriptor) in declared.tools.into_iter().take(MAX_ENTRIES).enumerate() {
            match self.vet(sub, descriptor, position, parse, &mut list.held) {
                Ok(tool) => list.add(tool.name.clone(), Availability::Available(tool)),
                Err(why) => {
                    list.add(ToolName::new(app, &name_in(descriptor, position)), dropped(&why));
                }
            }
        }
        for mut withheld in declared.withheld.into_iter().take(MAX_ENTRIES) {
            let name = ToolName::new(app, &shown(&withheld.name));
            if let Some(next) = &mut withheld.refusal.next {
                next.tool = ToolName::new(app, &next.tool).to_string();
            }
            let vetted =
                withheld.tool.map(|it| self.vet(sub, it, list.tools.len(), parse, &mut list.held));
            let availability = match vetted {
                _ if json::raw(&withheld.refusal).get().len() > MAX_REFUSAL_BYTES => {
                    dropped("the refusal that withholds it is larger than 4 KiB")
                }
                Some(Ok(tool)) if tool.name == name => Availability::NotNow(tool, withheld.refusal),
                Some(Ok(_)) => dropped("it is withheld under another name than its descriptor's"),
                Some(Err(why)) => dropped(&why),
                None => Availability::Closed(Refusal {
                    status: StatusCode::FORBIDDEN,
                    ..withheld.refusal
                }),
            };
            list.add(name, availability);
        }
        let own = list.tools.iter().map(|(_, availability)| match availability {
            Availability::Available(_) => ENTRY_BYTES,
            Availability::NotNow(_, refusal) | Availability::Closed(refusal) => {
                ENTRY_BYTES + parsed_bytes(json::raw(refusal).get())
            }
        });
        list.held.push(self.memory.hold(sub, ENTRY_BYTES + own.sum::<usize>()).into());
        list
    }

    fn vet(
        &self,
        sub: &str,
        descriptor: &RawValue,
        position: usize,
        parse: Parse,
        held: &mut Vec<Arc<Held>>,
    ) -> Vetted {
        let app = &*self.app;
        if position >= MAX_TOOLS {
            return Err(format!("the app has more than {MAX_TOOLS} tools"));
        }
        let (vetted, memory) = self.tools.get_with(Digest::of_bytes(descriptor.get()), || {
            let vetted = parse(app, descriptor.get()).map(Arc::new);
            let bytes = match &vetted {
                Ok(_) => parsed_bytes(descriptor.get()),
                Err(why) => {
                    tracing::warn!(
                        app,
                        tool = name_in(descriptor, position),
                        why,
                        "dropped a tool"
                    );
                    why.len()
                }
            };
            (vetted, self.memory.hold(sub, ENTRY_BYTES + bytes).into())
        });
        held.push(memory);
        vetted
    }
}

/// About how much memory JSON takes once it is parsed, compiled and listed.
fn parsed_bytes(json: &str) -> usize {
    let values = json.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    6 * json.len() + 250 * values
}

fn shown(name: &str) -> String {
    name.chars().take(SHOWN_NAME_CHARS).collect()
}

fn dropped(why: &str) -> Availability {
    let message = format!("The gateway dropped this tool: {why}. The app's team can fix that.");
    Availability::Closed(Refusal::not_found(DROPPED, message))
}

/// Something to call a descriptor that did not pass.
fn name_in(descriptor: &RawValue, position: usize) -> String {
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    match serde_json::from_str::<Named>(descriptor.get()) {
        Ok(Named { name }) => shown(&name),
        Err(_) => format!("(tool {})", position + 1),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_steady_list_is_the_same_in_every_state() {
        let tool = |name: &str| json!({ "name": name, "description": "A tool." });
        let refusal = json!({ "code": "no", "message": "No." });
        let by_state = |name: &str| json!({ "name": name, "refusal": refusal, "tool": tool(name) });
        let by_role = json!({ "name": "audit", "refusal": refusal });
        let steady = |list: Value| {
            let list =
                ToolCache::new("door").list("chen", list.to_string().as_bytes()).ok().unwrap();
            Vec::from_iter(list.steady().iter().map(|tool| tool.name.to_string()))
        };
        for (offered, withheld) in [("open", "close"), ("close", "open")] {
            let list =
                json!({ "tools": [tool(offered)], "withheld": [by_state(withheld), by_role] });
            assert_eq!(steady(list), ["door_close", "door_open"]);
        }
    }
}
