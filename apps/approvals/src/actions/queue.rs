//! Reading the queue, and triage.

use loggia_kit::{
    NoInput, Result,
    format::{decimal, plural},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, ExpenseId, decisions::MAX_REJECTIONS};
use crate::{
    decide,
    engine::{BEFORE_RUNS, Policy, Status},
    store::{
        counts,
        items::{self, Filter, Item, POLICY},
    },
};

/// Keeps a page near 1,500 characters.
const PAGE_SIZE: u32 = 10;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListInput {
    /// Pending ones wait for triage, flagged and held ones for a manager, approved ones for payment.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    /// Only undecided expenses that repeat another. The one to keep is each row's `duplicate_of`.
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicates: Option<bool>,
    /// From 1.
    #[schemars(range(min = 1))]
    page: Option<u32>,
}

pub async fn list(call: &mut Call, input: ListInput) -> Result<Value> {
    let duplicates = input.duplicates.unwrap_or_default();
    let filter = Filter { status: input.status, duplicates, ..Filter::default() };
    // Duplicates come in pages that one call can reject.
    let size = if duplicates { MAX_REJECTIONS } else { PAGE_SIZE };
    let (items, paging) = items::list(&mut call.tx, &filter, input.page, size).await?;
    let rejectable =
        items.iter().filter(|it| duplicates && decide::may_reject(&call.who, it).is_ok());
    let ids: Vec<_> = rejectable.map(|item| &item.claim.id).collect();
    if !ids.is_empty() {
        let reason = "This expense was filed more than once.";
        call.set_next("reject_expenses", json!({ "ids": ids, "reason": reason }));
    } else if let Some(page) = paging.next() {
        call.set_next("list_expenses", json!(ListInput { page: Some(page.try_into()?), ..input }));
    }
    let row = |item: &Item| {
        let mut row = summary(&call.app.policy, item);
        if item.claim.employee_sub == call.who.sub {
            row["own"] = json!(true);
        }
        row
    };
    let mut data = json!(paging);
    data["expenses"] = items.iter().map(row).collect();
    Ok(data)
}

/// Nothing here is text that an employee chose, as a category outside the policy would be.
pub fn summary(policy: &Policy, item: &Item) -> Value {
    let claim = &item.claim;
    let known = policy.cap_cents.contains_key(&claim.category);
    let mut summary = json!({
        "id": claim.id,
        "category": if known { &claim.category } else { "unknown" },
        "amount": decimal(claim.amount_cents),
        "date": claim.date,
        "has_receipt": claim.has_receipt,
        "status": item.status,
    });
    if !item.reasons.0.is_empty() {
        summary["reasons"] = item.reasons.0.iter().map(|reason| reason.code()).collect();
    }
    if let Some(original) = &item.duplicate_of {
        summary["duplicate_of"] = json!(original);
    }
    if let Some(reason) = item.reasons.already_paid() {
        summary["warning"] = json!(reason.to_string());
    }
    if let Some(run) = item.run.filter(|run| *run != BEFORE_RUNS) {
        summary["run"] = json!(run);
    }
    summary
}

pub async fn read(call: &mut Call, ExpenseId { id }: ExpenseId) -> Result<Value> {
    let item = items::get(&mut call.tx, &id).await?;
    let twins = items::twins(&mut call.tx, &item).await?;
    let mut data = summary(&call.app.policy, &item);
    data["employee"] = json!(item.claim.employee_name);
    data["vendor"] = json!(item.claim.vendor);
    data["memo"] = json!(item.claim.memo);
    if item.claim.attendees > 1 {
        data["attendees"] = json!(item.claim.attendees);
    }
    if !twins.is_empty() {
        let twin = |twin: &Item| json!({ "id": twin.claim.id, "state": twin.state() });
        data["twins"] = twins.iter().map(twin).collect();
    }
    let (decided_by, triaged_by) = match (item.by_hand.0, item.decided_ms) {
        (_, None) => ("", ""),
        (true, _) => (item.decided_by.as_str(), ""),
        (false, _) => (POLICY, item.decided_by.as_str()),
    };
    for (key, text) in [
        ("report", item.claim.report.as_str()),
        ("explanation", &item.reasons.sentences().join(". ")),
        ("decided_by", decided_by),
        ("triaged_by", triaged_by),
        ("rejected_because", &item.note),
    ] {
        if !text.is_empty() {
            data[key] = json!(text);
        }
    }
    Ok(data)
}

pub async fn triage(call: &mut Call, _: NoInput) -> Result<Value> {
    let changed = decide::triage(&call.app.policy, &mut call.tx, &call.who).await?;
    let counts = counts::by_status(&mut call.tx).await?;
    if counts.of(Status::Flagged) > 0 {
        call.set_next("list_expenses", json!({ "status": Status::Flagged }));
    }
    let own = counts.of(Status::Pending);
    let mut message = match changed {
        0 => "There was nothing for you to triage.".into(),
        _ => format!("Triage decided {}.", plural(changed as i64, "expense")),
    };
    if own > 0 {
        message += &format!(" Another reviewer must triage your own {}.", plural(own, "expense"));
    }
    Ok(json!({
        "counts": {
            "approved": counts.of(Status::Approved),
            "flagged": counts.of(Status::Flagged),
            "rejected": counts.of(Status::Rejected),
        },
        "changed": changed,
        "own_left_pending": own,
        "message": message,
    }))
}
