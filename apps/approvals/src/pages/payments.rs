//! What awaits payment, the payment runs, and their files.

use axum::{
    extract::{Path, Query},
    http::header,
    response::IntoResponse,
};
use loggia_kit::{
    Paging, Result,
    format::{grouped, plural, time, usd},
    ui,
};
use maud::{Markup, html};
use serde_json::json;

use super::{Page, PageNumber, item_url};
use crate::{
    MANAGERS,
    engine::Status,
    payments::{self, export::CsvFile},
    store::{
        counts::{self, Total},
        items,
        runs::{self, ROWS_PER_PART, Row, Run, Stage},
    },
};

pub async fn overview(page: Page, Query(query): Query<PageNumber>) -> Result<Markup> {
    page.require_role(MANAGERS)?;
    let mut tx = page.read().await?;
    let unpaid = counts::unpaid(&mut tx).await?;
    let (runs, paging) = runs::list(&mut tx, query.page, 25).await?;
    let preparing = runs::latest(&mut tx).await?.filter(|run| run.stage != Stage::Paid);
    let can_pay = unpaid.of(Status::Approved).count > 0 && preparing.is_none();
    let tiles = [
        (Status::Approved, "ok", "Awaiting payment"),
        (Status::Flagged, "warn", "Awaiting a manager"),
        (Status::Pending, "info", "Awaiting triage"),
    ];
    let content = html! {
        (ui::heading_with(
            "Payments",
            "A run pays every approved, unpaid expense once. Its file never changes.",
            html! {
                button.primary[can_pay] data-action="approve_payment_run" disabled[!can_pay] {
                    "Review a payment run"
                }
            },
        ))
        div #preparing.notice.info role="status" {
            @if let Some(run) = &preparing { (payments::not_ready(run).message) }
        }
        dl.stats {
            @for (status, tone, label) in tiles {
                @let Total { count, cents } = unpaid.of(status);
                div.stat.filter.(tone) {
                    dt { a href=(page.url(format_args!("/?status={}", status.as_str()))) { (label) } }
                    dd { (usd(cents)) }
                    dd { (plural(count, "expense")) }
                }
            }
        }
        (held_form(&page, unpaid.of(Status::Held)))
        section #runs.card {
            @if runs.is_empty() {
                (ui::empty("No payment runs yet", "Each run appears here with its file."))
            } @else {
                header { h2 { "Runs" } }
                (ui::table(
                    "Payment runs",
                    html! {
                        th { "Run" } th { "Approved" } th.num { "Expenses" } th.num { "Total" }
                        th { span.visually-hidden { "File" } }
                    },
                    runs.iter().map(|run| run_row(&page, run)),
                ))
            }
            (page.pager(&paging))
        }
    };
    Ok(page.render("Payments", content))
}

fn held_form(page: &Page, held: Total) -> Markup {
    html! {
        @if held.count > 0 {
            form #held.card data-action="settle_held_expenses" {
                header { h2 { "Were these paid?" } (ui::badge("warn", "Needs your decision")) }
                p {
                    "Before payment runs began, nothing recorded what was paid. So no run takes "
                    a href=(page.url("/?status=held")) {
                        "the " (plural(held.count, "expense")) " approved until then"
                    }
                    " (" (usd(held.cents)) ") before a manager says. Compare "
                    a href=(page.url("/payments/held.csv")) download { "their list" }
                    " with the files that you paid. Decide exceptions on their own pages first."
                }
                div.fields {
                    label.field {
                        "All approved up to and including (UTC)"
                        input type="date" name="approved_through" required;
                    }
                }
                (held_buttons(None))
            }
        }
    }
}

/// For one held item, or for the form that they are in.
pub fn held_buttons(id: Option<&str>) -> Markup {
    html! {
        div.actions {
            @for (paid, label) in [(true, "Already paid"), (false, "Not paid yet")] {
                @let input = id.map_or(json!({ "paid": paid }), |id| json!({ "paid": paid, "id": id }));
                button data-action="settle_held_expenses" data-input=(input) { (label) }
            }
        }
    }
}

fn run_row(page: &Page, run: &Run) -> Markup {
    html! {
        tr id={ "run-" (run.number) } {
            th scope="row" { a.nowrap href=(run_url(page, run.number)) { "Run " (run.number) } }
            td.wraps data-label="Approved" {
                div { (time(run.approved_ms)) div.muted.small { "By " (run.approved_by) } }
            }
            td.num data-label="Expenses" { (grouped(run.item_count)) }
            td.num data-label="Total" { (usd(run.total_cents)) }
            td.end { (download_button(page, run)) }
        }
    }
}

pub fn run_url(page: &Page, number: i64) -> String {
    page.url(format_args!("/payments/{number}"))
}

fn download_button(page: &Page, run: &Run) -> Markup {
    html! {
        @if run.stage == Stage::Paid {
            a.button.small href={ (run_url(page, run.number)) "/file" } download {
                "Download CSV" span.visually-hidden { " of run " (run.number) }
            }
        } @else {
            (ui::badge("info", "Preparing"))
        }
    }
}

pub async fn show_run(
    page: Page,
    Path(number): Path<i64>,
    Query(query): Query<PageNumber>,
) -> Result<Markup> {
    page.require_role(MANAGERS)?;
    let mut tx = page.read().await?;
    let run = runs::get(&mut tx, number).await?;
    let paging = Paging::new(query.page, ROWS_PER_PART, run.item_count);
    let rows = match run.stage {
        Stage::Paid => Some(runs::part(&mut tx, &run, paging.page).await?),
        _ => None,
    };
    let title = format!("Run {number}");
    let content = html! {
        div.page-heading {
            div {
                p.eyebrow { "Payment run" }
                h1 { (title) }
                p {
                    (usd(run.total_cents)) " for " (plural(run.item_count, "expense"))
                    ", approved by " (run.approved_by) ", " (time(run.approved_ms))
                }
            }
            (download_button(&page, &run))
        }
        @if let Some(rows) = rows {
            (ui::table(
                "Expenses in this run",
                html! { th { "Expense" } th { "Employee" } th { "Approved by" } th.num { "Amount" } },
                rows.iter().map(|row| payment_row(&page, row)),
            ))
            (page.pager(&paging))
        } @else {
            p.notice.info role="status" { (payments::not_ready(&run).message) }
        }
    };
    Ok(page.render(&title, content))
}

fn payment_row(page: &Page, row: &Row) -> Markup {
    html! {
        tr {
            td.wraps { a href=(item_url(page, &row.claim.id)) { (row.claim.vendor) } }
            td.wraps data-label="Employee" { (row.claim.employee_name) }
            td data-label="Approved by" {
                @if row.by_hand.0 { (row.decided_by) } @else { "The policy" }
            }
            td.num data-label="Amount" { (usd(row.claim.amount_cents)) }
        }
    }
}

pub async fn download_run(page: Page, Path(number): Path<i64>) -> Result<impl IntoResponse> {
    page.require_role(MANAGERS)?;
    let mut tx = page.read().await?;
    let run = runs::get(&mut tx, number).await?;
    if run.stage != Stage::Paid {
        return Err(payments::not_ready(&run).into());
    }
    let mut file = CsvFile::new()?;
    for part in 1..=run.parts() {
        for row in runs::part(&mut tx, &run, part).await? {
            file.add(&row, Some(number))?;
        }
    }
    attachment(format!("payment-run-{number}.csv"), file)
}

pub async fn download_held(page: Page) -> Result<impl IntoResponse> {
    page.require_role(MANAGERS)?;
    let mut file = CsvFile::new()?;
    for item in items::held(page.read().await?.db(), i64::MAX).await? {
        let decided_ms = item.approved_before_ms.or(item.decided_ms);
        let (claim, by_hand, decided_by) = (item.claim, item.by_hand, item.decided_by);
        file.add(&Row { claim, by_hand, decided_by, decided_ms }, None)?;
    }
    attachment("held-expenses-do-not-pay.csv".into(), file)
}

fn attachment(name: String, file: CsvFile) -> Result<impl IntoResponse> {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    Ok((headers, file.into_bytes()?))
}
