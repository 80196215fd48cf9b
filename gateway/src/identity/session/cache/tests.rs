use futures_util::FutureExt;
use http::header::COOKIE;
use loggia_database::testing::new_database;
use sqlx::AssertSqlSafe;
use tempfile::TempDir;

use super::*;
use crate::identity::session::Person;

const LIMITS: SessionLimits =
    SessionLimits { idle: Duration::from_secs(3600), lifetime: Duration::from_secs(7200) };

/// A cache, and one stored session with a cookie for the page and one for the app `wiki`.
struct Fixture {
    sessions: Sessions,
    id: String,
    page_cookie: String,
    wiki_cookie: String,
    _folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let url = new_database(&folder.path().join("db")).await;
        let database = crate::base::store::open(&url).await.unwrap();
        let mut transaction = database.write().await.unwrap();
        let id = store::create(&mut transaction, &Person::default(), LIMITS).await.unwrap();
        let page_cookie = store::add_cookie(&mut transaction, &id, None).await.unwrap();
        let wiki_cookie = store::add_cookie(&mut transaction, &id, Some("wiki")).await.unwrap();
        transaction.commit().await.unwrap();
        Self { sessions: Sessions::new(database), id, page_cookie, wiki_cookie, _folder: folder }
    }

    async fn find_at(
        &self,
        app: Option<&str>,
        value: &str,
    ) -> Result<Option<Arc<Session>>, Refusal> {
        let cookies = format!("{}={value}; {}={value}", cookie::SESSION, cookie::APP);
        self.sessions.find(&HeaderMap::from_iter([(COOKIE, cookies.parse().unwrap())]), app).await
    }

    async fn find(&self) -> Option<Arc<Session>> {
        self.find_at(None, &self.page_cookie).await.unwrap()
    }

    /// Changes the store and does not tell the cache.
    async fn execute(&self, sql: &str) {
        let mut transaction = self.sessions.database.write().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }

    /// Moves the cache's clock, which counts from `started`.
    fn advance(&mut self, seconds: u64) {
        self.sessions.started -= Duration::from_secs(seconds);
    }

    async fn minutes_left(&self) -> i64 {
        let query = "SELECT (expires_ms - now_ms + 30000) / 60000 FROM sessions, clock";
        sqlx::query_scalar(query).fetch_one(self.sessions.database.readers()).await.unwrap()
    }
}

#[tokio::test]
async fn a_cookie_opens_only_the_host_that_it_is_for_whether_cached_or_not() {
    let it = Fixture::new().await;
    for _ in 0..2 {
        let (page, wiki) = (&it.page_cookie, &it.wiki_cookie);
        for (app, value) in [(None, wiki), (Some("wiki"), page), (Some("shop"), wiki)] {
            assert!(it.find_at(app, value).await.unwrap().is_none(), "{app:?}");
        }
        let in_wiki = it.find_at(Some("wiki"), wiki).await.unwrap().unwrap();
        assert!(Arc::ptr_eq(&in_wiki, &it.find().await.unwrap()));
    }
}

#[tokio::test]
async fn a_session_is_served_from_memory_until_it_is_outdated() {
    let it = Fixture::new().await;
    let held = it.find().await.unwrap();
    it.execute("DELETE FROM sessions").await;
    assert!(it.find().now_or_never().flatten().is_some());

    it.sessions.invalidate(&it.id);
    assert!(held.invalidated().now_or_never().is_some());
    assert!(it.find().await.is_none());
}

#[tokio::test]
async fn a_session_that_is_outdated_while_it_loads_is_not_left_in_the_cache() {
    let it = Fixture::new().await;
    let asked = Instant::now();
    let stored = store::find(&it.sessions.database, &it.id).await.unwrap().unwrap();
    it.sessions.invalidate(&it.id);
    assert!(it.sessions.hold(&stored, asked).unwrap().is_err());
    it.sessions.invalidate_all();
    assert!(it.sessions.hold(&stored, asked).unwrap().is_err());
    assert!(it.find().await.is_some());
}

#[tokio::test]
async fn nothing_cached_is_believed_after_the_store_has_been_silent() {
    let mut it = Fixture::new().await;
    let held = it.find().await.unwrap();
    it.advance(TRUSTED_SECONDS);
    let refusal = it.find_at(None, &it.page_cookie).await.err().unwrap();
    assert_eq!(refusal.code, "store_unavailable");
    assert!(it.sessions.current(&it.id).await.is_err());

    // A revocation's notice may have been missed meanwhile.
    it.execute("DELETE FROM sessions").await;
    it.sessions.confirm_current(Instant::now());
    assert!(held.is_invalidated() && it.find().await.is_none());
}

#[tokio::test]
async fn a_late_answer_confirms_only_the_moment_when_the_store_was_asked() {
    let mut it = Fixture::new().await;
    it.advance(TRUSTED_SECONDS);
    it.sessions.confirm_current(it.sessions.started);
    assert!(!it.sessions.is_trusted());
}

#[tokio::test]
async fn use_puts_off_the_idle_limit_as_far_as_the_lifetime() {
    let it = Fixture::new().await;
    it.execute("UPDATE sessions SET expires_ms = expires_ms - 50 * 60000").await;
    it.sessions.renew(LIMITS).await.unwrap();
    assert_eq!(it.minutes_left().await, 10);

    it.execute("UPDATE sessions SET signed_in_ms = signed_in_ms - 90 * 60000").await;
    let held = it.find().await.unwrap();
    it.sessions.renew(LIMITS).await.unwrap();
    assert_eq!(it.minutes_left().await, 30);

    it.execute("UPDATE sessions SET expires_ms = 0").await;
    it.sessions.expire().await.unwrap();
    assert!(held.is_invalidated() && it.find().await.is_none());
}

#[tokio::test]
async fn a_session_expires_though_the_store_cannot_record_it() {
    let it = Fixture::new().await;
    let held = it.find().await.unwrap();
    it.execute("UPDATE sessions SET expires_ms = 0; DROP TABLE notices").await;
    assert!(it.sessions.expire().await.is_err());
    assert!(held.is_invalidated() && it.find().await.is_none());
}

#[tokio::test]
async fn an_unused_session_is_forgotten_but_a_socket_that_holds_it_still_hears_of_its_end() {
    let mut it = Fixture::new().await;
    let held = it.find().await.unwrap();
    it.advance(EVICT_AFTER_SECONDS);
    it.sessions.forget_unused();
    assert!(it.sessions.by_cookie.is_empty());
    it.sessions.invalidate(&it.id);
    assert!(held.is_invalidated());
}
