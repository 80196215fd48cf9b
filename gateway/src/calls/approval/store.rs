//! Approvals in the database. A change is made under its person's lock and on the store's clock, and
//! commits together with its audit entry and the notice to the other gateways.

use std::time::Duration;

use loggia_database::Transaction;
use loggia_protocol::{Caller, Refusal, random_id};
use serde_json::{Value, json};
use sqlx::{Any, Executor};

use super::{
    Approval, Approvals, Request,
    state::{Event, State},
};
use crate::{
    audit::{self, Kind},
    base::{
        json,
        push::Push,
        store::{
            lock::{self, Lock},
            notices::{self, Notice},
            transaction::{TxResult, commit, decode},
            unavailable,
        },
    },
    identity::{oauth::Agent, passkey::Ceremony},
};

/// How long a settled approval, with its arguments and result, is kept for repeats.
pub const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const MAX_SETTLED_PER_PERSON: i64 = 500;

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as::<Any, Row>(concat!(
            "SELECT approvals.id, state, request, consent, answers, outcome, approvals.expires_ms,
                    now_ms, sessions.id
             FROM approvals CROSS JOIN clock
             LEFT JOIN sessions ON sessions.id = session AND sessions.expires_ms > now_ms ",
            $rest
        ))
    };
}

type Row = (String, String, String, String, String, String, i64, i64, Option<String>);

fn parse(row: Row) -> sqlx::Result<Approval> {
    let (id, state, request, consent, answers, outcome, expires_ms, now_ms, session) = row;
    let request: Request = decode(&request)?;
    Ok(Approval {
        id,
        state: decode(&state)?,
        session_ended: session.is_none() && request.approvers.is_none(),
        request,
        consent: decode(&consent)?,
        answers: decode(&answers)?,
        outcome: decode(&outcome)?,
        expires_ms,
        now_ms,
        sender: None,
    })
}

/// PostgreSQL fails on a NUL, which no id has.
fn storable(id: &str) -> &str {
    if id.contains('\0') { "" } else { id }
}

/// One of `sub`'s approvals. Nobody learns whether another person's id exists.
pub async fn find<'a>(
    executor: impl Executor<'a, Database = Any>,
    sub: &str,
    id: &str,
) -> sqlx::Result<Option<Approval>> {
    let query = select!("WHERE approvals.id = $1 AND approvals.sub = $2");
    query.bind(storable(id)).bind(sub).fetch_optional(executor).await?.map(parse).transpose()
}

/// Anybody's approval, if it has approvers. Those are the rows with no session.
pub async fn find_with_approvers<'a>(
    executor: impl Executor<'a, Database = Any>,
    id: &str,
) -> sqlx::Result<Option<Approval>> {
    let query = select!("WHERE approvals.id = $1 AND session = ''").bind(storable(id));
    query.fetch_optional(executor).await?.map(parse).transpose()
}

/// The id and the length of each live request of someone else's that a holder of `roles` may answer.
/// Those that await one come first, and askers take turns, so that one who asks much hides nobody.
pub async fn open_to_roles<'a>(
    executor: impl Executor<'a, Database = Any>,
    sub: &str,
    roles: &[String],
) -> sqlx::Result<Vec<(String, i64)>> {
    // No role has a comma. REPLACE is the one search for text that both databases spell alike.
    let query = sqlx::query_as(
        "SELECT id, CAST(OCTET_LENGTH(request) AS BIGINT) FROM approvals
         JOIN (SELECT approval, MAX(awaited) AS awaited FROM approval_roles
             WHERE REPLACE($2, ',' || role || ',', '') <> $2 GROUP BY approval) AS mine ON approval = id
         WHERE sub <> $1
         ORDER BY awaited DESC, ROW_NUMBER() OVER (PARTITION BY sub, awaited ORDER BY asked_ms), asked_ms",
    );
    query.bind(sub).bind(format!(",{},", roles.join(","))).fetch_all(executor).await
}

/// The latest to end first.
pub async fn ended_with_approvers<'a>(
    executor: impl Executor<'a, Database = Any>,
    sub: &str,
) -> sqlx::Result<Vec<Approval>> {
    let query = select!(
        "WHERE approvals.sub = $1 AND live = 0 AND session = ''
         ORDER BY approvals.expires_ms DESC LIMIT 20"
    );
    query.bind(sub).fetch_all(executor).await?.into_iter().map(parse).collect()
}

/// Oldest first.
pub async fn live<'a>(
    executor: impl Executor<'a, Database = Any>,
    sub: &str,
) -> sqlx::Result<Vec<Approval>> {
    let query = select!("WHERE approvals.sub = $1 AND live = 1 ORDER BY asked_ms, approvals.id");
    query.bind(sub).fetch_all(executor).await?.into_iter().map(parse).collect()
}

/// The live ones, and then the newest.
pub async fn recent<'a>(
    executor: impl Executor<'a, Database = Any>,
    sub: &str,
    session: &str,
) -> sqlx::Result<Vec<Approval>> {
    let query = select!(
        "WHERE approvals.sub = $1 AND session IN ($2, '') ORDER BY live DESC, asked_ms DESC LIMIT 30"
    );
    query.bind(sub).bind(session).fetch_all(executor).await?.into_iter().map(parse).collect()
}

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
        Ok(self.within(transaction.map_err(unavailable)?, sub))
    }

    /// Also locks `approver`, whose passkey the transaction uses.
    pub(super) async fn begin_with<'a>(
        &'a self,
        sub: &'a str,
        approver: &str,
    ) -> Result<ApprovalTx<'a>, Refusal> {
        let both = [Lock::Person(sub), Lock::Person(approver)];
        Ok(self.within(lock::begin_all(&self.database, both).await.map_err(unavailable)?, sub))
    }

    fn within<'a>(&'a self, transaction: Transaction, sub: &'a str) -> ApprovalTx<'a> {
        ApprovalTx {
            approvals: self,
            sub,
            transaction,
            has_changes: false,
            approver_roles: Vec::new(),
        }
    }

    /// Records lapses, so that the audit log has them and dialogs close. An approval that is due
    /// is refused whether or not this has run.
    pub async fn record_lapses(&self) -> sqlx::Result<()> {
        let due = sqlx::query_scalar::<_, String>(
            "SELECT DISTINCT sub FROM approvals, clock WHERE live = 1 AND (expires_ms <= now_ms
                OR session <> '' AND NOT EXISTS (SELECT 1 FROM sessions WHERE sessions.id = session))
             LIMIT 100",
        );
        for sub in due.fetch_all(self.database.readers()).await? {
            let free = lock::begin_if_free(&self.database, Lock::Person(&sub)).await?;
            let Some(transaction) = free else { continue };
            let mut tx = self.within(transaction, &sub);
            tx.live().await?;
            tx.transaction.commit().await?;
        }
        Ok(())
    }
}

impl ApprovalTx<'_> {
    pub async fn find(&mut self, id: &str) -> TxResult<Approval> {
        let found = find(&mut *self.transaction, self.sub, id).await?;
        let mut approval = found.ok_or_else(super::wording::unknown)?;
        self.lapse_if_due(&mut approval).await?;
        Ok(approval)
    }

    /// `approval` as it is stored now.
    pub async fn reread(&mut self, approval: &Approval) -> TxResult<Approval> {
        Ok(Approval { sender: approval.sender.clone(), ..self.find(&approval.id).await? })
    }

    pub async fn live(&mut self) -> sqlx::Result<Vec<Approval>> {
        let approvals = live(&mut *self.transaction, self.sub).await?;
        self.still_live(approvals).await
    }

    async fn still_live(&mut self, mut approvals: Vec<Approval>) -> sqlx::Result<Vec<Approval>> {
        for approval in &mut approvals {
            self.lapse_if_due(approval).await?;
        }
        approvals.retain(|approval| approval.state.is_live());
        Ok(approvals)
    }

    /// Those of one session, and those of none.
    pub async fn live_in(&mut self, session: &str) -> sqlx::Result<Vec<Approval>> {
        let query = select!("WHERE approvals.sub = $1 AND live = 1 AND session IN ($2, '')");
        let rows = query.bind(self.sub).bind(session).fetch_all(&mut *self.transaction).await?;
        self.still_live(rows.into_iter().map(parse).collect::<Result<_, _>>()?).await
    }

    /// How many are live, and the length of their requests.
    pub async fn live_size(&mut self) -> sqlx::Result<(i64, i64)> {
        let query = sqlx::query_as(
            "SELECT COUNT(*), CAST(COALESCE(SUM(OCTET_LENGTH(request)), 0) AS BIGINT)
             FROM approvals, clock WHERE sub = $1 AND live = 1 AND expires_ms > now_ms",
        );
        query.bind(self.sub).fetch_one(&mut *self.transaction).await
    }

    pub async fn add(&mut self, request: Request, within: Duration) -> sqlx::Result<Approval> {
        sqlx::query(
            "DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE sub = $1 AND live = 0
                ORDER BY asked_ms DESC LIMIT 10 OFFSET $2)",
        )
        .bind(self.sub)
        .bind(MAX_SETTLED_PER_PERSON)
        .execute(&mut *self.transaction)
        .await?;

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
        let Request { session, approvers, .. } = &approval.request;
        sqlx::query(
            "INSERT INTO approvals VALUES ($1, $2, $3, $4, $5, 'null', 'null', 1, $6, $7, '{}')",
        )
        .bind(&approval.id)
        .bind(if approvers.is_some() { "" } else { session.as_str() })
        .bind(self.sub)
        .bind(json!(approval.state).to_string())
        .bind(json::raw(&approval.request).to_string())
        .bind(now_ms)
        .bind(approval.expires_ms)
        .execute(&mut *self.transaction)
        .await?;
        self.save_roles(&approval).await?;
        let rules = &approval.request.rules;
        let detail = if rules.is_empty() { json!({}) } else { json!({ "rules": rules }) };
        self.announce(&approval, Some(approval.request.caller), None, detail).await?;
        Ok(approval)
    }

    /// Applies an event that ends the approval, or refuses with what its state has to say.
    pub async fn settle(&mut self, approval: &mut Approval, event: Event) -> TxResult<()> {
        self.advance(approval, event, KEPT_FOR, json!({})).await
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

    /// `actor` is the asker's part in the step, which is none if it follows from an approver's.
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
        self.save(approval).await?;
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

    /// Records the state that the approval has entered, unless `outcome` says what happened.
    pub async fn audit(
        &mut self,
        approval: &Approval,
        actor: Option<Caller>,
        outcome: Option<&str>,
        mut detail: Value,
    ) -> sqlx::Result<()> {
        let (request, state) = (&approval.request, json!(approval.state));
        if let Some(consent) = approval.consent {
            detail["method"] = json!(consent.method);
        }
        if !approval.answers.approvers.is_empty() {
            detail["approvers"] = approval.answers.approvers.iter().map(|it| &*it.sub).collect();
        }
        let (session, agent) = match approval.sender.as_ref().filter(|_| actor.is_some()) {
            Some(sender) => (&sender.session, &sender.agent),
            None => (&request.session, &request.agent),
        };
        let entry =
            audit::Entry::new(Kind::Approval, outcome.or(state.as_str()).unwrap_or_default());
        let entry = entry.by(&request.sub, session).through(agent.as_ref().map(Agent::for_audit));
        // A change of state that is not the asker's doing may come of an approver's request.
        let address = entry.address.filter(|_| actor.is_some() || outcome.is_some());
        self.append(approval, audit::Entry { caller: actor, address, ..entry }, detail).await
    }

    /// Records an approver's step, under their own name.
    pub async fn audit_approver(
        &mut self,
        approval: &Approval,
        by: &Ceremony<'_>,
        actor: Option<Caller>,
        outcome: &str,
        mut detail: Value,
    ) -> sqlx::Result<()> {
        detail["asker"] = json!(self.sub);
        let entry = audit::Entry::new(Kind::Approval, outcome).by(&by.person.sub, by.session);
        self.append(approval, audit::Entry { caller: actor, ..entry }, detail).await
    }

    async fn append(
        &mut self,
        Approval { id, request, .. }: &Approval,
        entry: audit::Entry<'_>,
        mut detail: Value,
    ) -> sqlx::Result<()> {
        detail["approval"] = json!(id);
        detail["asked_by"] = json!(request.caller);
        detail["digest"] = json!(request.digest());
        let entry = audit::Entry {
            app: Some(&request.app),
            tool: Some(&request.tool),
            arguments: request.salt.is_none().then(|| request.arguments_digest()),
            ..entry
        };
        audit::append(&mut self.transaction, &entry.with_detail(detail)).await
    }

    async fn lapse_if_due(&mut self, approval: &mut Approval) -> sqlx::Result<()> {
        match approval.present_state() {
            state if state == approval.state => Ok(()),
            state => self.enter(approval, state, None, KEPT_FOR, json!({})).await,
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
        self.save(approval).await?;
        self.announce(approval, actor, None, evidence).await
    }

    pub async fn save(&mut self, approval: &Approval) -> sqlx::Result<()> {
        let state = approval.state;
        self.save_roles(approval).await?;
        sqlx::query(
            "UPDATE approvals SET state = $2, consent = $3, outcome = $4, live = $5, expires_ms = $6,
                answers = $7
             WHERE id = $1",
        )
        .bind(&approval.id)
        .bind(json!(state).to_string())
        .bind(json!(approval.consent).to_string())
        .bind(json::raw(&approval.outcome).to_string())
        .bind(i64::from(state.is_live()))
        .bind(approval.expires_ms)
        .bind(json!(approval.answers).to_string())
        .execute(&mut *self.transaction)
        .await
        .map(drop)
    }

    async fn save_roles(&mut self, approval: &Approval) -> sqlx::Result<()> {
        if approval.request.approvers.is_none() {
            return Ok(());
        }
        let delete = sqlx::query("DELETE FROM approval_roles WHERE approval = $1");
        delete.bind(&approval.id).execute(&mut *self.transaction).await?;
        for role in approval.approver_roles().iter().filter(|_| approval.state.is_live()) {
            let is_awaited = approval.unmet().any(|rule| rule.roles.contains(role));
            let insert = sqlx::query("INSERT INTO approval_roles VALUES ($1, $2, $3)");
            let insert = insert.bind(&approval.id).bind(role).bind(i64::from(is_awaited));
            insert.execute(&mut *self.transaction).await?;
        }
        Ok(())
    }

    /// For an answer that leaves the request pending.
    pub async fn save_and_notify(&mut self, approval: &Approval) -> sqlx::Result<()> {
        self.save(approval).await?;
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
