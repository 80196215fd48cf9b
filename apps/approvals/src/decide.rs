//! Who may decide an item, and deciding it: by the rules, or by hand.

use std::collections::HashMap;

use loggia_kit::{Change, Claims, Refusal, Result, Tx, format::rfc3339};
use serde::Serialize;
use serde_json::json;

use crate::{
    engine::{self, BEFORE_RUNS, Policy, Reason, Role, Status, Verdict},
    is_manager, payments,
    store::{
        decisions::{self, Candidate, Decision, LineState},
        items::{Item, POLICY},
    },
};

/// Applies the rules to the pending items, and says how many items that changed.
pub async fn triage(policy: &Policy, tx: &mut Tx, who: &Claims) -> Result<usize> {
    let role = if is_manager(who) { Role::Manager } else { Role::Analyst };
    let candidates = decisions::for_triage(tx, &who.sub).await?;
    apply_rules(policy, tx, &candidates, role, &who.name).await?;
    Ok(candidates.len())
}

/// Flags each unpaid twin of a paid item, even an approved one, unless it already has this flag.
pub async fn flag_twins_of_paid(policy: &Policy, tx: &mut Tx) -> Result<()> {
    let mut twins = decisions::unpaid_twins(tx).await?;
    twins.retain(|item| {
        let flag = item.twin_paid_in.map_or(Reason::Duplicate, Reason::AlreadyPaid);
        item.has_paid_twin.0 && !item.reasons.0.contains(&flag)
    });
    apply_rules(policy, tx, &twins, Role::Manager, "").await
}

async fn apply_rules(
    policy: &Policy,
    tx: &mut Tx,
    items: &[Candidate],
    role: Role,
    reviewer: &str,
) -> Result<()> {
    // However long the queue, verdicts are few, so each is written once for all its items.
    let mut by_verdict = HashMap::<Verdict, Vec<_>>::new();
    for item in items {
        by_verdict.entry(engine::evaluate(policy, role, item.facts())).or_default().push(item.seq);
    }
    for (verdict, seqs) in &by_verdict {
        record(tx, seqs, &Decision { verdict, by: reviewer, by_hand: false, note: "" }).await?;
    }
    Ok(())
}

/// Only the latest signing of a report is paid.
pub async fn reject_replaced(tx: &mut Tx) -> Result<()> {
    let seqs = decisions::unpaid_replaced(tx).await?;
    let verdict = &Verdict { status: Status::Rejected, reasons: vec![Reason::Replaced] };
    record(tx, &seqs, &Decision { verdict, by: "", by_hand: false, note: "" }).await
}

/// A manager's decision, which no later triage changes. The item keeps what the rules found.
pub async fn by_hand(
    tx: &mut Tx,
    who: &Claims,
    item: &Item,
    status: Status,
    note: &str,
) -> Result<()> {
    let verdict = &Verdict { status, reasons: item.reasons.0.clone() };
    record(tx, &[item.seq], &Decision { verdict, by: &who.name, by_hand: true, note }).await
}

/// Records a manager's answer to whether held items were paid.
pub async fn settle_held(policy: &Policy, tx: &mut Tx, seqs: &[i64], paid: bool) -> Result<()> {
    decisions::set_paid(tx, seqs, paid.then_some(BEFORE_RUNS)).await?;
    if paid {
        payments::copy_paid_before_runs(tx, seqs).await?;
    }
    announce(tx, seqs).await?;
    reject_replaced(tx).await?;
    flag_twins_of_paid(policy, tx).await
}

async fn record(tx: &mut Tx, seqs: &[i64], decision: &Decision<'_>) -> Result<()> {
    decisions::record(tx, seqs, decision).await?;
    announce(tx, seqs).await
}

/// Tells open pages and the expense app where these items stand now.
pub async fn announce(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    let lines = decisions::line_states(tx, seqs).await?.into_iter();
    let events: Vec<_> = lines.filter(|it| it.status != Status::Held).map(Decided::from).collect();
    tx.announce(Change::Pages { sub: None });
    tx.emit_all("approvals.expense.decided", &events).await
}

#[derive(Serialize)]
struct Decided {
    line_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    signature_id: String,
    amount_cents: i64,
    status: Status,
    reasons: Vec<String>,
    decided_by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment: Option<Payment>,
}

/// Both are null for what was paid before there were runs.
#[derive(Serialize)]
struct Payment {
    run: Option<i64>,
    paid_at: Option<String>,
}

impl From<LineState> for Decided {
    fn from(line: LineState) -> Self {
        let is_paid = line.status == Status::Paid;
        let reasons = match line.status {
            Status::Approved | Status::Paid => Vec::new(),
            _ if line.by_hand.0 => {
                let already_paid = line.reasons.already_paid().map(|reason| reason.to_string());
                [line.note].into_iter().chain(already_paid).collect()
            }
            _ => line.reasons.sentences(),
        };
        Self {
            line_id: line.line_id,
            signature_id: line.signature_id,
            amount_cents: line.amount_cents,
            status: if is_paid { Status::Approved } else { line.status },
            reasons,
            decided_by: if line.by_hand.0 { line.decided_by } else { POLICY.into() },
            payment: is_paid.then(|| Payment {
                run: line.run.filter(|run| *run != BEFORE_RUNS),
                paid_at: line.paid_ms.map(rfc3339),
            }),
        }
    }
}

pub fn may_approve(who: &Claims, item: &Item) -> Result<(), Refusal> {
    match item.status {
        Status::Flagged => may_decide(who, item),
        Status::Pending => {
            let message = "This expense is pending. Triage comes first, and may approve it.";
            let refusal = Refusal::conflict("not_awaiting_approval", message);
            Err(refusal.with_next("triage_batch", json!({})))
        }
        _ => Err(already_decided(item)),
    }
}

/// An approval can be taken back until a run takes the item.
pub fn may_reject(who: &Claims, item: &Item) -> Result<(), Refusal> {
    match (item.status, item.run) {
        (Status::Pending | Status::Flagged | Status::Approved, None) => may_decide(who, item),
        _ => Err(already_decided(item)),
    }
}

pub fn may_settle(who: &Claims, item: &Item) -> Result<(), Refusal> {
    if item.status == Status::Held { may_decide(who, item) } else { Err(already_decided(item)) }
}

fn may_decide(who: &Claims, item: &Item) -> Result<(), Refusal> {
    if !is_manager(who) {
        Err(escalation())
    } else if item.claim.employee_sub == who.sub {
        let id = &item.claim.id;
        let message =
            format!("Nobody decides their own expense. Another manager must decide {id}.");
        Err(Refusal::forbidden("own_expense", message))
    } else {
        Ok(())
    }
}

fn already_decided(item: &Item) -> Refusal {
    let message = format!("Nothing was done: {} is {}.", item.claim.id, item.state());
    Refusal::conflict("not_awaiting_approval", message)
}

pub fn escalation() -> Refusal {
    let message = "Only a manager approves or rejects an expense by hand.";
    Refusal::forbidden("role_limit_exceeded", message).with_data(json!({
        "required_role": "manager",
        "escalation": {
            "action": "escalate_to_manager",
            "message": "Do not retry. Tell the person that it waits in the managers' queue.",
        },
    }))
}
