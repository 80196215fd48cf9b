//! A person's receipts, listed and one by one.

use axum::extract::{Path, Query};
use loggia_kit::{Result, format, ui};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{
    Page,
    parts::{self, ListQuery, ROWS},
    receipt_files::{ACCEPT, MAX_BYTES, MAX_MEGABYTES, SHOWN},
};
use crate::{
    EMPLOYEE,
    rules::Line,
    session::{no_such_receipt, readable_receipt},
    store::{
        lines,
        receipts::{self, Receipt},
    },
};

pub fn url(page: &Page, id: &str) -> String {
    page.url(format_args!("/receipts/{id}"))
}

pub async fn show(page: Page, Path(id): Path<String>) -> Result<Markup> {
    let mut tx = page.read().await?;
    let receipt = readable_receipt(&mut tx, &page.who, &id).await?;
    let is_intact = receipts::is_intact(&mut tx, &receipt.attachment()).await?;
    Ok(render(&page, &receipt, is_intact))
}

/// A signed line's receipt. The approvals app links here, since it knows only the line.
pub async fn of_line(page: Page, Path(id): Path<String>) -> Result<Markup> {
    let mut tx = page.read().await?;
    let report = lines::signed_report_of(&mut tx, &id).await?;
    let signed = report.as_ref().and_then(|report| report.line(&id)?.receipt.as_ref());
    let signed = signed.ok_or_else(no_such_receipt)?;
    let receipt = readable_receipt(&mut tx, &page.who, &signed.id).await?;
    Ok(render(&page, &receipt, receipts::is_intact(&mut tx, signed).await?))
}

fn render(page: &Page, receipt: &Receipt, is_intact: bool) -> Markup {
    let file = url(page, &receipt.id) + "/file";
    let content = html! {
        div.page-heading {
            div { p.eyebrow { "Receipt · " (receipt.id) } h1 { (receipt.name) } }
            a.button href=(file) download { "Download" }
        }
        @if !is_intact {
            p.notice.danger role="alert" { "This file was altered or removed after it was uploaded." }
        }
        div.split {
            @if SHOWN.contains(&&*receipt.media_type) {
                div.card.viewer {
                    label.check { input #zoom type="checkbox"; "Zoom in" }
                    div.scan tabindex="0" role="region" aria-label="Receipt" {
                        img src=(file) alt={ "The receipt " (receipt.name) };
                    }
                }
            } @else {
                (ui::empty_card("No preview", "Download this file to read it."))
            }
            section.card {
                dl.facts {
                    dt { "Uploaded" } dd { (format::time(receipt.uploaded_ms)) }
                    dt { "File" } dd { (receipt.media_type) ", " (size(receipt)) }
                    @if receipt.owner == page.who.sub {
                        dt { "Used in" } dd { (usage(page, receipt)) }
                    }
                    dt { "SHA-256" } dd { code { (receipt.sha256) } }
                }
            }
        }
    };
    page.render(&receipt.name, content)
}

pub async fn list(page: Page, Query(query): Query<ListQuery>) -> Result<Markup> {
    page.require_role(&[EMPLOYEE])?;
    let found =
        receipts::list(page.read().await?.db(), &page.who.sub, query.from, ROWS + 1).await?;
    let content = html! {
        (ui::heading("Receipts", "You upload them. Your agent can link each to an expense."))
        form #upload.card.one-row action=(page.url("/receipts")) method="post"
            enctype="multipart/form-data" {
            label.field {
                "An image or a PDF, up to " (MAX_MEGABYTES) " MB"
                input type="file" name="file" accept=(ACCEPT) required data-max-bytes=(MAX_BYTES);
            }
            button.primary { "Upload" }
        }
        @if found.is_empty() {
            (ui::empty_card("No receipts yet", "Upload one here, or attach it to an expense."))
        } @else {
            (ui::table(
                "Receipts",
                html! {
                    th { "Receipt" } th { "Uploaded" } th { "Used in" }
                    th { span.visually-hidden { "Actions" } }
                },
                found.iter().take(ROWS).map(|receipt| row(&page, receipt)),
            ))
            (page.pager_from(found.get(ROWS).map(|receipt| receipt.seq)))
        }
    };
    Ok(page.render("Receipts", content))
}

fn row(page: &Page, receipt: &Receipt) -> Markup {
    html! {
        tr id=(receipt.id) {
            th scope="row" {
                a href=(url(page, &receipt.id)) { (receipt.name) }
                " " span.muted.small.nowrap { (size(receipt)) }
            }
            td data-label="Uploaded" { (format::time(receipt.uploaded_ms)) }
            td data-label="Used in" { (usage(page, receipt)) }
            td.end {
                @if receipt.used_in.is_none() && receipt.rejected_in.is_none() {
                    details.delete {
                        summary { "Delete" span.visually-hidden { " " (receipt.name) } }
                        form.confirm data-action="delete_receipt"
                            data-input=(json!({ "receipt_id": receipt.id })) {
                            button.small.danger { "Delete for good" }
                        }
                    }
                }
            }
        }
    }
}

fn usage(page: &Page, receipt: &Receipt) -> Markup {
    let link = |id: &str| parts::report_link(page, id);
    html! {
        @match (&receipt.used_in, &receipt.rejected_in) {
            (Some(report), _) => (link(report)),
            (None, Some(report)) => div {
                (link(report))
                div.muted.small { "Kept with its rejected line. You can use it again." }
            }
            (None, None) => span.muted { "Not used" },
        }
    }
}

fn size(receipt: &Receipt) -> String {
    format!("{} KB", format::grouped((receipt.size + 1023) / 1024))
}

/// Uploads a file and links it to the line at once.
pub fn attach_button(page: &Page, report_id: &str, line: &Line) -> Markup {
    let link = json!({ "report_id": report_id, "line_id": line.id });
    html! {
        label.button.small.attach {
            "Attach receipt" span.visually-hidden { " for " (line.merchant) }
            (file_input(page, Some(link)))
        }
    }
}

/// `expense.js` uploads the chosen file. Then it calls `link_receipt` with `link`, or else selects
/// the file in the form.
pub fn file_input(page: &Page, link: Option<Value>) -> Markup {
    html! {
        input.visually-hidden type="file" accept=(ACCEPT) data-max-bytes=(MAX_BYTES)
            data-upload=(page.url("/receipts")) data-link=[link];
    }
}
