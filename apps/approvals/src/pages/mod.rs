//! What a person sees.

mod disclosures;
mod item;
mod payments;
mod policy;
mod queue;

use axum::{Router, routing::get};
use loggia_kit::{Kit, ui};
use maud::Markup;
use serde::Deserialize;

use crate::{Approvals, engine::Status};

type Page = loggia_kit::Page<Approvals>;

#[derive(Deserialize)]
struct PageNumber {
    page: Option<u32>,
}

pub fn router() -> Router<Kit<Approvals>> {
    Router::new()
        .route("/", get(queue::show))
        .route("/expenses/{id}", get(item::show))
        .route("/policy", get(policy::show))
        .route("/payments", get(payments::overview))
        .route("/payments/held.csv", get(payments::download_held))
        .route("/payments/{run}", get(payments::show_run))
        .route("/payments/{run}/file", get(payments::download_run))
        .route("/disclosures", get(disclosures::list))
        .route("/disclosures/{id}", get(disclosures::show))
}

fn item_url(page: &Page, id: &str) -> String {
    page.url(format_args!("/expenses/{id}"))
}

/// A page of the expense app, on the gateway that signed the person in.
fn expense_app_url(page: &Page, path: &str) -> String {
    format!("{}/apps/{}{path}", page.who.iss, page.app.policy.expense_app)
}

fn label_and_tone(status: Status) -> (&'static str, &'static str) {
    match status {
        Status::Pending => ("Pending", "info"),
        Status::Flagged => ("Flagged", "warn"),
        Status::Approved => ("Approved", "ok"),
        Status::Paid => ("Paid", "accent"),
        Status::Rejected => ("Rejected", "danger"),
        Status::Held => ("Held", "warn"),
    }
}

fn badge(status: Status) -> Markup {
    let (label, tone) = label_and_tone(status);
    ui::badge(tone, label)
}
