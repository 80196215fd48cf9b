//! The proxy, between a client and an app that are both written byte by byte.

mod caching;
mod connections;
mod headers;
mod paths;
mod properties;
mod routes;
mod services;
mod starvation;
mod streams;
mod upstreams;

use loggia_tests::{Answer, Client, Head, Process, Stack, Wire, WireServer, eventually_eq};
use serde_json::Value;

const NO_CONTENT: &str = "HTTP/1.1 204 No Content\nConnection: close\n\n";
const WEBSOCKET: &str = "Connection: Upgrade\nUpgrade: websocket\n";

fn config(app: &WireServer, settings: &str) -> String {
    let upstream = app.port.url();
    format!(
        "apps.wiki.upstream = {upstream:?}\napps.wiki.roles = ['employee', 'editor']\n{settings}"
    )
}

/// What Status says of the app at `index`.
async fn status_of(stack: &Stack, index: usize) -> Value {
    let operator = stack.anonymous().sign_in("ruiz").await;
    operator.get_json("/_loggia/status").await["apps"][index].take()
}

struct Rig {
    stack: Stack,
    app: WireServer,
    chen: Client,
}

impl Rig {
    async fn start() -> Self {
        Self::with("").await
    }

    /// `settings` are dotted keys of the central file.
    async fn with(settings: &str) -> Self {
        let app = WireServer::start().await;
        let mut stack = Stack::gateway(&config(&app, settings)).await;
        // With one worker thread there is one pool, so a test knows which connection comes next.
        let mut serve = stack.loggia(&["serve"]);
        serve.env("TOKIO_WORKER_THREADS", "1");
        stack.process("gateway").kill();
        *stack.process("gateway") = Process::serve(serve, stack.port("gateway")).await;
        Self { chen: stack.client("chen").await, stack, app }
    }

    async fn reload(&mut self, settings: &str) {
        let count = |log: String| log.matches("a new config is in force").count();
        let before = count(self.stack.process("gateway").log());
        self.stack.write_config(&config(&self.app, settings));
        let gateway = self.stack.process("gateway");
        eventually_eq("the reload", before + 1, async || count(gateway.log())).await;
    }

    /// A request to the app's own host, with no session.
    async fn send_signed_out(&self, method_and_path: &str, headers: &str) -> Wire {
        let mut client = Wire::to(self.stack.port("gateway")).await;
        let host = self.host();
        client.send(&format!("{method_and_path} HTTP/1.1\nHost: wiki.{host}\n{headers}\n")).await;
        client
    }

    /// Answers the next request with an event stream. Returns the app's end of it.
    async fn begin_stream(&mut self, client: &mut Wire) -> Wire {
        let (mut app, _) = self.app.accept().await;
        app.send("HTTP/1.1 200 OK\nContent-Type: text/event-stream\n\n").await;
        assert_eq!(client.head().await.status(), 200);
        app
    }

    fn host(&self) -> &str {
        self.stack.url.trim_start_matches("http://")
    }

    /// A signed-in request's head, which `headers` continues.
    fn head(&self, method_and_path: &str, headers: &str) -> String {
        let (host, cookie) = (self.host(), self.chen.cookie.as_deref().unwrap());
        format!("{method_and_path} HTTP/1.1\nHost: {host}\nCookie: {cookie}\n{headers}\n")
    }

    async fn send(&self, method_and_path: &str, headers: &str) -> Wire {
        let mut browser = Wire::to(self.stack.port("gateway")).await;
        browser.send(&self.head(method_and_path, headers)).await;
        browser
    }

    /// What the app receives for a GET of `path`.
    async fn received(&mut self, path: &str, headers: &str) -> Head {
        let mut browser = self.send(&format!("GET {path}"), headers).await;
        let (mut app, request) = self.app.accept().await;
        app.send(NO_CONTENT).await;
        assert_eq!(browser.head().await.status(), 204);
        request
    }

    /// What the browser receives when the app answers with `headers`.
    async fn returned(&mut self, headers: &str) -> Head {
        let mut browser = self.send("GET /apps/wiki/", "").await;
        let (mut app, _) = self.app.accept().await;
        let head = format!("HTTP/1.1 302 Found\nConnection: close\nContent-Length: 0\n{headers}\n");
        app.send(&head).await;
        browser.head().await
    }
}
