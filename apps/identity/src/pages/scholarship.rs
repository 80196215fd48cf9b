//! The application. Like the agent, this page has descriptions and no values.

use loggia_kit::{format, ui::badge};
use maud::{Markup, html};
use serde_json::json;

use super::{View, scholarship_receipt};
use crate::disclosure::{
    application::{Application, Scope},
    form::{Field, Verification},
    not_yet_sent,
    validation::{Finding, validate},
};

pub fn show(view: &View) -> Markup {
    let form = &view.page.app.form;
    let application = view.desk.application.as_ref();
    let content = match application {
        None => invitation(view),
        Some(application) => match &application.approved {
            None => plan(view, application),
            Some(approved) => scholarship_receipt::show(view, application, approved),
        },
    };
    let actions = html! {
        @if let Some(application) = application.filter(|_| not_yet_sent(&view.desk, &form.id).is_ok()) {
            button data-action="start_application" disabled[!view.offers("start_application")] {
                @if application.approved.is_some() { "Start an application" } @else { "Start again" }
            }
        }
    };
    let lead = "Your details go from your vault to the recipient. Your agent never sees them.";
    view.render(&form.title, lead, actions, content)
}

pub fn status(view: &View) -> Markup {
    let scope = view.scope();
    match &view.desk.application {
        None => badge("", "Not started"),
        Some(application) if application.approved.is_some() => badge("ok", "Sent"),
        Some(application) if validate(application, scope).is_empty() => badge("warn", "Needs you"),
        Some(_) => badge("info", "In progress"),
    }
}

fn invitation(view: &View) -> Markup {
    let scope = view.scope();
    html! {
        section.card {
            .empty {
                h2 { "No application yet" }
                p {
                    "Start one, and your agent gets tools to match the "
                    (format::plural(scope.claims.len() as i64, "claim"))
                    " in your vault to the form. You approve the result."
                }
                button.primary data-action="start_application"
                    disabled[!view.offers("start_application")] { "Start an application" }
            }
        }
        (comparison(scope, None))
    }
}

fn plan(view: &View, application: &Application) -> Markup {
    let scope = view.scope();
    let findings = validate(application, scope);
    let version = json!({ "expected_state_version": application.version });
    let optional_staged = application.filled(scope).any(|(field, ..)| field.optional);
    let mut invalid_fields: Vec<_> = findings.iter().map(|finding| finding.field).collect();
    invalid_fields.dedup();
    html! {
        section.card {
            header { h2 { "What you will disclose" } (status(view)) }
            ul.list {
                @for field in &scope.form.fields { (row(view, application, field, &findings)) }
            }
            .next-step.row.between {
                p role="status" {
                    @if findings.is_empty() {
                        (format::plural(application.plan.len() as i64, "field"))
                        " ready. Recipient: " (scope.form.recipient) "."
                    } @else {
                        (format::plural(invalid_fields.len() as i64, "field")) " still to settle."
                    }
                }
                .actions {
                    @if optional_staged {
                        button data-action="remove_optional_disclosures" data-input=(version)
                            disabled[!view.offers("remove_optional_disclosures")] {
                            "Withhold optional fields"
                        }
                    }
                    button.primary data-action="approve_disclosures" data-input=(version)
                        disabled[!findings.is_empty() || !view.offers("approve_disclosures")] {
                        "Review and send"
                    }
                }
            }
        }
        (comparison(scope, Some(application)))
    }
}

fn row(view: &View, application: &Application, field: &Field, findings: &[Finding]) -> Markup {
    let staged = application.plan.get(&field.id).map(|mapping| &mapping.handle.claim);
    let problems: Vec<_> = findings.iter().filter(|finding| finding.field == field.id).collect();
    let is_stale =
        problems.iter().any(|problem| matches!(problem.code, "handle_expired" | "wrong_scope"));
    html! {
        li.mapping id={ "field-" (field.id) } {
            .stack.tight {
                .row {
                    strong { (field.label) }
                    @match staged {
                        None if field.optional => (badge("", "Withheld")),
                        None => (badge("info", "Required")),
                        Some(_) if problems.is_empty() => (badge("ok", "Ready")),
                        Some(_) if is_stale => (badge("warn", "Choose again")),
                        Some(_) => (badge("danger", "Does not fit")),
                    }
                }
                p.small.muted {
                    (field.purpose) ". Asks for: " (words(&field.kind)) ", "
                    (qualities(&field.period, field.verification)) "."
                }
            }
            .stack.tight role="group" aria-label=(field.label) {
                @for (id, claim) in field.candidates(&view.page.app.claims) {
                    @let pressed = staged == Some(id) && !is_stale;
                    @let input = choice(field, (!pressed).then_some(id));
                    button.claim id={ "claim-" (field.id) "-" (id) }
                        data-action="choose_claim" data-input=(input)
                        aria-pressed=(pressed) disabled[!view.offers("choose_claim")] {
                        (claim.description)
                        small {
                            (qualities(&claim.period, claim.verification)) ", checked "
                            (format::plural(claim.age_days.into(), "day")) " ago"
                        }
                    }
                }
                @if staged.is_some() && !is_stale && !problems.is_empty() {
                    p.error.small { @for problem in &problems { (problem.message) " " } }
                }
            }
        }
    }
}

/// The input that puts `claim` in `field`, or empties it.
fn choice(field: &Field, claim: Option<&String>) -> String {
    let mut input = json!({ "field": field.id });
    if let Some(claim) = claim {
        input["claim"] = json!(claim);
    }
    input.to_string()
}

fn qualities(period: &str, verification: Verification) -> String {
    format!("{}, {}", words(period), verification.label())
}

fn words(name: &str) -> String {
    name.replace('_', " ")
}

fn comparison(scope: Scope, application: Option<&Application>) -> Markup {
    let fields = &scope.form.fields;
    html! {
        .grid {
            section.card {
                header { h2 { "What your agent sees" } (badge("ok", "Handles")) }
                p.small.muted { "A handle works in one field, in this session, for a short while." }
                dl.arguments.mono {
                    @for field in fields {
                        dt { (field.id) }
                        @match application.and_then(|it| it.plan.get(&field.id)) {
                            Some(mapping) => dd { (mapping.handle.id) },
                            None if field.optional => dd.muted { "withheld" },
                            None => dd.muted { "a handle, once chosen" },
                        }
                    }
                }
            }
            section.card {
                header { h2 { "With an ordinary form tool" } (badge("danger", "Values")) }
                p.small.muted { "Each value would be in the agent's history. They are covered here." }
                dl.arguments.mono {
                    @for field in fields {
                        dt { (field.id) }
                        dd { span.covered { "your " (field.label.to_lowercase()) } }
                    }
                }
            }
        }
    }
}
