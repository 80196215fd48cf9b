//! The origin that people open, and the app hosts below it.

use std::{fmt, str::FromStr};

use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl {
    url: Url,
    origin: String,
}

impl PublicUrl {
    /// Such as `https://work.example.com`, with no trailing slash.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// In lower case, without the port.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub fn app_origin(&self, id: &str) -> String {
        self.origin.replacen("://", &format!("://{id}."), 1)
    }

    /// The URL to give an MCP client. Many cannot resolve a name under `localhost`.
    pub fn for_mcp_clients(&self) -> String {
        let is_aliased = self.host().ends_with(".localhost") && !self.is_https();
        let host = if is_aliased { "localhost" } else { self.host() };
        format!("{}/mcp", self.origin.replacen(self.host(), host, 1))
    }

    /// Whether `{id}.{host}` is a host that browsers treat as the same site.
    pub fn can_have_app_hosts(&self) -> bool {
        self.url.domain().is_some_and(|name| name.trim_end_matches('.').contains('.'))
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).map_err(|cause| format!("it is not a URL: {cause}"))?;
        let public = Self { origin: url.origin().ascii_serialization(), url };
        if public.url.as_str().strip_suffix('/') != Some(public.origin()) {
            return Err("an origin is http:// or https://, a host and a port, and no more".into());
        }
        match public.url.scheme() {
            "https" => Ok(public),
            "http" if public.is_loopback() => Ok(public),
            _ => Err("browsers offer WebMCP only over https, or on a loopback name such as \
                      \"http://loggia.localhost:8080\""
                .into()),
        }
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}
