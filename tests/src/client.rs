//! An HTTP client with a session cookie, for tests that need no browser.

use std::net::{Ipv4Addr, SocketAddr};

use loggia_protocol::header::CALLER;
use reqwest::{
    ClientBuilder, Method, RequestBuilder, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    header, redirect,
};
use serde_json::Value;

use crate::WAIT_TIMEOUT;

/// An HTTP client that follows no redirect and finds every host name on loopback.
pub fn http() -> reqwest::Client {
    http_builder().build().expect("an HTTP client")
}

/// [`http`], for a test that adds a certificate or another setting.
pub fn http_builder() -> ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .dns_resolver(Loopback)
        .redirect(redirect::Policy::none())
        .read_timeout(WAIT_TIMEOUT)
}

/// The system's resolver may not know `*.localhost`.
struct Loopback;

impl Resolve for Loopback {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new([SocketAddr::from((Ipv4Addr::LOCALHOST, 0))].into_iter());
        Box::pin(async { Ok(addresses) })
    }
}

#[derive(Clone)]
pub struct Client {
    pub http: reqwest::Client,
    /// The gateway's origin.
    pub origin: String,
    /// `name=value`, once signed in.
    pub cookie: Option<String>,
}

impl Client {
    pub fn new(origin: &str) -> Self {
        Self { http: http(), origin: origin.to_owned(), cookie: None }
    }

    pub async fn sign_in(mut self, persona: &str) -> Self {
        let request = self.post("/_loggia/signin/demo").form(&[("persona", persona)]);
        let response = send(request).await;
        assert_eq!(response.status(), 303, "{persona} signs in");
        let cookies = response.headers().get_all(header::SET_COOKIE).iter();
        let session = cookies
            .filter_map(|cookie| cookie.to_str().ok()?.split(';').next())
            .find(|pair| pair.starts_with("__Host-loggia="));
        self.cookie = Some(session.expect("a session cookie").to_owned());
        self
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.origin));
        match &self.cookie {
            Some(cookie) => request.header(header::COOKIE, cookie),
            None => request,
        }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub async fn get_json(&self, path: &str) -> Value {
        Answer::to(self.get(path)).await.body
    }

    pub async fn get_text(&self, path: &str) -> String {
        send(self.get(path)).await.text().await.expect("a whole body")
    }

    pub async fn get_status(&self, path: &str) -> u16 {
        send(self.get(path)).await.status().as_u16()
    }

    /// Returns the answer's status.
    pub async fn sign_out(&self) -> u16 {
        send(self.post("/_loggia/signout")).await.status().as_u16()
    }

    pub async fn surface(&self) -> Value {
        let answer = Answer::to(self.get("/_loggia/surface")).await;
        assert_eq!(answer.status, 200, "{answer:?}");
        answer.body
    }

    /// The names of the listed tools that start with `prefix`, sorted.
    pub async fn tools(&self, prefix: &str) -> Vec<String> {
        let surface = self.surface().await;
        let tools = surface["tools"].as_array().expect("a list of tools").iter();
        let mut names: Vec<_> = tools
            .filter_map(|tool| tool["name"].as_str())
            .filter(|name| name.starts_with(prefix))
            .map(String::from)
            .collect();
        names.sort();
        names
    }

    /// A call that is not yet sent, for a test that adds headers. [`Answer::to`] sends it.
    pub fn call_request(&self, tool: &str, input: &Value) -> RequestBuilder {
        self.post(&format!("/_loggia/call/{tool}")).json(input)
    }

    pub async fn call(&self, tool: &str, input: Value) -> Answer {
        Answer::to(self.call_request(tool, &input)).await
    }

    /// A call from a button on an app's page, and not from the agent.
    pub async fn call_by_hand(&self, tool: &str, input: Value) -> Answer {
        Answer::to(self.call_request(tool, &input).header(CALLER, "person")).await
    }

    /// The `data` of a call that must succeed.
    pub async fn call_ok(&self, tool: &str, input: Value) -> Value {
        let answer = self.call(tool, input).await;
        assert!(answer.status == 200 && answer.result()["ok"] == true, "{tool}: {answer:?}");
        answer.result()["data"].clone()
    }
}

async fn send(request: RequestBuilder) -> Response {
    request.send().await.expect("the server answers")
}

/// A response with a JSON body.
#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = send(request).await;
        let status = response.status().as_u16();
        let text = response.text().await.expect("a whole body");
        let body = serde_json::from_str(&text)
            .unwrap_or_else(|_| panic!("the answer, with status {status}, is not JSON: {text}"));
        Self { status, body }
    }

    pub fn result(&self) -> &Value {
        &self.body["result"]
    }

    /// The status and the refusal's code, which is empty for a success.
    pub fn refusal(&self) -> (u16, &str) {
        (self.status, self.result()["code"].as_str().unwrap_or_default())
    }
}
