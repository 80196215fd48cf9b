//! Events from the other apps.

use std::num::NonZeroU32;

use jiff::civil::Date;
use loggia_kit::{Change, Digest, Event, Result, Tx, event_data, unknown_event};
use serde::Deserialize;

use crate::{
    decide,
    engine::Policy,
    payments,
    store::{
        Flag,
        disclosures::{self, Disclosure, Field},
        items,
        new_items::{self, NewItem},
    },
};

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    report_id: String,
    #[serde(default)]
    signature_id: String,
    #[serde(default)]
    signed_ms: i64,
    title: String,
    project: String,
    employee: Person,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    id: String,
    date: Date,
    merchant: String,
    category: String,
    amount_cents: i64,
    original: Option<Money>,
    has_receipt: bool,
    description: Option<String>,
    attendees: Option<NonZeroU32>,
    receipt_sha256: Option<String>,
    refile_of: Option<String>,
}

#[derive(Deserialize)]
struct Money {
    /// A decimal number with no trailing zeros.
    amount: String,
    currency: String,
}

#[derive(Deserialize)]
struct Application {
    application_id: String,
    form: String,
    applicant: Person,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Person {
    sub: String,
    name: String,
}

pub async fn receive(policy: &Policy, tx: &mut Tx, event: &Event) -> Result<()> {
    tx.announce(Change::Pages { sub: None });
    match event.kind.as_str() {
        "expense.report.submitted" => add_report(policy, tx, event_data(event)?).await,
        "identity.disclosure.approved" => add_application(tx, event_data(event)?).await,
        payments::STORED => payments::receive(policy, tx, event_data(event)?).await,
        _ => Err(unknown_event(event)),
    }
}

async fn add_report(policy: &Policy, tx: &mut Tx, report: Report) -> Result<()> {
    let mut claims = Vec::new();
    for line in &report.lines {
        let mut claim = claim_of(policy, &report, line);
        // Without a signature id, only its content shows that a known line was signed again.
        if report.signature_id.is_empty()
            && let Some(known) = items::find(tx, &claim.id).await?
            && !known.claim.is_same_claim(&claim)
        {
            claim.id = item_id(&serde_json::to_string(&claim)?);
        }
        claims.push(claim);
    }
    let added = new_items::add(tx, &claims).await?;
    if new_items::mark_replaced(tx, &claims, &added).await? {
        decide::reject_replaced(tx).await?;
    }
    if added.has_twins {
        decide::flag_twins_of_paid(policy, tx).await?;
    }
    Ok(())
}

fn claim_of(policy: &Policy, report: &Report, line: &Line) -> NewItem {
    let original = line.original.as_ref().map(|it| format!("{} {}", it.amount, it.currency));
    NewItem {
        id: item_id(&format!("{}{}", line.id, report.signature_id)),
        line_id: Some(line.id.clone()),
        report_id: report.report_id.clone(),
        signature_id: report.signature_id.clone(),
        signed_ms: report.signed_ms,
        refile_of: line.refile_of.clone(),
        employee_sub: report.employee.sub.clone(),
        employee_name: report.employee.name.clone(),
        vendor: line.merchant.clone(),
        category: policy.category_of(&line.category).into(),
        amount_cents: line.amount_cents,
        original_amount: original.unwrap_or_default(),
        attendees: line.attendees.map_or(1, |count| count.get().into()),
        date: line.date.to_string(),
        has_receipt: Flag(line.has_receipt),
        receipt_sha256: line.receipt_sha256.clone().unwrap_or_default(),
        memo: line.description.clone().unwrap_or_default(),
        report: format!("{} ({})", report.title, report.project),
    }
}

/// Derived, so that a line that is delivered again after a restore is the same item.
fn item_id(key: &str) -> String {
    format!("exp-{:.16}", Digest::of_bytes(key).to_string())
}

async fn add_application(tx: &mut Tx, application: Application) -> Result<()> {
    let disclosure = Disclosure {
        application_id: application.application_id,
        form: application.form,
        applicant_sub: application.applicant.sub,
        applicant_name: application.applicant.name,
        fields: serde_json::to_string(&application.fields)?,
        received_ms: tx.now_ms().await?,
    };
    Ok(disclosures::add(tx, &disclosure).await?)
}
