//! The policy lab. `lab.js` adds what the browser has really registered.

use loggia_kit::ui::{badge, empty, table};
use maud::{Markup, html};
use serde_json::json;

use super::{View, recovery};
use crate::{
    desk::Lab,
    lab::pack::{Pack, StaticTool},
    recovery::{authority::Gate, run::Run},
};

pub fn show(view: &View) -> Markup {
    let app = &view.page.app;
    let loaded = view.desk.lab.as_ref().and_then(|lab| Some((lab, app.pack(&lab.pack)?)));
    let content = html! {
        .packs { @for pack in &app.packs { (card(view, pack)) } }
        @if let Some((lab, pack)) = loaded {
            (comparison(view, lab, pack))
        } @else {
            .card {
                (empty(
                    "No pack is loaded",
                    "Load one to compare its static list with the tools in this browser.",
                ))
            }
        }
    };
    let lead =
        "A static list keeps every tool for ever. A rule keeps those that the evidence allows.";
    view.render("Policy lab", lead, html! {}, content)
}

fn card(view: &View, pack: &Pack) -> Markup {
    let list = pack.static_list(&pack.rehearse(view.page.app.recovery, view.now_ms));
    let loaded = view.desk.lab.as_ref().is_some_and(|lab| lab.pack == pack.id);
    html! {
        section.card.pack.loaded[loaded] {
            .row.between {
                p.figure {
                    span.muted { (list.len()) " → " } (list.iter().filter(|t| t.offered).count())
                    span.visually-hidden { " tools" }
                }
                @match pack.proof {
                    Some(_) => (badge("", "Proof only")),
                    None => (badge("accent", "Live rules")),
                }
            }
            .stack.tight { h2 { (pack.title) } p.small.muted { (pack.summary) } }
            button data-action="load_policy_pack" data-input=(json!({ "pack": pack.id })) {
                @if loaded { "Load again" } @else { "Load" }
                span.visually-hidden { ": " (pack.title) }
            }
        }
    }
}

fn comparison(view: &View, lab: &Lab, pack: &Pack) -> Markup {
    let idle = Run::default();
    let run = lab.rehearsal.as_ref().unwrap_or(&idle);
    let rule = pack.proof.as_ref().map_or(run.rule().name, |proof| &proof.rule);
    html! {
        section.card #comparison {
            header { h2 { (pack.title) } code { (rule) } }
            p.notice #browser-verdict role="status" { "Asking the browser…" }
            (table(
                "The static list",
                html! { th { "Static list" } th { "The rule" } th { "This browser" } },
                pack.static_list(run).iter().map(row),
            ))
            p.small.muted {
                "“" (pack.person_step) "” is in neither list: it is never a tool. "
                @if pack.proof.is_some() {
                    "This pack is a proof, and its tools change nothing."
                } @else {
                    "This is a rehearsal, and it unlocks no account."
                }
            }
            @if run.gate() == Gate::Complete {
                p.notice.info role="status" { "The rehearsal is over. No account was unlocked." }
            } @else if lab.rehearsal.is_some() {
                (recovery::next_step(view, run, true))
            }
        }
    }
}

/// `lab.js` fills in what the browser has.
fn row(tool: &StaticTool) -> Markup {
    html! {
        tr data-tool=(tool.name) data-offered[tool.offered] {
            td.mono { (tool.name) }
            td data-label="The rule" { @if tool.offered { "Offers it" } @else { "Withholds it" } }
            td data-label="This browser" { span.badge data-registered { "Unknown" } }
        }
    }
}
