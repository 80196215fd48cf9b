//! Changes to approvals. Each is made under its person's lock and on the store's clock, and commits
//! together with its audit entry and the notice to the other gateways.

use std::time::Duration;

use loggia_database::Transaction;
use loggia_protocol::{Caller, Refusal, random_id};
use serde_json::{Value, json};

use super::{
    Approval, Approvals, Event, Request, State,
    store::{self, RETENTION},
};
use crate::base::{
    push::Push,
    store::{
        lock::{self, Lock},
        notices::{self, Notice},
        transaction::{TxResult, commit},
        unavailable,
    },
};

/// A transaction on one person's approvals.
pub struct ApprovalTx<'a> {
    approvals: &'a Approvals,
    sub: &'a str,
    pub transaction: Transaction,
    has_changes: bool,
    /// The roles of the approvers whose lists have changed.
    approver_roles: Vec<String>,
}

impl Approvals {
    pub(super) async fn begin<'a>(&'a self, sub: &'a str) -> Result<ApprovalTx<'a>, Refusal> {
        let transaction = lock::begin(&self.database, Lock::Person(sub)).await;
        Ok(ApprovalTx::new(self, transaction.map_err(unavailable)?, sub))
    }

    /// Also locks `approver`, whose passkey the transaction uses.
    pub(super) async fn begin_with<'a>(
        &'a self,
        sub: &'a str,
        approver: &str,
    ) -> Result<ApprovalTx<'a>, Refusal> {
        let both = [Lock::Person(sub), Lock::Person(approver)];
        Ok(ApprovalTx::new(
            self,
            lock::begin_all(&self.database, both).await.map_err(unavailable)?,
            sub,
        ))
    }
}

impl<'a> ApprovalTx<'a> {
    /// `transaction` holds the lock of `sub`.
    pub fn new(approvals: &'a Approvals, transaction: Transaction, sub: &'a str) -> Self {
        Self { approvals, sub, transaction, has_changes: false, approver_roles: Vec::new() }
    }

    pub async fn find(&mut self, id: &str) -> TxResult<Approval> {
        let found = store::find(&mut *self.transaction, self.sub, id).await?;
        let mut approval = found.ok_or_else(super::wording::unknown)?;
        self.lapse_if_due(&mut approval).await?;
        Ok(approval)
    }

    /// `approval` as it is stored now.
    pub async fn reread(&mut self, approval: &Approval) -> TxResult<Approval> {
        Ok(Approval { sender: approval.sender.clone(), ..self.find(&approval.id).await? })
    }

    pub async fn live(&mut self) -> sqlx::Result<Vec<Approval>> {
        let approvals = store::live(&mut *self.transaction, self.sub).await?;
        self.still_live(approvals).await
    }

    async fn still_live(&mut self, mut approvals: Vec<Approval>) -> sqlx::Result<Vec<Approval>> {
        for approval in &mut approvals {
            self.lapse_if_due(approval).await?;
        }
        approvals.retain(|approval| approval.state.is_live());
        Ok(approvals)
    }

    /// The live approvals that belong to `session`, or to no session.
    pub async fn live_in(&mut self, session: &str) -> sqlx::Result<Vec<Approval>> {
        let approvals = store::live_in(&mut *self.transaction, self.sub, session).await?;
        self.still_live(approvals).await
    }

    pub async fn add(&mut self, request: Request, within: Duration) -> sqlx::Result<Approval> {
        let now_ms = loggia_database::now_ms(&mut self.transaction).await?;
        let approval = Approval {
            id: random_id(),
            state: State::Pending,
            request,
            consent: None,
            answers: <_>::default(),
            outcome: None,
            expires_ms: now_ms + within.as_millis() as i64,
            now_ms,
            session_ended: false,
            sender: None,
        };
        store::insert(&mut self.transaction, &approval).await?;

        let rules = &approval.request.rules;
        let detail = if rules.is_empty() { json!({}) } else { json!({ "rules": rules }) };
        self.announce(&approval, Some(approval.request.caller), None, detail).await?;
        Ok(approval)
    }

    /// Applies an event that ends the approval, or refuses if its state does not allow that.
    pub async fn settle(&mut self, approval: &mut Approval, event: Event) -> TxResult<()> {
        self.advance(approval, event, RETENTION, json!({})).await
    }

    /// Applies an event, and gives the new state `lifetime`. `evidence` goes in the audit entry.
    pub async fn advance(
        &mut self,
        approval: &mut Approval,
        event: Event,
        lifetime: Duration,
        evidence: Value,
    ) -> TxResult<()> {
        self.advance_as(approval.actor(event), approval, event, lifetime, evidence).await
    }

    /// `actor` is how the asker caused the step, or `None` if an approver did.
    pub async fn advance_as(
        &mut self,
        actor: Option<Caller>,
        approval: &mut Approval,
        event: Event,
        lifetime: Duration,
        evidence: Value,
    ) -> TxResult<()> {
        let state = approval.state.after(event).ok_or_else(|| approval.refusal())?;
        if state != approval.state {
            self.enter(approval, state, actor, lifetime, evidence).await?;
        }
        Ok(())
    }

    /// Makes a forwarded approval usable again until `use_by_ms`, which may have passed.
    pub async fn unsend(&mut self, approval: &mut Approval, use_by_ms: i64) -> TxResult<()> {
        approval.state = approval.state.after(Event::Unsend).ok_or_else(|| approval.refusal())?;
        approval.expires_ms = use_by_ms;
        store::save(&mut self.transaction, approval).await?;
        self.announce(approval, None, Some("not_sent"), json!({})).await?;
        Ok(self.lapse_if_due(approval).await?)
    }

    /// Commits, and tells this gateway's tabs at once.
    pub async fn commit<T>(self, attempt: TxResult<T>) -> Result<T, Refusal> {
        let result = commit(self.transaction, attempt).await;
        if self.has_changes {
            self.approvals.push.send(Some(self.sub), Push::Approvals);
        }
        if !self.approver_roles.is_empty() {
            self.approvals.push.send(None, Push::Approvers { roles: self.approver_roles.into() });
        }
        result
    }

    async fn lapse_if_due(&mut self, approval: &mut Approval) -> sqlx::Result<()> {
        match approval.current_state() {
            state if state == approval.state => Ok(()),
            state => self.enter(approval, state, None, RETENTION, json!({})).await,
        }
    }

    async fn enter(
        &mut self,
        approval: &mut Approval,
        state: State,
        actor: Option<Caller>,
        lifetime: Duration,
        evidence: Value,
    ) -> sqlx::Result<()> {
        approval.state = state;
        approval.expires_ms = approval.now_ms + lifetime.as_millis() as i64;
        store::save(&mut self.transaction, approval).await?;
        self.announce(approval, actor, None, evidence).await
    }

    /// For an answer that leaves the request pending.
    pub async fn save_and_notify(&mut self, approval: &Approval) -> sqlx::Result<()> {
        store::save(&mut self.transaction, approval).await?;
        self.notify(approval).await
    }

    async fn announce(
        &mut self,
        approval: &Approval,
        actor: Option<Caller>,
        outcome: Option<&str>,
        evidence: Value,
    ) -> sqlx::Result<()> {
        self.audit(approval, actor, outcome, evidence).await?;
        self.notify(approval).await
    }

    async fn notify(&mut self, approval: &Approval) -> sqlx::Result<()> {
        let mut roles = approval.approver_roles();
        roles.retain(|role| !self.approver_roles.contains(role));
        if !roles.is_empty() {
            self.approver_roles.extend_from_slice(&roles);
            notices::post(&mut self.transaction, &Notice::ApproversChanged { roles }).await?;
        }
        if !std::mem::replace(&mut self.has_changes, true) {
            let notice = Notice::ApprovalsChanged { sub: self.sub.into() };
            notices::post(&mut self.transaction, &notice).await?;
        }
        Ok(())
    }
}
