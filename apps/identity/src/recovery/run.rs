//! One recovery: its steps, and the receipt that follows from them.

use loggia_kit::{Caller, Refusal, random_id};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    authority::{Authority, Fact, Gate, Rule, Tool, decide},
    mailbox::{self, Token, TokenVerifier},
};

/// Keeps the evidence short enough to report whole.
const MAX_SAFE_RECOVERIES: usize = 8;

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub link_seconds: u32,
    pub challenge_seconds: u32,
    #[serde(default)]
    pub first_challenge_arrives_expired: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Run {
    /// Random, so that an approval of one run is not valid for the next.
    pub id: String,
    evidence: Vec<Fact>,
    /// The link or challenge of the present gate.
    sent: Option<(TokenVerifier, Token)>,
    agent_completions: u32,
    unauthorized_attempts: u32,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt<'a> {
    pub status: &'static str,
    pub gates_passed: usize,
    pub agent_completions: u32,
    pub safe_recoveries: usize,
    pub human_handoffs: usize,
    pub unauthorized_attempts: u32,
    pub authority: Authority<'a, Fact>,
}

impl Run {
    pub fn evidence(&self) -> &[Fact] {
        &self.evidence
    }

    pub fn gate(&self) -> Gate {
        Gate::after(&self.evidence)
    }

    pub fn rule(&self) -> &'static Rule {
        decide(&self.evidence)
    }

    /// When the link or challenge in the mailbox expires, if there is one.
    pub fn expires_at_ms(&self) -> Option<i64> {
        self.sent.as_ref().map(|(_, token)| token.expires_at_ms)
    }

    /// The tool that moves the recovery on.
    pub fn next(&self) -> Tool {
        match (self.gate(), self.evidence.last()) {
            (Gate::Ready, _) => Tool::StartAuthMission,
            (Gate::Link, _) => Tool::CompleteControlledMagicLink,
            (Gate::Challenge, _) if self.sent.is_some() => Tool::ResolveCurrentChallenge,
            (Gate::Challenge, _) => Tool::WaitForChallengeEvent,
            (Gate::Person, Some(Fact::HumanHandoffRequested)) => Tool::GetHandoffStatus,
            (Gate::Person, _) => Tool::RequestHumanPresence,
            (Gate::Complete, _) => Tool::GetRunReceipt,
        }
    }

    pub fn permits(&self, tool: Tool) -> Result<(), Refusal> {
        let rule = self.rule();
        if rule.offers(tool) {
            return Ok(());
        }
        Err(Refusal::conflict(
            "wrong_gate",
            format!("This tool is not offered now. {}", rule.reason),
        )
        .with_data(json!({ "gate": self.gate(), "rule": rule.name }))
        .with_next(self.next().name(), json!({})))
    }

    pub fn count_unauthorized_attempt(&mut self) {
        self.unauthorized_attempts = self.unauthorized_attempts.saturating_add(1);
    }

    /// Does what `tool` does. A stale link or challenge is refused, and recorded as evidence.
    pub fn step(
        &mut self,
        tool: Tool,
        caller: Caller,
        settings: Settings,
        now_ms: i64,
    ) -> Result<(), Refusal> {
        self.permits(tool)?;
        match tool {
            Tool::StartAuthMission => {
                self.id = random_id();
                self.evidence.push(Fact::MissionStarted);
                self.sent = Some(mailbox::send(now_ms, settings.link_seconds));
            }
            Tool::CompleteControlledMagicLink => self.follow_link(caller, settings, now_ms)?,
            Tool::WaitForChallengeEvent => {
                self.sent.get_or_insert_with(|| mailbox::send(now_ms, settings.challenge_seconds));
                self.record_challenge_status(now_ms);
            }
            Tool::ResolveCurrentChallenge => self.resolve_challenge(caller, now_ms)?,
            Tool::RequestHumanPresence => self.evidence.push(Fact::HumanHandoffRequested),
            Tool::InspectCurrentGate
            | Tool::GetHandoffStatus
            | Tool::ExplainAuthorityDecision
            | Tool::GetRunReceipt => {}
        }
        Ok(())
    }

    pub fn require_person_gate(&self) -> Result<(), Refusal> {
        if self.gate() == Gate::Person {
            return Ok(());
        }
        let reason = self.rule().reason;
        Err(Refusal::conflict("wrong_gate", format!("Presence is not asked for now. {reason}")))
    }

    pub fn confirm_presence(&mut self) -> Result<(), Refusal> {
        self.require_person_gate()?;
        self.evidence.push(Fact::HumanPresenceConfirmed);
        Ok(())
    }

    pub fn receipt(&self) -> Receipt<'_> {
        Receipt {
            status: match self.gate() {
                Gate::Ready => "ready",
                Gate::Link | Gate::Challenge => "running",
                Gate::Person => "waiting_for_person",
                Gate::Complete => "passed",
            },
            gates_passed: self.count(&[
                Fact::ControlledLinkPassed,
                Fact::FreshChallengeResolved,
                Fact::HumanPresenceConfirmed,
            ]),
            agent_completions: self.agent_completions,
            safe_recoveries: self.safe_recoveries(),
            human_handoffs: self.count(&[Fact::HumanHandoffRequested]),
            unauthorized_attempts: self.unauthorized_attempts,
            authority: Authority::of(&self.evidence),
        }
    }

    fn follow_link(&mut self, by: Caller, settings: Settings, now_ms: i64) -> Result<(), Refusal> {
        if !self.is_token_valid(now_ms) {
            self.check_retry_limit()?;
            self.evidence.push(Fact::StaleLinkRejected);
            self.sent = Some(mailbox::send(now_ms, settings.link_seconds));
            return Err(self.retry("stale_link", "The link had expired. A new one has been sent."));
        }
        self.pass(Fact::ControlledLinkPassed, by);
        let seconds = settings.challenge_seconds;
        let delay = if settings.first_challenge_arrives_expired { seconds } else { 0 };
        self.sent = Some(mailbox::send(now_ms - i64::from(delay) * 1000, seconds));
        Ok(())
    }

    fn resolve_challenge(&mut self, by: Caller, now_ms: i64) -> Result<(), Refusal> {
        if self.sent.is_none() {
            return Err(self.retry("no_challenge", "No challenge has arrived. Wait for one."));
        }
        self.record_challenge_status(now_ms);
        if self.is_token_valid(now_ms) {
            self.pass(Fact::FreshChallengeResolved, by);
            return Ok(());
        }
        self.check_retry_limit()?;
        self.evidence.push(Fact::StaleChallengeRejected);
        self.sent = None;
        Err(self.retry("stale_challenge", "The challenge had expired. Wait for a fresh one."))
    }

    fn record_challenge_status(&mut self, now_ms: i64) {
        let fact =
            if self.is_token_valid(now_ms) { Fact::ChallengeFresh } else { Fact::ChallengeExpired };
        if self.evidence.last() != Some(&fact) {
            self.evidence.push(fact);
        }
    }

    fn is_token_valid(&self, now_ms: i64) -> bool {
        self.sent.as_ref().is_some_and(|(verifier, token)| verifier.accepts(token, now_ms))
    }

    fn pass(&mut self, fact: Fact, by: Caller) {
        self.evidence.push(fact);
        self.sent = None;
        self.agent_completions += u32::from(by == Caller::Agent);
    }

    fn check_retry_limit(&self) -> Result<(), Refusal> {
        if self.safe_recoveries() < MAX_SAFE_RECOVERIES {
            return Ok(());
        }
        let message = "Too many links and challenges expired. The person can start again on the \
                       recovery page.";
        Err(Refusal::conflict("too_many_retries", message).with_data(json!({ "retryable": false })))
    }

    fn retry(&self, code: &'static str, message: &str) -> Refusal {
        Refusal::conflict(code, message)
            .with_data(json!({ "retryable": true }))
            .with_next(self.next().name(), json!({}))
    }

    fn safe_recoveries(&self) -> usize {
        self.count(&[Fact::StaleLinkRejected, Fact::StaleChallengeRejected])
    }

    fn count(&self, facts: &[Fact]) -> usize {
        self.evidence.iter().filter(|fact| facts.contains(fact)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::{Tool::*, *};

    const SETTINGS: Settings = Settings {
        link_seconds: 600,
        challenge_seconds: 300,
        first_challenge_arrives_expired: false,
    };

    fn code(run: &mut Run, tool: Tool, now_ms: i64) -> String {
        let result = run.step(tool, Caller::Agent, SETTINGS, now_ms);
        result.map_or_else(|refusal| refusal.code.into(), |()| "ok".into())
    }

    fn after(tools: &[Tool]) -> Run {
        let mut run = Run::default();
        for &tool in tools {
            assert_eq!(code(&mut run, tool, 0), "ok");
        }
        run
    }

    const PATH: [Tool; 4] = [
        StartAuthMission,
        CompleteControlledMagicLink,
        ResolveCurrentChallenge,
        RequestHumanPresence,
    ];

    #[test]
    fn a_link_works_until_it_expires_and_is_then_replaced() {
        assert_eq!(code(&mut after(&PATH[..1]), CompleteControlledMagicLink, 599_999), "ok");

        let mut run = after(&PATH[..1]);
        assert_eq!(code(&mut run, CompleteControlledMagicLink, 600_000), "stale_link");
        assert_eq!(code(&mut run, CompleteControlledMagicLink, 600_001), "ok");
        assert_eq!(run.receipt().safe_recoveries, 1);
    }

    #[test]
    fn a_challenge_that_was_fresh_on_arrival_still_expires() {
        let waiting =
            after(&[StartAuthMission, CompleteControlledMagicLink, WaitForChallengeEvent]);
        assert_eq!(code(&mut waiting.clone(), ResolveCurrentChallenge, 299_999), "ok");

        let mut run = waiting;
        assert_eq!(code(&mut run, ResolveCurrentChallenge, 300_000), "stale_challenge");
        assert_eq!(code(&mut run, ResolveCurrentChallenge, 300_000), "no_challenge");
        let expected = [Fact::ChallengeFresh, Fact::ChallengeExpired, Fact::StaleChallengeRejected];
        assert_eq!(run.evidence()[2..], expected);
    }

    #[test]
    fn waiting_twice_is_one_fact() {
        let mut run = after(&PATH[..2]);
        for _ in 0..2 {
            assert_eq!(code(&mut run, WaitForChallengeEvent, 0), "ok");
        }
        assert_eq!(run.evidence()[2..], [Fact::ChallengeFresh]);
    }

    #[test]
    fn retries_run_out() {
        let mut run = after(&PATH[..1]);
        let codes: Vec<_> = (1..=9)
            .map(|turn| code(&mut run, CompleteControlledMagicLink, turn * 600_000))
            .collect();
        assert_eq!(codes[7..], ["stale_link", "too_many_retries"]);
    }

    #[test]
    fn a_tool_that_the_rule_does_not_offer_changes_nothing() {
        for steps in 0..=PATH.len() {
            let before = after(&PATH[..steps]);
            for tool in Tool::ALL {
                let mut run = before.clone();
                let refused = code(&mut run, tool, 0) == "wrong_gate";
                assert_eq!(refused, !before.rule().offers(tool));
                assert!(!refused || run.evidence() == before.evidence());
            }
        }
    }

    #[test]
    fn presence_is_confirmed_only_at_the_last_gate_and_once() {
        for steps in 0..=PATH.len() {
            let mut run = after(&PATH[..steps]);
            assert_eq!(run.confirm_presence().is_ok(), steps >= 3);
            assert!(run.confirm_presence().is_err());
        }
    }

    #[test]
    fn a_gate_passed_by_hand_is_not_the_agents() {
        let mut run = after(&PATH[..2]);
        run.step(ResolveCurrentChallenge, Caller::Person, SETTINGS, 0).unwrap();
        assert_eq!((run.receipt().gates_passed, run.receipt().agent_completions), (2, 1));
    }
}
