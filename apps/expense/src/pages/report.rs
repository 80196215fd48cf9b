//! One report: a draft to work on, or a signed one to follow.

use axum::extract::Path;
use loggia_kit::{Caller, Result, format};
use maud::{Markup, html};
use serde_json::json;

use super::{Page, lines::LineList, parts};
use crate::{
    EMPLOYEE, Session,
    rules::{Field, Report, State},
    session::CheckedReport,
    store::day_book::Signature,
};

pub async fn show(page: Page, Path(id): Path<String>) -> Result<Markup> {
    let mut tx = page.read().await?;
    let checked = page.app.readable_report(&mut tx, &page.who, &id).await?;
    let session = page.app.session(&mut tx, &page.who).await?;
    let line_list = LineList::load(&page, &mut tx, &checked).await?;
    let damage = checked.verify(&mut tx).await?;
    let report = &checked.report;
    let own = is_owner(&page, report);
    let content = html! {
        (open_marker(&page, report, &session))
        div #heading.page-heading {
            div {
                p.eyebrow { (report.project) " · " (report.id) }
                h1 { (report.title) }
                p { (parts::status(&checked)) " " (report.employee.name) }
            }
        }
        @if let Some(damage) = damage {
            div #damage.notice.danger role="alert" {
                strong { "This is not what was signed" }
                p { (damage) " Do not rely on what this page shows." }
            }
        }
        div #report.split {
            section.card aria-labelledby="lines-title" {
                header {
                    h2 #lines-title { "Expenses" }
                    @if own && checked.signature.is_none() {
                        a.button.primary[report.lines.is_empty()]
                            href={ (parts::report_url(&page, &id)) "/lines/new" } { "Add expense" }
                    }
                }
                (line_list.render(own))
            }
            div.stack {
                @match &checked.signature {
                    Some(signature) => { (totals(&checked)) (signed(&page, signature)) }
                    None => { (signing(&page, &checked)) (details(&page, report)) }
                }
            }
        }
    };
    Ok(page.render(&report.title, content))
}

fn is_owner(page: &Page, report: &Report) -> bool {
    report.employee.sub == page.who.sub && page.who.has_role(EMPLOYEE)
}

/// Tells `expense.js` which report this page shows, and whether the session has it open.
pub fn open_marker(page: &Page, report: &Report, session: &Session) -> Markup {
    let action = if is_owner(page, report) { "open_expense_report" } else { "show_report" };
    let other =
        session.open.as_ref().map(|checked| &checked.report).filter(|open| open.id != report.id);
    html! {
        div #open-report-marker.notice.info role="status" data-report=(report.id) data-opens-with=(action)
            data-is-open[session.open_id() == Some(&report.id)] {
            @if let Some(other) = other {
                "Your agent or another tab has opened "
                a href=(parts::report_url(page, &other.id)) { (other.title) }
                ". This page stays on “" (report.title) "”."
            }
        }
    }
}

fn signing(page: &Page, checked: &CheckedReport) -> Markup {
    let blocks = checked.findings.blocks().len() as i64;
    html! {
        form #sign.card data-action="submit_expense_report" data-needs-open
            data-input=(json!({ "report_id": checked.report.id })) {
            h2 { "Sign and submit" }
            p.muted #sign-note {
                @if checked.report.lines.is_empty() { "Add an expense first." }
                @else if blocks > 0 { "Fix " (format::plural(blocks, "problem")) " first." }
                @else { "You will see the exact report before you sign. Then it cannot change." }
            }
            button.primary[blocks == 0] disabled[blocks > 0] aria-describedby="sign-note" {
                "Review and sign"
            }
            p.muted.small {
                "Checked against "
                a href=(page.url("/policy")) { "policy " (checked.report.policy.version) }
            }
        }
    }
}

fn details(page: &Page, report: &Report) -> Markup {
    let input = json!({ "report_id": report.id });
    let by_agent = |field| report.set_by.of(field) == Some(Caller::Agent);
    let agents = match (by_agent(Field::Title), by_agent(Field::Project)) {
        (true, true) => Some("both"),
        (true, false) => Some("the title"),
        (false, true) => Some("the project"),
        (false, false) => None,
    };
    html! {
        section #details.card {
            h2 { "Details" }
            form.stack data-action="edit_report" data-input=(input) {
                (parts::heading_fields(page, Some(report)))
                @if let Some(fields) = agents { p.hint { "Your agent set " (fields) "." } }
                button { "Save details" }
            }
            details {
                summary.muted { "Discard this draft" }
                form.stack.confirm data-action="discard_report" data-input=(input)
                    data-then=(page.url("/")) {
                    p { "Its lines are deleted for good. Your receipts are kept." }
                    button.danger { "Discard draft" }
                }
            }
        }
    }
}

fn totals(CheckedReport { report, progress, .. }: &CheckedReport) -> Markup {
    let rows = [
        ("Not decided yet", &[State::Submitted, State::Flagged][..]),
        ("Approved, unpaid", &[State::Approved]),
        ("Paid", &[State::Paid]),
        ("Rejected", &[State::Rejected]),
    ];
    html! {
        section #payment.card {
            h2 { "Payment" }
            dl.facts {
                @for (label, states) in rows {
                    @let total = progress.total(report, states);
                    @if total.cents() > 0 || states == [State::Paid] { dt { (label) } dd.num { (total) } }
                }
            }
        }
    }
}

fn signed(page: &Page, Signature { seq, hash, entry }: &Signature) -> Markup {
    html! {
        section #signature.card {
            h2 { "Signature" }
            dl.facts {
                dt { "Signed by" } dd { (entry.employee.name) }
                dt { "When" } dd { (format::time(entry.signed_at.as_millisecond())) }
                dt { "With" } dd { (parts::method(entry.method)) }
                dt { "Policy" }
                dd {
                    a href=(page.url(format_args!("/policy/{}", entry.policy.digest))) {
                        (entry.policy.version)
                    }
                }
                dt { "Digest" } dd { (parts::short(entry.report_digest)) }
                dt { "Day book" } dd { "Entry " (seq) " · " (parts::short(*hash)) }
            }
        }
    }
}
