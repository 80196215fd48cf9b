//! Two gateways on one store, and two replicas of each app, with no sticky sessions.

mod outages;
mod sharing;

use loggia_tests::{APPS, Client, Port, Stack, Wire, http_builder};
use reqwest::header::{HOST, HeaderMap};

const GATEWAYS: [&str; 2] = ["gateway", "second"];

const RULE: &str = "
    [[rules]]
    name = 'after-a-memo'
    tools = ['identity_start_auth_mission']
    after_untrusted = ['approvals']
    effect = 'deny'";

/// Adds the replicas, and the gateway `second`, which reaches the store at `store`.
async fn double(stack: &mut Stack, store: &str) {
    let mut config = String::new();
    for (app, replica) in APPS.into_iter().zip(["expense-2", "approvals-2"]) {
        stack.add_replica(app, replica).await;
        let upstreams = [app, replica].map(|name| stack.port(name).url());
        config += &format!("apps.{app}.upstream = {upstreams:?}\n");
    }
    stack.write_config(&(config + RULE));
    stack.process("gateway").wait_for_line("a new config is in force").await;
    stack.add_gateway("second", store).await;
}

fn host(origin: &str) -> &str {
    origin.trim_start_matches("http://")
}

/// The same browser's requests for `origin`, which a load balancer sends to `gateway`.
pub fn through(gateway: &Port, origin: &str, cookie: Option<String>) -> Client {
    let headers = HeaderMap::from_iter([(HOST, host(origin).parse().unwrap())]);
    let http = http_builder().default_headers(headers).build().unwrap();
    Client { http, origin: gateway.url(), cookie }
}

/// One new session, as it reaches each gateway.
async fn on_each<const N: usize>(stack: &Stack, persona: &str, names: [&str; N]) -> [Client; N] {
    let cookie = stack.client(persona).await.cookie;
    names.map(|name| through(stack.port(name), &stack.url, cookie.clone()))
}

async fn on_both(stack: &Stack, persona: &str) -> [Client; 2] {
    on_each(stack, persona, GATEWAYS).await
}

/// A tab's live socket.
pub async fn live(stack: &Stack, gateway: &str, client: &Client) -> Wire {
    let mut socket = Wire::to(stack.port(gateway)).await;
    let (host, cookie) = (host(&stack.url), client.cookie.as_deref().unwrap());
    let request = format!(
        "GET /_loggia/live HTTP/1.1\nHost: {host}\nCookie: {cookie}\nConnection: Upgrade\n\
         Upgrade: websocket\nSec-WebSocket-Version: 13\n\
         Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\n\n"
    );
    socket.send(&request).await;
    assert_eq!(socket.head().await.status(), 101);
    socket
}
