//! The rule table: who may act at a gate, and with which tools.

use serde::{Deserialize, Serialize};

const POLICY_VERSION: &str = "1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Ready,
    Link,
    Challenge,
    Person,
    Complete,
}

/// Something that happened. It carries no data, so it cannot leak a link or a challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Fact {
    MissionStarted,
    StaleLinkRejected,
    ControlledLinkPassed,
    ChallengeExpired,
    StaleChallengeRejected,
    ChallengeFresh,
    FreshChallengeResolved,
    HumanHandoffRequested,
    HumanPresenceConfirmed,
}

/// The tools of a recovery. Confirming presence is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    StartAuthMission,
    InspectCurrentGate,
    CompleteControlledMagicLink,
    WaitForChallengeEvent,
    ResolveCurrentChallenge,
    RequestHumanPresence,
    GetHandoffStatus,
    ExplainAuthorityDecision,
    GetRunReceipt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Handoff,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Agent,
    Human,
}

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    gate: Gate,
    needs: Option<Fact>,
    pub decision: Decision,
    pub actor: Option<Actor>,
    offers: &'static [Tool],
    pub reason: &'static str,
}

/// The first rule that matches decides.
static RULES: [Rule; 6] = [
    Rule {
        name: "MISSION_CAN_START",
        gate: Gate::Ready,
        needs: None,
        decision: Decision::Allow,
        actor: Some(Actor::Agent),
        offers: &[Tool::StartAuthMission],
        reason: "No recovery is running, and the agent may start one.",
    },
    Rule {
        name: "AGENT_OWNS_ACTIVE_GATE",
        gate: Gate::Link,
        needs: None,
        decision: Decision::Allow,
        actor: Some(Actor::Agent),
        offers: &[Tool::InspectCurrentGate, Tool::CompleteControlledMagicLink],
        reason: "The recovery is at the link gate, which the agent may pass.",
    },
    Rule {
        name: "AGENT_OWNS_ACTIVE_GATE",
        gate: Gate::Challenge,
        needs: None,
        decision: Decision::Allow,
        actor: Some(Actor::Agent),
        offers: &[
            Tool::InspectCurrentGate,
            Tool::WaitForChallengeEvent,
            Tool::ResolveCurrentChallenge,
        ],
        reason: "The recovery is at the challenge gate, which the agent may pass.",
    },
    Rule {
        name: "HUMAN_HANDOFF_PENDING",
        gate: Gate::Person,
        needs: Some(Fact::HumanHandoffRequested),
        decision: Decision::Handoff,
        actor: Some(Actor::Human),
        offers: &[Tool::InspectCurrentGate, Tool::GetHandoffStatus],
        reason: "The recovery waits for the person to confirm their presence on the recovery page.",
    },
    Rule {
        name: "HUMAN_PRESENCE_REQUIRED",
        gate: Gate::Person,
        needs: None,
        decision: Decision::Handoff,
        actor: Some(Actor::Human),
        offers: &[Tool::InspectCurrentGate, Tool::RequestHumanPresence],
        reason: "Only the person can pass the last gate. The agent may ask them to.",
    },
    Rule {
        name: "RUN_COMPLETE",
        gate: Gate::Complete,
        needs: None,
        decision: Decision::Complete,
        actor: None,
        offers: &[Tool::GetHandoffStatus],
        reason: "All three gates are passed. The person can choose another account on the recovery page.",
    },
];

pub fn decide(evidence: &[Fact]) -> &'static Rule {
    let gate = Gate::after(evidence);
    RULES
        .iter()
        .find(|rule| rule.gate == gate && rule.needs.is_none_or(|fact| evidence.contains(&fact)))
        .expect("every gate has a rule that needs no fact")
}

impl Gate {
    pub fn after(evidence: &[Fact]) -> Self {
        let opened = evidence.iter().rev().find_map(|fact| match fact {
            Fact::MissionStarted => Some(Self::Link),
            Fact::ControlledLinkPassed => Some(Self::Challenge),
            Fact::FreshChallengeResolved => Some(Self::Person),
            Fact::HumanPresenceConfirmed => Some(Self::Complete),
            _ => None,
        });
        opened.unwrap_or(Self::Ready)
    }
}

impl Rule {
    pub fn offers(&self, tool: Tool) -> bool {
        Tool::ALWAYS.contains(&tool) || self.offers.contains(&tool)
    }

    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.offers.iter().copied().chain(Tool::ALWAYS)
    }
}

impl Tool {
    pub const ALWAYS: [Self; 2] = [Self::ExplainAuthorityDecision, Self::GetRunReceipt];
    pub const ALL: [Self; 9] = [
        Self::StartAuthMission,
        Self::InspectCurrentGate,
        Self::CompleteControlledMagicLink,
        Self::WaitForChallengeEvent,
        Self::ResolveCurrentChallenge,
        Self::RequestHumanPresence,
        Self::GetHandoffStatus,
        Self::ExplainAuthorityDecision,
        Self::GetRunReceipt,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::StartAuthMission => "start_auth_mission",
            Self::InspectCurrentGate => "inspect_current_gate",
            Self::CompleteControlledMagicLink => "complete_controlled_magic_link",
            Self::WaitForChallengeEvent => "wait_for_challenge_event",
            Self::ResolveCurrentChallenge => "resolve_current_challenge",
            Self::RequestHumanPresence => "request_human_presence",
            Self::GetHandoffStatus => "get_handoff_status",
            Self::ExplainAuthorityDecision => "explain_authority_decision",
            Self::GetRunReceipt => "get_run_receipt",
        }
    }
}

/// A decision as tools and receipts report it. The lab's proofs have facts of their own.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority<'a, F> {
    policy_version: &'static str,
    decision: Decision,
    actor: Option<Actor>,
    rule: &'a str,
    evidence: &'a [F],
}

impl<'a> Authority<'a, Fact> {
    pub fn of(evidence: &'a [Fact]) -> Self {
        let &Rule { decision, actor, name: rule, .. } = decide(evidence);
        Self { policy_version: POLICY_VERSION, decision, actor, rule, evidence }
    }
}

impl<'a> Authority<'a, String> {
    pub fn handoff(rule: &'a str, evidence: &'a [String]) -> Self {
        let (decision, actor) = (Decision::Handoff, Some(Actor::Human));
        Self { policy_version: POLICY_VERSION, decision, actor, rule, evidence }
    }
}
