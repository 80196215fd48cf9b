//! Which pages may cause a request.
//!
//! App hosts are same-site with the page and with each other, so `SameSite` cookies keep nothing
//! apart. These rules do.

use http::{HeaderMap, HeaderName, Method, Request, header};
use loggia_protocol::Refusal;

use super::address::Address;
use crate::{
    apps::{App, Via, hints},
    base::fetch_dest::FetchDest,
    proxy::callers,
    server::{endpoints::handoff, gateway::Snapshot},
};

const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
const SERVICE_WORKER: HeaderName = HeaderName::from_static("service-worker");

pub fn check<B>(
    request: &Request<B>,
    dest: FetchDest,
    address: &Address,
    snapshot: &Snapshot,
) -> Result<(), Refusal> {
    let headers = request.headers();
    if headers.contains_key(SERVICE_WORKER) {
        check_service_worker(address)?;
    }

    let page = snapshot.config.public_url.origin();
    let addressed = match address {
        Address::SharedFile | Address::Bridge | Address::Keys | Address::Alias => return Ok(()),
        // They have a rule of their own, since their clients are not pages and send no cookie.
        Address::Mcp | Address::Oauth => return Ok(()),
        // It only redirects, and its ticket works in no other browser.
        Address::Handoff(_) if dest.is_navigation() => return Ok(()),
        Address::Handoff(Some(_)) if handoff::is_from_the_page(headers, snapshot) => return Ok(()),
        // A provider ends the app's own login by posting to it, in the pop-up.
        Address::App(app, Via::Host)
            if dest == FetchDest::Document
                && app.config.callback_paths.iter().any(|path| path == request.uri().path()) =>
        {
            return Ok(());
        }
        Address::App(app, Via::Mount)
            if !app.config.shared_origin
                && matches!(dest, FetchDest::Frame | FetchDest::Resource) =>
        {
            let message = format!("This app's content runs only on {}.", app.origin);
            return Err(Refusal::forbidden("wrong_origin", message));
        }
        Address::App(app, Via::Host) | Address::Handoff(Some(app)) => &app.origin,
        _ => page,
    };

    let allowed = comes_from(headers, addressed)
        || request.method() == Method::GET
            && match dest {
                FetchDest::Document => true,
                FetchDest::Frame => referred_by(headers, page) || referred_by(headers, addressed),
                FetchDest::Resource | FetchDest::Data => false,
            };
    if allowed {
        return Ok(());
    }
    if let Address::App(app, Via::Host) = address {
        if callers::caller(app, request).is_some() {
            return Ok(());
        }
        hint_at_called_from(app, request, snapshot);
        hint_at_callback_paths(app, request, dest);
    }
    let message = format!("Only a page on {addressed} may send this request.");
    Err(Refusal::forbidden("cross_origin", message))
}

fn check_service_worker(address: &Address) -> Result<(), Refusal> {
    if let Address::App(app, Via::Host) = address {
        if app.config.has_service_workers() {
            return Ok(());
        }
        let message = "Its script tried to register a service worker, and was refused.";
        app.hints.note(r#"allow = ["service-workers"]"#, message);
    }
    let message = "A service worker could answer for the gateway, so it is served only for an app \
                   with `allow = [\"service-workers\"]`.";
    Err(Refusal::forbidden("service_worker", message))
}

fn hint_at_called_from<B>(app: &App, request: &Request<B>, snapshot: &Snapshot) {
    let sender = callers::sender(request, &app.public_url).and_then(|id| snapshot.registry.app(id));
    if let Some(sender) = sender.filter(|sender| sender.id() != app.id()) {
        let (id, title) = (sender.id(), &sender.config.title);
        let message = format!(
            "A page of {title} tried to fetch from it or embed it, and was refused. With this \
             setting, the script of {title} can do there whatever the person can."
        );
        app.hints.note(format!("called_from = [{id:?}]"), message);
    }
}

fn hint_at_callback_paths<B>(app: &App, request: &Request<B>, dest: FetchDest) {
    let is_cross_site = request.headers().get(SEC_FETCH_SITE).is_some_and(|it| it == "cross-site");
    if is_cross_site && dest == FetchDest::Document {
        let path = hints::quoted(request.uri().path());
        let message = format!(
            "Another site posted a form to {path}, and was refused. If that is how the app's \
             own sign-in ends, name the path."
        );
        app.hints.note("callback_paths", message);
    }
}

fn comes_from(headers: &HeaderMap, origin: &str) -> bool {
    match headers.get(SEC_FETCH_SITE) {
        Some(site) => site == "same-origin" || site == "none",
        // With neither header no browser sent it, so nothing lent it a cookie.
        None => headers.get(header::ORIGIN).is_none_or(|sender| sender == origin),
    }
}

/// `Sec-Fetch-Site` says `same-site` for the page and for a sibling app alike. A script can
/// withhold its `Referer`, but cannot name another origin in it.
fn referred_by(headers: &HeaderMap, origin: &str) -> bool {
    let referer = headers.get(header::REFERER).map(|value| value.as_bytes());
    referer.and_then(|url| url.strip_prefix(origin.as_bytes())).is_some_and(|p| p.starts_with(b"/"))
}
