//! What the browser receives: the app's response, at the app's public address, and without
//! anything that could affect the page or another app.

use http::{HeaderMap, HeaderName, HeaderValue, Version, header, response::Parts};
use url::{Position, Url};

use super::{caching, hop};
use crate::{
    apps::{App, Via},
    base::{
        fetch_dest::FetchDest,
        headers::{NOSNIFF, ORIGIN_AGENT_CLUSTER, RESOURCE_POLICY},
    },
    config::Open,
    identity::session::cookie,
};

const PERMISSIONS_POLICY: HeaderName = HeaderName::from_static("permissions-policy");

pub fn rewrite(
    head: &mut Parts,
    app: &App,
    via: Via,
    dest: FetchDest,
    asked: &str,
    frame_ancestors: &HeaderValue,
) {
    head.version = Version::HTTP_11;
    let has_workers = via == Via::Host && app.config.has_service_workers();
    hop::strip(&mut head.headers, |name| {
        reaches_beyond_the_app(name) || (name == "service-worker-allowed" && !has_workers)
    });
    caching::make_private(head, dest.is_navigation());
    let headers = &mut head.headers;

    let prefix = if via == Via::Mount { app.mount.as_str() } else { "" };
    edit(headers, header::LOCATION, |to| Some(public_location(to, app, via, prefix)));
    edit(headers, header::SET_COOKIE, |cookie| confined_cookie(cookie, prefix, asked));
    edit(headers, header::CONTENT_SECURITY_POLICY, without_frame_ancestors);

    if dest.is_navigation() && headers.contains_key(header::LOCATION) {
        // The redirected request is admitted to a frame by its `Referer`.
        headers.remove(header::REFERRER_POLICY);
    }

    // On every response, since one that was cached for a fetch can later be shown as a document.
    headers.insert(ORIGIN_AGENT_CLUSTER.0, ORIGIN_AGENT_CLUSTER.1);
    headers.insert(RESOURCE_POLICY, HeaderValue::from_static("same-origin"));
    headers.append(PERMISSIONS_POLICY, HeaderValue::from_static("tools=()"));
    headers.append(header::CONTENT_SECURITY_POLICY, framing_policy(app, frame_ancestors));
    if via == Via::Mount {
        headers.append(header::VARY, HeaderValue::from_static("Sec-Fetch-Dest"));
        if !app.config.shared_origin {
            let inert = HeaderValue::from_static("sandbox; default-src 'none'");
            headers.append(header::CONTENT_SECURITY_POLICY, inert);
            headers.insert(NOSNIFF.0, NOSNIFF.1);
        }
    }
}

fn framing_policy(app: &App, page_and_app: &HeaderValue) -> HeaderValue {
    let (callers, is_framed) = (&app.config.called_from, app.config.open == Open::Frame);
    if callers.is_empty() && is_framed {
        return page_and_app.clone();
    }
    let page = is_framed.then(|| app.public_url.origin().to_owned());
    let origins = page.into_iter().chain(callers.iter().map(|id| app.public_url.app_origin(id)));
    let policy = origins.fold("frame-ancestors 'self'".to_owned(), |all, it| all + " " + &it);
    policy.try_into().expect("an origin is ASCII")
}

fn reaches_beyond_the_app(name: &str) -> bool {
    name.starts_with("access-control-")
        || caching::overrides_cache_control(name)
        || matches!(
            name,
            "alt-svc" | "clear-site-data" | "nel" | "strict-transport-security" | "x-frame-options"
        )
}

/// Replaces each value of a header, or drops it for `None`. Values are read and written as
/// Latin-1, which keeps every byte.
pub fn edit(headers: &mut HeaderMap, name: HeaderName, change: impl Fn(&str) -> Option<String>) {
    let values = headers.get_all(&name).iter();
    let values: Vec<String> =
        values.map(|value| value.as_bytes().iter().copied().map(char::from).collect()).collect();
    if !values.is_empty() {
        headers.remove(&name);
    }
    for text in values.iter().filter_map(|text| change(text)) {
        let bytes: Vec<u8> = text.chars().map(|latin| latin as u8).collect();
        if let Ok(value) = HeaderValue::try_from(bytes) {
            headers.append(&name, value);
        }
    }
}

/// Maps a redirect to the app's root, to one of its replicas, or to its public name under the
/// scheme and port that it listens on.
fn public_location(to: &str, app: &App, via: Via, prefix: &str) -> String {
    // A browser ignores tabs, and takes a backslash for a slash.
    let absolute = match to.replace('\t', "").strip_prefix(['/', '\\']) {
        Some(rest) if rest.starts_with(['/', '\\']) => format!("http:{to}"),
        Some(rest) => return prefixed(&format!("/{rest}"), prefix),
        None => to.into(),
    };
    let Ok(url) = Url::parse(&absolute) else { return to.into() };
    let addresses = app.addresses(via);
    let host = addresses.host.to_str().unwrap_or_default();
    let name = host.strip_prefix(url.host_str().unwrap_or("/"));
    // A public address that is only an IP or `localhost` is shared with other programs' ports.
    let is_any_port = app.public_url.can_have_app_hosts() && url.scheme().starts_with("http");
    // So can the page's host be, with a provider for one.
    let is_apps_port = |port| app.config.upstreams.iter().any(|it| it.port() == Some(port));
    let is_any_port = is_any_port && (via == Via::Host || url.port().is_none_or(is_apps_port));
    let is_own = name.is_some_and(|port| is_any_port && (port.is_empty() || port.starts_with(':')))
        || host == url.authority()
        || app.replicas.all().iter().any(|replica| replica.authority == url.authority());
    match is_own {
        true => addresses.origin.clone() + &prefixed(&url[Position::BeforePath..], prefix),
        false => to.into(),
    }
}

/// An app that reads `X-Forwarded-Prefix` has put the prefix there itself.
fn prefixed(path: &str, prefix: &str) -> String {
    match path.strip_prefix(prefix) {
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '?', '#']) => path.into(),
        _ => format!("{prefix}{path}"),
    }
}

/// The cookie for this host and this mount alone, unless it has one of the gateway's names.
fn confined_cookie(cookie: &str, prefix: &str, asked: &str) -> Option<String> {
    let mut parts = cookie.split(';').map(|part| part.trim_matches([' ', '\t']));
    let pair = parts.next()?;
    // Browsers send a nameless cookie's value as if it were the whole pair.
    if cookie::is_reserved(pair.trim_start_matches(['=', ' ', '\t']).as_bytes()) {
        return None;
    }
    let mut confined = vec![pair.to_owned()];
    for attribute in parts {
        let (name, value) = attribute.split_once('=').unwrap_or((attribute, ""));
        match (name.trim_ascii().to_ascii_lowercase().as_str(), value.trim_ascii()) {
            // With `Priority`, enough cookies would push the gateway's out of the browser.
            ("domain" | "priority", _) => {}
            ("path", "/") if !prefix.is_empty() => confined.push(format!("Path={prefix}")),
            ("path", path) if path.starts_with('/') => {
                confined.push(format!("Path={}", prefixed(path, prefix)));
            }
            // It would mean the default path.
            ("path", _) => {}
            _ => confined.push(attribute.into()),
        }
    }
    // A browser's default is the folder of what was asked, which for a bare mount is `/apps`.
    if asked == prefix && !confined[1..].iter().any(|attribute| attribute.starts_with("Path=")) {
        confined.push(format!("Path={prefix}"));
    }
    Some(confined.join("; "))
}

/// The gateway says who may frame an app.
fn without_frame_ancestors(policies: &str) -> Option<String> {
    let is_kept = |directive: &&str| {
        let name = directive.split_ascii_whitespace().next();
        name.is_some_and(|name| !name.eq_ignore_ascii_case("frame-ancestors"))
    };
    let without = |policy: &str| policy.split(';').filter(is_kept).collect::<Vec<_>>().join(";");
    let kept: Vec<_> = policies.split(',').map(without).filter(|it| !it.is_empty()).collect();
    (!kept.is_empty()).then(|| kept.join(",").trim_ascii().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_are_confined_to_the_app() {
        for (cookie, prefix, confined) in [
            ("a=1; Domain=example.com; HttpOnly", "", Some("a=1; HttpOnly")),
            ("a=1; Priority=High", "", Some("a=1")),
            ("a=1;DOMAIN =x;path=/", "", Some("a=1; Path=/")),
            ("a=1; Path=/", "/apps/x", Some("a=1; Path=/apps/x")),
            ("a=1; Path=/apps/xy", "/apps/x", Some("a=1; Path=/apps/x/apps/xy")),
            (
                "a=1; Path=/apps/x/y; Path=/z",
                "/apps/x",
                Some("a=1; Path=/apps/x/y; Path=/apps/x/z"),
            ),
            ("__Host-loggia=1; Path=/; Secure", "", None),
            (" __host-LOGGIA-app=1", "", None),
            ("=__Host-loggia=1", "", None),
            // The UTF-8 of `à` ends in a byte that is white space in Latin-1.
            ("a=1; Path=/Ã\u{a0}", "", Some("a=1; Path=/Ã\u{a0}")),
        ] {
            assert_eq!(confined_cookie(cookie, prefix, "/").as_deref(), confined, "{cookie}");
        }
    }

    #[test]
    fn only_frame_ancestors_leaves_a_policy() {
        let policies = "Frame-Ancestors 'none'; script-src 'self', frame-ancestors 'self'";
        assert_eq!(without_frame_ancestors(policies).as_deref(), Some("script-src 'self'"));
        assert_eq!(without_frame_ancestors("frame-ancestors 'none';"), None);
        let unknown = "\u{a0}frame-ancestors 'none'";
        assert_eq!(without_frame_ancestors(unknown).as_deref(), Some(unknown));
    }
}
