//! Is the app's list quick, and is each of its tools one that an agent and a person can use?

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Instant,
};

use http::StatusCode;
use loggia_protocol::{Answer, Outcome, Review, Scope};
use serde::de::IgnoredAny;

use super::{
    Report,
    probe::{LIST, Listed, Probe, refusal_in},
};
use crate::tools::{Availability, LIST_WAIT, ToolCache, VettedTool, names::role_sets, tool_path};

/// Every description is in the agent's context on every turn.
const MAX_DESCRIPTION_CHARS: usize = 500;
/// A list is slow only if it is slow this many times running.
const TIMINGS: usize = 4;
const NOWHERE: &str = "/_loggia/nowhere";

/// Checks the list for all of the app's roles together, then for each alone. Returns the tools of
/// the first, or `None` if the app gives no list.
pub async fn check(probe: &Probe<'_>, report: &mut Report) -> Option<Vec<Arc<VettedTool>>> {
    let (all, cache) = (&probe.app.roles, ToolCache::new(&probe.app.id));
    let (mut seen, mut offered) = (HashSet::new(), Vec::new());
    let mut names = BTreeSet::new();
    for roles in role_sets(all) {
        let body = fetch(probe, roles, report).await?;
        let list = cache.list("", &body).ok()?;
        for (name, why) in cache.dropped() {
            let fix = "see the rules under \"The tool list\" in docs/protocol.md";
            report.fault("dropped_tool", format!("{name}: {why}"), fix);
        }
        for (name, availability) in &list.tools {
            names.insert(name.to_string());
            let Some(tool) = availability.tool() else { continue };
            if roles == all && matches!(availability, Availability::Available(_)) {
                offered.push(tool.clone());
            }
            if seen.insert(name.clone()) {
                check_description(tool, report);
                check_review(probe, tool, roles, report).await;
            }
        }
        report.tools = seen.len();
    }
    report.names = Some(names);
    check_speed(probe, report).await;
    Some(offered)
}

async fn fetch(probe: &Probe<'_>, roles: &[String], report: &mut Report) -> Option<bytes::Bytes> {
    let answer = "answer GET /_loggia/tools with {\"tools\": […]}; an app whose script registers \
                  its tools needs no list, and has tools = \"page\" in the config";
    match probe.list(roles).await {
        Ok(Listed::Tools(body)) => return Some(body),
        Ok(Listed::Refused(refusal)) => {
            let problem = format!("it refuses the list to a valid assertion: {refusal}");
            report.fault("refuses_valid", problem, probe.how_to_trust().await);
        }
        Ok(Listed::Other(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))) => {
            report.fault(
                "refuses_valid",
                format!("it answers {status} to a valid assertion"),
                probe.how_to_trust().await,
            );
        }
        Ok(Listed::Other(status)) => {
            report.fault("no_list", format!("{LIST} answers {status} with no tool list"), answer);
        }
        Err(failure) => report.fault("no_list", format!("{LIST}: {failure}"), answer),
    }
    None
}

fn check_description(tool: &VettedTool, report: &mut Report) {
    let length = tool.declared.description.chars().count();
    if length > MAX_DESCRIPTION_CHARS && !tool.declared.person_only {
        report.fault(
            "long_description",
            format!("{}: its description has {length} characters", tool.name),
            format!("keep to {MAX_DESCRIPTION_CHARS}; move the rest into results and refusals"),
        );
    }
}

/// A refusal will do: the app has a review, and wants other arguments or another state.
async fn check_review(probe: &Probe<'_>, tool: &VettedTool, roles: &[String], report: &mut Report) {
    if !tool.declared.annotations.consequential_hint {
        return;
    }
    let path = tool_path(&tool.declared.name) + "/review";
    let post = async |path| {
        probe.ask(path, Some(probe.sign(&probe.claims(Scope::Tools, roles))), Some("{}")).await
    };
    let problem = match post(&path).await {
        Err(failure) => format!("its review failed: {failure}"),
        Ok((StatusCode::NOT_FOUND, body))
            if refusal_in(&body).is_some() && post(NOWHERE).await.is_ok_and(|it| it.1 == body) =>
        {
            "its review is refused as any unknown address is, so nobody can approve it".into()
        }
        Ok((status, body)) => match serde_json::from_slice::<Answer<IgnoredAny>>(&body) {
            Ok(Answer { result: Outcome::Refused(_), .. }) if !status.is_server_error() => return,
            Ok(Answer { result: Outcome::Done { data, .. }, .. }) => {
                let Err(cause) = serde_json::from_value::<Review>(data) else { return };
                format!("its review is not one ({cause})")
            }
            _ if status == StatusCode::NOT_FOUND => {
                "it is consequential and has no review, so a person approves raw arguments".into()
            }
            _ => format!("its review answers {status}"),
        },
    };
    let fix = format!("answer POST {path} with a title and the facts, or with a refusal");
    report.fault("no_review", format!("{}: {problem}", tool.name), fix);
}

async fn check_speed(probe: &Probe<'_>, report: &mut Report) {
    let mut times = Vec::new();
    while times.len() < TIMINGS {
        let began = Instant::now();
        if probe.list(&probe.app.roles).await.is_ok() && began.elapsed() < LIST_WAIT {
            return;
        }
        times.push(began.elapsed().as_millis());
    }
    report.fault(
        "slow_list",
        format!("its list takes {} ms at best", times.iter().min().unwrap_or(&0)),
        format!("answer within {} ms, or the page opens without your tools", LIST_WAIT.as_millis()),
    );
}
