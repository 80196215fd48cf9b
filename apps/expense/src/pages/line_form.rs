//! Adding and editing a line.

use axum::extract::Path;
use loggia_kit::{Caller, Db, Refusal, Result, format};
use maud::{Markup, html};
use serde_json::json;

use super::{Page, parts, receipts, report::open_marker};
use crate::{
    EMPLOYEE,
    rules::{Category, Field, Line},
    store,
};

/// How many of the newest receipts the picker offers.
const RECENT_RECEIPTS: usize = 100;

pub async fn add(page: Page, Path(report): Path<String>) -> Result<Markup> {
    show(page, &report, None).await
}

pub async fn edit(page: Page, Path((report, line)): Path<(String, String)>) -> Result<Markup> {
    show(page, &report, Some(&line)).await
}

async fn show(page: Page, id: &str, line_id: Option<&str>) -> Result<Markup> {
    page.require_role(&[EMPLOYEE])?;
    let mut tx = page.read().await?;
    let checked = page.app.own_report(&mut tx, &page.who, id).await?;
    checked.require_draft()?;
    let gone = || Refusal::not_found("line_not_found", "This line is no longer in the report.");
    let line = line_id.map(|id| checked.report.line(id).ok_or_else(gone)).transpose()?;
    let session = page.app.session(&mut tx, &page.who).await?;
    let back = parts::report_url(&page, id);
    let mut input = json!({ "report_id": id, "itemization": [] });
    let (title, action) = match line {
        Some(line) => {
            input["line_id"] = json!(line.id);
            ("Edit expense", "update_expense_line")
        }
        None => ("Add expense", "add_expense_line"),
    };
    let receipt = receipt_picker(&page, &mut tx, line).await?;
    let content = html! {
        (open_marker(&page, &checked.report, &session))
        div #heading.page-heading {
            div { p.eyebrow { a href=(back) { (checked.report.title) } } h1 { (title) } }
        }
        div #editor.stack.editor {
            form #line.card.line-form data-action=(action) data-input=(input) data-then=(back)
                data-needs-open {
                div.stack.tight.findings {
                    @if line.is_some() { (parts::findings(checked.findings.about(line_id), true)) }
                }
                (fields(&page, line))
                (receipt)
                (items(line))
                div.actions {
                    button.primary { @if line.is_some() { "Save expense" } @else { "Add expense" } }
                    a.button.quiet href=(back) { "Cancel" }
                }
            }
            div {
                @if let Some(line) = line {
                    details #remove {
                        summary.muted { "Remove this expense" }
                        form.stack.confirm data-action="remove_expense_line" data-then=(back)
                            data-needs-open
                            data-input=(json!({ "report_id": id, "line_id": line.id })) {
                            p { "It is deleted for good. Its receipt is kept." }
                            button.danger { "Remove expense" }
                        }
                    }
                }
            }
        }
    };
    Ok(page.render(title, content))
}

fn fields(page: &Page, line: Option<&Line>) -> Markup {
    let label = |text: &str, field| {
        let by_agent = line.is_some_and(|line| line.set_by.of(field) == Some(Caller::Agent));
        html! { (text) @if by_agent { span.badge.info { "Agent" } } }
    };
    let currency = line.map_or("USD", |line| &line.currency);
    let mut currencies = page.app.data.policy.currency_codes();
    if !currencies.contains(&currency) {
        currencies.push(currency);
    }
    html! {
        div.fields {
            label.field {
                (label("Merchant", Field::Merchant))
                input name="merchant" required maxlength="120" value=[line.map(|it| &it.merchant)];
            }
            label.field {
                (label("Date", Field::Date))
                input name="date" type="date" required value=[line.map(|it| it.date)];
            }
            label.field {
                (label("Amount", Field::Amount))
                input name="amount" type="number" step="any" required
                    value=[line.map(|it| it.amount)];
            }
            label.field {
                (label("Currency", Field::Currency))
                select name="currency" {
                    @for code in currencies {
                        option value=(code) selected[code == currency] { (code) }
                    }
                }
            }
            label.field {
                (label("Category", Field::Category))
                select name="category" required {
                    @if line.is_none() { option value="" { "Choose…" } }
                    @for category in Category::ALL {
                        option value=(category.as_str())
                            selected[line.is_some_and(|it| it.category == category)] {
                            (format::capitalized(category.as_str()))
                        }
                    }
                }
            }
            label.field.for-meals {
                (label("Attendees, with you", Field::Attendees))
                input name="attendees" type="number" min="1" max="500" data-category="meals"
                    value=(line.map_or(1, |it| it.attendees));
            }
            label.field.for-lodging {
                (label("Nights", Field::Nights))
                input name="nights" type="number" min="1" max="365" data-category="lodging"
                    value=(line.map_or(1, |it| it.nights));
            }
            label.field.wide {
                (label("Business purpose", Field::Description))
                input name="description" maxlength="500" data-send-empty
                    value=[line.map(|it| &it.description)];
            }
        }
    }
}

/// Every row is in the page, and the style sheet hides the blank ones after the first.
fn items(line: Option<&Line>) -> Markup {
    html! {
        fieldset.stack.tight {
            legend { "Items on the bill" }
            p.hint { "Needed for a large meal. A discount is a negative amount. Clear a row to remove it." }
            @for row in 0..Line::MAX_ITEMS {
                @let item = line.and_then(|line| line.itemization.get(row));
                div.item {
                    label {
                        span.visually-hidden { "Item " (row + 1) }
                        input name={ "itemization." (row) ".label" } maxlength="60"
                            placeholder="Item" value=[item.map(|it| &it.label)];
                    }
                    label {
                        span.visually-hidden { "Amount of item " (row + 1) }
                        input name={ "itemization." (row) ".amount" } type="number" step="any"
                            placeholder="Amount" value=[item.map(|it| it.amount)];
                    }
                }
            }
        }
    }
}

/// Part of the form, so that the choice is saved with the rest.
async fn receipt_picker(page: &Page, db: &mut Db, line: Option<&Line>) -> Result<Markup> {
    let recent = store::receipts::list(db, &page.who.sub, None, RECENT_RECEIPTS).await?;
    let linked = line.and_then(|line| line.receipt.as_ref());
    let free = recent.iter().filter(|receipt| receipt.used_in.is_none());
    Ok(html! {
        div #receipt.stack.tight {
            div.row.one-row {
                label.field {
                    "Receipt"
                    select name="receipt_id" data-send-empty {
                        option value="" { "None" }
                        @if let Some(receipt) = linked {
                            option id=(receipt.id) value=(receipt.id) selected { (receipt.name) }
                        }
                        @for receipt in free {
                            option id=(receipt.id) value=(receipt.id) { (receipt.name) }
                        }
                    }
                }
                label.button.attach { "Upload a new one" (receipts::file_input(page, None)) }
            }
            p.hint { "Needed from " (page.app.data.policy.receipt_from) "." }
        }
    })
}
