//! The queries on approvals.

use std::time::Duration;

use loggia_database::Transaction;
use serde_json::json;
use sqlx::{Any, AnyExecutor};

use super::{Approval, Request};
use crate::base::{json, store::transaction::decode};

/// How long a settled approval, with its arguments and result, is kept for repeats.
pub const RETENTION: Duration = Duration::from_secs(24 * 3600);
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
pub async fn find(
    executor: impl AnyExecutor<'_>,
    sub: &str,
    id: &str,
) -> sqlx::Result<Option<Approval>> {
    let query = select!("WHERE approvals.id = $1 AND approvals.sub = $2");
    query.bind(storable(id)).bind(sub).fetch_optional(executor).await?.map(parse).transpose()
}

/// Anybody's approval, if it has approvers. Those are the rows with no session.
pub async fn find_with_approvers(
    executor: impl AnyExecutor<'_>,
    id: &str,
) -> sqlx::Result<Option<Approval>> {
    let query = select!("WHERE approvals.id = $1 AND session = ''").bind(storable(id));
    query.fetch_optional(executor).await?.map(parse).transpose()
}

/// The id and the length of each live request of someone else's that a holder of `roles` may answer.
/// Requests that still need such an approver come first, round-robin by asker so that none is
/// crowded out.
pub async fn open_to_roles(
    executor: impl AnyExecutor<'_>,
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
pub async fn ended_with_approvers(
    executor: impl AnyExecutor<'_>,
    sub: &str,
) -> sqlx::Result<Vec<Approval>> {
    let query = select!(
        "WHERE approvals.sub = $1 AND live = 0 AND session = ''
         ORDER BY approvals.expires_ms DESC LIMIT 20"
    );
    query.bind(sub).fetch_all(executor).await?.into_iter().map(parse).collect()
}

/// Oldest first.
pub async fn live(executor: impl AnyExecutor<'_>, sub: &str) -> sqlx::Result<Vec<Approval>> {
    let query = select!("WHERE approvals.sub = $1 AND live = 1 ORDER BY asked_ms, approvals.id");
    query.bind(sub).fetch_all(executor).await?.into_iter().map(parse).collect()
}

/// The live ones, and then the newest.
pub async fn recent(
    executor: impl AnyExecutor<'_>,
    sub: &str,
    session: &str,
) -> sqlx::Result<Vec<Approval>> {
    let query = select!(
        "WHERE approvals.sub = $1 AND session IN ($2, '') ORDER BY live DESC, asked_ms DESC LIMIT 30"
    );
    query.bind(sub).bind(session).fetch_all(executor).await?.into_iter().map(parse).collect()
}

/// The live approvals that belong to one session, or to none.
pub async fn live_in(
    executor: impl AnyExecutor<'_>,
    sub: &str,
    session: &str,
) -> sqlx::Result<Vec<Approval>> {
    let query = select!("WHERE approvals.sub = $1 AND live = 1 AND session IN ($2, '')");
    query.bind(sub).bind(session).fetch_all(executor).await?.into_iter().map(parse).collect()
}

/// How many are live, and the length of their requests.
pub async fn live_size(transaction: &mut Transaction, sub: &str) -> sqlx::Result<(i64, i64)> {
    let query = sqlx::query_as(
        "SELECT COUNT(*), CAST(COALESCE(SUM(OCTET_LENGTH(request)), 0) AS BIGINT)
         FROM approvals, clock WHERE sub = $1 AND live = 1 AND expires_ms > now_ms",
    );
    query.bind(sub).fetch_one(&mut **transaction).await
}

/// Also deletes the person's oldest settled approvals, past their limit.
pub async fn insert(transaction: &mut Transaction, approval: &Approval) -> sqlx::Result<()> {
    let Request { sub, session, approvers, .. } = &approval.request;
    sqlx::query(
        "DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE sub = $1 AND live = 0
            ORDER BY asked_ms DESC LIMIT 10 OFFSET $2)",
    )
    .bind(sub)
    .bind(MAX_SETTLED_PER_PERSON)
    .execute(&mut **transaction)
    .await?;

    sqlx::query(
        "INSERT INTO approvals VALUES ($1, $2, $3, $4, $5, 'null', 'null', 1, $6, $7, '{}')",
    )
    .bind(&approval.id)
    .bind(if approvers.is_some() { "" } else { session.as_str() })
    .bind(sub)
    .bind(json!(approval.state).to_string())
    .bind(json::raw(&approval.request).to_string())
    .bind(approval.now_ms)
    .bind(approval.expires_ms)
    .execute(&mut **transaction)
    .await?;
    save_roles(transaction, approval).await
}

pub async fn save(transaction: &mut Transaction, approval: &Approval) -> sqlx::Result<()> {
    let state = approval.state;
    save_roles(transaction, approval).await?;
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
    .execute(&mut **transaction)
    .await
    .map(drop)
}

async fn save_roles(transaction: &mut Transaction, approval: &Approval) -> sqlx::Result<()> {
    if approval.request.approvers.is_none() {
        return Ok(());
    }
    let delete = sqlx::query("DELETE FROM approval_roles WHERE approval = $1");
    delete.bind(&approval.id).execute(&mut **transaction).await?;
    for role in approval.approver_roles().iter().filter(|_| approval.state.is_live()) {
        let is_awaited = approval.unmet().any(|rule| rule.roles.contains(role));
        let insert = sqlx::query("INSERT INTO approval_roles VALUES ($1, $2, $3)");
        let insert = insert.bind(&approval.id).bind(role).bind(i64::from(is_awaited));
        insert.execute(&mut **transaction).await?;
    }
    Ok(())
}
