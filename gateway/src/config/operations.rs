//! The small tables: `[admin]`, `[approval]`, `[audit]`, `[log]` and `[operators]`.

use std::{net::SocketAddr, time::Duration};

use loggia_protocol::Method;

use super::Value;

const MAX_KEPT_DAYS: u64 = 36_600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Log {
    pub json: bool,
    /// A line for each request.
    pub access: bool,
}

pub fn log(value: &Value) -> Option<Log> {
    let table = value.table()?;
    let json =
        table.or("format", "'text'", |value| value.choice(&[("text", false), ("json", true)]));
    let access = table.or("access", "false", Value::flag);
    Some(Log { json: json?, access: access? })
}

/// Its address, and its `shutdown_delay`.
pub fn admin(value: &Value) -> Option<(SocketAddr, Duration)> {
    let table = value.table()?;
    let allow_remote = table.or("allow_remote", "false", Value::flag);
    let shutdown_delay = table.or("shutdown_delay", "'5s'", Value::duration_or_zero);
    let listen = table.required("listen", r#""127.0.0.1:9090""#, |value| {
        let address = value.socket_address()?;
        if allow_remote? || address.ip().to_canonical().is_loopback() {
            return Some(address);
        }
        value.refuse(
            "the admin listener asks nobody to sign in, and this address is not loopback",
            "use 127.0.0.1, or set `allow_remote = true` if only your monitoring can reach it",
        )
    });
    listen.zip(shutdown_delay)
}

pub fn operators(value: &Value) -> Option<Vec<String>> {
    let table = value.table()?;
    table.required("roles", r#"["platform"]"#, |list| list.list(Value::role))
}

#[derive(Clone, Copy, Debug)]
pub struct ApprovalConfig {
    /// The least that is accepted. A person who has a passkey always needs it.
    pub method: Method,
    pub answer_within: Duration,
    pub use_within: Duration,
    /// Takes the place of both, for a request that needs a second person.
    pub approvers_within: Duration,
}

pub fn approval(value: &Value) -> Option<ApprovalConfig> {
    let table = value.table()?;
    let method = table.or("method", "'passkey'", |it| {
        it.choice(&[("passkey", Method::Passkey), ("click", Method::Click)])
    });
    let answer_within = table.or("answer_within", "'300s'", Value::duration);
    let use_within = table.or("use_within", "'120s'", Value::duration);
    let approvers_within = table.or("approvers_within", "'24h'", Value::duration);
    Some(ApprovalConfig {
        method: method?,
        answer_within: answer_within?,
        use_within: use_within?,
        approvers_within: approvers_within?,
    })
}

#[derive(Clone, Debug)]
pub struct AuditConfig {
    /// Who may read everybody's entries.
    pub roles: Vec<String>,
    /// Calls are refused while this many entries wait to be written.
    pub max_queued: usize,
    pub arguments: KeptArguments,
    /// More names of fields to blank.
    pub redact: Vec<String>,
    pub keep_arguments: Duration,
    /// Without it, no entry is ever deleted.
    pub keep_entries: Option<Duration>,
    /// Each entry also goes to standard error.
    pub log: bool,
}

/// Whose arguments auditors can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeptArguments {
    /// Nobody's.
    Digest,
    Changing,
    All,
}

impl AuditConfig {
    pub fn keeps_arguments(&self) -> bool {
        self.arguments != KeptArguments::Digest
    }
}

pub fn audit(value: &Value) -> Option<AuditConfig> {
    let table = value.table()?;
    let roles = table.or("roles", "[]", |list| list.list(Value::role));
    let max_queued = table.or("max_queued", "100000", |value| value.number(10..=10_000_000));
    let arguments = table.or("arguments", "'digest'", |value| {
        use KeptArguments::*;
        value.choice(&[("digest", Digest), ("changing", Changing), ("all", All)])
    });
    let redact = table.or("redact", "[]", |list| list.list(field_name));
    let keep = |value: &Value| value.duration_up_to(MAX_KEPT_DAYS);
    let keep_arguments = table.or("keep_arguments", "'90d'", keep);
    let keep_entries = table.optional("keep_entries", keep);
    let log = table.or("log", "false", Value::flag);
    Some(AuditConfig {
        roles: roles?,
        max_queued: max_queued?,
        arguments: arguments?,
        redact: redact?,
        keep_arguments: keep_arguments?,
        keep_entries,
        log: log?,
    })
}

/// A path or a pattern would match nothing, and leave its field readable.
fn field_name(value: &Value) -> Option<String> {
    let fix = r#"give the field's own name, such as "iban"; it is blanked at any depth"#;
    value.parse(fix, |name| {
        let is_name = name.contains(char::is_alphanumeric) && !name.contains(['.', '/', '*', '[']);
        is_name.then(|| name.to_owned()).ok_or(format!("{name:?} is not the name of one field"))
    })
}
