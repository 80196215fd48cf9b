//! Vets tool lists. Equal lists and equal tools are held once, however many sessions have them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use http::StatusCode;
use loggia_protocol::{Digest, Refusal, Tool, ToolList, well_formed};
use moka::sync::Cache;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Availability, ToolSet, VettedTool, name_in,
    source::import::LeftOut,
    tool_set::{DROPPED, dropped},
};
use crate::{
    apps::upstream::Failure,
    base::{
        json,
        tool_name::ToolName,
        usage::{Held, Usage},
    },
};

const MAX_TOOLS: usize = 2000;
/// A frame's list is vetted again for each request that brings it.
pub const MAX_PAGE_TOOLS: usize = 256;
/// The most entries that are read of `tools`, and of `withheld`. The rest are ignored.
const MAX_ENTRIES: usize = 2 * MAX_TOOLS;
const MAX_REFUSAL_BYTES: usize = 4096;
/// What an entry takes besides its tool or its refusal.
const ENTRY_BYTES: usize = 400;
/// A cache's size does not bound the memory, since each session keeps its own list regardless.
const MAX_BYTES: usize = 256 << 20;
/// A person is charged for the lists and tools that they were the first to get.
const MAX_BYTES_PER_PERSON: usize = 96 << 20;
/// Tools that no list has any more are kept up to this, since they often come back.
const CACHED_BYTES: usize = 32 << 20;

type Parse = fn(&str, &str) -> Result<VettedTool, String>;

/// An imported list before it is vetted. As text, it takes a tenth of the memory.
#[derive(Default)]
pub struct Descriptors {
    tools: Vec<json::Json>,
    left_out: Vec<(String, String)>,
}

impl Descriptors {
    pub fn new(tools: impl Iterator<Item = Result<Tool, LeftOut>>) -> Self {
        let mut all = Self::default();
        for tool in tools.take(MAX_ENTRIES) {
            match tool {
                Ok(tool) => all.tools.push(json::raw(&tool)),
                Err(LeftOut { name, reason }) => all.left_out.push((name, reason)),
            }
        }
        all
    }

    pub fn bytes(&self) -> usize {
        self.tools.iter().map(|tool| tool.get().len()).sum()
    }
}

/// The lists and tools that one app has been seen to offer.
pub struct ToolCache {
    app: String,
    lists: Mutex<HashMap<Digest, Weak<ToolSet>>>,
    tools: Cache<Digest, (Vetted, Arc<Held>)>,
    memory: Usage,
}

/// The error says why the tool is dropped.
type Vetted = Result<Arc<VettedTool>, String>;

impl ToolCache {
    pub fn new(app: &str) -> Self {
        let tools = Cache::builder().max_capacity(CACHED_BYTES as u64);
        let tools = tools.weigher(|_, (_, held): &(Vetted, Arc<Held>)| held.amount as u32);
        Self {
            app: app.into(),
            lists: Mutex::default(),
            tools: tools.build(),
            memory: Usage::default(),
        }
    }

    /// `sub` is charged for whatever is new.
    pub fn list(&self, sub: &str, json: &[u8]) -> Result<Arc<ToolSet>, Failure> {
        self.intern(sub, Digest::of_bytes(json), |digest| {
            let json = well_formed(json);
            let list = parse_list(&json)
                .map_err(|cause| Failure::Invalid(format!("is not a tool list ({cause})")))?;
            Ok(self.vet_list(sub, digest, list, VettedTool::parse))
        })
    }

    /// With no `sub`, it is everybody's list.
    pub fn imported_list(
        &self,
        sub: Option<&str>,
        Descriptors { tools: descriptors, left_out }: Descriptors,
        parse: Parse,
    ) -> Result<Arc<ToolSet>, Failure> {
        // Tool by tool, since the whole list may be megabytes.
        let each = Vec::from_iter(descriptors.iter().map(|tool| Digest::of_bytes(tool.get())));
        let digest = Digest::of(&(each, &left_out, sub.is_none()));
        let holder = sub.unwrap_or_default();
        self.intern(holder, digest, |digest| {
            let tools = descriptors.iter().map(AsRef::as_ref).collect();
            let list =
                ToolList { tools, withheld: Vec::new(), depends_only_on_roles: sub.is_none() };
            let mut list = self.vet_list(holder, digest, list, parse);
            for (name, reason) in left_out {
                list.add(ToolName::new(&self.app, &name), dropped(&reason));
            }
            Ok(list)
        })
    }

    fn intern(
        &self,
        sub: &str,
        digest: Digest,
        vet: impl FnOnce(Digest) -> Result<ToolSet, Failure>,
    ) -> Result<Arc<ToolSet>, Failure> {
        let known = |lists: &HashMap<_, Weak<ToolSet>>| lists.get(&digest).and_then(Weak::upgrade);
        if let Some(list) = known(&self.lists.lock()) {
            return Ok(list);
        }
        // Everybody's list replaces the one before it, which still counts.
        let is_over_share = !sub.is_empty() && self.memory.of(sub) > MAX_BYTES_PER_PERSON;
        if self.memory.total() > MAX_BYTES || is_over_share {
            let how = "is one more tool list, where other sessions' lists take all the room";
            return Err(Failure::Invalid(how.into()));
        }
        let list = Arc::new(vet(digest)?);
        // Left to itself, the cache evicts only after dozens of inserts.
        self.tools.run_pending_tasks();
        let mut lists = self.lists.lock();
        if lists.len() == lists.capacity() {
            lists.retain(|_, list| list.strong_count() > 0);
        }
        let list = known(&lists).unwrap_or(list);
        lists.insert(digest, Arc::downgrade(&list));
        Ok(list)
    }

    /// A frame's list. Any browser can make these up, so only its tools are remembered.
    pub fn page_list(&self, sub: &str, mut tools: Vec<&RawValue>) -> Arc<ToolSet> {
        let excess = tools.split_off(tools.len().min(MAX_PAGE_TOOLS));
        let list = ToolList { tools, withheld: Vec::new(), depends_only_on_roles: false };
        let mut list = self.vet_list(sub, Digest::default(), list, VettedTool::parse_from_page);
        // One past the limit is enough to say that there is one.
        if let Some(first) = excess.first() {
            let why = format!("the app has more than {MAX_PAGE_TOOLS} tools");
            list.add(ToolName::new(&self.app, &label(first, MAX_PAGE_TOOLS)), dropped(&why));
        }
        list.into()
    }

    /// Each tool that is dropped from a list that some session has now, with the reason.
    pub fn dropped(&self) -> BTreeMap<String, String> {
        let lists = Vec::from_iter(self.lists.lock().values().filter_map(Weak::upgrade));
        let tools = lists.iter().flat_map(|list| &list.tools);
        let dropped = tools.filter_map(|(name, availability)| match availability {
            Availability::Closed(why) if why.code == DROPPED => Some((name, &why.message)),
            _ => None,
        });
        dropped.map(|(name, why)| (name.to_string(), why.clone())).collect()
    }

    fn vet_list(
        &self,
        sub: &str,
        digest: Digest,
        declared: ToolList<&RawValue>,
        parse: Parse,
    ) -> ToolSet {
        let (app, depends_only_on_roles) = (&*self.app, declared.depends_only_on_roles);
        let mut list = ToolSet::default();
        (list.digest, list.depends_only_on_roles) = (digest, depends_only_on_roles);
        for (position, descriptor) in declared.tools.into_iter().take(MAX_ENTRIES).enumerate() {
            match self.vet(sub, descriptor, position, parse, &mut list.held) {
                Ok(tool) => list.add(tool.name.clone(), Availability::Available(tool)),
                Err(why) => {
                    list.add(ToolName::new(app, &label(descriptor, position)), dropped(&why));
                }
            }
        }
        for mut withheld in declared.withheld.into_iter().take(MAX_ENTRIES) {
            let name = ToolName::new(app, &withheld.name);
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
                Ok(tool) => parsed_bytes(descriptor.get()) + tool.pattern_bytes(),
                Err(why) => {
                    let tool = ToolName::new(app, &label(descriptor, position));
                    tracing::warn!(app, tool = &*tool, why, "dropped a tool");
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

/// What to call a descriptor that failed vetting.
fn label(descriptor: &RawValue, position: usize) -> String {
    name_in(descriptor.get()).unwrap_or_else(|| format!("tool-{}", position + 1))
}

/// Refusals are held parsed, so a number in one that would be rounded becomes text.
fn parse_list(json: &[u8]) -> serde_json::Result<ToolList<&RawValue>> {
    #[derive(Deserialize)]
    struct List<T> {
        withheld: Vec<Withheld<T>>,
    }
    #[derive(Deserialize)]
    struct Withheld<T> {
        refusal: T,
    }
    let mut list: ToolList<&RawValue> = serde_json::from_slice(json)?;
    if !list.withheld.is_empty() {
        let as_written: List<&RawValue> = serde_json::from_slice(json)?;
        for (parsed, written) in list.withheld.iter_mut().zip(as_written.withheld) {
            parsed.refusal = serde_json::from_str(&json::quote_long_numbers(written.refusal))?;
        }
    }
    Ok(list)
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

    fn refusal_in(list: &str, tool: &str) -> Refusal {
        let list = ToolCache::new("door").list("chen", list.as_bytes()).ok().unwrap();
        let Some(Availability::Closed(refusal)) = list.get(tool) else { panic!("it is open") };
        refusal.clone()
    }

    #[test]
    fn no_number_in_a_refusal_is_rounded() {
        let exact = r#"18446744073709551615,0.30000000000000004,1.5,"\"1234567890123456789012""#;
        let [long, fine] = ["-18446744073709551616", "0.12345678901234567890"];
        let refusal = format!(r#"{{"code":"no","message":"No.","data":[{exact},{long},{fine}]}}"#);
        let list = format!(r#"{{"tools":[],"withheld":[{{"name":"a","refusal":{refusal}}}]}}"#);
        let data = refusal_in(&list, "door_a").data.unwrap().to_string();
        assert_eq!(data, format!(r#"[{exact},"{long}","{fine}"]"#));
    }

    #[test]
    fn a_dropped_tool_is_told_which_field_is_wrong() {
        let list = r#"{"tools": [{"name": "a", "description": null}]}"#;
        assert!(refusal_in(list, "door_a").message.contains("description: invalid type: null"));
    }
}
