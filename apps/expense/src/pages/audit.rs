//! The auditor's pages.

use axum::extract::Query;
use loggia_kit::{Result, format, ui};
use maud::{Markup, html};

use super::{
    Page, home,
    parts::{self, ListQuery, ROWS},
};
use crate::{
    AUDITOR,
    store::{
        day_book::{self, Signature, Verification},
        reports::ReportSet,
    },
};

pub async fn signed(page: Page, Query(query): Query<ListQuery>) -> Result<Markup> {
    page.require_role(&[AUDITOR])?;
    let list = home::table(&page, page.read().await?.db(), ReportSet::Signed, &query).await?;
    let content = html! {
        (ui::heading("Signed reports", "Everybody's, exactly as signed. Drafts stay private."))
        form #search.card.one-row role="search" action=(page.url("/signed")) {
            label.field {
                "Search by employee, title, merchant, amount, date or id"
                input type="search" name="q" value=(query.q) maxlength="100";
            }
            button { "Search" }
        }
        @if let Some(list) = list { (list) } @else if !query.q.is_empty() {
            (ui::empty_card("No report matches", "Try fewer words."))
        } @else {
            (ui::empty_card("Nothing is signed yet", "A report appears here when it is submitted."))
        }
    };
    Ok(page.render("Signed reports", content))
}

pub async fn day_book(page: Page, Query(query): Query<ListQuery>) -> Result<Markup> {
    page.require_role(&[AUDITOR])?;
    let mut tx = page.read().await?;
    let verification = match query.from {
        None => Some(day_book::verify(&mut tx).await?),
        Some(_) => None,
    };
    let entries = day_book::list(&mut tx, query.from, ROWS + 1).await?;
    let content = html! {
        (ui::heading("Day book", "Every signature, each chained to the one before by its hash."))
        @if let Some(verification) = &verification { (verification_notice(verification)) }
        @if entries.is_empty() {
            (ui::empty_card("No entries yet", "The first signed report starts the chain."))
        } @else {
            (ui::table(
                "Day book",
                html! {
                    th { "Entry" } th { "Signed by" } th { "Report" } th.num { "Total" } th { "Hash" }
                },
                entries.iter().take(ROWS).map(|(seq, signature)| match signature {
                    Some(signature) => row(&page, signature),
                    None => unreadable_row(*seq),
                }),
            ))
            (page.pager_from(entries.get(ROWS).map(|(seq, _)| *seq)))
        }
    };
    Ok(page.render("Day book", content))
}

fn verification_notice(Verification { head, fault, .. }: &Verification) -> Markup {
    html! {
        @if let Some(fault) = fault {
            div.notice.danger role="alert" {
                strong { "The day book is broken" }
                p { (format::capitalized(fault)) ". The entries before it hold." }
            }
        } @else if head.seq > 0 {
            div.notice.ok role="status" {
                strong { "Chain verified" }
                p {
                    "Every hash up to entry " (format::grouped(head.seq)) " holds, and every report \
                     and receipt matches its signature. Keep the last hash elsewhere to detect a rewrite."
                }
                p { code { (head.hash) } }
            }
        }
    }
}

fn unreadable_row(seq: i64) -> Markup {
    html! {
        tr id={ "entry-" (seq) } {
            td data-label="Entry" { (seq) }
            td colspan="4" { (ui::badge("danger", "Unreadable")) }
        }
    }
}

fn row(page: &Page, Signature { seq, hash, entry }: &Signature) -> Markup {
    html! {
        tr id={ "entry-" (seq) } {
            td data-label="Entry" { (seq) }
            td data-label="Signed by" {
                (entry.employee.name)
                div.muted.small {
                    (format::time(entry.signed_at.as_millisecond()))
                    " · " (parts::method(entry.method))
                }
            }
            td data-label="Report" {
                (parts::report_link(page, &entry.report_id))
                div.muted.small { "Policy " (entry.policy.version) }
            }
            td.num data-label="Total" { (entry.total_usd) }
            td data-label="Hash" { (parts::short(*hash)) }
        }
    }
}
