//! The list of reports, with the open one above it.

use axum::extract::Query;
use loggia_kit::{Db, Result, format, ui};
use maud::{Markup, html};

use super::{
    Page, audit,
    lines::LineList,
    parts::{self, ListQuery, ROWS},
    policy,
};
use crate::{
    AUDITOR, EMPLOYEE,
    session::CheckedReport,
    store::reports::{self, ReportSet},
};

pub async fn show(page: Page, query: Query<ListQuery>) -> Result<Markup> {
    if !page.who.has_role(EMPLOYEE) {
        return match page.who.has_role(AUDITOR) {
            true => audit::signed(page, query).await,
            false => Ok(policy::in_force(page).await),
        };
    }
    let mut tx = page.read().await?;
    let open = match page.app.session(&mut tx, &page.who).await?.open {
        Some(checked) if query.from.is_none() => Some(open_report(&page, &mut tx, &checked).await?),
        _ => None,
    };
    let list = table(&page, &mut tx, ReportSet::OwnedBy(&page.who.sub), &query).await?;
    let content = html! {
        (ui::heading("Your reports", "You or your agent fill one in. Only you can sign."))
        @if let Some(open) = open { (open) }
        form #new-report.card.one-row data-action="create_expense_report" aria-label="New report"
            data-then=(parts::report_url(&page, "{report_id}")) {
            (parts::heading_fields(&page, None))
            button { "Create report" }
        }
        @if let Some(list) = list { (list) } @else {
            (ui::empty_card("No reports yet", "Create one above, then add what you paid."))
        }
    };
    Ok(page.render("Your reports", content))
}

async fn open_report(page: &Page, db: &mut Db, checked: &CheckedReport) -> Result<Markup> {
    let line_list = LineList::load(page, db, checked).await?;
    let report = &checked.report;
    let label = match (&checked.signature, checked.findings.is_clean()) {
        (Some(_), _) => "View report",
        (None, true) => "Review and sign",
        (None, false) => "Continue",
    };
    Ok(html! {
        section #open-report.card aria-label="Open report" {
            header {
                div {
                    p.eyebrow { "Open now · " (report.project) " · " (report.id) }
                    h2 { (report.title) " " (parts::status(checked)) }
                }
                a.button.primary href=(parts::report_url(page, &report.id)) { (label) }
            }
            (line_list.render(false))
        }
    })
}

/// A page of reports, or nothing if there is none.
pub async fn table(
    page: &Page,
    db: &mut Db,
    set: ReportSet<'_>,
    query: &ListQuery,
) -> Result<Option<Markup>> {
    let found = reports::list(db, set, &query.q, query.from, ROWS + 1).await?;
    let with_employee = matches!(set, ReportSet::Signed);
    let mut rows = Vec::new();
    for stored in found.iter().take(ROWS) {
        rows.push(match stored.parse(&page.app.data.policy) {
            Ok(parsed) => row(page, &page.app.check(db, &page.who, parsed).await?, with_employee),
            Err(damage) => html! {
                tr id={ "row-" (stored.id) } {
                    th scope="row" { (stored.id) div.muted.small { (damage) } }
                    @if with_employee { td {} }
                    td data-label="Status" { (ui::badge("danger", "Damaged")) }
                    td {}
                }
            },
        });
    }
    let headings = html! {
        th { "Report" } @if with_employee { th { "Employee" } } th { "Status" } th.num { "Total" }
    };
    Ok((!rows.is_empty()).then(|| {
        html! {
            div #reports { (ui::table("Reports", headings, rows)) }
            (page.pager_from(found.get(ROWS).map(|stored| set.position(stored))))
        }
    }))
}

fn row(page: &Page, checked: &CheckedReport, with_employee: bool) -> Markup {
    let report = &checked.report;
    html! {
        tr id={ "row-" (report.id) } {
            th scope="row" {
                a href=(parts::report_url(page, &report.id)) { (report.title) }
                div.muted.small {
                    (report.project) " · " (format::plural(report.lines.len() as i64, "line"))
                    @if let Some(signature) = &checked.signature {
                        " · signed " (format::time(signature.entry.signed_at.as_millisecond()))
                    }
                    @for original in checked.originals.values() {
                        " · refile from " span.nowrap { (original.report_id) }
                    }
                }
            }
            @if with_employee { td data-label="Employee" { (report.employee.name) } }
            td data-label="Status" { (parts::status(checked)) }
            td.num data-label="Total" { (report.total()) }
        }
    }
}
