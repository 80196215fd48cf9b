//! Where an OAuth client gets its answer.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::Url;

use super::PublicUrl;

const MAX_BYTES: usize = 512;
/// Desktop clients whose schemes are not the reversed domain names that RFC 8252 asks for.
const APP_SCHEMES: [&str; 5] = ["cursor", "vscode", "vscode-insiders", "windsurf", "zed"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RedirectUri(Url);

impl RedirectUri {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Whether the answer goes to a program on the person's own computer.
    pub fn is_local(&self) -> bool {
        self.0.scheme() != "https" || self.has_loopback_host()
    }

    /// A program listens on whichever loopback port is free, so that port is not compared.
    pub fn allows(&self, other: &Self) -> bool {
        let mut other = other.0.clone();
        if self.0.scheme() == "http" {
            _ = other.set_port(self.0.port());
        }
        self.0 == other
    }

    /// Cookies ignore ports, so a listener on such a host would be sent the person's.
    pub fn is_on_a_host_of(&self, public: &PublicUrl) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_end_matches('.');
        let below = host.strip_suffix(public.host().trim_end_matches('.'));
        below.is_some_and(|below| below.is_empty() || below.ends_with('.'))
    }

    fn has_loopback_host(&self) -> bool {
        self.0.host_str().is_some_and(is_loopback_name)
    }
}

pub fn is_loopback_name(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "[::1]")
}

impl FromStr for RedirectUri {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri = Self(Url::parse(text).map_err(|_| "it is not an absolute URL")?);
        let url = &uri.0;
        if url.as_str().len() > MAX_BYTES {
            return Err("it is longer than 512 bytes");
        }
        if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
            return Err("it has a fragment or a user name");
        }
        match url.scheme() {
            "https" => Ok(uri),
            "http" if uri.has_loopback_host() => Ok(uri),
            "http" => Err("http is only for localhost, 127.0.0.1 and [::1]"),
            scheme if scheme.contains('.') || APP_SCHEMES.contains(&scheme) => Ok(uri),
            _ => Err("its scheme is neither https nor an app's own"),
        }
    }
}

impl fmt::Display for RedirectUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uri(text: &str) -> RedirectUri {
        text.parse().unwrap()
    }

    #[test]
    fn no_spelling_of_a_script_or_a_cleartext_address_is_accepted() {
        for text in [
            "javascript:alert(1)",
            " \tJava\nScript:alert(1)",
            "data:text/html,x",
            "file:///etc/passwd",
            "http://agent.example/cb",
            "http://localhost.agent.example/cb",
            "http://localhost@agent.example/cb",
            "https://agent.example/cb#x",
            "/cb",
        ] {
            assert!(text.parse::<RedirectUri>().is_err(), "{text}");
        }
        assert!(uri("cursor://anysphere.cursor-mcp/oauth/callback").is_local());
        assert!(uri("com.example.agent:/cb").is_local());
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        for (registered, used, is_allowed) in [
            ("http://localhost/cb", "http://localhost:5123/cb", true),
            ("http://127.0.0.1:33418/", "http://127.0.0.1:9", true),
            ("http://localhost/cb", "http://127.0.0.1/cb", false),
            ("http://localhost/cb", "http://localhost/cb?x", false),
            ("https://a.example/cb", "https://a.example:8443/cb", false),
            ("https://a.example/cb", "https://a.example/cb/more", false),
        ] {
            assert_eq!(uri(registered).allows(&uri(used)), is_allowed, "{used}");
        }
    }

    #[test]
    fn the_hosts_of_the_page_and_its_apps_are_known_in_any_spelling() {
        let public = "https://work.example.com".parse().unwrap();
        for host in ["work.example.com:8443", "WORK.example.com.", "wiki.work.example.com"] {
            assert!(uri(&format!("https://{host}/cb")).is_on_a_host_of(&public), "{host}");
        }
        assert!(!uri("https://network.example.com/cb").is_on_a_host_of(&public));
    }
}
