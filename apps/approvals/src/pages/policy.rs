//! The rules that triage applies, in words.

use loggia_kit::{
    Result,
    format::{capitalized, usd},
    ui,
};
use maud::{Markup, html};

use super::{Page, expense_app_url};
use crate::{REVIEWERS, engine::Role};

pub async fn show(page: Page) -> Result<Markup> {
    page.require_role(REVIEWERS)?;
    let policy = &page.app.policy;
    let limit = |role| policy.limit_of(role).map_or("none".into(), usd);
    let included = |category: &String| {
        let name = policy.counts_as.iter().filter(|(_, counts_as)| *counts_as == category);
        name.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let content = html! {
        (ui::heading("Policy", "Triage approves every expense that none of these rules stops."))
        p.muted {
            "These rules choose what a manager must see. What an employee may claim at all is in the "
            a href=(expense_app_url(&page, "/policy")) target="_blank" { "expense policy" }
            ", which is checked before a report is signed and can be stricter."
        }
        div.grid {
            section.card {
                header { h2 { "Rules" } }
                dl.facts {
                    dt { "Rejected" }
                    dd { "An amount of zero or less, or a category that has no cap." }
                    dt { "Flagged" }
                    dd.stack.tight {
                        p { "Over the category's cap." }
                        p { "Over " (usd(policy.receipt_above_cents.0)) " with no receipt." }
                        p { "Same employee, vendor, amount and date as another expense that is not rejected." }
                        p { "An unchanged refile of what a manager rejected." }
                        p {
                            "Over the reviewer's limit: " (limit(Role::Analyst)) " for an analyst, "
                            (limit(Role::Manager)) " for a manager."
                        }
                    }
                    dt { "Left alone" }
                    dd { "The reviewer's own expenses, and those that are flagged, paid, or decided by a manager." }
                }
            }
            section.card {
                header { h2 { "Caps" } }
                div.table-wrap {
                    table {
                        thead { tr { th { "Category" } th.num { "Cap" } } }
                        tbody {
                            @for (category, cap) in &policy.cap_cents {
                                @let included = included(category);
                                tr {
                                    td {
                                        (capitalized(category))
                                        @if !included.is_empty() { div.muted.small { "Includes " (included) } }
                                    }
                                    td.num {
                                        (usd(cap.0))
                                        @if category == policy.category_of("meals") { div.muted.small { "per attendee" } }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    };
    Ok(page.render("Policy", content))
}
