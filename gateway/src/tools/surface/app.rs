//! One app's part of a session's surface.

use std::{borrow::Cow, sync::Arc, time::Duration};

use loggia_protocol::Refusal;
use tokio::time::{Instant, timeout_at};

use crate::{
    apps::{AppAccess, health::ReplicaCount},
    base::push::Push,
    policy::Policy,
    tools::{AppTools, Availability, Frames, Freshness, Listing, Status, VettedTool},
};

/// How long one app's list may hold up the others'.
pub const LIST_WAIT: Duration = Duration::from_millis(750);

pub struct AppSurface {
    pub access: AppAccess,
    pub listing: Listing,
    /// Only while the app works without some of them.
    pub replicas: Option<ReplicaCount>,
    source: Arc<AppTools>,
    policy: Arc<Policy>,
}

impl AppSurface {
    /// Each app's part, asking those whose lists are not current all at once.
    pub async fn gather(
        apps: Vec<(&Arc<AppTools>, AppAccess)>,
        frames: &Frames,
        policy: &Arc<Policy>,
    ) -> Vec<Self> {
        let (mut parts, mut fetches) = (Vec::new(), Vec::new());
        for (tools, access) in apps {
            let (listing, freshness) = match tools.app.tool_replicas().any_up() {
                true => tools.cached(&access, frames),
                false => (Listing::without_tools(Status::Down), Freshness::Exact),
            };
            if freshness == Freshness::Stale {
                let (shared, access) = (tools.clone(), access.clone());
                let fetch = tokio::spawn(async move { shared.fetch(&access, false).await });
                fetches.push((parts.len(), tools, fetch));
            }
            parts.push(Self::new(tools, access, listing, policy));
        }

        let deadline = Instant::now() + LIST_WAIT;
        for (at, tools, mut fetch) in fetches {
            if let Ok(fetched) = timeout_at(deadline, &mut fetch).await {
                parts[at].listing = fetched.unwrap_or(Listing::without_tools(Status::Loading));
            } else {
                // The part stays as it last was, and the tab hears when there is more to fetch.
                let (tools, sub) = (tools.clone(), parts[at].access.session.person.sub.clone());
                tokio::spawn(async move {
                    _ = fetch.await;
                    tools.push.send(Some(&sub), Push::Tools { app: tools.app.id().into() });
                });
            }
        }
        parts
    }

    pub fn new(
        source: &Arc<AppTools>,
        access: AppAccess,
        listing: Listing,
        policy: &Arc<Policy>,
    ) -> Self {
        let replicas = ReplicaCount::if_degraded(&source.app);
        Self { access, listing, replicas, source: source.clone(), policy: policy.clone() }
    }

    /// The tools that an agent is offered.
    pub fn listed(&self) -> impl Iterator<Item = &Arc<VettedTool>> {
        self.verdicts().filter_map(|(_, verdict)| verdict.ok())
    }

    /// The tools that an agent is not offered, and why.
    pub fn absent(&self) -> impl Iterator<Item = (&str, Cow<'_, Refusal>)> {
        self.verdicts().filter_map(|(name, verdict)| Some((name, verdict.err()?)))
    }

    /// Whether the app's state withholds a tool that an agent could otherwise use.
    pub fn withholds_by_state(&self) -> bool {
        self.listing.tools.iter().flat_map(|list| &list.tools).any(|(_, availability)| {
            matches!(availability, Availability::NotNow(tool, _) if self.why_hidden(tool).is_none())
        })
    }

    /// The [steady list](crate::tools::ToolSet::steady), less what is kept from agents.
    pub fn steady(&self) -> impl Iterator<Item = &Arc<VettedTool>> {
        let tools = self.listing.tools.iter().flat_map(|list| list.steady());
        tools.filter(|tool| self.why_hidden(tool).is_none()).map(|tool| self.as_listed(tool))
    }

    /// For each tool of the list, whether a search may show it.
    pub fn findable(&self) -> Vec<bool> {
        let rules =
            self.policy.rules_that_hide(self.access.app.id(), &self.access.session.person.roles);
        let has_routes = self.access.is_restricted();
        let is_findable = |tool: &Arc<VettedTool>| match has_routes
            || rules.iter().any(|it| it.covers_tool(&tool.name))
        {
            true => self.why_hidden(tool).is_none(),
            false => !tool.declared.person_only && tool.outside_scope(&self.access).is_none(),
        };
        let tools = self.listing.tools.iter().flat_map(|list| &list.tools);
        tools.map(|(_, it)| it.tool().is_some_and(is_findable)).collect()
    }

    fn verdicts(&self) -> impl Iterator<Item = (&str, Result<&Arc<VettedTool>, Cow<'_, Refusal>>)> {
        self.listing.tools.iter().flat_map(|list| &list.tools).map(|(name, availability)| {
            let verdict = match availability {
                Availability::Available(tool) => {
                    self.why_hidden(tool).map(Cow::Owned).map_or(Ok(self.as_listed(tool)), Err)
                }
                Availability::NotNow(tool, refusal) => {
                    Err(self.why_hidden(tool).map_or(Cow::Borrowed(refusal), Cow::Owned))
                }
                Availability::Closed(refusal) => Err(Cow::Borrowed(refusal)),
            };
            (&**name, verdict)
        })
    }

    /// Why an agent is not offered a tool, whatever the app's state.
    fn why_hidden(&self, tool: &VettedTool) -> Option<Refusal> {
        let denial = self.policy.always_denies(tool.called_by(&self.access));
        denial
            .or_else(|| tool.declared.person_only.then(|| person_only(&self.access)))
            .or_else(|| tool.outside_scope(&self.access))
            .or_else(|| self.source.barred_by_routes(&self.access, tool))
    }

    pub fn as_listed<'t>(&self, tool: &'t Arc<VettedTool>) -> &'t Arc<VettedTool> {
        let subject = tool.called_by(&self.access);
        if self.policy.may_confirm(subject) { tool.approvable() } else { tool }
    }
}

pub fn person_only(access: &AppAccess) -> Refusal {
    let title = &access.app.config.title;
    let message = format!("Only the person can do this, with a button in {title}. Ask them to.");
    Refusal::forbidden("person_only", message)
        .with_next("open_app", serde_json::json!({ "app": access.app.id() }))
}
