//! A store for the log's tests.

use loggia_database::{Database, testing::new_database};
use serde_json::json;
use sqlx::AssertSqlSafe;
use tempfile::TempDir;

use super::{Filter, Query, Scope, blocks, chain, checkpoint::Checkpoint, verify};
use crate::base::keys::Keys;

pub struct Store {
    pub database: Database,
    pub keys: Keys,
    _folder: TempDir,
}

impl Store {
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let url = new_database(&folder.path().join("db")).await;
        let database = crate::base::store::open(&url).await.unwrap();
        Self { keys: Keys::open(database.clone()).await.unwrap(), database, _folder: folder }
    }

    pub async fn execute(&self, sql: &str) {
        let mut transaction = self.database.write().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }

    pub async fn append(&self, entries: impl IntoIterator<Item = String>) {
        let unchained = |text| chain::Unchained { text, ..<_>::default() };
        let entries = Vec::from_iter(entries.into_iter().map(unchained));
        let mut transaction = self.database.write().await.unwrap();
        chain::extend(&mut transaction, &Vec::from_iter(&entries)).await.unwrap();
        transaction.commit().await.unwrap();
    }

    pub async fn index(&self) {
        while blocks::summarise(&self.database).await.unwrap() {}
    }

    /// What an auditor means by a URL's query.
    pub async fn query(&self, filter: &str) -> Query {
        let filter: Filter = serde_urlencoded::from_str(filter).unwrap();
        filter.resolve(&self.database, &[], Scope::default()).await.unwrap()
    }

    pub async fn checkpoint(&self) -> Checkpoint {
        Checkpoint::make(&self.database, &self.keys).await.unwrap()
    }

    /// `ok` and the first entry, or a fault and its entry.
    pub async fn verify(&self, kept: Option<&Checkpoint>) -> String {
        super::catch_up(&self.database).await.unwrap();
        let keys = self.keys.all_public();
        finding(verify::store(&self.database, &keys, kept, drop).await.unwrap())
    }
}

pub fn finding(report: verify::Report) -> String {
    match report.fault {
        Some(fault) => format!("{} {}", fault.code, fault.seq),
        None => format!("ok from {}", report.first),
    }
}

/// A call to the app `shop`, on day `day` of 2020.
pub fn call(day: usize, sub: &str, tool: &str, outcome: &str) -> String {
    let at = format!("2020-01-{day:02}T12:00:00Z");
    json!({ "at": at, "kind": "call", "outcome": outcome, "sub": sub, "app": "shop", "tool": tool })
        .to_string()
}
