//! What a request's host and path name. This is the only place that reads them to route.

use std::{borrow::Cow, sync::Arc};

use http::{Method, Request, StatusCode, header};
use loggia_protocol::Refusal;

use crate::{
    apps::{App, Via},
    base::{path, refusal},
    config::is_loopback_name,
    proxy::inject::script,
    server::{
        endpoints::{assets, call, handoff},
        gateway::Snapshot,
        mcp, oauth,
    },
};

pub enum Address<'a> {
    Page,
    App(&'a Arc<App>, Via),
    Call,
    Surface,
    Mcp,
    /// One of the OAuth server's endpoints for clients.
    Oauth,
    /// A step in giving an app's host its cookie: on that host, or on the page's.
    Handoff(Option<&'a Arc<App>>),
    /// Any other of the gateway's own paths on the page's host.
    Endpoint,
    /// The stylesheet or the bridge, which every host has.
    SharedFile,
    /// A script that is injected into apps' documents.
    Bridge,
    Keys,
    /// A loopback name that stands for the public host.
    Alias,
}

impl<'a> Address<'a> {
    pub fn of<B>(request: &Request<B>, snapshot: &'a Snapshot) -> Result<Self, Refusal> {
        let path = request.uri().path();
        if request.method() == Method::CONNECT || !path.starts_with('/') {
            return Err(refusal::bad_request("bad_path", "The request must name a path."));
        }
        let host = host_name(request)?;
        let public_host = snapshot.config.public_url.host();
        if host == public_host {
            return Self::on_page_host(path, snapshot);
        }
        let id = host.strip_suffix(public_host).and_then(|rest| rest.strip_suffix('.'));
        match id.and_then(|id| snapshot.registry.app(id)) {
            Some(app) if !app.config.shared_origin => Self::on_app_host(path, app),
            // Apps fetch the keys under whatever name reaches the gateway from where they run.
            _ if path == assets::KEYS_PATH => Ok(Self::Keys),
            _ if is_loopback_name(&host) => {
                let for_agents = Self::for_agents(path, snapshot);
                Ok(for_agents
                    .filter(|_| snapshot.config.public_url.is_loopback())
                    .unwrap_or(Self::Alias))
            }
            _ => Err(Refusal::new(
                StatusCode::MISDIRECTED_REQUEST,
                "unknown_host",
                format!("This gateway serves {}, not {host}.", snapshot.config.public_url),
            )),
        }
    }

    fn on_page_host(path: &str, snapshot: &'a Snapshot) -> Result<Self, Refusal> {
        if let Some(mounted) = path.strip_prefix("/apps/") {
            let (id, rest) = mounted.split_at(mounted.find('/').unwrap_or(mounted.len()));
            let app = snapshot.registry.app(id).ok_or_else(|| match id {
                "" => refusal::not_found(),
                _ => Refusal::not_found("unknown_app", format!("There is no app named `{id}`.")),
            })?;
            return path::check(rest).map(|()| Self::App(app, Via::Mount));
        }
        Ok(match path {
            "/" | "/agents" | "/approvals" | "/audit" | "/status" => Self::Page,
            _ if path.starts_with("/approvals/") => Self::Page,
            "/_loggia/surface" => Self::Surface,
            handoff::PATH => Self::Handoff(None),
            assets::KEYS_PATH => Self::Keys,
            script::PLAIN_PATH | script::WITH_TOOLS_PATH => Self::Bridge,
            _ if path.starts_with(call::PATH) => Self::Call,
            _ if assets::is_shared_file(path) => Self::SharedFile,
            _ => Self::for_agents(path, snapshot).unwrap_or(Self::Endpoint),
        })
    }

    fn for_agents(path: &str, snapshot: &Snapshot) -> Option<Self> {
        snapshot.config.mcp.as_ref()?;
        match path.strip_prefix(mcp::PATH) {
            Some("" | "/") => Some(Self::Mcp),
            _ => oauth::is_for_clients(path).then_some(Self::Oauth),
        }
    }

    fn on_app_host(path: &str, app: &'a Arc<App>) -> Result<Self, Refusal> {
        match path {
            handoff::PATH => Ok(Self::Handoff(Some(app))),
            script::PLAIN_PATH | script::WITH_TOOLS_PATH => Ok(Self::Bridge),
            _ if assets::is_shared_file(path) => Ok(Self::SharedFile),
            _ => path::check(path).map(|()| Self::App(app, Via::Host)),
        }
    }
}

/// The host in lower case. Its port is left out, since a load balancer or a tunnel changes it.
fn host_name<B>(request: &Request<B>) -> Result<Cow<'_, str>, Refusal> {
    let mut headers = request.headers().get_all(header::HOST).iter();
    let authority = match (request.uri().authority(), headers.next(), headers.next()) {
        (Some(authority), _, None) => Some(authority.as_str()),
        (None, Some(host), None) => host.to_str().ok(),
        _ => None,
    };
    let authority = authority
        .ok_or_else(|| refusal::bad_request("bad_host", "Send exactly one Host header."))?;
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => authority,
    };
    Ok(match name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => name.to_ascii_lowercase().into(),
        false => name.into(),
    })
}
