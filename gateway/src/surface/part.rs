//! One app's part of a session's surface.

use std::{borrow::Cow, sync::Arc, time::Duration};

use loggia_protocol::Refusal;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::{
    lists::{Listing, Stamp},
    offer::{Offer, Standing},
    tool::VettedTool,
};
use crate::{
    config::ToolSource,
    estate::Entry,
    live::Push,
    policy::{Policy, Subject},
};

/// How long one app's list may hold up the others'.
pub const PATIENCE: Duration = Duration::from_millis(750);

pub struct Part {
    pub entry: Entry,
    pub status: Status,
    pub offer: Option<Arc<Offer>>,
    policy: Arc<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Up,
    Down,
    Loading,
    /// Only a frame can tell: the app has a login of its own to pass.
    NeedsSignin,
}

impl Part {
    /// Each app's part, asking those whose lists are not current all at once.
    pub async fn gather(entries: Vec<Entry>, policy: &Arc<Policy>) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut late = Vec::new();
        for entry in entries {
            let (part, is_current) = Self::from_cache(entry, policy);
            if !is_current {
                let entry = part.entry.clone();
                let fetch = async move { entry.app.lists.fetch(&entry, Stamp::default()).await };
                late.push((parts.len(), tokio::spawn(fetch)));
            }
            parts.push(part);
        }

        let deadline = Instant::now() + PATIENCE;
        for (at, mut fetch) in late {
            let entry = parts[at].entry.clone();
            match timeout_at(deadline, &mut fetch).await {
                Ok(listing) => parts[at] = Self::new(entry, listing.ok().as_deref(), policy),
                // The part stays as it last was, and the tab hears when there is more to fetch.
                Err(_) => drop(tokio::spawn(async move {
                    _ = fetch.await;
                    let push = Push::Tools { app: entry.app.id().into() };
                    entry.app.live.tell(&entry.session.person.sub, push);
                })),
            }
        }
        parts
    }

    pub fn offering(entry: Entry, offer: Arc<Offer>, policy: &Arc<Policy>) -> Self {
        Self { entry, status: Status::Up, offer: Some(offer), policy: policy.clone() }
    }

    /// The tools that an agent is offered.
    pub fn listed(&self) -> impl Iterator<Item = &Arc<VettedTool>> {
        self.judged().filter_map(|(_, verdict)| verdict.ok())
    }

    /// The tools that it is not, and why.
    pub fn absent(&self) -> impl Iterator<Item = (&str, Cow<'_, Refusal>)> {
        self.judged().filter_map(|(name, verdict)| Some((name, verdict.err()?)))
    }

    /// Those of them that only the app's state withholds.
    pub fn not_now(&self) -> impl Iterator<Item = (&Arc<VettedTool>, &Refusal)> {
        self.offer.iter().flat_map(|offer| &offer.tools).filter_map(|(_, standing)| {
            let Standing::NotNow(tool, why) = standing else { return None };
            self.kept_from_agents(tool).is_none().then(|| (self.as_listed(tool), why))
        })
    }

    /// The [steady list](Offer::steady), less what is kept from agents.
    pub fn steady(&self) -> impl Iterator<Item = &Arc<VettedTool>> {
        let tools = self.offer.iter().flat_map(|offer| offer.steady());
        tools.filter(|tool| self.kept_from_agents(tool).is_none()).map(|tool| self.as_listed(tool))
    }

    fn judged(&self) -> impl Iterator<Item = (&str, Result<&Arc<VettedTool>, Cow<'_, Refusal>>)> {
        self.offer.iter().flat_map(|offer| &offer.tools).map(|(name, standing)| {
            let verdict = match standing {
                Standing::Offered(tool) => self
                    .kept_from_agents(tool)
                    .map(Cow::Owned)
                    .map_or(Ok(self.as_listed(tool)), Err),
                Standing::NotNow(tool, refusal) => {
                    Err(self.kept_from_agents(tool).map_or(Cow::Borrowed(refusal), Cow::Owned))
                }
                Standing::Closed(refusal) => Err(Cow::Borrowed(refusal)),
            };
            (name.as_str(), verdict)
        })
    }

    /// Why an agent is not offered a tool, whatever the app's state.
    fn kept_from_agents(&self, tool: &VettedTool) -> Option<Refusal> {
        let denial = self.policy.always_denies(Subject::new(&self.entry.session.person, tool));
        denial.or_else(|| tool.declared.person_only.then(|| person_only(&self.entry)))
    }

    fn as_listed<'t>(&self, tool: &'t Arc<VettedTool>) -> &'t Arc<VettedTool> {
        let subject = Subject::new(&self.entry.session.person, tool);
        if self.policy.may_confirm(subject) { tool.approvable() } else { tool }
    }

    fn without_tools(entry: Entry, status: Status, policy: &Arc<Policy>) -> Self {
        Self { entry, status, offer: None, policy: policy.clone() }
    }

    fn from_cache(entry: Entry, policy: &Arc<Policy>) -> (Self, bool) {
        let app = &entry.app;
        if !app.copies.any_up() {
            return (Self::without_tools(entry, Status::Down, policy), true);
        }
        if app.config.tools != ToolSource::Server {
            return (Self::without_tools(entry, Status::Up, policy), true);
        }
        let last = app.lists.last(&entry);
        let is_current = last.as_ref().is_some_and(|last| app.lists.is_current(&entry, last));
        (Self::new(entry, last.as_deref(), policy), is_current)
    }

    fn new(entry: Entry, listing: Option<&Listing>, policy: &Arc<Policy>) -> Self {
        match listing.map(|listing| &listing.offer) {
            Some(Ok(offer)) => Self::offering(entry, offer.clone(), policy),
            Some(Err(_)) => Self::without_tools(entry, Status::Down, policy),
            None => Self::without_tools(entry, Status::Loading, policy),
        }
    }
}

pub fn person_only(entry: &Entry) -> Refusal {
    let title = &entry.app.config.title;
    let message = format!("Only the person can do this, with a button in {title}. Ask them to.");
    Refusal::forbidden("person_only", message)
        .with_next("open_app", serde_json::json!({ "app": entry.app.id() }))
}
