//! Small pieces that several pages share.

use loggia_kit::{Digest, format::plural, protocol::Method, ui};
use maud::{Markup, html};
use serde::Deserialize;

use super::Page;
use crate::{
    rules::{Finding, Report, Severity, State},
    session::CheckedReport,
};

/// Rows on one page of a list.
pub const ROWS: usize = 25;

/// Lists are paged by position, so the thousandth page costs what the first does.
#[derive(Deserialize)]
pub struct ListQuery {
    pub from: Option<i64>,
    /// Words to search for.
    #[serde(default)]
    pub q: String,
}

pub fn report_url(page: &Page, id: &str) -> String {
    page.url(format_args!("/reports/{id}"))
}

pub fn report_link(page: &Page, id: &str) -> Markup {
    html! { a.nowrap href=(report_url(page, id)) { (id) } }
}

pub fn status(checked: &CheckedReport) -> Markup {
    let CheckedReport { report, findings, progress, .. } = checked;
    let (tone, text) = match checked.state() {
        State::Draft if report.lines.is_empty() => ("", "Empty draft".into()),
        State::Draft if findings.is_clean() => ("accent", "Ready to sign".into()),
        State::Draft => ("danger", format!("Draft, {} to fix", findings.blocks().len())),
        State::Submitted => ("info", String::from("Submitted")),
        State::Flagged => ("warn", "With a manager".into()),
        State::Approved => ("ok", "Approved".into()),
        State::Paid => ("ok", "Paid".into()),
        State::Rejected => ("danger", "Rejected".into()),
    };
    let rejected = progress.lines_in(report, &[State::Rejected]).count();
    html! {
        span.badges {
            @if checked.damage.is_some() { (ui::badge("danger", "Altered")) }
            (ui::badge(tone, &text))
            @if (1..report.lines.len()).contains(&rejected) {
                (ui::badge("danger", &format!("{} rejected", plural(rejected as i64, "line"))))
            }
        }
    }
}

pub fn findings<'a>(findings: impl Iterator<Item = &'a Finding>, with_hints: bool) -> Markup {
    html! {
        @for finding in findings {
            @let blocks = finding.severity == Severity::Block;
            p.finding.danger[blocks].warn[!blocks] {
                strong { @if blocks { "To fix" } @else { "Warning" } }
                span { (finding.message) @if with_hints { " " span.muted { (finding.fix_hint) } } }
            }
        }
    }
}

/// The title and project of a new report, or of `report`.
pub fn heading_fields(page: &Page, report: Option<&Report>) -> Markup {
    let projects = page.app.data.projects_of(&page.who.email, &page.who.roles);
    let current = report.map(|report| report.project.as_str());
    let usable = |code| projects.get(code).is_some_and(|project| !project.closed);
    html! {
        label.field {
            @if report.is_some() { "Title" } @else { "Title of a new report" }
            input name="title" required maxlength="120" autocomplete="off"
                placeholder="What the expenses were for" value=[report.map(|it| &it.title)];
        }
        label.field {
            "Project"
            select name="project" required {
                @if let Some(code) = current.filter(|code| !usable(*code)) {
                    option value=(code) selected { (code) " (not available)" }
                }
                @for (code, project) in projects.iter().filter(|(_, project)| !project.closed) {
                    option value=(code) selected[current == Some(code)] {
                        (code) " · " (project.name)
                    }
                }
            }
        }
    }
}

pub fn method(method: Method) -> &'static str {
    match method {
        Method::Passkey => "Passkey",
        Method::Click => "Click",
    }
}

pub fn short(digest: Digest) -> Markup {
    let digest = digest.to_string();
    html! { code.nowrap title=(digest) { (digest[..12]) "…" } }
}
