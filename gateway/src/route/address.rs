//! What a request's host and path name. This is the only place that reads them to route.

use std::{borrow::Cow, sync::Arc};

use http::{Method, Request, StatusCode, header};
use loggia_protocol::Refusal;

use super::path;
use crate::{
    call,
    estate::{App, Estate},
    proxy::inject::script::{self, Script},
    reply,
    session::handoff,
    web,
};

pub enum Address<'a> {
    Page,
    App(&'a Arc<App>, Via),
    Call,
    Surface,
    /// A step in giving an app's host its cookie: on that host, or on the page's.
    Handoff(Option<&'a Arc<App>>),
    /// Any other of the gateway's own paths on the page's host.
    Endpoint,
    /// The stylesheet or the bridge, which every host has.
    SharedFile,
    /// The script that is injected into a page app's documents.
    Bridge(&'a Script),
    Keys,
    /// A loopback name that stands for the public host.
    Alias,
}

/// How the browser reaches an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// `{id}.{public host}`
    Host,
    /// `/apps/{id}/` on the page's host.
    Mount,
}

impl<'a> Address<'a> {
    pub fn of<B>(request: &Request<B>, estate: &'a Estate) -> Result<Self, Refusal> {
        let path = request.uri().path();
        if request.method() == Method::CONNECT || !path.starts_with('/') {
            return Err(reply::bad_request("bad_path", "The request must name a path."));
        }
        let host = host_name(request)?;
        let public_host = estate.config.public_url.host();
        if host == public_host {
            return Self::on_page_host(path, estate);
        }
        let id = host.strip_suffix(public_host).and_then(|rest| rest.strip_suffix('.'));
        match id.and_then(|id| estate.app(id)) {
            Some(app) if !app.config.shared_origin => Self::on_app_host(path, app),
            // Apps fetch the keys under whatever name reaches the gateway from where they run.
            _ if path == web::KEYS_PATH => Ok(Self::Keys),
            _ if matches!(&*host, "localhost" | "127.0.0.1" | "[::1]") => Ok(Self::Alias),
            _ => Err(Refusal::new(
                StatusCode::MISDIRECTED_REQUEST,
                "unknown_host",
                format!("This gateway serves {}, not {host}.", estate.config.public_url),
            )),
        }
    }

    fn on_page_host(path: &str, estate: &'a Estate) -> Result<Self, Refusal> {
        if let Some(mounted) = path.strip_prefix("/apps/") {
            let (id, rest) = mounted.split_at(mounted.find('/').unwrap_or(mounted.len()));
            let app = estate.app(id).ok_or_else(|| match id {
                "" => reply::not_found(),
                _ => Refusal::not_found("unknown_app", format!("There is no app named `{id}`.")),
            })?;
            return path::check(rest).map(|()| Self::App(app, Via::Mount));
        }
        Ok(match path {
            "/" | "/audit" | "/status" => Self::Page,
            "/_loggia/surface" => Self::Surface,
            handoff::PATH => Self::Handoff(None),
            web::KEYS_PATH => Self::Keys,
            script::PATH => {
                let app = estate.apps.iter().find(|app| app.config.shared_origin);
                Self::Bridge(&app.ok_or_else(reply::not_found)?.bridge)
            }
            _ if path.starts_with(call::PATH) => Self::Call,
            _ if web::is_shared_file(path) => Self::SharedFile,
            _ => Self::Endpoint,
        })
    }

    fn on_app_host(path: &str, app: &'a Arc<App>) -> Result<Self, Refusal> {
        match path {
            handoff::PATH => Ok(Self::Handoff(Some(app))),
            script::PATH => Ok(Self::Bridge(&app.bridge)),
            _ if web::is_shared_file(path) => Ok(Self::SharedFile),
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
    let authority =
        authority.ok_or_else(|| reply::bad_request("bad_host", "Send exactly one Host header."))?;
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => authority,
    };
    Ok(match name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => name.to_ascii_lowercase().into(),
        false => name.into(),
    })
}
