//! The long streams on which a server says that its tools have changed: one for each session, or
//! without sessions one subscription to each replica, for everybody.

use std::{collections::HashSet, mem, sync::Arc, time::Duration};

use futures_util::future::join_all;
use http::{Method, Response};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, timeout},
};

use super::{
    body::{LARGE_ANSWER_BYTES, Resumption, Texts},
    client::{Client, Server},
    connection::Connection,
    handshake::Era,
    message::Message,
};
use crate::{
    apps::upstream::{Failure, Replica, is_event_stream},
    base::open_files,
    tools::AppTools,
};

/// A server that registers many tools announces each.
const BATCH_INTERVAL: Duration = Duration::from_millis(250);
const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// Whose lists have changed. `None` is everybody.
#[derive(Default)]
pub struct Changes {
    subs: Mutex<HashSet<Option<String>>>,
    added: Notify,
}

impl Changes {
    pub fn add(&self, sub: Option<String>) {
        self.subs.lock().insert(sub);
        self.added.notify_one();
    }

    pub async fn pass_on(&self, tools: &AppTools) {
        loop {
            self.added.notified().await;
            let subs = mem::take(&mut *self.subs.lock());
            subs.iter().for_each(|sub| tools.changed(sub.as_deref()));
            sleep(BATCH_INTERVAL).await;
        }
    }
}

pub async fn subscribe(server: &Server) {
    let follow = async |replica: &Arc<Replica>| {
        let connection = Connection { replica: Some(replica.clone()), ..Connection::modern() };
        loop {
            let mut era = server.era.subscribe();
            _ = era.wait_for(|era| *era == Era::Modern).await;
            listen(Client { server, access: None }, &connection, None).await;
            _ = timeout(MAX_BACKOFF, era.wait_for(|era| *era != Era::Modern)).await;
        }
    };
    join_all(server.app.tool_replicas().all().iter().map(follow)).await;
}

/// `first_try` is dropped once the server has answered. A session that gets no stream still works.
pub async fn listen_in_session(
    client: Client<'_>,
    connection: &Connection,
    first_try: oneshot::Sender<()>,
) {
    if let Ok(_stream) = client.server.streams.try_acquire()
        && !open_files::are_scarce()
    {
        listen(client, connection, Some(first_try)).await;
    }
}

/// Keeps a stream open, until the server refuses one.
async fn listen(
    client: Client<'_>,
    connection: &Connection,
    mut first_try: Option<oneshot::Sender<()>>,
) {
    let (mut pause, mut resumption, mut had_stream) = (MIN_BACKOFF, Resumption::default(), false);
    loop {
        let request = match connection.is_modern() {
            true => {
                let filter = json!({ "notifications": { "toolsListChanged": true } });
                connection.request("subscriptions/listen", &filter).1
            }
            false => connection.http(Method::GET, None),
        };
        let began = Instant::now();
        let response = connection.send(client, request).await.ok();
        let is_before_lists = first_try.take().is_some();
        match response.filter(|it| !matches!(it.status().as_u16(), 408 | 409 | 429 | 502..=504)) {
            Some(stream) if stream.status().is_success() && is_event_stream(stream.headers()) => {
                if !is_before_lists {
                    // A change may have gone unheard meanwhile.
                    client.report_change();
                }
                had_stream = true;
                _ = read(client, connection, stream, &mut resumption).await;
            }
            // The session has ended, or another server has taken this one's place.
            Some(_) if had_stream => return client.report_change(),
            Some(_) => return,
            None => {}
        }
        if began.elapsed() > MAX_BACKOFF {
            pause = MIN_BACKOFF;
        }
        // Every session's stream ends at once when the server restarts.
        let spread = pause.mul_f64(rand::random_range(1.0..1.5));
        sleep(spread.max(resumption.retry.min(MAX_BACKOFF))).await;
        pause = (pause * 2).min(MAX_BACKOFF);
    }
}

/// A stream that has carried as much as an answer may is closed, so a flood is met with backoff.
async fn read(
    client: Client<'_>,
    connection: &Connection,
    stream: Response<Incoming>,
    resumption: &mut Resumption,
) -> Result<(), Failure> {
    let mut texts =
        Texts::open(stream.into_body(), LARGE_ANSWER_BYTES, &client.server.large_answers).await?;
    while let Some(text) = texts.next(resumption).await? {
        for message in Message::parse_all(&text).unwrap_or_default() {
            connection.handle(client, &message).await;
        }
    }
    Ok(())
}
