//! A gateway in front of the scripted provider, and a browser's steps without the browser.

use axum::{Json, Router, http::HeaderMap};
use loggia_tests::{Answer, Client, Mock, Stack, eventually_eq};
use reqwest::{Response, Url};
use serde_json::Value;

use super::mock::{Provider, SECRET};

pub const FAST: &str = "refresh = \"1s\"";

pub struct Rig {
    pub stack: Stack,
    pub provider: Provider,
    /// The app `echo`, which answers with the request's headers.
    _echo: Mock,
}

/// A browser that has been sent to the provider.
pub struct PendingSignIn {
    pub browser: Client,
    pub at: Url,
}

impl Rig {
    /// `settings` follow those of `[signin.oidc]`.
    pub async fn start(settings: &str) -> Self {
        Self::with(Provider::start(), settings).await
    }

    pub async fn with(provider: Provider, settings: &str) -> Self {
        let echo = Mock::serve(Router::new().fallback(async |headers: HeaderMap| {
            let pairs =
                headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
            Json(Value::from_iter(pairs))
        }));
        let (app, issuer) = (echo.config("echo", "none"), provider.url());
        let config = format!(
            r#"{app}claim_headers = {{ X-Forwarded-User = "subject", X-Forwarded-Preferred-Username = "username" }}
            [signin.oidc]
            issuer = "{issuer}/"
            client_id = "loggia"
            client_secret = "{SECRET}"
            roles = {{ employee = ["Staff"], analyst = ["Finance"] }}
            {settings}"#
        );
        Self { stack: Stack::gateway(&config).await, provider, _echo: echo }
    }

    pub async fn begin_sign_in(&self, browser: &Client, query: &str) -> PendingSignIn {
        let sent = browser.get(&format!("/_loggia/signin/oidc?{query}")).send().await.unwrap();
        assert_eq!(sent.status(), 303);
        let at = location(&sent).parse().unwrap();
        PendingSignIn { at, browser: with_cookies(browser, &sent) }
    }

    pub async fn finish_sign_in(&self, pending: &PendingSignIn) -> Response {
        pending.browser.get(&self.provider.admit(&pending.at)).send().await.unwrap()
    }

    pub async fn sign_in(&self) -> Client {
        self.sign_in_from(&self.stack.anonymous(), "").await
    }

    pub async fn sign_in_from(&self, browser: &Client, query: &str) -> Client {
        let pending = self.begin_sign_in(browser, query).await;
        let back = self.finish_sign_in(&pending).await;
        let browser = with_cookies(&pending.browser, &back);
        assert_eq!(back.status(), 303, "{}", back.text().await.unwrap());
        browser
    }

    /// Asserts that a sign-in fails, for a reason that mentions `why`.
    pub async fn assert_refused(&self, query: &str, why: &str) {
        let back =
            self.finish_sign_in(&self.begin_sign_in(&self.stack.anonymous(), query).await).await;
        assert!(!back.headers().contains_key("set-cookie"), "a session despite {why}");
        let text = back.text().await.unwrap();
        assert!(text.contains(why), "{why} is not in {text}");
    }
}

pub fn location(response: &Response) -> &str {
    response.headers()["location"].to_str().unwrap()
}

/// The client, after it has stored a response's cookies.
pub fn with_cookies(client: &Client, response: &Response) -> Client {
    let mut jar: Vec<_> = client.cookie.iter().flat_map(|line| line.split("; ")).collect();
    for line in response.headers().get_all("set-cookie") {
        let pair = line.to_str().unwrap().split(';').next().unwrap();
        jar.retain(|old| old.split('=').next() != pair.split('=').next());
        jar.push(pair);
    }
    Client { cookie: Some(jar.join("; ")), ..client.clone() }
}

pub async fn user(client: &Client) -> Value {
    client.surface().await["user"].take()
}

pub async fn echo(client: &Client) -> Answer {
    Answer::to(client.get("/apps/echo/")).await
}

pub async fn wait_until_signed_out(client: &Client) {
    let expected = (401, "not_signed_in".to_owned());
    eventually_eq("a fetch's answer", expected, async || {
        let answer = echo(client).await;
        (answer.status, answer.refusal().1.to_owned())
    })
    .await;
}
