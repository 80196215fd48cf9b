//! Finding items in the queue.

use loggia_kit::{Db, Paging, Refusal, Result, format};
use serde::Serialize;
use serde_json::json;
use sqlx::{AssertSqlSafe, FromRow};

use super::{DIRECT_MATCH, Flag, Reasons, new_items::NewItem};
use crate::engine::{PaidIn, Status};

/// What stands for a person's name when the rules decided.
pub const POLICY: &str = "policy";

const UNDECIDED_WITH_TWINS: &str = "i.duplicate = 1 AND i.status IN ('pending', 'flagged')";

#[derive(Debug, FromRow, Serialize)]
pub struct Item {
    pub seq: i64,
    #[sqlx(flatten)]
    pub claim: NewItem,
    pub twin_group: String,
    /// For an undecided item that repeats another, the id of the one to keep.
    pub duplicate_of: Option<String>,
    #[sqlx(try_from = "i64")]
    pub replaced: Flag,
    #[sqlx(try_from = "String")]
    pub status: Status,
    #[sqlx(try_from = "String")]
    pub reasons: Reasons,
    #[sqlx(try_from = "i64")]
    pub by_hand: Flag,
    /// The manager who decided by hand, or else the reviewer who ran the triage, if any.
    pub decided_by: String,
    pub decided_ms: Option<i64>,
    /// Set if it was approved, and then reopened, before there were payment runs.
    pub approved_before_ms: Option<i64>,
    /// Why a manager rejected it.
    pub note: String,
    pub run: Option<i64>,
}

impl Item {
    /// The date, for a person.
    pub fn day(&self) -> String {
        self.claim.date.parse().map_or_else(|_| self.claim.date.clone(), format::day)
    }

    /// Where it stands, in words that follow "is".
    pub fn state(&self) -> String {
        match (self.status, self.run) {
            (Status::Paid, Some(run)) => format!("already paid {}", PaidIn(run)),
            (_, Some(run)) => format!("being paid {}", PaidIn(run)),
            (Status::Approved, _) => "approved, and awaits payment".into(),
            (Status::Held, _) => "approved, and may have been paid".into(),
            (status, _) if self.approved_before_ms.is_some() => {
                format!("{}, but was approved before and may have been paid", status.as_str())
            }
            (Status::Rejected, _) if self.replaced.0 => "replaced by a later signing".into(),
            (status, _) => status.as_str().into(),
        }
    }
}

/// Which items to list. An empty text matches all.
#[derive(Debug, Default)]
pub struct Filter<'a> {
    pub status: Option<Status>,
    pub category: &'a str,
    pub search: &'a str,
    /// Only those with a `duplicate_of`.
    pub duplicates: bool,
}

/// Of the item `i` and its direct matches, the one to keep: the furthest towards payment, then the
/// oldest.
fn original() -> String {
    format!(
        "(SELECT t.id FROM items t
          WHERE t.twin_group = i.twin_group AND t.status <> 'rejected' AND {DIRECT_MATCH}
          ORDER BY CASE WHEN t.run IS NOT NULL THEN 0
              WHEN t.status IN ('held', 'approved') THEN 1 ELSE 2 END, t.seq LIMIT 1)"
    )
}

fn select(rest: &str) -> AssertSqlSafe<String> {
    let original = original();
    AssertSqlSafe(format!(
        "SELECT i.*,
             CASE WHEN {UNDECIDED_WITH_TWINS} THEN NULLIF({original}, i.id) END AS duplicate_of
         FROM items i WHERE {rest}"
    ))
}

pub async fn find(db: &mut Db, id: &str) -> sqlx::Result<Option<Item>> {
    sqlx::query_as(select("id = $1")).bind(id).fetch_optional(db).await
}

pub async fn get(db: &mut Db, id: &str) -> Result<Item> {
    Ok(find(db, id).await?.ok_or_else(|| {
        Refusal::not_found("not_found", "The queue has no expense with this id.")
            .with_next("list_expenses", json!({}))
    })?)
}

/// The first few others in the item's twin group: the paid ones first, and the rejected ones last.
pub async fn twins(db: &mut Db, item: &Item) -> sqlx::Result<Vec<Item>> {
    let twins = sqlx::query_as(select(
        "twin_group = $1 AND seq <> $2
         ORDER BY CASE WHEN run IS NOT NULL THEN 0
             WHEN status IN ('held', 'approved') OR approved_before_ms IS NOT NULL THEN 1
             WHEN status <> 'rejected' THEN 2 ELSE 3 END, seq
         LIMIT 5",
    ));
    twins.bind(&item.twin_group).bind(item.seq).fetch_all(db).await
}

/// Held items that were first approved before `before_ms`, oldest approval first.
pub async fn held(db: &mut Db, before_ms: i64) -> sqlx::Result<Vec<Item>> {
    let held = sqlx::query_as(select(
        "status = 'held' AND COALESCE(approved_before_ms, decided_ms) < $1
         ORDER BY COALESCE(approved_before_ms, decided_ms), seq",
    ));
    held.bind(before_ms).fetch_all(db).await
}

/// One page of the matching items, newest first.
pub async fn list(
    db: &mut Db,
    filter: &Filter<'_>,
    page: Option<u32>,
    size: u32,
) -> sqlx::Result<(Vec<Item>, Paging)> {
    let status = filter.status.map_or("", Status::as_str);
    let search = filter.search.trim().to_lowercase();
    let pattern = search.replace('!', "!!").replace('%', "!%").replace('_', "!_");
    // An unused filter stays in the query in a form that leaves the choice of index alone.
    let mut condition = [
        if status.is_empty() { "$1 = ''" } else { "status = $1" },
        if filter.category.is_empty() { "$2 = ''" } else { "category = $2" },
        if pattern.is_empty() { "$3 = ''" } else { "search LIKE '%' || $3 || '%' ESCAPE '!'" },
    ]
    .join(" AND ");
    if filter.duplicates {
        condition += &format!(" AND {UNDECIDED_WITH_TWINS} AND i.id <> {}", original());
    }

    let count = match pattern.is_empty() && !filter.duplicates {
        true => "CAST(COALESCE(SUM(items), 0) AS BIGINT) FROM item_counts",
        false => "COUNT(*) FROM items i",
    };
    let count = AssertSqlSafe(format!("SELECT {count} WHERE {condition}"));
    let count = sqlx::query_scalar(count).bind(status).bind(filter.category).bind(&pattern);
    let paging = Paging::new(page, size, count.fetch_one(&mut *db).await?);
    let items =
        sqlx::query_as(select(&format!("{condition} ORDER BY seq DESC LIMIT $4 OFFSET $5")));
    let items = items.bind(status).bind(filter.category).bind(&pattern);
    Ok((items.bind(paging.limit()).bind(paging.offset()).fetch_all(db).await?, paging))
}
