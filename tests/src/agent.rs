//! An MCP client that goes through OAuth by plain HTTP, for tests that need no browser.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loggia_protocol::Digest;
use reqwest::{RequestBuilder, Response, Url};
use serde_json::{Value, json};

use crate::{Answer, Client};

/// A client that has registered, and has no token yet.
#[derive(Clone)]
pub struct OAuthClient {
    /// With no cookie.
    pub client: Client,
    pub client_id: String,
}

/// A connected agent. It speaks 2026-07-28.
#[derive(Clone)]
pub struct Agent {
    pub client: Client,
    pub client_id: String,
    pub token: String,
    pub refresh_token: String,
}

impl OAuthClient {
    pub const REDIRECT_URI: &str = "http://127.0.0.1:9/callback";
    const VERIFIER: &str = "a-verifier-of-the-least-length-that-is-allowed";

    pub async fn register(via: &Client, name: &str) -> Self {
        let client = Client { cookie: None, ..via.clone() };
        let metadata = json!({ "client_name": name, "redirect_uris": [Self::REDIRECT_URI] });
        let answer = Answer::to(client.post("/_loggia/oauth/register").json(&metadata)).await;
        assert_eq!(answer.status, 201, "{answer:?}");
        Self { client, client_id: answer.body["client_id"].as_str().expect("an id").into() }
    }

    /// The query of a good request, with `changes` in place of its own. An empty value is absent.
    pub fn query(&self, changes: &[(&str, &str)]) -> String {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Digest::of_bytes(Self::VERIFIER).0);
        let own = [
            ("client_id", &*self.client_id),
            ("redirect_uri", Self::REDIRECT_URI),
            ("response_type", "code"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("state", "a state"),
        ];
        let url = Url::parse_with_params("http://localhost", changed(&own, changes));
        url.expect("a URL").query().unwrap_or_default().into()
    }

    /// Sends what the consent screen does, with all of its boxes ticked unless `choices` name apps.
    pub async fn consent(&self, person: &Client, choices: &[(&str, &str)]) -> Response {
        let query = self.query(&[]);
        let page = person.get_text(&format!("/_loggia/oauth/authorize?{query}")).await;
        let values = |name: &'static str| {
            let rests = page.split("name=\"").filter_map(move |it| it.strip_prefix(name));
            rests.filter_map(move |it| {
                Some((name, it.strip_prefix("\" value=\"")?.split_once('"')?.0))
            })
        };
        let shown = Vec::from_iter(values("session").chain(values("app")));
        assert!(!shown.is_empty(), "no consent screen: {page}");
        let own = [&shown[..], &[("query", &query), ("answer", "allow")]].concat();
        let request = person.post("/_loggia/oauth/consent").form(&changed(&own, choices));
        request.send().await.expect("the gateway answers")
    }

    pub async fn code(&self, person: &Client, choices: &[(&str, &str)]) -> String {
        let response = self.consent(person, choices).await;
        let location = response.headers().get("location").and_then(|it| it.to_str().ok());
        let url = Url::parse(location.expect("a redirect")).expect("a URL");
        url.query_pairs().find(|(name, _)| name == "code").expect("a code").1.into()
    }

    pub async fn exchange(&self, code: &str, changes: &[(&str, &str)]) -> Answer {
        let own = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.client_id),
            ("code", code),
            ("code_verifier", Self::VERIFIER),
            ("redirect_uri", Self::REDIRECT_URI),
        ];
        Answer::to(self.client.post("/_loggia/oauth/token").form(&changed(&own, changes))).await
    }

    pub async fn into_agent(self, code: &str) -> Agent {
        let answer = self.exchange(code, &[]).await;
        let Self { client, client_id } = self;
        Agent { client, client_id, token: String::new(), refresh_token: String::new() }
            .with(&answer)
    }
}

impl Agent {
    /// `choices` are fields of the consent form, such as `("app", "expense")`.
    pub async fn connect(person: &Client, choices: &[(&str, &str)]) -> Self {
        let oauth = OAuthClient::register(person, "Test agent").await;
        let code = oauth.code(person, choices).await;
        oauth.into_agent(&code).await
    }

    pub fn service(via: &Client, token: &str) -> Self {
        let client = Client { cookie: None, ..via.clone() };
        Self { client, client_id: String::new(), token: token.into(), refresh_token: String::new() }
    }

    /// The same agent with the tokens in `answer`.
    pub fn with(&self, answer: &Answer) -> Self {
        assert_eq!(answer.status, 200, "{answer:?}");
        let token = |name: &str| answer.body[name].as_str().expect("a token").to_owned();
        Self { token: token("access_token"), refresh_token: token("refresh_token"), ..self.clone() }
    }

    pub async fn refresh(&self) -> Answer {
        let form = [
            ("grant_type", "refresh_token"),
            ("client_id", &self.client_id),
            ("refresh_token", &self.refresh_token),
        ];
        Answer::to(self.client.post("/_loggia/oauth/token").form(&form)).await
    }

    pub fn post(&self) -> RequestBuilder {
        self.client.post("/mcp").bearer_auth(&self.token)
    }

    pub fn request(&self, method: &str, mut params: Value) -> RequestBuilder {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let mut request =
            self.post().header("mcp-protocol-version", "2026-07-28").header("mcp-method", method);
        if let Some(name) = params["name"].as_str() {
            request = request.header("mcp-name", name);
        }
        request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }

    /// The HTTP status of a request for the list.
    pub async fn status(&self) -> u16 {
        Answer::to(self.request("tools/list", json!({}))).await.status
    }

    pub async fn tools(&self, prefix: &str) -> Vec<String> {
        let answer = Answer::to(self.request("tools/list", json!({}))).await;
        let tools = answer.result()["tools"].as_array().unwrap_or_else(|| panic!("{answer:?}"));
        let names = tools.iter().filter_map(|tool| tool["name"].as_str());
        names.filter(|name| name.starts_with(prefix)).map(String::from).collect()
    }

    /// The JSON in the result's first block.
    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        let params = json!({ "name": name, "arguments": arguments });
        let answer = Answer::to(self.request("tools/call", params)).await;
        let text = answer.result()["content"][0]["text"].as_str();
        let text = text.unwrap_or_else(|| panic!("{answer:?}"));
        let result: Value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        assert_eq!(answer.result()["isError"], result["ok"] == false, "{answer:?}");
        result
    }

    pub async fn call_ok(&self, name: &str, arguments: Value) -> Value {
        let mut result = self.call(name, arguments).await;
        assert_eq!(result["ok"], true, "{name}: {result}");
        result["data"].take()
    }
}

fn changed<'a>(
    own: &[(&'a str, &'a str)],
    changes: &[(&'a str, &'a str)],
) -> Vec<(&'a str, &'a str)> {
    let kept = own.iter().filter(|(name, _)| changes.iter().all(|(other, _)| other != name));
    kept.chain(changes).filter(|(_, value)| !value.is_empty()).copied().collect()
}
