//! The states of an approval, and the only moves between them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The person, or an approver, has not answered.
    Pending,
    /// Approved, and not yet run.
    Approved,
    /// It may have reached the app, whose answer is not recorded.
    Forwarded,
    /// The app's answer is recorded, whether it ran the call or refused it.
    Done,
    Declined,
    Revoked,
    Expired,
    /// The app's state or the rules moved on before it was used.
    Outdated,
    /// Sent, never answered, and no longer repeatable.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Approve,
    Decline,
    Revoke,
    /// Its time ran out, or its session ended.
    Lapse,
    Outdate,
    Forward,
    /// No attempt to send it reached the app.
    Unsend,
    Finish,
}

impl State {
    /// The state that `event` leads to, or `None` where it is not allowed.
    pub fn after(self, event: Event) -> Option<Self> {
        use {Event::*, State::*};
        Some(match (self, event) {
            (Pending, Approve) => Approved,
            (Pending, Decline) => Declined,
            // A "no" still counts when another browser has just said "yes".
            (Pending | Approved, Revoke) | (Approved, Decline) => Revoked,
            (Pending | Approved, Lapse) => Expired,
            (Pending | Approved, Outdate) => Outdated,
            (Approved | Forwarded, Forward) => Forwarded,
            (Forwarded, Unsend) => Approved,
            // The app may have acted, so these cannot claim that nothing ran.
            (Forwarded, Revoke | Lapse) => Abandoned,
            (Forwarded | Abandoned, Finish) => Done,
            _ => return None,
        })
    }

    /// Whether it has yet to be sent.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }

    /// Whether it can still lead to a call.
    pub fn is_live(self) -> bool {
        self.is_open() || self == Self::Forwarded
    }
}
