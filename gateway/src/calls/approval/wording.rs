//! What an agent is told about an approval: the cause, then the way forward.

use http::StatusCode;
use loggia_protocol::{Caller, Next, Refusal};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Approval, State};
use crate::{
    base::json,
    tools::{CallError, Delivery, ID_ARGUMENT, ToolResult},
};

const STATE_TOOL: &str = "get_approval_state";
/// `get_approval_state` reports on many requests, so it quotes no large arguments.
const MAX_REPORTED_BYTES: usize = 16 * 1024;

/// How a call differs from the one that its approval is for.
pub enum Mismatch {
    Session,
    Agent,
    Caller,
    Tool,
    Arguments,
}

impl Mismatch {
    pub fn refusal(self) -> Refusal {
        let (code, cause) = match self {
            Self::Session => ("approval_other_session", "Another session asked for this approval"),
            Self::Agent => ("approval_other_agent", "Another agent asked for this approval"),
            Self::Caller => ("approval_other_caller", "A button asked for this approval"),
            Self::Tool => ("approval_other_tool", "This approval is for another tool"),
            Self::Arguments => ("approval_other_arguments", "This approval is for other arguments"),
        };
        let advice =
            "An approval covers one exact call. Call without approval_id to ask for this one";
        Refusal::forbidden(code, format!("{cause}, so nothing ran. {advice}."))
    }
}

pub fn unknown() -> Refusal {
    let message = "There is no such approval. An approval_id comes from an approval_required \
                   result: make the call without one first.";
    Refusal::not_found("unknown_approval", message).with_next(STATE_TOOL, json!({}))
}

pub fn too_many(count: String) -> Refusal {
    let message =
        format!("{count}, and no room for another. Ask again once some are answered and run.");
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_many_approvals", message)
}

pub fn own_request() -> Refusal {
    Refusal::forbidden("own_request", "You asked for this, so it takes someone else's approval.")
}

pub fn already_answered() -> Refusal {
    Refusal::conflict("already_approved", "It already has the approval that your roles can give.")
}

impl Approval {
    /// The answer to a call that needs this approval and did not name it.
    pub fn required(&self) -> Refusal {
        let why = self.request.reasons.iter().map(|reason| format!(" {reason}"));
        let why = String::from_iter(why);
        let standing = self.refusal();
        let whose = if self.request.approvers.is_some() { "a second" } else { "the" };
        let message =
            format!("This call needs {whose} person's approval.{why} {}", standing.message);
        Refusal {
            status: StatusCode::FORBIDDEN,
            code: "approval_required".into(),
            message,
            ..standing
        }
    }

    /// The answer to a call, or to a person, that the present state does not allow.
    pub fn refusal(&self) -> Refusal {
        let seconds = self.seconds_left();
        let refusal = match self.state {
            State::Pending if self.request.approvers.is_some() => {
                self.with_repeat(Refusal::forbidden("approval_pending", self.who_must_answer()))
            }
            State::Declined | State::Revoked if self.answers.declined_by.is_some() => {
                let code = if self.state == State::Declined { "approval_declined" } else { "approval_revoked" };
                let message = "An approver declined, so nothing ran. Tell the person, and do not ask \
                               again unless they say so.";
                self.with_state_check(Refusal::forbidden(code, message))
            }
            State::Pending if self.request.page.is_some() => self.with_repeat(Refusal::forbidden(
                "approval_pending",
                format!(
                    "Nothing has run. Give the person the link in data.url, where they have \
                     {seconds} s to answer. Then repeat the call with approval_id: the repeat \
                     waits a while for their answer."
                ),
            )),
            State::Pending => self.with_repeat(Refusal::forbidden(
                "approval_pending",
                format!(
                    "Nothing has run. The page is asking the person, who has {seconds} s to \
                     answer. Tell them so and leave the dialog to them. Once they approve, repeat \
                     the call with approval_id."
                ),
            )),
            State::Approved => self.with_repeat(Refusal::conflict(
                "already_approved",
                format!(
                    "It is approved, and has not run. Repeat the call with approval_id within {}.",
                    self.time_left()
                ),
            )),
            State::Forwarded if self.delivery() != Delivery::Grant => {
                self.with_state_check(Refusal::conflict(
                    "outcome_unknown",
                    "It was approved and sent, and no answer has arrived, so it may or may not have \
                     run. It is never sent twice. Read the app's present state before you ask again.",
                ))
            }
            State::Forwarded => self.with_repeat(Refusal::conflict(
                "already_sent",
                "It was approved and sent, and the app's answer has not arrived. Repeat the call \
                 with approval_id to learn the outcome; it runs at most once.",
            )),
            State::Done => self.no_change(),
            State::Declined => self.with_state_check(Refusal::forbidden(
                "approval_declined",
                "The person declined, so nothing ran. Ask what they want before you try again.",
            )),
            State::Revoked => self.with_state_check(Refusal::forbidden(
                "approval_revoked",
                "The person revoked the approval, so nothing ran. Ask what they want before you \
                 try again.",
            )),
            State::Expired => self.with_new_request(Refusal::forbidden(
                "approval_expired",
                "The approval expired, so nothing ran. Call without approval_id to ask again.",
            )),
            State::Outdated => self.with_new_request(Refusal::conflict(
                "approval_outdated",
                "The app's state or the policy changed after the person was asked, so nothing \
                 ran. Call without approval_id to ask again.",
            )),
            State::Abandoned => self.with_state_check(Refusal::conflict(
                "approval_abandoned",
                "The call was sent, no answer came, and it can no longer be repeated. It may or \
                 may not have run: read the app's present state before you ask again.",
            )),
        };
        refusal.with_data(self.summary())
    }

    /// An approver has no call to make next.
    pub(super) fn refusal_for_approver(&self) -> Refusal {
        Refusal { next: None, ..self.refusal() }
    }

    fn who_must_answer(&self) -> String {
        let asker =
            self.waits_for_asker().then(|| "the person, at the link in data.url".to_owned());
        let others =
            self.unmet().map(|it| format!("someone else with the role {}", it.roles.join(" or ")));
        format!(
            "Nothing has run. It waits for {}, for up to {}. Approvers find it in their inbox. Tell \
             the person, and go on with other work. Once it is approved, repeat the call with \
             approval_id, in this session or a later one.",
            Vec::from_iter(asker.into_iter().chain(others)).join(", and for "),
            self.time_left(),
        )
    }

    /// [`Self::refusal`] for a call, which also gets the result if there is one.
    pub(super) fn call_error(&self) -> CallError {
        #[derive(Serialize)]
        struct Data<'a> {
            #[serde(flatten)]
            summary: Value,
            result: &'a ToolResult,
        }
        let Some(result) = &self.outcome else { return self.refusal().into() };
        let mut refusal = ToolResult::from(self.refusal());
        refusal.data = Some(json::raw(&Data { summary: self.summary(), result }));
        CallError::App(refusal)
    }

    /// Adds the way forward to a `result` that does not say whether the call ran.
    pub fn unanswered(&self, result: ToolResult) -> CallError {
        let cause = match result.code() {
            Some("outcome_unknown") => {
                "The approved call was sent, and its answer was lost.".into()
            }
            _ => result.message(),
        };
        let message = format!(
            "{cause} The approval holds: repeat the call with the same approval_id to learn the \
             outcome. It runs at most once."
        );
        CallError::App(result.with_advice(&message, self.repeat()))
    }

    /// The answer to an agent that asks for what a button has asked for.
    pub(super) fn another_is_open(&self) -> Refusal {
        let message = format!(
            "Nothing ran, because a button has asked for the same call, and the person finishes that \
             on the page. It lapses by itself in {}.",
            self.time_left(),
        );
        let refusal = Refusal::conflict("another_approval_open", message);
        self.with_state_check(refusal).with_data(json!({ "open": self.summary() }))
    }

    /// One entry of `get_approval_state`. An app's own words stay out of it, since they may be
    /// untrusted and that tool's results are not.
    pub(super) fn report(&self, session: &str) -> Value {
        let mut report = self.summary();
        let Refusal { message, next, .. } = self.refusal();
        if self.request.caller == Caller::Person {
            report["message"] = json!("A button began this request, and the page runs it.");
        } else {
            report["message"] = json!(message);
            let is_small = self.request.arguments.get().len() <= MAX_REPORTED_BYTES;
            // Untrusted text may have shaped the arguments, and only their own session is marked
            // for it. Another gets them once people have read and approved them.
            let is_safe = self.request.session == session
                || matches!(self.state, State::Approved | State::Forwarded);
            if let Some(next) = next.filter(|next| is_small && is_safe && next.tool != STATE_TOOL) {
                report["next"] = json!(next);
            }
        }
        if let Some(outcome) = &self.outcome {
            report["ran"] = json!(outcome.code().is_none());
        }
        report
    }

    /// The exact call that uses this approval.
    fn repeat(&self) -> Next {
        let mut input = self.request.arguments();
        input[ID_ARGUMENT] = json!(self.id);
        Next { tool: self.request.tool.to_string(), input }
    }

    fn with_repeat(&self, refusal: Refusal) -> Refusal {
        Refusal { next: Some(self.repeat().into()), ..refusal }
    }

    fn with_new_request(&self, refusal: Refusal) -> Refusal {
        refusal.with_next(&self.request.tool, self.request.arguments())
    }

    fn with_state_check(&self, refusal: Refusal) -> Refusal {
        refusal.with_next(STATE_TOOL, json!({ ID_ARGUMENT: self.id }))
    }

    fn no_change(&self) -> Refusal {
        let message = match self.outcome.as_ref().and_then(ToolResult::code) {
            None => "This approved call has already run, and did not run again.",
            Some(_) => "The app has already refused this approved call, which spent the approval.",
        };
        let message = format!("{message} A repeat returns that result in data.result.");
        self.with_state_check(Refusal::conflict("no_change", message))
    }

    fn summary(&self) -> Value {
        let mut summary =
            json!({ ID_ARGUMENT: self.id, "tool": self.request.tool, "state": self.state });
        if self.state.is_live() {
            summary["expires_in_seconds"] = json!(self.seconds_left());
        }
        if self.request.approvers.is_some() && self.state == State::Pending {
            let rules = self.unmet().map(|it| json!({ "rule": it.rule, "roles": it.roles }));
            summary["waits_for_approvers"] = rules.collect();
            summary["waits_for_person"] = json!(self.waits_for_asker());
        }
        if let Some(name) = &self.answers.declined_by {
            summary["declined_by"] = json!(name);
        }
        if let Some(page) = &self.request.page {
            summary["url"] = json!(format!("{page}/approvals/{}", self.id));
        }
        summary
    }

    fn time_left(&self) -> String {
        match self.seconds_left() {
            seconds @ ..7200 => format!("{seconds} s"),
            seconds => format!("{} hours", seconds / 3600),
        }
    }

    fn seconds_left(&self) -> i64 {
        (self.left_ms() + 999) / 1000
    }
}
