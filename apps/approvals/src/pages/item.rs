//! One expense, and a manager's decision on it.

use axum::extract::Path;
use loggia_kit::{
    Result,
    format::{capitalized, time, usd},
};
use maud::{Markup, html};
use serde_json::json;

use super::{Page, badge, expense_app_url, item_url, payments};
use crate::{
    REVIEWERS, decide,
    engine::{BEFORE_RUNS, Status},
    is_manager,
    store::items::{self, Item},
};

pub async fn show(page: Page, Path(id): Path<String>) -> Result<Markup> {
    page.require_role(REVIEWERS)?;
    let mut tx = page.read().await?;
    let item = items::get(&mut tx, &id).await?;
    let twins = items::twins(&mut tx, &item).await?;
    let claim = &item.claim;
    let content = html! {
        div.page-heading {
            div {
                p.eyebrow { "Expense" }
                h1 { (claim.vendor) }
                p { (usd(claim.amount_cents)) " claimed by " (claim.employee_name) }
            }
            a.button href=(page.url("/?status=flagged")) { "Flagged expenses" }
        }
        div.split {
            div.stack { (findings(&page, &item, &twins)) (details(&page, &item)) }
            (decision(&page, &item))
        }
    };
    Ok(page.render(&claim.id, content))
}

fn findings(page: &Page, item: &Item, twins: &[Item]) -> Markup {
    let is_original =
        |twin: &Item| item.claim.refile_of.is_some() && twin.claim.line_id == item.claim.refile_of;
    html! {
        @if !item.reasons.0.is_empty() || !twins.is_empty() {
            div #findings.notice.wraps.warn[item.status == Status::Flagged] {
                strong { "What the policy found" }
                @for reason in &item.reasons.0 { p { (reason) "." } }
                @for twin in twins {
                    p {
                        @if is_original(twin) { "A refile of " } @else { "Compare with " }
                        a href=(item_url(page, &twin.claim.id)) { (twin.claim.id) }
                        " (" (usd(twin.claim.amount_cents)) "), which is " (twin.state())
                        @if twin.note.is_empty() { "." } @else { ": “" (twin.note) "”" }
                    }
                }
            }
        }
    }
}

fn details(page: &Page, item: &Item) -> Markup {
    let claim = &item.claim;
    html! {
        section.card {
            header { h2 { "Details" } }
            dl.facts {
                dt { "Amount" } dd { (usd(claim.amount_cents)) }
                dt { "Category" } dd { (capitalized(&claim.category)) }
                @if claim.attendees > 1 { dt { "Attendees" } dd { (claim.attendees) } }
                dt { "Date" } dd { (item.day()) }
                dt { "Receipt" } dd { (receipt(page, item)) }
                @if !claim.report.is_empty() { dt { "Report" } dd { (claim.report) } }
                dt { "Id" } dd.mono { (claim.id) }
            }
        }
        @if !claim.memo.is_empty() {
            section.card {
                header { h2 { "Memo" } }
                blockquote.memo { (claim.memo) }
                p.muted.small { "The employee's own words. The rules never read them." }
            }
        }
    }
}

/// The expense app keeps the file, and shows it to managers. It knows only a line's last signing.
fn receipt(page: &Page, item: &Item) -> Markup {
    html! {
        @match &item.claim.line_id {
            _ if !item.claim.has_receipt.0 => { "None" }
            Some(line) if is_manager(&page.who) && !item.replaced.0 => {
                @let line: String = form_urlencoded::byte_serialize(line.as_bytes()).collect();
                a href=(expense_app_url(page, &format!("/lines/{line}/receipt"))) target="_blank" {
                    "Open the receipt" span.visually-hidden { " in a new tab" }
                }
            }
            Some(_) => { "Attached" }
            None => { "On file, outside the Expenses app" }
        }
    }
}

fn decision(page: &Page, item: &Item) -> Markup {
    let input = json!({ "id": item.claim.id });
    html! {
        section #decision.card {
            header { h2 { "Decision" } (badge(item.status)) }
            @if let Some(at) = item.decided_ms {
                p.muted {
                    @if item.run.is_some() { "Approved by " } @else { "By " }
                    @if !item.by_hand.0 {
                        "the policy" @if !item.decided_by.is_empty() { ", in a triage by " }
                    }
                    (item.decided_by) ", " (time(at))
                }
            }
            @if !item.note.is_empty() { blockquote.memo { (item.note) } }
            (payment(page, item))
            @if decide::may_approve(&page.who, item).is_ok() {
                div.actions {
                    button.primary data-action="approve_expense" data-input=(input) {
                        "Approve " (usd(item.claim.amount_cents))
                    }
                }
            }
            @match (decide::may_reject(&page.who, item), item.status) {
                (Ok(()), _) => {
                    form.stack data-action="reject_expense" data-input=(input) {
                        label.field {
                            "Reason to reject"
                            textarea name="reason" rows="3" maxlength="500" required {}
                        }
                        div.actions { button.danger { "Reject" } }
                    }
                }
                (Err(refusal), Status::Flagged) => p { (refusal.message) }
                (Err(_), Status::Pending) => p { "It waits for triage by somebody other than its employee." }
                (Err(_), _) => {}
            }
        }
    }
}

fn payment(page: &Page, item: &Item) -> Markup {
    html! {
        @match (item.status, item.run) {
            (_, Some(run)) if run != BEFORE_RUNS && is_manager(&page.who) => {
                p { "It is " a href=(payments::run_url(page, run)) { (item.state()) } "." }
            }
            (Status::Held, _) => {
                p { "It was approved before payment runs began, and may have been paid." }
                @match decide::may_settle(&page.who, item) {
                    Ok(()) => (payments::held_buttons(Some(&item.claim.id))),
                    Err(_) => p { "A manager other than its employee must say whether it was." }
                }
            }
            (Status::Approved | Status::Paid, _) => p { "It is " (item.state()) "." }
            _ if item.approved_before_ms.is_some() => p { "It is " (item.state()) "." }
            _ => {}
        }
    }
}
