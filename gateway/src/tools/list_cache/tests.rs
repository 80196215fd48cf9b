use std::pin::pin;

use futures_util::FutureExt;
use tokio::{net::TcpListener, sync::oneshot};

use super::*;
use crate::{apps::testing::shop_at, identity::session::Session, tools::ToolCache};

/// Two sessions of Chen's, and one of Dana's.
async fn sessions() -> [AppAccess; 3] {
    let app = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (registry, ..) = shop_at(app.local_addr().unwrap()).await;
    registry.retire_apps_not_in(None);
    [("1", "chen"), ("2", "chen"), ("3", "dana")].map(|(id, sub)| {
        AppAccess::check(Session::of_employee(id, sub), &registry.apps[0]).unwrap()
    })
}

fn list(tool: &str, is_shared: bool) -> Arc<ToolSet> {
    let tool = serde_json::json!({ "name": tool, "description": "A tool.", "inputSchema": { "type": "object" } });
    let list = serde_json::json!({ "tools": [tool], "dependsOnlyOnRoles": is_shared });
    ToolCache::new("shop").list("", list.to_string().as_bytes()).unwrap()
}

fn tool_in(listing: &Listing) -> &str {
    listing.tools.as_ref().map_or("", |list| list.tools[0].0.local())
}

impl ListCache {
    async fn load(&self, access: &AppAccess, tool: &str) -> Listing {
        self.fetch(access, false, async |_| Ok(list(tool, false))).await
    }

    fn known(&self, access: &AppAccess) -> String {
        let (listing, freshness) = self.get(access);
        format!("{freshness:?} {}", tool_in(&listing))
    }

    fn age(&self, access: &AppAccess, by: Duration) {
        let slot = self.slot(access);
        let kept = slot.cached.load_full().unwrap();
        let (listing, received) = (kept.listing.clone(), kept.received - by);
        slot.cached.store(Some(Cached { listing, received, ..*kept }.into()));
    }
}

#[tokio::test]
async fn those_who_wait_share_a_fetch_unless_they_need_a_later_one() {
    let (cache, [chen, ..]) = (ListCache::default(), sessions().await);
    let _watching = cache.watch();
    let (answer, answered) = oneshot::channel();
    let first = cache.fetch(&chen, false, async |_| Ok(answered.await.unwrap()));
    let fresh = cache.fetch(&chen, true, async |_| Ok(list("later", false)));
    let answering = async { answer.send(list("first", false)).ok().unwrap() };
    let (first, second, fresh, ()) =
        futures_util::join!(first, cache.load(&chen, "unasked"), fresh, answering);
    assert_eq!([&first, &second, &fresh].map(tool_in), ["first", "first", "later"]);
}

#[tokio::test]
async fn a_call_does_not_queue_behind_the_lists_of_returning_tabs() {
    let (cache, [chen, _, dana]) = (ListCache::default(), sessions().await);
    let _others = cache.fetches.acquire_many(MAX_CONCURRENT_FETCHES as u32).await;
    let mut her_tab = pin!(cache.load(&dana, "hers"));
    assert!(her_tab.as_mut().now_or_never().is_none());

    let call = |access| cache.fetch(access, true, async |_| Ok(list("called", false)));
    assert_eq!(tool_in(&call(&chen).await), "called");
    let (tab, call) = futures_util::join!(her_tab, call(&dana));
    assert_eq!([&tab, &call].map(tool_in), ["hers", "hers"]);
}

#[tokio::test]
async fn a_change_during_a_fetch_leaves_its_answer_stale() {
    let (cache, [chen, _, dana]) = (ListCache::default(), sessions().await);
    let _watching = cache.watch();
    cache.load(&dana, "hers").await;
    let changed_meanwhile = async |_| {
        cache.invalidate(Some("chen"));
        Ok(list("old", false))
    };
    cache.fetch(&chen, false, changed_meanwhile).await;
    assert_eq!([cache.known(&chen), cache.known(&dana)], ["Stale old", "Current hers"]);
    assert_eq!(tool_in(&cache.load(&chen, "new").await), "new");
    cache.invalidate(None);
    assert_eq!([cache.known(&chen), cache.known(&dana)], ["Stale new", "Stale hers"]);
}

#[tokio::test]
async fn a_calls_list_outranks_a_fetch_that_it_overtook() {
    let (cache, [chen, ..]) = (ListCache::default(), sessions().await);
    let (_watching, sent) = (cache.watch(), cache.now());
    let (answer, answered) = oneshot::channel();
    let mut slow = pin!(cache.fetch(&chen, false, async |_| Ok(answered.await.unwrap())));
    assert!(slow.as_mut().now_or_never().is_none());
    cache.accept(&chen, list("after", false), sent);
    answer.send(list("before", false)).ok().unwrap();
    slow.await;
    assert_eq!(cache.known(&chen), "Current after");
}

#[tokio::test]
async fn only_a_list_that_says_so_is_shared_between_sessions() {
    let (cache, [chen, other_tab, dana]) = (ListCache::default(), sessions().await);
    let _watching = cache.watch();
    cache.load(&chen, "his").await;
    assert_eq!([cache.known(&other_tab), cache.known(&dana)], ["Stale ", "Stale "]);
    cache.fetch(&dana, false, async |_| Ok(list("all", true))).await;
    assert_eq!(cache.known(&other_tab), "Current all");
    cache.fetch(&chen, true, async |_| Ok(list("his", false))).await;
    assert_eq!([cache.known(&chen), cache.known(&dana)], ["Current his", "Stale "]);
}

#[tokio::test]
async fn a_failure_and_an_unwatched_list_expire() {
    let (cache, [chen, _, dana]) = (ListCache::default(), sessions().await);
    let watching = cache.watch();
    cache.load(&chen, "his").await;
    cache.age(&chen, UNWATCHED_LIFETIME);
    assert_eq!(cache.known(&chen), "Current his");
    cache.fetch(&dana, false, async |_| Err(Failure::TimedOut)).await;
    assert_eq!(Vec::from_iter(cache.take_failures()), ["dana"]);
    cache.age(&dana, FAILURE_LIFETIME);
    assert_eq!(tool_in(&cache.load(&dana, "hers").await), "hers");
    drop(watching);
    assert_eq!(cache.known(&chen), "Stale his");
}
