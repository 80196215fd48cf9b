//! Checks a running app against the protocol, with the gateway's own client and vetting.
//!
//! Nothing here runs a changing tool. The only tool that is called is one marked read-only, and a
//! consequential one is only asked for its review.

mod assertions;
pub mod command;
pub mod import;
mod mcp;
mod openapi;
mod probe;
mod provider;
mod signer;
mod tools;

use std::{collections::BTreeSet, fmt::Display};

use loggia_protocol::Scope;
use serde::Serialize;
use url::Url;

use self::probe::{CHANGES, Probe, request};
pub use self::{
    probe::{Listed, expectations, listed},
    signer::Signer,
};
use crate::{
    config::{AppConfig, Config, ToolSource},
    policy::{Policy, ToolNames, Unmatched},
};

/// What was found in one replica of an app.
#[derive(Serialize)]
pub struct Report {
    pub app: String,
    pub url: Url,
    /// How many tools it showed to any role.
    pub tools: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operations: Option<import::Operations>,
    pub findings: Vec<Finding>,
    /// Of every tool that it offered or withheld, if it gave all of its lists.
    #[serde(skip)]
    names: Option<BTreeSet<String>>,
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub level: Level,
    pub code: &'static str,
    pub problem: String,
    pub fix: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Fault,
    /// Checks could not be made, so the app has not passed.
    Unchecked,
    /// The protocol allows it, and people will notice.
    Warning,
}

/// Examines the replica of `app` at `url`.
pub async fn examine(app: &AppConfig, url: &Url, signer: &Signer) -> Report {
    let probe = Probe::new(app, url, signer);
    let mut report = Report {
        app: app.id.clone(),
        url: url.clone(),
        tools: 0,
        operations: None,
        findings: Vec::new(),
        names: None,
    };
    if let Err(failure) = probe.ask("/", None, None).await {
        report.fault("unreachable", failure, "start the app, or correct its address");
        return report;
    }
    if let Some(status) = probe.refusal_of_public_host().await {
        let problem = format!("it answers {status} to its public name, and serves its upstream's");
        report.fault("wrong_host", problem, r#"set `host_header = "upstream"`"#);
    }
    match &app.tools {
        ToolSource::Server => {}
        ToolSource::OpenApi(config) => {
            let replica = AppConfig { upstreams: vec![url.clone()], ..app.clone() };
            openapi::check(&replica, config, signer, &mut report).await;
            return report;
        }
        ToolSource::Mcp(config) => {
            let replica = AppConfig { upstreams: vec![url.clone()], ..app.clone() };
            mcp::check(&replica, config, signer, &mut report).await;
            return report;
        }
        ToolSource::Page | ToolSource::None => {
            return report;
        }
    }

    let mut offered = Vec::new();
    match signer.distrust() {
        Some((why, fix)) => {
            let problem = format!(
                "the doctor has no key that the app trusts ({why}), so it checked only that the \
                 app refuses missing, unsigned and forged assertions"
            );
            report.add(Level::Unchecked, "cannot_sign", problem, fix);
        }
        None => {
            if let Some(tools) = tools::check(&probe, &mut report).await {
                check_stream(&probe, &mut report).await;
                offered = tools;
            }
        }
    }
    assertions::check(&probe, &offered, &mut report).await;
    report
}

/// Adds to the reports each pattern in a rule that matches none of the tools that were listed.
pub fn check_rules(config: &Config, reports: &mut [Report]) {
    let mut known = ToolNames::new();
    for app in &config.apps {
        let replicas = reports.iter().filter(|report| report.app == app.id);
        for names in replicas.filter_map(|report| report.names.clone()) {
            known.entry(&app.id).or_default().extend(names);
        }
    }
    let policy = Policy::new(config);
    for unmatched in policy.unmatched(&config.apps, &known) {
        let Unmatched { rule, pattern, nearest, apps, is_certain } = unmatched;
        let Some(report) = reports.iter_mut().find(|it| apps.contains(&it.app.as_str())) else {
            continue;
        };
        let apps = apps.join(" or ");
        let problem =
            format!("the rule `{rule}` names {pattern:?}, which matches no tool of {apps}");
        let guess = nearest.map(|name| format!("did you mean {name:?}? Otherwise, "));
        let fix = guess.unwrap_or_default()
            + "remove the pattern, or have the app name the tool in `withheld` while it is not offered";
        let level = if is_certain { Level::Fault } else { Level::Warning };
        report.add(level, "unmatched_pattern", problem, fix);
    }
}

async fn check_stream(probe: &Probe<'_>, report: &mut Report) {
    let assertion = probe.sign(&probe.claims(Scope::Relay, &[]));
    let head = probe.head(request(CHANGES, Some(assertion), None)).await;
    if !head
        .is_some_and(|(status, kind)| status.is_success() && kind.starts_with("text/event-stream"))
    {
        report.add(
            Level::Warning,
            "no_change_stream",
            "it has no change stream, so a tab learns late of a change that it did not make",
            "answer GET /_loggia/changes with a text/event-stream, and send its head at once",
        );
    }
}

impl Report {
    pub fn passed(&self) -> bool {
        self.findings.iter().all(|finding| finding.level == Level::Warning)
    }

    fn fault(&mut self, code: &'static str, problem: impl Display, fix: impl Display) {
        self.add(Level::Fault, code, problem, fix);
    }

    /// Several roles' lists show the same fault, and it is reported once.
    fn add(&mut self, level: Level, code: &'static str, problem: impl Display, fix: impl Display) {
        let finding = Finding { level, code, problem: problem.to_string(), fix: fix.to_string() };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}
