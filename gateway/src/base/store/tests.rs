use loggia_database::{Database, testing::new_database};
use tempfile::TempDir;

use super::{
    lock::{self, Lock},
    notices::{self, Feed, News, Notice},
    sweep,
};

async fn new_store() -> (Database, TempDir) {
    let folder = TempDir::new().unwrap();
    (super::open(&new_database(&folder.path().join("db")).await).await.unwrap(), folder)
}

async fn post(database: &Database, sub: &str) -> loggia_database::Transaction {
    let mut transaction = lock::begin(database, Lock::Person(sub)).await.unwrap();
    notices::post(&mut transaction, &Notice::ApprovalsChanged { sub: sub.into() }).await.unwrap();
    transaction
}

/// The people who are named, or `None` if the store went back.
async fn read(feed: &mut Feed, database: &Database) -> Option<String> {
    let News::Notices(notices) = feed.read(database).await.unwrap() else { return None };
    let sub = |notice| serde_json::json!(notice)["sub"].as_str().unwrap().to_owned();
    Some(notices.into_iter().map(sub).collect())
}

async fn execute(database: &Database, sql: &'static str) {
    sqlx::query(sql).execute(database.writers()).await.unwrap();
}

#[tokio::test]
async fn each_notice_is_read_once_in_whatever_order_they_commit() {
    let (database, _folder) = new_store().await;
    let feed = &mut Feed::open(&database).await.unwrap();
    // SQLite cannot have two transactions open.
    let slow = if database.has_one_writer() { None } else { Some(post(&database, "a").await) };
    post(&database, "b").await.commit().await.unwrap();
    assert_eq!(read(feed, &database).await.unwrap(), "b");
    notices::number(&database).await.unwrap();
    assert_eq!(read(feed, &database).await.unwrap(), "");

    match slow {
        Some(slow) => slow.commit().await.unwrap(),
        None => post(&database, "a").await.commit().await.unwrap(),
    }
    notices::number(&database).await.unwrap();
    post(&database, "c").await.commit().await.unwrap();
    assert_eq!(read(feed, &database).await.unwrap(), "ac");
    assert_eq!(read(feed, &database).await.unwrap(), "");
}

#[tokio::test]
async fn a_feed_tells_a_store_that_went_back_from_one_that_was_swept() {
    let (database, _folder) = new_store().await;
    let feed = &mut Feed::open(&database).await.unwrap();
    for sub in ["a", "b", "c"] {
        execute(&database, "UPDATE notices SET posted_ms = 0").await;
        post(&database, sub).await.commit().await.unwrap();
        notices::number(&database).await.unwrap();
        sweep::run(&database).await.unwrap();
        assert_eq!(read(feed, &database).await.unwrap(), sub);
    }
    assert_eq!(read(&mut Feed::default(), &database).await.unwrap(), "bc");

    // Another notice has taken the lost one's number.
    execute(&database, "DELETE FROM notices WHERE batch = 3").await;
    post(&database, "d").await.commit().await.unwrap();
    notices::number(&database).await.unwrap();
    assert_eq!(read(feed, &database).await, None);
    assert_eq!(read(feed, &database).await.unwrap(), "");
}

#[tokio::test]
async fn a_sweep_takes_as_many_steps_as_it_needs() {
    let (database, _folder) = new_store().await;
    let tickets = "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION SELECT n + 1 FROM numbers WHERE n < 4500)
        INSERT INTO tickets SELECT CAST(n AS TEXT), '', now_ms + 60000 - n * 60000 FROM numbers, clock";
    execute(&database, tickets).await;
    sweep::run(&database).await.unwrap();
    let left = sqlx::query_scalar::<_, String>("SELECT digest FROM tickets");
    assert_eq!(left.fetch_all(database.readers()).await.unwrap(), ["0"]);
}
