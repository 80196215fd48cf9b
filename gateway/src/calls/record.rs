//! The audit step: every call leaves an entry, however it ends.

use std::{mem, net::IpAddr, sync::Arc, time::Instant};

use http::StatusCode;
use loggia_protocol::{Caller, Digest, Refusal};
use serde_json::{Value, json};

use super::{
    Call, CallResult, Pipeline, ToolMetrics, authorized::Spent, detach::Detach, resend::key_reused,
};
use crate::{
    apps::AppAccess,
    audit::{
        self, ABANDONED, Audit, Claimed, Kind, NOT_REFUSED, PERMITTED,
        kept::{Sealed, Secrets, redacted_digest},
    },
    base::tool_name::{GATEWAY, ToolName},
    config::KeptArguments,
    identity::{oauth::Connection, session::Session},
    tools::{
        Availability, CallError, Catalog, Frames, ID_ARGUMENT, VettedTool, builtin, outcome_unknown,
    },
};

/// How much of a refused call's arguments is kept.
const MAX_REFUSED_BYTES: usize = 2048;
const LIMIT_CODES: [&str; 2] = ["rate_limited", "too_many_approvals"];

/// A call that may be forwarded: it only reads, or its intent is on disk.
pub struct Recorded<'a>(&'a Spent);

/// What is known of a call so far. If the caller hangs up, dropping it still writes the entry.
pub struct CallRecord<'a> {
    audit: &'a Audit,
    metrics: &'a ToolMetrics,
    began: Instant,
    catalog: &'a Catalog,
    detach: Detach,
    session: Option<Arc<Session>>,
    connection: Option<Arc<Connection>>,
    tool: ToolName,
    /// The tab that calls has the tool in a frame.
    is_in_frame: bool,
    caller: Caller,
    address: Option<IpAddr>,
    /// Of the arguments with their secrets blanked.
    arguments: Option<Digest>,
    /// Until then, only secrets that have a telling name are blanked.
    has_found_tool: bool,
    /// The redacted arguments, until an entry has stored them.
    kept: Option<Sealed>,
    intent: Option<audit::Durable>,
    detail: Option<Value>,
    /// The kind of its final entry. `None` once that is written.
    kind: Option<Kind>,
}

impl Recorded<'_> {
    pub fn spent(&self) -> &Spent {
        self.0
    }
}

impl Pipeline {
    /// Records a call that its front end turned away, and returns the refusal to give.
    pub fn refuse(
        &self,
        catalog: &Catalog,
        session: Option<Arc<Session>>,
        connection: Option<Arc<Connection>>,
        tool: &str,
        caller: Caller,
        refusal: Refusal,
    ) -> Refusal {
        let record = CallRecord::new(self, catalog, session, tool.into(), caller);
        let written = record.map(|mut record| {
            record.connection = connection;
            record.write(&refusal.code);
        });
        written.err().unwrap_or(refusal)
    }
}

impl<'a> CallRecord<'a> {
    /// Refuses the call if the log has no room for it.
    pub fn open(
        pipeline: &'a Pipeline,
        catalog: &'a Catalog,
        call: &Call,
        detach: Detach,
    ) -> Result<Self, Refusal> {
        let mut record =
            Self::new(pipeline, catalog, call.session.clone(), call.tool.clone(), call.caller)?;
        record.connection.clone_from(&call.connection);
        record.is_in_frame = call.frames.has(&call.tool);
        record.arguments = record.digest(&Value::Null, call);
        record.detach = detach;
        Ok(record)
    }

    fn new(
        Pipeline { audit, metrics, .. }: &'a Pipeline,
        catalog: &'a Catalog,
        session: Option<Arc<Session>>,
        tool: ToolName,
        caller: Caller,
    ) -> Result<Self, Refusal> {
        audit.check_room(catalog.config.audit.max_queued)?;
        Ok(Self {
            audit,
            metrics,
            began: Instant::now(),
            catalog,
            detach: Detach::default(),
            session,
            connection: None,
            tool,
            is_in_frame: false,
            caller,
            // Read now: a detached call runs outside its request's task.
            address: audit::client_address(),
            arguments: None,
            has_found_tool: false,
            kept: None,
            intent: None,
            detail: None,
            kind: Some(Kind::Refusal),
        })
    }

    /// A digest of the tool's name and the arguments as they arrived.
    pub fn request(&self, call: &Call) -> Digest {
        Digest::of_bytes([&Digest::of_value(&call.arguments).0, self.tool.as_bytes()].concat())
    }

    /// Keeps the arguments if the config says so. Only a tool's schema can say what to blank, so a
    /// call that is refused before its tool is found keeps none.
    pub fn keep_arguments(&mut self, tool: &VettedTool, call: &Call) {
        self.has_found_tool = true;
        if tool.has_secret_fields {
            self.arguments = self.digest(&tool.declared.input_schema, call);
        }
        let config = &self.catalog.config.audit;
        let is_kept = match config.arguments {
            KeptArguments::Digest => false,
            KeptArguments::Changing => tool.is_changing(),
            KeptArguments::All => true,
        };
        if is_kept && self.session.is_some() {
            let secrets = Secrets::new(&tool.declared.input_schema, &config.redact);
            self.kept = Some(Sealed::new(&call.arguments, &secrets));
        }
    }

    fn digest(&self, schema: &Value, call: &Call) -> Option<Digest> {
        let config = &self.catalog.config.audit;
        let digest = || redacted_digest(&call.arguments, &Secrets::new(schema, &config.redact));
        (!config.keeps_arguments()).then(digest)
    }

    /// Notes the approval and who asked for it. From here the call finishes even if its caller
    /// hangs up.
    pub fn under_approval(&mut self, id: &str, tool: &VettedTool, call: &Call) {
        self.detach.arm();
        self.arguments = self.digest(&tool.declared.input_schema, call);
        self.add_detail("approval", json!(id));
        self.add_detail("asked_by", json!(call.caller));
    }

    pub fn add_detail(&mut self, key: &str, value: Value) {
        self.detail.get_or_insert_default()[key] = value;
    }

    pub fn mark(&mut self, kind: Kind) {
        self.kind = Some(kind);
    }

    /// The only way to a [`Recorded`]. A changing call is put on disk first, and its key is claimed
    /// in the same commit. It then runs to its end.
    pub async fn commit_intent<'s>(&mut self, spent: &'s Spent) -> Result<Recorded<'s>, Refusal> {
        if spent.checked.tool.is_changing() {
            self.detach.arm();
            let entry = self.entry(Kind::Intent, "forwarding");
            match Box::pin(self.audit.commit_claiming(&entry, spent.claim)).await? {
                Ok(durable) => self.intent = Some(durable),
                Err(Claimed::ForThisRequest) => return Err(self.sent_before()),
                Err(Claimed::ForAnotherRequest) => return Err(key_reused()),
            }
            self.kept = None;
        }
        self.mark(Kind::Call);
        Ok(Recorded(spent))
    }

    pub fn has_intent(&self) -> bool {
        self.intent.is_some()
    }

    /// The answer to a call that was sent before, and whose first answer is not at hand.
    pub fn sent_before(&self) -> Refusal {
        outcome_unknown(StatusCode::CONFLICT, &self.tool)
    }

    pub fn close(mut self, outcome: &CallResult) {
        if let Some(rule) = outcome.as_ref().err().and_then(|refusal| self.rule_behind(refusal)) {
            self.add_detail("rule", json!(rule));
        }
        if let Some(id) = outcome.as_ref().err().and_then(|it| it.data()?.get(ID_ARGUMENT)) {
            self.add_detail("approval", id.clone());
        }
        self.write(match outcome {
            // What becomes of a call in a frame, only the frame could say.
            Ok(answer) if answer.run.is_some() => PERMITTED,
            Ok(answer) => answer.result.result.code().map_or("ok", plain_code),
            Err(refusal) => plain_code(refusal.code()),
        });
    }

    fn rule_behind(&self, refusal: &CallError) -> Option<&'a str> {
        let named = refusal.data()?["rule"].as_str()?;
        self.catalog.policy.rules().iter().map(|rule| &*rule.name).find(|it| *it == named)
    }

    fn write(&mut self, outcome: &str) {
        let Some(kind) = mem::take(&mut self.kind) else { return };
        if kind == Kind::Refusal {
            // A caller can repeat a refused call without end, and a limit must slow what it stores.
            let kept = self.kept.take().filter(|_| !LIMIT_CODES.contains(&outcome));
            self.kept = kept.map(|it| it.cut_to(MAX_REFUSED_BYTES));
        }
        let entry = self.entry(kind, outcome);
        // Only the admin listener serves metrics.
        if self.catalog.config.admin.is_some() {
            let app = entry.app.unwrap_or(GATEWAY);
            self.metrics.count(app, entry.tool, kind, outcome, self.began.elapsed());
        }
        if self.session.is_some() || self.audit.allow_signed_out(outcome) {
            self.audit.note(&entry);
        }
    }

    fn entry<'e>(&'e self, kind: Kind, outcome: &'e str) -> audit::Entry<'e> {
        let is_known = kind != Kind::Refusal || self.tool_is_listed();
        let are_secrets_blanked = self.has_found_tool
            || builtin::named(&self.tool).is_some()
            || self.in_list(|it| it.tool().is_some_and(|it| !it.has_secret_fields));
        let entry = audit::Entry {
            app: self.catalog.app(self.tool.app()).map(|it| it.app.id()),
            tool: is_known.then_some(&self.tool),
            tool_digest: (!is_known).then(|| Digest::of_bytes(&*self.tool)),
            caller: Some(self.caller),
            address: self.address,
            arguments: self.arguments.filter(|_| are_secrets_blanked),
            kept: self.kept.as_ref(),
            detail: self.detail.clone(),
            ..audit::Entry::new(kind, outcome)
                .through(self.connection.as_ref().map(|it| it.agent.for_audit()))
                .after(self.intent)
        };
        match &self.session {
            Some(session) => entry.by(&session.person.sub, &session.id),
            None => entry,
        }
    }

    /// Until the gateway or an app has listed a name, it is whatever the caller chose to send.
    fn tool_is_listed(&self) -> bool {
        self.is_in_frame || builtin::named(&self.tool).is_some() || self.in_list(|_| true)
    }

    /// Whether the session's cached list has the tool, and `test` holds for it.
    fn in_list(&self, test: impl FnOnce(&Availability) -> bool) -> bool {
        let list = || {
            let source = self.catalog.app(self.tool.app())?;
            let access = AppAccess::check(self.session.clone()?, &source.app).ok()?;
            source.cached(&access, &Frames::default()).0.tools
        };
        list().is_some_and(|list| list.get(&self.tool).is_some_and(test))
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        self.write(ABANDONED);
    }
}

/// An app chooses its codes. One that is more than a word could be quoting an argument, and none
/// may pass for a success.
pub fn plain_code(code: &str) -> &str {
    let is_word = code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let is_plain = is_word && (1..=64).contains(&code.len()) && !NOT_REFUSED.contains(&code);
    if is_plain { code } else { "refused" }
}
