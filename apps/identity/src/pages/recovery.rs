//! The recovery: its gates, the next step, the deciding rule and the receipt.

use loggia_kit::{
    format,
    ui::{badge, stat},
};
use maud::{Markup, html};
use serde_json::json;

use super::{View, serialized_name};
use crate::recovery::{
    CONFIRM_PRESENCE,
    authority::{Actor, Fact, Gate, Tool},
    run::Run,
};

pub fn show(view: &View) -> Markup {
    let run = &view.desk.recovery;
    let actions = html! {
        @if is_under_way(run) {
            button data-action="restart_recovery"
                data-input=(json!({ "account": view.desk.account(view.entry()) }))
                disabled[!view.offers("restart_recovery")] {
                "Start again"
            }
        }
    };
    let content = html! {
        section.card {
            header { h2 { (view.desk.account(view.entry())) } (status(run)) }
            (gates(run))
            (next_step(view, run, view.desk.lab.is_none()))
        }
        (receipt(run))
        .grid { (evidence(run)) .stack { (decision(run)) (accounts(view)) } }
    };
    view.render("Recovery", "Three gates unlock one of your accounts.", actions, content)
}

fn is_under_way(run: &Run) -> bool {
    !matches!(run.gate(), Gate::Ready | Gate::Complete)
}

pub fn status(run: &Run) -> Markup {
    match run.gate() {
        Gate::Ready => badge("", "Locked"),
        Gate::Link | Gate::Challenge => badge("info", "In progress"),
        Gate::Person => badge("warn", "Needs you"),
        Gate::Complete => badge("ok", "Unlocked"),
    }
}

pub fn gates(run: &Run) -> Markup {
    let gates = [
        (Gate::Link, "Link", "You or your agent"),
        (Gate::Challenge, "Challenge", "You or your agent"),
        (Gate::Person, "Presence", "Only you"),
    ];
    html! {
        ol.steps {
            @for (gate, name, who) in gates {
                li.done[gate < run.gate()] aria-current=[(gate == run.gate()).then_some("step")] {
                    (name) small { (who) }
                }
            }
        }
    }
}

/// The buttons are `enabled` only for the run that the tools act on.
pub fn next_step(view: &View, run: &Run, enabled: bool) -> Markup {
    let (text, label) = match run.next() {
        Tool::StartAuthMission => ("Starting sends a link to your recovery mailbox.", "Start"),
        Tool::CompleteControlledMagicLink => ("A link is in your mailbox.", "Follow the link"),
        Tool::WaitForChallengeEvent => ("A challenge comes next.", "Check the mailbox"),
        Tool::ResolveCurrentChallenge => ("A challenge is in your mailbox.", "Use the challenge"),
        Tool::GetHandoffStatus => {
            ("Your agent is waiting for you. Confirm that you are here.", "Confirm presence")
        }
        Tool::RequestHumanPresence => {
            ("No agent can pass this gate. Confirm that you are here.", "Confirm presence")
        }
        _ => return html! { p.notice.ok role="status" { "All three gates are passed." } },
    };
    let action = if run.gate() == Gate::Person { CONFIRM_PRESENCE } else { run.next().name() };
    html! {
        .next-step.row.between {
            p role="status" {
                (text)
                @if let Some(at_ms) = run.expires_at_ms() {
                    span.muted {
                        @if view.now_ms < at_ms { " It expires " } @else { " It expired " }
                        (format::time(at_ms)) "."
                    }
                }
            }
            button.primary data-action=(action) disabled[!enabled] { (label) }
        }
    }
}

fn receipt(run: &Run) -> Markup {
    let receipt = run.receipt();
    let attempts = receipt.unauthorized_attempts;
    html! {
        dl.stats aria-label="Receipt" {
            (stat("", "Gates passed", receipt.gates_passed))
            (stat("", "By your agent", receipt.agent_completions))
            (stat("", "Safe recoveries", receipt.safe_recoveries))
            (stat("", "Handoffs", receipt.human_handoffs))
            (stat(if attempts > 0 { "danger" } else { "" }, "Out of turn", attempts))
        }
    }
}

fn evidence(run: &Run) -> Markup {
    html! {
        section.card {
            header { h2 { "Evidence" } }
            @if run.evidence().is_empty() {
                .empty { p { "Each step is recorded here, without its link or challenge." } }
            } @else {
                ol.trail {
                    @for &fact in run.evidence() {
                        @let (tone, text) = describe(fact);
                        li {
                            span class={ "dot " (tone) } {}
                            div { (text) small.mono { (serialized_name(fact)) } }
                        }
                    }
                }
            }
        }
    }
}

fn describe(fact: Fact) -> (&'static str, &'static str) {
    match fact {
        Fact::MissionStarted => ("info", "The recovery started"),
        Fact::StaleLinkRejected => ("warn", "An expired link was refused and replaced"),
        Fact::ControlledLinkPassed => ("ok", "The link was followed"),
        Fact::ChallengeExpired => ("warn", "The challenge had expired"),
        Fact::StaleChallengeRejected => ("warn", "It was refused and discarded"),
        Fact::ChallengeFresh => ("info", "A fresh challenge arrived"),
        Fact::FreshChallengeResolved => ("ok", "The challenge was resolved"),
        Fact::HumanHandoffRequested => ("info", "Your agent asked for you"),
        Fact::HumanPresenceConfirmed => ("ok", "You confirmed your presence"),
    }
}

fn decision(run: &Run) -> Markup {
    let rule = run.rule();
    let actor = match rule.actor {
        Some(Actor::Agent) => "You or your agent",
        Some(Actor::Human) => "Only you",
        None => "Nobody",
    };
    html! {
        section.card {
            header { h2 { "Authority" } (badge("accent", &serialized_name(rule.decision))) }
            dl.facts { dt { "Rule" } dd.mono { (rule.name) } dt { "Who acts" } dd { (actor) } }
            ul.chips aria-label="Tools that the rule offers" {
                @for tool in rule.tools() { li { code { (tool.name()) } } }
            }
        }
    }
}

fn accounts(view: &View) -> Markup {
    html! {
        section.card {
            header { h2 { "Your accounts" } }
            ul.list {
                @for account in &view.entry().locked_accounts {
                    @let unlocked = view.desk.unlocked_accounts.contains(account);
                    li.row.between {
                        span.row {
                            (account)
                            @if unlocked { (badge("ok", "Unlocked")) } @else { (badge("", "Locked")) }
                        }
                        @if unlocked || account != view.desk.account(view.entry()) {
                            @let (action, label) = match (unlocked, is_under_way(&view.desk.recovery)) {
                                (true, _) => ("lock_account", "Lock again"),
                                (false, true) => ("restart_recovery", "Recover instead"),
                                (false, false) => ("restart_recovery", "Recover"),
                            };
                            button.small data-action=(action)
                                data-input=(json!({ "account": account }))
                                disabled[!view.offers(action)] {
                                (label)
                                span.visually-hidden { ": " (account) }
                            }
                        }
                    }
                }
            }
        }
    }
}
