//! How a gateway, or a command, tells every gateway on the store that something they cache has
//! changed. A notice commits with the change, and each gateway polls for new ones.
//!
//! Notices commit in any order, so a number given as one is posted would let a reader skip it.
//! Instead they are numbered afterwards, in batches and under a lock, and a reader takes both the
//! batches after its last and whatever has no batch yet.

use std::collections::{HashMap, HashSet};

use loggia_database::{Database, Transaction, bulk};
use serde::{Deserialize, Serialize};

use super::lock::{self, Lock};

/// Sorts after every batch.
const UNNUMBERED: i64 = i64::MAX;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "notice", rename_all = "snake_case")]
pub enum Notice {
    /// The session ended, or its person's details changed.
    SessionChanged { id: String },
    /// One of the person's approvals changed, or the way in which they give one.
    ApprovalsChanged { sub: String },
    /// A request that the holders of these roles may answer changed.
    ApproversChanged { roles: Vec<String> },
    /// Something that a session's agents depend on changed. With `sub`, one came or went.
    ConnectionsChanged { session: String, sub: Option<String> },
    /// For the tabs of each session, from the gateway that has already told its own.
    ForTabs { from: String, messages: HashMap<String, Vec<serde_json::Value>> },
}

pub async fn post(transaction: &mut Transaction, notice: &Notice) -> sqlx::Result<()> {
    post_all(transaction, std::slice::from_ref(notice)).await
}

pub async fn post_all(transaction: &mut Transaction, notices: &[Notice]) -> sqlx::Result<()> {
    let texts = Vec::from_iter(notices.iter().map(|it| serde_json::json!(it).to_string()));
    let rows = Vec::from_iter(texts.iter().map(|text| [rand::random::<i64>().into(), text.into()]));
    let insert = "WITH new (id, notice) AS ({rows})
        INSERT INTO notices SELECT id, $1, notice, now_ms FROM new, clock";
    bulk::fetch::<()>(transaction, insert, &[UNNUMBERED.into()], &rows).await.map(drop)
}

/// Puts the notices that have committed into the next batch.
pub async fn number(database: &Database) -> sqlx::Result<()> {
    let any = sqlx::query("SELECT 1 FROM notices WHERE batch = $1 LIMIT 1").bind(UNNUMBERED);
    if any.fetch_optional(database.readers()).await?.is_none() {
        return Ok(());
    }
    let Some(mut transaction) = lock::begin_if_free(database, Lock::Notices).await? else {
        return Ok(());
    };
    let update = sqlx::query(
        "UPDATE notices SET batch = (SELECT COALESCE(MAX(batch), 0) + 1 FROM notices WHERE batch < $1)
         WHERE batch = $1",
    );
    update.bind(UNNUMBERED).execute(&mut *transaction).await?;
    transaction.commit().await
}

/// One gateway's place among the notices.
#[derive(Default)]
pub struct Feed {
    /// The id and the batch of a notice in the last batch that was read.
    last: Option<(i64, i64)>,
    /// Those that were read before they had a batch.
    early: HashSet<i64>,
}

pub enum News {
    Notices(Vec<Notice>),
    /// A notice that was read is gone: the store was restored or lost its latest commits, or this
    /// gateway was away for so long that later ones may have been swept too.
    WentBack,
}

impl Feed {
    /// Starts after the last batch.
    pub async fn open(database: &Database) -> sqlx::Result<Self> {
        let last = "SELECT id, batch FROM notices WHERE batch < $1 ORDER BY batch DESC LIMIT 1";
        let last = sqlx::query_as(last).bind(UNNUMBERED).fetch_optional(database.readers()).await?;
        Ok(Self { last, early: HashSet::new() })
    }

    /// Gives each notice once. Leaves out kinds that only a newer gateway knows.
    pub async fn read(&mut self, database: &Database) -> sqlx::Result<News> {
        let (last_id, last_batch) = self.last.unwrap_or_default();
        let query = sqlx::query_as::<_, (i64, i64, String)>(
            "SELECT id, batch, '' FROM notices WHERE id = $1 AND batch = $2
             UNION ALL SELECT id, batch, notice FROM notices WHERE batch > $2 ORDER BY batch",
        );
        let rows = query.bind(last_id).bind(last_batch).fetch_all(database.readers()).await?;

        let is_known = |id: &i64| *id == last_id || self.early.contains(id);
        let (known, new): (Vec<_>, Vec<_>) = rows.iter().partition(|(id, ..)| is_known(id));
        if known.len() < self.early.len() + usize::from(self.last.is_some()) {
            *self = Self::open(database).await?;
            return Ok(News::WentBack);
        }
        let (numbered, early) = rows.split_at(rows.partition_point(|row| row.1 < UNNUMBERED));
        self.last = numbered.last().map(|(id, batch, _)| (*id, *batch));
        self.early = early.iter().map(|(id, ..)| *id).collect();
        let notices = new.iter().filter_map(|(.., text)| serde_json::from_str(text).ok());
        Ok(News::Notices(notices.collect()))
    }
}
