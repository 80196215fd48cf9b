//! Fetches the document at a `client_id` that is a URL. The client chooses that URL, so the fetch
//! reaches only public addresses, follows no redirect, and is bounded in time and size.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::LazyLock,
    time::Duration,
};

use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use ipnet::IpNet;
use loggia_protocol::Refusal;
use moka::future::Cache;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde::Deserialize;
use url::Url;

use super::Metadata;
use crate::base::refusal::bad_request;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 16 * 1024;
/// Long enough that the consent page and its answer see the same document.
const CACHE_TTL: Duration = Duration::from_secs(300);

/// From IANA's special-purpose registries. Of IPv6 only 2000::/3 is public at all.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 \
    172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 \
    198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16";

#[derive(Deserialize)]
struct Document {
    client_id: String,
    #[serde(flatten)]
    metadata: Metadata,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// The connection goes to the very addresses that were checked, so a name cannot change between.
struct PublicOnly;

pub async fn fetch(client_id: &str) -> Result<Metadata, Refusal> {
    static RECENT: LazyLock<Cache<String, Metadata>> =
        LazyLock::new(|| Cache::builder().max_capacity(1000).time_to_live(CACHE_TTL).build());
    let fetched = RECENT.try_get_with_by_ref(client_id, async {
        check_url(client_id)?;
        let http = reqwest::Client::builder().dns_resolver(PublicOnly).https_only(true);
        read(http, client_id).await
    });
    fetched.await.map_err(|why| {
        bad_request("invalid_client", format!("The agent's description cannot be used: {why}."))
    })
}

/// An address in place of a name would go around the resolver.
fn check_url(text: &str) -> Result<(), String> {
    let is_plain = Url::parse(text).is_ok_and(|url| {
        let has_extras = url.authority().contains('@') || url.fragment().is_some();
        url.as_str() == text && url.domain().is_some() && url.path() != "/" && !has_extras
    });
    is_plain
        .then_some(())
        .ok_or("its address is not a plain https URL with a name and a path".into())
}

async fn read(http: reqwest::ClientBuilder, url: &str) -> Result<Metadata, String> {
    // A proxy would resolve the name itself.
    let http = http.no_proxy().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let http = http.user_agent(concat!("loggia/", env!("CARGO_PKG_VERSION")));
    let sent = async { http.build()?.get(url).header("accept", "application/json").send().await };
    let response = sent.await.map_err(|cause| {
        // The cause would tell the person which private names exist.
        tracing::info!(url, cause = %anyhow::Error::from(cause).root_cause(), "no client document");
        "it cannot be fetched from a public address"
    })?;
    let (head, body) = http::Response::from(response).into_parts();
    if head.status != StatusCode::OK {
        return Err(format!("it came back as {}", head.status));
    }
    let body = Limited::new(body, MAX_BYTES).collect().await;
    let body = body.map_err(|_| "it broke off, or is larger than 16 KiB")?.to_bytes();
    let document: Document =
        serde_json::from_slice(&body).map_err(|_| "it is not a client's metadata")?;
    let can_be_public = document.token_endpoint_auth_method.is_none_or(|it| it == "none")
        || document.token_endpoint_auth_methods_supported.iter().any(|it| it == "none");
    match (document.client_id == url, can_be_public) {
        (false, _) => Err("its `client_id` is not its address".into()),
        (_, false) => Err("it must authenticate in a way that this gateway does not offer".into()),
        _ if document.metadata.client_name.is_none() => Err("it has no `client_name`".into()),
        _ => Ok(document.metadata),
    }
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match found.iter().all(|address| is_public(address.ip())) {
                true => Ok(Box::new(found.into_iter()) as Addrs),
                false => Err(io::Error::other("the name has a private address").into()),
            }
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    let mut networks = NOT_PUBLIC.split(' ').map(|it| it.parse::<IpNet>().expect("a network"));
    !networks.any(|network| network.contains(&address))
}

#[cfg(test)]
mod tests {
    use axum::{Json, Router, extract::Path, response::Redirect, routing::get};
    use serde_json::json;
    use tokio::net::TcpListener;

    use super::*;

    #[test]
    fn no_private_address_is_public_in_any_wrapping() {
        for text in "127.0.0.1 10.1.2.3 169.254.1.1 100.64.0.1 255.255.255.255 :: ::1 fd00::1 \
                     fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
            .split(' ')
        {
            assert!(!is_public(text.parse().unwrap()), "{text}");
        }
        assert!(["1.1.1.1", "2606:4700::1"].iter().all(|it| is_public(it.parse().unwrap())));
    }

    #[test]
    fn a_url_has_a_name_and_a_path_and_nothing_to_normalize() {
        assert_eq!(check_url("https://a.example/client.json"), Ok(()));
        for rest in [
            "a.example",
            "a.example/",
            "127.0.0.1/c",
            "2130706433/c",
            "u@a.example/c",
            "a.example/x/../c",
            "a.example/c#f",
        ] {
            assert!(check_url(&format!("https://{rest}")).is_err(), "{rest}");
        }
    }

    #[tokio::test]
    async fn a_document_is_used_only_if_it_is_small_and_its_own() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let own = origin.clone();
        let document = async move |Path(name): Path<String>| {
            let mut document = json!({ "client_id": format!("{own}/{name}"), "client_name": "A" });
            document["token_endpoint_auth_method"] = json!("private_key_jwt");
            document["token_endpoint_auth_methods_supported"] = json!(["none"]);
            match name.as_str() {
                "other" => document["client_id"] = json!("https://b.example/c"),
                "large" => document["client_name"] = json!("A".repeat(MAX_BYTES)),
                "nameless" => document["client_name"] = json!(null),
                "secret" => document["token_endpoint_auth_methods_supported"] = json!([]),
                _ => {}
            }
            Json(document)
        };
        let moved = get(async || Redirect::to("/good"));
        let routes = Router::new().route("/{name}", get(document)).route("/moved", moved);
        tokio::spawn(axum::serve(listener, routes).into_future());

        let get = async |name| read(reqwest::Client::builder(), &format!("{origin}/{name}")).await;
        assert_eq!(get("good").await.unwrap().client_name.as_deref(), Some("A"));
        for (name, why) in [
            ("other", "its address"),
            ("large", "16 KiB"),
            ("secret", "authenticate"),
            ("nameless", "client_name"),
            ("moved", "303"),
        ] {
            assert!(get(name).await.is_err_and(|it| it.contains(why)), "{name}");
        }
    }
}
