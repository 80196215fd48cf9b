//! What one client can make the gateway hold.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::{
    Router,
    body::{Body, Bytes},
    routing::{get, put},
};
use futures_util::{StreamExt, stream};
use loggia_tests::{Answer, Client, Mock, Stack, Wire, eventually_eq, http};
use reqwest::{RequestBuilder, Response};

use super::{MEMORY_CAP, capped, restart_after};
use crate::approval::{
    self,
    bank::{Bank, PAY, pay},
};

const UPGRADE: &str = "Connection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Version: 13\n\
                       Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\n";
static MEBIBYTE: [u8; 1 << 20] = [0; 1 << 20];

async fn ask(stack: &Stack, who: &Client, path: &str, headers: &str) -> (Wire, u16) {
    let cookie = who.cookie.as_deref().unwrap();
    let head =
        format!("GET {path} HTTP/1.1\nHost: loggia.localhost\nCookie: {cookie}\n{headers}\n");
    let mut wire = Wire::to(stack.port("gateway")).await;
    wire.send(&head).await;
    let status = wire.head().await.status();
    (wire, status)
}

#[tokio::test]
async fn connections_fill_the_hard_limit_on_files_and_are_then_refused() {
    let mut stack = Stack::gateway("").await;
    let chen = stack.client("chen").await;
    restart_after(&mut stack, &format!("{MEMORY_CAP}; ulimit -Sn 64; ulimit -Hn 256")).await;
    let mut sockets = Vec::new();
    for _ in 0..192 {
        // The connection that saw the gateway start may hold a place for a moment yet.
        let open = async || match ask(&stack, &chen, "/_loggia/live", UPGRADE).await {
            (socket, 101) => Ok(socket),
            (_, status) => Err(status.to_string()),
        };
        sockets.push(loggia_tests::eventually("a place", open).await);
    }
    assert_eq!(Answer::to(chen.get("/")).await.refusal(), (503, "too_many_connections"));
    sockets.pop();
    eventually_eq("the page", 200, async || ask(&stack, &chen, "/", "").await.1).await;
}

#[tokio::test]
async fn one_sessions_sockets_and_streams_leave_room_for_the_others() {
    let silence = || Body::from_stream(stream::pending::<io::Result<String>>());
    let events = async move || ([("content-type", "text/event-stream")], silence());
    let app = Mock::serve(Router::new().fallback(events));
    let stack = capped(&app.config("feed", "none")).await;
    let (chen, other) = (stack.client("chen").await, stack.client("chen").await);
    let mut open = vec![ask(&stack, &chen, "/apps/feed/", "").await];
    for _ in 1..512 {
        open.push(ask(&stack, &chen, "/_loggia/live", UPGRADE).await);
    }
    assert!(open.iter().all(|(_, status)| matches!(status, 101 | 200)));

    assert_eq!(ask(&stack, &chen, "/_loggia/live", UPGRADE).await.1, 429);
    assert_eq!(Answer::to(chen.get("/apps/feed/")).await.refusal(), (429, "too_many_sockets"));
    assert_eq!(ask(&stack, &other, "/apps/feed/", "").await.1, 200);
    open.remove(0);
    eventually_eq("a stream", 200, async || ask(&stack, &chen, "/apps/feed/", "").await.1).await;
}

#[tokio::test]
async fn heads_and_forms_past_their_limits_are_refused() {
    let stack = capped("").await;
    let chen = stack.client("chen").await;
    for (kibibytes, status) in [(60, 200), (65, 431)] {
        let filler = format!("X-Filler: {}\n", "x".repeat(kibibytes << 10));
        assert_eq!(ask(&stack, &chen, "/", &filler).await.1, status);
    }
    let form = [("persona", "chen"), ("next", &"x".repeat(65 << 10))];
    let refused = Answer::to(chen.post("/_loggia/signin/demo").form(&form)).await;
    assert!(refused.body.to_string().contains("length limit exceeded"), "{refused:?}");
}

#[tokio::test]
async fn bodies_larger_than_memory_pass_through_and_wait_for_a_client_that_stops_reading() {
    let sent = Arc::new(AtomicUsize::default());
    let large = |sent: Arc<AtomicUsize>| {
        stream::repeat(Bytes::from_static(&MEBIBYTE)).take(512).map(move |chunk| {
            sent.fetch_add(1, Relaxed);
            io::Result::Ok(chunk)
        })
    };
    let counter = sent.clone();
    let download = async move || Body::from_stream(large(counter));
    let upload = async |body: Body| {
        let sizes = body.into_data_stream().map(|chunk| chunk.unwrap().len());
        sizes.fold(0, async |sum, size| sum + size).await.to_string()
    };
    let app = Mock::serve(Router::new().route("/", get(download)).route("/", put(upload)));
    let stack = capped(&app.config("files", "none")).await;
    let chen = stack.client("chen").await;

    let mut unread = chen.get("/apps/files/").send().await.unwrap();
    let request = chen.request(reqwest::Method::PUT, "/apps/files/");
    let uploaded = request.body(reqwest::Body::wrap_stream(large(Arc::default()))).send().await;
    assert_eq!(uploaded.unwrap().text().await.unwrap(), (512 << 20).to_string());
    assert!(sent.load(Relaxed) < 128, "the gateway read ahead of its client: {sent:?} MiB");
    let mut received = 0;
    while let Some(chunk) = unread.chunk().await.unwrap() {
        received += chunk.len();
    }
    assert_eq!(received, 512 << 20);
}

#[tokio::test]
async fn a_session_has_only_so_many_tickets_and_app_cookies() {
    let app = Mock::serve(Router::new());
    let stack = capped(&app.config("wiki", "none")).await;
    let (chen, http) = (stack.client("chen").await, http());
    let mark = loggia_protocol::Digest::of_bytes("browser");
    let ticket = || chen.get(&format!("/_loggia/enter?app=wiki&mark={mark}"));
    let trade = |url: &str| http.get(url).header("cookie", "__Host-loggia-browser=browser");
    let follow = async |request: RequestBuilder| {
        let response: Response = request.send().await.unwrap();
        assert_eq!(response.status(), 303);
        response.headers()["location"].to_str().unwrap().to_owned()
    };

    let mut tickets = Vec::new();
    for _ in 0..200 {
        tickets.push(follow(ticket()).await);
    }
    assert_eq!(Answer::to(ticket()).await.refusal(), (429, "too_many_tickets"));
    for url in tickets {
        follow(trade(&url)).await;
    }
    let one_more = trade(&follow(ticket()).await);
    assert_eq!(Answer::to(one_more).await.refusal(), (429, "too_many_cookies"));
}

#[tokio::test]
async fn a_person_has_only_so_many_open_approvals() {
    let (_bank, mut stack) = Bank::behind_gateway("").await;
    restart_after(&mut stack, MEMORY_CAP).await;
    let mut ids = Vec::new();
    for _ in 0..100 {
        ids.push(approval::ask(&stack.anonymous().sign_in("chen").await, PAY, pay(5)).await);
    }
    let chen = stack.client("chen").await;
    assert_eq!(chen.call(PAY, pay(5)).await.refusal(), (429, "too_many_approvals"));
    approval::press(&chen, &ids[0], "decline").await;
    approval::ask(&chen, PAY, pay(5)).await;
}
