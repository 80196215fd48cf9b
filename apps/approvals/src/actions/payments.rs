//! What is owed, approving a payment run, and settling what was approved before there were runs.

use std::collections::BTreeMap;

use jiff::{civil::Date, tz::TimeZone};
use loggia_kit::{
    Db, NoInput, Refusal, Result, Review,
    format::{decimal, grouped, plural, rfc3339, usd},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Call;
use crate::{
    decide,
    engine::Status,
    payments,
    store::{
        counts::{self, Total},
        items::{self, Item},
        runs::{self, Run, Stage},
    },
};

const RUNS_PER_PAGE: u32 = 8;
/// A review has a size limit, and a run has none.
const MAX_REVIEW_ROWS: usize = 200;
const MAX_REVIEW_WARNINGS: usize = 10;
const DAY_MS: i64 = 86_400_000;

#[derive(Deserialize, JsonSchema)]
pub struct RunsPage {
    /// Of the runs, from 1.
    #[schemars(range(min = 1))]
    page: Option<u32>,
}

pub async fn overview(call: &mut Call, RunsPage { page }: RunsPage) -> Result<Value> {
    let (runs, paging) = runs::list(&mut call.tx, page, RUNS_PER_PAGE).await?;
    let mut data = totals(&mut call.tx).await?;
    data["runs"] = runs.iter().map(run_summary).collect();
    data["page"] = json!(paging.page);
    data["pages"] = json!(paging.pages);
    Ok(data)
}

/// What is owed, and what may come to be.
pub async fn totals(db: &mut Db) -> Result<Value> {
    let unpaid = counts::unpaid(db).await?;
    let total = |status| {
        let Total { count, cents } = unpaid.of(status);
        json!({ "count": count, "total_usd": decimal(cents) })
    };
    let mut totals = json!({
        "awaiting_payment": total(Status::Approved),
        "awaiting_triage": total(Status::Pending),
        "awaiting_manager": total(Status::Flagged),
    });
    if unpaid.of(Status::Pending).count > 0 {
        totals["note"] = json!(
            "More may be owed: awaiting_payment leaves out what awaits triage. No run pays those \
             expenses until triage_batch has decided them."
        );
    }
    if unpaid.of(Status::Held).count > 0 {
        totals["held"] = total(Status::Held);
        totals["held"]["note"] = json!(
            "Approved before payment runs began. A manager says on the Payments page whether \
             they were paid."
        );
    }
    Ok(totals)
}

fn run_summary(run: &Run) -> Value {
    json!({
        "run": run.number,
        "status": if run.stage == Stage::Paid { "paid" } else { "preparing" },
        "count": run.item_count,
        "total_usd": decimal(run.total_cents),
        "approved_by": run.approved_by,
        "approved_at": rfc3339(run.approved_ms),
    })
}

pub async fn review_run(call: &mut Call, _: NoInput) -> Result<Review> {
    let next = payments::next_run(&mut call.tx).await?;
    let mut by_employee = BTreeMap::<_, Total>::new();
    for item in &next.items {
        let total = by_employee.entry((&item.employee_name, &item.employee_sub)).or_default();
        total.count += 1;
        total.cents += item.amount_cents;
    }
    let mut review = Review::new(
        format!("Pay {} in run {}", usd(next.total_cents()), next.number),
        "The run takes every approved, unpaid expense. They are marked as paid, which is final, \
         and you get the file for whoever pays them.",
    )
    .with_fact("Expenses", grouped(next.items.len()))
    .with_fact("Employees", grouped(by_employee.len()));
    let twins = next.items.iter().filter_map(|item| Some((&item.id, item.payable_twin.as_ref()?)));
    for (id, twin) in twins.clone().take(MAX_REVIEW_WARNINGS) {
        let other = items::get(&mut call.tx, twin).await?.state();
        review = review
            .with_fact("Possible duplicate", format!("{id} is like {twin}, which is {other}"));
    }
    if let more @ 1.. = twins.count().saturating_sub(MAX_REVIEW_WARNINGS) {
        review = review.with_fact("More possible duplicates", grouped(more));
    }
    let rows = by_employee.iter();
    let rows = rows.map(|((name, _), it)| [name.to_string(), grouped(it.count), usd(it.cents)]);
    Ok(with_rows(review, ["Employee", "Expenses", "Amount"], rows).of_state(&next))
}

fn with_rows<const N: usize>(
    mut review: Review,
    columns: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Review {
    if rows.len() > MAX_REVIEW_ROWS {
        let shown = format!("The first {MAX_REVIEW_ROWS} of {}", grouped(rows.len()));
        review = review.with_fact("Listed below", shown);
    }
    review.with_table(columns, rows.take(MAX_REVIEW_ROWS))
}

pub async fn approve_run(call: &mut Call, _: NoInput) -> Result<Value> {
    let mut data = run_summary(&payments::start_run(&mut call.tx, &call.who).await?);
    data["message"] = json!("The person downloads its file on the Payments page, in a moment.");
    data["not_in_this_run"] = totals(&mut call.tx).await?;
    Ok(data)
}

#[derive(Deserialize, JsonSchema)]
pub struct Settlement {
    /// Whether they were paid. If not, the next run pays them.
    paid: bool,
    /// One expense.
    #[schemars(length(min = 1, max = 64))]
    id: Option<String>,
    /// Or else all that were approved up to the end of this day in UTC, as YYYY-MM-DD.
    #[schemars(length(max = 40))]
    approved_through: Option<String>,
}

pub async fn review_held(call: &mut Call, input: Settlement) -> Result<Review> {
    let held = held_items(call, &input).await?;
    let count = plural(held.len() as i64, "expense");
    let review = match input.paid {
        true => {
            Review::new(format!("Record {count} as paid"), "No run will pay them. This is final.")
        }
        false => Review::new(format!("Record {count} as not paid"), "The next run will pay them."),
    };
    let total = held.iter().map(|item| item.claim.amount_cents).sum();
    let rows = held.iter().map(|Item { claim, .. }| {
        [usd(claim.amount_cents), claim.employee_name.clone(), claim.id.clone()]
    });
    let ids: Vec<_> = held.iter().map(|item| &item.claim.id).collect();
    let review = review.with_fact("Total", usd(total));
    Ok(with_rows(review, ["Amount", "Employee", "Expense"], rows).of_state(&ids))
}

pub async fn settle_held(call: &mut Call, input: Settlement) -> Result<Value> {
    let seqs: Vec<_> = held_items(call, &input).await?.iter().map(|item| item.seq).collect();
    decide::settle_held(&call.app.policy, &mut call.tx, &seqs, input.paid).await?;
    Ok(json!({ "settled": seqs.len() }))
}

async fn held_items(call: &mut Call, input: &Settlement) -> Result<Vec<Item>> {
    if let Some(id) = &input.id {
        let item = items::get(&mut call.tx, id).await?;
        decide::may_settle(&call.who, &item)?;
        return Ok(vec![item]);
    }
    let day = input.approved_through.as_deref().unwrap_or_default().parse::<Date>();
    let start = day.and_then(|day| day.to_zoned_datetime(TimeZone::UTC)).map_err(|_| {
        Refusal::invalid_argument("approved_through", "give a day, such as 2026-01-31")
    })?;
    let mut held = items::held(&mut call.tx, start.timestamp().as_millisecond() + DAY_MS).await?;
    held.retain(|item| decide::may_settle(&call.who, item).is_ok());
    if held.is_empty() {
        let message = "No held expense of anybody else's was approved by that day.";
        return Err(Refusal::conflict("nothing_held", message).into());
    }
    Ok(held)
}
