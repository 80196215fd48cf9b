//! The audit step: every call leaves an entry, however it ends.

use std::{mem, sync::Arc};

use http::{Request, StatusCode};
use loggia_protocol::{Caller, Digest, Refusal};
use serde_json::{Value, json};

use super::{
    Authorized, PATH, answer::Answer, forward::outcome_unknown, once::key_reused, request::Call,
};
use crate::{
    Gateway,
    audit::{self, ABANDONED, Claim, Claimed, Durable, Kind, NOT_REFUSED, PERMITTED},
    estate::{Entry, Estate},
    session::Session,
    surface::{Standing, own},
};

/// A call that may be forwarded: it only reads, or its intent is on disk.
pub struct Cleared(Authorized);

/// What is known of a call so far. If the caller hangs up, dropping it still writes the entry.
#[derive(Clone)]
pub struct Record {
    gateway: Arc<Gateway>,
    estate: Arc<Estate>,
    session: Option<Arc<Session>>,
    tool: String,
    /// The tab that calls has the tool in a frame.
    is_in_frame: bool,
    caller: Caller,
    arguments: Option<Digest>,
    intent: Option<i64>,
    detail: Option<Value>,
    /// What its entry will be, until that is written.
    kind: Option<Kind>,
}

impl Cleared {
    fn after(_intent: Durable, authorized: Authorized) -> Self {
        Self(authorized)
    }

    pub fn into_inner(self) -> Authorized {
        self.0
    }
}

impl Record {
    /// Refuses the call if the log has no room for it.
    pub fn open<B>(
        gateway: &Arc<Gateway>,
        estate: &Arc<Estate>,
        session: Option<Arc<Session>>,
        request: &Request<B>,
    ) -> Result<Self, Refusal> {
        gateway.audit.check_room(estate.config.audit.max_queued)?;
        Ok(Self {
            gateway: gateway.clone(),
            estate: estate.clone(),
            session,
            tool: request.uri().path()[PATH.len()..].into(),
            is_in_frame: false,
            caller: Caller::from_headers(request.headers()),
            arguments: None,
            intent: None,
            detail: None,
            kind: Some(Kind::Refusal),
        })
    }

    pub fn describe(&mut self, call: &Call) {
        self.tool.clone_from(&call.tool);
        let offer = call.tool.split_once('_').and_then(|(app, _)| call.frames.offer(app));
        let standing = offer.and_then(|offer| offer.standing(&call.tool));
        self.is_in_frame = matches!(standing, Some(Standing::Offered(_)));
        // An approved call goes to its app as from whoever asked. The log names whoever sent it.
        if self.arguments.is_none() {
            self.caller = call.caller;
        }
        self.arguments = Some(Digest::of(&call.arguments));
    }

    /// Stands for the tool and the arguments as they arrived.
    pub fn request(&self) -> Digest {
        Digest::of_bytes([&self.arguments.unwrap_or_default().0, self.tool.as_bytes()].concat())
    }

    pub fn under_approval(&mut self, id: &str) {
        self.detail = Some(json!({ "approval": id }));
    }

    pub fn mark(&mut self, kind: Kind) {
        self.kind = Some(kind);
    }

    /// Moves the duty to write the entry to a task that outlives the request.
    pub fn hand_over(&mut self) -> Self {
        let successor = self.clone();
        self.kind = None;
        successor
    }

    /// The only way to a [`Cleared`]. A changing call is put on disk first, and its key is claimed
    /// in the same commit.
    pub async fn clear(
        &mut self,
        authorized: Authorized,
        claim: Option<Claim>,
    ) -> Result<Cleared, Refusal> {
        if !authorized.tool.is_changing() {
            self.mark(Kind::Call);
            return Ok(Cleared(authorized));
        }
        self.describe(&authorized.call);
        let entry = self.entry(Kind::Intent, "forwarding");
        match self.gateway.audit.commit_claiming(&entry, claim).await? {
            Ok(durable) => {
                (self.kind, self.intent) = (Some(Kind::Call), Some(durable.seq()));
                Ok(Cleared::after(durable, authorized))
            }
            Err(Claimed::ForThisRequest) => Err(self.sent_before()),
            Err(Claimed::ForAnotherRequest) => Err(key_reused()),
        }
    }

    /// The answer to a call whose key is claimed, and whose first answer is not at hand.
    pub fn sent_before(&self) -> Refusal {
        outcome_unknown(StatusCode::CONFLICT, &self.tool)
    }

    pub fn close(mut self, ending: &Result<Answer, Refusal>) {
        let refusal = ending.as_ref().map_or_else(Some, |answer| answer.result.outcome.refusal());
        if let Some(rule) = ending.as_ref().err().and_then(|refusal| self.rule_behind(refusal)) {
            self.detail = Some(json!({ "rule": rule }));
        }
        // What becomes of a call in a frame, only the frame could say.
        let is_for_page = ending.as_ref().is_ok_and(|answer| answer.run.is_some());
        self.write(refusal.map_or(if is_for_page { PERMITTED } else { "ok" }, plain_code));
    }

    fn rule_behind(&self, refusal: &Refusal) -> Option<&str> {
        let named = refusal.data.as_ref()?["rule"].as_str()?;
        self.estate.config.policy.rules().iter().map(|rule| &*rule.name).find(|it| *it == named)
    }

    fn write(&mut self, outcome: &str) {
        let Some(kind) = mem::take(&mut self.kind) else { return };
        if self.session.is_some() || self.gateway.audit.allow_signed_out(outcome) {
            self.gateway.audit.note(&self.entry(kind, outcome));
        }
    }

    fn entry<'a>(&'a self, kind: Kind, outcome: &'a str) -> audit::Entry<'a> {
        let is_known = kind != Kind::Refusal || self.tool_is_listed();
        let entry = audit::Entry {
            app: self
                .tool
                .split_once('_')
                .map(|it| it.0)
                .filter(|id| self.estate.app(id).is_some()),
            tool: is_known.then_some(&self.tool),
            tool_digest: (!is_known).then(|| Digest::of_bytes(&self.tool)),
            caller: Some(self.caller),
            arguments: self.arguments,
            intent: self.intent,
            detail: self.detail.clone(),
            ..audit::Entry::new(kind, outcome)
        };
        match &self.session {
            Some(session) => entry.by(session),
            None => entry,
        }
    }

    /// Until the gateway or an app has listed a name, it is whatever the caller chose to send.
    fn tool_is_listed(&self) -> bool {
        let by_its_app = || {
            let app = self.estate.app(self.tool.split_once('_')?.0)?;
            let listing = app.lists.last(&Entry::admit(self.session.clone()?, app).ok()?)?;
            listing.offer.as_ref().ok()?.standing(&self.tool).map(drop)
        };
        self.is_in_frame || own::named(&self.tool).is_some() || by_its_app().is_some()
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.write(ABANDONED);
    }
}

/// An app chooses its codes, and one that is more than a word could be quoting an argument.
fn plain_code(refusal: &Refusal) -> &str {
    let code = &*refusal.code;
    let is_word = code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let is_plain = is_word && (1..=64).contains(&code.len()) && !NOT_REFUSED.contains(&code);
    if is_plain { code } else { "refused" }
}
