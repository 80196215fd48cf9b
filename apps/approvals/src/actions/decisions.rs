//! A manager's approvals and rejections, and what they read before each.

use loggia_kit::{
    Refusal, Result, Review,
    format::{capitalized, decimal, plural, rfc3339, usd},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, ExpenseId, payments, queue};
use crate::{
    decide,
    engine::Status,
    store::items::{self, Item},
};

pub const MAX_REJECTIONS: u32 = 50;

#[derive(Deserialize, JsonSchema)]
pub struct Rejection {
    #[serde(flatten)]
    expense: ExpenseId,
    #[schemars(length(max = 500))]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Rejections {
    /// From list_expenses.
    #[schemars(length(min = 1, max = MAX_REJECTIONS), inner(length(min = 1, max = 64)))]
    ids: Vec<String>,
    /// Why, in words for the employees.
    #[schemars(length(max = 500))]
    reason: String,
}

pub async fn check_authority(call: &mut Call, ExpenseId { id }: ExpenseId) -> Result<Value> {
    let item = approvable(call, &id).await?;
    call.set_next("approve_expense", json!({ "id": id }));
    Ok(json!({ "authorized": true, "expense": queue::summary(&call.app.policy, &item) }))
}

pub async fn review_approval(call: &mut Call, ExpenseId { id }: ExpenseId) -> Result<Review> {
    let item = approvable(call, &id).await?;
    let twins = items::twins(&mut call.tx, &item).await?;
    let claim = &item.claim;
    let title = format!("Approve {} for {}", usd(claim.amount_cents), claim.employee_name);
    let summary = match twins
        .iter()
        .find(|twin| twin.run.is_some() || twin.status == Status::Approved)
    {
        Some(twin) if item.duplicate_of.as_ref() == Some(&twin.claim.id) => format!(
            "This looks like the same expense as {}, which is {}. If you approve, both are paid.",
            twin.claim.id,
            twin.state()
        ),
        Some(twin) => format!(
            "This is linked to {}, and may be the same expense. If you approve, both are paid.",
            twin.claim.id
        ),
        None => "The policy flagged this expense. Approving sends it to payment.".into(),
    };
    let receipt = if claim.has_receipt.0 { "Attached. See the expense's page" } else { "None" };
    let mut review = Review::new(title, summary)
        .with_fact("Expense", &claim.id)
        .with_fact("Category", capitalized(&claim.category))
        .with_fact("Date", item.day());
    if claim.attendees > 1 {
        review = review.with_fact("Attendees", claim.attendees);
    }
    review = review.with_fact("Receipt", receipt);
    if let Some(at) = item.approved_before_ms.map(rfc3339) {
        let text = format!("At {at}, so it may have been paid. It is held until you say whether");
        review = review.with_fact("Approved before", text);
    }
    for twin in &twins {
        let text =
            format!("{} ({}) is {}", twin.claim.id, usd(twin.claim.amount_cents), twin.state());
        review = review.with_fact("Possible duplicate", text);
    }
    review = review.with_fact("Vendor, as the employee wrote it", quoted(&claim.vendor));
    if !claim.memo.is_empty() {
        review = review.with_fact("Memo, as the employee wrote it", quoted(&claim.memo));
    }
    Ok(review
        .with_table(["Why it was flagged"], item.reasons.sentences().into_iter().map(|it| [it])))
}

fn quoted(text: &str) -> String {
    format!("“{text}”")
}

pub async fn approve(call: &mut Call, ExpenseId { id }: ExpenseId) -> Result<Value> {
    let item = approvable(call, &id).await?;
    let status = if item.approved_before_ms.is_some() { Status::Held } else { Status::Approved };
    decide::by_hand(&mut call.tx, &call.who, &item, status, "").await?;
    Ok(json!({ "id": id, "status": status, "amount": decimal(item.claim.amount_cents) }))
}

async fn approvable(call: &mut Call, id: &str) -> Result<Item> {
    let item = items::get(&mut call.tx, id).await?;
    decide::may_approve(&call.who, &item)?;
    Ok(item)
}

pub async fn review_rejection(call: &mut Call, input: Rejections) -> Result<Review> {
    let rejected = rejectable(call, &input).await?;
    let mut rows = Vec::new();
    for item in &rejected {
        let twins = items::twins(&mut call.tx, item).await?;
        let twins = twins.iter().map(|twin| match input.ids.contains(&twin.claim.id) {
            true => format!("{} is rejected here too", twin.claim.id),
            false => format!("{} is {}", twin.claim.id, twin.state()),
        });
        let twins = twins.collect::<Vec<_>>().join(". ");
        let claim = &item.claim;
        rows.push([
            usd(claim.amount_cents),
            claim.employee_name.clone(),
            format!(
                "{}, {} ({}, {})",
                quoted(&claim.vendor),
                item.day(),
                claim.id,
                item.status.as_str()
            ),
            if twins.is_empty() { "None".into() } else { twins },
        ]);
    }
    let total = rejected.iter().map(|item| item.claim.amount_cents).sum();
    let title = format!("Reject {}", plural(rejected.len() as i64, "expense"));
    Ok(Review::new(
        title,
        "These will not be paid. Each employee reads the reason, and may refile.",
    )
    .with_fact("Total", usd(total))
    .with_fact("Reason", input.reason.trim())
    .with_table(["Amount", "Employee", "Expense", "Possible duplicates"], rows))
}

pub async fn reject_many(call: &mut Call, input: Rejections) -> Result<Value> {
    let rejected = reject(call, &input).await?;
    let mut data = payments::totals(&mut call.tx).await?;
    data["rejected"] = rejected.iter().map(|item| json!(item.claim.id)).collect();
    Ok(data)
}

pub async fn reject_one(
    call: &mut Call,
    Rejection { expense, reason }: Rejection,
) -> Result<Value> {
    reject(call, &Rejections { ids: vec![expense.id.clone()], reason }).await?;
    Ok(json!({ "id": expense.id, "status": Status::Rejected }))
}

async fn reject(call: &mut Call, input: &Rejections) -> Result<Vec<Item>> {
    let items = rejectable(call, input).await?;
    for item in &items {
        decide::by_hand(&mut call.tx, &call.who, item, Status::Rejected, input.reason.trim())
            .await?;
    }
    Ok(items)
}

/// Each item once, or a refusal of the whole list.
async fn rejectable(call: &mut Call, input: &Rejections) -> Result<Vec<Item>> {
    let mut found = Vec::<Item>::new();
    for id in &input.ids {
        if found.iter().all(|item| item.claim.id != *id) {
            let item = items::get(&mut call.tx, id).await?;
            decide::may_reject(&call.who, &item)?;
            found.push(item);
        }
    }
    if input.reason.trim().is_empty() {
        return Err(Refusal::invalid_argument("reason", "tell the employee why").into());
    }
    Ok(found)
}
