//! Finds cookies in the store. Requests that miss the cache together, as all do after a restart,
//! share one query.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use loggia_database::{Database, QUERY_TIMEOUT, with_timeout};
use loggia_protocol::{Digest, Refusal};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::store::{self, StoredCookie};
use crate::base::store::unavailable;

const COOKIES_PER_QUERY: usize = 500;

type Found = Result<Option<StoredCookie>, Refusal>;
type Reply = oneshot::Sender<Found>;

pub struct CookieLookups(Arc<Shared>);

struct Shared {
    database: Database,
    /// `None` while no task is querying.
    waiting: Mutex<Option<VecDeque<(String, Reply)>>>,
}

impl CookieLookups {
    pub fn new(database: Database) -> Self {
        Self(Shared { database, waiting: Mutex::default() }.into())
    }

    /// Answers from a query that begins after this call does.
    pub async fn find(&self, digest: Digest) -> Found {
        let (reply, found) = oneshot::channel();
        let start_querying = || {
            let shared = self.0.clone();
            tokio::spawn(async move { shared.answer_all().await });
            VecDeque::new()
        };
        self.0
            .waiting
            .lock()
            .get_or_insert_with(start_querying)
            .push_back((digest.to_string(), reply));
        match tokio::time::timeout(QUERY_TIMEOUT, found).await {
            Ok(Ok(found)) => found,
            _ => Err(unavailable(loggia_database::no_answer())),
        }
    }
}

impl Shared {
    async fn answer_all(&self) {
        while let Some((digests, replies)) = self.next_batch() {
            let rows = with_timeout(QUERY_TIMEOUT, store::find_cookies(&self.database, &digests));
            let by_digest = rows.await.map_err(unavailable).map(|rows| {
                HashMap::<_, _>::from_iter(rows.into_iter().map(|row| (row.digest.clone(), row)))
            });
            for (digest, reply) in digests.iter().zip(replies) {
                _ = reply.send(
                    by_digest.as_ref().map(|it| it.get(digest).cloned()).map_err(Clone::clone),
                );
            }
        }
    }

    fn next_batch(&self) -> Option<(Vec<String>, Vec<Reply>)> {
        let mut waiting = self.waiting.lock();
        let mut queue = waiting.take()?;
        queue.retain(|(_, reply)| !reply.is_closed());
        if queue.is_empty() {
            return None;
        }
        let count = queue.len().min(COOKIES_PER_QUERY);
        Some(waiting.insert(queue).drain(..count).unzip())
    }
}
