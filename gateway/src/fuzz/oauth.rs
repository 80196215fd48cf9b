//! An authorization request's query, or a client's registration.

use std::sync::LazyLock;

use futures_util::FutureExt;
use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use crate::{
    config::Config,
    identity::oauth::{Client, Metadata},
    server::oauth::authorize::{Query, Request},
};

/// With no `metadata_hosts`, nothing is ever fetched.
static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let text = "public_url = 'http://loggia.localhost'
        signin.demo.personas.chen = { name = 'Chen', roles = ['employee'] }
        mcp.clients.cli = { name = 'CLI', redirect_uris = ['http://127.0.0.1/cb'] }
        mcp.clients.web = { name = 'Web', redirect_uris = ['https://a.example/?a', 'a.b:/cb'] }";
    Config::parse("", text).unwrap()
});
/// How an answer to one of those clients begins.
static REGISTERED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(http://127\.0\.0\.1(:[0-9]+)?/cb\?|https://a\.example/\?a&|a\.b:/cb\?)code=")
        .unwrap()
});

pub fn check(input: &[u8]) -> Option<()> {
    match serde_json::from_slice(input) {
        Ok(metadata) => register(metadata),
        Err(_) => authorize(str::from_utf8(input).ok()?),
    }
}

fn register(metadata: Metadata) -> Option<()> {
    let (id, client) = Client::register(metadata, &CONFIG, CONFIG.mcp.as_ref()?).ok()?;
    let found = Client::find(&id, &CONFIG).now_or_never().unwrap().unwrap();
    assert_eq!((&found.name, &found.redirect_uris), (&client.name, &client.redirect_uris));
    found.redirect_uris.iter().for_each(|uri| assert_safe(uri.url().as_str()));
    Some(())
}

fn authorize(query: &str) -> Option<()> {
    let request =
        Request::check(Query::parse(query).ok()?, &CONFIG).now_or_never().unwrap().ok()?;
    let given = |name| {
        let mut values = values(query, name);
        assert!(values.len() <= 1, "{name} is given twice");
        values.pop()
    };
    let answer = request.answer(&[("code", "1")]);
    assert_safe(&answer);
    if request.client.is_named {
        assert_eq!(given("client_id"), Some(request.client.id.clone()));
        assert!(REGISTERED.is_match(&answer), "{answer} is not registered");
        let fields = answer.split_once('?').unwrap().1;
        assert_eq!(values(fields, "state"), Vec::from_iter(given("state")));
        let issuers = ["loggia.localhost", "localhost", "127.0.0.1", "[::1]"];
        assert!(issuers.iter().any(|host| values(fields, "iss") == [format!("http://{host}")]));
    }
    if let Ok(challenge) = request.challenge(&CONFIG) {
        assert_eq!(given("code_challenge").as_deref(), Some(challenge));
        assert_eq!(given("code_challenge_method").as_deref(), Some("S256"));
        assert_eq!(given("response_type").as_deref(), Some("code"));
    }
    Some(())
}

/// A browser that is sent there runs no script, and sends nothing in the clear or to the gateway.
fn assert_safe(address: &str) {
    assert!(address.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{address:?}");
    let url = Url::parse(address).unwrap();
    let host = url.host_str().unwrap_or_default();
    let is_safe = match url.scheme() {
        "http" => ["localhost", "127.0.0.1", "[::1]"].contains(&host),
        "https" => !format!(".{host}").ends_with(".loggia.localhost"),
        scheme => !["javascript", "data", "blob", "file", "ftp", "ws"].contains(&scheme),
    };
    assert!(is_safe && url.fragment().is_none(), "{address}");
}

/// Those that are not empty.
fn values(query: &str, name: &str) -> Vec<String> {
    let decode =
        |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    pairs.filter(|it| decode(it.0) == name && !it.1.is_empty()).map(|it| decode(it.1)).collect()
}
