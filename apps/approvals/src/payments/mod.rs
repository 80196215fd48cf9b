//! Payment runs. A run takes every approved, unpaid item, and never changes.
//!
//! If this app's database were restored from a backup, it would forget a run and pay its items
//! again. So the expense app keeps a copy: it answers each [`CREATED`] event with a [`STORED`]
//! event of the same data, and the relay delivers those again, in order, after a restore.
//!
//! | Stage | Sent | When the answer arrives |
//! |---|---|---|
//! | `Reserved` | The run with no rows. | Any lost run has come back, and would have cancelled this one. |
//! | `Copying` | Its rows, in parts. | The copy is whole, so the file can be released. |
//! | `Paid` | | |
//!
//! Held items that a manager records as paid are copied in the same events, with no run.

pub mod export;

use loggia_kit::{Change, Claims, Db, Refusal, Result, Tx, random_id};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    decide,
    engine::{Policy, Status},
    store::{
        decisions, items, new_items,
        runs::{self, Payable, ROWS_PER_PART, Row, Run, Stage},
    },
};

const CREATED: &str = "approvals.payment_run.created";
pub const STORED: &str = "expense.payment_run.stored";

/// The data of both events. Part 0 has no rows.
#[derive(Serialize, Deserialize)]
pub struct RunPart {
    /// Absent for rows that were paid before there were runs.
    run: Option<Run>,
    part: i64,
    rows: Vec<Row>,
}

/// What approving a run now would pay.
#[derive(Serialize)]
pub struct NextRun {
    pub number: i64,
    pub items: Vec<Payable>,
}

impl NextRun {
    pub fn total_cents(&self) -> i64 {
        self.items.iter().map(|item| item.amount_cents).sum()
    }
}

pub async fn next_run(db: &mut Db) -> Result<NextRun> {
    let latest = runs::latest(db).await?;
    if let Some(run) = latest.as_ref().filter(|run| run.stage != Stage::Paid) {
        return Err(not_ready(run).into());
    }
    let items = runs::payable(db).await?;
    if items.is_empty() {
        let refusal = Refusal::conflict("nothing_to_pay", "No approved expense awaits payment.");
        return Err(refusal.with_next("get_payments", json!({})).into());
    }
    Ok(NextRun { number: latest.map_or(1, |run| run.number + 1), items })
}

pub fn not_ready(run: &Run) -> Refusal {
    let message = format!(
        "Run {} is waiting for the Expenses app to store a copy, which usually takes a moment. \
         If it lasts, ask an operator to check the gateway's flows.",
        run.number
    );
    Refusal::conflict("run_not_ready", message)
}

pub async fn start_run(tx: &mut Tx, who: &Claims) -> Result<Run> {
    let next = next_run(tx).await?;
    let run = Run {
        number: next.number,
        id: random_id(),
        stage: Stage::Reserved,
        approved_by: who.name.clone(),
        approved_ms: tx.now_ms().await?,
        item_count: next.items.len() as i64,
        total_cents: next.total_cents(),
    };
    runs::save(tx, &run).await?;
    runs::reserve_items(tx, &run).await?;
    tx.announce(Change::Pages { sub: None });
    tx.emit(CREATED, RunPart { run: Some(run.clone()), part: 0, rows: Vec::new() }).await?;
    Ok(run)
}

pub async fn copy_paid_before_runs(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    for (part, seqs) in (1..).zip(seqs.chunks(ROWS_PER_PART as usize)) {
        let rows = runs::rows_of(tx, seqs).await?;
        tx.emit(CREATED, RunPart { run: None, part, rows }).await?;
    }
    Ok(())
}

/// Takes the expense app's answer about one part of a run.
pub async fn receive(policy: &Policy, tx: &mut Tx, stored: RunPart) -> Result<()> {
    let RunPart { run, part, rows } = stored;
    let Some(run) = run else { return recover_paid_before_runs(policy, tx, rows).await };
    let ours = runs::find(tx, run.number).await?.map(|ours| (ours.id == run.id, ours.stage));
    match (ours, part) {
        (Some((true, Stage::Reserved)), 0) => send_rows(tx, run).await,
        (_, 0) => Ok(()),
        (Some((true, Stage::Copying)), _) if part == run.parts() => {
            let seqs = runs::reserved_items(tx, &run).await?;
            mark_paid(policy, tx, run, &seqs).await
        }
        (Some((true, Stage::Copying | Stage::Paid)), _) => Ok(()),
        (None | Some((_, Stage::Reserved)), _) => {
            runs::add_part(tx, &run, part, &rows).await?;
            // A run that was lost before its copy was whole never had a file.
            if runs::has_all_parts(tx, &run).await? {
                recover(policy, tx, run).await?;
            }
            Ok(())
        }
        (Some((false, _)), _) => {
            let message = format!("The two apps hold different payment runs {}.", run.number);
            Err(Refusal::conflict("conflicting_payment_run", message).into())
        }
    }
}

async fn send_rows(tx: &mut Tx, run: Run) -> Result<()> {
    let rows = runs::reserved_rows(tx, &run).await?;
    for (part, rows) in (1..).zip(rows.chunks(ROWS_PER_PART as usize)) {
        runs::add_part(tx, &run, part, rows).await?;
        tx.emit(CREATED, json!({ "run": run, "part": part, "rows": rows })).await?;
    }
    Ok(runs::save(tx, &Run { stage: Stage::Copying, ..run }).await?)
}

/// Puts back a run that a restore lost, with any of its items that are missing too.
async fn recover(policy: &Policy, tx: &mut Tx, run: Run) -> Result<()> {
    runs::cancel_reserved(tx).await?;
    let mut seqs = Vec::new();
    for part in 1..=run.parts() {
        let rows = runs::part(tx, &run, part).await?;
        seqs.extend(restore_items(tx, &rows).await?);
        // The restore also took it out of the outbox, where a restored expense app would look.
        tx.emit(CREATED, RunPart { run: Some(run.clone()), part, rows }).await?;
    }
    mark_paid(policy, tx, run, &seqs).await?;
    decide::reject_replaced(tx).await
}

/// Records again that these were paid, if a restore has lost that.
async fn recover_paid_before_runs(policy: &Policy, tx: &mut Tx, rows: Vec<Row>) -> Result<()> {
    let mut lost = Vec::new();
    for row in rows {
        if items::find(tx, &row.claim.id).await?.is_none_or(|item| item.status != Status::Paid) {
            lost.push(row);
        }
    }
    if lost.is_empty() {
        return Ok(());
    }
    runs::cancel_reserved(tx).await?;
    let seqs = restore_items(tx, &lost).await?;
    decide::settle_held(policy, tx, &seqs, true).await
}

/// Puts each row's item in the queue as it was approved, and returns their numbers.
async fn restore_items(tx: &mut Tx, rows: &[Row]) -> Result<Vec<i64>> {
    let mut claims: Vec<_> = rows.iter().map(|row| row.claim.clone()).collect();
    let added = new_items::add(tx, &claims).await?;
    // Restored rows arrive out of order, so only those with a signing time can replace others.
    claims.retain(|claim| claim.signed_ms > 0);
    new_items::mark_replaced(tx, &claims, &added).await?;
    let mut seqs = Vec::new();
    for row in rows {
        seqs.push(runs::restore_approval(tx, row).await?);
    }
    Ok(seqs)
}

async fn mark_paid(policy: &Policy, tx: &mut Tx, run: Run, seqs: &[i64]) -> Result<()> {
    decisions::set_paid(tx, seqs, Some(run.number)).await?;
    runs::save(tx, &Run { stage: Stage::Paid, ..run }).await?;
    decide::announce(tx, seqs).await?;
    decide::flag_twins_of_paid(policy, tx).await
}
