//! The privacy receipt of an approved application.

use loggia_kit::{
    format,
    ui::{badge, stat},
};
use maud::{Markup, html};

use super::View;
use crate::disclosure::application::{Application, Approved};

pub fn show(view: &View, application: &Application, approved: &Approved) -> Markup {
    let counts = &view.counts;
    html! {
        .notice.ok role="status" {
            strong { "Your application is sent" }
            p {
                "You approved it " (format::time(approved.at_ms)) ". Recipient: "
                (view.page.app.form.recipient) "."
            }
        }
        dl.stats aria-label="Privacy receipt" {
            (stat(if counts.found() == 0 { "ok" } else { "danger" }, "Values found", counts.found()))
            (stat("", "Calls inspected", counts.calls))
            (stat("", "Claims described", application.described.len()))
            (stat("", "Fields disclosed", approved.disclosed.len()))
            (stat("", "Fields withheld", approved.withheld.len()))
        }
        .grid {
            section.card {
                header { h2 { "What was sent" } }
                dl.facts {
                    @for (label, description) in &approved.disclosed {
                        dt { (label) } dd { (description) }
                    }
                    @for label in &approved.withheld {
                        dt { (label) } dd { (badge("", "Withheld")) }
                    }
                }
                p.small.muted {
                    "This desk erases its copy of what was sent "
                    (format::plural(view.page.app.form.erase_after_days.into(), "day"))
                    " after the recipient has it."
                }
            }
            section.card {
                header { h2 { "Where we looked" } }
                p.small.muted {
                    "Since you started, every call and page of this desk has been searched for \
                     the values in your vault."
                }
                ul.list {
                    (place("Tool arguments", counts.in_arguments))
                    (place("Tool results and reviews", counts.in_results))
                    (place("Your pages", counts.in_pages))
                }
                @if counts.unsearched > 0 {
                    p.notice.warn {
                        "Your agent sent far more text than this form needs, so the arguments of "
                        (format::plural(counts.unsearched, "call")) " were not searched."
                    }
                }
            }
        }
    }
}

fn place(label: &str, found: i64) -> Markup {
    html! {
        li.row.between {
            (label)
            @if found == 0 {
                (badge("ok", "None found"))
            } @else {
                (badge("danger", &format!("{found} found")))
            }
        }
    }
}
