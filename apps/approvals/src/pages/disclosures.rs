//! What applicants disclosed, which only managers see.

use axum::extract::{Path, Query};
use loggia_kit::{Refusal, Result, format::time, ui};
use maud::{Markup, html};

use super::{Page, PageNumber};
use crate::{
    MANAGERS,
    store::disclosures::{self, Disclosure, Field},
};

pub async fn list(page: Page, Query(query): Query<PageNumber>) -> Result<Markup> {
    page.require_role(MANAGERS)?;
    let (disclosures, paging) = disclosures::list(page.read().await?.db(), query.page).await?;
    let content = html! {
        (ui::heading(
            "Disclosures",
            "What applicants approved for release. No tool returns these values.",
        ))
        section.card {
            @if disclosures.is_empty() {
                (ui::empty(
                    "No disclosures yet",
                    "An application arrives here once its applicant approves it.",
                ))
            } @else {
                header { h2 { "Applications" } }
                (ui::table(
                    "Disclosures",
                    html! { th { "Applicant" } th { "Form" } th { "Received" } },
                    disclosures.iter().map(|disclosure| row(&page, disclosure)),
                ))
            }
            (page.pager(&paging))
        }
    };
    Ok(page.render("Disclosures", content))
}

fn row(page: &Page, disclosure: &Disclosure) -> Markup {
    let url = page.url(format_args!("/disclosures/{}", disclosure.application_id));
    html! {
        tr {
            td {
                @if disclosure.applicant_sub == page.who.sub {
                    span { (disclosure.applicant_name) span.muted { " (you)" } }
                } @else {
                    a href=(url) { (disclosure.applicant_name) }
                }
            }
            td data-label="Form" { (disclosure.form) }
            td data-label="Received" { (time(disclosure.received_ms)) }
        }
    }
}

pub async fn show(page: Page, Path(id): Path<String>) -> Result<Markup> {
    page.require_role(MANAGERS)?;
    let disclosure = disclosures::get(page.read().await?.db(), &id).await?;
    // An applicant's agent can read the applicant's pages, and was promised no value.
    if disclosure.applicant_sub == page.who.sub {
        let message = "This is your own application. Another manager must open it.";
        return Err(Refusal::forbidden("own_disclosure", message).into());
    }
    let fields: Vec<Field> = serde_json::from_str(&disclosure.fields)?;
    let content = html! {
        div.page-heading {
            div {
                p.eyebrow { (disclosure.form) }
                h1 { (disclosure.applicant_name) }
                p { "Received " (time(disclosure.received_ms)) }
            }
        }
        section.card {
            header { h2 { "Disclosed values" } }
            dl.facts { @for field in &fields { dt { (field.label) } dd { (field.value) } } }
        }
    };
    Ok(page.render("Disclosure", content))
}
