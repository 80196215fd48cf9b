//! The queue: counts, filters, and triage.

use axum::extract::Query;
use loggia_kit::{
    Result,
    format::{capitalized, grouped, plural, usd},
    ui,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Page, badge, item_url, label_and_tone};
use crate::{
    REVIEWERS,
    engine::{PaidIn, Status},
    is_manager,
    store::{
        counts::{self, Counts},
        items::{self, Filter, Item},
    },
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    status: Option<Status>,
    category: String,
    q: String,
    page: Option<u32>,
}

pub async fn show(page: Page, Query(view): Query<View>) -> Result<Markup> {
    page.require_role(REVIEWERS)?;
    let mut tx = page.read().await?;
    let filter = Filter {
        status: view.status,
        category: &view.category,
        search: &view.q,
        duplicates: false,
    };
    let (items, paging) = items::list(&mut tx, &filter, view.page, 25).await?;
    let counts = counts::by_status(&mut tx).await?;
    let own_pending = counts::pending_of(&mut tx, &page.who.sub).await?;
    let filtered = view.status.is_some() || !view.category.is_empty() || !view.q.is_empty();

    let content = html! {
        div.page-heading {
            div { h1 { "Approval queue" } p role="status" { (headline(&page, &counts, own_pending)) } }
            div.actions { button.primary data-action="triage_batch" { "Triage the queue" } }
        }
        div #triage-result.notice.info role="status" data-keep {}
        (tiles(&page, &counts, &view))
        section.card {
            (filters(&page, &view, filtered))
            @if !items.is_empty() {
                (table(&page, &items))
            } @else if filtered {
                (ui::empty("No expense matches", "Try fewer filters."))
            } @else {
                (ui::empty(
                    "The queue is empty",
                    "Each line of a submitted expense report arrives here.",
                ))
            }
            (page.pager(&paging))
        }
    };
    Ok(page.render("Queue", content))
}

fn headline(page: &Page, counts: &Counts, own_pending: i64) -> String {
    let decider = if is_manager(&page.who) { "a manager's decision" } else { "a manager" };
    let waiting = [
        (counts.of(Status::Pending) - own_pending, "waiting for triage".into()),
        (own_pending, "of your own waiting for another reviewer".into()),
        (counts.of(Status::Flagged) + counts.of(Status::Held), format!("waiting for {decider}")),
    ];
    let waiting = waiting.into_iter().filter(|(count, _)| *count > 0);
    let sentences: Vec<_> =
        waiting.map(|(count, what)| format!("{} {what}.", plural(count, "expense"))).collect();
    if sentences.is_empty() {
        "Nothing is waiting for a decision.".into()
    } else {
        sentences.join(" ")
    }
}

fn tiles(page: &Page, counts: &Counts, view: &View) -> Markup {
    let is_shown = |status: &Status| *status != Status::Held || counts.of(Status::Held) > 0;
    html! {
        dl.stats {
            @for status in Status::ALL.into_iter().filter(is_shown) {
                @let (label, tone) = label_and_tone(status);
                @let current = view.status == Some(status);
                @let url = url_with_status(page, view, (!current).then_some(status));
                div.stat.filter.(tone) {
                    dt { a href=(url) aria-current=[current.then_some("true")] { (label) } }
                    dd { (grouped(counts.of(status))) }
                }
            }
        }
    }
}

/// Keeps the search and the category.
fn url_with_status(page: &Page, view: &View, status: Option<Status>) -> String {
    let status = status.map_or("", Status::as_str);
    let pairs = [("status", status), ("q", &view.q), ("category", &view.category)];
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()))
        .finish();
    page.url(if query.is_empty() { "/".into() } else { format!("/?{query}") })
}

fn filters(page: &Page, view: &View, filtered: bool) -> Markup {
    html! {
        form.filters role="search" action=(page.url("/")) {
            @if let Some(status) = view.status {
                input type="hidden" name="status" value=(status.as_str());
            }
            input type="search" name="q" value=(view.q) maxlength="100"
                aria-label="Search by employee, vendor or id" placeholder="Employee, vendor or id";
            select name="category" aria-label="Category" {
                option value="" { "All categories" }
                @for category in page.app.policy.cap_cents.keys() {
                    option value=(category) selected[*category == view.category] {
                        (capitalized(category))
                    }
                }
            }
            button { "Filter" }
            @if filtered { a.button.quiet href=(page.url("/")) { "Clear" } }
        }
    }
}

fn table(page: &Page, items: &[Item]) -> Markup {
    let headings = html! { th { "Expense" } th { "Employee" } th.num { "Amount" } th { "Status" } };
    ui::table("Expenses", headings, items.iter().map(|item| row(page, item)))
}

fn row(page: &Page, item: &Item) -> Markup {
    let claim = &item.claim;
    html! {
        tr id=(claim.id) {
            td.wraps {
                div {
                    a href=(item_url(page, &claim.id)) { (claim.vendor) }
                    div.muted.small {
                        (capitalized(&claim.category)) " · " span.nowrap { (item.day()) }
                        @if !claim.has_receipt.0 { " · " span.nowrap { "No receipt" } }
                    }
                }
            }
            td data-label="Employee" {
                span {
                    (claim.employee_name)
                    @if claim.employee_sub == page.who.sub { span.muted { " (you)" } }
                }
            }
            td.num data-label="Amount" { (usd(claim.amount_cents)) }
            td data-label="Status" {
                div {
                    (badge(item.status))
                    @if let Some(run) = item.run {
                        div.muted.small { (capitalized(&PaidIn(run).to_string())) }
                    } @else if item.by_hand.0 {
                        div.muted.small { "By " (item.decided_by) }
                        @if let Some(reason) = item.reasons.already_paid() {
                            div.muted.small { (reason) }
                        }
                    } @else {
                        @for reason in &item.reasons.0 { div.muted.small { (reason) } }
                    }
                }
            }
        }
    }
}
