//! The policy in force, and those that reports were signed under.

use axum::extract::Path;
use loggia_kit::{Digest, Refusal, Result, format, ui};
use maud::{Markup, html};

use super::Page;
use crate::{rules::Policy, store::day_book};

pub async fn in_force(page: Page) -> Markup {
    render(&page, &page.app.data.policy)
}

pub async fn as_signed(page: Page, Path(digest): Path<Digest>) -> Result<Markup> {
    let policy = day_book::policy(page.read().await?.db(), digest).await?;
    let unknown = || Refusal::not_found("not_found", "No report was signed under this policy.");
    Ok(render(&page, &policy.ok_or_else(unknown)?))
}

fn render(page: &Page, policy: &Policy) -> Markup {
    let superseded = policy.stamp() != page.app.data.policy.stamp();
    let caps = &policy.caps;
    let caps = [
        ("Meals", caps.meals_per_attendee, "per attendee"),
        ("Lodging", caps.lodging_per_night, "per night"),
        ("Transport", caps.transport, "per expense"),
        ("Supplies", caps.supplies, "per expense"),
    ];
    let list = |title: &str, rules: Vec<String>| {
        html! {
            section.card { h2 { (title) } ul.stack.tight { @for rule in rules { li { (rule) } } } }
        }
    };
    let summary =
        format!("Version {}. A signature names the version it was made under.", policy.version);
    let content = html! {
        (ui::heading("Expense policy", &summary))
        @if superseded {
            p.notice.warn {
                "This policy is no longer in force. "
                a href=(page.url("/policy")) { "Read today's." }
            }
        }
        dl.stats {
            @for (category, cap, unit) in caps {
                div.stat { dt { (category) " cap" } dd { (cap) } dd { (unit) } }
            }
        }
        div.grid {
            (list("What stops a report", policy.blocks()))
            div.stack {
                (list("What only warns", policy.warns()))
                @if !superseded { (list("What waits for a manager", page.app.data.manager_reviews())) }
                section.card {
                    h2 { "Exchange rates" }
                    dl.facts {
                        @for (code, currency) in &policy.currencies {
                            dt { "1 " (code) } dd { (format::money(currency.rate, "USD")) }
                        }
                    }
                    p.hint { "Each expense is converted, then rounded half up to cents." }
                }
            }
        }
    };
    page.render("Expense policy", content)
}
