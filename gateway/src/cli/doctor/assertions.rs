//! Does the app refuse every assertion that it should?

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::StatusCode;
use loggia_protocol::{Claims, Scope};

use super::{
    Level, Report,
    probe::{CHANGES, LIST, Probe, request},
};
use crate::tools::{VettedTool, tool_path};

const OUTBOX: &str = "/_loggia/events?type=loggia.doctor&limit=1";
const INBOX: &str = "/_loggia/inbox";
/// A delivery that only asks where to resume.
const NO_EVENTS: &str = r#"{"source":"loggia","type":"loggia.doctor","after":null,"events":[]}"#;

/// An assertion that is wrong in one way.
struct InvalidAssertion {
    code: &'static str,
    what: &'static str,
    fix: &'static str,
    make: fn(&Probe, Claims) -> Option<String>,
}

const INVALID: [InvalidAssertion; 7] = [
    InvalidAssertion {
        code: "accepts_missing",
        what: "a request with no assertion",
        fix: "answer 401 unless X-Loggia-Assertion verifies",
        make: |_, _| None,
    },
    InvalidAssertion {
        code: "accepts_unsigned",
        what: "an unsigned assertion",
        fix: "accept only ES256, whatever `alg` the token names",
        make: |probe, claims| {
            let header = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","typ":"JWT"}"#);
            Some(format!("{header}.{}.", probe.sign(&claims).split('.').nth(1)?))
        },
    },
    InvalidAssertion {
        code: "accepts_forged",
        what: "an assertion with a forged signature",
        fix: "verify the signature against the gateway's /.well-known/jwks.json",
        make: |probe, claims| {
            let token = probe.sign(&claims);
            let other = probe.sign(&Claims { exp: 0, ..claims });
            Some(format!("{}.{}", token.rsplit_once('.')?.0, other.rsplit_once('.')?.1))
        },
    },
    InvalidAssertion {
        code: "accepts_expired",
        what: "an assertion that expired an hour ago",
        fix: "check `exp` on every request, even when you have cached the token",
        make: |probe, it| {
            Some(probe.sign(&Claims { iat: it.iat - 3660, exp: it.exp - 3660, ..it }))
        },
    },
    InvalidAssertion {
        code: "accepts_other_app",
        what: "another app's assertion",
        fix: "check that `aud` is your app's id",
        // No app can have this id, so the token opens nothing else.
        make: |probe, claims| Some(probe.sign(&Claims { aud: "another.app".into(), ..claims })),
    },
    InvalidAssertion {
        code: "accepts_other_issuer",
        what: "another gateway's assertion",
        fix: "check that `iss` is the gateway's public_url",
        make: |probe, it| Some(probe.sign(&Claims { iss: "https://other.invalid".into(), ..it })),
    },
    InvalidAssertion {
        code: "accepts_browse_scope",
        what: "an assertion with scope `browse`",
        fix: "require the scope `tools` for tools, and `relay` for changes and events",
        make: |probe, claims| Some(probe.sign(&Claims { scope: Scope::Browse, ..claims })),
    },
];

pub async fn check(probe: &Probe<'_>, offered: &[Arc<VettedTool>], report: &mut Report) {
    let reader = offered.iter().find(|tool| !tool.is_changing());
    let call = reader.map(|tool| tool_path(&tool.declared.name));
    let mut endpoints = vec![
        (LIST, Scope::Tools, None),
        (CHANGES, Scope::Relay, None),
        (OUTBOX, Scope::Relay, None),
        (INBOX, Scope::Relay, Some(NO_EVENTS)),
    ];
    endpoints.extend(call.as_deref().map(|path| (path, Scope::Tools, Some("{}"))));

    for InvalidAssertion { code, what, fix, make } in INVALID {
        let mut open = Vec::new();
        for &(path, scope, json) in &endpoints {
            let assertion = make(probe, probe.claims(scope, &probe.app.roles));
            let head = probe.head(request(path, assertion, json)).await;
            // The relay's endpoints are optional, and many apps answer an unknown path with a page.
            let is_absent = |kind: &str| scope == Scope::Relay && kind.contains("html");
            if head.is_some_and(|(status, kind)| is_let_in(status) && !is_absent(&kind)) {
                open.extend(path.split('?').next());
            }
        }
        if !open.is_empty() {
            report.fault(code, format!("it accepts {what} at {}", open.join(", ")), fix);
        }
    }
    if probe.head(request("/", None, None)).await.is_some_and(|(status, _)| status.is_success()) {
        let problem = "it serves / to a request with no assertion";
        let fix =
            "verify the assertion on pages too, unless anybody who reaches the app may read them";
        report.add(Level::Warning, "open_page", problem, fix);
    }
}

/// A complaint about the arguments shows that the assertion was taken.
fn is_let_in(status: StatusCode) -> bool {
    status.is_success() || status == StatusCode::UNPROCESSABLE_ENTITY
}
